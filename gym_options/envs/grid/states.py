"""The states of a gridworld: where the agent is, and what it has taken.

A set of things is a bit mask, with bit i for thing i. A *stage* is the number of one of the sets
that an agent can have taken.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import cached_property

import numpy as np

from gym_options.envs.grid.rules import GridRules
from gym_options.envs.maps.layout import Cell
from gym_options.mdp.ragged import positions_in
from gym_options.rendering.scenes import Thing

#: The most stages times poses. The search passes this number in about a second.
MAX_STAGED_POSES = 2_000_000


class GridStates:
    """Numbers the states by stage and then by pose.

    A map without things has a state for each pose. A map with things has only the states that the
    starts lead to. The search goes on through goals, so that moving a goal renumbers nothing.

    Attributes:
        poses, stages: (S,), for each state.
        taken: for each stage, its set of keys and items.
        gone: for each stage and thing, whether the thing is taken or, for a door, open.
    """

    def __init__(self, rules: GridRules) -> None:
        self.rules = rules
        self.things = rules.layout.things
        self._n_poses = rules.n_poses
        rules.check_size(self._n_poses)
        self._removers = [_removers_of(thing, self.things) for thing in self.things]
        #: For each state, ``taken * n_poses + pose``.
        self._codes = self._explore() if self.things else np.arange(self._n_poses)
        rules.check_size(len(self._codes))
        taken, self.poses = np.divmod(self._codes, self._n_poses)
        begins_stage = np.diff(taken, prepend=-1) > 0
        self.stages = np.cumsum(begins_stage) - 1
        self.taken = taken[begins_stage]
        self.gone = self.taken[:, None] & np.array(self._removers, np.int64) > 0

    def __len__(self) -> int:
        return len(self._codes)

    def __deepcopy__(self, memo: dict[int, object]) -> GridStates:
        return self

    def per_state(self, grid: np.ndarray) -> np.ndarray:
        return self.rules.per_pose(grid)[self.poses]

    def find(self, pose: int, taken: int) -> int | None:
        """The state at a pose with a set of things taken, if there is such a state."""
        code = taken * self._n_poses + pose
        state = int(self._codes.searchsorted(code))
        return state if state < len(self._codes) and self._codes.item(state) == code else None

    def moves(self) -> tuple[np.ndarray, np.ndarray]:
        """For each state and effect, the next state and whether the move hit something.

        The next state is meaningless for an effect that no action has.
        """
        if not self.things:
            return self.rules.moves()
        reached, bumped, table_of_stage = self.moves_by_doors()
        rows = table_of_stage[self.stages], self.poses
        reached = reached[rows]
        taken = self.taken[self.stages, None] | self._bits[reached]
        return positions_in(self._codes, taken * self._n_poses + reached), bumped[rows]

    def moves_by_doors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`GridRules.moves`, stacked for each set of closed doors, and which set each stage has."""
        is_door = np.array([thing.kind == "door" for thing in self.things])
        open_doors = (self.gone & is_door) @ (1 << np.arange(len(is_door)))
        _, first_stages, table_of_stage = np.unique(open_doors, True, True)
        tables = [self.rules.moves(self._closed(taken)) for taken in self.taken[first_stages]]
        reached, bumped = map(np.stack, zip(*tables, strict=True))
        return reached, bumped, table_of_stage

    @cached_property
    def _bits(self) -> np.ndarray:
        """For each pose, the key or item that lies there, as a set."""
        bits = np.zeros(self.rules.layout.walls.shape, np.int64)
        for number, thing in enumerate(self.things):
            if thing.kind != "door":
                bits[thing.cell] = 1 << number
        return self.rules.per_pose(bits)

    def _closed(self, taken: int) -> tuple[Cell, ...]:
        return tuple(
            thing.cell
            for thing, removers in zip(self.things, self._removers, strict=True)
            if thing.kind == "door" and not taken & removers
        )

    def _first_poses(self) -> list[int]:
        layout = self.rules.layout
        if layout.starts.any():
            n_headings = self.rules.movement.n_headings
            poses = np.flatnonzero(self.rules.per_pose(layout.starts))
            return poses[layout.start_heading % n_headings :: n_headings].tolist()
        is_free = np.ones_like(layout.starts)
        for thing in self.things:
            is_free[thing.cell] = False
        return np.flatnonzero(self.rules.per_pose(is_free)).tolist()

    def _explore(self) -> np.ndarray:
        """The sorted codes of the states that the starts lead to."""
        pickups = {pose: int(self._bits[pose]) for pose in np.flatnonzero(self._bits).tolist()}
        effects = self.rules.movement.possible_effects
        tables: dict[tuple[Cell, ...], np.ndarray] = {}
        entrances = {0: set(self._first_poses())}
        # Smaller sets come first, so all the ways into a stage are known when its turn comes.
        queue = [0]
        codes: list[int] = []
        for taken in queue:  # The list grows.
            _check_stages(len(queue), self._n_poses)
            closed = self._closed(taken)
            if closed not in tables:
                tables[closed] = self.rules.moves(closed)[0].take(effects, axis=1)
            exits = {pose for pose, bit in pickups.items() if not taken & bit}
            poses = list(entrances.pop(taken))
            seen = bytearray(self._n_poses)
            spread(tables[closed], poses, seen, exits)
            first_code = taken * self._n_poses
            codes += [first_code + pose for pose in poses if pose not in exits]
            for pose in exits.intersection(poses):
                more = taken | pickups[pose]
                if more not in entrances:
                    entrances[more] = set()
                    queue.append(more)
                entrances[more].add(pose)
        return np.sort(np.array(codes, np.int64))


def spread(
    successors: np.ndarray, queue: list[int], seen: bytearray, stops: Container[int] = ()
) -> None:
    """Add to `queue` and `seen` all that the queue leads to. Nothing leads on from `stops`."""
    # In plain Python, since importing scipy takes longer than searching all but the largest maps.
    width = successors.shape[1]
    flat = successors.ravel().data
    for node in queue:
        seen[node] = True
    for node in queue:  # The list grows.
        if node not in stops:
            for successor in flat[node * width : (node + 1) * width]:
                if not seen[successor]:
                    seen[successor] = True
                    queue.append(successor)


def _removers_of(thing: Thing, things: Sequence[Thing]) -> int:
    """The set of which any one, once taken, clears the thing's cell."""
    if thing.kind != "door":
        return 1 << things.index(thing)
    return sum(1 << i for i, x in enumerate(things) if x.kind == "key" and x.lock == thing.lock)


def _check_stages(n_stages: int, n_poses: int) -> None:
    if n_stages * n_poses > MAX_STAGED_POSES:
        raise ValueError(
            f"the map's keys and items can be held in at least {n_stages:,} combinations, each "
            f"with {n_poses:,} places for the agent. That is past the limit of "
            f"{MAX_STAGED_POSES:,} in all: use fewer keys and items, or a smaller map"
        )
