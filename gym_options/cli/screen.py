"""The window of `gym-options play`, for our worlds and for any other env that draws pictures."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from gym_options.cli import menu
from gym_options.envs.finite_env import FiniteMDPEnv
from gym_options.interfaces.stack import TransparentWrapper, action_names_of
from gym_options.options.env_actions import EnvActions
from gym_options.rendering.canvas import CaptionPainter
from gym_options.rendering.scenes import Moment
from gym_options.rendering.view import View
from gym_options.rendering.window import Window

#: An option crosses a room in under a second, and a prompt delays no key.
_STEP_FPS = 12
_PROMPT_FPS = 1000
#: A picture that leaves no room for the menu on a laptop's screen goes without it.
_MAX_WIDTH = 1360


class Screen(TransparentWrapper):
    """Shows each primitive step of an env in the "rgb_array" mode, with the menu beside it.

    Attributes:
        entries, n_rows: the menu, and the number of rows that the window has for it.
    """

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        world = env.unwrapped
        #: One of our worlds keeps its own view. For any other env it is kept here.
        self._ours = world if isinstance(world, FiniteMDPEnv) else None
        self.view = View(None) if self._ours is None else self._ours.view
        self.painter = (
            CaptionPainter(lambda _: np.asarray(world.render()))
            if self._ours is None
            else self._ours.painter
        )
        self.window = Window(world.spec.name if world.spec else type(world).__name__)
        self.entries: Sequence[menu.Entry] = ()
        self.n_rows = 0
        self._picture_width = 0
        numbers = EnvActions(env.action_space).numbers
        self._names = dict(zip(numbers, action_names_of(env), strict=True))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self._ours is None:
            self.view.begin_episode(0)
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        if self._ours is None:
            self.view.add_step(self._names[action], float(result[1]), 0)
        self._show(self._moment(), _STEP_FPS)
        return result

    def prompt(self, caption: str, badges: Sequence[tuple[int, str]] = ()) -> None:
        """Show the world as it waits for the player."""
        moment = self._moment()._replace(caption=caption, activity=None, badges=badges)
        self._show(moment, _PROMPT_FPS)

    def entry_at(self, x: float, y: float) -> menu.Entry | None:
        """The entry of the menu under a pixel."""
        row = menu.row_at(y)
        is_on_menu = x >= self._picture_width and 0 <= row < min(len(self.entries), self.n_rows)
        return self.entries[row] if is_on_menu else None

    def close(self) -> None:
        self.window.close()
        self.env.close()

    def _moment(self) -> Moment:
        return self.view.moment(0 if self._ours is None else self._ours.s)

    def _show(self, moment: Moment, fps: float) -> None:
        if self.window.is_closed:
            return
        frame = self.painter.draw(moment)
        self._picture_width = frame.shape[1]
        if self.n_rows and self._picture_width + menu.WIDTH <= _MAX_WIDTH:
            frame = menu.with_menu(frame, self.entries, self.n_rows)
        self.window.show(frame, fps)
