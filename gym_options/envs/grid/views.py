"""Observations of a grid other than the state's number."""

from __future__ import annotations

import itertools
import math
from abc import abstractmethod
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from gym_options.envs.grid.states import GridStates
from gym_options.envs.maps.layout import Layout
from gym_options.mdp.observations import Observations

OBSERVATION_KINDS = ("index", "coordinates", "channels")
# The smallest picture that SB3's CnnPolicy takes.
_MIN_PIXELS = 36
# Walls, places that pay and places that cost.
_GROUND_PLANES = 3


class Coordinates(Observations):
    """``[row, col]``, and the heading too if the agent has one."""

    is_index = False

    def __init__(self, layout: Layout, n_headings: int) -> None:
        self._walls = layout.walls
        self._n_headings = n_headings
        cells = np.repeat(np.argwhere(~layout.walls), n_headings, axis=0)
        super().__init__(len(cells))
        shape = layout.walls.shape
        if n_headings > 1:
            cells = np.column_stack([cells, np.arange(len(cells)) % n_headings])
            shape += (n_headings,)
        self._rows = cells.astype(np.int64)
        self._states = np.full(shape, -1)
        self._states[tuple(self._rows.T)] = np.arange(len(cells))

    @cached_property
    def identity(self) -> Hashable:
        return type(self).__name__, self._states.shape, self._walls.tobytes()

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many values each coordinate has."""
        return self._states.shape

    def space(self) -> spaces.Space:
        return spaces.MultiDiscrete(np.array(self.sizes))

    def of(self, state: int) -> np.ndarray:
        return self._rows[state].copy()

    def of_many(self, states: np.ndarray) -> np.ndarray:
        return self._rows.take(states, axis=0)

    def state_of(self, observation: Any) -> int:
        place = np.asarray(observation).tolist()
        try:
            is_whole = len(place) == self._states.ndim and min(place) >= 0
            state = self._states.item(*place) if is_whole else -1
        except (IndexError, TypeError, ValueError):
            state = -1
        if state < 0:
            raise ValueError(f"{observation!r} is no floor cell of this grid")
        return state


class Channels(Coordinates):
    """Planes of 0 and 255: walls, places that pay, places that cost, then the agent.

    The agent has a plane for each heading. Small grids are enlarged by a whole factor.
    """

    def __init__(self, layout: Layout, n_headings: int) -> None:
        super().__init__(layout, n_headings)
        self._scale = math.ceil(_MIN_PIXELS / min(layout.walls.shape))
        costly = layout.holes | (layout.rewards < 0)
        paying = (layout.goals | (layout.rewards > 0)) & ~costly
        agent = np.zeros((n_headings, *layout.walls.shape), bool)
        planes = np.array([layout.walls, paying, costly, *agent])
        self._ground = planes.repeat(self._scale, 1).repeat(self._scale, 2) * np.uint8(255)

    def space(self) -> spaces.Space:
        return spaces.Box(0, 255, self._ground.shape, np.uint8)

    def pixels_of(self, row: int, column: int) -> tuple[slice, slice]:
        scale = self._scale
        return slice(row * scale, (row + 1) * scale), slice(column * scale, (column + 1) * scale)

    def of(self, state: int) -> np.ndarray:
        planes = self._ground.copy()
        agent = planes[_GROUND_PLANES + state % self._n_headings]
        agent[self.pixels_of(*self._rows[state, :2].tolist())] = 255
        return planes

    def of_many(self, states: np.ndarray) -> np.ndarray:
        return np.stack([self.of(state) for state in states.tolist()])

    def state_of(self, observation: Any) -> int:
        if np.shape(observation) == self._ground.shape:
            agent = np.asarray(observation)[_GROUND_PLANES:, :: self._scale, :: self._scale]
            heading, row, column = np.unravel_index(agent.argmax(), agent.shape)
            if agent[heading, row, column]:
                return super().state_of([row, column, heading][: self._states.ndim])
        raise ValueError("the observation is no set of channels of this grid")


class ViewWithThings(Observations):
    """A view of the agent's pose, followed along its first axis by a view of the things."""

    is_index = False

    def __init__(self, pose_view: Coordinates, states: GridStates) -> None:
        super().__init__(len(states))
        self._pose_view = pose_view
        self._states = states
        self._pose_length = len(pose_view.of(0))
        self._takeable = [i for i, thing in enumerate(states.things) if thing.kind != "door"]
        #: For each stage, 1 for each key and item that is taken.
        self._flags = states.gone[:, self._takeable].astype(np.int64)

    @abstractmethod
    def _things_of(self, stage: int) -> np.ndarray:
        """The part of an observation that shows the things."""

    @abstractmethod
    def _flags_in(self, shown: np.ndarray) -> np.ndarray:
        """For each key and item, whether such a part shows it as taken."""

    @cached_property
    def _shape(self) -> tuple[int, ...]:
        return self.of(0).shape

    @cached_property
    def _sets_by_flags(self) -> dict[tuple[int, ...], int]:
        return dict(zip(map(tuple, self._flags.tolist()), self._states.taken.tolist(), strict=True))

    @cached_property
    def identity(self) -> Hashable:
        states = self._states
        things = tuple((thing.kind, thing.cell, thing.lock) for thing in states.things)
        arrays = states.poses, states.stages, states.gone
        return self._pose_view.identity, things, *(array.tobytes() for array in arrays)

    def of(self, state: int) -> np.ndarray:
        states = self._states
        parts = self._pose_view.of(states.poses[state]), self._things_of(states.stages[state])
        return np.concatenate(parts)

    def of_many(self, states: np.ndarray) -> np.ndarray:
        return np.stack([self.of(state) for state in states.tolist()])

    def state_of(self, observation: Any) -> int:
        array = np.asarray(observation)
        if array.shape == self._shape:
            pose = self._pose_view.state_of(array[: self._pose_length])
            flags = self._flags_in(array[self._pose_length :])
            taken = self._sets_by_flags.get(tuple(flags.tolist()))
            state = None if taken is None else self._states.find(pose, taken)
            if state is not None:
                return state
        shown = repr(observation) if array.ndim < 2 else "the array"
        raise ValueError(f"{shown} is no observation that an episode on this map can give")


class CoordinatesWithThings(ViewWithThings):
    """The coordinates, then for each key and item in reading order 1 if it is taken, or 0."""

    def __init__(self, states: GridStates) -> None:
        rules = states.rules
        super().__init__(Coordinates(rules.layout, rules.movement.n_headings), states)

    def space(self) -> spaces.Space:
        return spaces.MultiDiscrete([*self._pose_view.sizes, *[2] * len(self._takeable)])

    def of_many(self, states: np.ndarray) -> np.ndarray:
        coordinates = self._pose_view.of_many(self._states.poses[states])
        return np.hstack([coordinates, self._flags[self._states.stages[states]]])

    def _things_of(self, stage: int) -> np.ndarray:
        return self._flags[stage]

    def _flags_in(self, shown: np.ndarray) -> np.ndarray:
        return shown


class ChannelsWithThings(ViewWithThings):
    """The channels, then a plane for each sort of thing, in reading order of its first cell.

    The sorts are the keys of a colour, the doors of a colour and the items of a reward. A plane
    shows those that are not yet taken or open.
    """

    def __init__(self, states: GridStates) -> None:
        rules = states.rules
        channels = Channels(rules.layout, rules.movement.n_headings)
        super().__init__(channels, states)
        sorts = [(x.kind, x.reward if x.kind == "item" else x.lock) for x in states.things]
        planes = list(dict.fromkeys(sorts))
        self._planes_shape = len(planes), *channels.of(0).shape[1:]
        #: For each thing, its pixels among the planes of things.
        self._patches = [
            (planes.index(sort), *channels.pixels_of(*thing.cell))
            for sort, thing in zip(sorts, states.things, strict=True)
        ]

    def space(self) -> spaces.Space:
        return spaces.Box(0, 255, self._shape, np.uint8)

    def _things_of(self, stage: int) -> np.ndarray:
        planes = np.zeros(self._planes_shape, np.uint8)
        for patch in itertools.compress(self._patches, ~self._states.gone[stage]):
            planes[patch] = 255
        return planes

    def _flags_in(self, shown: np.ndarray) -> np.ndarray:
        return np.array([shown[self._patches[number]].item(0) == 0 for number in self._takeable])


def observations_of_grid(kind: str, states: GridStates) -> Observations:
    """`kind` is one of `OBSERVATION_KINDS`."""
    if kind == "index":
        return Observations(len(states))
    if states.things:
        return ChannelsWithThings(states) if kind == "channels" else CoordinatesWithThings(states)
    view = Channels if kind == "channels" else Coordinates
    return view(states.rules.layout, states.rules.movement.n_headings)
