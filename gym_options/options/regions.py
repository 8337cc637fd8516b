"""Places in a world, and options that are defined only on one."""

from __future__ import annotations

from collections.abc import Set as AbstractSet
from typing import Any

import numpy as np

from gym_options.mdp.observations import Observations
from gym_options.options.option import Option
from gym_options.options.parts import Membership, Part, Table, state_set, states_where


def as_predicate(place: Any) -> Part:
    """An observation, a set of them or a predicate, as a predicate."""
    if callable(place):
        return place
    return Membership(place if isinstance(place, (AbstractSet, range)) else [place])


def states_in(name: str, place: Any, observations: Observations) -> np.ndarray:
    """The sorted states of an observation, a collection of them, a mask or a predicate."""
    if callable(place):
        return states_where(place, observations)
    if isinstance(place, np.ndarray) and place.dtype == bool:
        if place.shape != (observations.n_states,):
            raise ValueError(f"{name} as a mask must have shape ({observations.n_states},)")
        return np.flatnonzero(place)
    if isinstance(place, tuple) and observations.is_index:
        raise ValueError(
            f"{name} is the tuple {place!r}, but observations are numbers: give a set of them, "
            "or env.unwrapped.state_at(row, col) for a cell"
        )
    is_many = isinstance(place, (AbstractSet, range)) or observations.is_batch(place)
    try:
        states = [observations.state_of(x) for x in (place if is_many else [place])]
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    return np.unique(np.array(states, np.int64))


def region_option(
    name: str,
    observations: Observations,
    states: np.ndarray,
    choices: np.ndarray,
    *,
    goes_on: np.ndarray | None = None,
    starts: np.ndarray | None = None,
    subgoal: np.ndarray | None = None,
    menu: tuple[Option, ...] = (),
) -> Option:
    """An option that takes `choices` in the sorted `states`, and stops in all others.

    `goes_on` and `starts` are masks over `states`. Its size follows the region, not the world.
    """
    states = states.astype(np.int32)
    running = states if goes_on is None else states[goes_on]
    return Option(
        Table(choices, states, 0, observations, menu),
        Table(np.zeros(len(running), bool), running, True, observations),
        state_set(states if starts is None else states[starts], observations),
        name,
        subgoal=None if subgoal is None else state_set(subgoal, observations),
    )
