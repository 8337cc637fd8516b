"""The inner env's actions: which are primitives, and what an option may pass to it."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np

from gym_options.options.fitting import check_actions
from gym_options.options.option import Option, OptionError


class InnerActions:
    """Discrete actions are counted from 0, wherever the inner space starts."""

    def __init__(self, space: gym.Space) -> None:
        self.space = space
        self.n, self.start = 0, 0
        if isinstance(space, gym.spaces.Discrete):
            self.n, self.start = int(space.n), int(space.start)

    def primitives(self, wanted: Any) -> tuple[Any, ...]:
        if not isinstance(wanted, (bool, np.bool_)):
            asker = Option(0, 1.0, name="primitives")
            checked = tuple(self.convert(action, asker) for action in wanted)
            return tuple(action - self.start for action in checked) if self.n else checked
        if wanted and not self.n:
            raise ValueError(
                f"the action space {self.space} is not Discrete, so it has no primitives to list: "
                "pass primitives=False, or a list of actions to serve as them"
            )
        return tuple(range(self.n)) if wanted else ()

    def convert(self, action: Any, option: Option) -> Any:
        space = self.space
        if self.n:
            check_actions(option, [action], self.n)
            return int(action) + self.start
        converted = action
        if isinstance(space, gym.spaces.Box) and np.asarray(action).dtype.kind in "iuf":
            converted = np.array(action, space.dtype, ndmin=len(space.shape))
            fits = converted.shape == space.shape
            is_valid = fits and bool(((converted >= space.low) & (converted <= space.high)).all())
        else:
            is_valid = not isinstance(space, gym.spaces.Box) and space.contains(action)
        if not is_valid:
            raise OptionError(f"{option.name!r} gives {action!r}, which is no action in {space}")
        return converted
