"""Eigenoptions (Machado, Bellemare and Bowling, 2017)."""

from __future__ import annotations

import math

import numpy as np

from gym_options.mdp.graphs import matrix_of
from gym_options.options import Option
from gym_options.options.regions import region_option
from gym_options.planning.pairs import StateActionPairs, concatenate, quitting_pairs
from gym_options.planning.smdp import Smdp
from gym_options.planning.solvers import optimise
from gym_options.skills.env_source import EnvSource
from gym_options.skills.spectra import smoothest_eigenpairs
from gym_options.skills.state_graph import Samples, StateGraph, read_graph
from gym_options.validation import as_count

# The paper's discount for the options' own rewards.
_GAMMA = 0.9
# Gains below this share of the steepest step are not worth going on for.
_LEAST_GAIN = 1e-7


def eigenoptions(
    env: EnvSource, count: int, *, samples: Samples = None, seed: int = 0
) -> list[Option]:
    """Options that climb the smoothest eigenvectors of the state graph (Machado et al., 2017).

    Each eigenvector of the normalised Laplacian gives one option that climbs it and one that
    descends it. An option stops where no gain is left. The vectors dip beside walls, so on a large
    map an option has many local peaks. If one-way steps cannot follow a direction anywhere, that
    direction gets no option.

    Args:
        env: a finite env, its id, or a function that makes it.
        count: how many options to make.
        samples: in place of the env's model, the length of a random walk, or your own
            ``(state, action, next_state[, terminated])`` tuples.
        seed: for the random walk, and for the choice among eigenvectors with one eigenvalue.

    Returns:
        The options, smoothest first.

    Raises:
        ValueError: if the world has fewer than `count`, or eigenvectors × states is above 10⁸.

    Examples:
        >>> from gym_options import eigenoptions
        >>> eigenoptions("gym_options/FourRooms-v0", 2)
        [Option('eigenvector 1+'), Option('eigenvector 1−')]
    """
    count = as_count("count", count)
    graph = read_graph(env, samples, seed)
    most = 2 * (len(graph.states) - 1)
    if count > most:
        raise ValueError(f"count is {count}, but this world has at most {most} eigenoptions")
    problem = _ClimbingProblem(graph)
    # Most eigenvectors give two options, and each gives at least one.
    for n_vectors in (math.ceil(count / 2), count):
        options: list[Option] = []
        eigenpairs = smoothest_eigenpairs(graph.undirected, n_vectors, True, seed)
        for number, (_, nodes, vector) in enumerate(eigenpairs, 1):
            for symbol, direction in (("+", vector), ("−", -vector)):
                option = problem.option(f"eigenvector {number}{symbol}", nodes, direction)
                if option is not None:
                    options.append(option)
                if len(options) == count:
                    return options
    raise ValueError(f"count is {count}, but this world has only {len(options)} eigenoptions")


class _ClimbingProblem:
    """The problem of climbing a function of the state, with stopping as one more action."""

    def __init__(self, graph: StateGraph) -> None:
        self._graph = graph
        size = len(graph.states)
        can_move = np.diff(graph.directed.indptr) > 0
        node, action = np.nonzero(graph.mdp.available[graph.states] & can_move[:, None])
        pair, outcomes = graph.mdp.expand(graph.states[node], action)
        reached = graph.states.searchsorted(outcomes.next_state)
        shape = len(node), size
        self._steps = matrix_of(outcomes.probability, pair, reached, shape)
        going_on = matrix_of(outcomes.probability * ~outcomes.terminated, pair, reached, shape)
        moves = StateActionPairs(
            state=node,
            action=action,
            reward=np.zeros(len(node)),
            duration=np.ones(len(node)),
            ends=np.bincount(pair, outcomes.probability * outcomes.terminated),
            transition=_GAMMA * going_on,
        )
        stops = quitting_pairs(np.arange(size), size)
        self._pairs = Smdp(concatenate([moves, stops]), _GAMMA).pairs

    def option(self, name: str, nodes: np.ndarray, heights: np.ndarray) -> Option | None:
        """The option that climbs these heights, or None if no step leads upward."""
        graph = self._graph
        pairs = self._pairs
        height = np.zeros(len(graph.states))
        height[nodes] = heights
        is_move = pairs.action >= 0
        gain = np.zeros(len(pairs.state))
        gain[is_move] = self._steps @ height - height[pairs.state[is_move]]
        if gain.max() <= _LEAST_GAIN * abs(gain).max():
            return None
        smdp = Smdp(pairs._replace(reward=gain / abs(gain).max()), _GAMMA)
        solution = optimise(smdp, _LEAST_GAIN / 10)
        action = pairs.action[solution.policy]
        climbs = (solution.values > _LEAST_GAIN) & (action >= 0)
        peaks = graph.states[nodes[~climbs[nodes]]]
        policy = action[climbs].astype(np.int32)
        return region_option(
            name, graph.mdp.observations, graph.states[climbs], policy, subgoal=peaks
        )
