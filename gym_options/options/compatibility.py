"""Checks that options were made for the env that they are given to."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from gym_options.options.combinators import Macro
from gym_options.options.env_actions import EnvActions
from gym_options.options.option import Option
from gym_options.options.parts import Membership, Part, Table, listed_choices
from gym_options.options.protocol import BaseOption, with_descendants


def check_compatible(
    options: Iterable[BaseOption],
    observation_space: spaces.Space,
    action_space: spaces.Space,
    action_names: Sequence[Hashable] = (),
) -> None:
    """Refuse tables and listed actions that do not fit, at any depth."""
    actions = EnvActions(action_space, action_names)
    for option in with_descendants(options):
        parts = {"initiation": option.initiation}
        if isinstance(option, Option):
            parts = {"policy": option.policy, "termination": option.termination, **parts}
        for role, part in parts.items():
            if not _fits(part, observation_space):
                is_action = role == "policy" and not actions.numbers
                hint = ". Give an array action as a function" if is_action else ""
                raise ValueError(
                    f"the {role} of {option.name!r} is a table or set that does not fit "
                    f"observations in {observation_space}{hint}"
                )
        if actions.numbers:
            for action in _listed_actions(option, len(actions.numbers)):
                actions.checked(action, option.name)


def _listed_actions(option: BaseOption, n_actions: int) -> Iterable[Any]:
    if isinstance(option, Macro):
        return option.actions
    if not isinstance(option, Option):
        return ()
    policy = option.policy
    if not isinstance(policy, Table) or policy.menu:
        return [x for x in listed_choices(policy) if not isinstance(x, BaseOption)]
    if policy.values.ndim == 1:
        return (
            [policy.values.min().item(), policy.values.max().item()] if policy.values.size else ()
        )
    if policy.values.shape[1] != n_actions:
        raise ValueError(
            f"the policy of {option.name!r} has {policy.values.shape[1]} columns, "
            f"but the env has {n_actions} actions"
        )
    return ()


def _fits(part: Part, space: spaces.Space) -> bool:
    is_discrete = isinstance(space, spaces.Discrete)
    if isinstance(part, Membership):
        return not is_discrete or all(member in space for member in part.members)
    if not isinstance(part, Table):
        return True
    if part.observations is not None and not part.observations.is_index:
        return np.shape(part.observations.of(0)) == space.shape
    if not isinstance(space, spaces.Discrete):
        return part.states is not None and not len(part.states)
    if part.observations is None and part.states is not None:
        return not len(part.states) or part.states[-1] < space.start + space.n
    size = len(part.values) if part.observations is None else part.observations.n_states
    return bool(space.start == 0 and size == space.n)
