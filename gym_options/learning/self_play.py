"""Learns tic-tac-toe from games in which one table plays both sides."""

from __future__ import annotations

import contextlib
import random
from functools import cached_property

import gymnasium as gym
import numpy as np

from gym_options.envs.tic_tac_toe import model, rules
from gym_options.envs.tic_tac_toe.env import TicTacToe
from gym_options.learning.cancellation import check_cancellation
from gym_options.learning.episodes import Episodes
from gym_options.learning.runs import ValueRun
from gym_options.mdp.ragged import offsets_of
from gym_options.tasks import as_env, option_wrapper_of, read_gamma
from gym_options.tasks.identity import origin_of
from gym_options.tasks.reading import check_wrappers
from gym_options.validation import as_count, as_probability

# Every line of play must be tried. Of 0.3, 0.5, 0.7 and 1, this share was soonest unbeatable.
_EPSILON = 0.7


class SelfPlayRun(ValueRun):
    """What `self_play` returns: an agent that plays either side of tic-tac-toe.

    `q` holds the value of each move for the player who makes it. `episodes` holds the training
    games, with their results for X.

    Examples:
        >>> from gym_options import self_play
        >>> agent = self_play("TicTacToe", steps=50_000, seed=0)
        >>> agent.predict([1, 1, 0, -1, -1, 0, 0, 0, 0])  # It completes the top row.
        (2, None)
    """

    @cached_property
    def policy(self) -> np.ndarray:  # type: ignore[override]
        """(S,): the best move. Among equals, it is the move that scored most in training.

        Such a move wins soonest, or gives a fallible opponent the most ways to go wrong.
        """
        arrays = self.arrays
        scores = np.zeros(self.q.shape)
        scores[arrays["state"], arrays["action"]] = arrays["score"] / arrays["visits"].clip(min=1)
        return np.where(self.q == self.values[:, None], scores, -np.inf).argmax(axis=1)


def self_play(
    env: gym.Env | str,
    *,
    steps: int,
    seed: int | None = None,
    epsilon: float = _EPSILON,
    resume: SelfPlayRun | None = None,
) -> SelfPlayRun:
    """Learn both sides of tic-tac-toe at once, from games that the agent plays against itself.

    This is Q-learning for a zero-sum game (Littman, 1994). One table plays both sides, and sees
    each position with the mover's marks as +1. A move is worth the opposite of the best reply to
    it. The game has no chance in it, so the step size is 1, and the moves of each game are
    updated from the last to the first. After 200,000 steps the agent cannot be beaten.

    Args:
        env: tic-tac-toe without options, or its id. Its `player` and `opponent` are not used.
        steps: the moves to play, those of both sides counted.
        seed: for the choice of moves.
        epsilon: the chance of exploring, which means making the move that was tried least.
        resume: an earlier result to go on from.

    Returns:
        The agent. It plays either side, can be the env's `opponent`, and can be saved.

    Raises:
        ValueError: if the env is not tic-tac-toe, has options, or has a wrapper that changes the
            game.

    Examples:
        >>> from gym_options import TicTacToe, self_play, solve
        >>> agent = self_play("TicTacToe", steps=200_000, seed=0)
        >>> solve(TicTacToe(opponent=agent, player="random")).start_value  # No play beats it.
        0.0
    """
    env = as_env(env)
    game = env.unwrapped
    if not isinstance(game, TicTacToe):
        raise ValueError(f"self_play learns tic-tac-toe, not {type(game).__name__}")
    if option_wrapper_of(env) is not None:
        raise ValueError("self_play chooses among the 9 cells: give it the env without options")
    if resume is not None and not isinstance(resume, SelfPlayRun):
        raise ValueError(f"resume must be a run of self_play, not {resume!r}")
    check_wrappers(env)
    gamma = read_gamma(env, None)
    taken = 0 if resume is None else resume.steps
    last_step = taken + as_count("steps", steps, minimum=0)
    seed = None if seed is None else as_count("seed", seed, minimum=0)
    chance = random.Random(None if seed is None else f"{seed} {taken}")
    table = _Table(gamma, as_probability("epsilon", epsilon), chance, resume)

    games = [] if resume is None else np.column_stack(resume.episodes).tolist()
    interrupted = True
    with contextlib.suppress(KeyboardInterrupt):
        while taken < last_step:
            check_cancellation()
            moves, position = table.play(last_step - taken)
            taken += len(moves)
            result = table.learn(moves, position)
            if result is not None:
                # X's steps are its own moves, and the last of them is paid the result.
                discounted = result * gamma ** ((len(moves) - 1) // 2)
                games.append((taken, len(moves), result, discounted, True))
        interrupted = False
    return SelfPlayRun(
        learner="self_play",
        observations=game.observations,
        action_space=env.action_space,
        first_primitive=0,
        n_actions=game.nA,
        gamma=gamma,
        steps=taken,
        episodes=Episodes.from_rows(games),
        arrays=table.arrays(),
        interrupted=interrupted,
        origin=origin_of(env),
    )


class _Table:
    """An entry for each legal move. Lists are fast enough here, and need no time to compile."""

    def __init__(
        self, gamma: float, epsilon: float, chance: random.Random, earlier: SelfPlayRun | None
    ) -> None:
        self._gamma = gamma
        self._epsilon = epsilon
        self._chance = chance
        is_legal = rules.successors() >= 0
        self._state, self._action = np.nonzero(is_legal)
        #: The moves of a position are the entries from its offset up to the next.
        self._offsets = offsets_of(is_legal.sum(axis=1)).tolist()
        self._next_position = rules.successors()[is_legal].tolist()
        self._results = model.results().tolist()
        zeros = np.zeros(len(self._state))
        known = {} if earlier is None else earlier.arrays
        self._values = known.get("values", zeros).tolist()
        self._visits = known.get("visits", zeros).astype(int).tolist()
        #: The sum of the results, for the mover, of the games in which each move was made.
        self._score = known.get("score", zeros).tolist()

    def play(self, max_moves: int) -> tuple[list[tuple[int, int]], int]:
        """One game: the position and the entry of each move, and the position that it ends in."""
        offsets = self._offsets
        moves: list[tuple[int, int]] = []
        position = model.EMPTY_BOARD
        while offsets[position] < offsets[position + 1] and len(moves) < max_moves:
            first, end = offsets[position], offsets[position + 1]
            if self._chance.random() < self._epsilon:
                scores = self._visits[first:end]
                wanted = min(scores)
            else:
                scores = self._values[first:end]
                wanted = max(scores)
            move = self._chance.choice([i for i, x in enumerate(scores, first) if x == wanted])
            moves.append((position, move))
            position = self._next_position[move]
        return moves, position

    def learn(self, moves: list[tuple[int, int]], last_position: int) -> int | None:
        """Update the moves of a game. Give its result for X, or None if it was not finished."""
        is_finished = self._offsets[last_position] == self._offsets[last_position + 1]
        result = self._results[last_position]
        target = -result if is_finished else self._target(last_position)
        for position, move in reversed(moves):
            result = -result
            self._values[move] = target
            self._visits[move] += 1
            self._score[move] += result
            target = self._target(position)
        return result if is_finished else None

    def _target(self, position: int) -> float:
        """The value of the move that hands this position to the other player."""
        theirs = max(self._values[self._offsets[position] : self._offsets[position + 1]])
        # A step of the env is a move and its reply, so only a win lies one step further off.
        return -theirs if theirs > 0 else self._gamma * abs(theirs)

    def arrays(self) -> dict[str, np.ndarray]:
        """The table as a `ValueRun` holds it, with a node for each move."""
        return {
            "state": self._state,
            "action": self._action,
            "key": self._action,
            "startable": np.ones(len(self._state), bool),
            "stop": np.ones(len(self._state)),
            "terminal": rules.positions().over,
            "values": np.array(self._values, float),
            "visits": np.array(self._visits),
            "score": np.array(self._score, float),
        }
