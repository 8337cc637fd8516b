"""The update rule of tabular option-critic (Bacon, Harb and Precup, 2017)."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gym_options.compiling import Index, inline, linked_kernel
from gym_options.learning.acting import (
    NONE,
    Actor,
    Step,
    arrival_value,
    best_value,
    epsilon_greedy,
)
from gym_options.learning.rule import copy_from
from gym_options.learning.runs import Run, extended
from gym_options.mdp.observations import Observations
from gym_options.options import Option
from gym_options.options.compiled_steps import moves_of, node_at, nodes_of
from gym_options.options.parts import Table
from gym_options.options.tables import OptionTables, join
from gym_options.options.unrolling import unroll
from gym_options.planning.agent import TableAgent

# With a floor under its logits, a policy can still change its mind when the task changes.
_LOWEST_PREFERENCE = -12.0


def blank_options(n_options: int, n_states: int, n_actions: int) -> OptionTables:
    """Options that can start anywhere and take any action."""
    evenly = Option(np.full((n_states, n_actions), 1 / n_actions), 0.5)
    automaton = unroll(evenly, Observations(n_states), n_actions, None)
    return join([automaton] * n_options, n_states)


class OptionCritic(NamedTuple):
    """It rewrites the policies and terminations in the tables, which the loop then runs."""

    values: np.ndarray
    move_values: np.ndarray
    #: The logits of the policies, for each move, and of the terminations, for each node.
    preferences: np.ndarray
    stop_logits: np.ndarray
    available: np.ndarray
    policy_rate: float
    termination_rate: float
    deliberation_cost: float

    def choose(self, tables: OptionTables, actor: Actor, streams: np.ndarray) -> Index:
        return epsilon_greedy(self.values, tables, actor.epsilon, actor.state, streams)

    def learn(self, tables: OptionTables, actor: Actor, step: Step, streams: np.ndarray) -> None:
        following = step.next_node
        best = best_value(self.values, tables, step.next_state)
        _update_critic(self, tables, actor, step, best)
        _improve_policy(self, tables, actor.node)
        _set_policy(self, tables, actor.node, actor.epsilon)

        if following != NONE:
            stop = tables.stop[following]
            advantage = self.values[following] - best + self.deliberation_cost
            self.stop_logits[following] -= self.termination_rate * stop * (1 - stop) * advantage
            _set_termination(self, tables, following)

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        copy_from(arrays, **self._learned())

    def result(self, run: Run) -> OptionCriticRun:
        return extended(run, OptionCriticRun, **self._learned())

    def _learned(self) -> dict[str, np.ndarray]:
        return {
            "values": self.values,
            "move_values": self.move_values,
            "preferences": self.preferences,
            "stop_logits": self.stop_logits,
        }


@inline
def _update_critic(
    rule: OptionCritic, tables: OptionTables, actor: Actor, step: Step, best: float
) -> None:
    """Every option learns the value of the action that was taken.

    Otherwise the idle options keep low values, which drag down those of seldom visited states
    until the agent never goes there.
    """
    position = actor.move - tables.first_move[np.uint32(actor.node)]
    first, last = nodes_of(tables, actor.state)
    for node in range(first, last):
        move = np.uint32(tables.first_move[node] + position)
        following = node_at(tables, step.next_state, tables.next_key[move])
        after = 0.0 if step.terminated else arrival_value(rule.values, tables, following, best)
        change = actor.alpha * (step.reward + step.discount * after - rule.move_values[move])
        rule.move_values[move] += change
        rule.values[node] += tables.probability[move] * change


@inline
def _improve_policy(rule: OptionCritic, tables: OptionTables, node: int) -> None:
    """The intra-option policy gradient, in its natural form: each logit follows its advantage.

    Advantages are scaled by their spread. After a goal has moved, the values fade toward 0, and
    unscaled steps would leave the policy frozen on its old way.
    """
    first, last = moves_of(tables, node)
    state = np.uint32(tables.state[node])
    lowest, highest = np.inf, -np.inf
    for move in range(first, last):
        if rule.available[state, np.uint32(tables.primitive[move])]:
            lowest = min(lowest, rule.move_values[move])
            highest = max(highest, rule.move_values[move])
    if highest > lowest:
        for move in range(first, last):
            advantage = rule.move_values[move] - rule.values[node]
            rule.preferences[move] += rule.policy_rate * advantage / (highest - lowest)


@inline
def _set_termination(rule: OptionCritic, tables: OptionTables, node: int) -> None:
    tables.stop[node] = 1 / (1 + np.exp(-rule.stop_logits[node]))


@inline
def _set_policy(rule: OptionCritic, tables: OptionTables, node: int, epsilon: float) -> None:
    """A softmax over the available actions. The draws spread a share ε evenly over them."""
    first, last = moves_of(tables, node)
    state = np.uint32(tables.state[node])
    highest = -np.inf
    n_available = 0
    for move in range(first, last):
        if rule.available[state, np.uint32(tables.primitive[move])]:
            highest = max(highest, rule.preferences[move])
            n_available += 1

    total = 0.0
    for move in range(first, last):
        preference = min(0.0, max(rule.preferences[move] - highest, _LOWEST_PREFERENCE))
        rule.preferences[move] = preference
        is_available = rule.available[state, np.uint32(tables.primitive[move])]
        tables.probability[move] = np.exp(preference) if is_available else 0.0
        total += tables.probability[move]

    value = 0.0
    cumulative = 0.0
    for move in range(first, last):
        share = tables.probability[move] / total
        value += share * rule.move_values[move]
        if rule.available[state, np.uint32(tables.primitive[move])]:
            cumulative += (1 - epsilon) * share + epsilon / n_available
        tables.probability[move] = share
        tables.cumulative[move] = cumulative
    rule.values[node] = value


@linked_kernel("compiling.py", "options/compiled_steps.py", "options/tables.py")
def write_options(
    rule: OptionCritic, tables: OptionTables, first_state: int, last_state: int, epsilon: float
) -> None:
    """Bring the tables into line with the logits and the masks, in a range of states."""
    for node in range(tables.first_node[first_state], tables.first_node[last_state]):
        _set_policy(rule, tables, node, epsilon)
        _set_termination(rule, tables, node)


class OptionCriticRun(Run, TableAgent):
    """A run that has learned options of its own.

    Its `predict` takes the likeliest primitive of the best option in each state.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import option_critic
        >>> env = gym.make("gym_options/GridWorld-v0", layout=["S..G"], gamma=0.5)
        >>> run = option_critic(env, n_options=2, steps=5000, seed=0)
        >>> run.policy[:3], run.q_options.shape
        (array([1, 1, 1]), (4, 2))
    """

    @cached_property
    def q_options(self) -> np.ndarray:
        """(S, options): the value of each option."""
        return self._by_option("values")[:, :, 0]

    @cached_property
    def values(self) -> np.ndarray:
        """(S,): the value of the best option."""
        return self.q_options.max(axis=1)

    @cached_property
    def q(self) -> np.ndarray:
        """(S, primitives), within the best option of each state."""
        return np.where(self.arrays["available"], self._of_best_option("move_values"), -np.inf)

    @cached_property
    def policy(self) -> np.ndarray:  # type: ignore[override]
        """(S,): the likeliest primitive of the best option."""
        return self.first_primitive + self._of_best_option("probability").argmax(axis=1)

    @cached_property
    def options(self) -> list[Option]:
        """The learned options, for `OptionWrapper`."""
        policies, stops = self._by_option("probability"), self._by_option("stop")
        return [
            Option(
                Table(policies[:, i], observations=self.observations),
                Table(stops[:, i, 0], observations=self.observations),
                name=f"learned option {i + 1}",
            )
            for i in range(self.n_actions)
        ]

    def _by_option(self, name: str) -> np.ndarray:
        return self.arrays[name].reshape(self.observations.n_states, self.n_actions, -1)

    def _of_best_option(self, name: str) -> np.ndarray:
        states = np.arange(self.observations.n_states)
        return self._by_option(name)[states, self.q_options.argmax(axis=1)]
