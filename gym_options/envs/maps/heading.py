"""What stands above a map: titles, a stated size, or Moving AI's header."""

from __future__ import annotations

import re
from typing import NamedTuple

from gym_options.envs.maps.cutting import choose_cut, cut_lines
from gym_options.envs.maps.formats import Format, two_readings
from gym_options.envs.maps.layout import check_size
from gym_options.envs.maps.legend import KINDS, MOVING_AI, Legend
from gym_options.envs.maps.lines import SEPARATORS, Line
from gym_options.envs.maps.numerals import is_number

_SIZE = re.compile(r'\(?([1-9][0-9]{0,8})"?\s*[,;x×\t ]\s*"?([1-9][0-9]{0,8})\)?')
_MOVING_AI_HEADER = re.compile(
    r"type\s+\w+\nheight\s+([0-9]{1,9})\nwidth\s+([0-9]{1,9})\nmap", re.IGNORECASE
)
_WORD = re.compile(r"[^\W\d_]{2,}")
# The marks of floor and wall as prose has them.
_PROSE_MARKS = re.compile(
    r"""^\#+\ +(?=\w)                   # A heading: "# Title"
    | (?<=\w)\.(?=[ ,)]|$)              # A full stop: "Fig. 3"
    | (?<=\w)\.(?=[0-9]|txt|csv|map)    # "v1.2", "maze.txt"
    | (?<=\ )\#(?=[0-9])                # "room #4"
    """,
    re.VERBOSE,
)
_MAP_MARKS = re.compile(r"[.#@]")


class Size(NamedTuple):
    """The size that a line states."""

    line: int
    height: int
    width: int


def without_heading(
    lines: list[Line], legend: Legend, words: Format, may_have_title: bool
) -> tuple[list[Line], Size | None]:
    """The lines of the map itself, and the size that its heading states."""
    filled = [line for line in lines if line.content]
    if "title" in words and filled:
        lines = _after(filled.pop(0), lines)
    if not filled or not (_is_prose(filled[0]) or _SIZE.fullmatch(filled[0].content)):
        return lines, None
    for i in (i for i, line in enumerate(filled) if line.content[:4].lower() == "type"):
        stated = _MOVING_AI_HEADER.fullmatch("\n".join(x.content for x in filled[i : i + 4]))
        if stated and all(map(_is_prose, filled[:i])):
            legend.usual = MOVING_AI
            return _after(filled[i + 3], lines), _size(filled[i + 2], stated)
    if words & {"plain", "header"}:
        return lines, None
    if may_have_title:
        lines = _without_titles(lines, legend, words)
    return _without_size(lines, legend, words)


def _after(last: Line, lines: list[Line]) -> list[Line]:
    return [line for line in lines if line.number > last.number]


def _size(line: Line, stated: re.Match[str]) -> Size:
    size = Size(line.number, int(stated[1]), int(stated[2]))
    check_size(size.height, size.width)
    return size


def _without_size(
    lines: list[Line], legend: Legend, words: Format
) -> tuple[list[Line], Size | None]:
    filled = [line for line in lines if line.content]
    stated = _SIZE.fullmatch(filled[0].content) if len(filled) > 1 else None
    if stated is None:
        return lines, None
    first, *rest = filled
    cut = choose_cut(rest, legend, words)
    row, below = cut_lines(filled[:2], cut, legend)
    is_like_a_row = len(row.cells) == len(below.cells) and all(
        map(is_number, filter(None, row.cells))
    )
    if cut == "characters" or not is_like_a_row:
        return _after(first, lines), _size(first, stated)
    if (int(stated[1]), int(stated[2])) != (len(rest), len(below.cells)):
        return lines, None
    if len(below.cells) > 2:  # A spreadsheet pads the line with empty cells.
        return _after(first, lines), _size(first, stated)
    readings = {"title": "the map's size", "plain": "its first row"}
    raise two_readings(first.number, repr(first.content), readings)


def _without_titles(lines: list[Line], legend: Legend, words: Format) -> list[Line]:
    filled = [line for line in lines if line.content]
    count = 0
    while count < len(filled) - 1 and _is_prose(filled[count]):
        if not _foreign_letters(filled[count], legend):
            if _is_word_of_symbols(filled[count], filled[count + 1 :], legend):
                count += 1
            break
        count += 1
    if count == 0:
        return lines
    body = [line for line in filled[count:] if not _SIZE.fullmatch(line.content)] or filled[count:]
    cut = choose_cut(body, legend, words)
    blanks = {line.number for line in lines if not line.content}
    is_single_spaced = len(body) > 1 and body[0].number + 1 not in blanks
    last_gap = max((number for number in blanks if number < filled[count].number), default=0)
    for title in filled[:count]:
        is_set_apart = is_single_spaced and title.number < last_gap
        foreign = _foreign_letters(title, legend)
        if not foreign and (not is_set_apart or _could_be_row(title, body[0], cut, legend)):
            readings = {"title": "a title", "plain": "the first row"}
            raise two_readings(title.number, repr(title.content[:40]), readings)
        # One foreign letter may be a typo in a row, or a symbol that the legend lacks.
        if not is_set_apart and (len(foreign) < 2 or _could_be_row(title, body[0], cut, legend)):
            break
        lines = _after(title, lines)
    return lines


def _is_prose(line: Line) -> bool:
    has_marks = _MAP_MARKS.search(_PROSE_MARKS.sub("", line.content))
    return not has_marks and _WORD.search(line.content) is not None


def _foreign_letters(line: Line, legend: Legend) -> set[str]:
    """The letters of its words that are in no symbol."""
    letters = set("".join(_WORD.findall(line.content)).lower())
    return {x for x in letters if legend.meaning(x) is None and not legend.uses(x)}


def _is_word_of_symbols(line: Line, below: list[Line], legend: Legend) -> bool:
    """Whether a line such as "Hall" is spelled unlike the map below it."""
    letters = {x for x in line.content.lower() if x.isalpha()}
    if any(map(legend.uses, letters)):
        return False
    text = "".join(row.text for row in below).lower()
    used_below = {symbol for symbol in legend.usual if symbol != " " and symbol in text}
    if line.content.istitle() and letters.isdisjoint(used_below):
        return True
    for kind in KINDS:
        spellings = {x for x, meaning in legend.usual.items() if meaning.kind == kind}
        if spellings & (letters - used_below) and len(spellings & (letters | used_below)) > 1:
            return True
    return False


def _could_be_row(line: Line, first_row: Line, cut: str, legend: Legend) -> bool:
    if cut not in (*SEPARATORS, "spaced"):
        widths = {len(first_row.text), len(first_row.text.strip())}
        return len(line.text) in widths or len(line.text.strip()) in widths
    row, below = cut_lines([line, first_row], cut, legend)
    cells = [cell for cell in row.cells if cell]
    if len(cells) == 1 and " " in cells[0]:
        return False  # Several words in one cell of a spreadsheet.
    n_symbols = sum(bool(legend.meaning(cell)) or is_number(cell) for cell in cells)
    return len(row.cells) == len(below.cells) or 2 * n_symbols > len(cells)
