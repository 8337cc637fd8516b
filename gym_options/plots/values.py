"""Values and policies on a grid."""

from __future__ import annotations

import gymnasium as gym
import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from gym_options.learning.critic_rule import OptionCriticRun
from gym_options.learning.runs import ValueRun
from gym_options.planning.plan import Plan
from gym_options.planning.planners import value_iteration
from gym_options.plots.grid import GridPlot, grid_of
from gym_options.plots.style import (
    INK,
    ORANGE,
    PAPER,
    ManyAxes,
    axes_for,
    literal,
)
from gym_options.tasks import as_env, option_wrapper_of
from gym_options.validation import as_count
from gym_options.wrappers import OptionWrapper

#: A plan or a run that has `values`, `q` and a `policy`.
Solution = Plan | ValueRun | OptionCriticRun


def _blues(lightest: float, darkest: float) -> Colormap:
    colours = matplotlib.colormaps["Blues"](np.linspace(lightest, darkest, 256))
    return ListedColormap(colours).with_extremes(bad="none")


# Lightness alone carries the value, and stays light enough for dark marks.
_VALUE_SHADES = _blues(0.08, 0.68)
# Dark enough that the smallest value stands out from the blank cells.
_SWEEP_SHADES = _blues(0.3, 0.9)
_LOSING_COLOUR = "#eeb48c"
# A smaller cell has no room for a number below its arrow.
_POINTS_FOR_NUMBERS = 38
# How far, in cells, a mark rises and its number sinks so that both fit.
_MARK_LIFT = 0.17
_NUMBER_DROP = 0.24
# A longer legend would take more room than the grid.
_MAX_NAMED_OPTIONS = 12


def plot_values(
    env: gym.Env | str,
    values: Solution | ArrayLike,
    policy: Solution | ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Shade a gridworld by its values, and mark a policy on it.

    Arrows are primitives, and numbered discs are options. A cell that loses for ever, with the
    value −inf, has a colour of its own, and one whose value is NaN stays blank. If the agent has a
    heading, each cell shows its best one.

    Args:
        env: a gridworld or its id, with the options that the policy chooses.
        values: a plan, a run or an (S,) array.
        policy: a plan, a run or (S,) actions. By default that of `values`, if it has one.
        ax: where to draw. By default a new figure is made.

    Returns:
        The axes that were drawn on.

    Raises:
        ValueError: if the env is no gridworld, or the values or the policy do not fit it.

    Example:
        >>> from gym_options import GridWorld, plot_values, solve
        >>> world = GridWorld(["S.G"], gamma=0.5)
        >>> ax = plot_values(world, solve(world))
        >>> [text.get_text() for text in ax.texts]
        ['0.5', '1']
    """
    env = as_env(env)
    world = grid_of(env)
    if policy is None and isinstance(values, Solution):
        policy = values
    table = _by_state("values", values.values if isinstance(values, Solution) else values, world.nS)
    actions = None
    if policy is not None:
        actions = _by_state(
            "policy", policy.policy if isinstance(policy, Solution) else policy, world.nS
        )

    plot = GridPlot(world, ax)
    states = _best_states(plot, table)
    shown = np.where(world.mdp.terminal[states], np.nan, table[states])
    is_finite = np.isfinite(shown)
    loses = np.isneginf(shown)
    plot.fill([PAPER, _LOSING_COLOUR], loses)
    image = plot.paint(np.where(is_finite, shown, np.nan), cmap=_VALUE_SHADES)
    if is_finite.any():
        plot.ax.figure.colorbar(image, ax=plot.ax, label="value", shrink=0.75)

    has_numbers = plot.stride == 1 and plot.points >= _POINTS_FOR_NUMBERS
    lift = _MARK_LIFT if has_numbers and actions is not None else 0.0
    if has_numbers:
        _write_values(plot, shown, _NUMBER_DROP if lift else 0.0)
    handles: list[Artist] = []
    if actions is not None:
        marked = states[plot.marked_cells(is_finite)]
        handles += _draw_policy(plot, option_wrapper_of(env), marked, actions[marked], lift)
    if loses.any():
        handles.append(Patch(color=_LOSING_COLOUR, label="−∞: loses for ever"))
    if handles:
        plot.ax.legend(
            handles=handles,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=min(3, len(handles)),
            frameon=False,
            fontsize="small",
        )
    plot.goals_and_holes()
    return plot.ax


def _by_state(name: str, given: ArrayLike, n_states: int) -> np.ndarray:
    table = np.asarray(given)
    if table.shape != (n_states,):
        raise ValueError(
            f"{name} must be a plan, a run or an array of shape ({n_states},). "
            "evaluate(env, model) gives a model's values"
        )
    return table


def _best_states(plot: GridPlot, values: np.ndarray) -> np.ndarray:
    """For each cell, the state whose heading has the highest value."""
    best_heading = np.argsort(-plot.by_cell(values).astype(float), axis=1, kind="stable")[:, 0]
    return np.arange(len(best_heading)) * plot.world.n_headings + best_heading


def _write_values(plot: GridPlot, by_cell: np.ndarray, drop: float) -> None:
    size = min(12, plot.points / 5)
    for (row, column), value in zip(plot.scene.cells, by_cell, strict=True):
        if np.isneginf(value):
            plot.ax.text(column, row, "−∞", ha="center", va="center", size=size, color=INK)
        elif not np.isnan(value):
            text = f"{value:.3g}"
            plot.ax.text(column, row + drop, text, ha="center", va="center", size=size, color=INK)


def _draw_policy(
    plot: GridPlot,
    wrapper: OptionWrapper | None,
    states: np.ndarray,
    actions: np.ndarray,
    lift: float,
) -> list[Artist]:
    """Draw the actions, and give the legend's entries for the options among them."""
    primitives = np.array(
        range(plot.world.nA) if wrapper is None else wrapper.actions.primitives, int
    )
    is_option = actions >= len(primitives)
    plot.arrows(states[~is_option], primitives[actions[~is_option]], lift=lift)
    if not is_option.any():
        return []
    if wrapper is None or actions.max() >= len(wrapper.actions):
        raise ValueError("the policy chooses options, so the plot needs the env that has them")
    cells = plot.cells_of(states[is_option]) - [lift, 0]
    share = 0.42 if lift else 0.72
    plot.scatter(cells, share, color=ORANGE, edgecolors=INK, linewidths=0.5)
    used = np.unique(actions[is_option])
    if len(used) > _MAX_NAMED_OPTIONS:
        return [_disc("an option")]
    size = min(11, 0.55 * share * plot.points)
    for (row, column), action in zip(cells, actions[is_option], strict=True):
        plot.ax.text(
            column, row, str(action), ha="center", va="center_baseline", size=size, color=INK
        )
    return [_disc(literal(f"{action}: {wrapper.action_names[action]}")) for action in used]


def _disc(label: str) -> Artist:
    return Line2D([], [], marker="o", linestyle="", color=ORANGE, markeredgecolor=INK, label=label)


def plot_sweeps(
    env: gym.Env | str, sweeps: int = 4, *, gamma: float | None = None, axes: ManyAxes | None = None
) -> np.ndarray:
    """Draw the values after each of the first sweeps of value iteration.

    Cells that are still at 0 stay blank, so the sheet shows how much faster values spread with
    options than without.

    Args:
        env: a gridworld, with or without options, or its id.
        sweeps: how many to draw.
        gamma: in place of the world's own, for an env without options.
        axes: where to draw, with at least one for each sweep. By default a new figure is made.

    Returns:
        A flat array of the axes that were drawn on.

    Raises:
        ValueError: if the env is no gridworld.

    Example:
        >>> from gym_options import plot_sweeps
        >>> [ax.get_title() for ax in plot_sweeps("gym_options/FourRoomsOptions-v0", 2)]
        ['sweep 1', 'sweep 2']
    """
    env = as_env(env)
    world = grid_of(env)
    sweeps = as_count("sweeps", sweeps)
    history = value_iteration(env, sweeps=sweeps, gamma=gamma).history[1:]
    finite = history[np.isfinite(history)]
    panels = axes_for(sweeps, axes)
    for number, (values, ax) in enumerate(zip(history, panels, strict=True), 1):
        plot = GridPlot(world, ax)
        shown = values[_best_states(plot, values)]
        plot.fill([PAPER, _LOSING_COLOUR], np.isneginf(shown))
        reached = np.where(np.isfinite(shown) & (shown != 0), shown, np.nan)
        image = plot.paint(
            reached, cmap=_SWEEP_SHADES, vmin=finite.min(initial=0), vmax=finite.max(initial=0)
        )
        plot.goals_and_holes()
        ax.set_title(f"sweep {number}", size="medium")
    panels[0].figure.colorbar(image, ax=list(panels), label="value", shrink=0.75)
    return panels
