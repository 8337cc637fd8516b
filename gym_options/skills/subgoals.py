"""Options that go to a subgoal."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from gym_options.interfaces.places import Place, label_of, predicate_of, reads_as_label, states_in
from gym_options.interfaces.stack import action_names_of, known_observations, observations_of
from gym_options.mdp import FiniteMDP
from gym_options.mdp.graphs import can_reach
from gym_options.options import Option
from gym_options.options.chain import chain_of
from gym_options.options.compatibility import check_compatible
from gym_options.options.env_actions import EnvActions
from gym_options.options.markers import gives_only_primitives
from gym_options.options.option import PolicyLike, as_policy, name_of
from gym_options.options.parts import Constant, Part, Table, state_set, states_where
from gym_options.options.regions import as_predicate
from gym_options.options.tables import join
from gym_options.options.unrolling import unroll
from gym_options.planning.answers import answers_by_state
from gym_options.skills.reaching import SubgoalProblem, plan_subgoal_options
from gym_options.tasks import as_env, read_gamma, read_model, without_options
from gym_options.validation import NoModelError, as_number

DEFAULT_GAMMA = 0.99
_NAMED_STATES = 5


def subgoal_option(
    env: gym.Env | str,
    subgoal: Place,
    *,
    region: Place = None,
    entries: Place = None,
    policy: PolicyLike | Mapping[Any, Any] | None = None,
    gamma: float | None = None,
    name: str | None = None,
    reward_respecting: bool = False,
    bonus: float = 1.0,
) -> Option:
    """An option that goes to a subgoal.

    It stops at the subgoal, outside `region`, and wherever it could not get to the subgoal. It can
    start wherever it could go on. Without a `policy` it is planned from the env's model, to
    maximise the discounted chance of arriving.

    Args:
        env: the env or its id.
        subgoal: an observation, a label, a grid's cell as a tuple, a set of those, or a predicate.
        region: where the option goes on, given as `subgoal` is. By default everywhere.
        entries: start states outside the region, such as a doorway.
        policy: an action, a function, a table or ``{state: action}``, in which labels and names
            work. It is needed if the env has no model. The option stops where the policy is
            undefined: where a plain function gives None, a dict lacks the state, or a table holds
            −1 and that is no action.
        gamma: for the planning. By default the env's, or else 0.99.
        name: by default "to" and the subgoal's label.
        reward_respecting: plan for the task's own discounted rewards plus `bonus` for arriving
            (Sutton et al., 2023).
        bonus: see `reward_respecting`.

    Returns:
        The option.

    Raises:
        NoModelError: if there is no `policy` and no model to plan one with.
        ValueError: if the subgoal cannot be reached.

    Examples:
        >>> from gym_options import subgoal_option
        >>> subgoal_option("gym_options/FourRooms-v0", (3, 6))
        Option('to (3, 6)')
    """
    env = as_env(env)
    gamma = (
        read_gamma(env, None, DEFAULT_GAMMA) if gamma is None else read_gamma(env.unwrapped, gamma)
    )
    inner = without_options(env)
    name = name or subgoal_name(inner, subgoal)
    if policy is not None and reward_respecting:
        raise ValueError("reward_respecting plans the policy, so it cannot be given one")
    if policy is not None:
        policy = _in_numbers(policy, inner)
    try:
        mdp = read_model(inner)
        problem = _problem(inner, name, subgoal, region, entries)
    except NoModelError as error:
        if policy is None:
            raise NoModelError(f"{name!r} needs a policy=, since {error}") from None
        places = {"subgoal": subgoal, "region": region, "entries": entries}
        for role, place in places.items():
            if place is not None:
                places[role] = predicate_of(f"the {role} of {name!r}", place, inner)
        is_action = -1 in EnvActions(inner.action_space).numbers
        return guided_option(name, policy, **places, undefined=None if is_action else -1)
    if policy is not None and not callable(policy):
        return _following(inner, mdp, problem, policy)
    (option,) = plan_subgoal_options(
        mdp, [problem], gamma, as_number("bonus", bonus) if reward_respecting else None
    )
    if option is None:
        more = ", or is never worth its bonus" if reward_respecting else ""
        raise _unreachable(inner, problem, more)
    if policy is None:
        return option
    # A function may change, so only the model says where the subgoal is out of reach.
    running = states_where(option.termination, mdp.observations, below_one=True)
    region = state_set(running, mdp.observations)
    return guided_option(name, policy, option.subgoal, region, option.initiation)


def _in_numbers(policy: Any, env: gym.Env) -> Any:
    """A policy with numbers in place of the labels of states and the names of actions."""
    actions = EnvActions(env.action_space, action_names_of(env))
    if not isinstance(policy, Mapping):
        return actions.names.numbered(policy)
    observations = known_observations(env)
    if observations is not None and (
        observations.is_index or any(reads_as_label(place, observations) for place in policy)
    ):
        answers = answers_by_state(policy, env)
        policy = {_key_of(observations.of(state)): answer for state, answer in answers.items()}
    return {place: actions.names.numbered(choice) for place, choice in policy.items()}


def _key_of(observation: Any) -> Any:
    return tuple(np.ravel(observation).tolist()) if np.ndim(observation) else observation


def _problem(
    env: gym.Env, name: str, subgoal: Place, region: Place, entries: Place
) -> SubgoalProblem:
    everywhere = np.ones(observations_of(env).n_states, bool)
    return SubgoalProblem(
        name,
        states_in("subgoal", subgoal, env),
        states_in("region", everywhere if region is None else region, env),
        states_in("entries", set() if entries is None else entries, env),
    )


def _unreachable(env: gym.Env, problem: SubgoalProblem, more: str) -> ValueError:
    shown = list(dict.fromkeys(label_of(env, x) for x in problem.subgoal[:_NAMED_STATES]))
    return ValueError(
        f"the subgoal of {problem.name!r}, {shown}, is unreachable "
        f"from its region and entries{more}"
    )


def subgoal_name(env: gym.Env, subgoal: Place) -> str:
    if callable(subgoal):
        return f"to {name_of(subgoal, 'subgoal')}"
    if isinstance(subgoal, str):
        return f"to {subgoal}"
    if known_observations(env) is None:
        return f"to {subgoal}" if isinstance(subgoal, (int, np.integer)) else "to subgoal"
    states = states_in("subgoal", subgoal, env)[: _NAMED_STATES + 1]
    labels = {label_of(env, state) for state in states}
    return f"to {labels.pop() if len(labels) == 1 else 'subgoal'}"


class GuidedParts:
    """The three parts of an option that follows a given policy."""

    #: The entry of a table that stands for "no action".
    undefined: int | None = -1

    def __init__(
        self, policy: Any, subgoal: Part, region: Part | None, entries: Part | None
    ) -> None:
        self.given = policy
        self.subgoal = subgoal
        self.region = region
        self.entries = entries

    def __call__(self, observation: Any) -> Any:
        if isinstance(self.given, Mapping):
            return self.given.get(_key_of(observation))
        choice = self.given(observation)
        return None if isinstance(self.given, Table) and choice == self.undefined else choice

    def _has_work(self, observation: Any) -> bool:
        is_total = gives_only_primitives(self.given)
        return not self.subgoal(observation) and (is_total or self(observation) is not None)

    def stops(self, observation: Any) -> bool:
        is_outside = self.region is not None and not self.region(observation)
        return is_outside or not self._has_work(observation)

    def starts(self, observation: Any) -> bool:
        if self.entries is not None and self.entries(observation):
            return self._has_work(observation)
        return not self.stops(observation)


# Options that release 0.1.0 pickled name the class so, and plain `pickle.load` opens them.
_Guided = GuidedParts


def guided_option(
    name: str,
    policy: PolicyLike | Mapping[Any, Any],
    subgoal: Place,
    region: Place,
    entries: Place,
    undefined: int | None = -1,
) -> Option:
    """Follow a policy to a subgoal, knowing nothing of the env."""
    given: Any = (
        policy if isinstance(policy, Mapping) else as_policy(f"the policy of {name!r}", policy)
    )
    places = (None if x is None else as_predicate(x) for x in (region, entries))
    parts = GuidedParts(given, as_predicate(subgoal), *places)
    parts.undefined = undefined
    is_total = gives_only_primitives(given) or isinstance(given, Constant)
    return Option(
        given if is_total else parts, parts.stops, parts.starts, name, subgoal=parts.subgoal
    )


def _following(
    env: gym.Env, mdp: FiniteMDP, problem: SubgoalProblem, policy: PolicyLike | Mapping[Any, Any]
) -> Option:
    """Follow a table or a dict wherever the model shows that it can arrive."""
    name, observations = problem.name, mdp.observations
    table = None
    if not isinstance(policy, Mapping):
        table = as_policy(f"the policy of {name!r}", policy)
        if isinstance(table, Table) and table.values.ndim == 1 and not table.menu:
            table = Table(np.where(table.values == -1, 0, table.values))
        check_compatible([Option(table, 1.0, name=name)], env.observation_space, env.action_space)
    places = problem.subgoal, problem.region, problem.entries
    subgoal, region, entries = (state_set(states, observations) for states in places)
    option = guided_option(name, policy, subgoal, region, entries)
    try:
        tables = join([unroll(option, observations, mdp.n_actions, mdp)], mdp.n_states)
    except NoModelError:
        return option

    chain = chain_of(tables, mdp)
    arrives = (chain.stops + chain.ends) @ np.isin(np.arange(mdp.n_states), problem.subgoal) > 0
    hopeful = tables.state[can_reach(chain.goes_on, arrives) & tables.startable]
    if not len(hopeful):
        raise _unreachable(env, problem, " under its policy")
    running = np.intersect1d(hopeful, problem.region)
    stops = Table(np.zeros(len(running), bool), running, True, observations)
    starts = state_set(hopeful, observations)
    return Option(table or option.policy, stops, starts, name, subgoal=option.subgoal)
