"""Discounting by γᵏ for agents that know only γ."""

from __future__ import annotations

import random
from typing import Any

import gymnasium as gym

from gym_options.wrappers.task import option_wrapper_of


class DiscountByTermination(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Ends the episode with probability 1 − γᵏ⁻¹ after an option of k steps.

    An agent that discounts each decision by γ then discounts it by γᵏ on average. Set `enabled`
    to False to evaluate.
    """

    def __init__(self, env: gym.Env, enabled: bool = True) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, enabled=enabled)
        gym.Wrapper.__init__(self, env)
        inner = option_wrapper_of(env)
        if inner is None:
            raise ValueError("DiscountByTermination goes outside an OptionWrapper")
        self.gamma, self.enabled = inner.gamma, enabled
        self._random = random.Random()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._random.seed(f"termination {seed}")
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if self.enabled:
            # The rest of the discount is now in the endings, and must not be applied twice.
            info["discount"] = self.gamma
            if not terminated and self._random.random() >= self.gamma ** (info["steps"] - 1):
                terminated, truncated = True, False
                info["action_mask"][:] = 1
        return observation, reward, terminated, truncated, info
