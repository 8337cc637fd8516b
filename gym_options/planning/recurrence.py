"""The long run of one policy: its recurrent classes, their gains, and the bias."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from gym_options.mdp.graphs import closed_classes
from gym_options.planning.linear import PolicySolver, without_rows
from gym_options.planning.pairs import StateActionPairs

# So many steps of a walk from every state show well enough which states it visits most.
_WARM_UP_STEPS = 50


def rough_visits(transition: sparse.csr_array) -> np.ndarray:
    """Scores that are high for the states that a walk often visits."""
    visits = np.ones(transition.shape[0])
    backward = transition.T.tocsr()
    for _ in range(_WARM_UP_STEPS):
        visits += backward @ visits
    return visits


def gain_and_bias(chain: StateActionPairs, visits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a chain that never ends. The bias is 0 where each recurrent class has most `visits`.

    The class is cut into cycles there. Those from a state that is seldom visited would be too long
    to compute accurately.
    """
    transition = chain.transition
    size = len(chain.state)
    label = closed_classes(transition, np.zeros(size, bool))
    order = np.argsort(-visits, kind="stable")
    labels, first = np.unique(label[order], return_index=True)
    is_cut = np.isin(np.arange(size), order[first[labels >= 0]])

    solve = PolicySolver(without_rows(transition, is_cut))
    steps = np.column_stack([chain.reward, chain.duration])
    cycles = (steps + transition @ solve(steps * ~is_cut[:, None]))[is_cut]
    gain = np.zeros(size)
    gain[is_cut] = cycles[:, 0] / cycles[:, 1]
    gain = solve(gain) if len(cycles) > 1 else np.full(size, gain[is_cut][0])
    return gain, solve((chain.reward - gain * chain.duration) * ~is_cut)
