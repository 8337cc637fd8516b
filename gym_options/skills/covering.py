"""Covering options (Jinnai, Park, Abel and Konidaris, 2019)."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from gym_options.mdp.graphs import can_reach, matrix_of, reachable_from
from gym_options.options import Option
from gym_options.skills.env_source import EnvSource
from gym_options.skills.reaching import SubgoalProblem, plan_subgoal_options
from gym_options.skills.spectra import first_highest, smoothest_eigenpairs
from gym_options.skills.state_graph import Samples, StateGraph, read_graph
from gym_options.validation import as_count

# Entries of the unit vector that agree to this many digits differ by rounding alone.
_DIGITS = 10


def covering_options(
    env: EnvSource, count: int, *, samples: Samples = None, seed: int = 0
) -> list[Option]:
    """Options that each start in one state and go to one far away (Jinnai et al., 2019).

    They shorten the time that a random walk takes to cover the world. The two ends of the state
    graph's Fiedler vector are joined in both directions, where that is possible. They then count as
    neighbours, and the next pair is sought.

    Args:
        env: a finite env, its id, or a function that makes it.
        count: how many options to make.
        samples: in place of the env's model, the length of a random walk, or your own
            ``(state, action, next_state[, terminated])`` tuples.
        seed: for the random walk, and for the choice among eigenvectors with one eigenvalue.

    Returns:
        The options, in the order that they were found.

    Raises:
        ValueError: if the world has room for fewer than `count`.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import covering_options
        >>> covering_options(gym.make("gym_options/GridWorld-v0", layout=["S...."]), 2)
        [Option('(0, 0) to (0, 4)'), Option('(0, 4) to (0, 0)')]
    """
    count = as_count("count", count)
    graph = read_graph(env, samples, seed)
    size = len(graph.states)
    adjacency = graph.undirected
    too_many = f"count is {count}, but this world has room for"
    if count > size * (size - 1) - adjacency.nnz:
        raise ValueError(f"{too_many} at most {size * (size - 1) - adjacency.nnz} covering options")
    options: list[Option] = []
    while len(options) < count:
        trips = _furthest_pair(graph, adjacency, seed)
        if not trips:
            raise ValueError(f"{too_many} only {len(options)} covering options")
        problems = [
            SubgoalProblem(
                f"{graph.label(start)} to {graph.label(end)}",
                graph.states[[end]],
                graph.states,
                starts=graph.states[[start]],
            )
            for start, end in trips
        ]
        # A way that leads through the end of an episode cannot be planned.
        options += filter(None, plan_subgoal_options(graph.mdp, problems, graph.gamma))
        ends = np.array(trips[0])
        adjacency = adjacency + matrix_of(np.ones(2), ends, ends[::-1], (size, size))
    return options[:count]


def _furthest_pair(
    graph: StateGraph, adjacency: sparse.csr_array, seed: int
) -> list[tuple[int, int]]:
    """The trips between one end of the vector and the furthest state that a path joins it to."""
    ((_, nodes, vector),) = smoothest_eigenpairs(adjacency, 1, False, seed)
    for position in np.argsort(-abs(vector).round(_DIGITS), kind="stable"):
        end = int(nodes[position])
        is_end = np.arange(len(graph.states)) == end
        is_after = reachable_from(graph.directed, is_end)
        is_before = can_reach(graph.directed, is_end)
        is_new = (is_after | is_before) & ~is_end
        is_new[adjacency[[end]].indices] = False
        if is_new.any():
            distance = abs(vector - vector[position])
            other = int(nodes[first_highest(np.where(is_new[nodes], distance, -1))])
            trips = {(end, other): is_after[other], (other, end): is_before[other]}
            return [trip for trip, is_possible in trips.items() if is_possible]
    return []
