"""The Gymnasium env of Pinball."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from gym_options.envs.drawn import PICTURE_MODES, DrawnWorld
from gym_options.envs.pinball.board import WALL, make_board
from gym_options.envs.pinball.geometry import cell_centres
from gym_options.envs.pinball.physics import ACTION_NAMES, TOP_SPEED, step_ball
from gym_options.rendering.scenes import Moment, Painter, PinballScene
from gym_options.rendering.view import PathView
from gym_options.validation import as_index, as_probability, check_choice

_N_ACTIONS = len(ACTION_NAMES)
# A character is about twice as tall as it is wide.
_TEXT_COLUMNS = 64
_TEXT_ROWS = 32


class Pinball(DrawnWorld):
    """Steer a ball between polygons to a target (Konidaris and Barto, 2009).

    The observation is (x, y, vx, vy) in the unit square, with y growing downward. The actions are
    a thrust right, down, left or up, which pays −5, and coasting, which pays −1. Reaching the
    target pays 10,000 and ends the episode.

    A step applies the thrust, and clips each velocity to ±1. The ball then moves in 20 substeps,
    each of its velocity × its radius / 20, and bounces elastically. A bounce in the last substep
    adds one more substep. Last, drag multiplies the velocity by 0.995.

    ``reset(options={"state": (x, y, vx, vy)})`` chooses where an episode begins. `state` is the
    current state in float64.

    Args:
        layout: "easy", "hard", or a list of polygons, each a list of points (x, y) in the unit
            square. Polygons can be concave, and can overlap. A wall 0.01 thick is added.
        start: a point, or up to 1,000 points from which each episode draws one. By default
            (0.2, 0.9) in the easy layout and (0.055, 0.95) in the hard one.
        target: the target's centre. By default (0.9, 0.2) in the easy layout and (0.5, 0.06) in
            the hard one.
        ball_radius: from 0.001 to 0.25. By default 0.02, and 0.015 in the hard layout.
        target_radius: from 0.001 to 0.25. By default 0.04.
        gamma: the discount that wrappers and agents take by default.
        render_mode: None, "human", "rgb_array", "rgb_array_list" or "ansi".

    Raises:
        ValueError: if a polygon is malformed or covers the start or the target, or the layout has
            over 10,000 edges.

    Examples:
        >>> import gymnasium as gym
        >>> import gym_options
        >>> env = gym.make("gym_options/Pinball-v0", layout=[], start=(0.5, 0.5), target=(0.9, 0.9))
        >>> _ = env.reset()
        >>> env.step(0)[:2]
        (array([0.504, 0.5  , 0.199, 0.   ], dtype=float32), -5.0)
    """

    metadata: dict[str, Any] = {"render_modes": PICTURE_MODES, "render_fps": 25}  # noqa: RUF012

    def __init__(
        self,
        layout: str | Iterable[ArrayLike] = "easy",
        *,
        start: ArrayLike | None = None,
        target: ArrayLike | None = None,
        ball_radius: float | None = None,
        target_radius: float | None = None,
        gamma: float = 0.997,
        render_mode: str | None = None,
    ) -> None:
        check_choice("render_mode", render_mode, (None, *PICTURE_MODES))
        self.gamma = as_probability("gamma", gamma)
        self.render_mode = render_mode
        self.metadata = dict(self.metadata)
        self.board = make_board(
            layout, start=start, target=target, ball_radius=ball_radius, target_radius=target_radius
        )
        low = np.array([0, 0, -TOP_SPEED, -TOP_SPEED], np.float32)
        high = np.array([1, 1, TOP_SPEED, TOP_SPEED], np.float32)
        self.observation_space = gym.spaces.Box(low, high)
        self.action_space = gym.spaces.Discrete(_N_ACTIONS)
        self.view = PathView()
        self._ball: np.ndarray | None = None

    @property
    def action_names(self) -> tuple[str, ...]:
        """Right, down, left, up and coast."""
        return ACTION_NAMES

    @property
    def state(self) -> np.ndarray:
        """A copy of (x, y, vx, vy) in float64, which the observation rounds to float32."""
        if self._ball is None:
            raise gym.error.ResetNeeded("call reset() first")
        return self._ball.copy()

    def action_masks(self) -> np.ndarray:
        """All ones, for agents such as MaskablePPO that insist on a mask."""
        return np.ones(_N_ACTIONS, np.int8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Begin at rest at a start, or in ``options["state"]``."""
        super().reset(seed=seed)
        if options:
            self._ball = self.chosen_start(options)
        else:
            self._ball = np.zeros(4)
            self._ball[:2] = self.board.draw_start(self.np_random)
        if self.render_mode is not None:
            self.view.begin_episode(self._current_state())
            self._present()
        return self._ball.astype(np.float32), {}

    def chosen_start(self, options: dict[str, Any]) -> np.ndarray:
        """The state that the options of `reset` ask for."""
        if set(options) != {"state"}:
            raise ValueError(f"reset() does not know the options {sorted(options)}")
        return self.board.state_from(options["state"])

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Thrust or coast for one step. At the target the ball stays, and earns nothing more."""
        ball = self._ball
        if ball is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        action = as_index("action", action, _N_ACTIONS)
        reward, terminated = step_ball(self.board.course, ball, action)
        if self.render_mode is not None:
            self.view.add_step(ACTION_NAMES[action], reward, self._current_state())
            self._present()
        return ball.astype(np.float32), reward, terminated, False, {}

    def _current_state(self) -> list[float]:
        return self.state.tolist()

    def _usual_start(self) -> list[float]:
        return [*self.board.starts[0].tolist(), 0.0, 0.0]

    def _make_painter(self) -> Painter:
        from gym_options.rendering.pinball import PinballPainter

        board = self.board
        return PinballPainter(
            PinballScene(
                board.polygons,
                WALL,
                board.starts,
                board.target,
                board.ball_radius,
                board.target_radius,
            )
        )

    def _text(self, moment: Moment) -> str:
        centres = cell_centres(_TEXT_COLUMNS, _TEXT_ROWS)
        is_covered = self.board.covers(centres.reshape(-1, 2)).reshape(_TEXT_ROWS, _TEXT_COLUMNS)
        symbols = np.where(is_covered, "#", " ")
        symbols[[0, -1], :] = symbols[:, [0, -1]] = "#"
        marks = [(state, ".") for state in moment.trail]
        for place, symbol in [*marks, (self.board.target, "G"), (moment.state, "@")]:
            row = min(int(place[1] * _TEXT_ROWS), _TEXT_ROWS - 1)
            column = min(int(place[0] * _TEXT_COLUMNS), _TEXT_COLUMNS - 1)
            symbols[row, column] = symbol
        return "\n".join("".join(row) for row in symbols.tolist())
