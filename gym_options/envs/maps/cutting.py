"""Cuts lines into cells: at a separator, at spaces, or every one or two characters."""

from __future__ import annotations

import csv
import re

from gym_options.envs.maps.formats import CUTS, Format, two_readings
from gym_options.envs.maps.legend import MINIGRID_AGENTS, Legend
from gym_options.envs.maps.lines import SEPARATORS, Line, Row, symbols_in
from gym_options.envs.maps.numerals import is_number

_MINIGRID_WALL = re.compile("(WG){3,}")


def choose_cut(lines: list[Line], legend: Legend, words: Format) -> str:
    """A separator, or one of `CUTS`."""
    if named := words.intersection(CUTS):
        return min(named)
    filled = [line for line in lines if line.text.strip()]
    if not filled:
        raise ValueError("the map has no rows")
    for separator in SEPARATORS:
        if not legend.uses(separator) and _separates(separator, filled):
            return separator
    if _is_minigrid(filled, legend):
        return "minigrid"
    if _is_spaced(filled, legend):
        return "spaced"
    pairs = [symbol for symbol in legend.own if len(symbol) == 2]
    has_pairs = any(pair in line.text for pair in pairs for line in filled)
    return "pairs" if has_pairs else "characters"


def cut_lines(lines: list[Line], cut: str, legend: Legend) -> list[Row]:
    """A blank cell is a space in a row of characters, and otherwise empty."""
    if cut == "characters":
        return _characters(lines, legend)
    if cut in ("pairs", "minigrid"):
        return _pairs(lines, legend)
    if cut == "spaced":
        return [Row(line.number, line.text.split()) for line in lines if line.text.strip()]
    return [_fields(line, cut) for line in lines if line.text.strip(" ")]


def _separates(separator: str, lines: list[Line]) -> bool:
    # Most lines and not all, so that a row which lacks it is reported as ragged.
    count = 0
    for text in (line.text for line in lines if separator in line.text):
        inner = text.strip()
        # Tabs around several symbols are an indent, and around just one are empty cells.
        count += separator in inner or len(inner) == 1 or is_number(inner)
    return 2 * count > len(lines)


def _is_minigrid(lines: list[Line], legend: Legend) -> bool:
    if not _MINIGRID_WALL.fullmatch(lines[0].text.strip()):
        return False
    has_agent = any(agent in line.text for agent in MINIGRID_AGENTS for line in lines)
    if has_agent or "WG" in legend.own:
        return True
    readings = {"minigrid": "one of Minigrid's walls", "characters": "a wall and a goal"}
    raise two_readings(lines[0].number, "'WG'", readings)


def _is_spaced(lines: list[Line], legend: Legend) -> bool:
    """Whether spaces separate cells. Otherwise they are floor."""
    if " " in legend.own or not any(" " in line.text.strip() for line in lines):
        return False
    tokens: set[str] = set()
    widths = set()
    for line in lines:
        row = line.text.split()
        if any(_is_run(token, legend) for token in set(row) - tokens):
            return False
        if len(row) == 1 and len(row[0]) > 1:
            return False
        tokens.update(row)
        widths.add(len(row))
    if any(len(x) > 1 or legend.is_floor_mark(x) or is_number(x) for x in tokens):
        return True
    if len(widths) > 1 or any("  " in line.text.strip() for line in lines):
        return False
    readings = {"spaced": "gaps between cells", "characters": "floor"}
    raise two_readings(lines[0].number, "the spaces", readings)


def _is_run(token: str, legend: Legend) -> bool:
    """Whether it is several symbols side by side."""
    if legend.meaning(token) or is_number(token):
        return False
    return len(token) > 1 and all(legend.meaning(x) or legend.uses(x) for x in set(token))


def _characters(lines: list[Line], legend: Legend) -> list[Row]:
    rows = [Row(line.number, _indented_with_spaces(line.text)) for line in lines]
    texts = [line.text for line in lines if line.text.strip()]
    has_own_indents = len(set(map(len, texts))) > 1 and len({len(x.strip()) for x in texts}) == 1
    if not has_own_indents or not any(map(legend.is_floor_mark, symbols_in(rows))):
        return rows
    # As in a triple-quoted string whose first row follows the quotes.
    return [
        Row(line.number, line.text.strip(), len(line.text) - len(line.text.lstrip()))
        for line in lines
    ]


def _pairs(lines: list[Line], legend: Legend) -> list[Row]:
    texts = [_indented_with_spaces(line.text) for line in lines]
    indent = min((len(text) - len(text.lstrip()) for text in texts if text.strip()), default=0)
    # An odd indent would cut every pair in two, unless symbols begin with a space.
    first = 0 if any(symbol.strip() and symbol[0] == " " for symbol in legend.own) else indent % 2
    return [
        Row(line.number, [_pair(text[i : i + 2], legend) for i in range(first, len(text), 2)])
        for line, text in zip(lines, texts, strict=True)
    ]


def _pair(text: str, legend: Legend) -> str:
    """A pair that is not listed may be a single symbol, doubled or beside a space."""
    if not text.strip():
        return ""
    if legend.meaning(text):
        return text
    return text[0] if text[0] == text[-1] and legend.meaning(text[0]) else text.strip()


def _fields(line: Line, separator: str) -> Row:
    try:
        fields = next(csv.reader([line.text], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"line {line.number}: {error}") from None
    return Row(line.number, list(map(str.strip, fields)))


def _indented_with_spaces(text: str) -> str:
    """A tab between symbols stays, to be reported: it has no width that could be known."""
    if "\t" not in text:
        return text
    return text.strip().rjust(len(text.rstrip())).ljust(len(text))
