"""Places in a world as users name them: by observations, labels, cells, sets or predicates."""

from __future__ import annotations

from collections.abc import Hashable
from collections.abc import Set as AbstractSet
from typing import Any

import gymnasium as gym
import numpy as np

from gym_options.interfaces.stack import known_observations, observations_of
from gym_options.interfaces.worlds import FiniteWorld
from gym_options.introspection import tabulating
from gym_options.mdp.labels import is_bare_integer, may_be_label
from gym_options.mdp.observations import Observations
from gym_options.options.parts import Part, as_chance, is_tabular, state_set, states_where
from gym_options.options.regions import as_predicate
from gym_options.validation import suggestion

#: An observation, a label, a cell, a set of those, an (S,) bool array or a predicate.
Place = Any


def states_in(name: str, place: Place, env: gym.Env) -> np.ndarray:
    """The sorted states of a place. A bare integer is an observation, and never a label."""
    observations = observations_of(env)
    if callable(place):
        if is_tabular(place):
            return states_where(place, observations)
        with tabulating(place, name):
            return states_where(place, observations)
    if isinstance(place, np.ndarray) and place.dtype == bool:
        if place.shape != (observations.n_states,):
            raise ValueError(f"{name} as a mask must have shape ({observations.n_states},)")
        return np.flatnonzero(place)
    world = _world_showing(env, observations)
    try:
        labelled = _labelled(place, world)
        if labelled is not None:
            return labelled
        is_many = isinstance(place, (AbstractSet, range)) or (
            isinstance(place, (list, np.ndarray)) and observations.is_batch(np.array(place, object))
        )
        states: list[int] = []
        for one in place if is_many else [place]:
            labelled = _labelled(one, world)
            if labelled is None:
                states.append(_state_of(one, observations, world))
            else:
                states += labelled.tolist()
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    return np.unique(np.array(states, np.int64))


def predicate_of(name: str, place: Place, env: gym.Env) -> Part:
    """A place as a function of the observation. A user's own function is never made a table."""
    observations = known_observations(env)
    if observations is None or callable(place):
        return as_chance(name, as_predicate(place))
    return state_set(states_in(name, place, env), observations)


def reads_as_label(key: object, observations: Observations) -> bool:
    """Whether a member of a set or a key of a dict cannot be matched with observations as it is.

    Where observations are arrays, a tuple of their shape is an observation.
    """
    if observations.is_index:
        return may_be_label(key)
    if isinstance(key, tuple):
        return _shape_of(key) != _shape_of(observations.of(0))
    return isinstance(key, str)


def _shape_of(value: Any) -> tuple[int, ...] | None:
    try:
        return np.shape(value)
    except ValueError:  # It is ragged, as a label with things in it is.
        return None


def label_of(env: gym.Env, state: int) -> Hashable:
    """How names show a state: by its label or cell, or else by its number."""
    world = env.unwrapped
    return world.label_of(int(state)) if isinstance(world, FiniteWorld) else int(state)


def _world_showing(env: gym.Env, observations: Observations) -> FiniteWorld | None:
    world = env.unwrapped
    return world if isinstance(world, FiniteWorld) and world.observations is observations else None


def _labelled(place: Place, world: FiniteWorld | None) -> np.ndarray | None:
    if world is None or is_bare_integer(place):
        return None
    return world.states_labelled(place)


def _state_of(observation: Any, observations: Observations, world: FiniteWorld | None) -> int:
    if isinstance(observation, str) and world is not None:
        labels = _labels_of_type(world, str)
        if labels or world.landmarks:
            kinds = "label or landmark" if world.landmarks else "label"
            hint = suggestion(observation, [*world.landmarks, *labels])
            raise ValueError(f"{observation!r} is no {kinds} of this world{hint}")
    if observations.is_index and isinstance(observation, (tuple, str)):
        raise ValueError(
            f"{observation!r} is no label of this world, and observations are numbers: give one "
            "number, or a set of them"
        )
    try:
        return observations.state_of(observation)
    except ValueError as error:
        is_integer = is_bare_integer(observation)
        if world is not None and is_integer and observation in _labels_of_type(world, int):
            hint = f"A bare integer is never a label: write mdp.state_named({observation})"
            raise ValueError(f"{error}. {hint}") from None
        raise


def _labels_of_type(world: FiniteWorld, kind: type) -> list[Hashable]:
    # A grid's labels are tuples, and can be too many to list.
    labels = world.mdp.labels
    if not labels or isinstance(labels[0], tuple):
        return []
    return [label for label in labels if isinstance(label, kind)]
