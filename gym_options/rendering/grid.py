"""Pictures of gridworlds."""

from __future__ import annotations

import numpy as np
import pygame

from gym_options.rendering import scenes, sprites
from gym_options.rendering.canvas import (
    BAR_HEIGHT,
    PADDING,
    blank_frame,
    draw_bar,
    goal_star,
    ring,
    stamp,
    surface_over,
    text,
)
from gym_options.rendering.scenes import Activity, GridScene, Moment, Thing, blend

# Sizes are in pixels. With the bar, the largest picture fits a laptop's screen.
_MAX_WIDTH = 1200
_MAX_HEIGHT = 660
_USUAL_SIDE = 560
_MAX_CELL = 80
# The smallest cell in which a reward or an arrow can be read.
_DETAILED_CELL = 20
# The smallest marks that can be seen and read, whatever the size of a cell.
_MIN_MARK = 11
_MIN_BADGE = 22
# The strip below a map with things, which shows what the agent holds.
_TRAY_HEIGHT = 36
# More marks that are larger than their cells would hide the map.
_MAX_MARKS = 200
# The trail is drawn afresh for each frame, so its length bounds a frame's cost.
_MAX_TRAIL = 500
# A backdrop is a whole frame, of up to 2.5 MB.
_CACHED_BACKDROPS = 16


def cell_size(rows: float, columns: float) -> float:
    """In pixels, and a whole number unless the grid has more cells than the picture has pixels."""
    largest = min(_MAX_WIDTH / columns, _MAX_HEIGHT / rows)
    usual = min(_MAX_CELL, max(int(_USUAL_SIDE / max(rows, columns)), _DETAILED_CELL))
    return min(usual, int(largest)) if largest >= 1 else largest


def draw_trail(surface: pygame.Surface, path: list[tuple[float, float]], cell: float) -> None:
    if len(path) > 1:
        width = max(2, int(cell / 10))
        pygame.draw.lines(surface, scenes.SKY, False, path, width)
        for point in path:
            pygame.draw.circle(surface, scenes.SKY, point, width)


def draw_badge(surface: pygame.Surface, label: str, centre: tuple[float, float], cell: int) -> None:
    size = max(cell, _MIN_BADGE)
    stamp(surface, ring(size, scenes.ORANGE, 0.4, 0), centre)
    stamp(surface, text(label, size // 2, scenes.INK), centre)


class GridPainter:
    """Draws each frame over a cached backdrop: all that stays the same while one option runs."""

    def __init__(self, scene: GridScene) -> None:
        self._scene = scene
        rows, columns = scene.walls.shape
        self._cell = cell_size(rows, columns)
        self._size = max(1, int(columns * self._cell)), max(1, int(rows * self._cell))
        self._left = (blank_frame(*self._size).shape[1] - self._size[0]) // 2
        self._mark = max(_MIN_MARK, int(self._cell))
        # Among tiny cells, the agent stands out by being larger than the other marks.
        size = self._mark + 4 if self._cell < _MIN_MARK else self._mark
        headings = range(scene.n_headings) if scene.n_headings > 1 else [None]
        self._agents = [sprites.agent(size, heading) for heading in headings]
        self._things = [self._sprites_of(thing) for thing in scene.things]
        #: By the activity's id. Holding the activity too keeps that id from being reused.
        self._backdrops: dict[int, tuple[Activity | None, np.ndarray]] = {}

    def draw(self, moment: Moment) -> np.ndarray:
        frame = self._backdrop(moment.activity).copy()
        surface = surface_over(frame)
        scene = self._scene
        if scene.things:
            self._draw_things(surface, scene.stages[moment.state])
        if moment.activity:
            cells = scene.cells_of(np.array(moment.trail[-_MAX_TRAIL:]))
            draw_trail(surface, [self._centre(*cell) for cell in cells.tolist()], self._cell)
        for state, label in moment.badges:
            draw_badge(surface, label, self._centre_of(state), self._mark)
        agent = self._agents[scene.poses[moment.state] % scene.n_headings]
        stamp(surface, agent, self._centre_of(moment.state))
        draw_bar(surface, moment)
        return frame

    def cell_at(self, x: float, y: float) -> tuple[int, int]:
        """The row and column under a pixel."""
        return int((y - BAR_HEIGHT) // self._cell), int((x - self._left) // self._cell)

    def _centre(self, row: int, column: int) -> tuple[float, float]:
        return self._left + (column + 0.5) * self._cell, BAR_HEIGHT + (row + 0.5) * self._cell

    def _centre_of(self, state: int) -> tuple[float, float]:
        return self._centre(*self._scene.cells_of(state).tolist())

    def _backdrop(self, activity: Activity | None) -> np.ndarray:
        if id(activity) not in self._backdrops:
            if len(self._backdrops) >= _CACHED_BACKDROPS:
                self._backdrops.clear()
            frame = self._ground(activity)
            self._draw_marks(surface_over(frame), activity)
            self._backdrops[id(activity)] = activity, frame
        return self._backdrops[id(activity)][1]

    def _cells_of(self, states: np.ndarray) -> np.ndarray:
        return self._scene.cells[np.unique(self._scene.poses[states] // self._scene.n_headings)]

    def _ground(self, activity: Activity | None) -> np.ndarray:
        scene = self._scene
        paper = scenes.PAPER
        colours = np.full((*scene.walls.shape, 3), paper, np.uint8)
        colours[:, scene.wind != 0] = blend(paper, scenes.SKY, 0.14)
        if activity:
            colours[tuple(self._cells_of(activity.region).T)] = blend(paper, scenes.ORANGE, 0.12)
        colours[scene.rewards > 0] = blend(paper, scenes.GREEN, 0.2)
        colours[scene.rewards < 0] = blend(paper, scenes.RED, 0.25)
        if activity:
            colours[tuple(self._cells_of(activity.subgoal).T)] = blend(paper, scenes.ORANGE, 0.4)
        colours[scene.goals & ~(scene.rewards < 0)] = scenes.GREEN
        colours[scene.goals & (scene.rewards < 0)] = scenes.RED
        colours[scene.holes] = blend(paper, scenes.RED, 0.6)
        colours[scene.walls] = scenes.WALL

        width, height = self._size
        rows, columns = ((np.arange(n) / self._cell).astype(int) for n in (height, width))
        picture = colours.take(rows, axis=0).take(columns, axis=1)
        if self._cell >= _MIN_MARK:
            step = int(self._cell)
            picture[::step][~scene.walls[:, columns]] = scenes.LINE
            picture[:, ::step][~scene.walls[rows]] = scenes.LINE
        frame = blank_frame(width, height + (_TRAY_HEIGHT if scene.things else 0))
        frame[BAR_HEIGHT : BAR_HEIGHT + height, self._left : self._left + width] = picture
        return frame

    def _draw_marks(self, surface: pygame.Surface, activity: Activity | None) -> None:
        scene = self._scene
        size = self._mark

        def put(picture: pygame.Surface, cells: np.ndarray) -> None:
            if len(cells) <= _MAX_MARKS or self._cell >= _MIN_MARK:
                for row, column in cells.tolist():
                    stamp(surface, picture, self._centre(row, column))

        is_detailed = self._cell >= _DETAILED_CELL
        priced = ~np.isnan(scene.rewards) & is_detailed
        put(goal_star(size), np.argwhere(scene.goals & ~priced))
        if self._cell >= _MIN_MARK:
            put(sprites.hole(size), np.argwhere(scene.holes & ~priced))
            put(sprites.start(size), np.argwhere(scene.starts))
        for reward in np.unique(scene.rewards[priced]):
            for where, colour in ((scene.goals, scenes.WHITE), (~scene.goals, scenes.INK)):
                label = text(f"{reward:+.3g}", int(size * 0.32), colour)
                put(label, np.argwhere((scene.rewards == reward) & where))
        if is_detailed:
            plain = ~(scene.walls | scene.goals | scene.holes | priced)
            for push in np.unique(scene.wind[scene.wind != 0]).tolist():
                arrows = ("↑" if push > 0 else "↓") * min(abs(push), 3)
                label = text(arrows, size // 3, blend(scenes.PAPER, scenes.BLUE, 0.4))
                put(label, np.argwhere(plain & (scene.wind == push)))
            for number, ends in enumerate(scene.teleports):
                for cell, prime in zip(ends, ("", "′"), strict=True):
                    label = text(chr(ord("A") + number % 26) + prime, size // 2, scenes.PINK)
                    put(label, np.array([cell]))
        if activity:
            put(sprites.target(size), self._cells_of(activity.subgoal))

    def _draw_things(self, surface: pygame.Surface, stage: int) -> None:
        """Those on the map, and in a row below it those that the agent holds."""
        held = []
        for number, thing in enumerate(self._scene.things):
            picture, after = self._things[number]
            if not self._scene.gone[stage, number]:
                stamp(surface, picture, self._centre(*thing.cell))
            elif thing.kind == "door":
                stamp(surface, after, self._centre(*thing.cell))
            else:
                held.append(after)
        width, height = surface.get_size()
        middle = height - _TRAY_HEIGHT // 2
        surface.fill(scenes.LINE, (0, height - _TRAY_HEIGHT, width, _TRAY_HEIGHT))
        words = text("holding" if held else "holding nothing", 13, scenes.WALL)
        left = surface.blit(words, words.get_rect(midleft=(PADDING, middle))).right
        pitch = min(_TRAY_HEIGHT, (width - left) / (len(held) + 1))
        for position, picture in enumerate(held):
            stamp(surface, picture, (left + _TRAY_HEIGHT * 0.7 + position * pitch, middle))

    def _sprites_of(self, thing: Thing) -> tuple[pygame.Surface, pygame.Surface]:
        """How a thing looks at first, and once it is open or held."""
        first = sprites.thing_sprite(thing, self._mark)
        if thing.kind == "door":
            return first, sprites.open_door(self._mark, thing.colour)
        return first, sprites.thing_sprite(thing, _TRAY_HEIGHT)
