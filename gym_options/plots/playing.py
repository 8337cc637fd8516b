"""Plays a policy in an env, one decision at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from gym_options.mdp.env_masks import current_mask, mask_method
from gym_options.planning.policies import PolicyLike, as_player


class Decision(NamedTuple):
    action: Any
    reward: float
    info: dict[str, Any]
    ends_episode: bool


def decisions(policy: PolicyLike, env: gym.Env, seed: int | None) -> Iterator[Decision]:
    """The decisions of one episode after another, without end."""
    # The env makes its generator from the same seed, so the policy needs a child of its own.
    choose = as_player(env, policy, np.random.default_rng(seed).spawn(1)[0])
    method = mask_method(env)
    observation, info = env.reset(seed=seed)
    is_first = True
    while True:
        action = choose(observation, current_mask(info, method), is_first)
        observation, reward, terminated, truncated, info = env.step(action)
        yield Decision(action, float(reward), info, terminated or truncated)
        is_first = terminated or truncated
        if is_first:
            observation, info = env.reset()
