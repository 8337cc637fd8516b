"""Many copies of a finite env, stepped by one compiled loop."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from gym_options.envs.finite_env import FiniteMDPEnv
from gym_options.mdp.draws import dynamics_of, random_streams
from gym_options.mdp.ragged import frozen
from gym_options.tasks import as_env, option_wrapper_of, read_simulation
from gym_options.validation import NoModelError, as_count, first_where
from gym_options.vector import kernels
from gym_options.vector.contract import MaskedVectorEnv, read_actions, read_reset_mask, read_seeds
from gym_options.vector.infos import Info, reset_in_same_step
from gym_options.vector.masks import BatchMasks

#: Gymnasium says under these keys which envs have a value. One that was only reset has none.
_PRESENCE_KEYS = (
    *("_steps", "_discounted_reward", "_undiscounted_reward", "_discount", "_episode_steps"),
    *("_episode_return", "_stop_reason", "_unavailable", "_executed_action"),
)


class FiniteVectorEnv(MaskedVectorEnv):
    """A compiled Gymnasium vector env for any finite env, with or without options.

    The results have the distributions of the single env's, but come from other random streams.
    `gym.make_vec` chooses this class when the options hold no function or class of your own.

    The infos follow Gymnasium's. ``info["_steps"]`` says which envs have a value in
    ``info["steps"]``, and with `SameStep` an episode's last step is in ``info["final_info"]``.
    They differ from those of `SyncVectorEnv` in three ways:

    - `stop_reason` is a position in `gym_options.wrappers.STOP_REASONS`.
    - A key stays in the info even if no env has a value for it.
    - The inner env's own keys, such as a toy-text env's `prob`, are left out.

    TorchRL's `GymWrapper` needs ``autoreset_mode="SameStep"``.

    Args:
        env: the env or its id. It is read, and never stepped. Options that hold functions are read
            again at each reset of all the envs.
        num_envs: the number of copies.
        autoreset_mode: any of Gymnasium's three. The options of `reset` can hold a `reset_mask`.

    Raises:
        NoModelError: if the env or an option has no model, trajectories are recorded, or the
            opponent is a function or a trained model. `OptionVectorEnv` serves any env.

    Examples:
        >>> import numpy as np
        >>> from gym_options import FiniteVectorEnv
        >>> envs = FiniteVectorEnv("gym_options/FourRoomsOptions-v0", 4096)
        >>> observations, info = envs.reset(seed=0)
        >>> observations, rewards, terminated, truncated, info = envs.step(np.full(4096, 4))
        >>> round(info["steps"].mean() / 12.45)  # The exact mean is 12.45.
        1
    """

    def __init__(
        self,
        env: gym.Env | str,
        num_envs: int,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        self.template = env = as_env(env)
        self.num_envs = size = as_count("num_envs", num_envs)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        wrapper = option_wrapper_of(env)
        if wrapper is not None and wrapper.record_trajectory:
            raise NoModelError("the compiled env records no trajectories: use OptionVectorEnv")
        self.option_gamma = None if wrapper is None else wrapper.gamma
        self._world = env.unwrapped if isinstance(env.unwrapped, FiniteMDPEnv) else None
        self._model_version = self._world.model_version if self._world else 0
        time_limit = self._read_template()

        self.single_observation_space = copy.deepcopy(env.observation_space)
        self.single_action_space: Any = copy.deepcopy(env.action_space)
        self.observation_space = batch_space(self.single_observation_space, size)
        self.action_space = batch_space(self.single_action_space, size)
        is_drawn = self._world is not None and env.render_mode in ("rgb_array", "ansi")
        self.render_mode = env.render_mode if is_drawn else None
        self.metadata = {**env.metadata, "autoreset_mode": self.autoreset_mode}

        self._batch = kernels.Batch(
            state=np.zeros(size, np.int64),
            episode_steps=np.zeros(size, np.int64),
            episode_return=np.zeros(size),
            is_over=np.ones(size, bool),
            terminated=np.zeros(size, bool),
            streams=random_streams(None, size),
            time_limit=time_limit,
        )
        self._all = frozen(np.ones(size, bool))
        self._has_reset = False

    def _read_template(self) -> int:
        """Make the tables, and return the time limit."""
        self.task, time_limit = read_simulation(self.template, None, default=1.0)
        mdp = self.task.mdp
        self._dynamics = dynamics_of(mdp)
        self._has_inner_masks = not mdp.available.all()
        self._inner_masks = mdp.available if self._has_inner_masks else mdp.available[:0]
        self.has_masks = self.option_gamma is not None or self._has_inner_masks
        self._tables = None if self.option_gamma is None else self.task.tables()
        is_flat = self._tables is None
        self._kernel = kernels.FixedTypes(
            kernels.step_primitives if is_flat else kernels.step_options
        )
        self._masks = BatchMasks(mdp, self._tables) if self.has_masks else None
        return time_limit

    @property
    def np_random(self) -> np.random.Generator:
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random = generator
        self._batch.streams[:] = generator.integers(2**64, size=self.num_envs, dtype=np.uint64)

    @property
    def states(self) -> np.ndarray:
        """The state of each env."""
        return self._batch.state.copy()

    @property
    def episode_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """The undiscounted return and the primitive steps of each env's episode so far."""
        return self._batch.episode_return.copy(), self._batch.episode_steps.copy()

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        is_partial = "reset_mask" in (options or ())
        which, options = read_reset_mask(options, self.num_envs, self._has_reset)
        if options and self._world is None:
            raise ValueError(f"reset() does not know the options {sorted(options)}")
        start = self._world.chosen_start(options) if options and self._world else None
        if not is_partial and not self.task.actions.is_tabular:
            self._read_template()
        self._seed(seed, which)
        kernels.restart(self._dynamics, self._batch, which)
        if start is not None:
            self._batch.state[which] = start
        self._has_reset = True
        if not self.has_masks:
            return self._observe(), {}
        masks = self.action_masks()
        masks[~which] = 0
        return self._observe(), {"action_mask": masks, "_action_mask": which}

    def _seed(self, seed: int | Sequence[int | None] | None, which: np.ndarray) -> None:
        streams = self._batch.streams
        if isinstance(seed, (int, np.integer)):
            super().reset(seed=int(seed))
            streams[which] = random_streams(int(seed), self.num_envs)[which]
        elif seed is not None:
            for i, own in enumerate(read_seeds(seed, self.num_envs)):
                if own is not None and which[i]:
                    streams[i] = random_streams(own, 1)[0]

    def step(self, actions: ArrayLike) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        if not self._has_reset:
            raise gym.error.ResetNeeded("call reset() before step()")
        if self._world is not None and self._world.model_version != self._model_version:
            raise NoModelError(
                "the model or the opponent was changed after the env was compiled: make a new one"
            )
        is_over = self._batch.is_over
        if self.autoreset_mode is AutoresetMode.DISABLED and is_over.any():
            raise gym.error.ResetNeeded(f"env {is_over.argmax()} must be reset first")
        actions = read_actions(actions, self.num_envs, self.single_action_space)
        flags = np.zeros((5, self.num_envs), bool)
        if self._tables is None:
            rewards = np.zeros(self.num_envs)
            model = self._dynamics, self._inner_masks
            self._kernel(*model, self._batch, actions, rewards, flags)
            info: Info = {}
        else:
            rewards, info = self._step_options(actions, flags)
        if self._has_inner_masks:
            info["illegal_move"] = flags[kernels.ILLEGAL]
            info["_illegal_move"] = flags[kernels.STEPPED]
        if self.has_masks:
            info["action_mask"] = self.action_masks()
            info["_action_mask"] = self._all
        observations = self._observe()
        if self.autoreset_mode is AutoresetMode.SAME_STEP and is_over.any():
            observations, info = reset_in_same_step(self, observations, info, is_over.copy())
        return observations, rewards, flags[kernels.ENDED], flags[kernels.CUT], info

    def _step_options(self, actions: np.ndarray, flags: np.ndarray) -> tuple[np.ndarray, Info]:
        task = self.task
        if task.unavailable == "raise":
            self._refuse_unavailable(actions)
        sums = np.zeros((5, self.num_envs))
        counts = np.zeros((4, self.num_envs), np.int64)
        model = self._dynamics, self._tables, self._inner_masks, self._batch
        settings = len(task.actions.primitives), task.gamma, task.actions.max_steps
        self._kernel(*model, *settings, actions, sums, counts, flags)
        info = dict.fromkeys(_PRESENCE_KEYS, flags[kernels.STEPPED])
        info["steps"] = counts[kernels.STEPS]
        info["discounted_reward"] = sums[kernels.DISCOUNTED]
        info["undiscounted_reward"] = sums[kernels.UNDISCOUNTED]
        info["discount"] = sums[kernels.DISCOUNT]
        info["episode_steps"] = counts[kernels.EPISODE_STEPS]
        info["episode_return"] = sums[kernels.EPISODE_RETURN]
        info["stop_reason"] = counts[kernels.REASON]
        info["unavailable"] = flags[kernels.UNAVAILABLE]
        info["executed_action"] = counts[kernels.EXECUTED]
        return sums[kernels.REWARD], info

    def _refuse_unavailable(self, actions: np.ndarray) -> None:
        is_asked = (actions >= len(self.task.actions.primitives)) & ~self._batch.is_over
        is_masked = self.action_masks()[np.arange(self.num_envs), actions] == 0
        if (i := first_where(is_asked & is_masked)) is not None:
            name = self.task.action_names[actions[i]]
            state = self.task.mdp.describe(self._batch.state[i])
            raise ValueError(f"{name!r} cannot start in {state}, where env {i} is")

    def action_masks(self) -> np.ndarray:
        if self._masks is None:
            return np.ones((self.num_envs, len(self.task.actions)), np.int8)
        return self._masks.of(self._batch.state, self._batch.terminated, self._batch.is_over)

    def end_episodes(self, which: np.ndarray) -> None:
        self._batch.is_over[which] = self._batch.terminated[which] = True

    def _observe(self) -> np.ndarray:
        return self.task.mdp.observations.of_many(self._batch.state)

    def render(self) -> tuple[Any, ...] | None:
        world = self._world
        if self.render_mode is None or world is None:
            return None
        states = zip(self._batch.state.tolist(), *self.episode_statistics, strict=True)
        return tuple(world.still(state, int(steps), float(total)) for state, total, steps in states)
