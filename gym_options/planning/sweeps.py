"""Compiled sweeps over the arrays of an SMDP."""

from __future__ import annotations

import numpy as np

from gym_options.compiling import kernel
from gym_options.planning.smdp import Arrays

# Arithmetic on numbers nearer to zero than this soon becomes very slow.
_TINY = 1e-290
_BLOCK = 256


@kernel
def renumber(smdp: Arrays, order: np.ndarray) -> tuple[np.ndarray, ...]:
    """The arrays with state ``order[i]`` as state i."""
    number = np.empty(len(order), np.uint32)
    for new in range(len(order)):
        number[order[new]] = new
    first, reward = np.empty(len(smdp.first), np.uint32), np.empty(len(smdp.reward))
    indptr, indices = np.empty(len(smdp.indptr), np.uint32), np.empty(len(smdp.data), np.uint32)
    data = np.empty(len(smdp.data))
    n_rows = n_entries = first[0] = indptr[0] = 0
    for new in range(len(order)):
        for row in range(smdp.first[order[new]], smdp.first[order[new] + 1]):
            for entry in range(smdp.indptr[row], smdp.indptr[row + 1]):
                indices[np.uint32(n_entries)] = number[smdp.indices[entry]]
                data[np.uint32(n_entries)] = smdp.data[entry]
                n_entries += 1
            reward[n_rows] = smdp.reward[row]
            n_rows += 1
            indptr[n_rows] = n_entries
        first[new + 1] = n_rows
    return first, reward, indptr, indices, data


@kernel
def first_guess(smdp: Arrays, choice: np.ndarray, far_value: float) -> np.ndarray:
    """A policy's values in one sweep, as if each state lay in a corridor of states like itself.

    Along a corridor, values near `far_value` by a fixed ratio at each step away from the goal.
    The guess errs on the low side, so that sweeps only raise it: a policy that is greedy for such
    values reaches the goal even from where they are far below any tolerance.
    """
    values = np.empty(len(choice))
    for state in range(len(choice)):
        row = choice[state]
        total, nearer, further, leaves = smdp.reward[row], 0.0, 0.0, 1.0
        for entry in range(smdp.indptr[row], smdp.indptr[row + 1]):
            other, weight = smdp.indices[entry], smdp.data[entry]
            if other < state:
                total, nearer = total + weight * values[other], nearer + weight
            elif other > state:
                further += weight
            else:
                leaves -= weight
        ratio = 1.0
        if np.isfinite(far_value):
            ratio = (2 * nearer / (leaves + np.sqrt(max(leaves**2 - 4 * nearer * further, 0)))) ** 2
            total += further * (1 - ratio) * far_value
        leaves -= further * ratio
        values[state] = total / leaves if leaves > 1e-14 and abs(total) > _TINY else 0.0
    return values


@kernel
def improve(
    smdp: Arrays,
    before: np.ndarray,
    after: np.ndarray,
    choice: np.ndarray,
    tie: float,
    max_tie: float,
) -> tuple[float, float, float]:
    """A Bellman sweep, in place if `after` is `before`.

    If `choice` is not empty, each stands unless another row is better by the share `tie` of its
    value, or by `max_tie`. Returns the lowest and highest change, and the largest value.
    """
    low, high, largest, entry = np.inf, -np.inf, 0.0, np.uint32(0)
    for state in range(len(before)):
        best, best_row, standing = -np.inf, np.int64(0), 0.0
        current = choice[state] if len(choice) else -1
        for row in range(smdp.first[state], smdp.first[state + 1]):
            value, stop = smdp.reward[row], smdp.indptr[np.uint32(row + 1)]
            while entry < stop:
                value += smdp.data[entry] * before[smdp.indices[entry]]
                entry = np.uint32(entry + 1)
            if len(choice):
                best_row = np.int64(row) if value > best else best_row
                standing = value if row == current else standing
            best = value if value > best else best
        if len(choice) and best - standing > min(tie * abs(best), max_tie) + 1e10 * _TINY:
            choice[state] = best_row
        low, high = min(low, best - before[state]), max(high, best - before[state])
        largest = max(largest, abs(best))
        after[state] = best if abs(best) > _TINY else 0.0
    return low, high, largest


@kernel
def gather(smdp: Arrays, choice: np.ndarray, policy: Arrays, solves_loops: bool) -> None:
    """Copy the chosen rows side by side, and perhaps solve out each state's loop to itself."""
    n_entries = policy.indptr[0] = 0
    for state in range(len(choice)):
        row, begun, leaves = choice[state], n_entries, 1.0
        for entry in range(smdp.indptr[row], smdp.indptr[row + 1]):
            is_loop = solves_loops and smdp.indices[entry] == state
            leaves -= smdp.data[entry] * is_loop
            # The loop stays in as a zero: rows of equal length are faster to sweep.
            policy.indices[np.uint32(n_entries)] = smdp.indices[entry]
            policy.data[np.uint32(n_entries)] = 0.0 if is_loop else smdp.data[entry]
            n_entries += 1
        policy.reward[state], policy.indptr[state + 1] = smdp.reward[row], n_entries
        if leaves < 1:
            scale = 1 / leaves if leaves > 1e-14 else 0.0
            policy.reward[state] *= scale
            for copied in range(begun, n_entries):
                policy.data[copied] *= scale


@kernel
def follow(
    policy: Arrays, before: np.ndarray, after: np.ndarray, start: int, end: int, still: float
) -> tuple[float, float, int, int]:
    """Sweep one policy over a span of states, in place if `after` is `before`.

    Returns the lowest and highest change, and the span of those that moved by more than `still`.
    """
    low, high, first_moved, last_moved = np.inf, -np.inf, end, start
    entry = policy.indptr[start]
    for block in range(start, end, _BLOCK):
        down, up = np.inf, -np.inf
        for state in range(np.uint32(block), np.uint32(min(block + _BLOCK, end))):
            value, stop = policy.reward[state], policy.indptr[state + 1]
            while entry < stop:
                value += policy.data[entry] * before[policy.indices[entry]]
                entry = np.uint32(entry + 1)
            down, up = min(down, value - before[state]), max(up, value - before[state])
            after[state] = value if abs(value) > _TINY else 0.0
        low, high = min(low, down), max(high, up)
        if max(-down, up) > still:
            first_moved, last_moved = min(first_moved, block), block + _BLOCK
    return low, high, first_moved, last_moved
