"""What a grid itself holds: starts, goals, rewards, wind, teleports, thin walls and things."""

from __future__ import annotations

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from gym_options.plots.grid import GridPlot
from gym_options.plots.style import (
    GREEN,
    INK,
    PINK,
    RED,
    WALL,
    hex_of,
    legend_mark,
    literal,
    number_text,
)
from gym_options.rendering.scenes import Thing

# In points: the smallest cells that have room for a frame, a letter and a reward.
_POINTS_FOR_FRAMES = 12
_POINTS_FOR_NOTES = 20
_POINTS_FOR_REWARDS = 36
_TINT = 0.35
# More marks than this that are larger than their cells would hide the plot.
_MAX_OVERSIZED_MARKS = 200
# In cells: the half side of a frame, and where notes lie, from the middle of their cell.
_FRAME = 0.45 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_TOP_LEFT = np.array([-0.39, -0.39])
_TOP_RIGHT = np.array([-0.39, 0.39])
_OUTLINED = {"edgecolors": "white", "linewidths": 0.7, "zorder": 4}


def _polygon(*corners: tuple[float, float]) -> Path:
    return Path([*corners, corners[0]], closed=True)


def _disc(x: float, y: float, radius: float, is_hole: bool = False) -> Path:
    mirror = -1 if is_hole else 1
    return Path.unit_circle().transformed(Affine2D().scale(radius, mirror * radius).translate(x, y))


_KEY = Path.make_compound_path(
    _disc(-5.5, 0, 4.5),
    _disc(-5.5, 0, 2, is_hole=True),
    _polygon((-2, -1.2), (7.7, -1.2), (7.7, -5), (10, -5), (10, 1.2), (-2, 1.2)),
    _polygon((3.5, -4.5), (5.8, -4.5), (5.8, 0), (3.5, 0)),
)
_KEYHOLE = Path.make_compound_path(_disc(0, 4.5, 5), _polygon((0, 6), (-4.5, -10), (4.5, -10)))
_PERSON = Path.make_compound_path(_disc(0, 6, 4), _polygon((-6, -10), (6, -10), (4, 1), (-4, 1)))


def draw_scenery(plot: GridPlot) -> None:
    """Everything that the world has, for plots of values."""
    _draw_starts(plot)
    _draw_rewards(plot)
    _draw_goals(plot)
    _draw_teleports(plot)
    _draw_wind(plot)
    draw_obstacles_and_things(plot)


def draw_obstacles_and_things(plot: GridPlot) -> None:
    """What does not depend on the task, for plots of options."""
    scene = plot.scene
    if scene.holes.any():
        holes = np.argwhere(scene.holes)
        plot.scatter(holes, 0.45 / plot.stride, marker="X", color=RED, **_OUTLINED)
        plot.explain(legend_mark("ends the episode", "X", RED))
    if scene.thin_walls:
        pairs = np.array(scene.thin_walls)
        middles = pairs.mean(axis=1)[:, ::-1]
        along = (pairs[:, 1] - pairs[:, 0]) / 2
        walls = np.stack([middles - along, middles + along], axis=1)
        style = {"linewidths": max(1.5, plot.points / 12), "capstyle": "projecting"}
        plot.ax.add_collection(LineCollection(list(walls), colors=WALL, zorder=2.5, **style))
    for thing, is_gone in zip(scene.things, scene.gone[plot.stage], strict=True):
        if thing.kind == "place":
            _draw_place(plot, thing)
        elif not is_gone:
            _draw_thing(plot, thing)
        elif thing.kind == "door":
            _frame(plot, np.array([thing.cell]), hex_of(thing.colour), "open door")


def _draw_starts(plot: GridPlot) -> None:
    if plot.stage == plot.scene.stages[plot.world.mdp.initial.argmax()]:
        starts = np.argwhere(plot.scene.starts)
        _frame(plot, starts, INK, "start")
        for cell in starts if _has_room(plot, _POINTS_FOR_REWARDS) else ():
            _note(plot, cell, "S")


def _draw_rewards(plot: GridPlot) -> None:
    """The cells that have a reward of their own, such as water or a cliff."""
    scene = plot.scene
    is_passed = ~(scene.walls | scene.goals | scene.holes)
    for colour, noun, sign in ((RED, "a cost", -1), (GREEN, "a reward", 1)):
        is_priced = is_passed & (np.sign(scene.rewards) == sign)
        amounts = np.unique(scene.rewards[is_priced])
        if not len(amounts):
            continue
        label = f"pays {number_text(amounts[0], '+')}" if len(amounts) == 1 else noun
        is_tinted = is_priced[~scene.walls]
        if _has_room(plot, _POINTS_FOR_FRAMES):
            _frame(plot, np.argwhere(is_priced), colour, label)
            # A tint would muddy the shade of a value.
            is_tinted &= plot.world.is_hollow
        else:
            plot.explain(Patch(color=colour, alpha=_TINT, label=label))
        if is_tinted.any():
            plot.fill(["none", colour], is_tinted, alpha=_TINT, zorder=1)
    if _has_room(plot, _POINTS_FOR_REWARDS):
        rewards = plot.world.rewards_of_entering()
        for cell in np.argwhere(~scene.walls & (abs(rewards) > 0)):
            _note(plot, cell, number_text(rewards[tuple(cell)], "+"), on_right=True)


def _draw_goals(plot: GridPlot) -> None:
    scene = plot.scene
    goals = np.argwhere(scene.goals)
    if len(goals):
        share = 0.6 if _has_room(plot, _POINTS_FOR_REWARDS) else 0.9
        if len(goals) > _MAX_OVERSIZED_MARKS:
            share /= plot.stride
        colours = np.where(scene.rewards[scene.goals] < 0, RED, GREEN)
        plot.scatter(goals, share, marker="*", c=colours, **_OUTLINED)
        plot.explain(legend_mark("goal", "*", GREEN, markersize=10))


def _draw_teleports(plot: GridPlot) -> None:
    teleports = plot.scene.teleports
    has_letters = _has_room(plot, _POINTS_FOR_NOTES)
    label = "teleport, as from A to A′" if has_letters else "teleport"
    _frame(plot, np.array([source for source, _ in teleports]), PINK, label)
    names: dict[tuple[int, int], list[str]] = {}
    for number, ends in enumerate(teleports if has_letters else ()):
        for cell, prime in zip(ends, ("", "′"), strict=True):
            names.setdefault(cell, []).append(chr(ord("A") + number % 26) + prime)
    for cell, letters in names.items():
        _note(plot, np.array(cell), " ".join(letters), on_right=True)


def _draw_wind(plot: GridPlot) -> None:
    """Above each windy column, an arrow for each cell that the wind pushes."""
    wind = plot.scene.wind
    columns = np.flatnonzero(wind)
    if not len(columns):
        return
    columns = columns[:: plot.stride]
    labels = [
        ("↑" if push > 0 else "↓") * abs(push) if abs(push) <= 2 else f"{push:+d}"
        for push in wind[columns].tolist()
    ]
    plot.ax.set_xticks(columns, labels, size=min(13, 0.5 * plot.points))
    plot.ax.tick_params(axis="x", length=0, labeltop=True, labelbottom=False, pad=2)
    plot.explain(legend_mark("wind in that column", "$↑$", INK, markeredgewidth=0))


def _draw_thing(plot: GridPlot, thing: Thing) -> None:
    cell = np.array([thing.cell])
    colour = hex_of(thing.colour)
    if thing.kind == "key":
        plot.scatter(cell, 0.75, marker=_KEY, color=colour, linewidths=0, zorder=4)
        plot.explain(legend_mark("key", _KEY, WALL, markersize=13, markeredgewidth=0))
    elif thing.kind == "door":
        plot.scatter(cell, 0.9, marker="s", color=colour, linewidths=0, zorder=4)
        plot.scatter(cell, 0.5, marker=_KEYHOLE, color="white", linewidths=0, zorder=4)
        plot.explain(legend_mark("locked door", _KEYHOLE, WALL, markersize=9, markeredgewidth=0))
    elif thing.kind == "item":
        plot.scatter(cell, 0.66, color=colour, marker="h", **_OUTLINED)
        plot.explain(legend_mark("item", "h", colour, markersize=9))
        if _has_room(plot, _POINTS_FOR_REWARDS):
            text = number_text(thing.reward, "+")
            plot.write(thing.cell, text, plot.points * min(0.22, 0.7 / len(text)))
    else:
        # The taxi can stand in these cells too, so the mark keeps to a corner.
        marker = _PERSON if thing.kind == "passenger" else "*"
        plot.scatter(
            cell + 0.72 * _TOP_RIGHT, 0.28, marker=marker, color=INK, linewidths=0, zorder=4
        )
        plot.explain(legend_mark(thing.kind, marker, INK, markersize=10, markeredgewidth=0))


def _draw_place(plot: GridPlot, place: Thing) -> None:
    """Its symbol keeps to a corner if the agent acts there, and fills the cell if not."""
    cell = np.array(place.cell)
    states = plot.states[(plot.scene.cells == cell).all(axis=1)]
    if plot.world.mdp.terminal[states[states >= 0]].all():
        plot.write(cell, place.symbol, 0.62 * plot.points, weight="bold")
    elif _has_room(plot, _POINTS_FOR_NOTES):
        _frame(plot, cell[None], hex_of(place.colour), label=None)
        _note(plot, cell, place.symbol)
    if place.name != place.symbol:
        plot.explain(legend_mark(literal(f"{place.symbol} {place.name}"), "", INK))


def _has_room(plot: GridPlot, points: float) -> bool:
    return plot.stride == 1 and plot.points >= points


def _note(plot: GridPlot, cell: np.ndarray, text: str, on_right: bool = False) -> None:
    corner = cell + (_TOP_RIGHT if on_right else _TOP_LEFT)
    size = np.clip(plot.points / 5.5, 7, 11)
    style = {"ha": "right" if on_right else "left", "va": "top", "weight": "bold"}
    plot.write(corner, text, size, **style)


def _frame(plot: GridPlot, cells: np.ndarray, colour: str, label: str | None) -> None:
    if not len(cells):
        return
    oversize = plot.stride / 2 if plot.stride > 1 and len(cells) <= _MAX_OVERSIZED_MARKS else 1
    corners = cells[:, None, ::-1] + max(1, oversize) * _FRAME
    width = np.clip(plot.points / 22, 1, 2.5)
    frames = PolyCollection(list(corners), facecolors="none", edgecolors=colour, linewidths=width)
    plot.ax.add_collection(frames, autolim=False).set_zorder(2)
    if label is not None:
        style = {"markerfacecolor": "none", "markersize": 9, "markeredgewidth": 1.5}
        plot.explain(legend_mark(literal(label), "s", colour, **style))
