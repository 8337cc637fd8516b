"""Choices as rows: what an action does from one state."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gym_options.compiling import kernel
from gym_options.mdp import FiniteMDP


class Rows(NamedTuple):
    state: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    duration: np.ndarray
    #: The chance of ending the episode.
    ends: np.ndarray
    #: Rows × states, discounted.
    transition: sparse.csr_array

    def take(self, rows: np.ndarray) -> Rows:
        return Rows(*(column[rows] for column in self))


def stack(parts: Sequence[Rows]) -> Rows:
    filled = [part for part in parts if len(part.state)] or parts[:1]
    if len(filled) == 1:
        return filled[0]
    *vectors, matrices = zip(*filled, strict=True)
    return Rows(*map(np.concatenate, vectors), sparse.vstack(matrices, format="csr"))  # type: ignore[call-arg]


def final_rows(states: np.ndarray, n_states: int) -> Rows:
    """A choice, action −1, that ends the episode and pays nothing."""
    size = len(states)
    nowhere = sparse.csr_array((size, n_states))
    return Rows(states, np.full(size, -1), np.zeros(size), np.ones(size), np.ones(size), nowhere)


def primitive_rows(
    mdp: FiniteMDP, primitives: Sequence[int], mask: np.ndarray, gamma: float
) -> Rows:
    """The rows that an (S, A) mask allows, by state and then by position in `primitives`."""
    state, action, reward, ends, *matrix = _one_step(
        mask.astype(bool), np.array(primitives, np.int64), gamma, mdp.offsets, *mdp.outcomes
    )
    transition = sparse.csr_array(tuple(matrix), shape=(len(state), mdp.n_states))
    return Rows(state, action, reward, np.broadcast_to(1.0, len(state)), ends, transition)


@kernel
def _one_step(
    mask: np.ndarray,
    primitives: np.ndarray,
    gamma: float,
    offsets: np.ndarray,
    probability: np.ndarray,
    next_state: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
) -> tuple[np.ndarray, ...]:
    n_states, n_actions = mask.shape
    n_rows = n_entries = 0
    for s in range(n_states):
        for a in primitives:
            n_rows += mask[s, a]
            n_entries += mask[s, a] * (offsets[s * n_actions + a + 1] - offsets[s * n_actions + a])
    state, action = np.empty(n_rows, np.int32), np.empty(n_rows, np.int32)
    reward, ends = np.empty(n_rows), np.empty(n_rows)
    indptr, indices = np.empty(n_rows + 1, np.int32), np.empty(n_entries, np.int32)
    data = np.empty(n_entries)
    row = entry = indptr[0] = 0
    for s in range(n_states):
        for position in range(len(primitives)):
            a = primitives[position]
            if mask[s, a]:
                expected = ending = 0.0
                start, stop = offsets[s * n_actions + a], offsets[s * n_actions + a + 1]
                for i in range(np.uint32(start), np.uint32(stop)):
                    expected += probability[i] * rewards[i]
                    if terminated[i]:
                        ending += probability[i]
                    else:
                        indices[entry], data[entry] = next_state[i], gamma * probability[i]
                        entry += 1
                state[row], action[row], reward[row], ends[row] = s, position, expected, ending
                row += 1
                indptr[row] = entry
    return state, action, reward, ends, data[:entry], indices[:entry], indptr
