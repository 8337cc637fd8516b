"""Copies of an env that behave as the original does."""

from __future__ import annotations

import copy
from collections.abc import Sequence

import gymnasium as gym

from gym_options.interfaces.stack import wrappers_of
from gym_options.introspection import state_read_by


def copy_env(env: gym.Env, *more_code: object) -> gym.Env:
    """A deep copy. Functions are not copied, so one that reads the original is refused.

    `more_code` holds any further functions that will be used with the copy.
    """
    twin = copy.deepcopy(env)
    held = [value for wrapper in wrappers_of(twin) for value in vars(wrapper).values()]
    originals = [*wrappers_of(env), env.unwrapped]
    for code in (*held, *more_code):
        if (read := state_read_by(code, originals)) is not None:
            raise ValueError(
                f"an option, subgoal or wrapper's function reads {read} from the env itself, so in "
                "a copy it would read the frozen original. Pass a function that makes the env and "
                "its options, or read only the observation or, through with_info, the info"
            )
    return twin


def check_copyable(env: gym.Env, *more_code: object) -> None:
    """Raise what `copy_env` would."""
    copy_env(env, *more_code)


def check_distinct(envs: Sequence[gym.Env]) -> None:
    """Refuse what a function such as ``lambda: env`` gives, where copies are needed."""
    if len({id(env.unwrapped) for env in envs}) < len(envs):
        raise ValueError("env gives the same env each time: make a new one inside the function")
