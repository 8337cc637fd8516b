"""The update rule for many subgoal policies at once (Sutton, Precup and Singh, 1999, section 7)."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from gym_options.compiling import Index
from gym_options.interfaces.places import Place, label_of, states_in
from gym_options.interfaces.stack import observations_of
from gym_options.learning.acting import Actor, Step, random_choice
from gym_options.learning.rule import check_same, copy_from
from gym_options.learning.runs import Run, extended
from gym_options.options import BaseOption, Option
from gym_options.options.parts import states_where
from gym_options.options.regions import region_option
from gym_options.options.tables import OptionTables

#: What a state is to a subgoal's option. It can start in the last two, and go on in the last.
OUTSIDE, SUBGOAL, ENTRY, INSIDE = range(4)
# The discount at γ = 1, where every way to a subgoal would be as good as any other, however slow.
_HASTE = 0.99


class SubgoalRule(NamedTuple):
    """Q-learning of the discounted chance of arriving, for each subgoal, from the same steps."""

    #: (S, subgoals).
    roles: np.ndarray
    #: (S, subgoals, A).
    q: np.ndarray
    available: np.ndarray
    is_undiscounted: bool

    def choose(self, tables: OptionTables, actor: Actor, streams: np.ndarray) -> Index:
        return random_choice(tables, actor.state, streams)

    @classmethod
    def fresh(cls, roles: np.ndarray, available: np.ndarray, gamma: float) -> SubgoalRule:
        return cls(roles, np.zeros((*roles.shape, available.shape[1])), available, gamma == 1)

    def learn(self, tables: OptionTables, actor: Actor, step: Step, streams: np.ndarray) -> None:
        state, reached = actor.state, step.next_state
        action = tables.primitive[actor.move]
        discount = _HASTE if self.is_undiscounted else step.discount
        for goal in range(self.roles.shape[1]):
            if self.roles[state, goal] < ENTRY:
                continue
            after = 1.0 if self.roles[reached, goal] == SUBGOAL else 0.0
            if self.roles[reached, goal] == INSIDE and not step.terminated:
                for other in range(self.q.shape[2]):
                    if self.available[reached, other]:
                        after = max(after, self.q[reached, goal, other])
            error = discount * after - self.q[state, goal, action]
            self.q[state, goal, action] += actor.alpha * error

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        check_same(arrays, roles=self.roles)
        copy_from(arrays, q=self.q)

    def result(self, run: Run) -> SubgoalRun:
        return extended(run, SubgoalRun, roles=self.roles, q=self.q)


def roles_for(subgoal: Place | BaseOption, env: gym.Env) -> np.ndarray:
    """What each state is to the subgoal. An option keeps its own region and entries."""
    observations = observations_of(env)
    roles = np.full(observations.n_states, INSIDE, np.int8)
    if isinstance(subgoal, BaseOption):
        if subgoal.subgoal is None or not isinstance(subgoal, Option):
            raise ValueError(f"{subgoal.name!r} is no Markov option with a subgoal")
        roles[:] = OUTSIDE
        roles[states_in(f"the initiation of {subgoal.name!r}", subgoal.initiation, env)] = ENTRY
        roles[states_where(subgoal.termination, observations, below_one=True)] = INSIDE
        subgoal = subgoal.subgoal
    states = states_in("a subgoal", subgoal, env)
    if not len(states):
        raise ValueError("a subgoal holds in no state")
    roles[states] = SUBGOAL
    return roles


def name_for(subgoal: Place | BaseOption, roles: np.ndarray, env: gym.Env, number: int) -> str:
    if isinstance(subgoal, BaseOption):
        return subgoal.name
    labels = {label_of(env, state) for state in np.flatnonzero(roles == SUBGOAL).tolist()}
    return f"to {labels.pop()}" if len(labels) == 1 else f"to subgoal {number}"


class SubgoalRun(Run):
    """A run that has learned a way to each subgoal.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import subgoal_learning
        >>> env = gym.make("gym_options/GridWorld-v0", layout=["S...G"], gamma=0.5)
        >>> subgoal_learning(env, [(0, 2)], steps=5000, seed=0).q[0].max(axis=1).round(3)
        array([0.25, 0.5 , 0.  , 0.5 , 0.  ])
    """

    @cached_property
    def q(self) -> np.ndarray:
        """(subgoals, S, primitives): the discounted chance of arriving. −inf where unavailable."""
        return np.where(self.arrays["available"], self.arrays["q"].transpose(1, 0, 2), -np.inf)

    @cached_property
    def options(self) -> list[Option]:
        """An option for each subgoal, defined wherever a way to it has been learned."""
        names, all_roles = self.arrays["names"], self.arrays["roles"].T
        options = []
        for name, q, roles in zip(names, self.q, all_roles, strict=True):
            states = np.flatnonzero((roles >= ENTRY) & (q.max(axis=1) > 0))
            option = region_option(
                str(name),
                self.observations,
                states,
                self.first_primitive + q[states].argmax(axis=1),
                goes_on=roles[states] == INSIDE,
                subgoal=np.flatnonzero(roles == SUBGOAL),
            )
            options.append(option)
        return options
