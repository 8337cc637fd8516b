"""Trains options in episodes that are each one run, begun where the last run ended."""

from __future__ import annotations

from contextlib import closing
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.logger import Logger
from tqdm import tqdm

from gym_options.learning.calling import global_generators_seeded
from gym_options.options.markers import InfoSource
from gym_options.options.parts import Part
from gym_options.sb3.batching_vec_env import BatchingVecEnv
from gym_options.sb3.curriculum import Curriculum
from gym_options.sb3.infos import Info
from gym_options.sb3.learned_parts import MIN_VALUE, LearnedParts
from gym_options.sb3.masks import first_action
from gym_options.sb3.on_policy import PPO
from gym_options.sb3.option_network import GaussianOptionPolicy, OptionPolicy
from gym_options.sb3.rollout_buffer import OptionRolloutBuffer

# A subgoal is near, so many short rollouts reach it sooner than SB3's one long one. SB3's λ of
# 0.95 leaves too much noise for the last tenth of an option's value in a slippery world.
_PPO_SETTINGS: dict[str, Any] = {"n_steps": 64, "n_epochs": 4, "ent_coef": 0.01, "gae_lambda": 0.9}
_SAMPLES_PER_ENV = 8
# A run that is outdone is given up at the next check. Some runs have none for long, and explore.
_STEPS_BETWEEN_CHECKS = 8
_CHECK_CHANCE = 0.25
# Good options keep to a few paths, so some runs begin after a random action, held for a while.
_WANDER_CHANCE = 0.25
_MAX_WANDER_STEPS = 8
# The env may have dead ends and no time limit. So it is reset by chance after a run that fails,
# and as often over a whole chain of runs that arrive.
_RESET_CHANCE = 0.1
_MAX_RESETS = 1000


def practise(
    parts: LearnedParts,
    curriculum: Curriculum,
    copies: list[gym.Env],
    *,
    steps: int,
    seed: int,
    learning_rate: float,
    progress: bool,
) -> None:
    """Train the network with PPO, in whole rollouts, until `steps` primitive steps are taken."""
    envs = BatchingVecEnv([partial(Practice, env, parts, curriculum) for env in copies])
    bar = tqdm(total=steps, unit="step", unit_scale=True, delay=1, disable=not progress)
    # SB3 seeds the global generators, which the user's program must get back as they were.
    with closing(envs), bar, global_generators_seeded(seed), torch.random.fork_rng(devices=[]):
        model = PPO(
            GaussianOptionPolicy if isinstance(envs.action_space, spaces.Box) else OptionPolicy,
            envs,
            lambda _: learning_rate * _slowing(curriculum.steps / steps),
            gamma=1 - 2 / curriculum.max_steps,
            batch_size=_SAMPLES_PER_ENV * len(copies),
            rollout_buffer_class=_RelativeAdvantages,
            policy_kwargs={"network": parts.network},
            seed=seed,
            device="cpu",
            **_PPO_SETTINGS,
        )
        model.set_logger(Logger(None, []))
        while curriculum.steps < steps:
            model.learn(1, reset_num_timesteps=False)
            rows = torch.from_numpy(model.rollout_buffer.observations).flatten(end_dim=1)
            parts.network.encoder.observe(rows[:, :-1])
            rates = [f"{name} {rate:.0%}" for name, rate in curriculum.arrival_rates.items()]
            bar.set_postfix_str(", ".join(rates), refresh=False)
            bar.update(min(curriculum.steps, steps) - bar.n)


def _slowing(progress: float) -> float:
    """The share of the learning rate. Smaller updates at the end settle policies and values."""
    return float(np.interp(progress, (2 / 3, 1), (1, 0.1)))


class _RelativeAdvantages(OptionRolloutBuffer):
    """Advantages as shares of the value, so that an option learns as fast far from its subgoal."""

    def compute_returns_and_advantage(self, last_values: torch.Tensor, dones: np.ndarray) -> None:
        super().compute_returns_and_advantage(last_values, dones)
        self.advantages /= self.values + MIN_VALUE


class Practice(gym.Env):
    """An observation is the env's as a flat row, and then the number of the running option.

    Arriving pays 1. A run fails at `max_steps`. One that is given up sooner is truncated, so its
    value is not taken to be 0.
    """

    def __init__(self, env: gym.Env, parts: LearnedParts, curriculum: Curriculum) -> None:
        self._env = env
        self._curriculum = curriculum
        self._parts = parts
        self._row_length = spaces.flatdim(env.observation_space) + 1
        self.observation_space = spaces.Box(-np.inf, np.inf, (self._row_length,))
        self.action_space = parts.actions.space
        self._source = InfoSource()
        self._needs_reset = True
        self._option = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        if seed is not None:
            self._restart(int(self.np_random.integers(2**31)))
        elif self._needs_reset:
            self._restart()
        if self.np_random.random() < _WANDER_CHANCE:
            self._wander()
        elif self._holds(self._curriculum.subgoals[self._option]):
            self._wander(most_steps=1)  # An event passes, and its option can then run again.
        self._choose_option()
        self._steps = 0
        return self._row(), self._info()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, Info]:
        terminated, truncated = self._advance(action)
        self._steps += 1
        arrived = self._holds(self._curriculum.subgoals[self._option])
        row = self._row()
        terminated = terminated or arrived or self._steps >= self._curriculum.max_steps
        if terminated or self._gives_up(row):
            self._end_run(arrived)
            truncated = not terminated
        return row, float(arrived), terminated, truncated, self._info()

    def close(self) -> None:
        self._env.close()

    def _choose_option(self) -> None:
        for _ in range(_MAX_RESETS):
            is_due = self._due_options()
            if is_due.any():
                values = self._parts.values(self._row()[:-1])
                self._option = self._curriculum.draw(values, is_due, self.np_random)
                self._could_start = values[self._option] >= MIN_VALUE
                return
            self._restart()
            self._wander()
        raise ValueError("the subgoals hold wherever the env goes, so there is nothing to learn")

    def _gives_up(self, row: np.ndarray) -> bool:
        if self._steps % _STEPS_BETWEEN_CHECKS or self.np_random.random() > _CHECK_CHANCE:
            return False
        values = self._parts.values(row[:-1])
        return self._curriculum.is_outdone(self._option, values, self._due_options())

    def _end_run(self, arrived: bool) -> None:
        if self._could_start:
            self._curriculum.arrivals[self._option].append(arrived)
        chance = _RESET_CHANCE / len(self._curriculum.subgoals) if arrived else _RESET_CHANCE
        self._needs_reset |= self.np_random.random() < chance

    def _wander(self, most_steps: int = _MAX_WANDER_STEPS) -> None:
        action = self._random_action()
        for _ in range(1 + self.np_random.integers(most_steps)):
            mask = self._mask()
            if mask is not None and not mask[action - first_action(self.action_space)]:
                action = self._random_action()
            self._advance(action)
            if self._needs_reset:
                self._restart()
                return

    def _random_action(self) -> Any:
        if isinstance(self.action_space, spaces.Box):
            return self.np_random.uniform(-1, 1, self.action_space.shape)
        mask = self._mask()
        choices = spaces.flatdim(self.action_space) if mask is None else np.flatnonzero(mask)
        return self.np_random.choice(choices) + first_action(self.action_space)

    def _restart(self, seed: int | None = None) -> None:
        self._observation, self._source.info = self._env.reset(seed=seed)
        self._needs_reset = False

    def _advance(self, action: Any) -> tuple[bool, bool]:
        outcome = self._env.step(self._parts.actions.env_action(action))
        self._observation, _, terminated, truncated, self._source.info = outcome
        self._curriculum.steps += 1
        self._needs_reset = bool(terminated or truncated)
        return bool(terminated), bool(truncated)

    def _holds(self, subgoal: Part) -> bool:
        return bool(self._source.call(subgoal, self._observation))

    def _due_options(self) -> np.ndarray:
        """Which options have a subgoal that does not hold."""
        return np.array([not self._holds(subgoal) for subgoal in self._curriculum.subgoals])

    def _row(self) -> np.ndarray:
        row: Any = np.empty(self._row_length, np.float32)
        row[:-1] = spaces.flatten(self._parts.observation_space, self._observation)
        row[-1] = self._option
        return row

    def _mask(self) -> Any:
        return self._parts.actions.mask(self._observation, self._source.info)

    def _info(self) -> Info:
        mask = self._mask()
        return {} if mask is None else {"action_mask": mask}
