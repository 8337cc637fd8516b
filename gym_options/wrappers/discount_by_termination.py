"""Discounting by γᵏ for agents that know only γ."""

from __future__ import annotations

import random
from typing import Any

import gymnasium as gym

from gym_options.interfaces.stack import as_env, wrappers_of
from gym_options.wrappers.option_wrapper import OptionWrapper
from gym_options.wrappers.side_stream import SideStream


class DiscountByTermination(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Ends the episode with probability 1 − γᵏ⁻¹ after an option of k steps.

    An agent that discounts each decision by the wrapper's γ then discounts it by γᵏ on average. So
    any stock agent becomes unbiased, at the price of samples. `VectorDiscountByTermination` does
    the same for a vector env.

    Args:
        env: an env with an `OptionWrapper`, or its id.
        enabled: an attribute too. Set it to False to evaluate.

    Raises:
        ValueError: if the env has no options.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import DiscountByTermination
        >>> env = DiscountByTermination(gym.make("gym_options/FourRoomsOptions-v0", gamma=0.0))
        >>> _ = env.reset()
        >>> observation, reward, terminated, truncated, info = env.step(4)
        >>> terminated
        True
    """

    def __init__(self, env: gym.Env | str, enabled: bool = True) -> None:
        if isinstance(env, gym.vector.VectorEnv):
            raise ValueError("a vector env takes VectorDiscountByTermination")
        gym.utils.RecordConstructorArgs.__init__(self, enabled=enabled)
        env = as_env(env)
        gym.Wrapper.__init__(self, env)
        inner = next((x for x in wrappers_of(env) if isinstance(x, OptionWrapper)), None)
        if inner is None:
            raise ValueError("DiscountByTermination goes outside an OptionWrapper")
        self.gamma = inner.gamma
        self.enabled = enabled
        self._stream = SideStream("termination", random.Random())

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        result = self.env.reset(seed=seed, options=options)
        self._stream.follow(self.np_random, seed)
        return result

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if self.enabled:
            # The rest of the discount is now in the endings, and must not be applied twice.
            info["discount"] = self.gamma
            if not terminated and self._stream.random.random() >= self.gamma ** (info["steps"] - 1):
                terminated, truncated = True, False
                if "action_mask" in info:
                    info["action_mask"][:] = 1
        return observation, reward, terminated, truncated, info
