"""The Gymnasium env of any finite MDP."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Hashable
from operator import index
from typing import Any

import gymnasium as gym
import numpy as np

from gym_options.mdp import FiniteMDP
from gym_options.mdp.ragged import row_views
from gym_options.options import Option
from gym_options.options.starts import StartIndex
from gym_options.rendering.scenes import Moment, Painter
from gym_options.rendering.view import View
from gym_options.validation import as_index, as_probability, check_choice
from gym_options.wrappers.masks import MaskRule, MaskTable, Terms

PICTURE_MODES = ["human", "rgb_array", "rgb_array_list", "ansi"]
_DRAWS_AT_ONCE = 256

StepResult = tuple[Any, float, bool, bool, dict[str, Any]]


class FiniteMDPEnv(gym.Env):
    """Samples a `FiniteMDP`. ``reset(options={"state": s})`` chooses where an episode begins.

    If the model masks any action, `info` holds `action_mask` and `illegal_move`. As in
    Gymnasium's toy-text envs, `s` is the current state and `P` the model.
    """

    metadata: dict[str, Any] = {"render_modes": ["ansi"], "render_fps": 8}  # noqa: RUF012

    #: Whether outcomes come from `_live_outcome`, because the model does not hold for long.
    can_change = False

    def __init__(self, mdp: FiniteMDP, gamma: float = 0.99, render_mode: str | None = None) -> None:
        if not isinstance(mdp, FiniteMDP):
            raise ValueError(f"mdp must be a FiniteMDP, not {type(mdp).__name__}")
        check_choice("render_mode", render_mode, (None, *self.metadata["render_modes"]))
        self.gamma = as_probability("gamma", gamma)
        self.render_mode = render_mode
        self.metadata = dict(self.metadata)
        self.observation_space = mdp.observations.space()
        self.action_space = gym.spaces.Discrete(mdp.n_actions)
        self.nS, self.nA = mdp.n_states, mdp.n_actions
        self.s: Any = None
        self.observations = mdp.observations
        self.view = View(mdp.observations)
        self._draws: list[float] = []
        self._use(mdp)

    def _use(self, mdp: FiniteMDP) -> None:
        self._mdp = mdp
        self.allows_every_action = bool(mdp.available.all())
        self._is_bare = (
            self.allows_every_action and mdp.observations.is_index and not mdp.reward_noise
        )
        self._masks = row_views(mdp.available.view(np.int8))
        self._every_action = np.ones(mdp.n_actions, np.int8)
        # Indexing a memoryview gives Python numbers, several times faster than an array does.
        arrays = mdp.offsets, mdp.cumulative, *mdp.outcomes[1:]
        self._tables: tuple[Any, ...] = tuple(array.data for array in arrays)
        self._available: Any = mdp.available.ravel().data
        self._starts: tuple[Any, ...] = tuple(array.data for array in mdp.starts)

    @property
    def mdp(self) -> FiniteMDP:
        return self._mdp

    @property
    def P(self) -> dict[int, dict[int, list[tuple[float, int, float, bool]]]]:
        from gym_options.mdp.toy_text import write_table

        mdp = self.mdp
        return mdp.cached("P", lambda: write_table(mdp))

    @property
    def initial_state_distrib(self) -> np.ndarray:
        return self.mdp.initial

    @property
    def action_names(self) -> tuple[Hashable, ...]:
        return self._mdp.action_names

    @property
    def action_mask(self) -> MaskTable:
        """The mask as a function of the observation."""
        return MaskTable(self._mdp)

    def action_masks(self) -> np.ndarray:
        """Which actions are available now, as int8."""
        return self._masks[self._current_state()].copy()

    def agent_terms(self) -> Terms:
        inner = None if self.allows_every_action else self.action_mask
        rule = MaskRule(tuple(range(self.nA)), inner, StartIndex([Option(0, 1.0)] * self.nA, None))
        return Terms(self.gamma, False, inner is not None, rule, str(self))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            super().reset(seed=seed)
            self._draws = []
        self.s = state = self.chosen_start(options) if options else self._draw_start()
        if self.render_mode is not None:
            self.view.begin_episode(state)
            self._present()
        info = {} if self.allows_every_action else {"action_mask": self._masks[state].copy()}
        return self.observations.of(state), info

    def chosen_start(self, options: dict[str, Any]) -> int:
        """The state that the options of `reset` ask for."""
        if set(options) != {"state"}:
            raise ValueError(f"reset() does not know the options {sorted(options)}")
        state = as_index("state", options["state"], self.nS)
        if self._mdp.terminal[state]:
            raise ValueError(f"an episode cannot start in state {state}, which is terminal")
        return state

    def _draw_start(self) -> int:
        states, cumulative = self._starts
        if len(states) == 1:
            return states[0]
        draw = (self._draws or self._refill()).pop()
        return states[bisect_right(cumulative, draw, 0, len(states) - 1)]

    @property
    def np_random(self) -> np.random.Generator:
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random, self._np_random_seed, self._draws = generator, -1, []

    def _refill(self) -> list[float]:
        self._draws = self.np_random.random(_DRAWS_AT_ONCE).tolist()
        return self._draws

    def step(self, action: Any) -> StepResult:
        try:
            action = index(action)
            row = self.s * self.nA + action
        except TypeError:
            self._current_state()
            action = as_index("action", action, self.nA)
        if not 0 <= action < self.nA:
            as_index("action", action, self.nA)
        offsets, cumulative, next_states, rewards, ends = self._tables
        outcome, last = offsets[row], offsets[row + 1] - 1
        if outcome != last:
            if outcome > last:
                row = self.s * self.nA + self.np_random.choice(self._masks[self.s].nonzero()[0])
                outcome, last = offsets[row], offsets[row + 1] - 1
            outcome = bisect_right(cumulative, (self._draws or self._refill()).pop(), outcome, last)
        if self._is_bare and self.render_mode is None:
            self.s = state = next_states[outcome]
            return state, rewards[outcome], ends[outcome], False, {}
        if self.can_change:
            state, reward, terminated = self._live_outcome(action)
        else:
            state, reward, terminated = next_states[outcome], rewards[outcome], ends[outcome]
        mdp, before = self._mdp, self.s
        if mdp.reward_noise and not mdp.terminal[before]:
            reward += mdp.reward_noise * self.np_random.standard_normal()
        self.s = state
        if self.render_mode is not None:
            self.view.add_step(str(mdp.action_names[action]), reward, state)
            self._present()
        if self.allows_every_action:
            return self.observations.of(state), reward, terminated, False, {}
        mask = self._every_action if terminated else self._masks[state]
        info = {
            "action_mask": mask.copy(),
            "illegal_move": not self._available[before * self.nA + action],
        }
        return self.observations.of(state), reward, terminated, False, info

    def _live_outcome(self, action: int) -> tuple[int, float, bool]:
        raise NotImplementedError

    def _current_state(self) -> int:
        if self.s is None:
            raise gym.error.ResetNeeded("call reset() first")
        return self.s

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn(
                "render() needs a render_mode, such as gym.make(id, render_mode='ansi')"
            )
        elif self.render_mode == "ansi":
            return self._report(self.view.moment(self._current_state()))
        elif self.render_mode == "rgb_array_list":
            frames, self.view.frames = self.view.frames, []
            return frames
        elif self.render_mode == "rgb_array":
            return self._frame()
        elif self.view.window is None:
            self._present()
        else:
            self.view.window.wait(0)
        return None

    def still(self, state: int, steps: int, total_reward: float) -> Any:
        """What `render` would give in some other episode."""
        moment = Moment(state, steps, total_reward, "", None, [state])
        return self._report(moment) if self.render_mode == "ansi" else self.painter.draw(moment)

    @property
    def painter(self) -> Painter:
        return self.view.painter(self._make_painter)

    @property
    def window_closed(self) -> bool:
        """Whether the user has closed the window, or there was no display to open one on."""
        return self.view.window is not None and self.view.window.is_closed

    def close(self) -> None:
        self.view.close()

    def _report(self, moment: Moment) -> str:
        status = f"step {moment.steps} | return {moment.total_reward:.4g} | {moment.caption}"
        return f"{self._text(moment)}\n{status}\n"

    def _frame(self) -> np.ndarray:
        return self.painter.draw(self.view.moment(self._current_state()))

    def _present(self) -> None:
        if self.render_mode == "rgb_array_list":
            self.view.frames.append(self._frame())
        elif self.render_mode == "human":
            title = self.spec.name if self.spec else type(self).__name__
            self.view.show(title, self._frame, self.metadata["render_fps"])

    def _make_painter(self) -> Painter:
        raise ValueError(f"{type(self).__name__} has no pictures, only render_mode='ansi'")

    def _text(self, moment: Moment) -> str:
        return self._mdp.describe(moment.state)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_tables": (), "_starts": (), "_masks": None, "_available": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._use(self._mdp)
