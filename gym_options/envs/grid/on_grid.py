"""The contract of worlds whose states lie on a grid."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np

from gym_options.envs.finite_env import FiniteMDPEnv
from gym_options.envs.grid.movement import Movement
from gym_options.envs.maps.layout import Cell, floor_cell
from gym_options.rendering.scenes import GridScene
from gym_options.validation import as_index


class OnGrid(FiniteMDPEnv):
    """A world in which each state has a cell. Plots can draw it, and a cell names its states."""

    @property
    @abstractmethod
    def scene(self) -> GridScene:
        """What pictures of the world show, as plain arrays."""

    @property
    @abstractmethod
    def movement(self) -> Movement:
        """Where each action aims."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns."""
        return self.scene.walls.shape

    @property
    def n_headings(self) -> int:
        """4 if the agent has a heading, and otherwise 1."""
        return self.movement.n_headings

    def cell_of(self, state: int) -> Cell:
        """The row and column of a state."""
        row, column = self.scene.cells_of(as_index("state", state, self.nS)).tolist()
        return row, column

    def states_at(self, row: int, col: int) -> np.ndarray:
        """All the states at a floor cell, whatever the agent faces or holds there."""
        scene = self.scene
        first_pose = self._pose_at(row, col)
        if not scene.things:
            return first_pose + np.arange(self.n_headings)
        return np.flatnonzero(scene.poses // self.n_headings == first_pose // self.n_headings)

    def label_of(self, state: int) -> Cell:
        """Names and pictures show a state as its cell."""
        return self.cell_of(state)

    def states_labelled(self, label: Any) -> np.ndarray | None:
        """A tuple of two integers is a cell, and stands for all the states there."""
        if not isinstance(label, (tuple, list, np.ndarray)) or not _is_two_integers(label):
            # Looking up a whole label lists them all, which a large map should be spared.
            is_whole = isinstance(label, tuple) and len(label) > 2
            return super().states_labelled(label) if is_whole else self._landmark(label)
        if not isinstance(label, tuple) and self.observations.is_index:
            row, column = label
            raise ValueError(
                f"[{row}, {column}] could be one cell or two states: give the cell as the tuple "
                f"({row}, {column}), or the states as the set {{{row}, {column}}}"
            )
        states = self.states_at(*label)
        if not len(states):
            raise ValueError(f"no episode can get to the cell ({label[0]}, {label[1]})")
        return states

    def _pose_at(self, row: int, col: int) -> int:
        """The pose at a floor cell that faces up."""
        cell = floor_cell("cell", (row, col), self.scene.walls)
        return int(self._cell_numbers[cell]) * self.n_headings

    @cached_property
    def _cell_numbers(self) -> np.ndarray:
        return np.cumsum(~self.scene.walls).reshape(self.shape) - 1


def _is_two_integers(values: Collection[object] | np.ndarray) -> bool:
    is_pair = np.shape(np.array(values, object)) == (2,)
    return is_pair and all(isinstance(x, (int, np.integer)) for x in values)
