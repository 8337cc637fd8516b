"""Many real copies of any env with options, whose batched parts are called once for all."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from gym_options.interfaces.copying import check_distinct, copy_env
from gym_options.mdp.env_masks import mask_method
from gym_options.options.batching import run_together
from gym_options.options.runner import STOP_REASON_NUMBERS
from gym_options.tasks import as_env, option_wrapper_of
from gym_options.validation import as_count
from gym_options.vector.contract import MaskedVectorEnv, read_actions, read_reset_mask, read_seeds
from gym_options.vector.infos import Info

_NUMBER_TYPES = (bool, int, float)


class OptionVectorEnv(SyncVectorEnv, MaskedVectorEnv):
    """A Gymnasium vector env for options on any env. One `step` runs one option in each copy.

    The copies advance together, so a `batched` part is called once for all that need it. The
    results are those of `SyncVectorEnv`, except that `stop_reason` is a position in
    `gym_options.wrappers.STOP_REASONS`.

    Args:
        env: an env to copy, its id, or a function that makes one.
        num_envs: the number of copies.
        autoreset_mode: any of Gymnasium's three.

    Raises:
        ValueError: if an option reads the env itself, which a copy would leave behind. Pass a
            function that makes the env and its options.

    Examples:
        >>> import gymnasium as gym
        >>> import numpy as np
        >>> from gym_options import Option, OptionVectorEnv, OptionWrapper, batched, timeout
        >>> swing = Option(batched(lambda x: np.where(x[:, 1] > 0, 2, 0)), termination=0.0)
        >>> env = OptionWrapper(gym.make("MountainCar-v0"), [timeout(swing, 10)], gamma=0.99)
        >>> envs = OptionVectorEnv(env, 3)
        >>> _ = envs.reset(seed=0)
        >>> envs.step([3, 3, 0])[4]["steps"]
        array([10, 10,  1])
    """

    def __init__(
        self,
        env: gym.Env | str | Callable[[], gym.Env],
        num_envs: int,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        makers = _makers(env, as_count("num_envs", num_envs))
        super().__init__(makers, autoreset_mode=AutoresetMode(autoreset_mode))
        check_distinct(self.envs)
        wrapper = option_wrapper_of(self.envs[0])
        self.option_gamma = None if wrapper is None else wrapper.gamma
        self._latest: list[Any] = []
        self._is_over = np.zeros(self.num_envs, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Any, Info]:
        which, options = read_reset_mask(options, self.num_envs, has_reset=bool(self._latest))
        seeds = read_seeds(seed, self.num_envs)
        latest = self._latest or [None] * self.num_envs

        def reset_one(i: int) -> Info:
            if not which[i]:
                return {}
            latest[i], info = self.envs[i].reset(seed=seeds[i], options=options or None)
            return info

        infos = run_together(reset_one, self.num_envs)
        self._latest = latest
        self._is_over[which] = False
        return self._observe(), self._gathered(infos)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        if not self._latest:
            raise gym.error.ResetNeeded("call reset() before step()")
        if self.autoreset_mode is AutoresetMode.DISABLED and self._is_over.any():
            raise gym.error.ResetNeeded(f"env {self._is_over.argmax()} must be reset first")
        results = run_together(partial(self._step_one, self._singles(actions)), self.num_envs)
        rewards, terminated, truncated, infos = zip(*results, strict=True)
        flags = np.array(terminated, bool), np.array(truncated, bool)
        return self._observe(), np.array(rewards, float), *flags, self._gathered(infos)

    def action_masks(self) -> np.ndarray:
        methods = [mask_method(env) for env in self.envs]
        space = self.single_action_space
        everything = np.ones(int(space.n) if isinstance(space, gym.spaces.Discrete) else 0)
        return np.array([method() if method else everything for method in methods], np.int8)

    def end_episodes(self, which: np.ndarray) -> None:
        self._is_over |= which

    def _singles(self, actions: Any) -> list[Any]:
        """The action of each env. All are checked first, so that a bad one moves no env."""
        space = self.single_action_space
        if isinstance(space, gym.spaces.Discrete):
            return read_actions(actions, self.num_envs, space).tolist()
        is_box = isinstance(space, gym.spaces.Box)
        if is_box and np.shape(actions) != self.action_space.shape:
            raise ValueError(
                f"actions must have shape {self.action_space.shape}, not {np.shape(actions)}"
            )
        singles = list(iterate(self.action_space, actions))
        wrapper = option_wrapper_of(self.envs[0])
        if wrapper is not None and wrapper.family is not None and wrapper.action_space is space:
            for parameter in singles:
                wrapper.family.checked(parameter)
        return singles

    def _step_one(self, actions: list[Any], i: int) -> tuple[Any, bool, bool, Info]:
        env = self.envs[i]
        if self._is_over[i]:
            self._is_over[i] = False
            self._latest[i], info = env.reset()
            return 0.0, False, False, info
        observation, reward, terminated, truncated, info = env.step(actions[i])
        if self.option_gamma is not None:
            info["stop_reason"] = STOP_REASON_NUMBERS[info["stop_reason"]]
        if (terminated or truncated) and self.autoreset_mode is AutoresetMode.SAME_STEP:
            # The env may write the next observation into the same array.
            final = {"final_obs": copy.deepcopy(observation), "final_info": info}
            observation, info = env.reset()
            info = {**final, **info}
        else:
            self._is_over[i] = terminated or truncated
        self._latest[i] = observation
        return reward, terminated, truncated, info

    def _observe(self) -> Any:
        space = self.single_observation_space
        room: Any = create_empty_array(space, self.num_envs)
        return concatenate(space, self._latest, room)

    def _gathered(self, infos: Sequence[Info]) -> Info:
        """As Gymnasium gathers infos, but a key at a time, which is several times faster."""
        owners: dict[str, list[int]] = defaultdict(list)
        for i, info in enumerate(infos):
            for key in info:
                owners[key].append(i)
        gathered: Info = {}
        for key, rows in owners.items():
            values = [infos[i][key] for i in rows]
            if key == "action_mask" or (type(values[0]) in _NUMBER_TYPES and key != "final_obs"):
                column = np.array(values)
                gathered[key] = np.zeros((self.num_envs, *column.shape[1:]), column.dtype)
                gathered[key][rows] = column
                gathered[f"_{key}"] = np.zeros(self.num_envs, bool)
                gathered[f"_{key}"][rows] = True
            else:
                for i, value in zip(rows, values, strict=True):
                    self._add_info(gathered, {key: value}, i)
        return gathered


def _makers(env: gym.Env | str | Callable[[], gym.Env], count: int) -> list[Callable[[], gym.Env]]:
    if isinstance(env, str):
        return [partial(as_env, env)] * count
    if callable(env):
        return [lambda: as_env(env())] * count
    original = as_env(env)

    def make(generator: np.random.Generator) -> gym.Env:
        twin = copy_env(original)
        twin.np_random = generator  # Or else all copies would draw alike until they are seeded.
        return twin

    return [partial(make, generator) for generator in original.np_random.spawn(count)]
