"""The declaration of a gridworld. A *pose* is a floor cell's number with a heading."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gym_options.envs.grid.movement import Movement, destinations
from gym_options.envs.maps.layout import Cell, Layout
from gym_options.mdp.outcomes import MAX_OUTCOMES


@dataclass(frozen=True)
class GridRules:
    layout: Layout
    movement: Movement
    wind: np.ndarray
    #: From a cell to where any action there leads, and its reward.
    teleports: dict[Cell, tuple[Cell, float]]
    step_reward: float
    goal_reward: float
    hole_reward: float
    bump_reward: float | None
    reward_noise: float

    def __deepcopy__(self, memo: dict[int, object]) -> GridRules:
        return self

    @property
    def n_poses(self) -> int:
        return int(np.count_nonzero(~self.layout.walls)) * self.movement.n_headings

    def per_pose(self, grid: np.ndarray) -> np.ndarray:
        return grid[~self.layout.walls].repeat(self.movement.n_headings)

    def poses_at(self, cells: Sequence[Cell]) -> np.ndarray:
        """A row for each floor cell, with a column for each heading."""
        walls = self.layout.walls
        n_headings = self.movement.n_headings
        positions = np.array([row * walls.shape[1] + column for row, column in cells], int)
        numbers = np.flatnonzero(~walls).searchsorted(positions)
        return numbers[:, None] * n_headings + np.arange(n_headings)

    def moves(self, closed: Sequence[Cell] = ()) -> tuple[np.ndarray, np.ndarray]:
        """For each pose and effect, the next pose and whether the move hit something.

        `closed` are the doors that count as walls. A hole leads only to itself.
        """
        reached, bumped = destinations(self.layout.walls, closed, self.wind, self.movement)
        if self.teleports:
            targets = self.poses_at([target for target, _ in self.teleports.values()])
            reached[self.poses_at(list(self.teleports))] = targets[:, :, None]
        holes = np.flatnonzero(self.per_pose(self.layout.holes))
        reached[holes] = holes[:, None]
        return reached, bumped

    def check_size(self, n_states: int) -> None:
        if n_states * sum(map(len, self.movement.effects)) > MAX_OUTCOMES:
            raise ValueError(f"the world has more than the limit of {MAX_OUTCOMES:,} outcomes")
