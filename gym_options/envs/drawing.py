"""Reads what a user's `draw` function gives."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gym_options.envs.maps.legend import USUAL
from gym_options.rendering.scenes import Painter

#: From a state's label to an RGB array, or to rows of symbols.
Draw = Callable[[Any], ArrayLike | str | Sequence[str]]
#: A checked picture: (height, width, 3) uint8, or strings of one length.
Drawing = np.ndarray | list[str]

#: For each side. A larger picture fits no screen, and smaller symbols could not be told apart.
MAX_PIXELS = 4096
MAX_SYMBOLS = 256
# Small letters are left for the user's own things, and A is the agent, as it is in text.
_GROUND = {symbol.upper(): meaning.kind for symbol, meaning in USUAL.items() if symbol != "a"}


def drawing_of(draw: Draw, label: Hashable) -> Drawing:
    given = draw(label)
    try:
        return _checked(given)
    except ValueError as error:
        raise ValueError(f"draw({label!r}) gave {error}") from None


def painter_of(draw: Draw, label_of: Callable[[int], Hashable], first_state: int) -> Painter:
    """The drawing of `first_state` sets the kind and the size of all, as a film needs."""
    from gym_options.rendering.canvas import CaptionPainter, enlarged
    from gym_options.rendering.symbols import SymbolPainter

    first = drawing_of(draw, label_of(first_state))

    def drawing_at(state: int) -> Any:
        drawing = drawing_of(draw, label_of(state))
        if _size_of(drawing) != _size_of(first):
            raise ValueError(
                f"draw({label_of(state)!r}) gave {_size_of(drawing)}, but "
                f"draw({label_of(first_state)!r}) gave {_size_of(first)}: draw all states alike"
            )
        return drawing

    if isinstance(first, list):
        return SymbolPainter(drawing_at, _GROUND)
    return CaptionPainter(lambda moment: enlarged(drawing_at(moment.state)))


def _size_of(drawing: Drawing) -> str:
    unit = "symbols" if isinstance(drawing, list) else "pixels"
    return f"{len(drawing)}×{len(drawing[0])} {unit}"


def _checked(given: Any) -> Drawing:
    if isinstance(given, str):
        return _checked_rows(given.strip("\r\n").splitlines())
    if isinstance(given, np.ndarray) and given.dtype.kind in "UO" and given.ndim:
        given = given.tolist()
    if isinstance(given, (list, tuple)) and all(map(_is_text, given)):
        return _checked_rows(given)
    try:
        array = np.asarray(given)
    except ValueError:
        raise ValueError("rows of different lengths, or of both text and numbers") from None
    if array.ndim == 0:
        raise ValueError(f"{given!r}, not an RGB array or rows of symbols")
    return _checked_pixels(array)


def _is_text(row: object) -> bool:
    is_listed = isinstance(row, (list, tuple)) and all(isinstance(cell, str) for cell in row)
    return isinstance(row, str) or is_listed


def _checked_rows(given: Sequence[Sequence[str]]) -> list[str]:
    if not any(given):
        raise ValueError("no symbols")
    if max(len(given), len(given[0])) > MAX_SYMBOLS:
        raise ValueError(
            f"{len(given)}×{len(given[0])} symbols, past the limit of {MAX_SYMBOLS} to a side"
        )
    rows = ["".join(cells) for cells in given]
    for number, (cells, row) in enumerate(zip(given, rows, strict=True)):
        if not isinstance(cells, str) and list(row) != list(cells):
            raise ValueError(f"{cells!r} as row {number}: each cell must be one character")
        if len(row) != len(rows[0]):
            raise ValueError(f"{len(row)} symbols in row {number}, but {len(rows[0])} in row 0")
    return rows


def _checked_pixels(array: np.ndarray) -> np.ndarray:
    if array.ndim != 3 or array.shape[2] != 3 or not array.size:
        raise ValueError(f"an array of shape {array.shape}, not (height, width, 3) for RGB")
    height, width, _ = array.shape
    if max(height, width) > MAX_PIXELS:
        raise ValueError(f"{height}×{width} pixels, past the limit of {MAX_PIXELS} to a side")
    if array.dtype.kind not in "iu":
        raise ValueError(
            f"an array of {array.dtype}, whose colours could run to 1 or to 255: give integers "
            "from 0 to 255, as with .astype(np.uint8)"
        )
    if array.min() < 0 or array.max() > 255:
        raise ValueError(f"colours from {array.min()} to {array.max()}, outside 0 to 255")
    return array.astype(np.uint8, copy=False)
