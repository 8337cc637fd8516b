"""Value iteration and modified policy iteration, with bounds on their error."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gym_options.planning import sweeps
from gym_options.planning.linear import LinearSolver
from gym_options.planning.progress import Progress
from gym_options.planning.smdp import Arrays, Smdp

_SWEEPS_A_ROUND = 30
_TIE = 1e-11
_ROUNDOFF = 2.0**-53


class Solution(NamedTuple):
    values: np.ndarray
    #: For each state, a row.
    choice: np.ndarray
    error_bound: float
    iterations: int


class Round(NamedTuple):
    """Where an iteration stands after an improvement."""

    error_bound: float
    #: The part of the bound that is due to rounding.
    rounding: float
    solution: Callable[[], Solution]

    @property
    def is_noise(self) -> bool:
        """Whether the changes could be rounding errors, which add up along a sweep in place."""
        return self.error_bound <= 300 * self.rounding


def rounding_error(smdp: Smdp, largest_value: float) -> float:
    """What rounding can add to one backup."""
    length = smdp.rows.transition.nnz / len(smdp.rows.state)
    return (3 + length**0.5) * _ROUNDOFF * largest_value


def residual_bound(smdp: Smdp, values: np.ndarray) -> float:
    """A bound on the distance from the optimal values. At γ = 1, just the Bellman residual."""
    residual = abs(smdp.best(smdp.backup(values)) - values).max()
    residual += rounding_error(smdp, abs(values).max())
    return float(residual / (1 - smdp.gamma) if smdp.gamma < 1 else residual)


def synchronous_sweeps(smdp: Smdp) -> Iterator[tuple[np.ndarray, float, float]]:
    """Value iteration from zero: each sweep's values, largest change and rounding error."""
    values, no_choices = np.zeros(smdp.n_states), np.zeros(0, np.int64)
    share = rounding_error(smdp, 1.0)
    while True:
        before, values = values, np.empty_like(values)
        low, high, largest = sweeps.improve(smdp.arrays, before, values, no_choices, 0.0, 0.0)
        yield values, max(-low, high), share * largest


def _room_for_a_policy(smdp: Arrays) -> Arrays:
    size = len(smdp.first) - 1
    entries = np.empty_like(smdp.indices), np.empty_like(smdp.data)
    return Arrays(smdp.first, np.empty(size), np.empty(size + 1, np.uint32), *entries)


def mixing_rounds(smdp: Smdp, tolerance: float) -> Iterator[Round]:
    """For rows that all have the mass γ, and for as long as the spread of the changes falls fast.

    In a well-mixed chain nearly all the error is a constant, which sweeps remove only at the rate
    γ. MacQueen's (1966) bounds need only the spread, and give that constant at once.
    """
    size, arrays, horizon = smdp.n_states, smdp.arrays, 1 / (1 - smdp.gamma)
    policy, choice = _room_for_a_policy(arrays), smdp.argbest(arrays.reward)
    values, spare = arrays.reward[choice], np.empty(size)
    enough = tolerance / horizon / 4
    bounds: list[float] = []

    def solution() -> Solution:
        return Solution(values + constant, choice, bounds[-1], len(bounds))

    while len(bounds) < 8 or bounds[-1] < bounds[-5] / 4:
        sweeps.gather(arrays, choice, policy, False)
        spread = np.inf
        for count in range(_SWEEPS_A_ROUND):
            low, high, *_ = sweeps.follow(policy, values, spare, 0, size, 0.0)
            values, spare, spread = spare, values, spread if count else high - low
            if high - low <= max(enough, spread * 0.1 ** (1 + len(bounds))):
                break
        low, high, largest = sweeps.improve(arrays, values, spare, choice, _TIE, enough)
        values, spare, constant = spare, values, (horizon - 1) * (low + high) / 2
        rounding = rounding_error(smdp, largest + abs(constant)) * horizon
        bounds.append((horizon - 1) * (high - low) / 2 + rounding)
        yield Round(bounds[-1], rounding, solution)


def outward_rounds(smdp: Smdp, progress: Progress, tolerance: float) -> Iterator[Round]:
    """In place and outward from the goal, so that one sweep carries values across the world."""
    order, size, gamma = progress.order, smdp.n_states, smdp.gamma
    ordered = Arrays(*sweeps.renumber(smdp.arrays, order))
    shift = ordered.first[:-1] - smdp.first[order]
    choice, policy = progress.choice[order] + shift, _room_for_a_policy(ordered)
    values = sweeps.first_guess(ordered, choice, progress.far_value)

    horizon = 1 / (1 - gamma) if gamma < 1 else 1.0
    enough = tolerance / horizon / 4
    # Sweeps get about the time that a factorisation would take, which grows with a world's width.
    width = int(min(size / (progress.distance.max() + 2), size**0.5))
    patience, interval = 12 + width // 4, 1 + width // 30

    def solution() -> Solution:
        by_state, rows = np.empty(size), np.empty(size, np.int64)
        by_state[order], rows[order] = values, choice - shift
        return Solution(by_state, rows, bound, count)

    for count in itertools.count(1):
        low, high, largest = sweeps.improve(ordered, values, values, choice, _TIE, enough)
        change, rounding = max(-low, high), rounding_error(smdp, largest) * horizon
        bound = gamma * change * horizon + rounding
        yield (reached := Round(bound, rounding, solution))
        # Other arithmetic than the improvement's own would only stir up new rounding errors.
        sweeps.gather(ordered, choice, policy, not reached.is_noise)
        if gamma < 1 and count >= patience and count % interval == 0 and not reached.is_noise:
            values[:] = _solve_exactly(policy)
        else:
            _settle(policy, values, max(enough, change / 1000), margin=4 * width)


def _settle(policy: Arrays, values: np.ndarray, enough: float, margin: int) -> None:
    """Values settle outward from the goal, so a sweep covers only those near the last to move."""
    start, end = 0, len(values)
    for _ in range(_SWEEPS_A_ROUND):
        low, high, first, last = sweeps.follow(policy, values, values, start, end, enough / 4)
        if max(-low, high) <= enough:
            return
        start, end = max(0, first - margin), min(len(values), last + margin)


def _solve_exactly(policy: Arrays) -> np.ndarray:
    used, size = policy.indptr[-1], len(policy.reward)
    parts = policy.data[:used], policy.indices[:used].view(np.int32), policy.indptr.view(np.int32)
    matrix = sparse.csr_array(parts, shape=(size, size), copy=True)
    matrix.eliminate_zeros()
    return LinearSolver(matrix)(policy.reward)
