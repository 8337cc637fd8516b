"""The one gridworld."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np

from gym_options.envs.drawn import PICTURE_MODES
from gym_options.envs.finite_env import Landmarks
from gym_options.envs.grid.dynamics import grid_mdp
from gym_options.envs.grid.movement import Movement, Slip, read_movement
from gym_options.envs.grid.on_grid import OnGrid
from gym_options.envs.grid.rules import GridRules
from gym_options.envs.grid.states import GridStates
from gym_options.envs.grid.views import OBSERVATION_KINDS, observations_of_grid
from gym_options.envs.maps.layout import Cell, CellLike, Cells, Layout
from gym_options.envs.maps.legend import LegendLike
from gym_options.envs.maps.reader import LayoutLike, read_map, read_map_file
from gym_options.mdp import FiniteMDP
from gym_options.rendering.scenes import GridScene, Moment, Painter
from gym_options.validation import as_index, as_number, check_choice, first_where

_DEFAULT_LAYOUT = ["S....", ".....", ".....", ".....", "....G"]

Value = TypeVar("Value")
#: A value for some cells. A list of pairs serves too, so that an env's spec can be JSON.
ByCell = Mapping[Cell, Value] | Iterable[tuple[CellLike, Value]]
#: A destination and a reward.
Teleport = tuple[CellLike, float]


class GridWorld(OnGrid):
    """A world on a grid. Cells are ``(row, col)``, and rewards are paid on entering them.

    It is what ``gym.make("gym_options/GridWorld-v0")`` and every other gridworld id make. States
    number the floor cells row by row, with four to a cell if the agent has a heading.

    If the map has keys or items, a state is also what has been taken, and only the states that the
    starts lead to exist. Those with nothing taken come first. A state's label in `mdp.labels` then
    ends with the names of the things taken, as in ``(1, 2, ("red key",))``. A map can have 32 keys,
    doors and items. The sets of them that can be taken, times the floor cells and the headings,
    can be 2,000,000.

    Args:
        layout: the map, as text, a list of rows or an array. By default an open 5 × 5.
        layout_file: the path of a map, in place of `layout`.
        legend: symbols of your own, each with a kind, a reward or ``(kind, reward)``. The kinds
            are "floor", "wall", "start", "goal" and "hole". A thing is ``("key", colour)``,
            ``("door", colour)`` or ``("item", reward)``. Entering a key or an item takes it. An
            item pays its reward once, in place of `step_reward`. A door is a wall until a key of
            its colour is held, and keys are never used up.
        format: words that settle a map which can be read in two ways, such as "header". The error
            for such a map names them.
        start, goal, holes: a cell or a list of them, in place of the map's.
        slip: the chance of going another way, or the chances of `forward`, `left`, `right`,
            `back` and `stay`.
        step_reward, goal_reward, hole_reward: for entering floor, a goal and a hole.
        rewards: ``{cell: reward}``, in place of those three.
        bump_reward: for walking into a wall. By default the agent enters its own cell again.
        reward_noise: the standard deviation of normal noise on every reward.
        wind: for each column, how many cells it pushes an agent that leaves from there upward.
        teleports: ``{cell: (destination, reward)}``, for any action in that cell.
        moves: "four" (up, right, down, left), "king" (diagonals too) or "turn" (turn left, turn
            right, forward).
        noop: whether to add a last action that waits.
        observation: "index" is the state's number. "coordinates" is the row, the column, any
            heading, and then 0 or 1 for whether each key and item is taken, in reading order.
            "channels", for a CNN, has planes for walls, paying cells, costly cells and the agent
            (one for each heading), then for each colour of key, colour of door and reward of item.
            The planes are enlarged to at least the 36 pixels that SB3's `CnnPolicy` needs.
        landmarks: ``{name: cell or cells}``, for `landmark_options` to go to, beside the things.
        gamma: the discount that wrappers, planners and learners take by default.
        render_mode: None, "human", "rgb_array", "rgb_array_list" or "ansi".

    Raises:
        ValueError: if the map is malformed or has two readings, a cell is outside it or on a wall,
            no start can reach any goal, a door has no key, or there are too many things.

    Examples:
        >>> from gym_options import GridWorld, solve
        >>> world = GridWorld(["S.~G", "...."], legend={"~": -5}, gamma=0.5)
        >>> world.state_at(1, 2), world.cell_of(6)
        (6, (1, 2))
        >>> solve(world).start_value  # Around the costly cell, in five steps.
        0.0625
    """

    metadata: dict[str, Any] = {"render_modes": PICTURE_MODES, "render_fps": 8}  # noqa: RUF012

    def __init__(
        self,
        layout: LayoutLike | None = None,
        *,
        layout_file: str | os.PathLike[str] | None = None,
        legend: LegendLike | None = None,
        format: str | None = None,
        start: Cells | None = None,
        goal: Cells | None = None,
        holes: Cells | None = None,
        slip: Slip = 0.0,
        step_reward: float = 0.0,
        goal_reward: float = 1.0,
        hole_reward: float = 0.0,
        rewards: ByCell[float] = (),
        bump_reward: float | None = None,
        reward_noise: float = 0.0,
        wind: Sequence[int] | np.ndarray | None = None,
        teleports: ByCell[Teleport] = (),
        moves: Literal["four", "king", "turn"] = "four",
        noop: bool = False,
        observation: Literal["index", "coordinates", "channels"] = "index",
        landmarks: Landmarks | None = None,
        gamma: float = 0.99,
        render_mode: str | None = None,
    ) -> None:
        check_choice("observation", observation, OBSERVATION_KINDS)
        if layout_file is None:
            grid = read_map(_DEFAULT_LAYOUT if layout is None else layout, legend, format)
        elif layout is None:
            grid = read_map_file(layout_file, legend, format)
        else:
            raise ValueError("give layout or layout_file, not both")
        _place(grid, start, goal, holes, rewards)
        if as_number("reward_noise", reward_noise) < 0:
            raise ValueError(f"reward_noise must not be negative, but is {reward_noise}")
        self.rules = rules = GridRules(
            grid,
            read_movement(moves, noop, slip),
            _read_wind(wind, grid.walls.shape),
            _read_teleports(teleports, grid),
            as_number("step_reward", step_reward),
            as_number("goal_reward", goal_reward),
            as_number("hole_reward", hole_reward),
            None if bump_reward is None else as_number("bump_reward", bump_reward),
            float(reward_noise),
        )
        _check_things_stand_alone(rules)
        observations = observations_of_grid(observation, self.states)
        mdp = grid_mdp(self.states, observations)
        super().__init__(mdp, gamma, render_mode)
        things = {thing.name: self.states_at(*thing.cell) for thing in grid.things}
        own = self._read_landmarks(landmarks)
        if clashes := things.keys() & own.keys():
            raise ValueError(f"the landmark {min(clashes)!r} is already the name of a thing")
        self.landmarks = things | own

    @cached_property
    def states(self) -> GridStates:
        """The pose and the things taken in each state."""
        return GridStates(self.rules)

    @property
    def movement(self) -> Movement:
        """Where each action aims."""
        return self.rules.movement

    def state_at(self, row: int, col: int, heading: int = 0, taken: Iterable[str] = ()) -> int:
        """The state at a floor cell.

        Args:
            row, col: the cell.
            heading: quarter turns clockwise from up.
            taken: the names of the keys and items that the agent has taken.

        Raises:
            ValueError: if the cell is no floor, or no episode can get to that state.
        """
        pose = self._pose_at(row, col) + as_index("heading", heading, self.n_headings)
        numbers = {x.name: i for i, x in enumerate(self.states.things) if x.kind != "door"}
        names = [taken] if isinstance(taken, str) else list(taken)
        for name in names:
            if name not in numbers:
                raise ValueError(f"{name!r} is none of the map's keys and items, {list(numbers)}")
        state = self.states.find(pose, sum({1 << numbers[name] for name in names}))
        if state is None:
            held = " and ".join(names) or "nothing"
            raise ValueError(f"no episode can get to the cell ({row}, {col}) holding {held}")
        return state

    @property
    def goalless_mdp(self) -> FiniteMDP:
        """The same world with no goals, on which options that outlive one task are planned."""
        mdp = self.mdp
        if not self.rules.layout.goals.any():
            return mdp
        return mdp.cached("goalless", lambda: grid_mdp(self.states, mdp.observations, False))

    @cached_property
    def scene(self) -> GridScene:
        """What pictures of the world show, as plain arrays."""
        rules = self.rules
        grid = rules.layout
        return GridScene(
            grid.walls,
            grid.starts,
            grid.goals,
            grid.holes,
            grid.rewards,
            rules.wind,
            [(source, target) for source, (target, _) in rules.teleports.items()],
            np.argwhere(~grid.walls),
            self.n_headings,
            self.states.poses,
            self.states.stages,
            self.states.gone,
            grid.things,
        )

    def chosen_start(self, options: dict[str, Any]) -> int:
        """The state that the options of `reset` ask for: a "start" cell, or a "state"."""
        if set(options) == {"start"}:
            layout = self.rules.layout
            heading = layout.start_heading % self.n_headings
            options = {"state": self.state_at(*layout.cell("start", options["start"]), heading)}
        return super().chosen_start(options)

    def _make_painter(self) -> Painter:
        from gym_options.rendering.grid import GridPainter

        return GridPainter(self.scene)

    def _text(self, moment: Moment) -> str:
        scene = self.scene
        stage = scene.stages[moment.state]
        kinds = [scene.walls, scene.goals, scene.holes, scene.rewards > 0, scene.rewards < 0]
        symbols = np.select(kinds, list("#GH+~"), ".")
        if moment.activity:
            symbols[tuple(scene.cells_of(moment.activity.subgoal).T)] = "*"
        for thing, is_gone in zip(scene.things, scene.gone[stage], strict=True):
            if not is_gone:
                symbols[thing.cell] = thing.symbol
            elif thing.kind == "door":
                symbols[thing.cell] = "/"
        agents = "^>v<" if self.n_headings > 1 else "A"
        symbols[self.cell_of(moment.state)] = agents[scene.poses[moment.state] % self.n_headings]
        lines = symbols.view(f"U{self.shape[1]}").ravel().tolist()
        if scene.things:
            lines.append(f"holding {', '.join(scene.taken_in(stage)) or 'nothing'}")
        return "\n".join(lines)


def _place(
    grid: Layout,
    start: Cells | None,
    goal: Cells | None,
    holes: Cells | None,
    rewards: ByCell[float],
) -> None:
    """Put the cells that were given as arguments in place of the map's own."""
    if start is not None:
        grid.starts = grid.marked("start", start)
    if goal is not None:
        grid.goals = _moved(grid, grid.goals, grid.marked("goal", goal))
    if holes is not None:
        grid.holes = _moved(grid, grid.holes, grid.marked("hole", holes))
    for cell, reward in _pairs("rewards", rewards):
        grid.rewards[grid.cell("a reward cell", cell)] = as_number(f"rewards[{cell}]", reward)
    if (clash := _first_cell(grid.starts & (grid.goals | grid.holes))) is not None:
        raise ValueError(f"the start {clash} is on a goal or a hole")
    if (clash := _first_cell(grid.goals & grid.holes)) is not None:
        raise ValueError(f"the goal {clash} is on a hole")


def _check_things_stand_alone(rules: GridRules) -> None:
    grid = rules.layout
    ends = {cell for source, (target, _) in rules.teleports.items() for cell in (source, target)}
    for thing in grid.things:
        cell = thing.cell
        if grid.starts[cell] or grid.goals[cell] or grid.holes[cell] or cell in ends:
            raise ValueError(
                f"the {thing.kind} at {cell} cannot share its cell with a start, a goal, a hole "
                "or an end of a teleport"
            )


def _moved(grid: Layout, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """A cell that is no longer a goal or a hole loses the reward that it had as one."""
    grid.rewards[before & ~after] = np.nan
    return after


def _first_cell(mask: np.ndarray) -> Cell | None:
    position = first_where(mask)
    return None if position is None else divmod(position, mask.shape[1])


def _pairs(name: str, given: ByCell[Value]) -> list[tuple[CellLike, Value]]:
    try:
        items = given.items() if isinstance(given, Mapping) else given or ()
        return [(key, value) for key, value in items]
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a mapping from cells, not {given!r}") from None


def _read_teleports(teleports: ByCell[Teleport], grid: Layout) -> dict[Cell, tuple[Cell, float]]:
    read = {}
    for source, effect in _pairs("teleports", teleports):
        if not isinstance(effect, (tuple, list)) or len(effect) != 2 or np.isscalar(effect[0]):
            raise ValueError(f"teleports[{source}] must be ((row, col), reward), not {effect!r}")
        target = grid.cell("a teleport's destination", effect[0])
        read[grid.cell("a teleport", source)] = target, as_number("a teleport's reward", effect[1])
    return read


def _read_wind(wind: Sequence[int] | np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
    push = np.zeros(shape[1]) if wind is None else np.asarray(wind)
    if (
        push.shape != shape[1:]
        or push.dtype.kind not in "iuf"
        or not np.isfinite(push).all()
        or (push % 1).any()
    ):
        raise ValueError(f"wind must hold a whole number for each of the {shape[1]} columns")
    return push.clip(-shape[0], shape[0]).astype(int)
