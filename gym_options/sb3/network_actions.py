"""An env's actions and masks, as a network that learns options deals in them."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from gym_options.sb3.infos import Info
from gym_options.wrappers.inner_masks import mask_function, useful_mask_method


class NetworkActions:
    """Stands between a network's actions and the env's.

    Args:
        env: a spare one, which is reset to see whether its infos hold masks.

    Attributes:
        space: the actions that the network gives. A `Box` runs from −1 to 1.
        reads_masks: whether the masks are to be found only in the env's info.
    """

    def __init__(self, env: gym.Env) -> None:
        self.env_space = self.space = env.action_space
        _check_actions(env.action_space)
        self._mask_function = None
        self.reads_masks = False
        if isinstance(env.action_space, spaces.Discrete):
            self._mask_function = mask_function(env)
            self.reads_masks = self._mask_function is None and _has_masks_in_info(env)
        else:
            self.space = spaces.Box(-1, 1, (spaces.flatdim(env.action_space),))

    def mask(self, observation: Any, info: Info) -> Any:
        """The env's own action mask, or None."""
        if self._mask_function is not None:
            return self._mask_function(observation)
        return info["action_mask"] if self.reads_masks else None

    def env_action(self, action: Any) -> Any:
        """An action in `space` as the env takes it."""
        space = self.env_space
        if not isinstance(space, spaces.Box):
            return int(action)
        shares = (np.reshape(action, space.shape) + 1) / 2
        stretched = space.low + shares * (space.high - space.low)
        return stretched.astype(space.dtype).clip(space.low, space.high)


def _check_actions(space: spaces.Space) -> None:
    is_bounded = isinstance(space, spaces.Box) and space.is_bounded() and space.dtype.kind == "f"
    if not (is_bounded or isinstance(space, spaces.Discrete)):
        raise ValueError(f"the actions must be Discrete or a bounded Box of floats, not {space}")


def _has_masks_in_info(env: gym.Env) -> bool:
    has_masks = "action_mask" in env.reset(seed=0)[1]
    if not has_masks and useful_mask_method(env) is not None:
        raise ValueError(
            "an option cannot call the env's action_masks(): put it in info['action_mask'] too"
        )
    return has_masks
