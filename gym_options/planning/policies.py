"""Reads any kind of policy into probabilities over a task's actions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from gym_options.interfaces.places import label_of
from gym_options.interfaces.predictors import Agent, Predictor, action_count, ask_model
from gym_options.interfaces.stack import action_names_of, known_observations, observations_of
from gym_options.introspection import tabulating
from gym_options.mdp.action_names import ActionNames
from gym_options.options.env_actions import EnvActions
from gym_options.planning.agent import TableAgent
from gym_options.planning.answers import answers_by_state, as_table, chances_of
from gym_options.tasks import Task, option_wrapper_of
from gym_options.validation import NoModelError, as_distributions, as_index, first_where

PolicyLike = Agent | ArrayLike | Mapping[Any, Any]
#: Gives the action for an observation, its mask if there is one, and whether an episode starts.
Player = Callable[[Any, np.ndarray | None, bool], Any]
#: A state, an action and its probability.
Entry = tuple[int, int, float]

# A network is asked about this many states at once, which bounds the memory that it takes.
_BATCH = 1024
# So many states are asked about again, to catch a count or a generator that `tabulating` misses.
_REPEATED_CALLS = 2000
_HAS_A_MEMORY = (
    "the model has a memory (the state that its predict returns), so it has no single action in "
    "each state. Estimate its return with gym_options.sb3.evaluate_policy. For an OptionCritic, "
    "evaluate(OptionWrapper(env, model.options, primitives=False), model.policy_over_options) "
    "gives the exact values of the agent as it samples"
)


class ActionProbabilities(NamedTuple):
    """One entry for each action that a policy may take in a live state."""

    state: np.ndarray
    action: np.ndarray
    probability: np.ndarray


def read_policy(task: Task, policy: PolicyLike, available: np.ndarray) -> ActionProbabilities:
    """`available` holds ``state * A + action`` for all that a model may choose, in order."""
    live = np.flatnonzero(~task.mdp.terminal)
    if isinstance(policy, TableAgent):
        return _read_table(task, policy.policy, live)
    if isinstance(policy, Predictor):
        with tabulating(policy.predict, "the model"):
            return _ask_model(task, policy, live, available)
    if callable(policy):
        with tabulating(policy, "the policy"):
            return _ask_function(task, policy, live)
    if isinstance(policy, Mapping):
        assert task.world is not None
        return _read_answers(task, answers_by_state(policy, task.world))
    return _read_table(task, policy, live)


def as_player(env: gym.Env, policy: PolicyLike, rng: np.random.Generator) -> Player:
    """Any policy that `read_policy` takes, as a function that draws an action in the real env.

    The env needs no model. Only a table or a dict needs discrete observations.
    """
    numbers = EnvActions(env.action_space).numbers
    if isinstance(policy, TableAgent):
        shown = known_observations(env)
        if shown is not None and shown.identity != policy.observations.identity:
            policy = policy.policy  # A table by state holds whatever the env shows of the state.
    if isinstance(policy, Predictor):
        return _model_player(policy)
    if not numbers and not callable(policy):
        raise ValueError(f"a table needs Discrete actions, not {env.action_space}")
    function = policy if callable(policy) else _looking_up(env, policy, len(numbers))
    wrapper = option_wrapper_of(env)
    has_names = wrapper is not None and wrapper.action_space == env.action_space
    actions = ActionNames(
        wrapper.action_names if wrapper and has_names else action_names_of(env), numbers.start
    )

    def play(observation: Any, mask: np.ndarray | None, is_first: bool) -> Any:
        answer = _unboxed(function(observation))
        if not numbers:
            return answer
        choices, chances = zip(*chances_of(answer, actions), strict=True)
        return choices[0] if len(choices) == 1 else choices[rng.choice(len(choices), p=chances)]

    return play


def _model_player(model: Predictor) -> Player:
    """Carries the model's memory from one decision to the next, as `evaluate_policy` does."""
    memory = None

    def play(observation: Any, mask: np.ndarray | None, is_first: bool) -> Any:
        nonlocal memory
        action, memory = ask_model(model, observation, mask, memory, np.array([is_first]))
        return _unboxed(action)

    return play


def _unboxed(answer: Any) -> Any:
    return answer.item() if isinstance(answer, np.ndarray) and answer.ndim == 0 else answer


def _looking_up(env: gym.Env, policy: Any, n_actions: int) -> Callable[[Any], Any]:
    observations = observations_of(env)
    if isinstance(policy, Mapping):
        answers = answers_by_state(policy, env)
    else:
        answers = dict(enumerate(as_table(policy, observations.n_states, n_actions).tolist()))

    def look_up(observation: Any) -> Any:
        state = observations.state_of(observation)
        answer = answers.get(state)
        if answer is None:
            raise ValueError(f"the policy has no action in the state {label_of(env, state)!r}")
        is_whole = isinstance(answer, float) and answer.is_integer()
        return int(answer) if is_whole and not isinstance(policy, Mapping) else answer

    return look_up


def _read_table(task: Task, policy: ArrayLike, live: np.ndarray) -> ActionProbabilities:
    n_states = task.mdp.n_states
    n_actions = len(task.actions)
    table = as_table(policy, n_states, n_actions)
    if table.dtype.kind in "UO":
        return _read_answers(task, dict(enumerate(table.tolist())))
    if table.shape == (n_states, n_actions):
        table = np.where(task.mdp.terminal[:, None], 1 / n_actions, table)
        table = as_distributions("policy", table)[live]
        row, action = np.nonzero(table)
        return ActionProbabilities(live[row], action, table[row, action])
    state = first_where(~task.mdp.terminal & ~np.isin(table, np.arange(n_actions)))
    if state is not None:
        raise ValueError(
            f"policy[{state}] is {table[state]}, not an action below {n_actions}, "
            f"in {task.mdp.describe(state)}"
        )
    return ActionProbabilities(live, table[live].astype(np.int64), np.ones(len(live)))


def _ask_model(
    task: Task, model: Predictor, live: np.ndarray, available: np.ndarray
) -> ActionProbabilities:
    n_actions = len(task.actions)
    if action_count(model) not in (None, n_actions):
        raise ValueError(f"the model has {action_count(model)} actions, but the env {n_actions}")

    def actions_in(states: np.ndarray) -> list[int]:
        low, high = available.searchsorted([states[0] * n_actions, (states[-1] + 1) * n_actions])
        masks = np.isin(states[:, None] * n_actions + np.arange(n_actions), available[low:high])
        masks[~masks.any(axis=1)] = True
        given, memory = ask_model(model, task.mdp.observations.of_many(states), masks)
        if memory is not None:
            raise NoModelError(_HAS_A_MEMORY)
        answers = np.ravel(given).tolist()
        if len(answers) != len(states):
            raise ValueError(
                f"the model gives {len(answers)} actions for a batch of {len(states)} observations"
            )
        return [as_index("the model's action", x, n_actions) for x in answers]

    actions: list[int] = []
    for start in range(0, len(live), _BATCH):
        states = live[start : start + _BATCH]
        answers = actions_in(states)
        if start < _REPEATED_CALLS:
            changed = first_where(np.not_equal(answers, actions_in(states)))
            if changed is not None:
                raise _two_answers(task, states[changed])
        actions += answers
    return ActionProbabilities(live, np.array(actions, np.int64), np.ones(len(live)))


def _ask_function(
    task: Task, policy: Callable[[Any], Any], live: np.ndarray
) -> ActionProbabilities:
    actions = ActionNames(task.action_names)

    def entries_in(state: int) -> list[Entry]:
        return _entries(task, state, policy(task.mdp.observations.of(state)), actions)

    answers = {state: entries_in(state) for state in live.tolist()}
    # In reverse, so that a policy which takes turns cannot fall into step with the states.
    for state in reversed(live[:_REPEATED_CALLS].tolist()):
        if entries_in(state) != answers[state]:
            raise _two_answers(task, state)
    return _joined(answers.values())


def _read_answers(task: Task, answers: dict[int, Any]) -> ActionProbabilities:
    """A state that is not listed, or that holds None, has no action."""
    actions = ActionNames(task.action_names)
    return _joined(
        _entries(task, state, answers[state], actions)
        for state in sorted(answers)
        if answers[state] is not None and not task.mdp.terminal[state]
    )


def _entries(task: Task, state: int, answer: Any, actions: ActionNames) -> list[Entry]:
    try:
        return [(state, action, chance) for action, chance in chances_of(answer, actions)]
    except ValueError as error:
        raise ValueError(f"the policy in {task.mdp.describe(state)}: {error}") from None


def _joined(entries: Iterable[list[Entry]]) -> ActionProbabilities:
    table = np.array([entry for listed in entries for entry in listed]).reshape(-1, 3)
    states, actions, probabilities = table.T
    return ActionProbabilities(states.astype(np.int64), actions.astype(np.int64), probabilities)


def _two_answers(task: Task, state: int) -> NoModelError:
    return NoModelError(
        f"the policy gives two answers in {task.mdp.describe(state)}: pass a function that "
        "returns {action: probability} and draws nothing"
    )
