"""What a planner returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import gymnasium as gym
import numpy as np

from gym_options.displays import MAX_ROWS, SummaryTable
from gym_options.options.interruption import InterruptRule
from gym_options.planning.agent import TableAgent
from gym_options.planning.evaluation import PolicyEvaluator, value_at_start
from gym_options.planning.interruption import interrupt_rule
from gym_options.planning.iteration import Solution, synchronous_sweeps
from gym_options.planning.models import option_pairs
from gym_options.planning.smdp import Smdp, smdp_of
from gym_options.tasks import Task

MAX_STORED_VALUES = 200_000_000


@dataclass(eq=False, repr=False)
class Plan(TableAgent):
    """Values and a policy, indexed by state and in the env's own actions.

    The planners return a plan. It has SB3's `predict`, so it can be played wherever a model can.
    Printing a plan shows a table with the labels of states and the names of actions. A plan
    describes the options as they were when it was made.

    Attributes:
        values: (S,). At γ = 1 they are −inf where every policy may lose for ever. A state that has
            no value, and that no episode can reach, holds NaN.
        policy: (S,), an action for each state.
        error_bound: no finite value is further than this from the optimum. At γ = 1 and for the
            average reward, it is the Bellman residual.
        iterations: the planner's rounds or sweeps.
        gain: the reward for each primitive step in a plan of `average_reward`, and else None.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import solve
        >>> plan = solve(gym.make("gym_options/GridWorld-v0", layout=["S.G"], gamma=0.5))
        >>> plan.values.tolist(), plan.q[0].tolist()
        ([0.5, 1.0, 0.0], [0.25, 0.5, 0.25, 0.25])
        >>> plan.predict(0)
        (1, None)
        >>> print(plan)  # doctest: +ELLIPSIS
        Plan(start_value=0.5, ...)
          state  label      value  action
              0  (0, 0)       0.5  right
              1  (0, 1)         1  right
    """

    task: Task
    values: np.ndarray
    policy: np.ndarray
    error_bound: float
    iterations: int
    #: The values that `q` is backed up from.
    next_values: np.ndarray
    gain: float | None = None
    #: Whether `iterations` counts synchronous sweeps from zero.
    is_swept: bool = False

    def __post_init__(self) -> None:
        self.observations = self.task.mdp.observations
        self.action_space = gym.spaces.Discrete(len(self.task.actions))
        if not self.task.actions.is_tabular:
            option_pairs(self.task)  # The task keeps what users' functions say now.

    @property
    def gamma(self) -> float:
        """The discount that the plan was made for."""
        return self.task.gamma

    @property
    def start_value(self) -> float:
        """The expected value at the start of an episode."""
        return value_at_start(self.task, self.values)

    @cached_property
    def q(self) -> np.ndarray:
        """(S, A): −inf where an action is unavailable or may lose for ever, and 0 when terminal."""
        smdp = smdp_of(self.task)
        pairs = smdp.pairs
        backed_up = smdp.backup(self.next_values)
        if self.gain is not None:
            backed_up += pairs.ends * self.start_value - self.gain * pairs.duration
        q = np.full((smdp.n_states, len(self.task.actions)), -np.inf)
        real = pairs.action >= 0
        q[pairs.state[real], pairs.action[real]] = backed_up[real]
        q[self.task.mdp.terminal] = 0
        return q

    @cached_property
    def history(self) -> np.ndarray:
        """(iterations + 1, S): the values after 0, 1, 2, … sweeps of `value_iteration`."""
        if not self.is_swept:
            raise ValueError("only a plan of value_iteration or lookahead has a history")
        check_stored_values(self.iterations, self.task)
        is_finite = np.isfinite(self.values)
        smdp = smdp_of(self.task).within(is_finite)
        history = np.zeros((self.iterations + 1, smdp.n_states))
        for row, sweep in zip(history[1:], synchronous_sweeps(smdp), strict=False):
            row[:] = sweep.values
        history[:, ~is_finite] = self.values[~is_finite]
        return history

    @cached_property
    def interrupt(self) -> InterruptRule:
        """For ``OptionWrapper(interrupt=...)``: stop an option where choosing again is better."""
        if self.gain is not None:
            return interrupt_rule(self.task, self.values - self.start_value, self.gain)
        evaluator = PolicyEvaluator(self.task)
        return interrupt_rule(self.task, evaluator.values(evaluator.read(self.policy)))

    def table(self, max_rows: int = MAX_ROWS) -> SummaryTable:
        """The value and the action in each state, by label and name, as `print` shows them."""
        return policy_table(repr(self), self.task, self.values, self.policy, max_rows)

    def __str__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()

    def __repr__(self) -> str:
        score = (
            f"start_value={self.start_value:.6g}" if self.gain is None else f"gain={self.gain:.6g}"
        )
        return f"Plan({score}, error_bound={self.error_bound:.2g}, iterations={self.iterations})"


def policy_table(
    title: str, task: Task, values: np.ndarray, policy: np.ndarray, max_rows: int = MAX_ROWS
) -> SummaryTable:
    """A row for each state that is not terminal. The starts come first, since rows are limited."""
    mdp = task.mdp
    states = np.argsort(mdp.initial == 0, kind="stable")
    states = states[~mdp.terminal[states]]
    shown = states[:max_rows].tolist()
    columns: dict[str, list[object]] = {"state": shown}
    labels: list[object] = [task.label_of(state) for state in shown]
    if mdp.labels or labels != shown:
        columns["label"] = list(map(str, labels))
    columns["value"] = values[shown].tolist()
    # Where the value is not finite, no action is better than another.
    columns["action"] = [
        str(task.action_names[policy[state]]) if np.isfinite(values[state]) else "–"
        for state in shown
    ]
    rows = zip(*columns.values(), strict=True)
    return SummaryTable(title, list(columns), rows, len(states), max_rows)


def check_stored_values(n_rows: int, task: Task) -> None:
    if n_rows * task.mdp.n_states > MAX_STORED_VALUES:
        raise ValueError(
            f"{n_rows:,} rows of values are past the limit of {MAX_STORED_VALUES:,} values"
        )


def plan_of(task: Task, smdp: Smdp, solution: Solution, *, is_swept: bool = False) -> Plan:
    values = np.where(smdp.is_undefined, np.nan, solution.values)
    return Plan(
        task,
        values,
        smdp.actions_of(solution.policy),
        float(solution.error_bound),
        int(solution.iterations),
        next_values=values,
        is_swept=is_swept,
    )
