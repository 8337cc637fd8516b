"""Collects the shapes of a diagram, and draws them at the scale that fits an axes."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Ellipse, FancyBboxPatch, Patch
from matplotlib.textpath import text_to_path

from gym_options.plots.diagram import Box
from gym_options.plots.style import POINTS_PER_INCH, axes_or_new, literal, points_per_unit

# Lengths are in points, at the scale of 1.
_LINE_HEIGHT = 1.2
_HEAD_LENGTH = 7.0
_MARGIN = 10.0
# A new figure shrinks a larger diagram to this size, and leaves room for a caption below.
_MAX_INCHES = np.array([14.0, 11.0])
_LEAST_INCHES = np.array([5.0, 1.0])
_CAPTION_INCHES = 0.6


def half_size(text: str, size: float) -> np.ndarray:
    """Half the width and height of a text."""
    font = FontProperties(size=size)
    lines = text.splitlines() or [""]
    width = max(text_to_path.get_text_width_height_descent(x, font, False)[0] for x in lines)
    return np.array([width, _LINE_HEIGHT * size * len(lines)]) / 2


class Sketch:
    """Lines lie below shapes, and shapes below text."""

    def __init__(self) -> None:
        self._lines: list[tuple[np.ndarray, str, float]] = []
        self._heads: list[tuple[np.ndarray, str]] = []
        self._shapes: list[Patch] = []
        self._texts: list[tuple[np.ndarray, str, float, dict[str, Any]]] = []

    def line(self, curve: np.ndarray, colour: str, width: float) -> None:
        self._lines.append((curve, colour, width))

    def arrow(self, curve: np.ndarray, colour: str, width: float) -> None:
        length = _HEAD_LENGTH + width
        tip = curve[-1]
        is_shaft = np.linalg.norm(curve - tip, axis=1) > 0.8 * length
        shaft = curve[: len(curve) - is_shaft[::-1].argmax()] if is_shaft.any() else curve[:1]
        back = (shaft[-1] - tip) / np.linalg.norm(shaft[-1] - tip)
        side = 0.36 * length * np.array([-back[1], back[0]])
        base = tip + length * back
        self._heads.append((np.array([tip, base + side, base - side]), colour))
        self.line(shaft, colour, width)

    def ellipse(self, box: Box, **style: Any) -> None:
        self._shapes.append(Ellipse(tuple(box.centre), *(2 * box.half), **style))

    def rounded(self, box: Box, **style: Any) -> None:
        corner = tuple(box.centre - box.half)
        width, height = 2 * box.half
        outline = f"round, pad=0, rounding_size={min(4, box.half.min())}"
        self._shapes.append(FancyBboxPatch(corner, width, height, outline, **style))

    def text(self, centre: np.ndarray, text: str, size: float, **style: Any) -> None:
        self._texts.append((centre, text, size, style))

    def draw(self, bounds: tuple[np.ndarray, np.ndarray], ax: Axes | None) -> Axes:
        low, high = bounds[0] - _MARGIN, bounds[1] + _MARGIN
        inches = (high - low) / POINTS_PER_INCH
        inches = np.maximum(inches * min(1.25, *(_MAX_INCHES / inches)), _LEAST_INCHES)
        is_new = ax is None
        ax = axes_or_new(ax, inches[0], inches[1] + _CAPTION_INCHES)
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal", xticks=[], yticks=[])
        ax.set_frame_on(False)
        scale = points_per_unit(ax, *(high - low))
        if is_new:  # Its layout has yet to widen the axes.
            scale = 0.97 * min(inches * POINTS_PER_INCH / (high - low))

        if self._lines:
            curves, colours, widths = zip(*self._lines, strict=True)
            lines = LineCollection(curves, colors=colours, linewidths=scale * np.array(widths))
            ax.add_collection(lines).set_zorder(1)
        if self._heads:
            heads, colours = zip(*self._heads, strict=True)
            ax.add_collection(PolyCollection(heads, facecolors=colours, linewidths=0, zorder=1))
        for shape in self._shapes:
            shape.set(linewidth=scale * shape.get_linewidth(), zorder=2)
            ax.add_patch(shape)
        for (x, y), text, size, style in self._texts:
            ax.text(x, y, literal(text), size=scale * size, ha="center", va="center", **style)
        return ax
