"""A hierarchy of options between Louvain's clusters (Evans and Şimşek, 2023)."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import networkx
import numpy as np

from gym_options.mdp.ragged import groups_of
from gym_options.options import Option
from gym_options.options.parts import states_where
from gym_options.options.regions import region_option
from gym_options.skills.env_source import EnvSource
from gym_options.skills.reaching import SubgoalProblem, plan_subgoal_options
from gym_options.skills.state_graph import Samples, StateGraph, read_graph
from gym_options.validation import as_number

# Options between smaller clusters than this would be little more than primitives.
_LEAST_MEAN_SIZE = 4
# The paper's, and then higher ones for a world that it would leave as one cluster.
_RESOLUTIONS = (0.05, 0.25, 1.0)


class _Level(NamedTuple):
    #: The cluster of each node.
    label: np.ndarray
    #: The options, by the clusters that they go from and to.
    options: dict[tuple[int, int], Option]


def louvain_options(
    env: EnvSource, *, resolution: float | None = None, samples: Samples = None, seed: int = 0
) -> list[Option]:
    """A hierarchy of options between clusters of states (Evans and Şimşek, 2023).

    At each level of Louvain's clustering there is an option from each cluster to each neighbour.
    The finest options take primitives. Those of any other level pick options of the level below,
    along the shortest way through its clusters. The paper learns those policies.

    Args:
        env: a finite env, its id, or a function that makes it.
        resolution: a lower one gives more levels. By default it is the paper's 0.05, raised if that
            makes one cluster of the whole world.
        samples: in place of the env's model, the length of a random walk, or your own
            ``(state, action, next_state[, terminated])`` tuples.
        seed: for the random walk and the clustering.

    Returns:
        The options of all levels, finest first.

    Raises:
        ValueError: if the resolution is not above 0.

    Examples:
        >>> from gym_options import louvain_options
        >>> options = louvain_options("gym_options/FourRooms-v0")
        >>> options[0].depth, options[-1].depth > 1
        (1, True)
    """
    if resolution is not None and as_number("resolution", resolution) <= 0:
        raise ValueError(f"resolution must be above 0, not {resolution}")
    graph = read_graph(env, samples, seed)
    edges = graph.directed.tocoo()
    levels: list[_Level] = []
    for number, label in enumerate(_partitions(graph, resolution, seed), 1):
        members = [graph.states[nodes] for nodes in groups_of(label)]
        links = np.unique(np.column_stack([label[edges.row], label[edges.col]]), axis=0)
        trips = [(a, b) for a, b in links.tolist() if a != b]
        problems = [
            SubgoalProblem(f"level {number}: {a} to {b}", members[b], members[a]) for a, b in trips
        ]
        if levels:
            options = _nested(graph, levels[-1], label, trips, problems)
        else:
            options = plan_subgoal_options(graph.mdp, problems, graph.gamma)
        by_trip = {trip: x for trip, x in zip(trips, options, strict=True) if x is not None}
        levels.append(_Level(label, by_trip))
    return [option for level in levels for option in level.options.values()]


def _partitions(graph: StateGraph, resolution: float | None, seed: int) -> list[np.ndarray]:
    network = networkx.from_scipy_sparse_array(graph.undirected)
    size = len(graph.states)
    n_components = networkx.number_connected_components(network)
    labels: list[np.ndarray] = []
    for tried in _RESOLUTIONS if resolution is None else [resolution]:
        for clusters in networkx.community.louvain_partitions(network, resolution=tried, seed=seed):
            if n_components < len(clusters) <= size / _LEAST_MEAN_SIZE:
                labels.append(np.zeros(size, np.int64))
                for number, nodes in enumerate(sorted(clusters, key=min)):
                    labels[-1][list(nodes)] = number
        if labels:
            break
    return labels


def _nested(
    graph: StateGraph,
    below: _Level,
    label: np.ndarray,
    trips: list[tuple[int, int]],
    problems: list[SubgoalProblem],
) -> list[Option | None]:
    """For each trip, an option that picks the options of the level below."""
    parent = dict(zip(below.label.tolist(), label.tolist(), strict=True))
    leaving = defaultdict(list)
    for start, end in below.options:
        leaving[parent[start]].append((start, end))
    observations = graph.mdp.observations

    options: list[Option | None] = []
    for (source, target), problem in zip(trips, problems, strict=True):
        links = [link for link in leaving[source] if parent[link[1]] in (source, target)]
        goals = {end for _, end in links if parent[end] == target}
        backward = networkx.DiGraph((end, start) for start, end in links)
        layers = networkx.bfs_layers(backward, sorted(goals))
        hops = {cluster: count for count, layer in enumerate(layers) for cluster in layer}
        nearer = sorted((hops[b], a, b) for a, b in links if b in hops and hops[b] < hops[a])
        children = [below.options[a, b] for _, a, b in nearer]
        if not children:
            options.append(None)
            continue
        starts = [states_where(child.initiation, observations) for child in children]
        states, first = np.unique(np.concatenate(starts), return_index=True)
        picks = np.repeat(np.arange(len(children)), [len(x) for x in starts])[first]
        used, picks = np.unique(picks, return_inverse=True)
        menu = tuple(children[i] for i in used)
        options.append(
            region_option(
                problem.name, observations, states, picks, subgoal=problem.subgoal, menu=menu
            )
        )
    return options
