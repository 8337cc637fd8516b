"""Options on a grid: where they start, what they do and where they stop."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import gymnasium as gym
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from gym_options.interfaces.labelled_options import in_numbers
from gym_options.interfaces.stack import action_names_of, wrappers_of
from gym_options.mdp.observations import Observations
from gym_options.options import BaseOption, Option
from gym_options.options.env_actions import EnvActions
from gym_options.options.parts import is_indexable, states_where
from gym_options.plots.grid import GridPlot
from gym_options.plots.maps import GridMap, Holding, map_of
from gym_options.plots.panels import ALONE, MANY, ManyAxes, add_legend, panels_for, set_title
from gym_options.plots.scenery import draw_obstacles_and_things
from gym_options.plots.solutions import first_moves
from gym_options.plots.style import BLUE, INK, PAPER, RED, closing_figures_on_error, legend_mark
from gym_options.tasks import as_env, option_wrapper_of, without_options
from gym_options.validation import NoModelError

MAX_SHEET = 100
# On a large grid, so few starts would be too small to see without a mark of their own.
_FEW_STARTS = 8
_START_COLOUR = "#f6cf7d"
_GOES_ON_COLOUR = "#d3e8f5"
# What the option can do in a state. A cell shows the highest of its states.
_STOPS, _GOES_ON, _STARTS = range(3)


@closing_figures_on_error()
def plot_option(
    env: gym.Env | str,
    option: BaseOption,
    *,
    holding: Holding | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw an option on a grid: its initiation set, its policy and where it stops.

    The option can start in the yellow cells. Arrows are its moves, and likelier moves are longer.
    An `Option` stops in the blank cells. Any other kind, such as a macro, stops by what it
    remembers, so only its initiation set and its first moves are shown.

    Args:
        env: an env that `plot_values` takes, with or without options, or its id.
        option: any kind of option.
        holding: in a world with keys, items or stages, which holding to draw, as in `plot_values`.
            By default the first in which the option can start.
        ax: where to draw. By default a new figure is made.

    Returns:
        The axes that were drawn on.

    Raises:
        ValueError: if the env has no grid, or the option reads info.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import plot_option
        >>> env = gym.make("gym_options/FourRoomsOptions-v0")
        >>> plot_option(env, env.options[0]).get_title()
        'room 1 to (3, 6)'
    """
    return plot_options(env, [option], holding=holding, axes=None if ax is None else [ax])[0]


@closing_figures_on_error()
def plot_options(
    env: gym.Env | str,
    options: Iterable[BaseOption] | None = None,
    *,
    holding: Holding | None = None,
    axes: ManyAxes | None = None,
) -> np.ndarray:
    """Draw a sheet with one `plot_option` for each option.

    Args:
        env: an env that `plot_values` takes, with or without options, or its id.
        options: 1 to 100 options. By default those of the env.
        holding: in a world with keys, items or stages, which holding to draw, as in `plot_values`.
            By default the first in which the option can start.
        axes: where to draw, with at least one for each option. By default a new figure is made.

    Returns:
        A flat array of the axes that were drawn on.

    Raises:
        ValueError: as `plot_option` does, or if there are no options or too many.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import macro, plot_options
        >>> env = gym.make("gym_options/GridWorld-v0")
        >>> axes = plot_options(env, [macro([1, 1], name="east"), macro([2, 2], name="south")])
        >>> [ax.get_title() for ax in axes]
        ['east', 'south']
    """
    env = as_env(env)
    world = map_of(env)
    _check_observations(env)
    inner = without_options(env)
    options = in_numbers(_listed(env, options), inner)
    env_actions = EnvActions(env.unwrapped.action_space, action_names_of(inner))
    stage = None if holding is None else world.stage_holding(holding)
    size = ALONE if len(options) == 1 else MANY
    panels = panels_for(world, len(options), size, axes)
    plots = []
    for option, ax in zip(options, panels, strict=True):
        with _refusing_info(option):
            plots.append(_draw(world, option, stage, env_actions, ax))
    add_legend(plots)
    return panels


def _listed(env: gym.Env, options: Iterable[BaseOption] | None) -> list[BaseOption]:
    if options is None:
        wrapper = option_wrapper_of(env)
        options = () if wrapper is None else wrapper.options
    options = list(options)
    if not 0 < len(options) <= MAX_SHEET:
        raise ValueError(f"a sheet holds 1 to {MAX_SHEET} options, not {len(options)}")
    for option in options:
        if not isinstance(option, BaseOption):
            raise ValueError(f"expected an Option, such as env.options[0], not {option!r}")
    return options


def _check_observations(env: gym.Env) -> None:
    inner = without_options(env)
    is_changed = inner.observation_space is not env.unwrapped.observation_space or any(
        isinstance(wrapper, gym.ObservationWrapper) for wrapper in wrappers_of(inner)
    )
    if is_changed and option_wrapper_of(env) is not None:
        raise ValueError(
            "a wrapper changes the observations that the options see, so they cannot be drawn "
            "cell by cell: put that wrapper outside the OptionWrapper"
        )


def _draw(
    world: GridMap, option: BaseOption, stage: int | None, env_actions: EnvActions, ax: Axes
) -> GridPlot:
    observations = world.mdp.observations
    can_start = _starts(option, observations)
    stop = _stops(option, observations)
    role = np.where(can_start, _STARTS, _STOPS)
    if stop is not None:
        role[~can_start & (stop < 1)] = _GOES_ON
    if stage is None:
        stage = world.stages[np.isin(world.stages, world.scene.stages[can_start]).argmax()]

    plot = GridPlot(world, stage, ax)
    roles = plot.by_cell(role, _STOPS)
    cells = plot.marked_cells(roles.max(axis=1) != _STOPS)
    states = plot.states[cells][roles[cells] != _STOPS]
    _draw_roles(plot, roles.max(axis=1), shows_stops=stop is not None)
    _draw_moves(plot, option, states, env_actions)
    if stop is not None:
        _draw_chances_of_stopping(plot, states, stop[states])
    if option.subgoal is not None:
        _draw_subgoal(plot, states_where(option.subgoal, observations))
    draw_obstacles_and_things(plot)
    set_title(plot, option.name)
    return plot


def _draw_roles(plot: GridPlot, roles: np.ndarray, shows_stops: bool) -> None:
    plot.fill([PAPER, _GOES_ON_COLOUR, _START_COLOUR], roles)
    starts = plot.scene.cells[roles == _STARTS]
    if plot.stride > 1 and len(starts) <= _FEW_STARTS:
        plot.scatter(starts, 0.7, marker="s", color=_START_COLOUR, edgecolors=INK, zorder=2)
    plot.explain(Patch(color=_START_COLOUR, label="can start"))
    if (roles == _GOES_ON).any():
        plot.explain(Patch(color=_GOES_ON_COLOUR, label="only goes on"))
    if shows_stops:
        plot.explain(Patch(facecolor=PAPER, edgecolor=INK, linewidth=0.5, label="stops"))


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


def _draw_moves(
    plot: GridPlot, option: BaseOption, states: np.ndarray, env_actions: EnvActions
) -> None:
    observations = plot.world.mdp.observations
    moves = [
        (state, action, chance)
        for state in states.tolist()
        for action, chance in first_moves(option, observations.of(state), env_actions).items()
    ]
    arrow_states, actions, chances = np.reshape(moves, (-1, 3)).T
    plot.arrows(arrow_states.astype(int), actions.astype(int), chances)


def _draw_chances_of_stopping(plot: GridPlot, states: np.ndarray, chances: np.ndarray) -> None:
    may_stop = chances > 0
    if may_stop.any():
        cells = plot.scene.cells_of(states[may_stop])
        plot.scatter(cells, 0.85 * np.sqrt(chances[may_stop]), facecolors="none", edgecolors=RED)
        plot.explain(legend_mark("chance of stopping (area)", "o", RED, markerfacecolor="none"))


def _draw_subgoal(plot: GridPlot, states: np.ndarray) -> None:
    """The subgoal's cells in any stage, since reaching a key changes the stage."""
    scene = plot.scene
    is_subgoal = np.zeros(len(scene.cells), bool)
    is_subgoal[scene.poses[states] // scene.n_headings] = True
    cells = scene.cells[plot.marked_cells(is_subgoal)]
    if scene.things or plot.stride > 1:
        # A square would hide the thing in the cell, or the many small cells around it.
        plot.scatter(cells, 0.95, facecolors="none", edgecolors=BLUE, linewidths=2, zorder=6)
        plot.explain(legend_mark("subgoal", "o", BLUE, markerfacecolor="none", markeredgewidth=2))
    else:
        plot.scatter(cells, 0.7, marker="s", facecolors=BLUE, edgecolors="white", linewidths=0.5)
        plot.explain(legend_mark("subgoal", "s", BLUE))
