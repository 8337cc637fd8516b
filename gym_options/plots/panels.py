"""The figure around plots of a grid: its panels, their legend and their colour bar."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.layout_engine import ConstrainedLayoutEngine

from gym_options.plots.grid import GridPlot
from gym_options.plots.maps import GridMap
from gym_options.plots.style import POINTS_PER_INCH, literal, wrapped

#: Axes for a sheet of plots, in any shape.
ManyAxes = Sequence[Axes] | np.ndarray


class PanelSize(NamedTuple):
    """In inches: the most that a panel covers, and the largest side of a cell."""

    area: float
    cell: float


#: A panel alone, among a few, and on a sheet of many.
ALONE = PanelSize(36, 1.05)
FEW = PanelSize(20, 0.62)
MANY = PanelSize(7.8, 0.56)

# In inches too.
_MAX_PANEL_WIDTH = 10.0
_MAX_PANEL_HEIGHT = 8.0
_LEAST_PANEL_SIDE = 1.0
_PAGE_WIDTH = 13.8
_LEAST_WIDTH = 4.5
_TITLE_LINE = 0.22
_GAP = 0.1
_LEGEND = 0.55
_COLOUR_BAR = 0.9
_COLOUR_BAR_WIDTH = 0.18
_MAX_COLOUR_BAR = 4.5
# In points: the width of a letter in a title or a legend, and that of a legend's mark.
_TITLE_LETTER = 5.4
_LEGEND_LETTER = 4.6
_LEGEND_MARK = 32


def panels_for(
    world: GridMap, count: int, size: PanelSize, given: ManyAxes | None, columns: int = 0
) -> np.ndarray:
    """A flat array of so many axes: the user's own, or new ones that suit the world's shape."""
    if given is not None:
        axes = np.array(given, object).ravel()
        if len(axes) < count:
            raise ValueError(f"{count} axes are needed, but {len(axes)} were given")
        return axes[:count]
    width, height = _panel_inches(world.scene.walls.shape, size)
    title = _TITLE_LINE * (2 if len(world.stages) > 1 and size is MANY else 1)
    columns = columns or _columns(count, width, height + title)
    rows = math.ceil(count / columns)
    figure_width = max((width + _GAP) * columns + _COLOUR_BAR, _LEAST_WIDTH)
    figure_height = (height + title + _GAP) * rows + _LEGEND
    # A compressed layout would squeeze the colour bar to the height of a thin map.
    layout = "compressed" if height > _LEAST_PANEL_SIDE else "constrained"
    figure = plt.figure(figsize=(figure_width, figure_height), layout=layout)
    axes = np.array([figure.add_subplot(rows, columns, number + 1) for number in range(count)])
    for ax in axes:
        # Marks are sized before the layout runs, so each panel gets its final size already.
        ax.set_position((0, 0, width / figure_width, height / figure_height))
        ax.set_in_layout(True)
    return axes


def _panel_inches(shape: tuple[int, ...], size: PanelSize) -> tuple[float, float]:
    rows, columns = shape
    cell = min(math.sqrt(size.area / (rows * columns)), size.cell)
    cell = min(cell, _MAX_PANEL_WIDTH / columns, _MAX_PANEL_HEIGHT / rows)
    return max(cell * columns, _LEAST_PANEL_SIDE), max(cell * rows, _LEAST_PANEL_SIDE)


def _columns(count: int, width: float, height: float) -> int:
    """As many as fit a page, or more if the sheet would otherwise be taller than it is wide."""
    square = round(math.sqrt(count * height / width))
    most = max(1, square, int(_PAGE_WIDTH / width))
    rows = math.ceil(count / most)
    return math.ceil(count / rows)


def set_title(plot: GridPlot, *lines: str) -> None:
    """A title that is no wider than its panel, and ends with the holding if there are several."""
    if len(plot.world.stages) > 1:
        lines += (plot.world.title_of(plot.stage),)
    if not lines:
        return
    width = plot.ax.get_position(original=True).width * _figure_points(plot.ax)
    letters = max(16, int(width / _TITLE_LETTER))
    plot.ax.set_title("\n".join(literal(wrapped(line, letters)) for line in lines), size="medium")


def add_colour_bar(plots: Sequence[GridPlot], shades: ScalarMappable) -> None:
    axes = [plot.ax for plot in plots]
    figure = axes[0].figure
    n_rows = len({spec.rowspan for ax in axes if (spec := ax.get_subplotspec())})
    height = max(_LEAST_PANEL_SIDE, n_rows * axes[0].bbox.height / figure.dpi)
    shrink = min(1, _MAX_COLOUR_BAR / height)
    aspect = shrink * height / _COLOUR_BAR_WIDTH
    bar = figure.colorbar(shades, ax=axes, label="value", pad=0.02, shrink=shrink, aspect=aspect)
    bar.formatter.set_useOffset(False)  # type: ignore[attr-defined]


def add_legend(plots: Sequence[GridPlot]) -> None:
    """One legend, below the only panel or below them all."""
    entries = {label: entry for plot in plots for label, entry in plot.legend.items()}
    if not entries:
        return
    ax = plots[0].ax
    figure = ax.figure
    width = _figure_points(ax) * (ax.get_position(original=True).width if len(plots) == 1 else 1)
    widths = [_LEGEND_MARK + _LEGEND_LETTER * len(label) for label in entries]
    columns = len(widths) if sum(widths) <= width else max(1, int(width / max(widths)))
    handles = [handle for _, handle in sorted(entries.values(), key=lambda entry: entry[0])]
    style: dict[str, Any] = {"ncols": columns, "frameon": False, "fontsize": "small"}
    style |= {"handles": handles, "handletextpad": 0.4, "columnspacing": 1.4}
    if len(plots) == 1:
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), **style)
    else:
        style["loc"] = "outside lower center" if _has_constrained_layout(ax) else "lower center"
        figure.legend(**style)


def _has_constrained_layout(ax: Axes) -> bool:
    return isinstance(ax.figure.get_layout_engine(), ConstrainedLayoutEngine)


def _figure_points(ax: Axes) -> float:
    return ax.figure.bbox.width * POINTS_PER_INCH / ax.figure.dpi
