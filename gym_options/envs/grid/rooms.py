"""Maps of any number of rooms, generated from a seed."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gym_options.envs.grid.world import GridWorld
from gym_options.envs.maps.layout import check_size
from gym_options.validation import as_count


def rooms_world(
    rooms: int | tuple[int, int] = 9, room_size: int = 5, seed: int = 0, **changes: Any
) -> GridWorld:
    """Square rooms in reading order, as a count or ``(rows, columns)``.

    Every wall between two rooms has one doorway, which `seed` places. The start is in the first
    room's first corner, and the goal in the last room's last.
    """
    if changes.keys() & {"layout", "layout_file"}:
        raise ValueError("Rooms generates its own map: give yours to GridWorld")
    if isinstance(rooms, (tuple, list)) and len(rooms) == 2:
        rows, columns = (as_count("rooms", n) for n in rooms)
        count = rows * columns
    else:
        count = as_count("rooms", rooms)
        columns = math.isqrt(count - 1) + 1
        rows = math.ceil(count / columns)
    size = as_count("room_size", room_size, minimum=3)
    pitch = size + 1
    check_size(rows * pitch + 1, columns * pitch + 1)

    walls = np.ones((rows * pitch + 1, columns * pitch + 1), bool)
    doors = np.random.default_rng(as_count("seed", seed, 0)).integers(size, size=(count, 2))
    for room, (down, across) in enumerate(doors.tolist()):
        top = room // columns * pitch + 1
        left = room % columns * pitch + 1
        walls[top : top + size, left : left + size] = False
        if left > 1:
            walls[top + down, left - 1] = False
        if top > 1:
            walls[top - 1, left + across] = False
    corners = {"start": (1, 1), "goal": (top + size - 1, left + size - 1)}
    return GridWorld(walls, **{**corners, **changes})
