"""Envs that head for one goal after another."""

from __future__ import annotations

from collections.abc import Sequence

import gymnasium as gym
import numpy as np

from gym_options.sb3.goals.experience import Places, Steps
from gym_options.sb3.goals.seeker import GoalSeeker, Views

_RANDOM_SHARE = 0.2
# After each attempt an env plays at random for so long. That finds places beyond the known ones.
_WANDERING_STEPS = 10
# A random action is kept with this chance, since one that changes at every step goes nowhere.
_PERSISTENCE = 0.6


class Practice:
    """Steps the envs side by side. An attempt starts where the last one ended, without a reset."""

    def __init__(
        self,
        envs: Sequence[gym.Env],
        seeker: GoalSeeker,
        places: Places,
        max_steps: int,
        random: np.random.Generator,
    ) -> None:
        self._envs = envs
        self._seeker = seeker
        self._places = places
        self._max_steps = max_steps
        self._random = random
        self._episodes = np.zeros(len(envs), np.int64)
        self._noise = self._new_noise()
        self._restart()
        self._note(self._views)
        self._goals = self._views.achieved.copy()
        #: The steps until a new goal is drawn. The last few are for wandering.
        self._steps_left = np.full(len(envs), _WANDERING_STEPS)

    def _restart(self) -> None:
        starts = [env.reset(seed=int(self._random.integers(2**31))) for env in self._envs]
        self._views = self._seeker.views(*zip(*starts, strict=True))
        self._episodes += 1

    def _note(self, views: Views) -> None:
        self._places.add(views.achieved)
        self._seeker.observe(views)

    def _new_noise(self) -> np.ndarray:
        shape = len(self._envs), self._seeker.width
        return self._random.uniform(-1, 1, shape).astype(np.float32)

    def explore(self) -> Steps:
        """Take a step in each env, towards its goal or at random."""
        count = len(self._envs)
        is_kept = self._random.random(count) < _PERSISTENCE
        self._noise = np.where(is_kept[:, None], self._noise, self._new_noise())
        is_random = self._steps_left <= _WANDERING_STEPS
        is_random |= self._random.random(count) < _RANDOM_SHARE
        preferences = self._seeker.preferences(self._views, self._goals)
        steps = self._step(np.where(is_random[:, None], self._noise, preferences))

        self._note(steps.after)
        arrived = self._seeker.are_near(steps.after.achieved, self._goals)
        self._steps_left -= 1
        self._steps_left[arrived] = self._steps_left[arrived].clip(max=_WANDERING_STEPS)
        is_due = (self._steps_left == 0) | (self._episodes != steps.episodes)
        self._goals[is_due] = self._places.draw(is_due.sum())
        self._steps_left[is_due] = self._max_steps + _WANDERING_STEPS
        return steps

    def arrival_rate(self) -> float:
        """Of one attempt in each env, from a reset, by the very policy that the options follow."""
        self._restart()
        self._goals = self._places.draw(len(self._envs))
        first_episodes = self._episodes.copy()
        arrived = np.zeros(len(self._envs), bool)
        for _ in range(self._max_steps):
            steps = self._step(self._seeker.preferences(self._views, self._goals))
            is_near = self._seeker.are_near(steps.after.achieved, self._goals)
            arrived |= is_near & (steps.episodes == first_episodes)
            if (arrived | (self._episodes != first_episodes)).all():
                break
        return float(arrived.mean())

    def _step(self, preferences: np.ndarray) -> Steps:
        seeker = self._seeker
        choices = seeker.choices(preferences, self._views.masks)
        actions = seeker.env_actions(choices)
        results = [env.step(action) for env, action in zip(self._envs, actions, strict=True)]
        observations, _, terminated, truncated, infos = zip(*results, strict=True)
        after = seeker.views(observations, infos)
        steps = Steps(
            self._views, choices, after, np.array(terminated, bool), self._episodes.copy()
        )
        self._views = Views(*map(np.copy, after))
        for i in np.flatnonzero(np.logical_or(terminated, truncated)).tolist():
            observation, info = self._envs[i].reset()
            for column, fresh in zip(self._views, seeker.views([observation], [info]), strict=True):
                column[i] = fresh[0]
            self._episodes[i] += 1
        return steps
