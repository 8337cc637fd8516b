"""A goal network with what it takes to read an env's observations and to give its actions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike

from gym_options.options.batching import unstack
from gym_options.options.markers import MarkedFunction
from gym_options.sb3.encoder import flat_rows
from gym_options.sb3.goals.network import BoxGoalNetwork, DiscreteGoalNetwork
from gym_options.sb3.infos import Info
from gym_options.sb3.network_actions import NetworkActions
from gym_options.validation import as_count, as_number

GoalOf = Callable[[Any], ArrayLike]


class Views(NamedTuple):
    """What the network needs of n observations."""

    rows: np.ndarray
    achieved: np.ndarray
    masks: np.ndarray


class GoalSeeker:
    """Its methods `act` and `has_arrived` are the parts of a `GoalFamily`.

    Args:
        env: a spare one, which is reset to see the size of a goal.
    """

    def __init__(
        self, env: gym.Env, goal_of: GoalOf, tolerance: float, net_arch: Sequence[int]
    ) -> None:
        if not callable(goal_of) or (isinstance(goal_of, MarkedFunction) and goal_of.reads_info):
            raise ValueError("goal_of must be a function of the observation alone")
        if as_number("tolerance", tolerance) <= 0:
            raise ValueError(f"tolerance must be above 0, but is {tolerance}")
        self.tolerance = float(tolerance)
        self.net_arch = [as_count("a width in net_arch", width) for width in net_arch]
        self.actions = NetworkActions(env)
        self.observation_space = env.observation_space
        self._goal_of = goal_of
        self.goal_size = np.size(goal_of(env.reset(seed=0)[0]))
        space = self.actions.space
        self.width = spaces.flatdim(space)
        self._first_action = int(space.start) if isinstance(space, spaces.Discrete) else 0
        kind = DiscreteGoalNetwork if isinstance(space, spaces.Discrete) else BoxGoalNetwork
        self.network = kind(env.observation_space, self.goal_size, self.width, self.net_arch)

    def achieved(self, observation: Any) -> np.ndarray:
        given = self._goal_of(observation)
        try:
            goal = np.array(given, np.float32).ravel()
        except (TypeError, ValueError):
            goal = np.zeros(0, np.float32)
        if not (0 < len(goal) == self.goal_size and np.isfinite(goal).all()):
            raise ValueError(
                f"goal_of must give as many finite numbers for each observation, but gave {given!r}"
            )
        return goal

    def are_near(self, achieved: np.ndarray, goals: np.ndarray) -> np.ndarray:
        return np.square(achieved - goals).sum(axis=-1) <= self.tolerance**2

    def has_arrived(self, observation: Any, goal: np.ndarray) -> bool:
        return bool(self.are_near(self.achieved(observation), goal))

    def views(self, observations: Sequence[Any], infos: Sequence[Info]) -> Views:
        masks = np.ones((len(observations), self.width), bool)
        for row, observation, info in zip(masks, observations, infos, strict=True):
            if (mask := self.actions.mask(observation, info)) is not None:
                row[:] = mask
        achieved = np.array([self.achieved(observation) for observation in observations])
        return Views(flat_rows(self.observation_space, observations), achieved, masks)

    def observe(self, views: Views) -> None:
        self.network.observe(torch.from_numpy(views.rows), torch.from_numpy(views.achieved))

    def features(self, views: Views, goals: np.ndarray) -> torch.Tensor:
        arrays = views.rows, views.achieved, goals.astype(np.float32)
        return self.network.features(*map(torch.from_numpy, arrays))

    @torch.no_grad()
    def preferences(self, views: Views, goals: np.ndarray) -> np.ndarray:
        return self.network.preferences(self.features(views, goals)).numpy()

    def choices(self, preferences: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The network's own actions, which count from 0."""
        return self.network.actions(torch.from_numpy(preferences), torch.from_numpy(masks)).numpy()

    def env_actions(self, choices: np.ndarray) -> list[Any]:
        return [self.actions.env_action(x) for x in choices + self._first_action]

    def act(
        self, observations: Any, goals: np.ndarray, infos: list[Info] | None = None
    ) -> np.ndarray:
        views = self.views(unstack(observations, len(goals)), infos or [{}] * len(goals))
        choices = self.choices(self.preferences(views, goals), views.masks)
        return np.array(self.env_actions(choices))
