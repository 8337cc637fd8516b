"""The task of reaching a subgoal, as an env to train an option's policy in."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from gym_options.interfaces.places import Place, predicate_of
from gym_options.interfaces.stack import as_env
from gym_options.options.markers import InfoSource
from gym_options.validation import as_number

_MAX_RESETS = 1000


class SubgoalTask(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """The task of reaching a subgoal, as an env to train an option's policy in.

    It replaces the env's reward. Arriving pays 1, sets ``info["is_success"]`` and ends the
    episode. Leaving the region ends it too.

    Args:
        env: any env, or its id.
        subgoal, region: an observation, a label, a set of those or a predicate, which can be
            marked `with_info`. By default the region is everywhere.
        step_reward: for each step that does not arrive.
        shaping: ``shaping(observation, next_observation)`` is added to every reward.

    Raises:
        ValueError: at a reset, if 1,000 tries all begin at the subgoal or outside the region.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import SubgoalTask
        >>> task = SubgoalTask(gym.make("gym_options/GridWorld-v0"), subgoal=(0, 1))
        >>> _ = task.reset()
        >>> task.step(1)
        (1, 1.0, True, False, {'is_success': True})
    """

    def __init__(
        self,
        env: gym.Env | str,
        subgoal: Place,
        *,
        region: Place = None,
        step_reward: float = 0.0,
        shaping: Callable[[Any, Any], float] | None = None,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self,
            _disable_deepcopy=True,
            subgoal=subgoal,
            region=region,
            step_reward=step_reward,
            shaping=shaping,
        )
        env = as_env(env)
        gym.Wrapper.__init__(self, env)
        self._subgoal = predicate_of("subgoal", subgoal, env)
        self._region = None if region is None else predicate_of("region", region, env)
        self._step_reward = as_number("step_reward", step_reward)
        self._shaping = shaping
        self._source = InfoSource()
        self._observation: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        for attempt in range(_MAX_RESETS):
            observation, info = self.env.reset(seed=None if attempt else seed, options=options)
            self._source.info = info
            if self._is_inside(observation) and not self._source.call(self._subgoal, observation):
                self._remember(observation)
                return observation, info
        raise ValueError(f"{_MAX_RESETS} resets all began at the subgoal or outside the region")

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, _, terminated, truncated, info = self.env.step(action)
        self._source.info = info
        arrived = bool(self._source.call(self._subgoal, observation))
        reward = 1.0 if arrived else self._step_reward
        if self._shaping is not None:
            reward += float(self._shaping(self._observation, observation))
        self._remember(observation)
        terminated = bool(terminated) or arrived or not self._is_inside(observation)
        return observation, reward, terminated, truncated, {**info, "is_success": arrived}

    def _remember(self, observation: Any) -> None:
        if self._shaping is not None:
            # The env may write the next observation into the same array.
            self._observation = copy.deepcopy(observation)

    def _is_inside(self, observation: Any) -> bool:
        return self._region is None or bool(self._source.call(self._region, observation))
