"""SB3's evaluation, with masks, true returns and lengths in primitive steps."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common import callbacks, evaluation
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import (
    VecEnv,
    VecEnvWrapper,
    VecMonitor,
    sync_envs_normalization,
)
from stable_baselines3.common.vec_env.base_vec_env import (
    VecEnvIndices,
    VecEnvObs,
    VecEnvStepReturn,
)

from gym_options.interfaces.predictors import Predictor, takes_masks
from gym_options.sb3.agent import OptionAgent
from gym_options.sb3.batching_vec_env import BatchingVecEnv
from gym_options.sb3.env_reader import EnvReader
from gym_options.sb3.infos import endings_of
from gym_options.sb3.statistics import recount_episode
from gym_options.sb3.wrapper_stack import has_monitor
from gym_options.tasks import as_env

AnyEnv = VecEnv | gym.Env | str


class _EvaluatedEnv(VecEnvWrapper):
    """Reports true episodes as a `Monitor` does, and keeps the masks of the next decisions."""

    def __init__(self, env: VecEnv) -> None:
        super().__init__(env if has_monitor(env) else VecMonitor(env))
        self.reader = EnvReader(self.venv)

    def reset(self) -> VecEnvObs:
        observations = self.venv.reset()
        self.reader.masks.restart()
        return observations

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        self.reader.masks.advance(infos, dones)
        if self.reader.has_options:
            for i in endings_of(infos, dones):
                self._report(infos[i])
        return observations, rewards, dones, infos

    def _report(self, info: dict[str, Any]) -> None:
        # A monitor inside the options does not see what a wrapper outside them has ended.
        is_unseen = "episode" not in info and info["stop_reason"] not in ("terminated", "truncated")
        if is_unseen:
            info["episode"] = {}
        if is_unseen or self.reader.miscounts_episodes:
            recount_episode(info)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        wrapped = self.venv.env_is_wrapped(wrapper_class, indices)
        return [True] * len(wrapped) if wrapper_class is Monitor else wrapped


class _MaskedModel:
    """A model that is handed the env's masks at each prediction, if it takes any."""

    def __init__(self, model: Predictor, env: _EvaluatedEnv) -> None:
        self._model = model
        self._env = env
        self._takes_masks = takes_masks(model)

    def predict(self, observation: Any, *given: Any, **arguments: Any) -> tuple[Any, Any]:
        masks = self._env.reader.masks.current
        if self._takes_masks and masks is not None:
            arguments["action_masks"] = masks
        return self._model.predict(observation, *given, **arguments)


def _as_vec_env(env: AnyEnv) -> VecEnv:
    return env if isinstance(env, VecEnv) else BatchingVecEnv([lambda: as_env(env)])


def evaluate_policy(
    model: Predictor,
    env: AnyEnv,
    n_eval_episodes: int = 10,
    deterministic: bool = True,
    render: bool = False,
    callback: Callable[[dict[str, Any], dict[str, Any]], None] | None = None,
    reward_threshold: float | None = None,
    return_episode_rewards: bool = False,
    warn: bool = False,
) -> tuple[float, float] | tuple[list[float], list[int]]:
    """SB3's `evaluate_policy`, with masks, undiscounted returns and lengths in primitive steps.

    A `Monitor` inside the options is taken at its word, here, in the agents' logs and by `learner`,
    even if another stands outside. So put yours inside any wrappers that clip rewards or skip
    frames. Without a `Monitor`, the returns are those of the env that the options act in.

    Args:
        model: an SB3 model, a plan or a run.
        env: an env, its id or a `VecEnv`. It needs no `Monitor`.
        n_eval_episodes, deterministic, render, callback, reward_threshold, warn: as in SB3.
        return_episode_rewards: whether to give each episode's return and length.

    Returns:
        The mean and the standard deviation of the returns, or else the two lists.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import OptionWrapper, macro, solve
        >>> from gym_options.sb3 import evaluate_policy
        >>> world = gym.make("gym_options/GridWorld-v0", layout=["S..G"])
        >>> env = OptionWrapper(world, [macro([1, 1, 1])], primitives=False)
        >>> evaluate_policy(solve(env), env, 2, return_episode_rewards=True)
        ([1.0, 1.0], [3, 3])
    """
    evaluated = _EvaluatedEnv(_as_vec_env(env))
    return evaluation.evaluate_policy(
        _MaskedModel(model, evaluated),
        evaluated,
        n_eval_episodes=n_eval_episodes,
        deterministic=deterministic,
        render=render,
        callback=callback,
        reward_threshold=reward_threshold,
        return_episode_rewards=return_episode_rewards,
        warn=warn,
    )


class EvalCallback(callbacks.EvalCallback):
    """SB3's `EvalCallback`, which here evaluates as this module's `evaluate_policy` does.

    Args:
        eval_env: an env, its id or a `VecEnv`. The other arguments are SB3's.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options.sb3 import A2C, EvalCallback
        >>> env = gym.make("gym_options/FourRoomsOptions-v0", max_episode_steps=5)
        >>> callback = EvalCallback(env, eval_freq=5, verbose=0)
        >>> _ = A2C("MlpPolicy", env, device="cpu").learn(5, callback)
        >>> callback.last_mean_reward
        0.0
    """

    def __init__(
        self,
        eval_env: AnyEnv,
        callback_on_new_best: callbacks.BaseCallback | None = None,
        callback_after_eval: callbacks.BaseCallback | None = None,
        n_eval_episodes: int = 5,
        eval_freq: int = 10_000,
        log_path: str | None = None,
        best_model_save_path: str | None = None,
        deterministic: bool = True,
        render: bool = False,
        verbose: int = 1,
        warn: bool = False,
    ) -> None:
        super().__init__(
            _as_vec_env(eval_env),
            callback_on_new_best=callback_on_new_best,
            callback_after_eval=callback_after_eval,
            n_eval_episodes=n_eval_episodes,
            eval_freq=eval_freq,
            log_path=log_path,
            best_model_save_path=best_model_save_path,
            deterministic=deterministic,
            render=render,
            verbose=verbose,
            warn=warn,
        )

    def _init_callback(self) -> None:
        with warnings.catch_warnings():
            if not isinstance(self.training_env, VecEnvWrapper):
                # A compiled env differs in type from any other, but not in what it does.
                warnings.filterwarnings("ignore", "Training and eval env are not of the same type")
            super()._init_callback()

    def _on_step(self) -> bool:
        if self.eval_freq <= 0 or self.n_calls % self.eval_freq:
            return True
        if self.model.get_vec_normalize_env() is not None:
            sync_envs_normalization(self.training_env, self.eval_env)
        self._is_success_buffer = []
        returns, lengths = evaluate_policy(
            self.model,
            self.eval_env,
            self.n_eval_episodes,
            self.deterministic,
            self.render,
            self._log_success_callback,
            return_episode_rewards=True,
        )
        self.last_mean_reward = float(np.mean(returns))
        self._log(returns, lengths)
        if self.log_path is not None:
            self._write_file(self.log_path, returns, lengths)
        goes_on = self.last_mean_reward <= self.best_mean_reward or self._on_new_best()
        return goes_on and self._on_event()

    def _log(self, returns: Any, lengths: Any) -> None:
        self.logger.record("eval/mean_reward", self.last_mean_reward)
        self.logger.record("eval/mean_ep_length", np.mean(lengths))
        if self._is_success_buffer:
            self.logger.record("eval/success_rate", np.mean(self._is_success_buffer))
        self.logger.record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        if isinstance(self.model, OptionAgent):
            self.logger.record("time/primitive_steps", self.model.num_primitive_steps)
        self.logger.dump(self.num_timesteps)
        if self.verbose:
            print(
                f"After {self.num_timesteps:,} decisions: return {self.last_mean_reward:.2f} "
                f"± {np.std(returns):.2f} in {np.mean(lengths):.1f} primitive steps"
            )

    def _write_file(self, path: str, returns: Any, lengths: Any) -> None:
        self.evaluations_timesteps.append(self.num_timesteps)
        self.evaluations_results.append(returns)
        self.evaluations_length.append(lengths)
        arrays: dict[str, Any] = {
            "timesteps": self.evaluations_timesteps,
            "results": self.evaluations_results,
            "ep_lengths": self.evaluations_length,
        }
        if self._is_success_buffer:
            self.evaluations_successes.append(self._is_success_buffer)
            arrays["successes"] = self.evaluations_successes
        np.savez(path, **arrays)

    def _on_new_best(self) -> bool:
        self.best_mean_reward = self.last_mean_reward
        if self.best_model_save_path is not None:
            self.model.save(os.path.join(self.best_model_save_path, "best_model"))
        return self.callback_on_new_best is None or self.callback_on_new_best.on_step()
