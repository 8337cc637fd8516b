"""The office of Toro Icarte et al. (2018), whose tasks have stages."""

from __future__ import annotations

from functools import cache, cached_property, partial
from typing import Any, Literal

import numpy as np

from gym_options.envs.drawn import PICTURE_MODES
from gym_options.envs.grid.movement import STEPS, Movement, read_movement
from gym_options.envs.grid.on_grid import OnGrid
from gym_options.envs.maps.layout import Cell, floor_cell
from gym_options.mdp import FiniteMDP
from gym_options.rendering import scenes
from gym_options.rendering.scenes import GridScene, Thing
from gym_options.validation import check_choice

_PLAN = (
    "+---+---+---+---+",
    "|...|...|...|...|",
    "|.b. .H. .H. .c.|",
    "|...|♨..|...|...|",
    "+- -+- -+- -+- -+",
    "|...|...|...|...|",
    "|.H.|.⌂.|.✉.|.H.|",
    "|...|...|...|...|",
    "+- -+---+---+- -+",
    "|...|...|..♨|...|",
    "|.aS .H. .H. .d.|",
    "|...|...|...|...|",
    "+---+---+---+---+",
)
_SHAPE = 9, 12
_ROOM_SIDE = 3
_PLANT = "H"
#: The places by their symbols. A capital A would be drawn as the agent.
_PLACES = {"a": "A", "b": "B", "c": "C", "d": "D", "♨": "coffee", "✉": "mail", "⌂": "office"}
#: A task is a series of errands. The places of one errand can be visited in any order.
TASKS = {
    "coffee": [{"coffee"}, {"office"}],
    "mail": [{"mail"}, {"office"}],
    "both": [{"coffee", "mail"}, {"office"}],
    "patrol": [{"A"}, {"B"}, {"C"}, {"D"}],
}
_MOVEMENT = read_movement("four", noop=False, slip=0.0)

#: The row, the column, and the places that the task has counted so far, sorted.
Label = tuple[int, int, tuple[str, ...]]


class Office(OnGrid):
    """Errands in an office of twelve rooms, as ``gym.make("gym_options/Office-v0")`` makes it.

    The world is that of Toro Icarte et al. (2018). The actions are up, right, down and left, and
    they never slip. Finishing the task pays 1. Walking into a plant ends the episode with no
    reward. The landmarks are "A", "B", "C", "D", "coffee", "mail" and "office".

    A state's label is ``(row, col, done)``, where `done` names the places that the task has counted
    so far. The paper's place (x, y) is the cell ``(8 - y, x)``.

    Args:
        task: "coffee" or "mail" to fetch that and bring it to the office, "both" to bring the two
            in either order, or "patrol" to visit A, B, C and D in order.
        gamma: the discount that wrappers, planners and learners take by default.
        render_mode: None, "human", "rgb_array", "rgb_array_list" or "ansi".

    Raises:
        ValueError: if the task is none of the four.

    Examples:
        >>> from gym_options import Office, solve
        >>> plan = solve(Office("coffee"))
        >>> round(plan.start_value / 0.9**14, 6)  # The reward comes on the fifteenth step.
        1.0
    """

    metadata: dict[str, Any] = {"render_modes": PICTURE_MODES, "render_fps": 8}  # noqa: RUF012

    def __init__(
        self,
        task: Literal["coffee", "mail", "both", "patrol"] = "coffee",
        gamma: float = 0.9,
        render_mode: str | None = None,
    ) -> None:
        check_choice("task", task, TASKS)
        landmarks = {name: set(_cells_with(symbol)) for symbol, name in _PLACES.items()}
        mdp = _office_mdp(task)
        super().__init__(mdp, gamma, render_mode, draw=draw_office, landmarks=landmarks)

    @property
    def movement(self) -> Movement:
        """Where each action aims."""
        return _MOVEMENT

    @cached_property
    def scene(self) -> GridScene:
        """What plots of the world show. The plants are its holes."""
        labels: Any = self.mdp.labels
        stages = list(dict.fromkeys(done for _, _, done in labels))
        things = [
            Thing("place", cell, name, scenes.ORANGE, symbol.upper())
            for symbol, name in _PLACES.items()
            for cell in _cells_with(symbol)
        ]
        symbols = np.array([_symbol_at(*cell) for cell in np.ndindex(_SHAPE)]).reshape(_SHAPE)
        nowhere = np.zeros(_SHAPE, bool)
        return GridScene(
            walls=nowhere,
            starts=symbols == "S",
            goals=nowhere,
            holes=symbols == _PLANT,
            rewards=np.full(_SHAPE, np.nan),
            wind=np.zeros(_SHAPE[1], int),
            teleports=[],
            cells=np.argwhere(~nowhere),
            n_headings=1,
            poses=np.array([row * _SHAPE[1] + column for row, column, _ in labels]),
            stages=np.array([stages.index(done) for _, _, done in labels]),
            gone=np.array([[thing.name in done for thing in things] for done in stages]),
            things=things,
            thin_walls=_thin_walls(),
        )

    def chosen_start(self, options: dict[str, Any]) -> int:
        """The state that the options of `reset` ask for: a "start" cell, or a "state"."""
        if set(options) == {"start"}:
            label = *floor_cell("start", options["start"], self.scene.walls), ()
            options = {"state": self.mdp.state_named(label)}
        return super().chosen_start(options)


def draw_office(label: Label) -> list[str]:
    """The plan, with the agent on it and a tick on each place that the task has counted."""
    row, column, done = label
    ticks = {ord(symbol): "✓" for symbol, name in _PLACES.items() if name in done}
    lines = [line.translate(ticks) for line in _PLAN]
    y, x = _in_plan(row, column)
    lines[y] = f"{lines[y][:x]}A{lines[y][x + 1 :]}"
    return lines


@cache
def _office_mdp(task: str) -> FiniteMDP:
    errands = TASKS[task]

    def is_over(label: Label) -> bool:
        row, column, done = label
        return _symbol_at(row, column) == _PLANT or not _wanted(errands, done)

    (start,) = _cells_with("S")
    return FiniteMDP.from_rules((*start, ()), partial(_outcomes, errands), terminal=is_over)


def _outcomes(errands: list[set[str]], label: Label) -> dict[str, list[tuple[int, Label, int]]]:
    row, column, done = label
    outcomes = {}
    for action, (down, right) in zip(_MOVEMENT.action_names, STEPS, strict=False):
        is_blocked = _has_wall(row, column, down, right)
        cell = (row, column) if is_blocked else (row + down, column + right)
        place = _PLACES.get(_symbol_at(*cell), "")
        after = tuple(sorted([*done, place])) if place in _wanted(errands, done) else done
        reward = 0 if _wanted(errands, after) else 1
        outcomes[action] = [(1, (*cell, after), reward)]
    return outcomes


def _wanted(errands: list[set[str]], done: tuple[str, ...]) -> set[str]:
    """What is left of the first unfinished errand."""
    return next((left for errand in errands if (left := errand.difference(done))), set())


def _in_plan(row: int, column: int) -> tuple[int, int]:
    """Where a cell stands in `_PLAN`, which has a line for each wall too."""
    return 1 + row + row // _ROOM_SIDE, 1 + column + column // _ROOM_SIDE


def _symbol_at(row: int, column: int) -> str:
    y, x = _in_plan(row, column)
    return _PLAN[y][x]


def _has_wall(row: int, column: int, down: int, right: int) -> bool:
    y, x = _in_plan(row, column)
    return _PLAN[y + down][x + right] in "|-"


@cache
def _cells_with(symbol: str) -> tuple[Cell, ...]:
    return tuple((r, c) for r, c in np.ndindex(_SHAPE) if _symbol_at(r, c) == symbol)


def _thin_walls() -> list[tuple[Cell, Cell]]:
    return [
        ((row, column), (row + down, column + right))
        for down, right in ((0, 1), (1, 0))
        for row, column in np.ndindex(_SHAPE[0] - down, _SHAPE[1] - right)
        if _has_wall(row, column, down, right)
    ]
