"""What all the agents share: γ and masks from the env, budgets, logs and files."""

from __future__ import annotations

import copy
import functools
import inspect
import io
import os
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Literal, ParamSpec, TypeVar

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ProgressBarCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback
from stable_baselines3.common.vec_env import VecEnv

from gym_options.interfaces.worlds import FiniteWorld
from gym_options.sb3 import migration
from gym_options.sb3.decisions import DecisionOutcomes
from gym_options.sb3.env_reader import STOCK_GAMMA, EnvReader
from gym_options.sb3.infos import ArrayInfos, Infos
from gym_options.sb3.masks import MASKABLE_SPACES, ObservationMasks, first_action
from gym_options.sb3.policies import MaskedPolicy, with_masks
from gym_options.sb3.saved_masks import rule_as_data, rule_from_data
from gym_options.sb3.statistics import recount_episode, with_true_statistics
from gym_options.sb3.vec_env_factory import compiled
from gym_options.tasks import as_env, final_gamma, option_wrapper_of
from gym_options.validation import as_count, as_id

Arguments = ParamSpec("Arguments")
Agent = TypeVar("Agent", bound="OptionAgent")
File = str | os.PathLike[str] | io.BufferedIOBase


def with_env_gamma(stock_init: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """SB3's constructor with `gamma=None`, which stands for the env's, as the default."""
    stock = inspect.signature(stock_init)
    parameters = [
        x.replace(default=None) if x.name == "gamma" else x for x in stock.parameters.values()
    ]
    signature = stock.replace(parameters=parameters)

    @functools.wraps(stock_init)
    def initialise(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        arguments = {"gamma": None, **signature.bind(*args, **kwargs).arguments}
        if isinstance(arguments["env"], str):
            arguments["env"] = as_id(arguments["env"])
        if isinstance(arguments["env"], str) and "gym_options/" in arguments["env"]:
            env = as_env(arguments["env"])
            arguments["env"] = compiled([env], 1) or env
        stock_init(**arguments)  # type: ignore[call-arg, arg-type]

    initialise.__signature__ = signature  # type: ignore[attr-defined]
    return initialise


class OptionAgent(BaseAlgorithm):
    """The base of the agents.

    Attributes:
        has_options: whether its actions are those of an `OptionWrapper`.
        uses_masks: whether its env gives action masks.
        num_primitive_steps: the steps taken so far, where `num_timesteps` counts decisions.
    """

    gamma: Any
    has_options = False
    uses_masks = False
    num_primitive_steps = 0
    #: The name of SB3's attribute for the class of the buffer, and our two classes for it.
    _buffer_class_name: ClassVar[str]
    _buffer_classes: ClassVar[tuple[type, type]]
    _reader: EnvReader
    _observation_masks: ObservationMasks
    #: The value of `num_primitive_steps` at which `learn` stops, if that is its budget.
    _last_primitive_step: int | None = None

    @staticmethod
    def _wrap_env(env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        if isinstance(env, str):
            env = as_env(env)
        if not isinstance(env, gym.Env) or option_wrapper_of(env) is None:
            return BaseAlgorithm._wrap_env(env, verbose, monitor_wrapper)
        # The caller still holds this env, and may give it another opponent.
        may_change = isinstance(env.unwrapped, FiniteWorld) and env.unwrapped.model_may_change
        vector = None if may_change else compiled([env], 1)
        return BaseAlgorithm._wrap_env(vector or with_true_statistics(env, Monitor), verbose, False)

    def _before_setup(self, stock_buffer_classes: tuple[type, ...]) -> None:
        """Settle γ, the masks and the classes. A model loaded with no env keeps its saved ones."""
        _check_counts_from_zero(self.observation_space)
        saved = vars(self).pop("saved_masks", {})
        old_rule = migration.take_old_rule(vars(self))
        if self.env is None:
            rule = old_rule or rule_from_data(saved.get("rule"))
            self._observation_masks = ObservationMasks(rule, saved.get("transposed", ()))
            self.gamma = STOCK_GAMMA if self.gamma is None else self.gamma
        else:
            self._follow(self._checked_reader(self.env))
        if isinstance(self.action_space, MASKABLE_SPACES):
            self.policy_class = with_masks(self.policy_class)
        if getattr(self, self._buffer_class_name) in (None, *stock_buffer_classes):
            setattr(self, self._buffer_class_name, self._our_buffer_class())

    def _checked_reader(self, env: VecEnv) -> EnvReader:
        reader = EnvReader(env)
        if reader.description.has_discounts:
            final_gamma(reader.description.gamma, self.gamma)
        return reader

    def _follow(self, reader: EnvReader) -> None:
        self._reader = reader
        self._observation_masks = reader.observation_masks
        self.gamma = reader.description.gamma if self.gamma is None else self.gamma
        self.has_options = reader.has_options
        self.uses_masks = reader.has_masks

    def _equip(self) -> None:
        """Hand the policy and the buffer what they need of the env, or refuse them."""
        needs_masks = self.uses_masks or np.any(first_action(self.action_space))
        if issubclass(self.policy_class, MaskedPolicy):
            self.policy.observation_masks = self._observation_masks if self.uses_masks else None  # type: ignore[assignment]
        elif needs_masks:
            raise ValueError(
                f"{self.policy_class.__name__} cannot be masked: derive it from the class of "
                "this agent's MlpPolicy"
            )
        if needs_masks or self._has_discounts():
            self._check_buffer_class(getattr(self, self._buffer_class_name))

    def _has_discounts(self) -> bool:
        return self.env is not None and self._reader.description.has_discounts

    def _our_buffer_class(self) -> type:
        return self._buffer_classes[isinstance(self.observation_space, gym.spaces.Dict)]

    def _check_buffer_class(self, buffer_class: type) -> None:
        """Refuse one that cannot keep the env's discounts or masks."""
        if issubclass(buffer_class, HerReplayBuffer):
            raise ValueError(
                f"{buffer_class.__name__} cannot be used on an env with discounts or masks: "
                "hindsight replay leaves them out of its samples"
            )
        if not issubclass(buffer_class, self._buffer_classes):
            raise ValueError(
                f"{buffer_class.__name__} stores no discounts or masks: derive it from "
                f"gym_options.sb3.{self._our_buffer_class().__name__}"
            )

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        """As SB3's. An env with options must have the model's γ."""
        env = self._wrap_env(env, self.verbose)
        reader = self._checked_reader(env)
        super().set_env(env, force_reset)
        self._follow(reader)
        self._equip()

    def learn(  # type: ignore[override]
        self: Agent,
        total_timesteps: int | None = None,
        callback: MaybeCallback = None,
        log_interval: int | Literal["default"] | None = "default",
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
        *,
        primitive_steps: int | None = None,
    ) -> Agent:
        """Train, as SB3's agents do, for a number of decisions or of primitive steps.

        Args:
            total_timesteps: the budget in decisions.
            callback, log_interval, tb_log_name, reset_num_timesteps, progress_bar: as in SB3, and
                with the defaults of the stock agent.
            primitive_steps: the budget in primitive steps, which schedules then follow. As with
                the other budget, the last rollout is finished. Under `TimedActions` each action
                counts as one step, whatever its duration.

        Returns:
            The model.

        Raises:
            ValueError: unless exactly one budget is given.
        """
        if (total_timesteps is None) == (primitive_steps is None):
            raise ValueError("give one budget: total_timesteps, in decisions, or primitive_steps")
        if reset_num_timesteps:
            self.num_primitive_steps = 0
        self._last_primitive_step = None
        if primitive_steps is not None:
            # No decision takes less than a step, so the other budget never ends first.
            total_timesteps = as_count("primitive_steps", primitive_steps)
            self._last_primitive_step = self.num_primitive_steps + total_timesteps
        logging: dict[str, Any] = {} if tb_log_name is None else {"tb_log_name": tb_log_name}
        if log_interval != "default":
            logging["log_interval"] = log_interval
        return super().learn(  # type: ignore[safe-super]
            total_timesteps,  # type: ignore[arg-type]
            callback,
            reset_num_timesteps=reset_num_timesteps,
            progress_bar=progress_bar,
            **logging,
        )

    def _setup_learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        reset_num_timesteps: bool = True,
        tb_log_name: str = "run",
        progress_bar: bool = False,
    ) -> tuple[int, BaseCallback]:
        if self.env is None:
            raise ValueError("the model has no env: call set_env(env), or load(path, env)")
        if not reset_num_timesteps and self._last_obs is not None:
            self._reader.masks.refresh()
            if self.uses_masks and self._reader.masks.current is None:
                self._last_obs = None  # Only a reset will show a mask again.
        will_reset = reset_num_timesteps or self._last_obs is None
        result = super()._setup_learn(
            total_timesteps, callback, reset_num_timesteps, tb_log_name, progress_bar
        )
        if will_reset:
            self._after_reset()
        return result

    def _after_reset(self) -> None:
        self._reader.restart()
        self.uses_masks = self._reader.has_masks
        self._equip()

    def _read_step(self, infos: Infos, dones: np.ndarray) -> DecisionOutcomes:
        outcomes, steps = self._reader.advance(infos, dones, self.gamma)
        self.num_primitive_steps += steps
        if self._reader.has_masks != self.uses_masks:
            self.uses_masks = self._reader.has_masks
            self._equip()
        return outcomes

    def _has_spent_budget(self) -> bool:
        last = self._last_primitive_step
        return last is not None and self.num_primitive_steps >= last

    def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: int) -> None:
        if self._last_primitive_step is not None:
            total_timesteps = self._last_primitive_step
            num_timesteps = min(self.num_primitive_steps, total_timesteps)
        super()._update_current_progress_remaining(num_timesteps, total_timesteps)

    def _init_callback(self, callback: MaybeCallback, progress_bar: bool = False) -> BaseCallback:
        if not progress_bar or self._last_primitive_step is None:
            return super()._init_callback(callback, progress_bar)
        return super()._init_callback(CallbackList([super()._init_callback(callback), _StepBar()]))

    def _update_info_buffer(self, infos: Infos, dones: np.ndarray | None = None) -> None:
        if isinstance(infos, ArrayInfos) and infos.dicts is None:
            infos = list(infos.endings.values())[-self._stats_window_size :]
            dones = None
        elif self._reader.miscounts_episodes:
            for info in infos:
                recount_episode(info)
        super()._update_info_buffer(infos, dones)  # type: ignore[arg-type]

    def dump_logs(self, *args: int, **kwargs: int) -> None:
        """Write SB3's logs, with the primitive steps and the use of each option."""
        self.logger.record("time/primitive_steps", self.num_primitive_steps)
        self._reader.usage.record(self.logger)
        super().dump_logs(*args, **kwargs)

    def predict(
        self,
        observation: Any,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: np.ndarray | None = None,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        """As SB3's, among the available actions: `action_masks`, or else the observation's own.

        Raises:
            ValueError: if no masks are given, and they do not follow from the observation.
        """
        if isinstance(self.action_space, gym.spaces.Box):
            actions, state = self.policy.predict(observation, state, episode_start, deterministic)
            return self._within_bounds(actions), state
        masks: dict[str, Any] = {} if action_masks is None else {"action_masks": action_masks}
        return self.policy.predict(observation, state, episode_start, deterministic, **masks)

    def _within_bounds(self, actions: np.ndarray) -> np.ndarray:
        """Rescaling can round an action to just outside its `Box`, which a family would refuse."""
        assert isinstance(self.action_space, gym.spaces.Box)
        return np.clip(actions, self.action_space.low, self.action_space.high)

    def _excluded_save_params(self) -> list[str]:
        ours = ["_reader", "_observation_masks", "_last_primitive_step"]
        return [*super()._excluded_save_params(), *ours]

    def save(
        self, path: File, exclude: Iterable[str] | None = None, include: Iterable[str] | None = None
    ) -> None:
        """Save the model as SB3 does. A stock agent can load the file too.

        The file holds the masks, so ``predict(obs)`` works after `load`. In a finite world they are
        plain data, and elsewhere the file holds your initiation functions, pickled. A policy that
        is saved alone, with ``policy.save``, holds no masks and may choose any action.
        """
        plain = copy.copy(self)
        # SB3 2.7 would save a compiled policy's weights under names that it cannot load.
        plain.policy = getattr(self.policy, "_orig_mod", self.policy)
        if issubclass(self.policy_class, MaskedPolicy):
            plain.policy_class = self.policy_class.stock_class
        if getattr(self, self._buffer_class_name) in self._buffer_classes:
            setattr(plain, self._buffer_class_name, None)
        if self.uses_masks:
            vars(plain)["saved_masks"] = {
                "rule": rule_as_data(self._observation_masks.rule),
                "transposed": self._observation_masks.transposed,
            }
        BaseAlgorithm.save(plain, _as_sb3_path(path), exclude, include)

    @classmethod
    def load(
        cls: type[Agent],
        path: File,
        env: GymEnv | None = None,
        device: torch.device | str = "auto",
        custom_objects: dict[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **kwargs: Any,
    ) -> Agent:
        """As SB3's, for a file of this or an earlier release, or of the stock agent."""
        file = _as_sb3_path(path)
        objects = {**migration.replacements_for(file), **(custom_objects or {})}
        return super().load(file, env, device, objects, print_system_info, force_reset, **kwargs)


def _as_sb3_path(path: File) -> str | io.BufferedIOBase:
    return os.fspath(path) if isinstance(path, os.PathLike) else path


class _StepBar(ProgressBarCallback):
    """SB3's progress bar, in primitive steps."""

    model: OptionAgent

    def _on_training_start(self) -> None:
        super()._on_training_start()
        self._first_step = self.model.num_primitive_steps

    def _on_step(self) -> bool:
        self.pbar.update(self.model.num_primitive_steps - self._first_step - self.pbar.n)
        return True


def _check_counts_from_zero(observations: gym.Space) -> None:
    """SB3 ignores an observation's `start`, and would crash on reaching one of the last states."""
    parts = observations.values() if isinstance(observations, gym.spaces.Dict) else [observations]
    for part in parts:
        if isinstance(part, (gym.spaces.Discrete, gym.spaces.MultiDiscrete)) and part.start.any():
            raise ValueError(
                f"SB3's networks need observations that count from 0, not {part}: wrap the env in "
                "Gymnasium's FlattenObservation, which makes them one-hot"
            )
