"""The automaton of an option that picks other options by a table, put together from theirs.

This is `hand_over` on arrays. Asking the option itself would descend through all its levels, in
Python, for each node.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gym_options.mdp import FiniteMDP
from gym_options.mdp.graphs import matrix_of, reachable_from
from gym_options.mdp.observations import Observations
from gym_options.mdp.ragged import offsets_of, owners_of, positions_in, spans
from gym_options.options.automata import MAX_NODES, SURE_STOP, Automaton, too_large
from gym_options.options.option import Option
from gym_options.options.parts import Constant, Table, is_indexable, listed_choices, states_where

# The parent's memories: none, at its start; that a child has surely stopped; then its children's.
_AT_START, _CHILD_STOPPED, _FIRST_CHILD_MEMORY = range(3)


class Picks(NamedTuple):
    """A parent's tables, for the sorted states in which it may choose."""

    state: np.ndarray
    #: Positions in its `children`.
    child: np.ndarray
    termination: np.ndarray
    initiation: np.ndarray


def picks_of(option: Option, observations: Observations) -> Picks | None:
    """None unless all three parts are tables, and every choice is one sure option."""
    policy, termination, initiation = option.policy, option.termination, option.initiation
    if not (
        len(option.children) == len(listed_choices(policy))
        and is_indexable(termination, observations)
        and is_indexable(initiation, observations)
    ):
        return None
    starts = states_where(initiation, observations)
    states = np.union1d(starts, states_where(termination, observations, below_one=True))
    if isinstance(policy, Constant) and len(option.children) == 1:
        child = np.zeros(len(states), int)
    elif isinstance(policy, Table) and policy.is_numbered_like(observations):
        if policy.states is not None and (positions_in(policy.states, states) < 0).any():
            return None
        child = policy.at(states)
    else:
        return None
    return Picks(states, child, termination.at(states).astype(float), initiation.at(states) != 0)


def from_children(
    option: Option, picks: Picks, automata: Sequence[Automaton], mdp: FiniteMDP
) -> Automaton:
    """A node is coded as ``memory * S + state``. The children's own nodes are called *inner*."""
    if sum(len(automaton.state) for automaton in automata) > MAX_NODES:
        raise too_large(option, f"{MAX_NODES:,} pairs of state and memory")
    size = mdp.n_states
    inner, first_memory = _side_by_side(automata)
    first_move = offsets_of(inner.n_moves)
    inner_codes = inner.memory * size + inner.state
    order = np.argsort(inner_codes)
    ordered_codes = inner_codes[order]

    def inner_at(codes: np.ndarray) -> np.ndarray:
        return np.append(order, -1)[positions_in(ordered_codes, codes)]

    # The nodes are the parent's starts, and wherever a move of a child arrives.
    mover = owners_of(first_move)
    move, outcomes = mdp.expand(inner.state[mover], inner.primitive)
    goes_on = ~outcomes.terminated
    arrivals = (inner.next_memory[move] * size + outcomes.next_state)[goes_on]
    is_live = ~mdp.terminal[picks.state] | (mdp.initial[picks.state] > 0)
    starts = picks.state[picks.initiation & is_live]
    codes, arrival_node = np.unique(np.append(arrivals, starts), return_inverse=True)
    memory, state = np.divmod(codes, size)

    # At each, the running child may go on. If it stops, the parent may begin the next child.
    running = inner_at(codes)
    child_stop = np.append(inner.stop, 1)[running]
    picked = inner_at(first_memory[picks.child] * size + picks.state)
    picked[~np.append(inner.startable, False)[picked]] = -1
    row = positions_in(picks.state, state)
    following = np.append(picked, -1)[row]
    termination = np.append(picks.termination, 1)[row] * (memory != _AT_START)
    stop = child_stop * np.where(following < 0, 1, termination)
    shares = np.column_stack([1 - child_stop, child_stop - stop])
    node, which = np.nonzero(shares)
    source = np.where(which == 0, running[node], following[node])

    # In one graph, nodes lead to the inner nodes whose moves they make, and those to nodes.
    tails = np.append(node, len(codes) + mover[move[goes_on]])
    heads = np.append(len(codes) + source, arrival_node[: len(arrivals)])
    graph = matrix_of(np.ones(len(tails)), tails, heads, (len(codes) + len(order),) * 2)
    is_start = memory == _AT_START
    is_kept = reachable_from(graph, is_start)[: len(codes)] & (stop < 1)
    node, which, source = (x[is_kept[node]] for x in (node, which, source))

    part, moves = spans(first_move[source], first_move[source + 1])
    share = shares[node, which] / (1 - stop[node])
    used_memories = np.union1d(inner.next_memory[moves], [_AT_START])
    return Automaton(
        state=state[is_kept],
        memory=used_memories.searchsorted(memory[is_kept]),
        stop=np.where(is_start, 1, stop)[is_kept],
        startable=is_start[is_kept],
        n_moves=np.bincount(node[part], minlength=len(codes))[is_kept],
        probability=share[part] * inner.probability[moves],
        primitive=inner.primitive[moves],
        next_memory=used_memories.searchsorted(inner.next_memory[moves]),
    )


def _side_by_side(automata: Sequence[Automaton]) -> tuple[Automaton, np.ndarray]:
    """The children as one automaton, in the parent's memories, and each child's first memory."""
    counts = np.array([1 + child.next_memory.max(initial=0) for child in automata])
    first_memory = _FIRST_CHILD_MEMORY + offsets_of(counts)[:-1]
    joined = Automaton(*map(np.concatenate, zip(*automata, strict=True)))
    shift = np.repeat(first_memory, [len(child.state) for child in automata])
    next_memory = joined.next_memory + np.repeat(shift, joined.n_moves)
    next_memory[joined.next_memory == SURE_STOP] = _CHILD_STOPPED
    return joined._replace(memory=joined.memory + shift, next_memory=next_memory), first_memory
