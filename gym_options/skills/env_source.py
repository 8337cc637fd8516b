"""Envs that a call may step without disturbing the user's."""

from __future__ import annotations

from collections.abc import Callable

import gymnasium as gym

from gym_options.interfaces.copying import check_distinct, copy_env
from gym_options.tasks import as_env, without_options

#: An env, its id, or a function that makes it.
EnvSource = gym.Env | str | Callable[[], gym.Env]


def open_env(source: EnvSource) -> tuple[gym.Env, bool]:
    """The env, and whether it is the user's own, which must be copied before it is stepped."""
    if isinstance(source, gym.Env):
        return source, True
    return as_env(source() if callable(source) else source), False


def spare_env(source: EnvSource, *code: object) -> gym.Env:
    """An env without options that the caller may step and close. `code` will be used with it."""
    env, is_borrowed = open_env(source)
    return copy_env(without_options(env), *code) if is_borrowed else without_options(env)


def spare_envs(source: EnvSource, count: int, *code: object) -> list[gym.Env]:
    """Several of `spare_env`, to be stepped side by side."""
    envs = [spare_env(source, *code) for _ in range(count)]
    check_distinct(envs)
    return envs
