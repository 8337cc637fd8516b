"""What all plots of a gridworld share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.image import AxesImage

from gym_options.envs.grid.movement import STEPS
from gym_options.envs.grid.world import GridWorld
from gym_options.plots.style import GREEN, INK, POINTS_PER_INCH, RED, WALL
from gym_options.tasks import as_env

# A smaller mark cannot be read, so smaller cells share one mark among a block of this size.
_LEAST_MARK_POINTS = 8
_BLOCK_POINTS = 16
# An arrow's length as a share of its room: alone in a cell, above a number, and in a block.
_ARROW_ALONE = 0.62
_ARROW_LIFTED = 0.4
_ARROW_IN_BLOCK = 0.45
# An arrow from the middle of a cell is shorter by this factor, to end inside the cell.
_SHARED_ARROW = 0.8
_ARROWS: dict[str, Any] = {
    "angles": "xy",
    "scale_units": "xy",
    "scale": 1,
    "units": "xy",
    "pivot": "middle",
    "headwidth": 4,
    "headlength": 4,
    "headaxislength": 3.6,
}


def grid_of(env: gym.Env | str) -> GridWorld:
    world = as_env(env).unwrapped
    if not isinstance(world, GridWorld):
        raise ValueError(f"this plot is for gridworlds, not {type(world).__name__}")
    return world


class GridPlot:
    """A grid on an axes. Where cells are too small for marks, only one in each block gets one.

    Attributes:
        stride: the side of a block, in cells.
        points: the room for one mark, in points.
    """

    def __init__(self, world: GridWorld, ax: Axes | None) -> None:
        if ax is None:
            _, ax = plt.subplots(figsize=(7, 6), layout="constrained")
        self.world = world
        self.scene = world.scene
        self.ax = ax
        rows, columns = world.shape
        ax.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), aspect="equal")
        ax.set(xticks=[], yticks=[], facecolor=WALL)
        cell_pixels = min(ax.bbox.width / columns, ax.bbox.height / rows)
        cell_points = cell_pixels * POINTS_PER_INCH / ax.figure.dpi
        self.stride = 1
        if cell_points < _LEAST_MARK_POINTS:
            self.stride = math.ceil(_BLOCK_POINTS / cell_points)
        self.points = cell_points * self.stride

    def marked_cells(self, wanted: np.ndarray) -> np.ndarray:
        """Of the `wanted` floor cells, the one nearest to the middle of each block."""
        cells = np.flatnonzero(wanted)
        block, offset = np.divmod(self.scene.cells[cells], self.stride)
        distance = abs(offset - (self.stride - 1) / 2).sum(axis=1)
        nearest_first = np.argsort(distance, kind="stable")
        block_number = block[:, 0] * self.world.shape[1] + block[:, 1]
        _, first_of_block = np.unique(block_number[nearest_first], return_index=True)
        return cells[nearest_first[first_of_block]]

    def cells_of(self, states: np.ndarray) -> np.ndarray:
        return self.scene.cells[states // self.world.n_headings]

    def by_cell(self, by_state: np.ndarray) -> np.ndarray:
        return np.asarray(by_state).reshape(-1, self.world.n_headings)

    def paint(self, by_cell: np.ndarray, **style: Any) -> AxesImage:
        """Colour the floor. Walls stay empty, and show the axes' own colour."""
        image = np.full(self.world.shape, np.nan)
        image[~self.scene.walls] = by_cell
        smoothing = "nearest" if self.points / self.stride > 1 else "antialiased"
        return self.ax.imshow(image, interpolation=smoothing, **style)

    def fill(self, colours: Sequence[str], by_cell: np.ndarray | int = 0) -> None:
        """Give each floor cell the colour at its position in the list."""
        positions = np.broadcast_to(by_cell, len(self.scene.cells))
        self.paint(positions, cmap=ListedColormap(list(colours)), vmin=0, vmax=len(colours))

    def scatter(self, cells: np.ndarray, share: float | np.ndarray, **style: Any) -> None:
        """A marker on each cell, with this share of the room for a mark."""
        self.ax.scatter(cells[:, 1], cells[:, 0], (share * self.points) ** 2, **style)

    def arrows(
        self,
        states: np.ndarray,
        primitives: np.ndarray,
        length: float | np.ndarray = 1.0,
        lift: float = 0,
    ) -> None:
        """An arrow for each move, and a dot for a turn or a wait. `lift` raises them."""
        directions = self.world.rules.movement.directions_of(states, primitives)
        is_move = directions >= 0
        cells = self.cells_of(states) - [lift, 0]
        self.scatter(cells[~is_move], 0.15, color=INK)
        if not is_move.any():
            return
        if lift:
            size = _ARROW_LIFTED
        elif self.stride == 1:
            size = _ARROW_ALONE
        else:
            size = _ARROW_IN_BLOCK * self.stride
        steps = np.array(STEPS)[directions]
        scale = size * length / np.linalg.norm(steps, axis=1)
        # Arrows that share a cell would cover one another, so they start from its middle.
        numbers = states // self.world.n_headings
        is_shared = np.bincount(numbers)[numbers] > 1
        vectors = steps * (scale * np.where(is_shared, _SHARED_ARROW, 1))[:, None]
        cells = cells + is_shared[:, None] * vectors / 2
        down, right = vectors[is_move].T
        rows, columns = cells[is_move].T
        width = size / 14 if is_shared.any() else size / 9
        self.ax.quiver(columns, rows, right, down, width=width, color=INK, **_ARROWS)

    def goals_and_holes(self) -> None:
        outline = {"edgecolors": "white", "linewidths": 0.7, "zorder": 4}
        self.scatter(np.argwhere(self.scene.goals), 0.95, marker="*", color=GREEN, **outline)
        self.scatter(
            np.argwhere(self.scene.holes), 0.65 / self.stride, marker="X", color=RED, **outline
        )
