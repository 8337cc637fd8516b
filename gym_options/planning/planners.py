"""The planners for discounted or total reward. Each takes any finite env, wrapped or not."""

from __future__ import annotations

import itertools
from dataclasses import replace

import gymnasium as gym
import numpy as np

from gym_options.planning.goal_search import greedy
from gym_options.planning.iteration import (
    MAX_SWEEPS,
    Solution,
    residual_bound,
    sweeps_toward,
    synchronous_sweeps,
)
from gym_options.planning.plan import Plan, plan_of
from gym_options.planning.smdp import Smdp, smdp_of
from gym_options.planning.solvers import iterate_policies, optimise
from gym_options.tasks import read_task
from gym_options.validation import as_count, as_number


def solve(env: gym.Env | str, *, gamma: float | None = None, tolerance: float = 1e-6) -> Plan:
    """The optimal values and policy, over the env's primitives and options.

    This is the planner to use unless you are studying a particular method. It runs modified policy
    iteration outward from the goals, and exact policy iteration at γ = 1.

    With no primitives, a state may have no available action. If no episode can reach that state,
    the state and those that lead to it have the value NaN.

    Args:
        env: a finite env or its id, with or without options.
        gamma: replaces the discount of an env that has no options.
        tolerance: the largest error that a value may have.

    Returns:
        The plan. At γ = 1, its value is −inf where every policy may lose for ever.

    Raises:
        NoModelError: if the env or an option has no finite model.
        ValueError: if rounding keeps the error above the tolerance, or an episode can reach a state
            with no action or, at γ = 1, one where the total can grow or swing for ever.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import solve
        >>> plan = solve(gym.make("gym_options/FourRoomsOptions-v0", gamma=0.9))
        >>> round(plan.start_value, 4)
        0.0625
    """
    tolerance = _as_tolerance(tolerance)
    task = read_task(env, gamma)
    smdp = smdp_of(task)
    solution = optimise(smdp, tolerance)
    _check_bound(solution, tolerance)
    return plan_of(task, smdp, solution)


def policy_iteration(env: gym.Env | str, *, gamma: float | None = None) -> Plan:
    """The optimal plan, by exact evaluation and greedy improvement in turn (Howard, 1960).

    Args:
        env: a finite env or its id, with or without options.
        gamma: replaces the discount of an env that has no options.

    Returns:
        The plan, whose `iterations` counts the evaluations.

    Raises:
        NoModelError: if the env or an option has no finite model.
        ValueError: if an episode can reach a state that has no value, as in `solve`.

    Examples:
        >>> from gym_options import policy_iteration
        >>> round(policy_iteration("gym_options/WindyGrid-v0").start_value)
        -15
    """
    task = read_task(env, gamma)
    smdp = smdp_of(task)
    return plan_of(task, smdp, iterate_policies(smdp))


def value_iteration(
    env: gym.Env | str,
    *,
    gamma: float | None = None,
    sweeps: int | None = None,
    tolerance: float = 1e-6,
) -> Plan:
    """Synchronous sweeps of the Bellman equation, from zero.

    Use it to see how values spread, and how options make them spread faster.

    Args:
        env: a finite env or its id, with or without options.
        gamma: replaces the discount of an env that has no options.
        sweeps: the exact number of sweeps to make. By default the sweeps go on until the tolerance
            is met. No sweep would ever get to −inf, so a state whose optimal value is −inf then
            has that value from the start.
        tolerance: the largest error that a value may have.

    Returns:
        The plan, whose `history` holds the values after each sweep.

    Raises:
        NoModelError: if the env or an option has no finite model.
        ValueError: as in `solve`, and also if the sweeps miss the optimum at γ = 1.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import value_iteration
        >>> env = gym.make("gym_options/GridWorld-v0", layout=["S..G"], gamma=0.5)
        >>> value_iteration(env, sweeps=2).history.tolist()
        [[0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.5, 1.0, 0.0]]
    """
    tolerance = _as_tolerance(tolerance)
    task = read_task(env, gamma)
    smdp = smdp_of(task)
    if sweeps is not None:
        sweeps = as_count("sweeps", sweeps, minimum=0)
        values = _values_after(smdp, sweeps)
        solution = _unconverged(smdp, values, smdp.backup(values), sweeps)
    else:
        converge = _sweep_discounted if task.gamma < 1 else _sweep_undiscounted
        solution = converge(smdp, tolerance)
        _check_bound(solution, tolerance)
    return plan_of(task, smdp, solution, is_swept=True)


def lookahead(env: gym.Env | str, depth: int, *, gamma: float | None = None) -> Plan:
    """In each state, the best action when only `depth` more decisions count.

    Args:
        env: a finite env or its id, with or without options.
        depth: how many decisions follow the first. With 0 the plan is greedy for the next reward.
        gamma: replaces the discount of an env that has no options.

    Returns:
        The plan. Its values count ``depth + 1`` decisions, so they are finite even at γ = 1.

    Raises:
        NoModelError: if the env or an option has no finite model.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import lookahead
        >>> env = gym.make("gym_options/GridWorld-v0", layout=["S..G"], gamma=0.5)
        >>> lookahead(env, 1).values.tolist()
        [0.0, 0.5, 1.0, 0.0]
    """
    depth = as_count("depth", depth, minimum=0)
    task = read_task(env, gamma)
    smdp = smdp_of(task)
    later = _values_after(smdp, depth)
    q = smdp.backup(later)
    plan = plan_of(task, smdp, _unconverged(smdp, smdp.best(q), q, depth + 1), is_swept=True)
    return replace(plan, next_values=later)


def _sweep_discounted(smdp: Smdp, tolerance: float) -> Solution:
    for count, sweep in enumerate(synchronous_sweeps(smdp), 1):
        bound = (smdp.gamma * sweep.change + sweep.rounding) / (1 - smdp.gamma)
        if bound <= tolerance or sweep.change <= sweep.rounding or count == MAX_SWEEPS:
            break
    return Solution(sweep.values, greedy(smdp, smdp.backup(sweep.values)), bound, count)


def _sweep_undiscounted(smdp: Smdp, tolerance: float) -> Solution:
    """At γ = 1 small changes prove nothing, so the sweeps are measured against the optimum."""
    exact = optimise(smdp, tolerance)
    _check_bound(exact, tolerance)
    for count, (values, errors) in enumerate(sweeps_toward(smdp, exact.values), 1):
        bound = errors.max() + exact.error_bound
        if bound <= tolerance:
            return Solution(values, exact.policy, bound, count)
    state = smdp.describe(int(errors.argmax()))
    raise ValueError(f"at gamma=1, sweeps from zero miss the value of {state}: use solve")


def _values_after(smdp: Smdp, n_sweeps: int) -> np.ndarray:
    values = np.zeros(smdp.n_states)
    for sweep in itertools.islice(synchronous_sweeps(smdp), n_sweeps):
        values = sweep.values
        if sweep.change == 0:
            break
    return values


def _unconverged(smdp: Smdp, values: np.ndarray, q: np.ndarray, n_sweeps: int) -> Solution:
    bound = residual_bound(smdp, values) if smdp.gamma < 1 else np.inf
    return Solution(values, greedy(smdp, q), bound, n_sweeps)


def _as_tolerance(tolerance: float) -> float:
    if as_number("tolerance", tolerance) <= 0:
        raise ValueError(f"tolerance must be above 0, not {tolerance}")
    return float(tolerance)


def _check_bound(solution: Solution, tolerance: float) -> None:
    if not solution.error_bound <= tolerance:
        raise ValueError(
            f"the values could be bounded only to {solution.error_bound:.1e}, not to "
            f"tolerance={tolerance:g}: they are too large, or gamma too near 1. "
            "Pass a larger tolerance"
        )
