"""Options for tic-tac-toe. They hold against any opponent, and for either side."""

from __future__ import annotations

from functools import cache

import gymnasium as gym
import numpy as np

from gym_options.envs.tic_tac_toe import tactics
from gym_options.envs.tic_tac_toe.env import TicTacToe
from gym_options.envs.tic_tac_toe.model import encoding, results
from gym_options.envs.tic_tac_toe.rules import LINES, positions, successors
from gym_options.options import Option
from gym_options.options.regions import region_option
from gym_options.tasks import as_env

_LINE_NAMES = (
    *("top row", "middle row", "bottom row"),
    *("left column", "middle column", "right column"),
    *("diagonal", "antidiagonal"),
)


def tic_tac_toe_options(env: gym.Env | str) -> list[Option]:
    """The tactics of tic-tac-toe as options. They hold against any opponent, and for either side.

    Args:
        env: tic-tac-toe or its id.

    Returns:
        Six tactics of one move, "fork and win", an option that completes each of the eight lines,
        and "play safe", which never loses.

    Raises:
        ValueError: if the env is not tic-tac-toe.

    Examples:
        >>> from gym_options import tic_tac_toe_options
        >>> [option.name for option in tic_tac_toe_options("gym_options/TicTacToe-v0")[:4]]
        ['win', 'block', 'fork', 'block a fork']
    """
    game = as_env(env).unwrapped
    if not isinstance(game, TicTacToe):
        raise ValueError(f"tic_tac_toe_options needs tic-tac-toe, not {type(game).__name__}")
    is_numbered = isinstance(game.observation_space, gym.spaces.Discrete)
    return list(_options("index" if is_numbered else "board"))


@cache
def _options(observation: str) -> tuple[Option, ...]:
    boards, over, _ = positions()
    nowhere = np.zeros(len(boards), bool)

    def option(
        name: str,
        moves: np.ndarray,
        starts: np.ndarray | None = None,
        goes_on: np.ndarray = nowhere,
        subgoal: np.ndarray | None = None,
    ) -> Option:
        """Play one of `moves` at random. Without any it can neither start nor go on."""
        states = np.flatnonzero(moves.any(axis=1))
        return region_option(
            name,
            encoding(observation),
            states,
            tactics.uniform_over(moves[states]),
            goes_on=goes_on[states],
            starts=None if starts is None else starts[states],
            subgoal=None if subgoal is None else np.flatnonzero(subgoal),
        )

    wins = tactics.wins()
    can_win = np.asarray(wins.any(axis=1))
    # A fork wins only if it leaves the opponent no win of their own.
    sure_forks = tactics.forks() & ~can_win[successors()]
    lines = [
        option(
            f"complete {name}",
            tactics.free_among(line.tolist()) & (boards[:, line] >= 0).all(axis=1, keepdims=True),
            goes_on=~nowhere,
            subgoal=(boards[:, line] == 1).all(axis=1),
        )
        for name, line in zip(_LINE_NAMES, LINES, strict=True)
    ]
    is_safe = tactics.move_values().max(axis=1, keepdims=True) >= 0
    return (
        option("win", wins, subgoal=results() == 1),
        option("block", tactics.blocks()),
        option("fork", tactics.forks()),
        option("block a fork", tactics.fork_blocks()),
        option("centre", tactics.free_among(tactics.CENTRE)),
        option("corner", tactics.free_among(tactics.CORNERS)),
        option(
            "fork and win",
            tactics.first_of(wins, sure_forks),
            starts=~can_win,
            goes_on=can_win,
            subgoal=results() == 1,
        ),
        *lines,
        option(
            "play safe",
            tactics.minimax() & is_safe,
            goes_on=~nowhere,
            subgoal=over & (results() >= 0),
        ),
    )
