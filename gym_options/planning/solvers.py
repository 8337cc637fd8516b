"""Optimal values and policies of an SMDP."""

from __future__ import annotations

import itertools

import numpy as np

from gym_options.planning.goal_search import search_from_goals
from gym_options.planning.iteration import (
    MAX_ROUNDS,
    Solution,
    mixing_rounds,
    outward_rounds,
    residual_bound,
    rounding_error,
)
from gym_options.planning.linear import PolicySolver
from gym_options.planning.smdp import Smdp
from gym_options.planning.total_reward import optimise_total_reward

# No state is more decisions than this from a reward in a world that may be well mixed.
_SHALLOW = 12
# How many rounds may go on trying once the changes could be rounding error alone.
_PATIENCE = 30
# A policy changes only for a gain of this many rounding errors, which a linear solve cannot fake.
_SLACK = 100


def optimise(smdp: Smdp, tolerance: float, is_goal: np.ndarray | None = None) -> Solution:
    """By the fastest method. The bound can exceed `tolerance` where rounding allows no better.

    Ties go toward the pairs of `is_goal`, which by default are guessed from the rewards.
    """
    if smdp.gamma == 1:
        return optimise_total_reward(smdp, sweeps_first=True)
    search = search_from_goals(smdp, ranks=is_goal)
    rounds = outward_rounds(smdp, search, tolerance)
    never_ends = not smdp.pairs.ends.any()
    if never_ends and smdp.has_only_primitives and search.distance.max() <= _SHALLOW:
        rounds = itertools.chain(mixing_rounds(smdp, tolerance), rounds)
    noisy_rounds = 0
    for iterate in itertools.islice(rounds, MAX_ROUNDS):
        noisy_rounds += iterate.is_noise
        if iterate.error_bound <= max(tolerance, 3 * iterate.rounding) or noisy_rounds > _PATIENCE:
            return iterate.solution()
    raise RuntimeError(f"the values did not converge in {MAX_ROUNDS:,} rounds")


def iterate_policies(smdp: Smdp) -> Solution:
    """Howard's policy iteration, from the policy that heads for the goals."""
    if smdp.gamma == 1:
        return optimise_total_reward(smdp, sweeps_first=False)
    policy = search_from_goals(smdp).policy
    for count in range(1, MAX_ROUNDS):
        chain = smdp.pairs.take(policy)
        values = PolicySolver(chain.transition)(chain.reward)
        slack = _SLACK * rounding_error(smdp, abs(values).max())
        better = smdp.improved(policy, smdp.backup(values), slack)
        if np.array_equal(better, policy):
            return Solution(values, policy, residual_bound(smdp, values), count)
        policy = better
    raise RuntimeError(f"the policy did not settle in {MAX_ROUNDS:,} rounds")
