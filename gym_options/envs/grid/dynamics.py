"""Turns the declaration of a gridworld into its model."""

from __future__ import annotations

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from gym_options.envs.grid.rules import GridRules  # noqa: F401  Pickled envs of 0.1.0 name it here.
from gym_options.envs.grid.states import GridStates, spread
from gym_options.envs.maps.layout import Cell
from gym_options.mdp import FiniteMDP
from gym_options.mdp.observations import Observations
from gym_options.mdp.outcomes import Outcomes
from gym_options.mdp.ragged import offsets_of
from gym_options.rendering.scenes import names_taken


class _LazyLabels(Sequence[Any]):
    """Each label is made when it is asked for, since a large map has millions."""

    @abstractmethod
    def _label_of(self, state: int) -> tuple[Any, ...]: ...

    def __getitem__(self, index: int | slice) -> Any:
        states = range(len(self))[index]
        if isinstance(states, range):
            return tuple(map(self._label_of, states))
        return self._label_of(states)


class CellLabels(_LazyLabels):
    """Each pose's ``(row, col)``, and its heading if it has one."""

    def __init__(self, walls: np.ndarray, n_headings: int) -> None:
        self._positions = np.flatnonzero(~walls).astype(np.int32)
        self._width = walls.shape[1]
        self._n_headings = n_headings

    def __len__(self) -> int:
        return len(self._positions) * self._n_headings

    def _label_of(self, state: int) -> tuple[int, ...]:
        number, heading = divmod(state, self._n_headings)
        cell = divmod(self._positions.item(number), self._width)
        return (*cell, heading) if self._n_headings > 1 else cell


class LabelsWithThings(_LazyLabels):
    """The label of each state's pose, followed by the names of the things that are taken."""

    def __init__(self, cell_labels: CellLabels, states: GridStates) -> None:
        self._cell_labels = cell_labels
        self._states = states

    def __len__(self) -> int:
        return len(self._states)

    def _label_of(self, state: int) -> tuple[Any, ...]:
        states = self._states
        taken = names_taken(states.things, states.gone[states.stages[state]])
        return (*self._cell_labels[states.poses[state]], taken)


def grid_mdp(states: GridStates, observations: Observations, with_goals: bool = True) -> FiniteMDP:
    rules = states.rules
    layout = rules.layout
    movement = rules.movement
    goals = layout.goals & with_goals
    terminal = states.per_state(goals | layout.holes)
    reached, bumped = states.moves()
    paid = _rewards(states, goals, reached, bumped & ~terminal[reached])
    reached[terminal] = np.flatnonzero(terminal)[:, None]
    paid[terminal] = 0

    starts = _starts(states, terminal)
    if goals.any():
        _report_lost_goals(states, reached.take(movement.possible_effects, axis=1), starts)
    effects = [effect for chances in movement.effects for effect in chances]
    chances = [chance for chances in movement.effects for chance in chances.values()]
    next_state = reached.take(effects, axis=1).ravel()
    cell_labels = CellLabels(layout.walls, movement.n_headings)
    return FiniteMDP(
        offsets_of(np.tile([len(chances) for chances in movement.effects], len(terminal))),
        Outcomes(
            np.tile(chances, len(terminal)),
            next_state,
            paid.take(effects, axis=1).ravel(),
            terminal[next_state],
        ),
        initial=starts / starts.sum(),
        terminal=terminal,
        available=np.ones((len(terminal), len(movement.effects)), bool),
        observations=observations,
        labels=LabelsWithThings(cell_labels, states) if layout.things else cell_labels,
        action_names=movement.action_names,
        reward_noise=rules.reward_noise,
    )


def _starts(states: GridStates, terminal: np.ndarray) -> np.ndarray:
    layout = states.rules.layout
    n_headings = states.rules.movement.n_headings
    starts = states.per_state(layout.starts)
    if not layout.starts.any():
        starts = ~terminal
    elif n_headings > 1:
        starts &= states.poses % n_headings == layout.start_heading
    starts &= states.stages == 0
    if not starts.any():
        raise ValueError("the map has no floor cell to start in")
    return starts


def _rewards(
    states: GridStates, goals: np.ndarray, reached: np.ndarray, bumped: np.ndarray
) -> np.ndarray:
    """For each state and effect."""
    rules = states.rules
    layout = rules.layout
    usual = np.select(
        [goals, layout.holes], [rules.goal_reward, rules.hole_reward], rules.step_reward
    )
    paid = states.per_state(np.where(np.isnan(layout.rewards), usual, layout.rewards))[reached]
    if rules.bump_reward is not None:
        paid[bumped] = rules.bump_reward
    if rules.teleports:
        leaving = _per_state(states, {cell: x for cell, (_, x) in rules.teleports.items()})
        is_teleport = ~np.isnan(leaving)
        paid[is_teleport] = leaving[is_teleport, None]
    if items := {thing.cell: thing.reward for thing in layout.things if thing.kind == "item"}:
        prize = _per_state(states, items)[reached]
        takes_item = (states.stages[reached] != states.stages[:, None]) & ~np.isnan(prize)
        paid[takes_item] = prize[takes_item]
    return paid


def _per_state(states: GridStates, by_cell: dict[Cell, float]) -> np.ndarray:
    """The number that is given for each state's cell, or NaN."""
    grid = np.full(states.rules.layout.walls.shape, np.nan)
    for cell, value in by_cell.items():
        grid[cell] = value
    return states.per_state(grid)


def _report_lost_goals(states: GridStates, reached: np.ndarray, starts: np.ndarray) -> None:
    seen = bytearray(starts.tobytes())
    # A start that leads only to starts finds nothing, and on a map with no S nearly all do.
    spread(reached, np.flatnonzero(starts & ~starts[reached].all(axis=1)).tolist(), seen)
    layout = states.rules.layout
    seen_cells = states.poses[np.frombuffer(seen, bool)] // states.rules.movement.n_headings
    is_lost = layout.goals.copy()
    is_lost.flat[np.flatnonzero(~layout.walls)[seen_cells]] = False
    lost = np.argwhere(is_lost).tolist()
    if lost:
        others = f" or {len(lost) - 1} more" if len(lost) > 1 else ""
        message = f"no start can reach the goal at {tuple(lost[0])}{others}"
        if len(lost) == layout.goals.sum():
            raise ValueError(message)
        warnings.warn(message, stacklevel=2)
