"""The semi-Markov decision problem that a task poses: every available action in every state."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gym_options.mdp.graphs import can_reach, matrix_of, reachable_from
from gym_options.mdp.ragged import offsets_of
from gym_options.planning.models import option_pairs
from gym_options.planning.pairs import (
    StateActionPairs,
    concatenate,
    primitive_pairs,
    quitting_pairs,
    unsigned_structure,
)
from gym_options.tasks import Task
from gym_options.validation import first_where


class SmdpArrays(NamedTuple):
    """An SMDP as kernels take it. The pairs of state s are ``range(first[s], first[s + 1])``."""

    first: np.ndarray
    reward: np.ndarray
    #: These three are the transitions, as a CSR matrix of pairs × states.
    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray


class Smdp:
    """State-action pairs, sorted by state. A state that came with none gets one that quits.

    Here a *policy* holds, for each state, the position of its chosen pair.

    Args:
        pairs: in any order.
        gamma: the discount that is already in their transitions.
        is_start: (S,), where episodes begin. By default everywhere.
        describe: names a state in error messages.
    """

    def __init__(
        self,
        pairs: StateActionPairs,
        gamma: float,
        is_start: np.ndarray | None = None,
        describe: Callable[[int], str] = "state {}".format,
    ) -> None:
        self.n_states = pairs.transition.shape[1]
        self.gamma = gamma
        self.is_start = np.ones(self.n_states, bool) if is_start is None else is_start
        self.describe = describe
        counts = np.bincount(pairs.state, minlength=self.n_states)
        self.is_empty = counts == 0
        if self.is_empty.any():
            quitting = quitting_pairs(np.flatnonzero(self.is_empty), self.n_states)
            pairs = concatenate([pairs, quitting])
        if (pairs.state[1:] < pairs.state[:-1]).any():
            pairs = pairs.take(np.argsort(pairs.state, kind="stable"))
        self.pairs = pairs
        self.first = offsets_of(counts + self.is_empty)
        #: States that have no value, because play from there can get stuck with nothing to choose.
        self.is_undefined = np.zeros(self.n_states, bool)

    def with_pairs(self, pairs: StateActionPairs) -> Smdp:
        """A problem on the same states."""
        smdp = Smdp(pairs, self.gamma, self.is_start, self.describe)
        smdp.is_undefined = self.is_undefined
        return smdp

    def within(self, states: np.ndarray) -> Smdp:
        """The problem without the pairs that begin or may arrive outside the (S,) mask."""
        if states.all():
            return self
        is_inside = states[self.pairs.state] & ~self.pairs.may_enter(~states)
        return self.with_pairs(self.pairs.where(is_inside))

    @cached_property
    def arrays(self) -> SmdpArrays:
        matrix = self.pairs.transition
        indptr, indices = unsigned_structure(matrix)
        reward = np.require(self.pairs.reward, float, ["C", "W"])
        return SmdpArrays(self.first.astype(np.uint32), reward, indptr, indices, matrix.data)

    @cached_property
    def has_only_primitives(self) -> bool:
        return bool((self.pairs.duration == 1).all())

    def backup(self, values: np.ndarray) -> np.ndarray:
        """The value of each pair, followed by `values`."""
        return self.pairs.reward + self.pairs.transition @ values

    def best(self, q: np.ndarray) -> np.ndarray:
        """The maximum over each state's pairs."""
        return np.maximum.reduceat(q, self.first[:-1])

    def argbest(self, q: np.ndarray) -> np.ndarray:
        """Each state's first pair with the highest value."""
        tops = np.flatnonzero(q == self.best(q)[self.pairs.state])
        return tops[tops.searchsorted(self.first[:-1])]

    def improved(self, policy: np.ndarray, q: np.ndarray, slack: float | np.ndarray) -> np.ndarray:
        """The policy, changed only where another pair is better by more than `slack`."""
        best = self.argbest(q)
        return np.where(q[best] > q[policy] + slack, best, policy)

    def actions_of(self, policy: np.ndarray) -> np.ndarray:
        """The policy in the task's actions, with 0 where there is nothing to choose."""
        return np.maximum(self.pairs.action[policy], 0).astype(np.int64)

    def state_graph(self, is_used: np.ndarray | None = None) -> sparse.csr_array:
        """The steps between states that all the pairs can make, or only those of a mask."""
        pairs = self.pairs if is_used is None else self.pairs.where(is_used)
        entries = pairs.transition.tocoo()
        shape = self.n_states, self.n_states
        return matrix_of(entries.data, pairs.state[entries.row], entries.col, shape)

    def undefined_by(self, is_bad: np.ndarray, error: str) -> np.ndarray:
        """The states that have no value because they can lead to a bad one.

        Raises:
            ValueError: with the bad state's name put into `error`, if an episode can get there.
        """
        if not is_bad.any():
            return is_bad
        graph = self.state_graph()
        state = first_where(is_bad & reachable_from(graph, self.is_start))
        if state is not None:
            raise ValueError(error.format(self.describe(state)))
        return can_reach(graph, is_bad)


def masked_smdp(task: Task, mask: np.ndarray) -> Smdp:
    """The options wherever they can start, and the primitives that an (S, A) mask allows."""
    pairs = primitive_pairs(task.mdp, task.actions.primitives, mask, task.gamma)
    if task.actions.options:
        pairs = concatenate([pairs, option_pairs(task)])
    return Smdp(pairs, task.gamma, task.mdp.initial > 0, task.mdp.describe)


def smdp_of(task: Task) -> Smdp:
    smdp = masked_smdp(task, task.mdp.available)
    is_stuck = smdp.is_empty & ~task.mdp.terminal
    is_unmodelled = np.isnan(smdp.pairs.reward)
    if is_unmodelled.any():
        # An option cannot beat the primitives, so if it has them all a state keeps its value.
        if len(set(task.actions.primitives)) < task.mdp.n_actions:
            is_stuck |= smdp.best(is_unmodelled)
        smdp = smdp.with_pairs(smdp.pairs.where(~is_unmodelled))
    smdp.is_undefined = smdp.undefined_by(
        is_stuck, "no action is available in {}, which an episode can reach"
    )
    return smdp.within(~smdp.is_undefined)
