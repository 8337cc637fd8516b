"""Minigrid's partial view, compiled. Its own takes most of the time of a step."""

import numba
import numpy as np
from minigrid.core.constants import OBJECT_TO_IDX
from minigrid.core.world_object import Wall

EMPTY, WALL, DOOR = (OBJECT_TO_IDX[kind] for kind in ("empty", "wall", "door"))
NOTHING = (EMPTY, 0, 0)
OUTSIDE = Wall().encode()
AHEAD = ((1, 0), (0, 1), (-1, 0), (0, -1))


class QuickView:
    """Stands in for `gen_obs`, in worlds where only the cell before the agent can change."""

    def __init__(self, world):
        self.world = world

    def __call__(self):
        world = self.world
        x, y = map(int, world.agent_pos)
        dx, dy = AHEAD[world.agent_dir]
        if world.step_count == 0:
            self.cells = world.grid.encode()
        else:
            self.cells[x + dx, y + dy] = _code(world.grid.get(x + dx, y + dy))
        image = _view(self.cells, x, y, dx, dy, world.agent_view_size, *_code(world.carrying))
        return {"image": image, "direction": world.agent_dir, "mission": world.mission}


def _code(thing):
    return NOTHING if thing is None else thing.encode()


@numba.njit
def _view(cells, x, y, dx, dy, size, kind, colour, state):
    middle, last = size // 2, size - 1
    view = np.empty((size, size, 3), np.uint8)
    for i in range(size):
        for j in range(size):
            column = x + (last - j) * dx - (i - middle) * dy
            row = y + (last - j) * dy + (i - middle) * dx
            is_inside = 0 <= column < cells.shape[0] and 0 <= row < cells.shape[1]
            for k in range(3):
                view[i, j, k] = cells[column, row, k] if is_inside else OUTSIDE[k]
    _hide_unseen(view)
    view[middle, last, 0] = kind
    view[middle, last, 1] = colour
    view[middle, last, 2] = state
    return view


@numba.njit
def _hide_unseen(view):
    """Light spreads from the agent to the sides and forwards, and stops at walls and shut doors."""
    size = len(view)
    seen = np.zeros((size, size), np.bool_)
    seen[size // 2, size - 1] = True
    for j in range(size - 1, -1, -1):
        for first, end, step in ((0, size - 1, 1), (size - 1, 0, -1)):
            for i in range(first, end, step):
                is_shut = view[i, j, 0] == DOOR and view[i, j, 2] > 0
                if seen[i, j] and view[i, j, 0] != WALL and not is_shut:
                    seen[i + step, j] = True
                    if j > 0:
                        seen[i, j - 1] = seen[i + step, j - 1] = True
        for i in range(size):
            if not seen[i, j]:
                view[i, j, 0] = view[i, j, 1] = view[i, j, 2] = 0
