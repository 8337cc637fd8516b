"""What a policy says in one state, and the policies that list it for each state."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from typing import Any

import gymnasium as gym
import numpy as np

from gym_options.interfaces.places import label_of, states_in
from gym_options.mdp.action_names import ActionNames
from gym_options.mdp.labels import may_be_label
from gym_options.validation import as_distributions, as_index


def chances_of(answer: Any, actions: ActionNames) -> list[tuple[int, float]]:
    """The actions that can follow, with their probabilities.

    The answer is an action, a row of probabilities or ``{action: probability}``.
    """
    if not isinstance(answer, Mapping):
        is_name = may_be_label(answer) and actions.find(answer) is not None
        if type(answer) is int or is_name or np.shape(answer) != (len(actions.numbers),):
            return [(_action_of(answer, actions), 1.0)]
        answer = dict(zip(actions.numbers, answer, strict=True))
    row = as_distributions("the row", list(answer.values())).tolist()
    return [(_action_of(x, actions), p) for x, p in zip(answer, row, strict=True) if p > 0]


def _action_of(given: Any, actions: ActionNames) -> int:
    given = actions.numbered(given)
    numbers = actions.numbers
    if isinstance(given, (int, np.integer)) and int(given) not in numbers:
        raise ValueError(
            f"the action {given} is out of range: it must be from {numbers[0]} to "
            f"{numbers[-1]}{actions.hint_for(given)}"
        )
    position = given - numbers.start if numbers.start else given
    return numbers[as_index("the action", position, len(numbers))]


def answers_by_state(policy: Mapping[Any, Any], env: gym.Env) -> dict[int, Any]:
    """A dict policy, with the numbers of states in place of its labels, cells and observations."""
    answers: dict[int, Any] = {}
    for place, answer in policy.items():
        for state in states_in("the policy", place, env).tolist():
            if state in answers:
                raise ValueError(f"the policy lists the state {label_of(env, state)!r} twice")
            answers[state] = answer
    return answers


def as_table(policy: Any, n_states: int, n_actions: int) -> np.ndarray:
    """An (S, A) table of numbers, or an (S,) table of numbers or names."""
    is_named = isinstance(policy, (list, tuple)) and any(
        isinstance(x, (str, tuple, bool, Enum)) for x in policy
    )
    # NumPy would turn the numbers among names into text, and other names into numbers.
    table = np.fromiter(policy, np.object_) if is_named else np.asarray(policy)
    is_rows = table.shape == (n_states, n_actions) and table.dtype.kind in "biuf"
    if not is_rows and (table.shape != (n_states,) or table.dtype.kind not in "iufUO"):
        raise ValueError(
            f"policy must be a function, a dict, a plan, a model, or a table of shape "
            f"({n_states},) or ({n_states}, {n_actions}), not {type(policy).__name__} of shape "
            f"{table.shape}"
        )
    return table
