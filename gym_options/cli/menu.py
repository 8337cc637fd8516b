"""The list of actions and their keys, drawn beside a world's picture."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gym_options.displays import shortened
from gym_options.rendering.canvas import BAR_HEIGHT, PADDING, surface_over, text
from gym_options.rendering.scenes import INK, MUTED, ORANGE, WHITE, blend

# In pixels. With more rows the window would not fit a laptop's screen.
WIDTH = 256
MAX_ROWS = 28
_ROW_HEIGHT = 22
_KEY_WIDTH = 46
_TEXT_SIZE = 13
_MAX_NAME = 22
_UNAVAILABLE = blend(INK, MUTED, 0.45)
_KEY_SYMBOLS = {"up": "↑", "right": "→", "down": "↓", "left": "←"}


class Entry(NamedTuple):
    """One action. Its key is empty if only a click chooses it."""

    action: int
    key: str
    name: str
    is_option: bool
    is_available: bool


def with_menu(frame: np.ndarray, entries: Sequence[Entry], n_rows: int) -> np.ndarray:
    """A larger frame, with room on the right for `n_rows` entries. The picture does not move."""
    height, width, _ = frame.shape
    menu_height = BAR_HEIGHT + n_rows * _ROW_HEIGHT + PADDING
    whole = np.full((max(height, menu_height), width + WIDTH, 3), INK, np.uint8)
    whole[:height, :width] = frame
    surface = surface_over(whole)
    for row, entry in enumerate(entries[:n_rows]):
        middle = BAR_HEIGHT + (row + 0.5) * _ROW_HEIGHT
        key = _KEY_SYMBOLS.get(entry.key, entry.key.capitalize())
        name = shortened(entry.name, _MAX_NAME)
        colours = (ORANGE if entry.is_option else MUTED, WHITE)
        left = width + PADDING
        for words, colour in zip((key, name), colours, strict=True):
            picture = text(words, _TEXT_SIZE, colour if entry.is_available else _UNAVAILABLE)
            surface.blit(picture, picture.get_rect(midleft=(left, middle)))
            left += _KEY_WIDTH
    return whole


def row_at(y: float) -> int:
    """The row at a height in the window. Above the menu it is negative."""
    return int((y - BAR_HEIGHT) // _ROW_HEIGHT)
