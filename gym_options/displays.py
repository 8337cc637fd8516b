"""Small tables and pictures, by which results show themselves in a terminal or a notebook."""

from __future__ import annotations

import base64
import html
import io
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import islice
from numbers import Integral, Real

import gymnasium as gym
import numpy as np

#: More rows than this would push a notebook's next cell off the screen.
MAX_ROWS = 20
_MAX_CELL_LENGTH = 80
# Jupyter would typeset what lies between two dollar signs in a user's label.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


class DisplayedEnv(ABC):
    """An env or wrapper that a notebook shows as HTML, also from inside other wrappers."""

    @abstractmethod
    def _repr_html_(self) -> str:
        """A picture or a table. It neither resets nor steps the env."""


class SummaryTable:
    """A titled table that prints as aligned text, and shows as HTML in a notebook.

    Args:
        title: the line above the table.
        columns: the heading of each column.
        rows: only the first `max_rows` are read, so this can be a long generator.
        n_rows: how many rows there are in all, if `rows` has no length.
        max_rows: how many rows to show.
    """

    def __init__(
        self,
        title: str,
        columns: Sequence[str],
        rows: Iterable[Sequence[object]],
        n_rows: int | None = None,
        max_rows: int = MAX_ROWS,
    ) -> None:
        if n_rows is None:
            rows = list(rows)
            n_rows = len(rows)
        self.title = title
        self.columns = tuple(columns)
        self.rows = [tuple(row) for row in islice(rows, max_rows)]
        n_hidden = n_rows - len(self.rows)
        self.footer = f"… and {n_hidden:,} more" if n_hidden else ""

    def __repr__(self) -> str:
        lines = [self.title, *self._laid_out("plain").splitlines(), self.footer]
        return "\n".join(line.rstrip() for line in lines if line)

    def _repr_html_(self) -> str:
        title = f"<p><b>{html.escape(self.title)}</b></p>"
        footer = f"<p>{self.footer}</p>" if self.footer else ""
        return f'<div class="{_NO_MATH}">{title}{self._laid_out("html")}{footer}</div>'

    def _laid_out(self, style: str) -> str:
        from tabulate import tabulate

        if not self.rows:
            return ""
        cells = [[_cell_text(value) for value in row] for row in self.rows]
        alignments = [
            "right" if all(isinstance(value, Real) for value in column) else "left"
            for column in zip(*self.rows, strict=True)
        ]
        table = tabulate(cells, self.columns, style, colalign=alignments, disable_numparse=True)
        return str(table)


def _cell_text(value: object) -> str:
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real):
        return "–" if math.isnan(value) else f"{float(value):.4g}"
    return shortened(" ".join(str(value).splitlines()), _MAX_CELL_LENGTH)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def counted(count: int, noun: str) -> str:
    """Such as "1 state" or "2,000 states"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def html_picture(frame: np.ndarray, description: str) -> str:
    """An RGB frame as an image tag that holds its own data."""
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(frame).save(file, "png")
    return html_image(file.getvalue(), "png", description)


def html_image(data: bytes, kind: str, description: str) -> str:
    """The contents of a "png" or "gif" file as an image tag."""
    encoded = base64.b64encode(data).decode("ascii")
    return f'<img src="data:image/{kind};base64,{encoded}" alt="{html.escape(description)}">'


def env_html(env: gym.Env) -> str | None:
    """The display of the outermost layer that has one, or None."""
    while isinstance(env, gym.Wrapper) and not isinstance(env, DisplayedEnv):
        env = env.env
    return env._repr_html_() if isinstance(env, DisplayedEnv) else None


def display_through_wrappers() -> None:
    """Have IPython show our envs inside Gymnasium's wrappers, such as `gym.make`'s time limit."""
    from IPython import get_ipython

    shell = get_ipython()
    if shell is not None:
        shell.display_formatter.formatters["text/html"].for_type(gym.Wrapper, env_html)
