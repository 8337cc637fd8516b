"""What lies around a map's cells: blank rows and columns, and a table's header and index."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

from gym_options.envs.maps.formats import Format, two_readings
from gym_options.envs.maps.legend import Legend
from gym_options.envs.maps.lines import Row, symbols_in
from gym_options.envs.maps.numerals import is_number, with_point

_MARKDOWN_RULE = re.compile(":?-+:?")


def without_margins(rows: list[Row], legend: Legend, words: Format, is_text: bool) -> list[Row]:
    """Drop the blanks that are no floor. Those that could be either are an error."""
    if all(row.cells and row.cells[0].strip() and row.cells[-1].strip() for row in rows):
        return rows
    extents = [_extent(row.cells) for row in rows]
    filled = [row for row, extent in zip(rows, extents, strict=True) if extent]
    if not filled or "untrimmed" in words:
        return [row for row in rows if row.cells]
    left = min(extent.start for extent in extents if extent)
    right = max(extent.stop for extent in extents if extent)
    has_right_margin = min(len(row.cells) for row in filled) > right
    blank_rows = [row for row, extent in zip(rows, extents, strict=True) if not extent]
    inside = [row.cropped(left, right) for row in filled]
    if not (left or has_right_margin or blank_rows):
        return inside

    symbols = symbols_in(inside)
    has_blanks = not symbols.isdisjoint(("", " "))
    blank_is_floor = _is_floor_left_blank(symbols, has_blanks, legend)
    is_drawn = isinstance(rows[0].cells, str)
    width = max(len(row.cells) for row in filled)

    def refuse_unless_trimmed(line: int, subject: str) -> None:
        if "trimmed" not in words:
            readings = {"untrimmed": "floor", "trimmed": "no part of the map"}
            raise two_readings(line, subject, readings)

    # Blanks outside an unbroken wall cannot matter.
    is_open = not all(map(legend.is_wall, _edge(inside)))
    if blank_is_floor and is_open and (left or has_right_margin):
        refuse_unless_trimmed(filled[0].line, "the blank columns beside the map")

    for row in blank_rows:
        is_full = right <= len(row.cells) <= width
        is_between = filled[0].line < row.line < filled[-1].line
        if is_between:
            is_floor = is_full and (has_blanks or blank_is_floor or not is_text)
            could_be_floor = is_full or (blank_is_floor and is_open)
        else:
            is_floor = is_full and is_drawn and not is_text
            could_be_floor = is_full and is_open and (is_drawn or blank_is_floor)
        if is_floor:
            inside.append(row.cropped(left, right))
        elif could_be_floor:
            refuse_unless_trimmed(row.line, "the blank row")
    return sorted(inside, key=lambda row: row.line)


def _extent(cells: Sequence[str]) -> range:
    """From the first cell that is not blank to the last."""
    if isinstance(cells, str):
        return range(len(cells) - len(cells.lstrip()), len(cells.rstrip()))
    first = next((i for i, cell in enumerate(cells) if cell), len(cells))
    after_last = next((i for i, cell in enumerate(reversed(cells)) if cell), len(cells))
    return range(first, len(cells) - after_last)


def _edge(rows: list[Row]) -> set[str]:
    sides = {cell for row in rows for cell in (row.cells[0], row.cells[-1])}
    return sides.union(rows[0].cells, rows[-1].cells)


def _is_floor_left_blank(symbols: set[str], has_blanks: bool, legend: Legend) -> bool:
    if any(map(legend.is_floor_mark, symbols)):
        return False
    kinds = {meaning.kind for meaning in map(legend.meaning, symbols) if meaning}
    return has_blanks or not ("floor" in kinds or any(map(is_number, symbols)))


def without_markdown_rule(rows: list[Row], words: Format) -> list[Row]:
    """Dashes under the first row are a table's rule. Single ones could also be floor."""
    dashes = [cell for row in rows[1:2] for cell in row.cells if cell]
    others = rows[:1] + rows[2:]
    if not dashes or not all(map(_MARKDOWN_RULE.fullmatch, dashes)):
        return rows
    if set(dashes) != {"-"} or "markdown" in words:
        return others
    if "plain" in words or "-" in symbols_in(others):
        return rows
    readings = {"markdown": "the rule of a table", "plain": "floor"}
    raise two_readings(rows[1].line, "the dashes", readings)


def without_labels(rows: list[Row], legend: Legend, words: Format) -> list[Row]:
    """Drop the numbers of the columns and the rows, as pandas writes them."""
    if not words & {"header", "index", "plain"} and _has_both_labels(rows, legend):
        words |= {"header", "index"}
    if "header" in words:
        rows = rows[1:]
    if "index" in words:
        rows = [row.cropped(1) for row in rows]
    if "plain" in words or not rows or isinstance(rows[0].cells, str):
        return rows
    first = rows[0].cells
    has_corner = len(first) > 1 and not first[0]
    if "header" not in words and _counts(first[1:] if has_corner else first):
        word = "header index" if has_corner else "header"
        readings = {word: "the numbers of the columns", "plain": "the first row"}
        raise two_readings(rows[0].line, repr(",".join(first)[:40]), readings)
    if "index" not in words and _could_be_index(_first_column(rows), legend):
        readings = {"index": "the numbers of the rows", "plain": "a part of the map"}
        raise two_readings(rows[0].line, "the first column", readings)
    return rows


def _has_both_labels(rows: list[Row], legend: Legend) -> bool:
    """Both count, and the corner where they meet holds no symbol, so neither can be cells."""
    if len(rows) < 2 or not _counts(_first_column(rows[1:]), least=1):
        return False
    header = rows[0].cells
    if len(header) == len(rows[1].cells) - 1:
        return _counts(header)
    corner = header[0]
    is_symbol = corner.strip() and (legend.meaning(corner) or is_number(corner))
    return not is_symbol and len(header) == len(rows[1].cells) and _counts(header[1:])


def _first_column(rows: list[Row]) -> list[str]:
    return [row.cells[0] for row in rows if row.cells]


def _could_be_index(cells: list[str], legend: Legend) -> bool:
    """Whether the cells count, or are rising whole numbers as in a part of a larger table."""
    if _counts(cells):
        return True
    if len(cells) < 2 or not all(map(str.isdecimal, cells)) or all(map(legend.meaning, cells)):
        return False
    return all(float(above) < float(below) for above, below in itertools.pairwise(cells))


def _counts(cells: Sequence[str], least: int = 2) -> bool:
    """Whether the cells are 0, 1, 2, … or 1, 2, 3, …"""
    if len(cells) < least:
        return False
    return any(
        all(with_point(cell) == number for number, cell in enumerate(cells, first))
        for first in (0, 1)
    )
