"""The MDP of playing against a fixed opponent: one step is a move and its reply."""

from __future__ import annotations

from functools import cache, lru_cache

import numpy as np
from gymnasium import spaces

from gym_options.envs.tic_tac_toe import tactics
from gym_options.envs.tic_tac_toe.opponents import policy_of, with_errors
from gym_options.envs.tic_tac_toe.rules import positions, successors, winner
from gym_options.interfaces.predictors import Agent
from gym_options.mdp import FiniteMDP
from gym_options.mdp.observations import ListedObservations, Observations
from gym_options.mdp.outcomes import Outcomes, assemble

CHANCE_OF_X = {"x": 1.0, "o": 0.0, "random": 0.5}
EMPTY_BOARD = 0
_ROWS = ("top", "middle", "bottom")
_COLUMNS = (" left", "", " right")
_CELL_NAMES = [row + column for row in _ROWS for column in _COLUMNS]


@cache
def encoding(observation: str) -> Observations:
    boards = positions().boards
    if observation == "index":
        return Observations(len(boards))
    return ListedObservations(boards, spaces.Box(-1, 1, (9,), np.int8))


@cache
def results() -> np.ndarray:
    """For each position, what the agent has won: 1, 0 or −1."""
    return winner(positions().boards)


@cache
def from_other_side() -> np.ndarray:
    """For each final position, the same one as the other player sees it."""
    return positions().index_of(-positions().boards)


@cache
def plays_x() -> np.ndarray:
    """For each position, whether the agent's marks are the Xs."""
    # Equal counts mean that X is to move, unless the last move was the agent's and it won.
    lead = positions().boards.sum(axis=1)
    return (lead == 1) | ((lead == 0) & (results() != 1))


@cache
def labels() -> tuple[str, ...]:
    """Each position as its three rows, such as "X.O/.X./...". A final one has two states."""
    boards = positions().boards
    marks = np.array(list(".XO"))[np.where(plays_x()[:, None], boards, -boards)]
    return tuple("{}{}{}/{}{}{}/{}{}{}".format(*row) for row in marks.tolist())


@lru_cache(maxsize=16)
def named_mdp(player: str, opponent: str, error_rate: float, observation: str) -> FiniteMDP:
    return game_mdp(player, opponent, error_rate, observation)


def game_mdp(player: str, opponent: str | Agent, error_rate: float, observation: str) -> FiniteMDP:
    over = positions().over
    free = tactics.free()
    after = successors()
    replies = with_errors(policy_of(opponent, encoding(observation)), free, error_rate)

    # A row is a position and a cell. There are three kinds of outcome.
    legal = np.flatnonzero(free)
    theirs = after.ravel()[legal]
    # The opponent replies.
    move, reply = np.nonzero(replies[theirs])
    # The move ends the game.
    is_last = over[theirs]
    # The cell is taken.
    illegal = np.flatnonzero(~free & ~over[:, None])

    rows = np.concatenate([legal[move], legal[is_last], illegal])
    reached = np.concatenate(
        [after[theirs[move], reply], from_other_side()[theirs[is_last]], illegal // 9]
    )
    chance = np.ones(len(rows))
    chance[: len(move)] = replies[theirs[move], reply]
    is_illegal = np.arange(len(rows)) >= len(rows) - len(illegal)

    initial = np.zeros(len(over))
    initial[EMPTY_BOARD] = CHANCE_OF_X[player]
    initial[after[EMPTY_BOARD]] = (1 - CHANCE_OF_X[player]) * replies[EMPTY_BOARD]
    arrays = assemble(
        free.shape,
        rows,
        Outcomes(chance, reached, np.where(is_illegal, -1.0, results()[reached]), is_illegal),
        initial=initial,
        terminal=over,
        mask=free,
        name_row=lambda state, action: f"the reply to cell {action} in position {state}",
    )
    return FiniteMDP(
        *arrays, observations=encoding(observation), labels=labels(), action_names=_CELL_NAMES
    )
