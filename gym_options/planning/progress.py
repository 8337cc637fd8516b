"""Choices that lead toward the goal, found from the graph alone.

Values cannot tell such choices apart at γ = 1, or where the goal is so far that they round away.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gym_options.compiling import kernel
from gym_options.planning.smdp import Arrays, Smdp

_TIE = 1e-11
# One transition counts as at most this many steps away from the goal.
_MAX_SETBACK = 3
# A step is likely if it has at least this share of the chance of its row's likeliest.
_LIKELY = 0.9


@dataclass
class Progress:
    #: The states, nearest to a goal first.
    order: np.ndarray
    #: For each state, how many decisions it is from a goal, or -1.
    distance: np.ndarray
    #: The value of earning the usual reward for ever. NaN at γ = 1.
    far_value: float
    _choose: Callable[[], np.ndarray]

    @cached_property
    def choice(self) -> np.ndarray:
        """For each state, a row."""
        return self._choose()


def goal_ranks(smdp: Smdp) -> tuple[np.ndarray, np.ndarray]:
    """For each row its rank as a goal (2 pays unusually well, 1 ends the episode) and its merit."""
    rows = smdp.rows
    if smdp.gamma == 1:
        ending = (rows.ends > 0) & ~smdp.is_empty[rows.state]
        ranks = (rows.ends > 0).astype(np.int8) + (ending & (rows.reward > 0))
        return ranks, rows.reward / rows.duration + rows.ends
    # What a row would be worth if it could be repeated for ever, so that durations cancel out.
    if smdp.has_only_primitives:
        rate = rows.reward / (1 - smdp.gamma + smdp.gamma * rows.ends)
    else:
        rate = rows.reward / np.maximum(1 - rows.transition.sum(axis=1), 1 - smdp.gamma)
    usual = _usual(rate)
    return np.where(rate > usual + 1e-6 * abs(usual), np.int8(2), rows.ends > 0), rate


def _usual(values: np.ndarray) -> float:
    sample = np.sort(values[:: len(values) // 1009 | 1])
    return float(sample[len(sample) // 2])


def toward_goals(
    smdp: Smdp, usable: np.ndarray | None = None, ranks: np.ndarray | None = None
) -> Progress:
    """Head for the highest-ranked rows that can be reached, by `usable` rows only."""
    usual_ranks, merit = goal_ranks(smdp)
    ranks = (usual_ranks if ranks is None else ranks).astype(np.int8)
    if usable is not None:
        ranks[~usable] = -1
    order, distance, rank = _search_backward(smdp.arrays, ranks)
    ends = np.require(smdp.rows.ends, float, ["C", "W"])
    far_value = _usual(merit) if smdp.gamma < 1 else np.nan
    return Progress(
        order,
        distance,
        far_value,
        partial(_choose, smdp.arrays, ranks, merit, ends, distance, rank),
    )


def greedy(smdp: Smdp, row_values: np.ndarray) -> np.ndarray:
    """The best row in each state, with ties going to progress."""
    best = smdp.best(row_values)[smdp.rows.state]
    return toward_goals(smdp, usable=row_values >= best - _TIE * abs(best)).choice


@kernel
def _predecessors(smdp: Arrays, ranks: np.ndarray, is_goal: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each state's as a linked list, which takes one pass to build, and which steps are likely."""
    size, room = len(is_goal), len(smdp.indices)
    head, last_source = np.empty(size, np.int32), np.empty(size, np.int32)
    source, link, is_likely = (
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        np.empty(room, np.bool_),
    )
    for state in range(size):
        head[state] = last_source[state] = -1
    n_edges = 0
    for state in range(size):
        for row in range(smdp.first[state], smdp.first[state + 1]):
            if is_goal[state] or ranks[row] < 0:
                continue
            likeliest = 0.0
            for entry in range(smdp.indptr[row], smdp.indptr[row + 1]):
                likeliest = max(likeliest, smdp.data[entry])
            for entry in range(smdp.indptr[row], smdp.indptr[row + 1]):
                target = smdp.indices[entry]
                if last_source[target] != state:
                    source[n_edges], link[n_edges], is_likely[n_edges] = state, head[target], False
                    last_source[target], head[target] = state, n_edges
                    n_edges += 1
                is_likely[head[target]] |= smdp.data[entry] >= _LIKELY * likeliest
    return head, source, link, is_likely


@kernel
def _search_backward(smdp: Arrays, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Breadth first from the rows of each rank in turn. `rank` is nonzero at their own states.

    A way that counts on luck is followed only to states that no likely way reaches.
    """
    size = len(smdp.first) - 1
    rank, is_goal = np.empty(size, np.int8), np.empty(size, np.bool_)
    order, distance = np.empty(size, np.int32), np.empty(size, np.int32)
    top = 0
    for state in range(size):
        rank[state], distance[state] = 0, -1
        for row in range(smdp.first[state], smdp.first[state + 1]):
            rank[state] = max(rank[state], ranks[row])
        top = max(top, rank[state])
    for state in range(size):
        is_goal[state] = rank[state] == top
    head, source, link, is_likely = _predecessors(smdp, ranks, is_goal)

    done = fully_done = found = 0
    for wanted in range(top, 0, -1):
        offset = distance[order[found - 1]] + _MAX_SETBACK if found else 0
        for state in range(size):
            if distance[state] < 0 and rank[state] == wanted:
                order[found], distance[state] = state, offset
                found += 1
        while fully_done < found < size:
            takes_any = done == found
            target = order[fully_done if takes_any else done]
            done, fully_done = done + (not takes_any), fully_done + takes_any
            edge = head[target]
            while edge >= 0:
                state = source[edge]
                if distance[state] < 0 and (takes_any or is_likely[edge]):
                    order[found], distance[state], rank[state] = state, distance[target] + 1, 0
                    found += 1
                edge = link[edge]
    for state in range(size):
        if distance[state] < 0:
            order[found] = state
            found += 1
    return order, distance, rank


@kernel
def _choose(
    smdp: Arrays,
    ranks: np.ndarray,
    merit: np.ndarray,
    ends: np.ndarray,
    distance: np.ndarray,
    rank: np.ndarray,
) -> np.ndarray:
    """Of the rows that can get nearer, the one that gets nearest on average."""
    choice = np.empty(len(distance), np.int64)
    for state in range(len(distance)):
        best = -np.inf
        choice[state] = smdp.first[state]
        for row in range(smdp.first[state], smdp.first[state + 1]):
            if ranks[row] < rank[state]:
                continue
            score = merit[row]
            if rank[state] == 0 and distance[state] >= 0:
                score, gets_nearer = -_MAX_SETBACK * ends[row], False
                for entry in range(smdp.indptr[row], smdp.indptr[row + 1]):
                    after = distance[smdp.indices[entry]]
                    gain = -_MAX_SETBACK if after < 0 else distance[state] - after
                    score += smdp.data[entry] * max(gain, -_MAX_SETBACK)
                    gets_nearer |= gain > 0
                if not gets_nearer:
                    continue
            if score > best:
                best, choice[state] = score, row
    return choice
