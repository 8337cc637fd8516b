"""The lines of a map's text, and the rows of cells that they are cut into."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gym_options.envs.maps.legend import Legend

MAX_LINES = 100_000
#: In order of precedence. The comma is last, since it can also stand inside a number.
SEPARATORS = "\t;|,"
# Markdown's fence, and the line that tells Excel the separator.
_SKIPPED = ("```", "sep=")


class Line(NamedTuple):
    number: int
    text: str

    @property
    def content(self) -> str:
        """The text without the empty cells around it."""
        return self.text.strip(SEPARATORS + ' "')


class Row(NamedTuple):
    """The cells of a line, after the first `skipped`. A str has a cell for each character."""

    line: int
    cells: Sequence[str]
    skipped: int = 0

    def cropped(self, left: int, right: int | None = None) -> Row:
        return Row(self.line, self.cells[left:right], self.skipped + left)


def lines_of(text: str, legend: Legend) -> list[Line]:
    """The numbered lines, without comments."""
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise ValueError(f"the map's text is past the limit of {MAX_LINES:,} lines")
    texts = text.lstrip("\ufeff").replace("\xa0", " ").splitlines()
    has_comments = "//" in text and not legend.uses("/")
    widths = {len(line.strip()) for line in texts if "//" not in line} if has_comments else set()
    lines = []
    for number, line in enumerate(texts, 1):
        if has_comments and "//" in line and not _is_row_of_slashes(line.strip(), widths, legend):
            line = line.partition("//")[0].rstrip(" ")
            if not line.strip():
                continue
        if not line.lstrip().startswith(_SKIPPED):
            lines.append(Line(number, line))
    return lines


def _is_row_of_slashes(text: str, widths: set[int], legend: Legend) -> bool:
    """Whether it could be a row with a symbol that the legend lacks, and so is no comment."""
    is_drawn = " " not in text and all(x == "/" or legend.meaning(x) for x in text)
    return is_drawn and len(text) in widths


def symbols_in(rows: Sequence[Row]) -> set[str]:
    return set().union(*(row.cells for row in rows))
