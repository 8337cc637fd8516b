"""Records the episodes of a learner that steps the env itself."""

from __future__ import annotations

from typing import Any

import gymnasium as gym

from gym_options.interfaces.stack import TransparentWrapper
from gym_options.learning.cancellation import check_cancellation
from gym_options.learning.episodes import Episodes, RecordedRun
from gym_options.tasks import option_wrapper_of
from gym_options.wrappers.timed_actions import is_timed


class EpisodeRecorder(TransparentWrapper):
    """Sits inside the options, where it sees each primitive step and its own reward.

    An episode that a reset cuts short counts as truncated, or a learner with a step limit of its
    own would show only its successes.
    """

    def __init__(self, env: gym.Env, gamma: float, seed: int) -> None:
        super().__init__(env)
        self.recorded_steps = 0
        self._gamma = gamma
        self._first_seed: int | None = seed
        self._is_timed = is_timed(env)
        self._rows: list[tuple[int, int, float, float, bool]] = []
        self._begin_episode()

    def run_within(self, steps: int | None, episodes: int | None, result: Any) -> RecordedRun:
        """What was recorded within a budget. A learner that counts decisions takes more steps."""
        last_step = self.recorded_steps if steps is None else min(steps, self.recorded_steps)
        rows = [row for row in self._rows if row[0] <= last_step]
        if episodes is not None and len(rows) > episodes:
            rows = rows[:episodes]
            last_step = rows[-1][0] if rows else 0
        return RecordedRun(Episodes.from_rows(rows), last_step, result)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self._length:
            self._end_episode(terminated=False)
        # Copies of one env would otherwise draw the same numbers for every seed.
        seed = self._first_seed if seed is None else seed
        self._first_seed = None
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        check_cancellation()
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.recorded_steps += 1
        self._length += 1
        self._total_reward += float(reward)
        self._discounted_reward += self._discount * float(reward)
        self._discount *= info["discount"] if self._is_timed else self._gamma
        if terminated or truncated:
            self._end_episode(bool(terminated))
        return observation, reward, terminated, truncated, info

    def _begin_episode(self) -> None:
        self._length = 0
        self._total_reward = 0.0
        self._discounted_reward = 0.0
        self._discount = 1.0

    def _end_episode(self, terminated: bool) -> None:
        returns = self._total_reward, self._discounted_reward
        self._rows.append((self.recorded_steps, self._length, *returns, terminated))
        self._begin_episode()

    def __getattr__(self, name: str) -> Any:
        """The learner was written for the env without this wrapper, so its attributes show."""
        is_not_the_tasks = name == "gamma" and isinstance(self.env, gym.wrappers.NormalizeReward)
        if name.startswith("_") or name == "env" or is_not_the_tasks:
            raise AttributeError(name)
        return getattr(self.env, name)


def with_recorder(env: gym.Env, gamma: float, seed: int) -> tuple[gym.Env, EpisodeRecorder]:
    """The env to hand to a learner, and its recorder. An env with options is changed in place."""
    wrapper = option_wrapper_of(env)
    if wrapper is None:
        recorder = EpisodeRecorder(env, gamma, seed)
        return recorder, recorder
    recorder = EpisodeRecorder(wrapper.env, gamma, seed)
    wrapper.env = recorder
    return env, recorder


def without_recorder(env: gym.Env) -> gym.Env:
    """Undo `with_recorder`, for a learner that returns its own episodes and may compile the env."""
    wrapper = option_wrapper_of(env)
    if wrapper is not None and isinstance(wrapper.env, EpisodeRecorder):
        wrapper.env = wrapper.env.env
    return env.env if isinstance(env, EpisodeRecorder) else env
