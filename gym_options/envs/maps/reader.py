"""Reads a map from a file, text, rows or an array. docs/maps.md states the rules."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Sequence, Sized
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gym_options.envs.maps.cutting import choose_cut, cut_lines
from gym_options.envs.maps.formats import Format, read_format
from gym_options.envs.maps.heading import Size, without_heading
from gym_options.envs.maps.layout import MAX_CELLS, Layout, check_size
from gym_options.envs.maps.legend import MINIGRID, Legend, LegendLike
from gym_options.envs.maps.lines import Row, lines_of
from gym_options.envs.maps.margins import (
    without_labels,
    without_margins,
    without_markdown_rule,
)
from gym_options.envs.maps.meanings import layout_of_numbers, layout_of_rows

MAX_MAP_BYTES = 4 * MAX_CELLS
_FILE_NAME = re.compile(r".*\.(txt|csv|tsv|map)", re.IGNORECASE)
_FIRST_LINE_HINT = ". If the line is no row, pass format='title' or format='header'"

#: Text, a list of rows, or a 2-D array of symbols or of codes.
LayoutLike = str | Sequence[str] | ArrayLike


def read_map_file(
    path: str | os.PathLike[str], legend: LegendLike | None = None, format: str | None = None
) -> Layout:
    with Path(path).open("rb") as file:
        content = file.read(MAX_MAP_BYTES + 1)
    try:
        _check_length(len(content))
        return _read_text(content.decode("utf-8-sig"), Legend(legend), read_format(format), True)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}: line {line} is not UTF-8 text: save the map as UTF-8") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def read_map(
    layout: LayoutLike, legend: LegendLike | None = None, format: str | None = None
) -> Layout:
    words = read_format(format)
    if isinstance(layout, os.PathLike) or (
        isinstance(layout, str) and _FILE_NAME.fullmatch(layout)
    ):
        raise ValueError("layout takes the map itself: pass a path as layout_file=")
    if isinstance(layout, str):
        return _read_text(layout, Legend(legend), words, is_text=True)
    if isinstance(layout, np.ndarray) and layout.ndim == 1 and layout.dtype.kind in "US":
        layout = layout.astype(str).tolist()
    if isinstance(layout, (list, tuple)) and all(isinstance(row, str) for row in layout):
        text = "\n".join(row.rstrip("\r\n") for row in layout)
        return _read_text(text, Legend(legend), words, is_text=False)
    if words:
        raise ValueError("format= is for text and lists of rows: all of an array is the map")
    array = _as_array(layout)
    if array.dtype.kind in "biuf":
        return layout_of_numbers(array, Legend(legend))
    rows = [Row(number, cells) for number, cells in enumerate(array.astype(str).tolist(), 1)]
    return layout_of_rows(rows, Legend(legend), words)


def _read_text(text: str, legend: Legend, words: Format, is_text: bool) -> Layout:
    """`is_text` is false for a list of rows, which has no title and no stray blank lines."""
    _check_length(len(text))
    lines, size = without_heading(lines_of(text, legend), legend, words, may_have_title=is_text)
    cut = choose_cut(lines, legend, words)
    if cut == "minigrid":
        legend.usual = MINIGRID
    rows = cut_lines(lines, cut, legend)
    if cut == "|":
        rows = without_markdown_rule(rows, words)
    if not _fills(rows, size):
        rows = without_margins(rows, legend, words, is_text)
    if size is None or words & {"header", "index"}:
        rows = without_labels(rows, legend, words)
    hint = _FIRST_LINE_HINT if is_text and not words & {"title", "header", "plain"} else ""
    _check_rectangle(rows, size, hint)
    return layout_of_rows(rows, legend, words, cut, hint)


def _fills(rows: list[Row], size: Size | None) -> bool:
    """Whether the rows have the stated size as they are, so that all their blanks are floor."""
    if size is None:
        return False
    return len(rows) == size.height and all(len(row.cells) == size.width for row in rows)


def _check_rectangle(rows: list[Row], size: Size | None, hint: str) -> None:
    if not any(row.cells for row in rows):
        raise ValueError("the map has no rows")
    # From the bottom, so that a tie blames the top line, which may be a title.
    widths = Counter(len(row.cells) for row in reversed(rows))
    width = widths.most_common(1)[0][0] if size is None else size.width
    check_size(len(rows), width)
    for row in rows:
        if len(row.cells) != width:
            column = row.skipped + min(len(row.cells), width) + 1
            others = "the others have" if size is None else f"line {size.line} states"
            advice = hint if row is rows[0] else ""
            raise ValueError(
                f"line {row.line}, column {column}: the row has {len(row.cells)} cells, "
                f"but {others} {width}{advice}"
            )
    if size is not None and size.height != len(rows):
        raise ValueError(
            f"line {rows[-1].line}, column 1: the map ends after {len(rows)} rows, "
            f"but its header states {size.height}"
        )


def _as_array(layout: object) -> np.ndarray:
    if isinstance(layout, (list, tuple)) and all(isinstance(row, Sized) for row in layout):
        width = len(layout[0])
        check_size(len(layout), width)
        for number, row in enumerate(layout, 1):
            if len(row) != width:
                raise ValueError(f"row {number} has {len(row)} cells, but row 1 has {width}")
    array = np.asarray(layout)
    if array.ndim != 2:
        raise ValueError(
            f"layout must be text, a list of rows or a 2-D array, not of shape {array.shape}"
        )
    if not array.size:
        raise ValueError("the map has no rows")
    check_size(*array.shape)
    return array


def _check_length(length: int) -> None:
    if length > MAX_MAP_BYTES:
        raise ValueError(f"the map's text is past the limit of {MAX_MAP_BYTES:,} bytes")
