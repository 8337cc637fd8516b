"""Value iteration and modified policy iteration, with bounds on their error."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gym_options.planning import sweeps
from gym_options.planning.bundles import bundles_of, sweep_bundles
from gym_options.planning.goal_search import TIE, GoalSearch
from gym_options.planning.linear import PolicySolver
from gym_options.planning.smdp import Smdp, SmdpArrays

#: Policy iteration takes far fewer rounds than this, unless rounding makes it cycle.
MAX_ROUNDS = 10_000
MAX_SWEEPS = 2_000_000
_SWEEPS_A_ROUND = 30
_ROUNDOFF = 2.0**-53
# Rounding errors add up along a sweep in place, to as much as this many times their own size.
_NOISE_FACTOR = 300
# Synchronous rounds get this many tries, and go on while the bound halves in every two rounds.
_MIXING_TRIES = 8
# A policy is swept until its changes are this share of the last improvement's.
_SETTLED = 1e-3


class Solution(NamedTuple):
    values: np.ndarray
    #: For each state, the position of a pair.
    policy: np.ndarray
    error_bound: float
    iterations: int


class Iterate(NamedTuple):
    """Where modified policy iteration stands after an improvement."""

    error_bound: float
    #: The part of the bound that is due to rounding.
    rounding: float
    solution: Callable[[], Solution]

    @property
    def is_noise(self) -> bool:
        """Whether the changes could be rounding errors alone."""
        return self.error_bound <= _NOISE_FACTOR * self.rounding


class Sweep(NamedTuple):
    values: np.ndarray
    #: The largest change that the sweep made.
    change: float
    #: The change that rounding alone could make.
    rounding: float


def rounding_error(smdp: Smdp, largest_value: float) -> float:
    """What rounding can add to one backup."""
    length = smdp.pairs.transition.nnz / len(smdp.pairs.state)
    return (3 + length**0.5) * _ROUNDOFF * largest_value


def residual_bound(smdp: Smdp, values: np.ndarray) -> float:
    """A bound on the distance from the optimal values. At γ = 1, just the Bellman residual."""
    residual = abs(smdp.best(smdp.backup(values)) - values).max()
    residual += rounding_error(smdp, abs(values).max())
    return float(residual / (1 - smdp.gamma) if smdp.gamma < 1 else residual)


def synchronous_sweeps(smdp: Smdp) -> Iterator[Sweep]:
    """Value iteration from zero."""
    values = np.zeros(smdp.n_states)
    bundles = bundles_of(smdp.arrays)
    no_choice = np.zeros(0, np.int32)
    share = rounding_error(smdp, 1.0)
    while True:
        before = values
        values = np.empty_like(before)
        change, largest = sweep_bundles(bundles, before, values, no_choice, 0.0)
        yield Sweep(values, change, share * largest)


def sweeps_toward(smdp: Smdp, optimum: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Value iteration's values and their errors, until it stands still or repeats itself.

    States whose `optimum` is not finite are given it at once, since no sweep would get there.
    """
    is_finite = np.isfinite(optimum)
    target = np.where(is_finite, optimum, 0)
    checkpoint = np.zeros(smdp.n_states)
    for count, sweep in enumerate(synchronous_sweeps(smdp.within(is_finite)), 1):
        yield np.where(is_finite, sweep.values, optimum), abs(sweep.values - target)
        is_cycling = np.array_equal(sweep.values, checkpoint)
        if sweep.change <= sweep.rounding or is_cycling or count == MAX_SWEEPS:
            return
        if count.bit_count() == 1:  # Brent's way to find a cycle of any length.
            checkpoint = sweep.values


def _empty_chain(smdp: SmdpArrays) -> SmdpArrays:
    size = len(smdp.first) - 1
    entries = np.empty_like(smdp.indices), np.empty_like(smdp.data)
    return SmdpArrays(smdp.first, np.empty(size), np.empty(size + 1, np.uint32), *entries)


def mixing_rounds(smdp: Smdp, tolerance: float) -> Iterator[Iterate]:
    """For pairs that all have the mass γ, and for as long as the spread of the changes falls fast.

    In a well-mixed chain nearly all the error is a constant, which sweeps remove only at the rate
    γ. MacQueen's (1966) bounds need only the spread, and give that constant at once.
    """
    arrays = smdp.arrays
    horizon = 1 / (1 - smdp.gamma)
    enough = tolerance / horizon / 4
    chain = _empty_chain(arrays)
    policy = smdp.argbest(arrays.reward)
    values = arrays.reward[policy]
    spare = np.empty(smdp.n_states)
    bounds: list[float] = []

    def solution() -> Solution:
        return Solution(values + constant, policy, bounds[-1], len(bounds))

    while len(bounds) < _MIXING_TRIES or bounds[-1] < bounds[-5] / 4:
        sweeps.gather(arrays, policy, chain, False)
        for count in range(_SWEEPS_A_ROUND):
            low, high, *_ = sweeps.follow(chain, values, spare, 0, smdp.n_states, 0.0)
            values, spare = spare, values
            if count == 0:
                # Each policy is nearer to the last one, so it is worth one more digit.
                wanted = max(enough, (high - low) * 0.1 ** (1 + len(bounds)))
            if high - low <= wanted:
                break
        low, high, largest = sweeps.improve(arrays, values, spare, policy, TIE, enough)
        values, spare = spare, values
        constant = (horizon - 1) * (low + high) / 2
        rounding = rounding_error(smdp, largest + abs(constant)) * horizon
        bounds.append((horizon - 1) * (high - low) / 2 + rounding)
        yield Iterate(bounds[-1], rounding, solution)


def outward_rounds(smdp: Smdp, search: GoalSearch, tolerance: float) -> Iterator[Iterate]:
    """In place and outward from the goal, so that one sweep carries values across the world."""
    order = search.order
    ordered = SmdpArrays(*sweeps.renumber(smdp.arrays, order))
    shift = ordered.first[:-1] - smdp.first[order]
    policy = search.policy[order] + shift
    chain = _empty_chain(ordered)
    values = sweeps.first_guess(ordered, policy, search.far_value)

    horizon = 1 / (1 - smdp.gamma) if smdp.gamma < 1 else 1.0
    enough = tolerance / horizon / 4
    # Sweeps get about the time that a factorisation would take, which grows with a world's width.
    width = int(min(smdp.n_states / (search.distance.max() + 2), smdp.n_states**0.5))
    first_exact_round = 12 + width // 4
    rounds_between_exact = 1 + width // 30

    def solution() -> Solution:
        by_state = Solution(np.empty_like(values), np.empty_like(policy), bound, count)
        by_state.values[order] = values
        by_state.policy[order] = policy - shift
        return by_state

    for count in itertools.count(1):
        low, high, largest = sweeps.improve(ordered, values, values, policy, TIE, enough)
        change = max(-low, high)
        rounding = rounding_error(smdp, largest) * horizon
        bound = smdp.gamma * change * horizon + rounding
        iterate = Iterate(bound, rounding, solution)
        yield iterate
        # Other arithmetic than the improvement's own would only stir up new rounding errors.
        sweeps.gather(ordered, policy, chain, not iterate.is_noise)
        is_due = count >= first_exact_round and count % rounds_between_exact == 0
        if smdp.gamma < 1 and is_due and not iterate.is_noise:
            values[:] = _solve_exactly(chain)
        else:
            _settle(chain, values, max(enough, change * _SETTLED), margin=4 * width)


def _settle(chain: SmdpArrays, values: np.ndarray, enough: float, margin: int) -> None:
    """Values settle outward from the goal, so a sweep covers only those near the last to move."""
    start, end = 0, len(values)
    for _ in range(_SWEEPS_A_ROUND):
        low, high, first, last = sweeps.follow(chain, values, values, start, end, enough / 4)
        if max(-low, high) <= enough:
            return
        start = max(0, first - margin)
        end = min(len(values), last + margin)


def _solve_exactly(chain: SmdpArrays) -> np.ndarray:
    used = chain.indptr[-1]
    size = len(chain.reward)
    parts = chain.data[:used], chain.indices[:used].view(np.int32), chain.indptr.view(np.int32)
    matrix = sparse.csr_array(parts, shape=(size, size), copy=True)
    matrix.eliminate_zeros()
    return PolicySolver(matrix)(chain.reward)
