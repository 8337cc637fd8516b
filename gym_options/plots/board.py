"""The values of the moves on a tic-tac-toe board."""

from __future__ import annotations

from functools import partial

import gymnasium as gym
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike

from gym_options.envs.tic_tac_toe import model
from gym_options.envs.tic_tac_toe.env import TicTacToe
from gym_options.envs.tic_tac_toe.rules import positions
from gym_options.interfaces.places import states_in
from gym_options.plots.solutions import Solution, best_actions
from gym_options.plots.style import (
    BLUE,
    INK,
    ORANGE,
    RED,
    VALUE_SHADES,
    axes_or_new,
    closing_figures_on_error,
)
from gym_options.tasks import as_env, option_wrapper_of


@closing_figures_on_error()
def plot_moves(
    env: gym.Env | str,
    agent: Solution,
    observation: ArrayLike | str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw a tic-tac-toe board with the value of each free cell, and a frame around the best moves.

    The shades run from the worst move of the position to the best, so that small differences show:
    against a random opponent every first move nearly always wins, but the corners win most often.

    Args:
        env: tic-tac-toe, with or without options, or its id.
        agent: a plan or a run, whose `q` gives the values.
        observation: the position, as an observation or a label such as "XX./OO./...". By default
            the first of a game.
        ax: where to draw. By default a new figure is made.

    Returns:
        The axes that were drawn on.

    Raises:
        ValueError: if the env is not tic-tac-toe, or the agent is no plan or run.

    Examples:
        >>> from gym_options import TicTacToe, plot_moves, solve
        >>> game = TicTacToe(opponent="minimax")
        >>> ax = plot_moves(game, solve(game), [1, 1, 0, -1, -1, 0, 0, 0, 0])
        >>> [text.get_text() for text in ax.texts[:3]]
        ['X', 'X', '+1.000']
    """
    env = as_env(env)
    game = env.unwrapped
    if not isinstance(game, TicTacToe):
        raise ValueError(f"this plot is for tic-tac-toe, not {type(game).__name__}")
    if not isinstance(agent, Solution):
        raise ValueError(f"plot_moves takes a plan or a run, not {type(agent).__name__}")
    if len(agent.values) != game.nS:
        raise ValueError(f"{agent!r} was not made for tic-tac-toe")
    if observation is None:
        state = int(game.mdp.initial.argmax())
    elif isinstance(observation, str):
        state = int(states_in("the position", observation, game)[0])
    else:
        state = game.observations.state_of(observation)
    wrapper = option_wrapper_of(env)
    cells = list(range(9) if wrapper is None else wrapper.actions.primitives)
    board = positions().boards[state]
    values = np.full(9, -np.inf)
    values[cells] = agent.q[state, : len(cells)]
    values[(board != 0) | positions().over[state]] = -np.inf

    ax = axes_or_new(ax, 4.8, 4.2)
    plays_x = model.plays_x()[state]
    is_level = _shade(ax, values)
    _write_cells(ax, board, values, plays_x)
    for line in (0.5, 1.5):
        ax.axhline(line, color=INK)
        ax.axvline(line, color=INK)
    ax.set(xticks=[], yticks=[])
    title = f"{'X' if plays_x else 'O'} to move" + (": all moves are as good" if is_level else "")
    ax.set_title("the game is over" if positions().over[state] else title, size="medium")
    return ax


def _shade(ax: Axes, values: np.ndarray) -> bool:
    """Shade the moves and frame the best, unless all are as good. Tell whether they are."""
    is_best = best_actions(values)
    is_level = bool((is_best == np.isfinite(values)).all())
    shades = np.ma.masked_invalid(values).reshape(3, 3)
    if is_level:
        ax.imshow(0 * shades, cmap=VALUE_SHADES, vmin=0, vmax=1)
        return is_best.sum() > 1
    image = ax.imshow(shades, cmap=VALUE_SHADES)
    ax.figure.colorbar(image, ax=ax, label="value of the move", shrink=0.8)
    for row, column in np.argwhere(is_best.reshape(3, 3)):
        corner = column - 0.44, row - 0.44
        ax.add_patch(Rectangle(corner, 0.88, 0.88, fill=False, edgecolor=ORANGE, linewidth=3))
    return False


def _write_cells(ax: Axes, board: np.ndarray, values: np.ndarray, plays_x: bool) -> None:
    is_best = best_actions(values)
    for cell, (mark, value) in enumerate(zip(board, values, strict=True)):
        row, column = divmod(cell, 3)
        write = partial(ax.text, column, row, ha="center", va="center_baseline")
        if mark:
            is_x = (mark == 1) == plays_x
            write("X" if is_x else "O", color=BLUE if is_x else RED, size=40)
        elif np.isfinite(value):
            text = f"{value:+.3f}" if round(value, 3) else "0"
            weight = "bold" if is_best[cell] else "normal"
            write(text.replace("-", "−"), color=INK, size=12, weight=weight)
