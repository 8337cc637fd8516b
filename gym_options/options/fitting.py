"""Checks that options were made for the env that they are given to."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces

from gym_options.options.combinators import Macro
from gym_options.options.option import Option, OptionError, family_of
from gym_options.options.parts import Membership, Part, Table, listed_choices


def check_fit(
    options: Iterable[Option], observation_space: spaces.Space, action_space: spaces.Space
) -> None:
    """Refuse tables and listed actions that do not fit, at any depth."""
    n_actions = int(action_space.n) if isinstance(action_space, spaces.Discrete) else None
    for option in family_of(options):
        _check_one(option, observation_space, n_actions)


def _check_one(option: Option, observation_space: spaces.Space, n_actions: int | None) -> None:
    for role in ("policy", "termination", "initiation"):
        part = getattr(option, role, None)
        if not _fits(part, observation_space):
            raise ValueError(
                f"the {role} of {option.name!r} is a table or set that does not fit "
                f"observations in {observation_space}"
                + ". Give an array action as a function"
                * (role == "policy" and n_actions is None)
            )
    policy: Any = getattr(option, "policy", None)
    if n_actions is None:
        return
    actions = [x for x in listed_choices(policy) if not isinstance(x, Option)]
    if isinstance(option, Macro):
        actions = list(option.actions)
    elif isinstance(policy, Table) and policy.values.ndim == 2:
        if policy.values.shape[1] != n_actions:
            raise ValueError(
                f"the policy of {option.name!r} has {policy.values.shape[1]} columns, "
                f"but the env has {n_actions} actions"
            )
    elif isinstance(policy, Table) and not policy.menu and len(policy.values):
        actions = [policy.values.min().item(), policy.values.max().item()]
    check_actions(option, actions, n_actions)


def check_actions(option: Option, actions: Iterable[Any], n_actions: int) -> None:
    for action in actions:
        if isinstance(action, np.ndarray) and action.ndim == 0:
            action = action.item()
        is_integer = isinstance(action, (int, np.integer)) and not isinstance(action, bool)
        if not is_integer or not 0 <= action < n_actions:
            raise OptionError(
                f"{option.name!r} gives {action!r}, which is no action from 0 to {n_actions - 1}"
            )


def _fits(part: Part | None, space: spaces.Space) -> bool:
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
