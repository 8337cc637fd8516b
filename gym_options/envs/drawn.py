"""The render modes, for every world that has them."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import gymnasium as gym
import numpy as np

from gym_options.displays import DisplayedEnv, SummaryTable, html_picture
from gym_options.interfaces.worlds import World
from gym_options.options import BaseOption
from gym_options.rendering.scenes import Moment, Painter, State
from gym_options.rendering.view import View

PICTURE_MODES = ["human", "rgb_array", "rgb_array_list", "ansi"]


class DrawnWorld(World, DisplayedEnv):
    """A world that renders what its `view` holds.

    A subclass gives the text and the painter. While it has a render mode, it tells the view of each
    reset and step, and then calls `_present`.
    """

    view: View

    @abstractmethod
    def _current_state(self) -> State:
        """The state, or `ResetNeeded` before the first reset."""

    @abstractmethod
    def _usual_start(self) -> State:
        """A state in which an episode can begin, chosen without any random draw."""

    @abstractmethod
    def _text(self, moment: Moment) -> str:
        """The picture of the "ansi" mode."""

    def _make_painter(self) -> Painter:
        raise ValueError(f"{type(self).__name__} has no pictures: give it draw=")

    def show_option(self, option: BaseOption | None) -> None:
        """Name the option that the next steps belong to. None stands for a primitive."""
        self.view.begin_action(option)

    def render(self) -> Any:
        """Text, a frame, the frames since the last call, or None, by the render mode."""
        if self.render_mode is None:
            gym.logger.warn(
                "render() needs a render_mode, such as gym.make(id, render_mode='ansi')"
            )
        elif self.render_mode in ("ansi", "rgb_array"):
            return self.picture_of(self.view.moment(self._current_state()))
        elif self.render_mode == "rgb_array_list":
            frames = self.view.frames
            self.view.frames = []
            return frames
        elif self.view.window is None:
            self._present()
        else:
            self.view.window.wait(0)
        return None

    def picture_of(self, moment: Moment) -> str | np.ndarray:
        """A moment of any episode, as text in the "ansi" mode and otherwise as a frame."""
        if self.render_mode != "ansi":
            return self.painter.draw(moment)
        status = f"step {moment.steps} | return {moment.total_reward:.4g} | {moment.caption}"
        return f"{self._text(moment)}\n{status}\n"

    def still(self, state: State, steps: int, total_reward: float) -> str | np.ndarray:
        """What `render` would give in some other episode."""
        return self.picture_of(Moment(state, steps, total_reward, "", None, [state]))

    @property
    def painter(self) -> Painter:
        """What draws the frames. It is made when it is first needed."""
        return self.view.painter(self._make_painter)

    @property
    def window_closed(self) -> bool:
        """Whether the user has closed the window, or there was no display to open one on."""
        return self.view.window is not None and self.view.window.is_closed

    def close(self) -> None:
        """Close the window, if there is one."""
        self.view.close()

    def _repr_html_(self) -> str:
        from gym_options.rendering.canvas import BAR_HEIGHT

        try:
            state = self._current_state()
        except gym.error.ResetNeeded:
            state = self._usual_start()
        # The bar is cut off, since steps and rewards are counted only in a render mode.
        frame = self.painter.draw(Moment(state, 0, 0.0, "", None, [state]))[BAR_HEIGHT:]
        row = self.observation_space, ", ".join(map(str, self.action_names)), self.gamma
        table = SummaryTable(self._title, ("observations", "actions", "γ"), [row])
        return html_picture(frame, self._title) + table._repr_html_()

    @property
    def _title(self) -> str:
        return self.spec.name if self.spec else type(self).__name__

    def _frame(self) -> np.ndarray:
        return self.painter.draw(self.view.moment(self._current_state()))

    def _present(self) -> None:
        if self.render_mode == "rgb_array_list":
            self.view.frames.append(self._frame())
        elif self.render_mode == "human":
            self.view.show(self._title, self._frame, self.metadata["render_fps"])
