"""Synchronous sweeps that back up four pairs of a state side by side.

A row of transitions is so short that a loop over it spends most of its time on beginning and
ending. A *bundle* of four pairs needs one loop. Pairs of one state often have the same successors,
too, and then each successor's value is read once.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gym_options.compiling import Index, kernel
from gym_options.mdp.ragged import offsets_of
from gym_options.planning.smdp import SmdpArrays
from gym_options.planning.sweeps import LEAST_GAIN, TINY


class Bundles(NamedTuple):
    """A *term* is four weights. It has one successor for all four, or one for each."""

    #: The bundles of state s are ``range(first[s], first[s + 1])``.
    first: np.ndarray
    #: Four for each bundle, with −inf in place of a missing pair.
    reward: np.ndarray
    #: For each bundle, whether each of its terms has one successor.
    is_shared: np.ndarray
    #: For each bundle, where its weights end.
    stop: np.ndarray
    weight: np.ndarray
    successor: np.ndarray
    #: The most pairs that any state has.
    most_pairs: int


def bundles_of(smdp: SmdpArrays) -> Bundles:
    n_pairs = np.diff(smdp.first)
    first = offsets_of((n_pairs + 3) // 4).astype(np.uint32)
    return Bundles(first, *_fill_bundles(smdp, first), most_pairs=int(n_pairs.max()))


@kernel
def _fill_bundles(
    smdp: SmdpArrays, first: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    size = len(first) - 1
    reward = np.empty(4 * first[size])
    is_shared = np.empty(first[size], np.bool_)
    stop = np.empty(first[size], np.uint64)
    # Memory that is never written to costs nothing.
    weight = np.empty(4 * len(smdp.data))
    successor = np.empty(4 * len(smdp.data), np.uint32)
    term_of = np.zeros(size, np.uint32)
    n_weights = n_successors = 0
    for state in range(size):
        for number in range(first[state], first[state + 1]):
            low = np.uint32(smdp.first[state] + 4 * (number - first[state]))
            high = min(np.uint32(low + 4), smdp.first[state + 1])
            longest: Index = 0
            n_distinct = 0
            for pair in range(low, high):
                longest = max(longest, np.int64(smdp.indptr[pair + 1] - smdp.indptr[pair]))
            for entry in range(smdp.indptr[low], smdp.indptr[high]):
                target = smdp.indices[entry]
                term: Index = term_of[target]
                if term >= n_distinct or successor[n_successors + term] != target:
                    term_of[target] = n_distinct
                    successor[n_successors + n_distinct] = target
                    n_distinct += 1
            # A term with one successor takes about two thirds of the time.
            shares = is_shared[number] = 2 * n_distinct <= 3 * longest
            n_terms = n_distinct if shares else longest
            for i in range(4 * n_terms):
                weight[n_weights + i] = 0.0
                if not shares:
                    successor[n_successors + i] = state
            for lane in range(4):
                pair = int(low + lane)
                reward[4 * number + lane] = smdp.reward[pair] if pair < high else -np.inf
                if pair >= high:
                    continue
                for entry in range(smdp.indptr[pair], smdp.indptr[pair + 1]):
                    target = smdp.indices[entry]
                    term = term_of[target] if shares else np.uint32(entry - smdp.indptr[pair])
                    weight[n_weights + 4 * term + lane] += smdp.data[entry]
                    if not shares:
                        successor[n_successors + 4 * term + lane] = target
            n_weights += 4 * n_terms
            n_successors += n_terms if shares else 4 * n_terms
            stop[number] = n_weights
    return reward, is_shared, stop, weight, successor


# numba checks a signed index for being negative at each use, and a plain 1 is signed.
_1, _2, _3, _4 = np.arange(1, 5, dtype=np.uint64)


@kernel
def sweep_bundles(
    bundles: Bundles, before: np.ndarray, after: np.ndarray, choice: np.ndarray, tie: float
) -> tuple[float, float]:
    """A Bellman sweep. With an empty `choice`, it returns the largest change and the largest value.

    Otherwise `choice` holds one of each state's pairs, counted from 0. That pair is replaced where
    another is better by the share `tie` of its value.
    """
    first, reward, is_shared, stop, weight, successor, most_pairs = bundles
    q = np.empty(most_pairs + 3)
    change = largest = 0.0
    w = s = np.uint64(0)
    for state in range(np.uint64(len(before))):
        best = -np.inf
        k = np.uint64(0)
        for number in range(first[state], first[state + _1]):
            r = _4 * number
            a, b, c, d = reward[r], reward[r + _1], reward[r + _2], reward[r + _3]
            if is_shared[number]:
                while w < stop[number]:
                    value = before[successor[s]]
                    a += weight[w] * value
                    b += weight[w + _1] * value
                    c += weight[w + _2] * value
                    d += weight[w + _3] * value
                    w += _4
                    s += _1
            else:
                while w < stop[number]:
                    a += weight[w] * before[successor[s]]
                    b += weight[w + _1] * before[successor[s + _1]]
                    c += weight[w + _2] * before[successor[s + _2]]
                    d += weight[w + _3] * before[successor[s + _3]]
                    w += _4
                    s += _4
            q[k], q[k + _1], q[k + _2], q[k + _3] = a, b, c, d
            k += _4
            best = max(best, max(max(a, b), max(c, d)))
        if not len(choice):
            change = max(change, abs(best - before[state]))
            largest = max(largest, abs(best))
        elif best - q[np.uint32(choice[state])] > tie * abs(best) + LEAST_GAIN:
            k = np.uint64(0)
            while q[k] < best:
                k += _1
            choice[state] = k
        after[state] = best if abs(best) > TINY else 0.0
    return change, largest
