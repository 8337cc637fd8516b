"""Planning for a fixed number of primitive steps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from gym_options.displays import MAX_ROWS, SummaryTable
from gym_options.planning.agent import look_up
from gym_options.planning.bundles import bundles_of, sweep_bundles
from gym_options.planning.evaluation import value_at_start
from gym_options.planning.goal_search import search_from_goals
from gym_options.planning.iteration import rounding_error
from gym_options.planning.plan import check_stored_values, policy_table
from gym_options.planning.smdp import smdp_of
from gym_options.tasks import Task, read_task
from gym_options.validation import as_count, as_index


@dataclass(eq=False, repr=False)
class HorizonPlan:
    """What `finite_horizon` returns: values and a policy for each number of steps left.

    Attributes:
        values: (horizon + 1, S). ``values[k]`` is the best return in k steps.
        policy: (horizon + 1, S). ``policy[k]`` is the action to take with k steps left.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import finite_horizon
        >>> plan = finite_horizon(gym.make("gym_options/GridWorld-v0", layout=["S.G"], gamma=1), 2)
        >>> plan.start_value, plan.predict(1, steps_left=1)
        (1.0, (1, None))
    """

    task: Task
    values: np.ndarray
    policy: np.ndarray

    @property
    def start_value(self) -> float:
        """The expected value at the start of an episode, with the whole horizon ahead."""
        return value_at_start(self.task, self.values[-1])

    def predict(
        self,
        observation: Any,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = True,
        *,
        steps_left: int | None = None,
    ) -> tuple[Any, tuple[np.ndarray, ...] | None]:
        """The action with `steps_left`, by default with the whole horizon ahead, and `state`."""
        left = -1 if steps_left is None else as_index("steps_left", steps_left, len(self.policy))
        return look_up(self.policy[left], self.task.mdp.observations, observation), state

    def table(self, max_rows: int = MAX_ROWS) -> SummaryTable:
        """The value and the action in each state with the whole horizon ahead, as printed."""
        return policy_table(repr(self), self.task, self.values[-1], self.policy[-1], max_rows)

    def __str__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()

    def __repr__(self) -> str:
        return f"HorizonPlan(start_value={self.start_value:.6g}, horizon={len(self.values) - 1})"


def finite_horizon(env: gym.Env | str, horizon: int, *, gamma: float | None = None) -> HorizonPlan:
    """The best play for a fixed number of primitive steps, by backward induction.

    Use it where the time limit is part of the task, so that the best action depends on the steps
    that are left. It plans over the primitives alone, since options cannot improve on those.

    Args:
        env: a finite env or its id, without options.
        horizon: the number of steps.
        gamma: replaces the env's discount.

    Returns:
        The values and the policy for each number of steps left.

    Raises:
        NoModelError: if the env has no finite model.
        ValueError: if it has options, or horizon × states is above 200,000,000.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import finite_horizon
        >>> env = gym.make("gym_options/GridWorld-v0", layout=["S.G"], gamma=0.5)
        >>> finite_horizon(env, 2).values[:, 0].tolist()
        [0.0, 0.0, 0.5]
    """
    horizon = as_count("horizon", horizon, minimum=0)
    task = read_task(env, gamma)
    if task.actions.options:
        raise ValueError("finite_horizon plans over primitives only: pass the env without options")
    check_stored_values(horizon, task)
    smdp = smdp_of(task)
    bundles = bundles_of(smdp.arrays)
    tie = rounding_error(smdp, 1.0)
    values = np.empty((horizon + 1, smdp.n_states))
    values[0] = 0
    # Until the end, this holds each choice as its position among the state's pairs.
    policy = np.empty(values.shape, np.int32)
    policy[0] = search_from_goals(smdp).policy - smdp.first[:-1]
    for left in range(1, horizon + 1):
        policy[left] = policy[0]
        sweep_bundles(bundles, values[left - 1], values[left], policy[left], tie)
    # The position is the action, except in states where some primitive is unavailable.
    masked = np.flatnonzero(np.diff(smdp.first) < len(task.actions))
    policy[:, masked] = smdp.actions_of(smdp.first[masked] + policy[:, masked])
    values[:, smdp.is_undefined] = np.nan
    return HorizonPlan(task, values, policy)
