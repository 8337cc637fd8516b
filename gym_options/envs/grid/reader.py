"""The one map reader: files, text, rows and arrays, with one legend."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gym_options.envs.grid.layout import MAX_CELLS, Layout, check_size
from gym_options.envs.grid.legend import KINDS, Legend
from gym_options.envs.grid.map_text import Row, split_rows

MAX_MAP_BYTES = 4 * MAX_CELLS
_OCCUPANCY = re.compile(r"([01])(\.0*(e[-+]?0+)?)?", re.IGNORECASE)
_FILE_NAME = re.compile(r".*\.(txt|csv|tsv|map)", re.IGNORECASE)


def read_map_file(path: str | os.PathLike[str], legend: Mapping[Any, Any] | None = None) -> Layout:
    with Path(path).open("rb") as file:
        content = file.read(MAX_MAP_BYTES + 1)
    try:
        _check_length(len(content))
        return read_map(content.decode("utf-8-sig"), legend)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}: line {line} is not UTF-8 text: save the map as UTF-8") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def read_map(layout: Any, legend: Mapping[Any, Any] | None = None) -> Layout:
    """A layout from text, a list of rows, or an array of symbols or of 0 (floor) and 1 (wall)."""
    symbols = Legend(legend)
    is_text = isinstance(layout, str)
    if isinstance(layout, os.PathLike) or (is_text and _FILE_NAME.fullmatch(layout)):
        raise ValueError("layout takes the map itself: pass a path as layout_file=")
    if isinstance(layout, (list, tuple)) and all(isinstance(row, str) for row in layout):
        layout = "\n".join(row.rstrip("\r\n") for row in layout)
    if isinstance(layout, str):
        _check_length(len(layout))
        return _interpret(split_rows(layout, symbols, may_have_title=is_text), symbols)
    if not hasattr(layout, "__len__") or not all(hasattr(row, "__len__") for row in layout):
        raise ValueError("layout must be text, a list of rows or a 2-D array")
    if not len(layout) or not len(layout[0]):
        raise ValueError("the map has no rows")
    check_size(len(layout), len(layout[0]))
    for number, row in enumerate(layout, 1):
        if len(row) != len(layout[0]):
            raise ValueError(f"row {number} has {len(row)} cells, but row 1 has {len(layout[0])}")
    array = np.asarray(layout)
    if array.ndim == 1 and array.dtype.kind in "US":
        return read_map(array.astype(str).tolist(), legend)
    if array.ndim != 2:
        raise ValueError(f"layout as an array must have two dimensions, not shape {array.shape}")
    if array.dtype.kind in "biuf":
        return _interpret_numbers(array, symbols)
    return _interpret([Row(i, row) for i, row in enumerate(array.astype(str).tolist(), 1)], symbols)


def _check_length(length: int) -> None:
    if length > MAX_MAP_BYTES:
        raise ValueError(f"the map's text is past the limit of {MAX_MAP_BYTES:,} bytes")


def _interpret_numbers(array: np.ndarray, legend: Legend) -> Layout:
    legend.use_occupancy()
    values, codes = np.unique(array, return_inverse=True)
    codes = codes.reshape(array.shape)
    meanings = [legend.meaning(f"{value:g}", False) for value in values.astype(float)]
    if None in meanings:
        row, column = np.argwhere(codes == meanings.index(None))[0]
        raise ValueError(
            f"layout[{row}, {column}] is {array[row, column]}, not 0 (floor) or 1 (wall): "
            "name other values with legend="
        )
    return _layout(meanings, codes)


def _interpret(rows: list[Row], legend: Legend) -> Layout:
    is_field = not isinstance(rows[0].symbols, str)
    if is_field:
        numbers: dict[str, int] = {}
        codes = np.array([[numbers.setdefault(x, len(numbers)) for x in r.symbols] for r in rows])
        symbols = list(numbers)
    else:
        text = "".join(str(row.symbols) for row in rows).encode("utf-32-le", "replace")
        points = np.frombuffer(text, np.uint32).reshape(len(rows), -1)
        used = np.flatnonzero(np.bincount(points.ravel()))
        codes, symbols = used.searchsorted(points), [chr(point) for point in used]

    symbols = _read_occupancy(symbols, legend, is_field, rows[0].line)
    meanings = [legend.meaning(symbol, is_field) for symbol in symbols]
    for row, column in np.argwhere(np.array([x is None for x in meanings])[codes])[:1]:
        raise ValueError(
            f"line {rows[row].line}, column {rows[row].indent + column + 1}: "
            f"{symbols[codes[row, column]][:20]!r} is not in the legend; "
            "mend it, or add it with legend="
        )
    return _layout(meanings, codes)


def _read_occupancy(symbols: list[str], legend: Legend, is_field: bool, line: int) -> list[str]:
    """In a map with no symbols for wall or floor, 0 and 1 are those and not rewards."""
    bits = {
        x: bit[1] for x in symbols if (bit := _OCCUPANCY.fullmatch(x)) and x not in legend.extra
    }
    others = {x: legend.meaning(x, is_field) for x in symbols if x and x not in bits}
    if any(x and x.kind in ("wall", "floor") and math.isnan(x.reward) for x in others.values()):
        return symbols
    numbers = [x for x, meaning in others.items() if meaning and not legend.meaning(x, False)]
    if numbers and "1" in bits.values():
        raise ValueError(
            f"from line {line}, column 1: beside the reward {numbers[0]}, 1 could be a wall or a "
            "reward. Say which with legend={1: 'wall'} or legend={1: 1}"
        )
    legend.use_occupancy()
    return [bits.get(symbol, symbol) for symbol in symbols]


def _layout(meanings: list[Any], codes: np.ndarray) -> Layout:
    kinds = np.array([KINDS.index(meaning.kind) for meaning in meanings], np.int8)[codes]
    walls, starts, goals, holes = (kinds == KINDS.index(kind) for kind in KINDS[1:])
    return Layout(walls, starts, goals, holes, np.array([x.reward for x in meanings])[codes])
