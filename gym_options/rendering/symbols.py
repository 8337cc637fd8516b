"""Pictures of worlds that give each state as rows of symbols."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

import numpy as np
import pygame

from gym_options.rendering import scenes, sprites
from gym_options.rendering.canvas import (
    BAR_HEIGHT,
    blank_frame,
    draw_bar,
    goal_star,
    ring,
    stamp,
    surface_over,
    text,
)
from gym_options.rendering.grid import cell_size, draw_badge, draw_trail
from gym_options.rendering.scenes import Moment, blend

#: The agent's symbols, each with its heading.
_AGENTS = {"A": None, "^": 0, ">": 1, "v": 2, "<": 3}
_TICK = "✓"
_TINTS = {
    "wall": scenes.WALL,
    "goal": scenes.GREEN,
    "hole": blend(scenes.PAPER, scenes.RED, 0.6),
    "+": blend(scenes.PAPER, scenes.GREEN, 0.2),
    "~": blend(scenes.PAPER, scenes.RED, 0.25),
}
#: Behind other symbols. Red and green are left out, since they mean danger and success.
_SYMBOL_TINTS = [blend(scenes.PAPER, x, 0.45) for x in (scenes.SKY, scenes.PINK, scenes.ORANGE)]
#: The thickness of a thin wall, as a share of a cell.
_THIN = 0.15
# Each state of a trail or a subgoal costs one call of the user's function, the first time.
_MAX_MARKED_STATES = 100

Point = tuple[float, float]


class SymbolPainter:
    """Draws a tile for each symbol. The running option is shown by where the agent stands.

    Args:
        rows_of: the rows for a state. All states' rows have one size.
        ground: the symbols that stand for "floor", "wall", "start", "goal" or "hole".
    """

    def __init__(self, rows_of: Callable[[int], list[str]], ground: Mapping[str, str]) -> None:
        self._rows_of = rows_of
        self._ground = ground
        self._tile = cache(self._make_tile)
        self._agent_cell = cache(self._find_agent)

    def draw(self, moment: Moment) -> np.ndarray:
        rows = self._rows_of(moment.state)
        is_thin_row = [{"+", "-"} <= set(row) <= set("+- ") for row in rows]
        is_thin_column = [{"|"} <= set(column) <= set("+| ") for column in zip(*rows, strict=True)]
        shares = [np.where(is_thin, _THIN, 1) for is_thin in (is_thin_row, is_thin_column)]
        size = int(cell_size(shares[0].sum(), shares[1].sum()))
        heights, widths = (np.ceil(size * share).astype(int).tolist() for share in shares)
        frame = blank_frame(sum(widths), sum(heights))
        surface = surface_over(frame)
        tops = list(itertools.accumulate(heights, initial=BAR_HEIGHT))
        lefts = list(itertools.accumulate(widths, initial=(frame.shape[1] - sum(widths)) // 2))

        for r, row in enumerate(rows):
            for c, symbol in enumerate(row):
                box = lefts[c], tops[r], widths[c], heights[r]
                if is_thin_row[r] or is_thin_column[c]:
                    surface.fill(scenes.PAPER if symbol == " " else scenes.WALL, box)
                else:
                    surface.blit(self._tile(symbol, size), box)

        def centres(states: Iterable[int]) -> list[Point]:
            cells = filter(None, map(self._agent_cell, states))
            return [(lefts[c] + size / 2, tops[r] + size / 2) for r, c in cells]

        if moment.activity:
            subgoal = moment.activity.subgoal[:_MAX_MARKED_STATES].tolist()
            for centre in set(centres(subgoal)):
                stamp(surface, sprites.target(size), centre)
            draw_trail(surface, centres(moment.trail[-_MAX_MARKED_STATES:]), size)
        for state, label in moment.badges:
            for centre in centres([state]):
                draw_badge(surface, label, centre, size)
        for r, c in _agents_in(rows):
            centre = lefts[c] + size / 2, tops[r] + size / 2
            stamp(surface, sprites.agent(size, _AGENTS[rows[r][c]]), centre)
        draw_bar(surface, moment)
        return frame

    def _find_agent(self, state: int) -> tuple[int, int] | None:
        agents = _agents_in(self._rows_of(state))
        return agents[0] if len(agents) == 1 else None

    def _make_tile(self, symbol: str, size: int) -> pygame.Surface:
        kind = "floor" if symbol in _AGENTS else self._ground.get(symbol, symbol)
        tile = pygame.Surface((size, size))
        tile.fill(_TINTS.get(kind, scenes.PAPER))
        if kind != "wall":
            pygame.draw.lines(tile, scenes.LINE, False, [(0, size), (0, 0), (size, 0)])
        for picture in _marks_of(kind, size):
            stamp(tile, picture, (size / 2, size / 2))
        return tile


def _agents_in(rows: Sequence[str]) -> list[tuple[int, int]]:
    return [(r, c) for r, row in enumerate(rows) for c, x in enumerate(row) if x in _AGENTS]


def _marks_of(kind: str, size: int) -> list[pygame.Surface]:
    """`kind` is a kind of ground, or else the symbol itself."""
    if kind == "goal":
        return [goal_star(size)]
    if kind == "hole":
        return [sprites.hole(size)]
    if kind == "start":
        return [sprites.start(size)]
    if kind == "floor" or kind in _TINTS:
        return []
    tint = _TINTS["+"] if kind == _TICK else _SYMBOL_TINTS[ord(kind) % len(_SYMBOL_TINTS)]
    return [ring(size, tint, 0.42, 0), text(kind, max(1, int(size * 0.55)), scenes.INK)]
