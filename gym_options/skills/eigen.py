"""Eigenoptions (Machado, Bellemare and Bowling, 2017)."""

from __future__ import annotations

import gymnasium as gym
import numpy as np

from gym_options.mdp.graphs import matrix_of
from gym_options.options import Option
from gym_options.options.regions import region_option
from gym_options.planning.rows import Rows, final_rows, stack
from gym_options.planning.smdp import Smdp
from gym_options.planning.solvers import optimise
from gym_options.skills.spectra import Mode, smoothest_modes
from gym_options.skills.state_graph import Samples, StateGraph, read_graph
from gym_options.validation import as_count

_GAMMA = 0.9
# Gains below this share of the steepest step are not worth going on for.
_LEAST_GAIN = 1e-7


def eigenoptions(
    env: gym.Env | str, count: int, *, samples: Samples = None, seed: int = 0
) -> list[Option]:
    """Options that climb the normalised Laplacian's smoothest eigenvectors, each up and then down.

    An option stops where no gain is left. In a world with one-way steps, a direction that cannot
    be climbed anywhere is passed over.
    """
    count, graph = as_count("count", count), read_graph(env, samples, seed)
    most = 2 * (len(graph.states) - 1)
    if count > most:
        raise ValueError(f"count is {count}, but this world has at most {most} eigenoptions")
    climb = _Climber(graph)
    for n_modes in (-(-count // 2), count):
        options: list[Option] = []
        for number, mode in enumerate(smoothest_modes(graph.undirected, n_modes, True, seed), 1):
            for sign, symbol in ((1, "+"), (-1, "−")):
                option = climb(f"eigenvector {number}{symbol}", mode, sign)
                options += [] if option is None else [option]
                if len(options) == count:
                    return options
    raise ValueError(f"count is {count}, but this world has only {len(options)} eigenoptions")


class _Climber:
    """The problem of climbing a function of the state, with stopping as one more choice."""

    def __init__(self, graph: StateGraph) -> None:
        self._graph, mdp, size = graph, graph.mdp, len(graph.states)
        acts = np.diff(graph.directed.indptr) > 0
        node, action = np.nonzero(mdp.available[graph.states] & acts[:, None])
        row, outcomes = mdp.expand(graph.states[node], action)
        reached, shape = graph.states.searchsorted(outcomes.next_state), (len(node), size)
        self._steps = matrix_of(outcomes.probability, row, reached, shape)
        going_on = matrix_of(outcomes.probability * ~outcomes.terminated, row, reached, shape)
        nothing, ends = (
            np.zeros(len(node)),
            np.bincount(row, outcomes.probability * outcomes.terminated),
        )
        moves = Rows(node, action, nothing, nothing + 1, ends, _GAMMA * going_on)
        self._rows = Smdp(stack([moves, final_rows(np.arange(size), size)]), _GAMMA).rows

    def __call__(self, name: str, mode: Mode, sign: int) -> Option | None:
        graph, rows = self._graph, self._rows
        height = np.zeros(len(graph.states))
        height[mode.nodes] = sign * mode.vector
        gain, moves = np.zeros(len(rows.state)), rows.action >= 0
        gain[moves] = self._steps @ height - height[rows.state[moves]]
        if gain.max() <= _LEAST_GAIN * abs(gain).max():
            return None
        smdp = Smdp(rows._replace(reward=gain / abs(gain).max()), _GAMMA)
        solution = optimise(smdp, _LEAST_GAIN / 10)
        action = rows.action[solution.choice]
        climbs = (solution.values > _LEAST_GAIN) & (action >= 0)
        peaks = graph.states[mode.nodes[~climbs[mode.nodes]]]
        policy = action[climbs].astype(np.int32)
        return region_option(
            name, graph.mdp.observations, graph.states[climbs], policy, subgoal=peaks
        )
