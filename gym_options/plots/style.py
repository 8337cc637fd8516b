"""What all plots share: colours, users' text, and the figures that they draw on."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap, to_hex
from matplotlib.lines import Line2D
from matplotlib.path import Path

from gym_options.rendering import scenes

POINTS_PER_INCH = 72
_MAX_LINES = 3


def hex_of(colour: scenes.Colour) -> str:
    red, green, blue = colour
    return to_hex((red / 255, green / 255, blue / 255))


INK = hex_of(scenes.INK)
WALL = hex_of(scenes.WALL)
PAPER = hex_of(scenes.PAPER)
LINE = hex_of(scenes.LINE)
MUTED = hex_of(scenes.MUTED)
BLUE = hex_of(scenes.BLUE)
SKY = hex_of(scenes.SKY)
GREEN = hex_of(scenes.GREEN)
ORANGE = hex_of(scenes.ORANGE)
RED = hex_of(scenes.RED)
PINK = hex_of(scenes.PINK)
#: The colour of a state that loses for ever.
LOSING = "#eeb48c"


def blues(lightest: float, darkest: float) -> Colormap:
    colours = matplotlib.colormaps["Blues"](np.linspace(lightest, darkest, 256))
    return ListedColormap(colours).with_extremes(bad="none")


#: Lightness alone carries the value, and stays light enough for dark marks.
VALUE_SHADES = blues(0.08, 0.56)


def literal(text: object) -> str:
    """Users' text, which Matplotlib would otherwise read as a formula between dollar signs."""
    return str(text).replace("$", r"\$")


def wrapped(text: object, width: int) -> str:
    """Users' text on at most three lines."""
    return textwrap.fill(str(text), width, max_lines=_MAX_LINES, placeholder="…")


def number_text(value: float, sign: str = "") -> str:
    """A number to three digits or to the nearest whole. With `sign="+"`, gains have a plus."""
    text = f"{value:{sign},.0f}" if 100 <= abs(value) < 1e6 else f"{value + 0.0:{sign}.3g}"
    return text.replace("-", "−").replace("inf", "∞")


@contextmanager
def closing_figures_on_error() -> Iterator[None]:
    """Decorates a plot, so that a refusal leaves no empty figure for a notebook to show."""
    before = set(plt.get_fignums())
    try:
        yield
    except BaseException:
        for number in set(plt.get_fignums()) - before:
            plt.close(number)
        raise


def axes_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    """The user's axes, or those of a new figure with this size in inches."""
    return plt.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def points_per_unit(ax: Axes, width: float, height: float) -> float:
    """The scale at which a drawing of this size in data units fits the axes."""
    pixels = min(ax.bbox.width / width, ax.bbox.height / height)
    return pixels * POINTS_PER_INCH / ax.figure.dpi


def legend_mark(label: str, marker: str | Path, colour: str, **style: Any) -> Line2D:
    """An entry for a legend."""
    return Line2D([], [], linestyle="", marker=marker, color=colour, label=label, **style)
