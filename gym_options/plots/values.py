"""Values and policies on a grid."""

from __future__ import annotations

from itertools import product

import gymnasium as gym
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from gym_options.interfaces.predictors import Predictor
from gym_options.planning.planners import solve, value_iteration
from gym_options.planning.policies import PolicyLike
from gym_options.plots.grid import GridPlot
from gym_options.plots.holdings import FEW_PANELS, MAX_PANELS, stages_to_show
from gym_options.plots.maps import GridMap, Holding, map_of
from gym_options.plots.panels import (
    ALONE,
    FEW,
    MANY,
    ManyAxes,
    add_colour_bar,
    add_legend,
    panels_for,
    set_title,
)
from gym_options.plots.scenery import draw_scenery
from gym_options.plots.solutions import Choices, Solution, choices_of, leading_actions, values_of
from gym_options.plots.style import (
    INK,
    LOSING,
    PAPER,
    VALUE_SHADES,
    blues,
    closing_figures_on_error,
    hex_of,
    legend_mark,
    literal,
    number_text,
    wrapped,
)
from gym_options.rendering.scenes import OPTION_COLOURS, WHITE, blend
from gym_options.tasks import Task, as_env, read_task
from gym_options.tasks.reading import task_on
from gym_options.validation import as_count

MAX_SWEEPS = 100
# Dark enough that the smallest value stands out from the blank cells.
_SWEEP_SHADES = blues(0.3, 0.9)
# A smaller cell has no room for a number below its arrow, or for that of an option.
_POINTS_FOR_NUMBERS = 36
_POINTS_FOR_OPTION_NUMBERS = 15
# How far, in cells, a mark rises and its number sinks so that both fit.
_MARK_LIFT = 0.12
_NUMBER_DROP = 0.3
# A longer legend would take more room than the grid.
_MAX_NAMED_OPTIONS = 12
_LABEL_WIDTH = 40
# Light enough for a dark number.
_OPTION_FILLS = np.array([hex_of(blend(WHITE, colour, 0.6)) for colour in OPTION_COLOURS])


@closing_figures_on_error()
def plot_values(
    env: gym.Env | str,
    values: Solution | ArrayLike,
    policy: PolicyLike | None = None,
    *,
    holding: Holding | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Shade a grid by its values, and draw a policy on it.

    Arrows are primitives, and numbered discs are options. A plan or a run gets an arrow for each
    primitive that ties for the best, and none where nothing has been learned: where all the actions
    of a run still have one value. A stochastic policy gets longer arrows for likelier moves.

    A cell that loses for ever, with the value −inf, has a colour of its own, and a cell whose value
    is NaN stays blank. If the agent has a heading, each cell shows its best heading. On a large
    grid, one cell in each block gets an arrow.

    A world with keys, items or stages gets a panel for each *holding*, which is the set of things
    that the agent has taken. If there are more than 6 holdings, the panels are those that the
    policy passes through from the start, up to 12, or with no policy the first 6. In Taxi, a
    holding is the passenger's place and destination.

    Args:
        env: a gridworld, Office, FrozenLake, CliffWalking or Taxi, or its id. It must have the
            options that the policy chooses.
        values: a plan, a run or an (S,) array.
        policy: any policy that `evaluate` takes. By default that of `values`, if it has one.
        holding: draws only this holding. Name all that has been taken, as in `"red key"` or
            `["red key", "item at (0, 2)"]`, or give `[]` for nothing. In Taxi, give a pair such as
            `["passenger on board", "destination blue"]`.
        ax: where to draw one panel, by default that of the start. Without it a new figure is made.

    Returns:
        The axes of the first panel. Its `figure` holds all the panels.

    Raises:
        ValueError: if the env has no grid, or the values, the policy or the holding do not fit it.

    Examples:
        >>> from gym_options import GridWorld, plot_values, solve
        >>> world = GridWorld(["S.G"], gamma=0.5)
        >>> ax = plot_values(world, solve(world))
        >>> [text.get_text() for text in ax.texts]
        ['0.5', '1', 'S', '+1']
    """
    env = as_env(env)
    world = map_of(env)
    if policy is None and isinstance(values, Solution):
        policy = values
    task = _task_for(env, world, policy)
    table = values_of(task, values)
    choices = None if policy is None else choices_of(task, policy)
    leading = None if policy is None or choices is None else leading_actions(task, policy, choices)
    stages = stages_to_show(task, world, holding, lambda: leading, MAX_PANELS if ax is None else 1)

    size = ALONE if len(stages) == 1 else FEW
    panels = panels_for(world, len(stages), size, None if ax is None else [ax])
    plots = [GridPlot(world, stage, panel) for stage, panel in zip(stages, panels, strict=True)]
    best = [_best_of_each_cell(plot, table) for plot in plots]
    shades = _shades(np.concatenate([shown for _, shown in best]), VALUE_SHADES)
    for plot, (states, shown) in zip(plots, best, strict=True):
        _shade(plot, shown, shades)
        has_numbers = plot.stride == 1 and plot.points >= _POINTS_FOR_NUMBERS
        if has_numbers:
            _write_values(plot, shown, 0 if choices is None else _NUMBER_DROP)
        if choices is not None and leading is not None:
            marked = states[plot.marked_cells(np.isfinite(shown) & (leading[states] >= 0))]
            _draw_policy(plot, task, marked, choices, leading, _MARK_LIFT * has_numbers)
        draw_scenery(plot)
        set_title(plot)
    _finish(plots, shades)
    return panels[0]


def _task_for(env: gym.Env, world: GridMap, policy: PolicyLike | None) -> Task:
    """Nothing drawn depends on γ, and a table by state holds whatever wrappers the env has."""
    reads_observations = callable(policy) or isinstance(policy, Predictor)
    if reads_observations and not isinstance(policy, Solution):
        return read_task(env, None, default=1.0)
    return task_on(world.mdp, env, gamma=1.0)


def _best_of_each_cell(plot: GridPlot, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the state whose heading is best, and its value or NaN if it shows none."""
    by_heading = plot.by_cell(np.where(plot.world.mdp.terminal, np.nan, values), np.nan)
    best = np.argsort(-by_heading, axis=1, kind="stable")[:, 0]
    cells = np.arange(len(best))
    return plot.states[cells, best], np.where(plot.world.is_hollow, np.nan, by_heading[cells, best])


def _shades(values: np.ndarray, colours: Colormap) -> ScalarMappable | None:
    """One scale for all the panels, or None if no value is finite."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return None
    low, high = finite.min(), finite.max()
    return ScalarMappable(Normalize(low, high if high > low else low + max(1, abs(low))), colours)


def _shade(plot: GridPlot, values: np.ndarray, shades: ScalarMappable | None) -> None:
    loses = np.isneginf(values)
    plot.fill([PAPER, LOSING], loses)
    if loses.any():
        plot.explain(Patch(color=LOSING, label="−∞: loses for ever"))
    if shades is not None:
        plot.paint(np.where(loses, np.nan, values), cmap=shades.cmap, norm=shades.norm)


def _finish(plots: list[GridPlot], shades: ScalarMappable | None) -> None:
    if shades is not None:
        add_colour_bar(plots, shades)
    add_legend(plots)


def _write_values(plot: GridPlot, by_cell: np.ndarray, drop: float) -> None:
    size = min(12, plot.points / 4.8)
    for (row, column), value in zip(plot.scene.cells, by_cell, strict=True):
        if not np.isnan(value):
            text = number_text(value)
            plot.write(
                (row + drop * np.isfinite(value), column), text, size * min(1, 7 / len(text))
            )


def _draw_policy(
    plot: GridPlot,
    task: Task,
    states: np.ndarray,
    choices: Choices,
    leading: np.ndarray,
    lift: float,
) -> None:
    """A disc where the leading action is an option, and elsewhere arrows for the primitives."""
    primitives = np.array(task.actions.primitives, int)
    takes_option = leading[states] >= len(primitives)
    is_drawn = np.isin(choices.state, states[~takes_option]) & (choices.action < len(primitives))
    moves = choices.where(is_drawn)
    plot.arrows(moves.state, primitives[moves.action], moves.weight, lift)
    if takes_option.any():
        _draw_options(plot, task, states[takes_option], leading, lift)


def _draw_options(
    plot: GridPlot, task: Task, states: np.ndarray, leading: np.ndarray, lift: float
) -> None:
    actions = leading[states]
    cells = plot.scene.cells_of(states) - [lift, 0]
    share = 0.42 if lift else 0.62
    colours = _OPTION_FILLS[(actions - len(task.actions.primitives)) % len(_OPTION_FILLS)]
    plot.scatter(cells, share, c=colours, edgecolors=INK, linewidths=0.5, zorder=3)
    used, first = np.unique(actions, return_index=True)
    if len(used) > _MAX_NAMED_OPTIONS or plot.points < _POINTS_FOR_OPTION_NUMBERS:
        plot.explain(legend_mark("an option", "o", PAPER, markeredgecolor=INK))
        return
    for cell, action in zip(cells, actions, strict=True):
        plot.write(cell, action, min(11, 0.6 * share * plot.points))
    for action, colour in zip(used, colours[first], strict=True):
        label = literal(f"{action}: {wrapped(task.action_names[action], _LABEL_WIDTH)}")
        plot.explain(
            legend_mark(label, "o", colour, markeredgecolor=INK, markersize=8), rank=action
        )


@closing_figures_on_error()
def plot_sweeps(
    env: gym.Env | str,
    sweeps: int = 4,
    *,
    gamma: float | None = None,
    holding: Holding | None = None,
    axes: ManyAxes | None = None,
) -> np.ndarray:
    """Draw the values after each of the first sweeps of value iteration.

    Cells that are still at 0 stay blank, so the sheet shows how much faster values spread with
    options than without. A world with keys, items or stages gets a row for each holding that
    `plot_values` would show, up to 6.

    Args:
        env: an env that `plot_values` takes, with or without options, or its id.
        sweeps: how many to draw, up to 100.
        gamma: in place of the world's own, for an env without options.
        holding: draws only this holding, as in `plot_values`.
        axes: where to draw one holding, with at least one axes for each sweep. By default a new
            figure is made.

    Returns:
        A flat array of the axes that were drawn on.

    Raises:
        ValueError: if the env has no grid.

    Examples:
        >>> from gym_options import plot_sweeps
        >>> [ax.get_title() for ax in plot_sweeps("gym_options/FourRoomsOptions-v0", 2)]
        ['sweep 1', 'sweep 2']
    """
    env = as_env(env)
    world = map_of(env)
    sweeps = as_count("sweeps", sweeps)
    if sweeps > MAX_SWEEPS:
        raise ValueError(f"a sheet holds at most {MAX_SWEEPS} sweeps, not {sweeps:,}")
    plan = value_iteration(env, sweeps=sweeps, gamma=gamma)
    max_rows = min(FEW_PANELS, MAX_SWEEPS // sweeps) if axes is None else 1
    stages = stages_to_show(
        plan.task, world, holding, lambda: solve(env, gamma=gamma).policy, max_rows
    )

    columns = sweeps if len(stages) > 1 else 0
    panels = panels_for(world, len(stages) * sweeps, MANY, axes, columns)
    history = plan.history[1:]
    shades = _shades(np.append(history, 0), _SWEEP_SHADES)
    plots = []
    for (stage, sweep), ax in zip(product(stages, range(sweeps)), panels, strict=True):
        plot = GridPlot(world, stage, ax)
        _, shown = _best_of_each_cell(plot, history[sweep])
        _shade(plot, np.where(shown == 0, np.nan, shown), shades)
        draw_scenery(plot)
        set_title(plot, f"sweep {sweep + 1}")
        plots.append(plot)
    _finish(plots, shades)
    return panels
