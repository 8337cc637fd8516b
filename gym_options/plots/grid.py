"""A grid on an axes, on which plots paint cells and draw arrows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.image import AxesImage

from gym_options.envs.grid.movement import STEPS
from gym_options.plots.maps import NO_MOVE, GridMap
from gym_options.plots.style import INK, WALL, legend_mark, literal, points_per_unit

# A smaller mark cannot be read, so smaller cells share one mark among a block of this size.
_LEAST_MARK_POINTS = 8
_BLOCK_POINTS = 16
# An arrow's length as a share of its room: alone in a cell, above a number, and in a block.
_ARROW_ALONE = 0.62
_ARROW_LIFTED = 0.42
_ARROW_IN_BLOCK = 0.45
# An arrow from the middle of a cell is shorter by this factor, to end inside the cell.
_SHARED_ARROW = 0.66
_ARROWS: dict[str, Any] = {
    "angles": "xy",
    "scale_units": "xy",
    "scale": 1,
    "units": "xy",
    "pivot": "middle",
    "headwidth": 4,
    "headlength": 3.6,
    "headaxislength": 3.3,
}


class GridPlot:
    """One stage of a world. Where cells are too small for marks, one in each block gets a mark.

    Attributes:
        states: for each floor cell and heading, its state in this stage, or -1.
        stride: the side of a block, in cells.
        points: the room for one mark, in points.
        legend: what the marks so far mean: for each label, its rank and its handle.
    """

    def __init__(self, world: GridMap, stage: int, ax: Axes) -> None:
        self.world = world
        self.scene = scene = world.scene
        self.stage = stage
        self.ax = ax
        self.legend: dict[str, tuple[float, Artist]] = {}
        in_stage = np.flatnonzero(scene.stages == stage)
        self.states = np.full((len(scene.cells), scene.n_headings), -1)
        self.states.flat[scene.poses[in_stage]] = in_stage

        rows, columns = scene.walls.shape
        ax.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), aspect="equal")
        ax.set(xticks=[], yticks=[], facecolor=WALL)
        cell_points = points_per_unit(ax, columns, rows)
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
        block_number = block[:, 0] * self.scene.walls.shape[1] + block[:, 1]
        _, first_of_block = np.unique(block_number[nearest_first], return_index=True)
        return cells[nearest_first[first_of_block]]

    def by_cell(self, by_state: np.ndarray, missing: float) -> np.ndarray:
        """(floor cells, headings), with `missing` where this stage has no state."""
        return np.where(self.states >= 0, by_state[self.states], missing)

    def paint(self, by_cell: np.ndarray, **style: Any) -> AxesImage:
        """Colour the floor. Walls stay empty, and show the axes' own colour."""
        image = np.full(self.scene.walls.shape, np.nan)
        image[~self.scene.walls] = by_cell
        smoothing = "nearest" if self.points / self.stride > 1 else "antialiased"
        return self.ax.imshow(image, interpolation=smoothing, **style)

    def fill(self, colours: Sequence[str], by_cell: np.ndarray | int = 0, **style: Any) -> None:
        """Give each floor cell the colour at its position in the list."""
        positions = np.broadcast_to(by_cell, len(self.scene.cells))
        self.paint(
            positions, cmap=ListedColormap(list(colours)), vmin=0, vmax=len(colours), **style
        )

    def scatter(self, cells: np.ndarray, share: float | np.ndarray, **style: Any) -> None:
        """A marker on each cell, with this share of the room for a mark."""
        if len(cells):
            self.ax.scatter(
                cells[:, 1], cells[:, 0], (share * self.points) ** 2, clip_on=False, **style
            )

    def write(self, cell: Iterable[float], text: object, size: float, **style: Any) -> None:
        row, column = cell
        style = {"ha": "center", "va": "center_baseline", "color": INK, "zorder": 5, **style}
        self.ax.text(column, row, literal(text), size=size, in_layout=False, **style)

    def explain(self, handle: Artist, rank: float = math.inf) -> None:
        """Add an entry to the legend. Those with a rank come first, in its order."""
        self.legend[str(handle.get_label())] = rank, handle

    def arrows(
        self, states: np.ndarray, primitives: np.ndarray, weights: np.ndarray, lift: float = 0
    ) -> None:
        """An arrow for each move, and a dot or a letter for any other action.

        The weightiest move of a cell has the full length. `lift` raises all the marks, in cells.
        """
        cell_numbers, headings = np.divmod(self.scene.poses[states], self.scene.n_headings)
        directions = self.world.directions[headings, primitives]
        is_move = directions != NO_MOVE
        cells = self.scene.cells[cell_numbers] - [lift, 0]
        self._mark_actions(cells[~is_move], primitives[~is_move])
        if not is_move.any():
            return
        if lift:
            size = _ARROW_LIFTED
        elif self.stride == 1:
            size = _ARROW_ALONE
        else:
            size = _ARROW_IN_BLOCK * self.stride
        steps = np.array(STEPS)[directions]
        highest = np.zeros(len(self.scene.cells))
        np.maximum.at(highest, cell_numbers, weights)
        lengths = np.sqrt(weights / highest[cell_numbers])
        scale = size * lengths / np.linalg.norm(steps, axis=1)
        # Arrows that share a cell would cover one another, so they start from its middle.
        is_shared = np.bincount(cell_numbers)[cell_numbers] > 1
        vectors = steps * (scale * np.where(is_shared, _SHARED_ARROW, 1))[:, None]
        cells = cells + is_shared[:, None] * vectors / 2
        down, right = vectors[is_move].T
        rows, columns = cells[is_move].T
        width = size / 13 if is_shared.any() else size / 10
        self.ax.quiver(columns, rows, right, down, width=width, color=INK, zorder=3, **_ARROWS)

    def _mark_actions(self, cells: np.ndarray, primitives: np.ndarray) -> None:
        has_letter = np.isin(primitives, list(self.world.letters))
        self.scatter(cells[~has_letter], 0.13, color=INK, zorder=3)
        if not has_letter.all():
            self.explain(legend_mark("turn or wait", ".", INK))
        for cell, primitive in zip(cells[has_letter], primitives[has_letter], strict=True):
            letter, meaning = self.world.letters[primitive]
            self.write(cell, letter, min(15, 0.45 * self.points), weight="bold")
            self.explain(legend_mark(meaning, rf"$\mathbf{{{letter}}}$", INK, markeredgewidth=0))
