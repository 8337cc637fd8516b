"""Interrupting options (Sutton, Precup and Singh, 1999, section 4)."""

from __future__ import annotations

from typing import Any

import numpy as np

from gym_options.mdp.observations import Observations
from gym_options.mdp.ragged import positions_in
from gym_options.planning.linear import LinearSolver
from gym_options.planning.models import discounted_steps, option_chain
from gym_options.wrappers.task import Task


class InterruptRule:
    """``rule(observation, action)`` is true where the option that is running should stop."""

    def __init__(self, observations: Observations, n_actions: int, pairs: np.ndarray) -> None:
        self._observations, self._n_actions, self._pairs = observations, n_actions, pairs
        self._members = frozenset(pairs.tolist())

    def __call__(self, observation: Any, action: int) -> bool:
        return self._observations.state_of(observation) * self._n_actions + action in self._members

    def at(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return positions_in(self._pairs, states.astype(np.int64) * self._n_actions + actions) >= 0

    def __deepcopy__(self, memo: dict[int, Any]) -> InterruptRule:
        return self


def interrupt_rule(task: Task, values: np.ndarray) -> InterruptRule:
    """Stop where going on is worth less than `values`, whatever the option remembers."""
    tables, chain = option_chain(task)
    known = np.nan_to_num(values)
    going_on = LinearSolver(discounted_steps(chain, task.gamma))(
        chain.reward + task.gamma * (chain.stops @ known)
    )
    here = values[tables.state]
    slack = 1e-9 * abs(here) + 1e-13 * abs(known).max()
    is_worse = (going_on < here - slack) | tables.interrupted
    pairs, running = (
        tables.state.astype(np.int64) * len(task.actions) + tables.action,
        tables.stop < 1,
    )
    stopped = np.setdiff1d(pairs[running & is_worse], pairs[running & ~is_worse])
    return InterruptRule(task.mdp.observations, len(task.actions), stopped)
