"""What the envs have done, and the goals that it can be replayed for."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gym_options.sb3.goals.seeker import Views

# Older steps are dropped past either limit.
_MAX_STEPS = 1_000_000
_MAX_BYTES = 2**30
# Past so many places, a new one takes the slot of an old one.
_MAX_PLACES = 10_000
# These steps are replayed for a goal that their episode went on to achieve, and the rest for any
# goal. The first kind alone would teach that a lucky slip was meant, and that all goals are near.
_HINDSIGHT_SHARE = 0.25


class Steps(NamedTuple):
    """One step of each of n envs."""

    before: Views
    actions: np.ndarray
    after: Views
    terminated: np.ndarray
    #: The number of the env's episode.
    episodes: np.ndarray


class Places:
    """The goals that have been achieved, thinned out to one in each cell of a grid.

    So a place that is seldom reached is practised as often as the start, which drives exploration.
    """

    def __init__(self, spacing: float, goal_size: int, random: np.random.Generator) -> None:
        self._spacing = spacing
        self._random = random
        self._goals = np.zeros((_MAX_PLACES, goal_size), np.float32)
        self._cells: list[bytes] = []
        self._known: set[bytes] = set()

    @property
    def goals(self) -> np.ndarray:
        return self._goals[: len(self._cells)]

    def add(self, achieved: np.ndarray) -> None:
        for goal, position in zip(achieved, np.floor(achieved / self._spacing), strict=True):
            cell = position.tobytes()
            if cell in self._known:
                continue
            slot = len(self._cells)
            if slot < _MAX_PLACES:
                self._cells.append(cell)
            else:
                slot = int(self._random.integers(_MAX_PLACES))
                self._known.remove(self._cells[slot])
                self._cells[slot] = cell
            self._known.add(cell)
            self._goals[slot] = goal

    def draw(self, count: int) -> np.ndarray:
        return self._goals[self._random.integers(len(self._cells), size=count)]


class HindsightReplay:
    """Steps that are replayed as if another goal had been meant (Andrychowicz et al., 2017).

    Args:
        rounds: how many times `add` will be called.
        horizon: how far ahead in an episode a goal is looked for.
    """

    def __init__(
        self, rounds: int, horizon: int, places: Places, random: np.random.Generator
    ) -> None:
        self._rounds = rounds
        self._horizon = horizon
        self._places = places
        self._random = random
        self._columns: list[np.ndarray] = []
        self._n_added = 0

    def add(self, steps: Steps) -> None:
        arrays = [*steps.before, steps.actions, *steps.after, steps.terminated, steps.episodes]
        if not self._columns:
            fitting = _MAX_BYTES // sum(array.nbytes for array in arrays)
            length = max(min(self._rounds, fitting, _MAX_STEPS // len(steps.actions)), 1)
            self._columns = [np.empty((length, *x.shape), x.dtype) for x in arrays]
        for column, array in zip(self._columns, arrays, strict=True):
            column[self._n_added % len(column)] = array
        self._n_added += 1

    def sample(self, count: int) -> tuple[Steps, np.ndarray]:
        """Steps, and a goal for each."""
        random = self._random
        stored = _as_steps(self._columns)
        length, n_envs = stored.episodes.shape
        times = random.integers(max(self._n_added - length, 0), self._n_added, count)
        envs = random.integers(n_envs, size=count)
        steps = _as_steps([column[times % length, envs] for column in self._columns])
        # Each scale of time, from the very next step to the horizon, is as likely as any other.
        later = times + (self._horizon ** random.random(count)).astype(int) - 1
        later = np.minimum(later, self._n_added - 1) % length
        in_hindsight = stored.episodes[later, envs] == steps.episodes
        in_hindsight &= random.random(count) < _HINDSIGHT_SHARE
        goals = self._places.draw(count)
        goals[in_hindsight] = stored.after.achieved[later, envs][in_hindsight]
        return steps, goals


def _as_steps(arrays: list[np.ndarray]) -> Steps:
    return Steps(Views(*arrays[:3]), arrays[3], Views(*arrays[4:7]), *arrays[7:])
