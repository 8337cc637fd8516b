"""`DiscountByTermination` for a vector env."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from gym_options.vector.contract import MaskedVectorEnv
from gym_options.vector.infos import Info, reset_in_same_step


class VectorDiscountByTermination(VectorWrapper):
    """Ends each env's episode with probability 1 − γᵏ⁻¹ after an option of k steps.

    An agent that discounts each decision by `gamma` is then unbiased. The envs that it ends are
    reset as the inner env's autoreset mode says.

    Args:
        env: a `FiniteVectorEnv` or an `OptionVectorEnv` with options. Other wrappers go outside.
        enabled: an attribute too. Set it to False to evaluate.

    Raises:
        ValueError: for any other env.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import VectorDiscountByTermination, hallway_options
        >>> envs = gym.make_vec("gym_options/FourRooms-v0", 3, options=hallway_options, gamma=0.0)
        >>> envs = VectorDiscountByTermination(envs)
        >>> _ = envs.reset()
        >>> envs.step([0, 4, 4])[2]
        array([False,  True,  True])
    """

    env: MaskedVectorEnv

    def __init__(self, env: VectorEnv, enabled: bool = True) -> None:
        if not isinstance(env, MaskedVectorEnv) or env.option_gamma is None:
            raise ValueError(
                "VectorDiscountByTermination goes directly around a FiniteVectorEnv or an "
                "OptionVectorEnv with options. In any other, wrap each env in DiscountByTermination"
            )
        super().__init__(env)
        self.autoreset_mode = env.autoreset_mode  # TorchRL reads it here.
        self.gamma = env.option_gamma
        self.enabled = enabled
        self._random = np.random.default_rng()

    def action_masks(self) -> np.ndarray:
        """Which actions are available now, as int8 of shape (num_envs, A)."""
        return self.env.action_masks()

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        result = self.env.reset(seed=seed, options=options)
        seeds = [x for x in np.ravel(np.array(seed, object)) if x is not None]
        if seeds:
            # A child, since the envs' own generators come from the same seeds.
            self._random = np.random.default_rng(seeds).spawn(1)[0]
        return result

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        if not self.enabled:
            return observations, rewards, terminated, truncated, info
        steps = np.zeros(self.num_envs)
        reports = [x for x in (info, info.get("final_info", {})) if "steps" in x]
        for report in reports:
            steps += report["steps"]
            # The rest of the discount is now in the endings, and must not be applied twice.
            report["discount"] = self.gamma * report["_steps"]
        survives = self._random.random(self.num_envs) < self.gamma ** np.maximum(steps - 1, 0)
        ended = ~survives & ~terminated
        for report in reports:
            if "action_mask" in report:
                report["action_mask"][ended & report["_steps"]] = 1
        newly_over = ended & ~truncated
        if self.autoreset_mode is not AutoresetMode.SAME_STEP:
            self.env.end_episodes(ended)
        elif newly_over.any():
            observations, info = reset_in_same_step(self.env, observations, info, newly_over)
        return observations, rewards, terminated | ended, truncated & ~ended, info
