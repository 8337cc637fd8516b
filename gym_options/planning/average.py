"""The best reward per primitive step, by multichain policy iteration (Puterman, 1994, ch. 9)."""

from __future__ import annotations

from dataclasses import replace

import gymnasium as gym
import numpy as np
from scipy import sparse

from gym_options.planning.goal_search import ranked, search_from_goals
from gym_options.planning.iteration import MAX_ROUNDS, Solution
from gym_options.planning.pairs import StateActionPairs, concatenate
from gym_options.planning.plan import Plan, plan_of
from gym_options.planning.recurrence import gain_and_bias, rough_visits
from gym_options.planning.smdp import Smdp, smdp_of
from gym_options.tasks import read_task

# Gains that differ by less than this share of the largest reward differ by rounding alone.
_TIE = 1e-10
# Rounding leaves at least this share of the largest bias in each bias.
_BIAS_ROUNDING = 1e-14
# A difference counts only if it is this many times what rounding is seen to do.
_MARGIN = 10


def average_reward(env: gym.Env | str, *, gamma: float | None = None) -> Plan:
    """The plan with the best long-run reward for each primitive step.

    An episode that ends is followed at once by another.

    Args:
        env: a finite env or its id, with or without options.
        gamma: accepted as by every planner, but nothing is discounted.

    Returns:
        A plan whose `gain` is that reward, and whose values are relative to the start. They are
        −inf in states whose best gain is lower, and NaN in unreachable ones where it may be higher.
        Its `error_bound` is the Bellman residual.

    Raises:
        NoModelError: if the env or an option has no finite model.
        ValueError: if an episode can reach a state whose best gain is higher than the start's, so
            that the gain is a matter of luck.

    Examples:
        >>> from gym_options import average_reward
        >>> round(1 / average_reward("gym_options/DynaMaze-v0").gain)  # Steps for each reward.
        14
    """
    task = replace(read_task(env, gamma, default=1.0), gamma=1.0)
    episodic = smdp_of(task)
    smdp = _with_restarts(episodic, task.mdp.initial)
    restart = len(smdp.pairs.state) - 1
    tie = _TIE * abs(smdp.pairs.reward).max()
    solution, gains = _iterate(smdp, np.append(_first_policy(episodic), restart), tie)

    gain = float(gains[-1])
    excess = gains[:-1] - gain
    is_higher = excess > _MARGIN * tie
    is_undefined = episodic.undefined_by(
        is_higher,
        f"the best average reward varies by state: it is {gain:.6g} from the start, but more from "
        "{}, which an episode can reach",
    )
    values = solution.values[:-1] - solution.values[-1]
    values[excess < -_MARGIN * tie] = -np.inf
    values[is_undefined] = np.nan
    values[task.mdp.terminal] = 0
    plan = plan_of(task, episodic, solution._replace(values=values, policy=solution.policy[:-1]))
    return replace(plan, gain=gain)


def _iterate(smdp: Smdp, policy: np.ndarray, tie: float) -> tuple[Solution, np.ndarray]:
    """The optimal biases and policy, and each state's gain."""
    pairs = smdp.pairs
    for count in range(1, MAX_ROUNDS):
        chain = pairs.take(policy)
        visits = rough_visits(chain.transition)
        visits[-1] = np.inf  # Every episode passes through the restart.
        gain, bias = gain_and_bias(chain, visits)
        next_gain = pairs.transition @ gain
        better = smdp.improved(policy, next_gain, tie)
        if np.array_equal(better, policy):
            q = smdp.backup(bias) - gain[pairs.state] * pairs.duration
            noise = abs(q[policy] - bias).max() + _BIAS_ROUNDING * abs(bias).max()
            q[next_gain < smdp.best(next_gain)[pairs.state] - tie] = -np.inf
            better = smdp.improved(policy, q, tie + _MARGIN * noise)
            if np.array_equal(better, policy):
                return Solution(bias, policy, abs(smdp.best(q) - bias).max(), count), gain
        policy = better
    raise RuntimeError(f"the policy did not settle in {MAX_ROUNDS:,} rounds")


def _first_policy(smdp: Smdp) -> np.ndarray:
    rate = smdp.pairs.reward / smdp.pairs.duration
    ranks = ranked(pays_well=rate > np.median(rate), ends_episode=smdp.pairs.ends > 0)
    return search_from_goals(smdp, ranks=ranks).policy


def _with_restarts(smdp: Smdp, initial: np.ndarray) -> Smdp:
    """One more state, in which no time passes, stands between an end and the next start."""
    pairs = smdp.pairs
    ending = sparse.csr_array(pairs.ends[:, None])
    transition = sparse.hstack([pairs.transition, ending], format="csr")
    restart = StateActionPairs(
        state=np.array([smdp.n_states]),
        action=np.array([-1]),
        reward=np.zeros(1),
        duration=np.zeros(1),
        ends=np.zeros(1),
        transition=sparse.csr_array(np.append(initial, 0)[None]),
    )
    return Smdp(concatenate([pairs._replace(transition=transition), restart]), 1.0)
