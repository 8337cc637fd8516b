"""Compiled sweeps over the arrays of an SMDP.

A *chain* is the `SmdpArrays` of one policy, in which state s has the single pair s.
"""

from __future__ import annotations

import numpy as np

from gym_options.compiling import kernel
from gym_options.planning.smdp import SmdpArrays

# Smaller values soon become subnormal, which loses their digits and is slow on some processors.
TINY = 1e-290
# Values just above `TINY` are distorted by their neighbours' rounding to 0.
LEAST_GAIN = 1e10 * TINY
# A state that is left with less than this chance is never left, apart from rounding.
_LEAST_LEAVING = 1e-14
# Changes are tracked for this many states at a time, which keeps a branch out of the inner loop.
_BLOCK = 256


@kernel
def renumber(smdp: SmdpArrays, order: np.ndarray) -> tuple[np.ndarray, ...]:
    """The arrays with state ``order[i]`` as state i."""
    number = np.empty(len(order), np.uint32)
    for new in range(len(order)):
        number[order[new]] = new
    first = np.empty(len(smdp.first), np.uint32)
    reward = np.empty(len(smdp.reward))
    indptr = np.empty(len(smdp.indptr), np.uint32)
    indices = np.empty(len(smdp.data), np.uint32)
    data = np.empty(len(smdp.data))
    n_pairs = n_entries = first[0] = indptr[0] = 0
    for new in range(len(order)):
        for pair in range(smdp.first[order[new]], smdp.first[order[new] + 1]):
            for entry in range(smdp.indptr[pair], smdp.indptr[pair + 1]):
                indices[np.uint32(n_entries)] = number[smdp.indices[entry]]
                data[np.uint32(n_entries)] = smdp.data[entry]
                n_entries += 1
            reward[n_pairs] = smdp.reward[pair]
            n_pairs += 1
            indptr[n_pairs] = n_entries
        first[new + 1] = n_pairs
    return first, reward, indptr, indices, data


@kernel
def first_guess(smdp: SmdpArrays, policy: np.ndarray, far_value: float) -> np.ndarray:
    """A policy's values in one sweep, as if each state lay in a corridor of states like itself.

    Along a corridor, values near `far_value` by a fixed ratio at each step away from the goal.
    The guess errs on the low side, so that sweeps only raise it: a policy that is greedy for such
    values reaches the goal even from where they are far below any tolerance.
    """
    values = np.empty(len(policy))
    for state in range(len(policy)):
        pair = policy[state]
        total = smdp.reward[pair]
        nearer = further = 0.0
        leaves = 1.0
        for entry in range(smdp.indptr[pair], smdp.indptr[pair + 1]):
            other = smdp.indices[entry]
            weight = smdp.data[entry]
            if other < state:
                total += weight * values[other]
                nearer += weight
            elif other > state:
                further += weight
            else:
                leaves -= weight
        ratio = 1.0
        if np.isfinite(far_value):
            root = np.sqrt(max(leaves**2 - 4 * nearer * further, 0))
            ratio = (2 * nearer / (leaves + root)) ** 2
            total += further * (1 - ratio) * far_value
        leaves -= further * ratio
        values[state] = total / leaves if leaves > _LEAST_LEAVING and abs(total) > TINY else 0.0
    return values


@kernel
def improve(
    smdp: SmdpArrays,
    before: np.ndarray,
    after: np.ndarray,
    policy: np.ndarray,
    tie: float,
    max_tie: float,
) -> tuple[float, float, float]:
    """A Bellman sweep, in place if `after` is `before`.

    Each pair of the `policy` stands unless another is better by the share `tie` of its value, or by
    `max_tie`. Returns the lowest and highest change, and the largest value.
    """
    low, high = np.inf, -np.inf
    largest = 0.0
    entry = np.uint32(0)
    for state in range(len(before)):
        best = -np.inf
        best_pair = np.int64(0)
        standing = 0.0
        current = policy[state]
        for pair in range(smdp.first[state], smdp.first[state + 1]):
            value = smdp.reward[pair]
            stop = smdp.indptr[np.uint32(pair + 1)]
            while entry < stop:
                value += smdp.data[entry] * before[smdp.indices[entry]]
                entry = np.uint32(entry + 1)
            best_pair = np.int64(pair) if value > best else best_pair
            standing = value if pair == current else standing
            best = value if value > best else best
        if best - standing > min(tie * abs(best), max_tie) + LEAST_GAIN:
            policy[state] = best_pair
        low = min(low, best - before[state])
        high = max(high, best - before[state])
        largest = max(largest, abs(best))
        after[state] = best if abs(best) > TINY else 0.0
    return low, high, largest


@kernel
def gather(smdp: SmdpArrays, policy: np.ndarray, chain: SmdpArrays, solves_loops: bool) -> None:
    """Fill in the policy's chain, and perhaps solve out each state's loop to itself."""
    n_entries = chain.indptr[0] = 0
    for state in range(len(policy)):
        pair = policy[state]
        begun = n_entries
        leaves = 1.0
        for entry in range(smdp.indptr[pair], smdp.indptr[pair + 1]):
            is_loop = solves_loops and smdp.indices[entry] == state
            leaves -= smdp.data[entry] * is_loop
            # The loop stays in as a zero: rows of equal length are faster to sweep.
            chain.indices[np.uint32(n_entries)] = smdp.indices[entry]
            chain.data[np.uint32(n_entries)] = 0.0 if is_loop else smdp.data[entry]
            n_entries += 1
        chain.reward[state] = smdp.reward[pair]
        chain.indptr[state + 1] = n_entries
        if leaves < 1:
            scale = 1 / leaves if leaves > _LEAST_LEAVING else 0.0
            chain.reward[state] *= scale
            for copied in range(begun, n_entries):
                chain.data[copied] *= scale


@kernel
def follow(
    chain: SmdpArrays, before: np.ndarray, after: np.ndarray, start: int, end: int, still: float
) -> tuple[float, float, int, int]:
    """Sweep a chain over a span of states, in place if `after` is `before`.

    Returns the lowest and highest change, and the span of those that moved by more than `still`.
    """
    low, high = np.inf, -np.inf
    first_moved, last_moved = end, start
    entry = chain.indptr[start]
    for block in range(start, end, _BLOCK):
        down, up = np.inf, -np.inf
        for state in range(np.uint32(block), np.uint32(min(block + _BLOCK, end))):
            value = chain.reward[state]
            stop = chain.indptr[state + 1]
            while entry < stop:
                value += chain.data[entry] * before[chain.indices[entry]]
                entry = np.uint32(entry + 1)
            down = min(down, value - before[state])
            up = max(up, value - before[state])
            after[state] = value if abs(value) > TINY else 0.0
        low = min(low, down)
        high = max(high, up)
        if max(-down, up) > still:
            first_moved = min(first_moved, block)
            last_moved = block + _BLOCK
    return low, high, first_moved, last_moved
