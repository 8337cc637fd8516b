"""Opponents, as probabilities over the cells in the positions where they move."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from gym_options.envs.tic_tac_toe import tactics
from gym_options.envs.tic_tac_toe.rules import positions
from gym_options.interfaces.predictors import Agent, PolicyTable, Predictor, action_count, ask
from gym_options.introspection import tabulating
from gym_options.mdp.observations import Observations
from gym_options.validation import NoModelError, as_distributions, as_index, check_choice

NAMED: dict[str, Callable[[], np.ndarray]] = {
    "random": tactics.free,
    "minimax": tactics.minimax,
    "rules": tactics.newell_simon,
}
# So many positions are asked twice, to catch randomness that comes from no generator we can see.
_REPEATED_CALLS = 50


def check_opponent(opponent: object) -> None:
    if not callable(opponent) and not isinstance(opponent, Predictor):
        check_choice("opponent, if no function or model,", opponent, NAMED)
    n_actions = action_count(opponent) or 9
    if n_actions != 9:
        raise ValueError(
            f"the opponent must choose among the 9 cells, not {n_actions} actions: "
            "train it without options"
        )
    if isinstance(opponent, PolicyTable) and opponent.policy.shape != positions().over.shape:
        raise ValueError(f"the opponent {opponent!r} was not made for tic-tac-toe")


def with_errors(chances: np.ndarray, free: np.ndarray, error_rate: float) -> np.ndarray:
    at_random = free / np.maximum(free.sum(axis=-1, keepdims=True), 1)
    return (1 - error_rate) * chances + error_rate * at_random


def reply(opponent: Agent, position: int, observations: Observations) -> np.ndarray:
    """Ask a function or model, which sees the position with its own marks as +1."""
    free = tactics.free()[position]
    answer = ask(opponent, observations.of(position), free.copy())
    chances = np.zeros(9)
    if isinstance(answer, Mapping):
        for cell, chance in answer.items():
            chances[as_index("the opponent's move", cell, 9)] = chance
        answer = chances
    if np.shape(answer) == (9,):
        chances = as_distributions("the opponent's probabilities", answer)
    else:
        chances[as_index("the opponent's move", answer, 9)] = 1
    if not chances[~free].any():
        return chances
    if isinstance(opponent, Predictor):
        # A model without masks does this all the time while it learns.
        return free / free.sum()
    board = positions().boards[position].tolist()
    raise ValueError(f"the opponent plays the taken cell {(chances * ~free).argmax()} on {board}")


def policy_of(opponent: str | Agent, observations: Observations) -> np.ndarray:
    """An opponent's probabilities in every position."""
    if isinstance(opponent, str):
        return tactics.uniform_over(NAMED[opponent]())
    if isinstance(opponent, PolicyTable):
        chosen = (opponent.policy[:, None] == np.arange(9)) & tactics.free()
        return tactics.uniform_over(tactics.first_of(chosen, tactics.free()))
    live = np.flatnonzero(~positions().over).tolist()
    chances = np.zeros(tactics.free().shape)
    with tabulating(opponent, "the opponent"):
        chances[live] = [reply(opponent, position, observations) for position in live]
    for position in live[:_REPEATED_CALLS]:
        if not np.array_equal(reply(opponent, position, observations), chances[position]):
            raise NoModelError(
                "the opponent gives two answers in one position, so it has no model: "
                "have it return {cell: probability} in place of drawing at random"
            )
    return chances
