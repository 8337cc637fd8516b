"""Options to the bottlenecks of a world (Şimşek and Barto, 2009)."""

from __future__ import annotations

from collections import Counter

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from gym_options.compiling import kernel
from gym_options.mdp.graphs import matrix_of
from gym_options.options import Option
from gym_options.skills.env_source import EnvSource
from gym_options.skills.reaching import SubgoalProblem, plan_subgoal_options
from gym_options.skills.state_graph import Samples, StateGraph, read_graph
from gym_options.validation import as_count

#: Exact betweenness takes time in proportion to states × edges.
MAX_BETWEENNESS_WORK = 10_000_000_000
# About a tenth of a second. Ctrl-C is answered between one batch of sources and the next.
_WORK_AT_ONCE = 10_000_000
# Sums in another order make equal scores differ beyond this many digits.
_DIGITS = 9


def betweenness_options(
    env: EnvSource,
    count: int | None = None,
    *,
    region_size: int = 200,
    samples: Samples = None,
    seed: int = 0,
) -> list[Option]:
    """Options to the states that the most shortest paths pass through (Şimşek and Barto, 2009).

    The subgoals are the local maxima of betweenness, such as doorways. A path may lead through the
    end of an episode to the start of the next, so the states that complete a task score highly. On
    Taxi, three of the four highest peaks are the passenger's arrivals. Your own samples do not say
    where episodes start, so they give no such paths.

    Args:
        env: a finite env, its id, or a function that makes it.
        count: how many options to make. By default there is one for each local maximum.
        region_size: the size of each initiation set, which holds the states nearest to the subgoal.
        samples: in place of the env's model, the length of a random walk, or your own
            ``(state, action, next_state[, terminated])`` tuples.
        seed: for the random walk.

    Returns:
        The options, with the highest betweenness first.

    Raises:
        ValueError: if there are fewer than `count` maxima, or states × edges is above 10¹⁰.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import betweenness_options
        >>> betweenness_options(gym.make("gym_options/GridWorld-v0", layout=["S...."]))
        [Option('to (0, 2)')]
    """
    region_size = as_count("region_size", region_size)
    count = None if count is None else as_count("count", count)
    graph = read_graph(env, samples, seed)
    backward = graph.directed.T.tocsr()
    peaks = _local_maxima(_with_restarts(graph))
    peaks = peaks[np.diff(backward.indptr)[peaks] > 0]  # No option can bring about a restart.
    if count is not None and count > len(peaks):
        raise ValueError(
            f"count is {count}, but betweenness has only {len(peaks)} local maxima here"
        )
    labels = Counter(map(graph.label, peaks))
    problems = []
    for peak in peaks[:count]:
        nearest = csgraph.breadth_first_order(backward, peak, return_predecessors=False)
        region = graph.states[np.sort(nearest[1 : region_size + 1])]
        name = f"to {graph.label(peak)}"
        if labels[graph.label(peak)] > 1:  # A cell has a state for each heading.
            name += f", state {graph.states[peak]}"
        problems.append(SubgoalProblem(name, graph.states[[peak]], region))
    return [x for x in plan_subgoal_options(graph.mdp, problems, graph.gamma) if x is not None]


def _with_restarts(graph: StateGraph) -> sparse.csr_array:
    size = len(graph.states)
    n_edges = graph.directed.nnz + len(graph.ends) * len(graph.restarts)
    if size * n_edges > MAX_BETWEENNESS_WORK:
        raise ValueError(
            f"{size:,} states × {n_edges:,} edges is past the limit of {MAX_BETWEENNESS_WORK:,} "
            "for betweenness: try eigenoptions or louvain_options"
        )
    ends = np.repeat(graph.ends, len(graph.restarts))
    starts = np.tile(graph.restarts, len(graph.ends))
    return graph.directed + matrix_of((ends != starts).astype(float), ends, starts, (size, size))


def _local_maxima(edges: sparse.csr_array) -> np.ndarray:
    """The nodes that score higher than some neighbour and lower than none, highest first."""
    score = betweenness(edges)
    score = (score / max(score.max(), 1)).round(_DIGITS)
    node, neighbour = (edges + edges.T).nonzero()
    has_higher = np.bincount(node, score[neighbour] > score[node], len(score)) > 0
    has_lower = np.bincount(node, score[neighbour] < score[node], len(score)) > 0
    peaks = np.flatnonzero(has_lower & ~has_higher)
    return peaks[np.argsort(-score[peaks], kind="stable")]


def betweenness(edges: sparse.csr_array) -> np.ndarray:
    """For each node, the shares of shortest paths that pass through it, summed over all pairs."""
    size = edges.shape[0]
    indptr = edges.indptr.astype(np.uint32)
    indices = edges.indices.astype(np.uint32)
    score = np.zeros(size)
    batch = 1 + _WORK_AT_ONCE // edges.nnz
    for first in range(0, size, batch):
        _add_dependencies(indptr, indices, first, min(first + batch, size), score)
        if not np.isfinite(score).all():
            raise ValueError("this world has too many shortest paths to count for betweenness")
    return score


@kernel
def _add_dependencies(
    indptr: np.ndarray, indices: np.ndarray, first: int, last: int, score: np.ndarray
) -> None:
    """Brandes's (2001) algorithm, for the paths from the sources in ``range(first, last)``."""
    distance = np.empty(len(score), np.int32)
    queue = np.empty(len(score), np.uint32)
    n_paths = np.empty(len(score))
    # What each shortest path to a node adds to the dependency of the node before it.
    share = np.empty(len(score))
    for source in range(first, last):
        distance[:] = -1
        distance[source] = 0
        n_paths[source] = 1
        queue[0] = source
        done, found = 0, 1
        while done < found:
            node = queue[done]
            done += 1
            for edge in range(indptr[node], indptr[node + 1]):
                after = indices[edge]
                if distance[after] < 0:
                    distance[after] = distance[node] + 1
                    n_paths[after] = n_paths[node]
                    queue[found] = after
                    found += 1
                elif distance[after] > distance[node]:
                    n_paths[after] += n_paths[node]
        for position in range(found - 1, 0, -1):
            node = queue[position]
            onward = 0.0
            for edge in range(indptr[node], indptr[node + 1]):
                if distance[indices[edge]] > distance[node]:
                    onward += share[indices[edge]]
            score[node] += n_paths[node] * onward
            share[node] = 1 / n_paths[node] + onward
