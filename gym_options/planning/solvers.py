"""Optimal values and choices of an SMDP."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gym_options.mdp.graphs import closed_classes
from gym_options.planning import sweeps
from gym_options.planning.linear import LinearSolver, without_rows
from gym_options.planning.progress import Progress, goal_ranks, toward_goals
from gym_options.planning.smdp import Arrays, Smdp

MAX_ROUNDS = 10_000
_SWEEPS_A_ROUND = 30
_SHALLOW = 12
_TIE = 1e-11
_ROUNDOFF = 2.0**-53

Describe = Callable[[int], str]


class Solution(NamedTuple):
    values: np.ndarray
    #: For each state, a row.
    choice: np.ndarray
    error_bound: float
    iterations: int


def optimise(
    smdp: Smdp,
    tolerance: float,
    describe: Describe = "state {}".format,
    goals: np.ndarray | None = None,
) -> Solution:
    """By the fastest method. The bound can exceed `tolerance` where rounding allows no better.

    Ties go toward the rows `goals`, which by default are guessed from the rewards.
    """
    if smdp.gamma == 1:
        return iterate_policies(smdp, describe, head_start=True)
    for reached in _rounds(smdp, toward_goals(smdp, ranks=goals), tolerance):
        if reached.error_bound <= max(tolerance, 3 * reached.rounding):
            return reached.solution()
    raise RuntimeError(f"the values did not converge in {MAX_ROUNDS:,} rounds")


def rounding_error(smdp: Smdp, largest_value: float) -> float:
    """What rounding can add to one backup."""
    length = smdp.rows.transition.nnz / len(smdp.rows.state)
    return (3 + length**0.5) * _ROUNDOFF * largest_value


def residual_bound(smdp: Smdp, values: np.ndarray) -> float:
    """A bound on the distance from the optimal values. At γ = 1, just the Bellman residual."""
    residual = abs(smdp.best(smdp.backup(values)) - values).max()
    residual += rounding_error(smdp, abs(values).max())
    return float(residual / (1 - smdp.gamma) if smdp.gamma < 1 else residual)


class _Round(NamedTuple):
    error_bound: float
    rounding: float
    solution: Callable[[], Solution]


def _rounds(smdp: Smdp, progress: Progress, tolerance: float) -> Iterator[_Round]:
    """Modified policy iteration, in place and outward from the goal. Yields each improvement."""
    order, size, gamma = progress.order, smdp.n_states, smdp.gamma
    # In a shallow world no order is better than another, and it may well be well mixed.
    is_mixed, last_change = gamma < 1 and progress.distance.max() <= _SHALLOW, np.inf
    if is_mixed:
        order, ordered = np.arange(size), smdp.arrays
    else:
        ordered = Arrays(*sweeps.renumber(smdp.arrays, order))
    shift = ordered.first[:-1] - smdp.first[order]
    choice = progress.choice[order] + shift
    values = sweeps.first_guess(ordered, choice)
    room = (
        np.empty(size + 1, np.uint32),
        np.empty_like(ordered.indices),
        np.empty_like(ordered.data),
    )
    policy = Arrays(ordered.first, np.empty(size), *room)

    horizon = 1 / (1 - gamma) if gamma < 1 else 1.0
    enough = tolerance / horizon / 4
    # Sweeps get about the time that a factorisation would take, which grows with a world's width.
    width = min(size / (progress.distance.max() + 2), size**0.5)
    patience, interval = 12 + int(width / 4), 1 + int(width / 30)

    def solution() -> Solution:
        by_state, rows = np.empty(size), np.empty(size, np.int64)
        by_state[order], rows[order] = values, choice - shift
        return Solution(by_state, rows, bound, count)

    for count in range(1, MAX_ROUNDS):
        change, largest = sweeps.improve(ordered, values, choice, _TIE, enough)
        floor = rounding_error(smdp, largest) * horizon
        bound = gamma * change * horizon + floor
        yield _Round(bound, floor, solution)
        leak = sweeps.gather(ordered, choice, policy)
        is_mixed = is_mixed and (count < 4 or change < last_change / 2)
        last_change = change
        if gamma < 1 and count >= patience and count % interval == 0:
            used = policy.indptr[-1]
            parts = (
                policy.data[:used],
                policy.indices[:used].view(np.int32),
                policy.indptr.view(np.int32),
            )
            matrix = sparse.csr_array(parts, shape=(size, size), copy=True)
            matrix.eliminate_zeros()
            values[:] = LinearSolver(matrix)(policy.reward)
        else:
            target = max(enough, change * (0.02 if is_mixed else 0.001))
            sweeps.follow(policy, values, _SWEEPS_A_ROUND, target, leak * is_mixed)


def policy_values(
    transition: sparse.csr_array,
    reward: np.ndarray,
    ends: np.ndarray,
    gamma: float,
    describe: Describe,
) -> np.ndarray:
    """The exact values of a chain. At γ = 1, a loop with no way out must pay nothing."""
    if gamma == 1:
        endless = closed_classes(transition, ends > 0) >= 0
        for state in np.flatnonzero(endless & (reward != 0))[:1]:
            raise _unbounded(describe(state), "is paid for ever without ending")
        transition = without_rows(transition, endless)
    return LinearSolver(transition)(reward)


def iterate_policies(smdp: Smdp, describe: Describe, head_start: bool = False) -> Solution:
    """Howard's policy iteration, from the policy that heads for the goal."""
    rows, rests = smdp.rows, np.zeros(smdp.n_states, bool)
    progress = toward_goals(smdp)
    choice = progress.choice
    resting = np.full(smdp.n_states, -1)
    if smdp.gamma == 1:
        # Staying for ever where nothing is paid is one more way to end, and is worth 0.
        resting = (
            _resting_rows(smdp) if rows.reward.min() < 0 or progress.distance.min() < 0 else resting
        )
        if progress.distance.min() < 0:
            progress, rests = _toward_rest(smdp, progress, resting, describe)
            choice = progress.choice
        elif head_start:
            choice = _head_start(smdp, progress)

    for count in range(1, MAX_ROUNDS):
        chosen = rows.take(choice)
        transition, reward = without_rows(chosen.transition, rests), chosen.reward * ~rests
        values = policy_values(transition, reward, chosen.ends + rests, smdp.gamma, describe)
        row_values = smdp.backup(values)
        slack = 100 * rounding_error(smdp, abs(values).max()) * (1 if smdp.gamma < 1 else 100)
        standing = np.where(rests, 0, row_values[choice])
        best = smdp.argbest(row_values)
        moves = row_values[best] > standing + slack
        stops = (resting >= 0) & ~moves & (standing < -slack)
        if not (moves | stops).any():
            choice = np.where(rests, resting, choice)
            return Solution(values, choice, residual_bound(smdp, values), count)
        choice, rests = np.where(moves, best, choice), (rests & ~moves) | stops
    raise RuntimeError(f"the policy did not settle in {MAX_ROUNDS:,} rounds")


def _head_start(smdp: Smdp, progress: Progress) -> np.ndarray:
    """Cheap sweeps find most of an undiscounted policy. It is used only if it is sure to end."""
    for count, reached in enumerate(_rounds(smdp, progress, 1e-9)):
        if reached.error_bound < 1e-9 or count > 3 + smdp.n_states**0.5 / 8:
            break
    choice = reached.solution().choice
    endless = closed_classes(smdp.rows.transition[choice], smdp.rows.ends[choice] > 0) >= 0
    return progress.choice if endless.any() else choice


def _resting_rows(smdp: Smdp) -> np.ndarray:
    """For each state, a row from which nothing need ever be paid again, or -1."""
    rows = smdp.rows
    idle = rows.reward == 0
    entering = rows.transition.tocsc()
    counts = np.bincount(rows.state[idle], minlength=smdp.n_states)
    lost = np.flatnonzero(counts == 0)
    while len(lost) and idle.any():
        spoiled = np.unique(entering[:, lost].indices)
        spoiled = spoiled[idle[spoiled]]
        idle[spoiled] = False
        np.subtract.at(counts, rows.state[spoiled], 1)
        lost = np.unique(rows.state[spoiled])
        lost = lost[counts[lost] == 0]
    return np.where(counts > 0, smdp.argbest(idle), -1)


def _toward_rest(
    smdp: Smdp, ending: Progress, resting: np.ndarray, describe: Describe
) -> tuple[Progress, np.ndarray]:
    rests = (ending.distance < 0) & (resting >= 0)
    ranks = goal_ranks(smdp)[0]
    ranks[ranks > 0] += 1
    ranks[resting[rests]] = 1
    progress = toward_goals(smdp, ranks=ranks)
    for state in np.flatnonzero(progress.distance < 0)[:1]:
        raise _unbounded(describe(state), "can neither end nor stop being paid")
    return progress, rests


def _unbounded(state: str, why: str) -> ValueError:
    return ValueError(
        f"at gamma=1 the value of {state} is unbounded: play from there {why}. "
        "Use gamma below 1, or average_reward"
    )
