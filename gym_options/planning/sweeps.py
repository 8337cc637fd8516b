"""Compiled in-place sweeps over an SMDP whose states are numbered by distance from the goal."""

from __future__ import annotations

import numpy as np

from gym_options.compiling import kernel
from gym_options.planning.smdp import Arrays

# Arithmetic on numbers nearer to zero than this soon becomes very slow.
_TINY = 1e-290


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
def first_guess(smdp: Arrays, choice: np.ndarray) -> np.ndarray:
    """A policy's values if every step away from the goal were a step on the spot."""
    values = np.empty(len(choice))
    for state in range(len(choice)):
        row = choice[state]
        total, leaves = smdp.reward[row], 1.0
        for entry in range(smdp.indptr[row], smdp.indptr[row + 1]):
            if smdp.indices[entry] < state:
                total += smdp.data[entry] * values[smdp.indices[entry]]
            else:
                leaves -= smdp.data[entry]
        values[state] = total / leaves if leaves > 1e-14 and abs(total) > _TINY else 0.0
    return values


@kernel
def improve(
    smdp: Arrays, values: np.ndarray, choice: np.ndarray, tie: float, max_tie: float
) -> tuple[float, float]:
    """A Gauss-Seidel sweep of the Bellman operator. Returns the largest change and value.

    A choice stands unless another is better by the share `tie` of its value, or by `max_tie`.
    """
    change = largest = 0.0
    for state in range(len(values)):
        best, best_row, standing = -np.inf, np.int64(0), 0.0
        for row in range(smdp.first[state], smdp.first[state + 1]):
            value = smdp.reward[row]
            for entry in range(smdp.indptr[row], smdp.indptr[row + 1]):
                value += smdp.data[entry] * values[smdp.indices[entry]]
            best_row = np.int64(row) if value > best else best_row
            best = max(best, value)
            standing = value if row == choice[state] else standing
        if best - standing > min(tie * abs(best), max_tie) + 1e10 * _TINY:
            choice[state] = best_row
        change, largest = max(change, abs(best - values[state])), max(largest, abs(best))
        values[state] = best if abs(best) > _TINY else 0.0
    return change, largest


@kernel
def gather(smdp: Arrays, choice: np.ndarray, policy: Arrays) -> float:
    """Copy the chosen rows side by side, with the loop from each state to itself solved out.

    Returns the sum over those rows of 1 − their mass.
    """
    leak = 0.0
    n_entries = policy.indptr[0] = 0
    for state in range(len(choice)):
        row = choice[state]
        leaves = lost = 1.0
        for entry in range(smdp.indptr[row], smdp.indptr[row + 1]):
            lost -= smdp.data[entry]
            leaves -= smdp.data[entry] * (smdp.indices[entry] == state)
        scale = 1 / leaves if leaves > 1e-14 else 0.0
        for entry in range(smdp.indptr[row], smdp.indptr[row + 1]):
            # The loop stays in as a zero: rows of equal length are faster to sweep.
            policy.indices[np.uint32(n_entries)] = smdp.indices[entry]
            policy.data[np.uint32(n_entries)] = (
                smdp.data[entry] * scale * (smdp.indices[entry] != state)
            )
            n_entries += 1
        policy.reward[state], policy.indptr[state + 1] = smdp.reward[row] * scale, n_entries
        leak += lost * scale
    return leak


@kernel
def follow(policy: Arrays, values: np.ndarray, sweeps: int, enough: float, leak: float) -> None:
    """Gauss-Seidel sweeps of one policy, until no value changes by more than `enough`.

    In a well-mixed chain nearly all the error is a constant, which sweeps remove only at the rate
    γ. Given `leak`, the sum over the rows of 1 − their mass, each sweep takes it out at once
    (aggregation: Bertsekas and Castañon, 1989).
    """
    size = len(values)
    for _ in range(sweeps):
        change = residual = 0.0
        entry = np.uint32(0)
        for state in range(size):
            value, stop = policy.reward[state], policy.indptr[state + 1]
            while entry < stop:
                value += policy.data[entry] * values[policy.indices[entry]]
                entry = np.uint32(entry + 1)
            step = value - values[state]
            values[state] = value if abs(value) > _TINY else 0.0
            # Only the states that came earlier in the sweep have yet to see this step.
            change, residual = max(change, abs(step)), residual + step * state
        if change <= enough:
            return
        if leak > 0:
            for state in range(size):
                values[state] += residual / size / leak
