"""State-action pairs, each with the model of what the action does from that state."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gym_options.compiling import kernel
from gym_options.mdp import FiniteMDP

# A sum that is this share of the size of its terms has cancelled, apart from rounding. At γ = 1
# it must be exactly 0, or a fair bet that is repeated for ever would seem to lose without end.
CANCELLED = 1e-14


class StateActionPairs(NamedTuple):
    """Each field has one entry for each pair."""

    state: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    duration: np.ndarray
    #: The chance of ending the episode.
    ends: np.ndarray
    #: Pairs × states, discounted.
    transition: sparse.csr_array

    def take(self, positions: np.ndarray) -> StateActionPairs:
        return StateActionPairs._make(column[positions] for column in self)

    def where(self, is_kept: np.ndarray) -> StateActionPairs:
        return self.take(np.flatnonzero(is_kept))

    def may_enter(self, states: np.ndarray) -> np.ndarray:
        """Whether each pair can lead into the (S,) mask."""
        return self.transition @ states.astype(float) > 0


def concatenate(parts: Sequence[StateActionPairs]) -> StateActionPairs:
    filled = [part for part in parts if len(part.state)] or parts[:1]
    if len(filled) == 1:
        return filled[0]
    *vectors, matrices = zip(*filled, strict=True)
    transition = sparse.vstack(matrices, format="csr")
    return StateActionPairs._make([*map(np.concatenate, vectors), transition])


def quitting_pairs(states: np.ndarray, n_states: int) -> StateActionPairs:
    """For each of the states an action, −1, that ends the episode and pays nothing."""
    size = len(states)
    return StateActionPairs(
        state=states,
        action=np.full(size, -1),
        reward=np.zeros(size),
        duration=np.ones(size),
        ends=np.ones(size),
        transition=sparse.csr_array((size, n_states)),
    )


def unsigned_structure(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """`indptr` and `indices` for kernels, which check a signed index for being negative."""
    indptr = matrix.indptr.astype(np.int32, copy=False).view(np.uint32)
    indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return indptr, indices


def without_rounding(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The sums, with 0 where terms of these total sizes have cancelled."""
    return np.where(abs(sums) <= CANCELLED * sizes, 0.0, sums)


def primitive_pairs(
    mdp: FiniteMDP, primitives: Sequence[int], mask: np.ndarray, gamma: float
) -> StateActionPairs:
    """The pairs that an (S, A) mask allows, by state and then by position in `primitives`."""
    state, action, reward, ends, *matrix = _one_step(
        mask.astype(bool), np.array(primitives, np.int64), gamma, mdp.offsets, *mdp.outcomes
    )
    transition = sparse.csr_array(tuple(matrix), shape=(len(state), mdp.n_states))
    duration = np.broadcast_to(1.0, len(state))
    return StateActionPairs(state, action, reward, duration, ends, transition)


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
    n_pairs = n_entries = 0
    for s in range(n_states):
        for a in primitives:
            if mask[s, a]:
                n_pairs += 1
                n_entries += offsets[s * n_actions + a + 1] - offsets[s * n_actions + a]
    state = np.empty(n_pairs, np.int32)
    action = np.empty(n_pairs, np.int32)
    reward = np.empty(n_pairs)
    ends = np.empty(n_pairs)
    indptr = np.empty(n_pairs + 1, np.int32)
    indices = np.empty(n_entries, np.int32)
    data = np.empty(n_entries)
    pair = entry = indptr[0] = 0
    for s in range(n_states):
        for position in range(len(primitives)):
            a = primitives[position]
            if not mask[s, a]:
                continue
            expected = size = ending = 0.0
            row = s * n_actions + a
            for i in range(np.uint32(offsets[row]), np.uint32(offsets[row + 1])):
                expected += probability[i] * rewards[i]
                size += abs(probability[i] * rewards[i])
                if terminated[i]:
                    ending += probability[i]
                else:
                    indices[entry] = next_state[i]
                    data[entry] = gamma * probability[i]
                    entry += 1
            state[pair] = s
            action[pair] = position
            reward[pair] = expected if abs(expected) > CANCELLED * size else 0.0
            ends[pair] = ending
            pair += 1
            indptr[pair] = entry
    return state, action, reward, ends, data[:entry], indices[:entry], indptr
