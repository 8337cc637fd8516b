"""Tic-tac-toe against an opponent, as an env."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from gym_options.envs.drawn import PICTURE_MODES
from gym_options.envs.finite_env import FiniteMDPEnv
from gym_options.envs.tic_tac_toe import model, opponents, tactics
from gym_options.envs.tic_tac_toe.rules import LINES, positions, successors
from gym_options.interfaces.games import Game
from gym_options.interfaces.predictors import Agent, PolicyTable
from gym_options.mdp import FiniteMDP
from gym_options.rendering.scenes import Moment, Painter
from gym_options.validation import as_probability, check_choice


class TicTacToe(FiniteMDPEnv, Game):
    """Tic-tac-toe against an opponent, as ``gym.make("gym_options/TicTacToe-v0")`` makes it.

    Actions are the cells 0 to 8, row by row, and a step is the agent's move and the reply. A win
    pays 1, a draw 0 and a loss −1. A move on a taken cell loses, and sets ``info["illegal_move"]``.
    The label of a position is its three rows, such as ``"X.O/.X./..."``.

    A position's *key* reads the board as a base-3 number: cell i is digit i, with 1 for the agent
    and 2 for the opponent. Its state is the rank of that key among all the positions in which the
    agent is to move or the game is over. So states are the same for either side and any opponent.

    Args:
        player: "x", who moves first, "o", or "random" for either in each episode.
        opponent: "random", "minimax", "rules" (Newell and Simon's), a plan, a run, a function, or
            a model with SB3's `predict`. A function or a model is asked at each move, and sees its
            own marks as +1. A function gives a cell or ``{cell: probability}``. A model that picks
            a taken cell plays a random free one, and a recurrent model remembers no earlier move.
            The attribute `opponent` can be set between moves.
        error_rate: the chance that the opponent plays a random free cell instead.
        observation: "board", with +1 for the agent's marks, or the position's "index".
        gamma: the discount that wrappers, planners and learners take by default.
        render_mode: None, "human", "rgb_array", "rgb_array_list" or "ansi".

    Raises:
        ValueError: if an argument is none of its choices, or the opponent chooses among options.

    Examples:
        >>> from gym_options import TicTacToe
        >>> game = TicTacToe(opponent="minimax")
        >>> _ = game.reset()
        >>> game.step(0)[0].tolist()  # The centre is the only safe reply to a corner.
        [1, 0, 0, 0, -1, 0, 0, 0, 0]
    """

    metadata: dict[str, Any] = {"render_modes": PICTURE_MODES, "render_fps": 1.5}  # noqa: RUF012
    model_may_change = True

    def __init__(
        self,
        player: str = "x",
        opponent: str | Agent = "random",
        error_rate: float = 0.0,
        observation: str = "board",
        gamma: float = 1.0,
        render_mode: str | None = None,
    ) -> None:
        player = player.lower() if isinstance(player, str) else player
        check_choice("player", player, model.CHANCE_OF_X)
        check_choice("observation", observation, ("board", "index"))
        self._player = player
        self._observation = observation
        self._error_rate = as_probability("error_rate", error_rate)
        self._first_state = model.EMPTY_BOARD
        super().__init__(self._adopt_opponent(opponent), gamma, render_mode)

    def _adopt_opponent(self, opponent: str | Agent) -> FiniteMDP:
        """Keep the opponent, and give the model that `step` uses against it."""
        opponents.check_opponent(opponent)
        self._opponent = opponent
        self.follows_its_model = isinstance(opponent, (str, PolicyTable))
        if isinstance(opponent, PolicyTable):
            return model.game_mdp(self._player, opponent, self._error_rate, self._observation)
        # Against a function or model, only this table's masks and observations are used.
        name = opponent if isinstance(opponent, str) else "random"
        return model.named_mdp(self._player, name, self._error_rate, self._observation)

    @property
    def opponent(self) -> str | Agent:
        """Who replies to the agent. It can be set between moves."""
        return self._opponent

    @opponent.setter
    def opponent(self, opponent: str | Agent) -> None:
        self.set_model(self._adopt_opponent(opponent))

    @property
    def mdp(self) -> FiniteMDP:
        """Against a function or model, a fresh snapshot of how it plays now."""
        if self.follows_its_model:
            return self._mdp
        return model.game_mdp(self._player, self._opponent, self._error_rate, self._observation)

    def mdp_against(self, opponent: str) -> FiniteMDP:
        """The model of the agent's side against a named opponent who makes no errors."""
        return model.named_mdp(self._player, opponent, 0.0, self._observation)

    @property
    def open_mdp(self) -> FiniteMDP:
        """The model of playing either side against the random opponent."""
        return model.named_mdp("random", "random", 0.0, self._observation)

    def states_labelled(self, label: object) -> np.ndarray | None:
        """A label is the three rows, as in "X.O/.X./...". Either side can see a final position."""
        states = super().states_labelled(label.upper() if isinstance(label, str) else label)
        if states is None or not positions().over[states].all():
            return states
        return np.union1d(states, model.from_other_side()[states])

    @property
    def shared_dynamics(self) -> str:
        """Options hold for either side, and against any opponent."""
        return "tic-tac-toe"

    def __deepcopy__(self, memo: dict[int, Any]) -> TicTacToe:
        # Copies play the same opponent, which may be learning.
        memo[id(self._opponent)] = self._opponent
        twin = object.__new__(type(self))
        memo[id(self)] = twin
        twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def _draw_start(self) -> int:
        if self.follows_its_model:
            state = super()._draw_start()
        elif self.np_random.random() < model.CHANCE_OF_X[self._player]:
            state = model.EMPTY_BOARD
        else:
            state = self._after_reply(model.EMPTY_BOARD)
        self._first_state = state
        return state

    def chosen_start(self, options: dict[str, Any]) -> int:
        """The position that the options of `reset` ask for."""
        self._first_state = super().chosen_start(options)
        return self._first_state

    def _usual_start(self) -> int:
        return model.EMPTY_BOARD

    def _live_outcome(self, action: int) -> tuple[int, float, bool]:
        over = positions().over
        theirs = int(successors()[self.s, action])  # The position as the opponent then sees it.
        if theirs < 0:
            return self.s, 0.0 if over[self.s] else -1.0, True
        state = int(model.from_other_side()[theirs]) if over[theirs] else self._after_reply(theirs)
        return state, float(model.results()[state]), bool(over[state])

    def _after_reply(self, position: int) -> int:
        assert not isinstance(self._opponent, str)
        chances = opponents.reply(self._opponent, position, self._mdp.observations)
        chances = opponents.with_errors(chances, tactics.free()[position], self._error_rate)
        return int(successors()[position, self.np_random.choice(9, p=chances)])

    def _plays_x(self) -> bool:
        return bool(positions().boards[self._first_state].sum() == 0)

    def _make_painter(self) -> Painter:
        from gym_options.rendering.board import BoardPainter

        return BoardPainter(positions().boards, LINES, self._plays_x)

    def _text(self, moment: Moment) -> str:
        marks = np.array(list(".XO" if self._plays_x() else ".OX"))
        return "\n".join(map(" ".join, marks[positions().boards[moment.state]].reshape(3, 3)))
