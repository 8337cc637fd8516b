"""An env's own actions: which are primitives, and what an option may pass to the env."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from gym_options.mdp.action_names import ActionNames
from gym_options.mdp.labels import may_be_label
from gym_options.options.parts import Column
from gym_options.validation import SUM_TOLERANCE, OptionError


class EnvActions:
    """Options speak in the env's own actions. Tables and masks count positions from 0."""

    def __init__(self, space: gym.Space, names: Sequence[Hashable] = ()) -> None:
        self.space = space
        #: The actions of a Discrete space, and none for any other.
        self.numbers = range(0)
        if isinstance(space, gym.spaces.Discrete):
            self.numbers = range(int(space.start), int(space.start + space.n))
        self.names = ActionNames(names, self.numbers.start)

    def primitives(self, wanted: bool | Iterable[Any]) -> tuple[Any, ...]:
        """The actions that the wrapper's argument of this name asks for."""
        if not isinstance(wanted, (bool, np.bool_)):
            return tuple(self.checked(action, "primitives") for action in wanted)
        if wanted and not self.numbers:
            raise ValueError(
                f"the action space {self.space} is not Discrete, so it has no primitives to list: "
                "pass primitives=False, or a list of actions to serve as them"
            )
        return tuple(self.numbers) if wanted else ()

    def chances(self, given: Any, asker: str) -> list[tuple[float, Any]]:
        """The actions that a move stands for: its own, or each in a row of probabilities."""
        if not (self.numbers and isinstance(given, np.ndarray) and given.ndim):
            return [(1.0, self.checked(given, asker))]
        if given.shape != (len(self.numbers),):
            raise OptionError(
                f"{asker!r} gives shape {given.shape} for one observation, which is no action and "
                f"no row of {len(self.numbers)} probabilities"
            )
        row = given.tolist()
        total = sum(row)
        if not (min(row) >= 0 and abs(total - 1) <= SUM_TOLERANCE):
            raise OptionError(f"{asker!r} gives {row}, which are no probabilities that sum to 1")
        return [(p / total, action) for p, action in zip(row, self.numbers, strict=True) if p > 0]

    def checked(self, action: Any, asker: str) -> Any:
        """The action as the env takes it. `asker` is named if it is none of the env's."""
        if self.numbers:
            return self._checked_number(action, asker)
        converted = as_element(self.space, action)
        if converted is None:
            raise OptionError(f"{asker!r} gives {action!r}, which is no action in {self.space}")
        return converted

    def _checked_number(self, action: Any, asker: str) -> int:
        if isinstance(action, Column):
            action = self.numbers.start + action
        elif isinstance(action, np.ndarray) and action.ndim == 0:
            action = action.item()
        elif may_be_label(action) and (named := self.names.find(action)) is not None:
            return named
        is_integer = isinstance(action, (int, np.integer)) and not isinstance(action, bool)
        if not is_integer or int(action) not in self.numbers:
            raise OptionError(
                f"{asker!r} gives {action!r}, which is no action from {self.numbers[0]} to "
                f"{self.numbers[-1]}{self.names.hint_for(action)}"
            )
        return int(action)


def as_element(space: gym.Space, value: Any) -> Any:
    """The value in the form that the space has, or None if it lies outside."""
    if not isinstance(space, gym.spaces.Box):
        return value if space.contains(value) else None
    if np.asarray(value).dtype.kind not in "iuf":
        return None
    array = np.array(value, space.dtype, ndmin=len(space.shape))
    is_inside = array.shape == space.shape and ((array >= space.low) & (array <= space.high)).all()
    return array if is_inside else None
