"""Builds SB3's vector envs with the wrappers in the right order."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from gym_options.interfaces.copying import check_copyable
from gym_options.mdp.draws import dynamics_of
from gym_options.sb3.batching_vec_env import BatchingVecEnv
from gym_options.sb3.statistics import insert_monitor
from gym_options.sb3.vec_env import FiniteVecEnv
from gym_options.tasks import can_compile, read_simulation
from gym_options.validation import as_count, as_id
from gym_options.wrappers import OptionWrapper
from gym_options.wrappers.option_arguments import OptionsLike


def make_vec_env(
    env_id: str | gym.Env | Callable[..., gym.Env],
    n_envs: int = 1,
    seed: int | None = None,
    start_index: int = 0,
    monitor_dir: str | None = None,
    wrapper_class: Callable[..., gym.Env] | None = None,
    env_kwargs: dict[str, Any] | None = None,
    vec_env_cls: Callable[..., VecEnv] | None = None,
    vec_env_kwargs: dict[str, Any] | None = None,
    monitor_kwargs: dict[str, Any] | None = None,
    wrapper_kwargs: dict[str, Any] | None = None,
    *,
    options: OptionsLike | None = None,
    **option_kwargs: Any,
) -> VecEnv:
    """SB3's `make_vec_env`, which here stacks the wrappers in the order that options need.

    From the inside out the order is the time limit, `Monitor`, the options and `wrapper_class`.

    Unless `vec_env_cls` is given, it picks the fastest env that does just what the real ones would.
    It compiles a finite world whose options hold no function, model or subclass, if there is no
    render mode, no setting for the monitor, and no wrapper but time limits and checks. Otherwise it
    makes a `DummyVecEnv` that calls each `batched` part once for all its envs.

    Nothing is rendered by default, so a video recorder needs
    ``env_kwargs={"render_mode": "rgb_array"}``.

    Args:
        env_id: an id, a function that makes an env, or an env to be copied.
        n_envs, seed, start_index, monitor_dir, wrapper_class, vec_env_cls: as in SB3.
        env_kwargs, vec_env_kwargs, monitor_kwargs, wrapper_kwargs: as in SB3.
        options: for an `OptionWrapper` around each env.
        **option_kwargs: that wrapper's other arguments.

    Returns:
        The `VecEnv`.

    Raises:
        ValueError: if an env is to be copied whose options read that env itself. Pass a function
            that makes the env and its options.

    Examples:
        >>> from gym_options import macro
        >>> from gym_options.sb3 import make_vec_env
        >>> envs = make_vec_env("MountainCar-v0", 4, options=[macro([2] * 20)], gamma=0.99)
        >>> envs.reset().shape, envs.action_space
        ((4, 2), Discrete(4))
    """
    if option_kwargs and options is None:
        raise ValueError(
            f"{sorted(option_kwargs)} go with options=; the env's own go in env_kwargs"
        )
    if env_kwargs and isinstance(env_id, gym.Env):
        raise ValueError("env_kwargs cannot change an env that is already made")
    if isinstance(options, Iterable) and not isinstance(options, str):
        options = list(options)
    if isinstance(env_id, gym.Env):
        check_copyable(env_id, options, option_kwargs, wrapper_class, wrapper_kwargs)
    ranks = range(start_index, start_index + as_count("n_envs", n_envs))

    def make() -> gym.Env:
        if isinstance(env_id, gym.Env):
            env = copy.deepcopy(env_id)
        elif isinstance(env_id, str):
            env = gym.make(as_id(env_id), **env_kwargs or {})
        else:
            env = env_id(**env_kwargs or {})
        return env if options is None else OptionWrapper(env, options, **option_kwargs)

    def finish(rank: int, env: gym.Env | None = None) -> gym.Env:
        path = monitor_dir and os.path.join(monitor_dir, str(rank))
        monitor = partial(Monitor, filename=path, **monitor_kwargs or {})
        env = insert_monitor(env or make(), monitor)
        if seed is not None:
            env.action_space.seed(seed + rank)
        return env if wrapper_class is None else wrapper_class(env, **wrapper_kwargs or {})

    made: dict[int, gym.Env] = {}
    vector: VecEnv | None = None
    if not (vec_env_cls or wrapper_class or monitor_dir or monitor_kwargs):
        # A function may give a different world at each call, and then one model is not enough.
        made = {rank: make() for rank in (ranks if callable(env_id) else ranks[:1])}
        vector = compiled(list(made.values()), len(ranks))
    if vector is None:
        if monitor_dir is not None:
            os.makedirs(monitor_dir, exist_ok=True)
        makers: list[Any] = [partial(finish, rank, made.get(rank)) for rank in ranks]
        vector = (vec_env_cls or BatchingVecEnv)(makers, **vec_env_kwargs or {})
    vector.seed(seed)
    return vector


def vec_env_of(env: gym.Env) -> VecEnv:
    """A `VecEnv` of one env, which is not copied, so that its options may read it."""
    return compiled([env], 1) or BatchingVecEnv([lambda: insert_monitor(env, Monitor)])


def default_policy(env: gym.Env) -> str:
    return "MultiInputPolicy" if isinstance(env.observation_space, gym.spaces.Dict) else "MlpPolicy"


def compiled(envs: Sequence[gym.Env], n_envs: int) -> FiniteVecEnv | None:
    """The compiled form of envs that are all alike, if stepping the real ones would add nothing."""
    if not all(env.render_mode is None and can_compile(env) for env in envs):
        return None
    first = _definition(envs[0]) if len(envs) > 1 else []
    is_alike = all(all(map(np.array_equal, first, _definition(env))) for env in envs[1:])
    return FiniteVecEnv(envs[0], n_envs) if is_alike else None


def _definition(env: gym.Env) -> list[Any]:
    task, time_limit = read_simulation(env, None, default=1.0)
    return [time_limit, task.gamma, task.actions.max_steps, *dynamics_of(task.mdp), *task.tables()]
