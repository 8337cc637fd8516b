"""Cuts the text of a map into rows of symbols, as people really save and type it."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gym_options.envs.grid.layout import check_size
from gym_options.envs.grid.legend import KINDS, Legend

MAX_LINES = 100_000
_SEPARATORS = "\t;,|"
# Comments, Markdown's fences and Excel's hint.
_SKIPPED = ("//", "```", "sep=")
_SIZE_LINE = re.compile(r'\W*([0-9]{1,9})"?\s*[,;x×\t ]\s*"?([0-9]{1,9})\W*')
_MOVING_AI_HEADER = re.compile(r"type\s+\w+|(height|width)\s+([0-9]{1,9})|map", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]{2,}")


class Line(NamedTuple):
    number: int
    text: str


class Row(NamedTuple):
    """A str holds one symbol for each character, from character `indent` of its line on."""

    line: int
    symbols: Sequence[str]
    indent: int = 0


def split_rows(text: str, legend: Legend, may_have_title: bool) -> list[Row]:
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise ValueError(f"the map's text is past the limit of {MAX_LINES:,} lines")
    lines = [
        Line(number, line.partition("//")[0].replace("\xa0", " "))
        for number, line in enumerate(text.lstrip("\ufeff").splitlines(), 1)
        if not line.lstrip().startswith(_SKIPPED)
    ]
    if _is_drawn_with_spaces(lines):
        return _checked([Row(line.number, line.text) for line in lines if line.text], {})
    lines, size = _without_header(lines, legend, may_have_title)
    filled = [line for line in lines if line.text.strip()]
    if not filled:
        raise ValueError("the map has no rows")
    separator = _separator_of(filled, legend)
    if separator is not None:
        rows = _fields([line for line in lines if line.text.strip(" ")], separator)
    elif _is_spaced(filled, legend):
        rows = [Row(line.number, line.text.split()) for line in filled]
    else:
        rows = _characters(lines, filled, size)
    return _checked(rows, size)


def _is_drawn_with_spaces(lines: list[Line]) -> bool:
    """A full rectangle whose edge has spaces in it that are no mere indent."""
    texts = "\n".join(line.text for line in lines).strip("\n").split("\n")
    if len(set(map(len, texts))) != 1 or any(x in text for text in texts for x in _SEPARATORS):
        return False
    indents = {len(text) - len(text.lstrip(" ")) for text in texts}
    return len(indents) > 1 and (
        len(texts[0]) in indents or not all(" " in x.strip() for x in texts)
    )


def _separator_of(lines: list[Line], legend: Legend) -> str | None:
    # Tabs in front of a run of symbols are an indent.
    texts = [x.text if len(x.text.strip()) == 1 else x.text.strip() for x in lines]
    counts = {x: sum(x in text for text in texts) for x in _SEPARATORS if x not in legend.extra}
    separator = max(counts, key=counts.__getitem__, default=None)
    return separator if separator and 2 * counts[separator] > len(lines) else None


def _without_header(
    lines: list[Line], legend: Legend, may_have_title: bool
) -> tuple[list[Line], dict[str, int]]:
    """Drop titles, a size line or Moving AI's header, and keep the size that they state."""
    size: dict[str, int] = {}
    for position, line in enumerate(lines):
        text = line.text.strip()
        if header := _MOVING_AI_HEADER.fullmatch(text):
            if header[1]:
                size[header[1].lower()] = int(header[2])
                legend.use_moving_ai()
        elif (
            not size
            and (stated := _SIZE_LINE.fullmatch(text))
            and _is_size(stated, lines, position)
        ):
            size = {"height": int(stated[1]), "width": int(stated[2])}
        elif text.strip(_SEPARATORS + ' "') and not (
            may_have_title and _is_title(text, legend, _next_text(lines, position))
        ):
            break
        else:
            continue
        size["line"] = line.number
    else:
        return [], size
    check_size(size.get("height", 1), size.get("width", 1))
    return lines[position:], size


def _is_size(stated: re.Match[str], lines: list[Line], position: int) -> bool:
    """Two numbers are a size, unless they can be the first row of a map two cells wide."""
    following = _next_text(lines, position)
    is_two_fields = len(re.split(r"\s*[,;\t ]\s*", following)) == 2
    return bool(following) and not is_two_fields and int(stated[1]) > 0 and int(stated[2]) > 0


def _next_text(lines: list[Line], position: int) -> str:
    later = (lines[i].text.strip() for i in range(position + 1, len(lines)))
    return next((text for text in later if text), "")


def _is_title(text: str, legend: Legend, following: str) -> bool:
    """Words, and not a first row with a typo, which must get its error."""
    words = [word for word in _WORD.findall(text) if legend.meaning(word, False) is None]
    strange = sum(legend.meaning(letter, False) is None for word in words for letter in word)
    if strange < 2:
        return False
    for separator in (*_SEPARATORS, None):
        cells = [cell.strip(' "') for cell in text.split(separator)]
        known = [legend.meaning(cell, True) is not None for cell in cells if cell]
        if 1 < len(cells) == len(following.split(separator)) and 2 * sum(known) >= len(known):
            return False
    is_walled = text[0] in "#@." and text[-1] in "#@."
    is_shaped_like_a_row = " " not in text and (
        is_walled or (len(text) == len(following) and not text.istitle())
    )
    if is_shaped_like_a_row or text.strip(_SEPARATORS + ' "').lower() in KINDS:
        return False
    symbols = [x for x in text if x not in _SEPARATORS + ' "']
    return strange / len(symbols) > (0.5 if len(text) == len(following) else 0.25)


def _fields(lines: list[Line], separator: str) -> list[Row]:
    rows = []
    for line in lines:
        try:
            fields = next(csv.reader([line.text], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise ValueError(f"line {line.number}: {error}") from None
        # Where commas do not separate cells, one in a cell is a decimal comma.
        decimal = "." if separator != "," else ","
        rows.append(Row(line.number, [x.strip().replace(",", decimal) for x in fields]))
    while rows and not any(rows[-1].symbols):
        rows.pop()
    if not rows:
        raise ValueError("the map has no rows")
    # A spreadsheet exports the empty columns around a map too. Empty cells inside it are floor.
    used = [i for row in rows for i, symbol in enumerate(row.symbols) if symbol]
    first, last = min(used), max(used)
    return [Row(row.line, row.symbols[first : last + 1], first) for row in rows]


def _is_spaced(lines: list[Line], legend: Legend) -> bool:
    """Whether spaces separate cells. Otherwise they are floor."""
    rows = [line.text.split() for line in lines]
    tokens = {token for row in rows for token in row}
    runs = {x for x in tokens if len(x) > 1 and legend.meaning(x, True) is None}
    with_runs = sum(not runs.isdisjoint(row) for row in rows) if runs else 0
    has_walls_in_a_row = any(all(legend.meaning(x, False) for x in run) for run in runs)
    if has_walls_in_a_row and 2 * sum(len(row) > 1 for row in rows) <= len(rows):
        return False
    if any(len(row) == 1 and row[0] in runs for row in rows):
        return False
    widths = Counter(map(len, rows))
    width, count = widths.most_common(1)[0]
    if width == 1 or 2 * with_runs > len(rows):
        return False
    has_floor = any((m := legend.meaning(x, True)) and m.kind == "floor" for x in tokens)
    return has_floor or (count == len(rows) and not any("  " in x.text.strip() for x in lines))


def _characters(lines: list[Line], filled: list[Line], size: dict[str, int]) -> list[Row]:
    texts = [line.text.rstrip() for line in filled]
    has_spaces = any(" " in text.strip() for text in texts)
    if not has_spaces and len({len(text.strip()) for text in texts}) == 1:
        return [
            Row(line.number, text.strip(), len(text) - len(text.lstrip()))
            for line, text in zip(filled, texts, strict=True)
        ]
    # Spaces are floor here, so only the indent that all rows share is no part of the map.
    indent = min(len(text) - len(text.lstrip()) for text in texts)
    width = size.get("width", max(map(len, texts)) - indent)
    inside = [x for x in lines if filled[0].number <= x.number <= filled[-1].number]
    return [
        Row(line.number, line.text[indent : max(indent + width, len(line.text.rstrip()))], indent)
        for line in inside
        if line.text.strip() or len(line.text) >= indent + width
    ]


def _checked(rows: list[Row], size: dict[str, int]) -> list[Row]:
    width = size.get("width", Counter(len(row.symbols) for row in rows).most_common(1)[0][0])
    check_size(len(rows), width)
    for row in rows:
        if len(row.symbols) != width:
            column = row.indent + min(len(row.symbols), width) + 1
            others = f"line {size['line']} states" if "width" in size else "the others have"
            raise ValueError(
                f"line {row.line}, column {column}: the row has {len(row.symbols)} cells, "
                f"but {others} {width}"
            )
    if size.get("height", len(rows)) != len(rows):
        raise ValueError(
            f"line {rows[-1].line}, column 1: the map ends after {len(rows)} rows, "
            f"but its header states {size['height']}"
        )
    return rows
