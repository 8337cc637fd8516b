"""Pictures of worlds that give each state as rows of symbols."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

import numpy as np
import pygame

from gym_options.mdp.ragged import offsets_of
from gym_options.rendering import canvas, scenes, sprites
from gym_options.rendering.canvas import BAR_HEIGHT, MIN_WIDTH, goal_star, ring, stamp, text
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


class _Tiling:
    """Where each symbol goes in a frame. A row or a column of thin walls takes little room."""

    def __init__(self, rows: Sequence[str]) -> None:
        self._is_thin_row = [{"+", "-"} <= set(row) <= set("+- ") for row in rows]
        self._is_thin_column = [{"|"} <= set(x) <= set("+| ") for x in zip(*rows, strict=True)]
        heights = np.where(self._is_thin_row, _THIN, 1)
        widths = np.where(self._is_thin_column, _THIN, 1)
        #: The side of a cell, in pixels.
        self.size = int(cell_size(heights.sum(), widths.sum()))
        self._tops = offsets_of(np.ceil(heights * self.size).astype(int)).tolist()
        self._lefts = offsets_of(np.ceil(widths * self.size).astype(int)).tolist()
        #: The width and the height of the picture.
        self.extent = self._lefts[-1], self._tops[-1]
        self._margin = max(0, MIN_WIDTH - self._lefts[-1]) // 2

    def is_thin(self, row: int, column: int) -> bool:
        return self._is_thin_row[row] or self._is_thin_column[column]

    def box(self, row: int, column: int) -> pygame.Rect:
        top, bottom = self._tops[row : row + 2]
        left, right = self._lefts[column : column + 2]
        return pygame.Rect(self._margin + left, BAR_HEIGHT + top, right - left, bottom - top)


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
        tiling = _Tiling(rows)
        frame = canvas.blank_frame(*tiling.extent)
        surface = canvas.surface_over(frame)
        for r, row in enumerate(rows):
            for c, symbol in enumerate(row):
                if tiling.is_thin(r, c):
                    surface.fill(scenes.PAPER if symbol == " " else scenes.WALL, tiling.box(r, c))
                else:
                    surface.blit(self._tile(symbol, tiling.size), tiling.box(r, c))
        self._draw_options(surface, moment, tiling)
        for r, c in _agents_in(rows):
            agent = sprites.agent(tiling.size, _AGENTS[rows[r][c]])
            stamp(surface, agent, tiling.box(r, c).center)
        canvas.draw_bar(surface, moment)
        return frame

    def _draw_options(self, surface: pygame.Surface, moment: Moment, tiling: _Tiling) -> None:
        def centres(states: Iterable[int]) -> list[tuple[float, float]]:
            cells = filter(None, map(self._agent_cell, states))
            return [tiling.box(*cell).center for cell in cells]

        if moment.activity:
            subgoal = moment.activity.subgoal[:_MAX_MARKED_STATES].tolist()
            for centre in set(centres(subgoal)):
                stamp(surface, sprites.target(tiling.size), centre)
            draw_trail(surface, centres(moment.trail[-_MAX_MARKED_STATES:]), tiling.size)
        for state, label in moment.badges:
            for centre in centres([state]):
                draw_badge(surface, label, centre, tiling.size)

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
