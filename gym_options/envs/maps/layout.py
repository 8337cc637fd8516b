"""What stands in each cell of a grid."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass

import numpy as np

from gym_options.rendering.scenes import Thing

MAX_CELLS = 2048 * 2048

Cell = tuple[int, int]
#: A cell as users give it. A list serves too, so that an env's spec can be JSON.
CellLike = Cell | Sequence[int] | np.ndarray
#: One cell or a collection of them.
Cells = CellLike | Iterable[CellLike]


@dataclass
class Layout:
    """Arrays of the grid's shape. `rewards` is NaN in cells that have none of their own."""

    walls: np.ndarray
    starts: np.ndarray
    goals: np.ndarray
    holes: np.ndarray
    rewards: np.ndarray
    #: For an agent with a heading, the quarter turns from up that it starts with.
    start_heading: int = 0
    #: The keys, doors and items, in reading order. Their cells count as floor.
    things: tuple[Thing, ...] = ()

    def cell(self, name: str, given: CellLike) -> Cell:
        """A floor cell from a user's ``(row, col)``."""
        return floor_cell(name, given, self.walls)

    def marked(self, name: str, given: Cells) -> np.ndarray:
        """A mask from one cell or a collection of them."""
        if isinstance(given, Mapping):
            raise ValueError(f"{name} takes cells only: give their rewards as rewards=")
        cells: list = list(given) if isinstance(given, Iterable) else [given]
        is_one_cell = len(cells) > 1 and not isinstance(cells[0], Sized)
        if is_one_cell:
            cells = [given]
        mask = np.zeros(self.walls.shape, bool)
        for cell in cells:
            mask[self.cell(name, cell)] = True
        return mask


def floor_cell(name: str, given: CellLike, walls: np.ndarray) -> Cell:
    try:
        row, column = map(operator.index, given)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a cell as (row, col), not {given!r}") from None
    rows, columns = walls.shape
    if not (0 <= row < rows and 0 <= column < columns):
        raise ValueError(f"{name} ({row}, {column}) is outside the {rows}×{columns} grid")
    if walls[row, column]:
        raise ValueError(f"{name} ({row}, {column}) is on a wall")
    return row, column


def check_size(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise ValueError(f"the map is {rows}×{columns}, past the limit of {MAX_CELLS:,} cells")
