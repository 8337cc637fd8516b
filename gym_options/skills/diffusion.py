"""Diffusion time (Machado, Bellemare and Bowling, 2017, appendix B).

The walk moves between *decisions*, one for each state, and *running nodes*, where an option is
under way. A state is reached at its decision or at any running node there.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from scipy import sparse

from gym_options.mdp.graphs import closed_classes, matrix_of, reachable_from
from gym_options.mdp.ragged import positions_in
from gym_options.options.chain import chain_of
from gym_options.planning.absorption import TooDenseError, absorption_probabilities
from gym_options.planning.linear import Factors, LinearSolver, without_rows
from gym_options.planning.models import start_nodes, too_dense
from gym_options.planning.recurrence import rough_visits
from gym_options.tasks import Task, as_env, lasting_model
from gym_options.tasks.reading import task_on
from gym_options.validation import check_choice, first_where

MAX_DIFFUSION_STATES = 20_000
#: The time grows with states × running nodes. This many take some minutes.
MAX_DIFFUSION_WORK = 5_000_000_000
# Solving for many columns at once is twice as fast, and this many entries take a split second.
_ENTRIES_AT_ONCE = 2_000_000
_MAX_COLUMNS = 256
# The relative error is about 10⁻¹⁶ times the longest time to the most visited state.
_LONGEST_COMPUTABLE = 1e12


def diffusion_time(env: gym.Env | str, *, unit: str = "decisions") -> float:
    """The mean time that a random walk takes from one state to another (Machado et al., 2017).

    It measures how well a set of options explores: lower is better. The walk picks evenly among the
    available primitives and options, and a state that an option passes through counts as reached.
    A gridworld's goals are ignored, and any other end of an episode leads to the start of the next.

    Args:
        env: a finite env or its id, with the options to be measured.
        unit: "decisions", or primitive "steps".

    Returns:
        The exact mean over all ordered pairs of the states where a decision can fall due.

    Raises:
        NoModelError: if the env or an option has no finite model of its steps.
        ValueError: if the walk may never reach some state, or takes over 10¹² decisions to leave
            some region, or the world has more than 20,000 states.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import diffusion_time
        >>> round(diffusion_time(gym.make("gym_options/FourRooms-v0", slip=0)))
        621
    """
    check_choice("unit", unit, ("decisions", "steps"))
    env = as_env(env)
    task = task_on(lasting_model(env), env, gamma=1.0)
    walk = _random_walk(task)
    try:
        times = _HittingTimes(walk, counts_steps=unit == "steps")
    except TooDenseError as error:
        raise too_dense(task, walk.node_action[error.node]) from None
    n_targets = int(walk.is_target.sum())
    return times.total() / (n_targets * (n_targets - 1))


class _Walk(NamedTuple):
    """One primitive step at a time. A restart is one more decision, which takes no time."""

    #: From each decision: to the next decision at once, or to a running node.
    finishes: sparse.csr_array
    enters: sparse.csr_array
    #: From each running node: to another, or to a decision.
    goes_on: sparse.csr_array
    stops: sparse.csr_array
    #: For each decision, whether it is a state's, and whether the walk comes back to it for ever.
    is_target: np.ndarray
    is_recurrent: np.ndarray
    #: For each running node, its action, and its state's decision or −1.
    node_action: np.ndarray
    node_target: np.ndarray


def _random_walk(task: Task) -> _Walk:
    mdp = task.mdp
    restart = mdp.n_states
    tables = task.tables(limit_at_gamma=1.0)
    chain = chain_of(tables, mdp)
    starts = start_nodes(task, tables)
    counts = np.bincount(tables.state[starts], minlength=mdp.n_states)
    owner = tables.state[starts]
    picks = matrix_of(1 / counts[owner], owner, starts, (restart + 1, len(tables.state)))
    ends = sparse.csr_array(chain.ends.sum(axis=1)[:, None])
    stops = sparse.hstack([chain.stops, ends], format="csr")
    restarts = sparse.bmat(
        [
            [None, sparse.csr_array(mdp.terminal[:, None])],
            [sparse.csr_array(mdp.initial[None]), None],
        ]
    )
    blocks = [[picks @ stops + restarts, picks @ chain.goes_on], [stops, chain.goes_on]]
    steps = sparse.csr_array(sparse.bmat(blocks))

    places = np.flatnonzero(reachable_from(steps, np.arange(steps.shape[0]) == restart))
    steps = steps[places][:, places]
    split = places.searchsorted(restart) + 1
    states = places[: split - 1]
    nodes = places[split:] - restart - 1
    stuck = first_where((counts[states] == 0) & ~mdp.terminal[states])
    if stuck is not None:
        raise ValueError(
            f"no action is available in {mdp.describe(states[stuck])}, which an episode can reach"
        )
    _check_size(len(states), len(nodes))
    node_target = positions_in(states, tables.state[nodes])
    target = np.concatenate([np.arange(len(states)), [-1], node_target])
    return _Walk(
        finishes=steps[:split, :split],
        enters=steps[:split, split:],
        goes_on=steps[split:, split:],
        stops=steps[split:, :split],
        is_target=target[:split] >= 0,
        is_recurrent=_recurrent_class(task, steps, states, target)[:split],
        node_action=tables.action[nodes],
        node_target=node_target,
    )


def _check_size(n_states: int, n_nodes: int) -> None:
    if not 1 < n_states <= MAX_DIFFUSION_STATES:
        raise ValueError(
            f"diffusion_time takes 2 to {MAX_DIFFUSION_STATES:,} states, not {n_states:,}"
        )
    if n_states * n_nodes > MAX_DIFFUSION_WORK:
        raise ValueError(
            f"{n_states:,} states × {n_nodes:,} places where an option can be running is past the "
            f"limit of {MAX_DIFFUSION_WORK:,} for diffusion_time"
        )


def _recurrent_class(
    task: Task, steps: sparse.csr_array, states: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """The places that the walk comes back to for ever. They must take in every state."""
    label = closed_classes(steps, np.zeros(len(target), bool))
    is_inside = label == label.max()
    inside = task.mdp.describe(states[target[is_inside & (target >= 0)][0]])
    missed = first_where(~np.isin(np.arange(len(states)), target[is_inside]))
    if missed is not None:
        raise ValueError(
            f"the diffusion time is infinite: a walk from {inside} may never reach "
            f"{task.mdp.describe(states[missed])}"
        )
    if (label[~is_inside] >= 0).any():
        raise ValueError(
            f"diffusion_time needs walks that can meet, but some never come to a decision where "
            f"those from {inside} do: add the primitives"
        )
    return is_inside


class _HittingTimes:
    """The times to every state, from one factorisation (after Kemeny and Snell, 1960).

    Let G count the visits to each place before a decision at one well-visited root, t be the time
    until then, and μ the visits in one cycle from the root. The times to a set B of places are
    h = k + t − G[:, B] α, where α and k follow from h[B] = 0 and μ[B]·α = the time of a cycle.
    """

    def __init__(self, walk: _Walk, counts_steps: bool) -> None:
        self._walk = walk
        n_decisions, n_nodes = walk.enters.shape
        self._within_options = LinearSolver(walk.goes_on)
        self._exits = absorption_probabilities(
            walk.goes_on, walk.stops, np.arange(n_nodes), self._within_options
        )
        decisions = walk.finishes + walk.enters @ self._exits
        root = np.where(walk.is_recurrent, rough_visits(decisions), -1).argmax()
        self._is_root = np.arange(n_decisions) == root
        identity = sparse.eye_array(n_decisions, format="csr")
        self._factors = Factors(identity - without_rows(decisions, self._is_root))
        to_root = self._factors.solve(np.ones(n_decisions))
        if not 0 < to_root.min() <= to_root.max() < _LONGEST_COMPUTABLE:
            raise ValueError(
                "the diffusion time is too long to compute: the walk takes over "
                f"{_LONGEST_COMPUTABLE:.0e} decisions to leave some region"
            )

        time_left = self._within_options(np.full(n_nodes, float(counts_steps)))
        cost = walk.is_target + walk.enters @ time_left
        self._cycle_visits = self._factors.solve(decisions.T @ self._is_root, transposed=True)
        self._cycle_time = self._cycle_visits @ cost
        self._time = self._factors.solve(cost * ~self._is_root)
        self._node_time = time_left + self._exits @ self._time

    def total(self) -> float:
        """The sum over all starts and all targets."""
        walk = self._walk
        n_targets = int(walk.is_target.sum())
        nodes = np.flatnonzero(walk.node_target >= 0)
        first_node = walk.node_target[nodes].searchsorted(np.arange(n_targets + 1))
        n_columns = int(np.clip(_ENTRIES_AT_ONCE // max(walk.enters.shape), 1, _MAX_COLUMNS))
        batch = (first_node[:-1] + np.arange(n_targets)) // n_columns
        bounds = [0, *(np.flatnonzero(np.diff(batch)) + 1), n_targets]
        return sum(
            self._total_to(np.arange(start, stop), nodes[first_node[start] : first_node[stop]])
            for start, stop in itertools.pairwise(bounds)
        )

    def _total_to(self, targets: np.ndarray, nodes: np.ndarray) -> float:
        """The sum over all starts and a batch of targets, whose running nodes are `nodes`."""
        walk = self._walk
        n_targets = len(targets)
        # The columns stand for the targets' decisions, and then for their nodes.
        within = self._visits_within_options(nodes)
        in_one_decision = np.zeros((len(walk.is_target), n_targets + len(nodes)), order="F")
        in_one_decision[targets, np.arange(n_targets)] = 1
        in_one_decision[:, n_targets:] = (walk.enters @ within).toarray()
        in_cycle = self._cycle_visits @ in_one_decision
        in_one_decision[self._is_root] = 0
        from_decisions = self._factors.solve(in_one_decision)
        from_nodes = self._exits[nodes] @ from_decisions
        from_nodes[:, n_targets:] += within[nodes].toarray()
        visits = np.vstack([from_decisions[targets], from_nodes])
        time = np.append(self._time[targets], self._node_time[nodes])
        from_all_starts = walk.is_target @ from_decisions

        owner = np.append(targets, walk.node_target[nodes])
        n_starts = walk.is_target.sum()
        total = n_targets * (walk.is_target @ self._time)
        for target in targets:
            own = np.flatnonzero(owner == target)
            system = np.zeros((len(own) + 1,) * 2)
            system[:-1, :-1] = visits[own[:, None], own]
            system[:-1, -1] = -1
            system[-1, :-1] = in_cycle[own]
            solution = np.linalg.solve(system, np.append(time[own], self._cycle_time))
            total += n_starts * solution[-1] - from_all_starts[own] @ solution[:-1]
        return float(total)

    def _visits_within_options(self, nodes: np.ndarray) -> sparse.csr_array:
        """From each running node, the expected visits to each of `nodes` before the option stops.

        A run stays within its option, so nodes of different options share a column of the solve.
        """
        action = self._walk.node_action.astype(np.int64)
        shape = len(action), len(nodes)
        if not len(nodes):
            return sparse.csr_array(shape)
        order = np.argsort(action[nodes], kind="stable")
        sorted_actions = action[nodes[order]]
        column = np.arange(len(nodes)) - sorted_actions.searchsorted(sorted_actions)
        marks = np.zeros((len(action), column.max() + 1), order="F")
        marks[nodes[order], column] = 1
        visits = self._within_options(marks)
        row, found = np.nonzero(visits)
        visited = order[sorted_actions.searchsorted(action[row]) + found]
        return matrix_of(visits[row, found], row, visited, shape)
