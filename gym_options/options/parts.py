"""The parts of an option that are data and not code: constants, sets and tables."""

from __future__ import annotations

import operator
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Mapping
from collections.abc import Set as AbstractSet
from functools import cache
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from gym_options.mdp.labels import is_bare_integer
from gym_options.mdp.observations import Observations
from gym_options.mdp.ragged import frozen, positions_in
from gym_options.options.markers import MarkedFunction, marked
from gym_options.validation import as_probability, first_where

Part = Callable[[Any], Any]
#: What users give as a part: a function, a constant, a set or an array.
PartLike = Callable[..., Any] | AbstractSet[Any] | ArrayLike


class Column(int):
    """A column of a table of probabilities. It stands for the env's action in that position."""


@cache
def _columns(count: int) -> tuple[Column, ...]:
    return tuple(map(Column, range(count)))


class Constant:
    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self, observation: object) -> Any:
        return self.value

    def at(self, states: np.ndarray) -> np.ndarray:
        return np.full(len(states), self.value)


class Table:
    """A value for each state, or only for the sorted `states`, with `default` elsewhere.

    `observations` turns an observation into a state; without it the two are the same. With a
    `menu`, the values are positions in it.
    """

    def __init__(
        self,
        values: Any,
        states: np.ndarray | None = None,
        default: Any = 0,
        observations: Observations | None = None,
        menu: tuple[Any, ...] = (),
    ) -> None:
        self.values = frozen(values)
        self.states = None if states is None else frozen(states, np.int32)
        self.default = default
        self.observations = observations
        self.menu = menu

    def __call__(self, observation: Any) -> Any:
        if self.observations is None:
            row = operator.index(observation)
        else:
            row = self.observations.state_of(observation)
        if self.states is not None:
            state = row
            row = bisect_left(self.states.data, state)
            if row == len(self.states) or self.states.item(row) != state:
                return self.default
        if self.values.ndim == 2:
            return dict(zip(_columns(self.values.shape[1]), self.values[row].tolist(), strict=True))
        value = self.values.item(row)
        return self.menu[value] if self.menu else value

    def at(self, states: np.ndarray) -> np.ndarray:
        if self.states is None:
            return self.values[states]
        default = np.full((1, *self.values.shape[1:]), self.default, self.values.dtype)
        return np.concatenate([self.values, default])[positions_in(self.states, states)]

    def is_numbered_like(self, observations: Observations) -> bool:
        if self.observations is None:
            return observations.is_index
        return self.observations.identity == observations.identity


class Membership:
    """Whether an observation is in a set, for observations that are not numbers."""

    def __init__(self, members: Iterable[Any]) -> None:
        self.members = frozenset(map(_hashable, members))

    def __call__(self, observation: Any) -> bool:
        return _hashable(observation) in self.members


def _hashable(observation: Any) -> Hashable:
    if isinstance(observation, (np.ndarray, list)):
        plain = np.asarray(observation).tolist()
        return tuple(map(_hashable, plain)) if isinstance(plain, list) else plain
    return observation


def state_set(states: np.ndarray, observations: Observations | None = None) -> Table:
    return Table(np.ones(len(states), bool), states, False, observations)


def as_chance(name: str, part: PartLike) -> Part:
    """A function, constant, set or (S,) array as a function that gives a probability."""
    if isinstance(part, MarkedFunction):
        return marked(part, role=name, gives_one_number=True)
    if callable(part):
        return part
    if isinstance(part, AbstractSet):
        if all(map(is_bare_integer, part)):
            if any(not 0 <= member < 2**31 for member in part):
                return Membership(part)
            return state_set(np.array(sorted(part), np.int64))
        return Membership(part)
    if isinstance(part, Mapping):
        raise ValueError(f"{name} must be a function, a constant, a set or an array, not a dict")
    if np.ndim(part) == 0:
        return Constant(as_probability(name, part))
    values = np.array(part, dtype=float)
    if values.ndim != 1:
        raise ValueError(f"{name} as a table must have shape (S,), not {values.shape}")
    if (state := first_where(~((values >= 0) & (values <= 1)))) is not None:
        raise ValueError(
            f"{name}[{state}] is {values[state]:g}, not between 0 and 1 "
            "(a collection of states must be a set)"
        )
    return Table(values)


def is_tabular(part: Part) -> bool:
    """Whether a part is data, which cannot change, and not a user's function."""
    return isinstance(part, (Constant, Membership, Table))


def is_indexable(part: Part, observations: Observations) -> TypeGuard[Constant | Table]:
    """Whether ``part.at(states)`` answers for a world with these observations."""
    if isinstance(part, Table):
        return not part.menu and part.is_numbered_like(observations)
    return isinstance(part, Constant) and isinstance(part.value, (int, float))


def states_where(part: Part, observations: Observations, below_one: bool = False) -> np.ndarray:
    """The states where a part is true, or else below 1. A sparse table costs only its size."""

    def wanted(values: Any) -> np.ndarray:
        return np.asarray(values) < 1 if below_one else np.asarray(values) != 0

    if not is_indexable(part, observations):
        states = range(observations.n_states)
        return np.flatnonzero(
            wanted([float(part(observations.of(state)) or 0) for state in states])
        )
    if isinstance(part, Table) and part.states is not None and not wanted(part.default):
        return part.states[wanted(part.values)].astype(np.int64)
    if isinstance(part, Constant) and not wanted(part.value):
        return np.arange(0)
    return np.flatnonzero(wanted(part.at(np.arange(observations.n_states))))


def is_mapping(choice: object) -> TypeGuard[Mapping[Any, float]]:
    return type(choice) is not int and isinstance(choice, Mapping)


def listed_choices(policy: Part | None) -> tuple[Any, ...]:
    if isinstance(policy, Constant):
        return tuple(policy.value) if is_mapping(policy.value) else (policy.value,)
    return policy.menu if isinstance(policy, Table) else ()


def is_sure(part: Part) -> bool | None:
    """Whether a part only ever gives 0 or 1. None for a function."""
    if isinstance(part, Constant):
        return part.value in (0, 1)
    if isinstance(part, Table):
        return part.values.dtype == bool or bool(((part.values == 0) | (part.values == 1)).all())
    return True if isinstance(part, Membership) else None
