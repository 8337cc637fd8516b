"""Reads and checks what `OptionWrapper` is given."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym

from gym_options.interfaces.description import Described
from gym_options.interfaces.labelled_options import in_numbers
from gym_options.interfaces.stack import action_names_of, wrappers_of
from gym_options.options import BaseOption
from gym_options.options.compatibility import check_compatible
from gym_options.options.family import OptionFamily
from gym_options.wrappers.timed_actions import TimedActions

Options = Iterable[BaseOption | OptionFamily] | BaseOption | OptionFamily
OptionsLike = Options | Callable[[gym.Env], Options] | str


def check_inner_wrappers(env: gym.Env) -> None:
    for wrapper in wrappers_of(env):
        if isinstance(wrapper, TimedActions):
            raise ValueError(
                "options count each action as one step, so they cannot wrap TimedActions"
            )
        if isinstance(wrapper, Described):
            raise ValueError("the env already has an OptionWrapper: nest the options instead")
        if isinstance(wrapper, gym.wrappers.Autoreset):
            raise ValueError("Autoreset would spend an option's step on a reset: put it outside")


def read_options(
    given: OptionsLike, env: gym.Env, has_primitives: bool
) -> tuple[tuple[BaseOption, ...], OptionFamily | None]:
    """The options with finite families listed out, or else the one continuous family."""
    found: Any = pkgutil.resolve_name(given) if isinstance(given, str) else given
    if callable(found) and not isinstance(found, OptionFamily):
        found = found(env)
    listed = list(found) if isinstance(found, Iterable) else [found]
    options: list[BaseOption] = []
    for position, item in enumerate(listed):
        if isinstance(item, BaseOption):
            options.append(item)
        elif not isinstance(item, OptionFamily):
            raise ValueError(f"options[{position}] is {item!r}, not an Option")
        elif item.is_finite:
            options += item.members()
        elif has_primitives or len(listed) > 1 or item.initiation is not None:
            raise ValueError(
                f"the parameter of {item.name!r} is continuous and becomes the action, so the "
                "family must be the only option, with primitives=False and no initiation"
            )
        else:
            return (), item
    if not options and not has_primitives:
        raise ValueError("with no primitives and no options there is nothing to choose")
    options = in_numbers(options, env)
    check_compatible(options, env.observation_space, env.action_space, action_names_of(env))
    return tuple(options), None
