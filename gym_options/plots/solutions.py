"""What a policy or an option does in each state, as the pictures need it."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from gym_options.interfaces.predictors import Predictor
from gym_options.learning.critic_rule import OptionCriticRun
from gym_options.learning.runs import ValueRun
from gym_options.options import BaseOption
from gym_options.options.env_actions import EnvActions
from gym_options.planning.evaluation import PolicyEvaluator
from gym_options.planning.plan import Plan
from gym_options.planning.policies import ActionProbabilities, PolicyLike, read_policy
from gym_options.tasks import Task

#: A plan or a run that has `values`, `q` and a `policy`.
Solution = Plan | ValueRun | OptionCriticRun

# Values that differ by less than this share of their size are tied: the rest is rounding.
_TIE = 1e-9


class Choices(NamedTuple):
    """One entry for each action to draw. Its weight is its probability, or 1 for a best action."""

    state: np.ndarray
    action: np.ndarray
    weight: np.ndarray

    def where(self, keep: np.ndarray) -> Choices:
        return Choices(*(column[keep] for column in self))


def choices_of(task: Task, policy: PolicyLike) -> Choices:
    """All the best actions of a plan or a run, or the probabilities of any other policy."""
    if not isinstance(policy, Solution):
        return Choices(*_probabilities(task, policy))
    n_states, n_actions = policy.q.shape
    fits = n_states == task.mdp.n_states and policy.policy.max() < len(task.actions)
    fits &= n_actions >= len(task.actions.primitives)
    if isinstance(policy, Plan):
        fits &= policy.task.actions.primitives == task.actions.primitives
    if not fits:
        raise ValueError(
            f"the plan or run has {n_states:,} states and {n_actions} actions, but the env has "
            f"{task.mdp.n_states:,} and {len(task.actions)}: pass the env that it was made for"
        )
    if isinstance(policy, OptionCriticRun):
        is_best = np.arange(n_actions) == policy.policy[:, None]
    else:
        is_best = best_actions(policy.q)
    # In a plan, a tie of all the actions is a finding, unless no reward has reached the state.
    may_be_unlearned = policy.values == 0 if isinstance(policy, Plan) else True
    is_best[may_be_unlearned & _is_level(policy.q)] = False
    is_best[task.mdp.terminal] = False
    state, action = np.nonzero(is_best[:, : len(task.actions)])
    return Choices(state, action, np.ones(len(state)))


def _probabilities(task: Task, policy: PolicyLike) -> ActionProbabilities:
    # Only a model needs the masks, and those take the models of all the options.
    if isinstance(policy, Predictor):
        return PolicyEvaluator(task).read(policy)
    return read_policy(task, policy, available=np.zeros(0, int))


def leading_actions(task: Task, policy: PolicyLike, choices: Choices) -> np.ndarray:
    """(S,): the action of a plan or a run, or else the likeliest. -1 where none is drawn."""
    actions = np.full(task.mdp.n_states, -1)
    if isinstance(policy, Solution):
        actions[choices.state] = policy.policy[choices.state]
    else:
        order = np.lexsort((-choices.weight, choices.state))
        states, first = np.unique(choices.state[order], return_index=True)
        actions[states] = choices.action[order[first]]
    return actions


def best_actions(q: np.ndarray) -> np.ndarray:
    """Whether each action ties for the highest finite value in its row."""
    best = q.max(axis=-1, keepdims=True)
    return np.isfinite(q) & np.isclose(q, best, rtol=_TIE, atol=0)


def _is_level(q: np.ndarray) -> np.ndarray:
    """The states with a choice in which all the actions have one value."""
    is_available = np.isfinite(q)
    is_level = (best_actions(q) == is_available).all(axis=1)
    return is_level & (is_available.sum(axis=1) > 1)


def values_of(task: Task, values: Solution | ArrayLike) -> np.ndarray:
    table = np.asarray(values.values if isinstance(values, Solution) else values)
    if table.shape != (task.mdp.n_states,) or table.dtype.kind not in "biuf":
        raise ValueError(
            f"values must be a plan, a run or an array of shape ({task.mdp.n_states},) for this "
            "env. evaluate(env, policy) gives the values of any policy"
        )
    return table.astype(float)


def primitive_chances(task: Task, state: int, action: int) -> dict[int, float]:
    """The primitives that an action of the task begins with, if it can start."""
    primitives = task.actions.primitives
    if action < len(primitives):
        return {primitives[action]: 1.0}
    option = task.actions.option_of(action)
    observation = task.mdp.observations.of(state)
    if not option.can_start(observation):
        return {}
    space = gym.spaces.Discrete(task.mdp.n_actions)
    return first_moves(option, observation, EnvActions(space, task.actions.env_action_names))


def first_moves(option: BaseOption, observation: Any, env_actions: EnvActions) -> dict[int, float]:
    """The chance of each primitive that an option can begin with."""
    # Several moves can take one action, each with another memory.
    chances: dict[int, float] = defaultdict(float)
    for chance, move, _ in option.begin(observation):
        for share, action in env_actions.chances(move, option.name):
            chances[action] += chance * share
    return chances
