"""Values at γ = 1, where play that never ends needs care.

Endless play that is paid nothing is worth 0, and endless play that loses on average is worth −inf.
Any other has a total that grows or swings for ever. The states that can lead to it have the value
NaN, and it is an error if an episode can get there.
"""

from __future__ import annotations

import numpy as np

from gym_options.mdp.graphs import can_reach, closed_classes, reachable_from
from gym_options.planning.end_components import can_surely_end, end_components, sustainable_pairs
from gym_options.planning.goal_search import GoalSearch, search_from_goals
from gym_options.planning.iteration import (
    MAX_ROUNDS,
    Solution,
    outward_rounds,
    residual_bound,
    rounding_error,
)
from gym_options.planning.linear import PolicySolver, without_rows
from gym_options.planning.pairs import StateActionPairs, concatenate, quitting_pairs
from gym_options.planning.recurrence import gain_and_bias, rough_visits
from gym_options.planning.smdp import Smdp

# A policy changes only for a gain of this many rounding errors. Long undiscounted episodes make
# a linear solve less accurate than discounted ones do.
_SLACK = 10_000
# A smaller gain, down to this many, is tried out.
_TRIAL_SLACK = 10
# A loop breaks even if its gain is below this share of the mean size of its rewards.
_BREAK_EVEN = 1e-10
_SWEPT_TOLERANCE = 1e-9

_ADVICE = " Use gamma below 1, or average_reward"
_GAINS = "at gamma=1 the value of {} is unbounded: play from there can gain for ever." + _ADVICE
_SWINGS = (
    "at gamma=1 the value of {} is undefined: play from there can loop for ever through gains and "
    "losses that cancel, so that its total never settles." + _ADVICE
)


def evaluate_total_reward(smdp: Smdp) -> np.ndarray:
    """The values of an SMDP with one pair in each state."""
    chain = smdp.pairs
    label = closed_classes(chain.transition, chain.ends > 0)
    is_endless = label >= 0
    gains = is_endless & _shares_label(label, chain.reward > 0)
    loses = is_endless & _shares_label(label, chain.reward < 0)
    is_mixed = gains & loses
    if is_mixed.any():
        sign = _sign_of_gain(chain, is_mixed)
        gains[is_mixed] = sign > 0
        loses[is_mixed] = sign < 0
    is_undefined = smdp.undefined_by(gains, _GAINS)
    is_undefined = is_undefined | smdp.undefined_by(is_mixed & ~gains & ~loses, _SWINGS)

    values = PolicySolver(without_rows(chain.transition, is_endless))(chain.reward)
    values[can_reach(chain.transition, loses)] = -np.inf
    values[is_undefined] = np.nan
    return values


def _shares_label(label: np.ndarray, is_marked: np.ndarray) -> np.ndarray:
    return np.isin(label, label[is_marked])


def _sign_of_gain(chain: StateActionPairs, is_recurrent: np.ndarray) -> np.ndarray:
    loops = chain.where(is_recurrent)
    # The sign is the same for each decision as for each step.
    loops = loops._replace(
        transition=loops.transition[:, is_recurrent], duration=np.ones(len(loops.state))
    )
    visits = rough_visits(loops.transition)
    gain = gain_and_bias(loops, visits)[0]
    size = gain_and_bias(loops._replace(reward=abs(loops.reward)), visits)[0]
    return np.sign(gain) * (abs(gain) > _BREAK_EVEN * size)


def optimise_total_reward(smdp: Smdp, sweeps_first: bool) -> Solution:
    """Policy iteration over the policies that are sure to end, or to stop being paid.

    It runs on a copy of the problem in which quitting, for 0, stands for resting unpaid for ever.
    """
    pairs = smdp.pairs
    search = search_from_goals(smdp)
    can_rest = np.zeros(len(pairs.state), bool)
    if pairs.reward.min() < 0 or search.distance.min() < 0:
        can_rest = sustainable_pairs(smdp, pairs.reward == 0)
    # Each pair of the copy has its position here as its action.
    numbered = pairs._replace(action=np.arange(len(pairs.state)))
    may_quit = smdp.best(can_rest & (pairs.ends < 1))
    is_lost = np.zeros(smdp.n_states, bool)
    if search.distance.min() < 0:
        is_lost = ~can_surely_end(_with_quitting(smdp, numbered, may_quit))
        # A policy that risks the lost states loses, unless their loops do not. They keep their own
        # loops and may quit, so that the iteration finds any loop there that gains or breaks even.
        is_kept = np.where(
            is_lost[pairs.state],
            ~pairs.may_enter(~is_lost) & (pairs.ends == 0),
            ~pairs.may_enter(is_lost),
        )
        numbered = numbered.where(is_kept)
    problem = _with_quitting(smdp, numbered, may_quit | is_lost)

    is_undefined = np.zeros(smdp.n_states, bool)
    while True:
        solution, gains = _iterate_ending_policies(problem, sweeps_first)
        if not gains.any():
            break
        is_undefined |= smdp.undefined_by(gains, _GAINS)
        problem = problem.within(~is_undefined)
    gains, swings = _tied_loops(problem, solution.values, is_lost)
    is_undefined |= smdp.undefined_by(gains, _GAINS)
    is_undefined |= smdp.undefined_by(swings, _SWINGS)

    policy = problem.pairs.action[solution.policy]
    has_no_choice = is_lost | is_undefined
    quits = (policy < 0) & ~has_no_choice
    if quits.any():
        # Rest must go on wherever it leads, or a tied choice there could close a paid loop.
        resting = smdp.argbest(can_rest)
        policy = np.where(reachable_from(pairs.transition[resting], quits), resting, policy)
    policy = np.where(has_no_choice, search.policy, policy)
    values = np.select([is_undefined, is_lost], [np.nan, -np.inf], solution.values)
    return solution._replace(values=values, policy=policy)


def _with_quitting(smdp: Smdp, pairs: StateActionPairs, may_quit: np.ndarray) -> Smdp:
    quitting = quitting_pairs(np.flatnonzero(may_quit), smdp.n_states)
    return smdp.with_pairs(concatenate([pairs, quitting]))


def _iterate_ending_policies(smdp: Smdp, sweeps_first: bool) -> tuple[Solution, np.ndarray]:
    """The best policy that ends, or else the states of a loop that gains for ever.

    Only such a loop can make an improvement leave the policies that end.
    """
    # Quitting is the last resort, so that a plan arrives even where resting is worth as much.
    search = search_from_goals(smdp, usable=smdp.pairs.action >= 0)
    if search.distance.min() < 0:
        ranks = np.where(smdp.pairs.action >= 0, 2, 1) * (smdp.pairs.ends > 0)
        search = search_from_goals(smdp, ranks=ranks)
    policy = _swept_policy(smdp, search) if sweeps_first else search.policy
    values = np.zeros(smdp.n_states)
    for count in range(1, MAX_ROUNDS):
        chain = smdp.pairs.take(policy)
        is_endless = closed_classes(chain.transition, chain.ends > 0) >= 0
        gains = is_endless & (chain.reward != 0)
        if gains.any():
            return Solution(values, policy, np.inf, count), gains
        values = PolicySolver(without_rows(chain.transition, is_endless))(chain.reward)
        better = smdp.improved(policy, smdp.backup(values), _slack(smdp, values))
        if np.array_equal(better, policy):
            better = _improved_in_total(smdp, policy, values)
        if np.array_equal(better, policy):
            return Solution(values, policy, residual_bound(smdp, values), count), gains
        policy = better
    raise RuntimeError(f"the policy did not settle in {MAX_ROUNDS:,} rounds")


def _improved_in_total(smdp: Smdp, policy: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The policy with the changes that are within the slack, if solving it shows a real gain.

    A tiny gain adds up over a long episode, and the slack is large where any value is.
    """
    rounding = rounding_error(smdp, 1.0) * abs(values)
    trial = smdp.improved(policy, smdp.backup(values), _TRIAL_SLACK * rounding)
    while not np.array_equal(trial, policy):
        chain = smdp.pairs.take(trial)
        is_endless = closed_classes(chain.transition, chain.ends > 0) >= 0
        closes_a_loop = is_endless & (trial != policy)
        if closes_a_loop.any():
            trial = np.where(closes_a_loop, policy, trial)
            continue
        change = PolicySolver(without_rows(chain.transition, is_endless))(chain.reward) - values
        change[abs(change) <= _SLACK * rounding] = 0
        # Rounding moves values both ways, and an improvement moves them only up.
        return trial if change.max() > -10 * min(change.min(), 0) else policy
    return policy


def _slack(smdp: Smdp, values: np.ndarray) -> float:
    return _SLACK * rounding_error(smdp, abs(values).max())


def _swept_policy(smdp: Smdp, search: GoalSearch) -> np.ndarray:
    """Cheap sweeps find most of the optimal policy. It is used only if it is sure to end."""
    # These rounds take about as long as a few factorisations do.
    max_rounds = 3 + smdp.n_states**0.5 / 8
    for count, iterate in enumerate(outward_rounds(smdp, search, _SWEPT_TOLERANCE)):
        if iterate.error_bound < _SWEPT_TOLERANCE or count > max_rounds:
            break
    policy = iterate.solution().policy
    label = closed_classes(smdp.pairs.transition[policy], smdp.pairs.ends[policy] > 0)
    return search.policy if (label >= 0).any() else policy


def _tied_loops(
    smdp: Smdp, values: np.ndarray, is_lost: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The states of paid loops that tie with the optimum: those that gain, and those that swing.

    After n steps of such a loop from s, the expected total is V(s) − E[V(sₙ)]. So a loop that
    swings matters only where it passes a negative value, or where nothing else is left.
    """
    pairs = smdp.pairs
    slack = _slack(smdp, values)
    is_tied = (smdp.backup(values) >= values[pairs.state] - slack) & (pairs.ends == 0)
    if not (is_tied & (pairs.reward > 0)).any():
        return np.zeros(smdp.n_states, bool), np.zeros(smdp.n_states, bool)
    label = end_components(smdp, is_tied)
    pays = (label >= 0) & _shares_label(label, pairs.reward > 0)
    costs = _shares_label(label, pairs.reward < 0)
    swings = smdp.best(pays & costs) & (is_lost | (values < -slack))
    return smdp.best(pays & ~costs), swings
