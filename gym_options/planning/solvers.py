"""Optimal values and choices of an SMDP."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import numpy as np
from scipy import sparse

from gym_options.mdp.graphs import closed_classes
from gym_options.planning.iteration import (
    Solution,
    mixing_rounds,
    outward_rounds,
    residual_bound,
    rounding_error,
)
from gym_options.planning.linear import LinearSolver, without_rows
from gym_options.planning.progress import Progress, goal_ranks, toward_goals
from gym_options.planning.smdp import Smdp

MAX_ROUNDS = 10_000
# No state is more decisions than this from a reward in a world that may be well mixed.
_SHALLOW = 12
# How many rounds may go on trying once the changes could be rounding error alone.
_PATIENCE = 30

Describe = Callable[[int], str]


def optimise(
    smdp: Smdp,
    tolerance: float,
    describe: Describe = "state {}".format,
    goals: np.ndarray | None = None,
) -> Solution:
    """By the fastest method. The bound can exceed `tolerance` where rounding allows no better.

    Ties go toward the rows `goals`, which by default are guessed from the rewards.
    """
    if smdp.gamma == 1:
        return iterate_policies(smdp, describe, head_start=True)
    progress = toward_goals(smdp, ranks=goals)
    rounds = outward_rounds(smdp, progress, tolerance)
    if (
        smdp.has_only_primitives
        and not smdp.rows.ends.any()
        and progress.distance.max() <= _SHALLOW
    ):
        rounds = itertools.chain(mixing_rounds(smdp, tolerance), rounds)
    noisy_rounds = 0
    for reached in itertools.islice(rounds, MAX_ROUNDS):
        noisy_rounds += reached.is_noise
        if reached.error_bound <= max(tolerance, 3 * reached.rounding) or noisy_rounds > _PATIENCE:
            return reached.solution()
    raise RuntimeError(f"the values did not converge in {MAX_ROUNDS:,} rounds")


def policy_values(
    transition: sparse.csr_array,
    reward: np.ndarray,
    ends: np.ndarray,
    gamma: float,
    describe: Describe,
) -> np.ndarray:
    """The exact values of a chain. At γ = 1, a loop with no way out must pay nothing."""
    if gamma == 1:
        endless = closed_classes(transition, ends > 0) >= 0
        for state in np.flatnonzero(endless & (reward != 0))[:1]:
            raise _unbounded(describe(state), "is paid for ever without ending")
        transition = without_rows(transition, endless)
    return LinearSolver(transition)(reward)


def iterate_policies(smdp: Smdp, describe: Describe, head_start: bool = False) -> Solution:
    """Howard's policy iteration, from the policy that heads for the goal."""
    rows, rests = smdp.rows, np.zeros(smdp.n_states, bool)
    progress = toward_goals(smdp)
    choice = progress.choice
    resting = np.full(smdp.n_states, -1)
    if smdp.gamma == 1:
        # Staying for ever where nothing is paid is one more way to end, and is worth 0.
        resting = (
            _resting_rows(smdp) if rows.reward.min() < 0 or progress.distance.min() < 0 else resting
        )
        if progress.distance.min() < 0:
            progress, rests = _toward_rest(smdp, progress, resting, describe)
            choice = progress.choice
        elif head_start:
            choice = _head_start(smdp, progress)

    for count in range(1, MAX_ROUNDS):
        chosen = rows.take(choice)
        transition, reward = without_rows(chosen.transition, rests), chosen.reward * ~rests
        values = policy_values(transition, reward, chosen.ends + rests, smdp.gamma, describe)
        row_values = smdp.backup(values)
        slack = 100 * rounding_error(smdp, abs(values).max()) * (1 if smdp.gamma < 1 else 100)
        standing = np.where(rests, 0, row_values[choice])
        best = smdp.argbest(row_values)
        moves = row_values[best] > standing + slack
        stops = (resting >= 0) & ~moves & (standing < -slack)
        if not (moves | stops).any():
            choice = np.where(rests, resting, choice)
            return Solution(values, choice, residual_bound(smdp, values), count)
        choice, rests = np.where(moves, best, choice), (rests & ~moves) | stops
    raise RuntimeError(f"the policy did not settle in {MAX_ROUNDS:,} rounds")


def _head_start(smdp: Smdp, progress: Progress) -> np.ndarray:
    """Cheap sweeps find most of an undiscounted policy. It is used only if it is sure to end."""
    for count, reached in enumerate(outward_rounds(smdp, progress, 1e-9)):
        if reached.error_bound < 1e-9 or count > 3 + smdp.n_states**0.5 / 8:
            break
    choice = reached.solution().choice
    endless = closed_classes(smdp.rows.transition[choice], smdp.rows.ends[choice] > 0) >= 0
    return progress.choice if endless.any() else choice


def _resting_rows(smdp: Smdp) -> np.ndarray:
    """For each state, a row from which nothing need ever be paid again, or -1."""
    rows = smdp.rows
    idle = rows.reward == 0
    entering = rows.transition.tocsc()
    counts = np.bincount(rows.state[idle], minlength=smdp.n_states)
    lost = np.flatnonzero(counts == 0)
    while len(lost) and idle.any():
        spoiled = np.unique(entering[:, lost].indices)
        spoiled = spoiled[idle[spoiled]]
        idle[spoiled] = False
        np.subtract.at(counts, rows.state[spoiled], 1)
        lost = np.unique(rows.state[spoiled])
        lost = lost[counts[lost] == 0]
    return np.where(counts > 0, smdp.argbest(idle), -1)


def _toward_rest(
    smdp: Smdp, ending: Progress, resting: np.ndarray, describe: Describe
) -> tuple[Progress, np.ndarray]:
    rests = (ending.distance < 0) & (resting >= 0)
    ranks = goal_ranks(smdp)[0]
    ranks[ranks > 0] += 1
    ranks[resting[rests]] = 1
    progress = toward_goals(smdp, ranks=ranks)
    for state in np.flatnonzero(progress.distance < 0)[:1]:
        raise _unbounded(describe(state), "can neither end nor stop being paid")
    return progress, rests


def _unbounded(state: str, why: str) -> ValueError:
    return ValueError(
        f"at gamma=1 the value of {state} is unbounded: play from there {why}. "
        "Use gamma below 1, or average_reward"
    )
