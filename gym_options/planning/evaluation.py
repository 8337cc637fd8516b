"""The exact values of a policy."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import gymnasium as gym
import numpy as np
from scipy import sparse

from gym_options.mdp.graphs import matrix_of
from gym_options.mdp.ragged import positions_in
from gym_options.planning.interruption import interrupt_rule
from gym_options.planning.linear import PolicySolver
from gym_options.planning.pairs import StateActionPairs, primitive_pairs, without_rounding
from gym_options.planning.policies import ActionProbabilities, PolicyLike, read_policy
from gym_options.planning.smdp import Smdp, masked_smdp
from gym_options.planning.solvers import optimise
from gym_options.planning.total_reward import evaluate_total_reward
from gym_options.tasks import Task, read_task

# If elimination leaves more states than this, sweeping down to rounding error is about as fast as
# factorising on a grid, and several times as fast as GMRES on a well-mixed chain.
_MAX_FACTORED = 5000
_DOWN_TO_ROUNDING = 1e-300


def evaluate(
    env: gym.Env | str, policy: PolicyLike, *, gamma: float | None = None, interrupt: bool = False
) -> np.ndarray:
    """The exact value of a policy in every state.

    An option that cannot start is replaced as the wrapper would replace it. At γ = 1, a state from
    which the policy may lose for ever has the value −inf.

    Args:
        env: a finite env or its id, with or without options.
        policy: a dict by state, a function of the observation, an (S,) table of actions, an (S, A)
            table of probabilities, a plan, a run or an SB3 model. A dict or a function gives an
            action, a row of probabilities or ``{action: probability}``. States can be labels and
            actions can be names, but a bare integer is always a number. A dict need only list the
            states that its episodes can reach. A model takes its deterministic actions.
        gamma: replaces the discount of an env that has no options.
        interrupt: whether to cut an option short wherever choosing again is worth more. An option
            that has a memory is stopped only where that is better whatever it remembers.

    Returns:
        The (S,) values. A state that has no value, and that no episode reaches, holds NaN.

    Raises:
        NoModelError: if the env has no finite model, or the policy draws at random or has a memory,
            as a recurrent model does.
        ValueError: if the policy does not fit the env, or an episode can reach a state where it has
            no action or, at γ = 1, where its total grows or swings for ever.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import evaluate
        >>> env = gym.make("gym_options/GridWorld-v0", layout=[".SG"], step_reward=-1, gamma=1)
        >>> evaluate(env, [3, 1, 1]).tolist()  # The first state walks into the wall for ever.
        [-inf, 1.0, 0.0]
    """
    return _policy_values(read_task(env, gamma), policy, interrupt)


def start_value(
    env: gym.Env | str, policy: PolicyLike, *, gamma: float | None = None, interrupt: bool = False
) -> float:
    """The exact expected return of a policy, from the start of an episode.

    This is the one number by which to score a policy. Compare it with the optimum, which is
    ``solve(env).start_value``. If the env has several start states, it is their weighted mean.

    Args:
        env, policy, gamma, interrupt: as for `evaluate`.

    Returns:
        The expected discounted return.

    Raises:
        ValueError: as `evaluate` does.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import start_value
        >>> env = gym.make("gym_options/GridWorld-v0", layout=["G..S"], gamma=0.5)
        >>> start_value(env, lambda state: "left")
        0.25
    """
    task = read_task(env, gamma)
    return value_at_start(task, _policy_values(task, policy, interrupt))


def value_at_start(task: Task, values: np.ndarray) -> float:
    """The mean over the start states. The others are left out, since 0 × inf is NaN."""
    initial = task.mdp.initial
    return float(initial[initial > 0] @ values[initial > 0])


def _policy_values(task: Task, policy: PolicyLike, interrupt: bool) -> np.ndarray:
    evaluator = PolicyEvaluator(task)
    probabilities = evaluator.read(policy)
    values = evaluator.values(probabilities)
    if not interrupt:
        return values
    actions = replace(task.actions, interrupt=interrupt_rule(task, values))
    return PolicyEvaluator(replace(task, actions=actions)).values(probabilities)


class PolicyEvaluator:
    """Finds the Markov chain that a policy makes of a task, and solves it."""

    def __init__(self, task: Task) -> None:
        self._task = task

    @cached_property
    def _choices(self) -> _Choices:
        return _Choices(self._task)

    def read(self, policy: PolicyLike) -> ActionProbabilities:
        task = self._task
        if task.actions.options:
            return read_policy(task, policy, self._choices.available_codes())
        is_available = task.mdp.available.take(task.actions.primitives, axis=1)
        return read_policy(task, policy, np.flatnonzero(is_available))

    def values(self, policy: ActionProbabilities) -> np.ndarray:
        chain = _chain_of_sure_primitives(self._task, policy)
        if chain is not None:
            return _values_of(chain)
        chosen, is_stuck = self._choices.probabilities(policy)
        chain = self._choices.chain(chosen)
        is_stuck |= np.isnan(chain.pairs.reward)  # It picks an option that has no model there.
        is_undefined = chain.undefined_by(
            is_stuck, "the policy has no available action in {}, which an episode can reach"
        )
        return np.where(is_undefined, np.nan, _values_of(chain.within(~is_undefined)))


def _chain_of_sure_primitives(task: Task, policy: ActionProbabilities) -> Smdp | None:
    """The chain, if each state has one available primitive. The other pairs are never built."""
    mdp = task.mdp
    is_sure = len(policy.state) == (~mdp.terminal).sum() and (policy.probability == 1).all()
    if task.actions.options or not is_sure:
        return None
    action = np.take(task.actions.primitives, policy.action)
    if not mdp.available[policy.state, action].all():
        return None
    is_taken = np.zeros(mdp.available.shape, bool)
    is_taken[policy.state, action] = True
    is_taken[mdp.terminal, 0] = True
    pairs = primitive_pairs(mdp, range(mdp.n_actions), is_taken, task.gamma)
    return Smdp(pairs, task.gamma, mdp.initial > 0, mdp.describe)


def _values_of(chain: Smdp) -> np.ndarray:
    if chain.gamma == 1:
        return evaluate_total_reward(chain)
    solve = PolicySolver(chain.pairs.transition)
    if solve.n_hard_states > _MAX_FACTORED:
        return optimise(chain, _DOWN_TO_ROUNDING).values
    return solve(chain.pairs.reward)


class _Choices:
    """Every pair that a policy can run."""

    def __init__(self, task: Task) -> None:
        self._task = task
        # A primitive reaches the env even when it is masked, so all that exist have a pair.
        self._smdp = masked_smdp(task, task.mdp.exists)
        state = self._smdp.pairs.state
        action = self._smdp.pairs.action
        primitives = np.array(task.actions.primitives, int)
        self._is_primitive = (action >= 0) & (action < len(primitives))
        self._is_available = action >= 0
        self._is_available[self._is_primitive] = task.mdp.available[
            state[self._is_primitive], primitives[action[self._is_primitive]]
        ]
        real = np.flatnonzero(action >= 0)
        codes = state[real].astype(np.int64) * len(task.actions) + action[real]
        order = np.argsort(codes, kind="stable")
        #: ``state * A + action`` for each pair that has an action, sorted, and that pair.
        self._codes = codes[order]
        self._pair_of_code = real[order]

    def available_codes(self) -> np.ndarray:
        return self._codes[self._is_available[self._pair_of_code]]

    def probabilities(self, policy: ActionProbabilities) -> tuple[sparse.csr_array, np.ndarray]:
        """States × pairs: the chance of running each. Also the states where the policy is stuck."""
        task = self._task
        position = positions_in(self._codes, policy.state * len(task.actions) + policy.action)
        is_found = position >= 0
        chosen = matrix_of(
            policy.probability[is_found],
            policy.state[is_found],
            self._pair_of_code[position[is_found]],
            (task.mdp.n_states, len(self._is_available)),
        )
        if not is_found.all():
            missed = np.bincount(policy.state, policy.probability * ~is_found, task.mdp.n_states)
            chosen += self._replacements(missed)
        is_listed = np.bincount(policy.state, minlength=task.mdp.n_states) > 0
        is_stuck = ~(self._smdp.best(self._is_available) & is_listed) & ~task.mdp.terminal
        if task.unavailable == "raise":
            is_option = policy.action >= len(task.actions.primitives)
            is_stuck[policy.state[~is_found & is_option]] = True
        return chosen, is_stuck

    def _replacements(self, missed: np.ndarray) -> sparse.csr_array:
        """The wrapper's rule: a random available primitive or, with none, such an option."""
        state = self._smdp.pairs.state
        has_primitive = self._smdp.best(self._is_available & self._is_primitive)
        eligible = self._is_available & (self._is_primitive | ~has_primitive[state])
        counts = np.maximum(np.bincount(state, eligible), 1)
        shape = self._smdp.n_states, len(state)
        return matrix_of((missed / counts)[state] * eligible, state, np.arange(len(state)), shape)

    def chain(self, chosen: sparse.csr_array) -> Smdp:
        """The SMDP whose one action in each state is to follow the policy."""
        pairs = self._smdp.pairs
        size = self._smdp.n_states
        chain = StateActionPairs(
            state=np.arange(size),
            action=np.zeros(size, int),
            reward=without_rounding(chosen @ pairs.reward, chosen @ abs(pairs.reward)),
            duration=np.full(size, 1.0 if self._smdp.has_only_primitives else np.nan),
            ends=np.where(self._task.mdp.terminal, 1.0, chosen @ pairs.ends),
            transition=chosen @ pairs.transition,
        )
        return self._smdp.with_pairs(chain)
