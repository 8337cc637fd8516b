"""Options on a grid: where they start, what they do and where they stop."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import gymnasium as gym
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from gym_options.envs.grid.world import GridWorld
from gym_options.interfaces.stack import known_observations
from gym_options.mdp.observations import Observations
from gym_options.options import BaseOption, Option
from gym_options.options.env_actions import EnvActions
from gym_options.options.parts import is_indexable, states_where
from gym_options.plots.grid import GridPlot, grid_of
from gym_options.plots.style import (
    BLUE,
    INK,
    PAPER,
    RED,
    ManyAxes,
    axes_for,
    literal,
)
from gym_options.tasks import as_env, option_wrapper_of, without_options
from gym_options.validation import NoModelError

MAX_SHEET = 100
# On a large grid, so few starts would be too small to see without a mark of their own.
_FEW_STARTS = 8
_START_COLOUR = "#f6cf7d"
_GOES_ON_COLOUR = "#d3e8f5"
# What the option can do in a state. A cell shows the highest of its states.
_STOPS, _GOES_ON, _STARTS = range(3)


def plot_option(env: gym.Env | str, option: BaseOption, *, ax: Axes | None = None) -> Axes:
    """Draw where an option can start on a gridworld, what it does there and where it stops.

    Arrows are its moves, longer where likelier. An `Option` stops in the blank cells. Any other
    kind, such as a macro, stops by what it remembers, so only its starts and first moves are shown.

    Args:
        env: a gridworld, with or without options, or its id.
        option: any kind of option.
        ax: where to draw. By default a new figure is made.

    Returns:
        The axes that were drawn on.

    Raises:
        ValueError: if the env is no gridworld, or the option reads info.

    Example:
        >>> import gymnasium as gym
        >>> from gym_options import plot_option
        >>> env = gym.make("gym_options/FourRoomsOptions-v0")
        >>> plot_option(env, env.options[0]).get_title()
        'room 1 to (3, 6)'
    """
    plot = GridPlot(_world_of(env), ax)
    handles = _draw(plot, option)
    plot.ax.legend(
        handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False
    )
    return plot.ax


def plot_options(
    env: gym.Env | str, options: Iterable[BaseOption] | None = None, *, axes: ManyAxes | None = None
) -> np.ndarray:
    """Draw a sheet with one `plot_option` for each option.

    Args:
        env: a gridworld, with or without options, or its id.
        options: 1 to 100 options. By default those of the env.
        axes: where to draw, with at least one for each option. By default a new figure is made.

    Returns:
        A flat array of the axes that were drawn on.

    Raises:
        ValueError: as `plot_option` does, or if there are no options or too many.

    Example:
        >>> import gymnasium as gym
        >>> from gym_options import macro, plot_options
        >>> env = gym.make("gym_options/GridWorld-v0")
        >>> axes = plot_options(env, [macro([1, 1], name="east"), macro([2, 2], name="south")])
        >>> [ax.get_title() for ax in axes]
        ['east', 'south']
    """
    env = as_env(env)
    world = _world_of(env)
    if options is None:
        wrapper = option_wrapper_of(env)
        options = () if wrapper is None else wrapper.options
    options = list(options)
    if not 0 < len(options) <= MAX_SHEET:
        raise ValueError(f"a sheet holds 1 to {MAX_SHEET} options, not {len(options)}")
    panels = axes_for(len(options), axes)
    handles: dict[object, Artist] = {}
    for option, ax in zip(options, panels, strict=True):
        handles |= {handle.get_label(): handle for handle in _draw(GridPlot(world, ax), option)}
    figure = panels[0].figure
    place = "outside lower center" if figure.get_layout_engine() else "lower center"
    figure.legend(handles=list(handles.values()), loc=place, ncols=5, frameon=False)
    return panels


def _world_of(env: gym.Env | str) -> GridWorld:
    env = as_env(env)
    world = grid_of(env)
    has_options = option_wrapper_of(env) is not None
    if has_options and known_observations(without_options(env)) is not world.observations:
        raise ValueError(
            "a wrapper changes the observations that the options see, so they cannot be drawn "
            "cell by cell: put that wrapper outside the OptionWrapper"
        )
    return world


def _draw(plot: GridPlot, option: BaseOption) -> list[Artist]:
    """Draw one option, and give the entries of its legend."""
    if not isinstance(option, BaseOption):
        raise ValueError(f"expected an Option, such as env.options[0], not {option!r}")
    observations = plot.world.observations
    with _refusing_info(option):
        can_start = _starts(option, observations)
        stop = _stops(option, observations)
        role = np.where(can_start, _STARTS, _STOPS)
        if stop is not None:
            role[~can_start & (stop < 1)] = _GOES_ON
        cell_role = plot.by_cell(role).max(axis=1)
        cells = plot.marked_cells(cell_role != _STOPS)
        states = plot.by_cell(np.arange(len(role)))[cells].ravel()
        states = states[role[states] != _STOPS]
        plot.fill([PAPER, _GOES_ON_COLOUR, _START_COLOUR], cell_role)
        _draw_moves(plot, option, states)
        subgoal = None if option.subgoal is None else states_where(option.subgoal, observations)

    if plot.stride > 1 and can_start.sum() <= _FEW_STARTS:
        few = plot.cells_of(np.flatnonzero(can_start))
        plot.scatter(few, 0.7, marker="s", color=_START_COLOUR, edgecolors=INK, zorder=3)
    handles: list[Artist] = [Patch(color=_START_COLOUR, label="can start")]
    if (cell_role == _GOES_ON).any():
        handles.append(Patch(color=_GOES_ON_COLOUR, label="only goes on"))
    if stop is not None:
        handles.append(Patch(facecolor=PAPER, edgecolor=INK, linewidth=0.5, label="stops"))
        may_stop = states[stop[states] > 0]
        if len(may_stop):
            handles.append(_draw_chances_of_stopping(plot, may_stop, stop[may_stop]))
    if subgoal is not None:
        handles.append(_draw_subgoal(plot, subgoal))
    plot.ax.set_title(literal(option.name), size="medium")
    return handles


@contextmanager
def _refusing_info(option: BaseOption) -> Iterator[None]:
    try:
        yield
    except NoModelError as error:
        raise NoModelError(
            f"{option.name!r} cannot be drawn cell by cell: {error}. watch or record shows it run"
        ) from None


def _starts(option: BaseOption, observations: Observations) -> np.ndarray:
    if option.starts_by_initiation_alone:
        return np.isin(
            np.arange(observations.n_states), states_where(option.initiation, observations)
        )
    states = range(observations.n_states)
    return np.array([option.can_start(observations.of(state)) for state in states], bool)


def _stops(option: BaseOption, observations: Observations) -> np.ndarray | None:
    """The chance of stopping in each state, or None if the state alone does not decide it."""
    if not isinstance(option, Option) or type(option).resume is not Option.resume:
        return None
    if is_indexable(option.termination, observations):
        return option.termination.at(np.arange(observations.n_states)).astype(float)
    states = range(observations.n_states)
    return np.array([float(option.termination(observations.of(state))) for state in states])


def _draw_moves(plot: GridPlot, option: BaseOption, states: np.ndarray) -> None:
    env_actions = EnvActions(plot.world.action_space)
    # Several moves can take one action, each with another memory.
    chances: dict[tuple[int, int], float] = defaultdict(float)
    for state in states.tolist():
        for chance, move, _ in option.begin(plot.world.observations.of(state)):
            for share, action in env_actions.chances(move, option.name):
                chances[state, action] += chance * share
    arrow_states, actions = np.array(list(chances), int).reshape(-1, 2).T
    plot.arrows(arrow_states, actions, np.sqrt(list(chances.values())))


def _draw_chances_of_stopping(plot: GridPlot, states: np.ndarray, chances: np.ndarray) -> Artist:
    plot.scatter(plot.cells_of(states), 0.85 * np.sqrt(chances), facecolors="none", edgecolors=RED)
    label = "chance of stopping (area)"
    return Line2D([], [], linestyle="", marker="o", markerfacecolor="none", color=RED, label=label)


def _draw_subgoal(plot: GridPlot, states: np.ndarray) -> Artist:
    is_subgoal = plot.by_cell(np.isin(np.arange(plot.world.nS), states)).max(axis=1)
    cells = plot.scene.cells[plot.marked_cells(is_subgoal)]
    plot.scatter(cells, 0.7, marker="s", facecolors=BLUE, edgecolors="white", linewidths=0.5)
    return Line2D([], [], linestyle="", marker="s", color=BLUE, label="subgoal")
