"""The update rules for option values."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gym_options.compiling import Index, inline
from gym_options.learning.acting import (
    NONE,
    Actor,
    Step,
    arrival_value,
    best_value,
    epsilon_greedy,
)
from gym_options.learning.rule import copy_from, follows_a_cut
from gym_options.learning.runs import Run, ValueRun, extended
from gym_options.learning.step_sizes import StepSizes, correction, step_size
from gym_options.mdp.ragged import owners_of
from gym_options.options.compiled_steps import moves_of, node_at, nodes_of
from gym_options.options.tables import OptionTables

# A trace below this is dropped, so that a decision updates a short list and not the whole table.
_FAINTEST_TRACE = 1e-4


class StepValues(NamedTuple):
    """Values that are learned from single steps.

    Each move has a value, and a node's is their mean under its policy. So stochastic and non-Markov
    options learn off-policy too, with no importance weights.
    """

    values: np.ndarray
    move_values: np.ndarray
    step_sizes: StepSizes

    @classmethod
    def fresh(cls, n_nodes: int, n_moves: int, initial_q: float, adapts: bool) -> StepValues:
        step_sizes = StepSizes.fresh(n_moves, adapts)
        return cls(np.full(n_nodes, initial_q), np.full(n_moves, initial_q), step_sizes)

    def arrays(self, prefix: str = "") -> dict[str, np.ndarray]:
        return self._values(prefix) | self.step_sizes.arrays(prefix)

    def restore(self, arrays: dict[str, np.ndarray], prefix: str = "") -> None:
        copy_from(arrays, **self._values(prefix))
        self.step_sizes.restore(arrays, prefix)

    def _values(self, prefix: str) -> dict[str, np.ndarray]:
        return {f"{prefix}values": self.values, f"{prefix}move_values": self.move_values}


@inline
def _update_move(
    learned: StepValues, tables: OptionTables, actor: Actor, node: Index, move: Index, target: float
) -> None:
    change = correction(learned.step_sizes, move, target - learned.move_values[move], actor)
    learned.move_values[move] += change
    learned.values[node] += tables.probability[move] * change


@inline
def _update_all_options(
    learned: StepValues,
    tables: OptionTables,
    actor: Actor,
    step: Step,
    at_stop: float,
    judged_values: np.ndarray,
) -> None:
    """Update every move that takes this step's action. Interruption goes by `judged_values`."""
    taken = tables.primitive[np.uint32(actor.move)]
    discount = 0.0 if step.terminated else step.discount
    best = best_value(judged_values, tables, step.next_state) if actor.interrupts else 0.0
    first_node, last_node = nodes_of(tables, actor.state)
    for node in range(first_node, last_node):
        first_move, last_move = moves_of(tables, node)
        for move in range(first_move, last_move):
            if tables.primitive[move] == taken:
                following = node_at(tables, step.next_state, tables.next_key[move])
                after = arrival_value(learned.values, tables, following, at_stop)
                if actor.interrupts and following != NONE and judged_values[following] < best:
                    after = at_stop
                target = step.reward + discount * after
                _update_move(learned, tables, actor, node, move, target)


class IntraOptionQ(NamedTuple):
    """Every option that could have taken the step learns from it (Sutton et al., 1999, §6)."""

    learned: StepValues

    def choose(self, tables: OptionTables, actor: Actor, streams: np.ndarray) -> Index:
        return epsilon_greedy(self.learned.values, tables, actor.epsilon, actor.state, streams)

    def learn(self, tables: OptionTables, actor: Actor, step: Step, streams: np.ndarray) -> None:
        values = self.learned.values
        best = best_value(values, tables, step.next_state)
        _update_all_options(self.learned, tables, actor, step, best, values)

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.learned.restore(arrays)

    def result(self, run: Run) -> ValueRun:
        return extended(run, ValueRun, **self.learned.arrays())


class SmdpValues(NamedTuple):
    """An SMDP rule's own values, and those that it learns for when a time limit strikes.

    Its own values change only where decisions are made. A time limit can strike anywhere, so the
    target then comes from the `ongoing` values, which are empty if there are no options.
    """

    values: np.ndarray
    step_sizes: StepSizes
    ongoing: StepValues
    episodes_left: np.ndarray
    #: Whether some option runs where it cannot start. If so, `ongoing` learns between cuts too.
    always_needs_ongoing: bool

    @classmethod
    def fresh(
        cls, tables: OptionTables, has_options: bool, initial_q: float, adapts: bool
    ) -> SmdpValues:
        n_nodes = len(tables.state)
        sizes = (n_nodes, len(tables.primitive)) if has_options else (0, 0)
        return cls(
            values=np.full(n_nodes, initial_q),
            step_sizes=StepSizes.fresh(n_nodes, adapts),
            ongoing=StepValues.fresh(*sizes, initial_q, adapts),
            episodes_left=np.zeros(1, np.int64),
            always_needs_ongoing=has_options and not tables.startable.all(),
        )

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        copy_from(arrays, values=self.values)
        self.step_sizes.restore(arrays)
        if "ongoing_values" in arrays:
            self.ongoing.restore(arrays, "ongoing_")
            copy_from(arrays, episodes_left=self.episodes_left)
        elif len(self.ongoing.values):  # Release 0.1.0 kept none.
            move_values = self.values[owners_of(arrays["first_move"].astype(int))]
            self.ongoing.restore({"values": self.values, "move_values": move_values})

    def result(self, run: Run) -> ValueRun:
        others = self.step_sizes.arrays() | self.ongoing.arrays("ongoing_")
        return extended(
            run, ValueRun, values=self.values, episodes_left=self.episodes_left, **others
        )


@inline
def _learn_on_path(
    ongoing: StepValues, tables: OptionTables, actor: Actor, step: Step, at_stop: float
) -> None:
    after = at_stop if step.stopped else ongoing.values[np.uint32(step.next_node)]
    target = step.reward + step.discount * after
    _update_move(ongoing, tables, actor, np.uint32(actor.node), np.uint32(actor.move), target)


@inline
def _share_running_value(learned: SmdpValues, tables: OptionTables, actor: Actor) -> None:
    """Where an option cannot start, no whole run gives it a value, and interruption needs one."""
    node = np.uint32(actor.node)
    if learned.always_needs_ongoing and not tables.startable[node]:
        learned.values[node] = learned.ongoing.values[node]


class SmdpQ(NamedTuple):
    """Q(s, o) ← r + γᵏ max Q(s′, ·) when o stops (Bradtke and Duff, 1995)."""

    learned: SmdpValues

    def choose(self, tables: OptionTables, actor: Actor, streams: np.ndarray) -> Index:
        return epsilon_greedy(self.learned.values, tables, actor.epsilon, actor.state, streams)

    def learn(self, tables: OptionTables, actor: Actor, step: Step, streams: np.ndarray) -> None:
        values, step_sizes, ongoing, episodes_left, always_needs_ongoing = self.learned
        after = 0.0
        if step.stopped and not step.terminated:
            after = best_value(values, tables, step.next_state)
        if len(ongoing.values) and follows_a_cut(episodes_left, step, step.truncated):
            best = best_value(ongoing.values, tables, step.next_state)
            if step.truncated:
                after = best if step.stopped else ongoing.values[step.next_node]
            _update_all_options(ongoing, tables, actor, step, best, ongoing.values)
        elif always_needs_ongoing:
            _learn_on_path(ongoing, tables, actor, step, after)
        _share_running_value(self.learned, tables, actor)
        if step.stopped or step.truncated:
            first = np.uint32(actor.first_node)
            target = actor.option_reward + actor.option_discount * after
            values[first] += correction(step_sizes, first, target - values[first], actor)

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.learned.restore(arrays)

    def result(self, run: Run) -> ValueRun:
        return self.learned.result(run)


#: What Sarsa carries from one decision to the next.
SARSA_MEMORY = np.dtype([("next_choice", np.int64), ("n_traces", np.int64)])


class SmdpSarsa(NamedTuple):
    """Sarsa with replacing traces, which fade by γᵏλ at each decision."""

    learned: SmdpValues
    trace_decay: float
    #: The first `n_traces` of these are the nodes that have a trace, and their traces.
    traced: np.ndarray
    traces: np.ndarray
    #: An array of one `SARSA_MEMORY`.
    memory: np.ndarray

    @classmethod
    def fresh(cls, learned: SmdpValues, trace_decay: float) -> SmdpSarsa:
        traced = np.zeros(len(learned.values), np.int32)
        traces = np.zeros(len(learned.values))
        return cls(learned, trace_decay, traced, traces, np.zeros(1, SARSA_MEMORY))

    def choose(self, tables: OptionTables, actor: Actor, streams: np.ndarray) -> Index:
        if actor.episode_steps > 0:
            return self.memory[0].next_choice
        self.memory[0].n_traces = 0
        return epsilon_greedy(self.learned.values, tables, actor.epsilon, actor.state, streams)

    def learn(self, tables: OptionTables, actor: Actor, step: Step, streams: np.ndarray) -> None:
        values, _, ongoing, episodes_left, always_needs_ongoing = self.learned
        has_options = len(ongoing.values) > 0
        is_off_path = has_options and follows_a_cut(episodes_left, step, step.truncated)
        choice = NONE
        if (step.stopped or is_off_path) and not step.terminated:
            choice = epsilon_greedy(values, tables, actor.epsilon, step.next_state, streams)
        self.memory[0].next_choice = choice
        after = 0.0 if choice == NONE else values[choice]
        if is_off_path:
            at_stop = 0.0 if choice == NONE else ongoing.values[choice]
            if step.truncated:
                after = at_stop if step.stopped else ongoing.values[step.next_node]
            _update_all_options(ongoing, tables, actor, step, at_stop, values)
        elif always_needs_ongoing:
            _learn_on_path(ongoing, tables, actor, step, after)
        _share_running_value(self.learned, tables, actor)
        if step.stopped or step.truncated:
            _update_traced(self, actor, actor.option_reward + actor.option_discount * after)

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.learned.restore(arrays)

    def result(self, run: Run) -> ValueRun:
        return self.learned.result(run)


@inline
def _update_traced(rule: SmdpSarsa, actor: Actor, target: float) -> None:
    values, step_sizes = rule.learned.values, rule.learned.step_sizes
    error = target - values[actor.first_node]
    values[actor.first_node] += correction(step_sizes, actor.first_node, error, actor)
    fading = actor.option_discount * rule.trace_decay
    n_kept = 0
    for i in range(rule.memory[0].n_traces):
        node, trace = rule.traced[i], rule.traces[i]
        if node != actor.first_node and trace > _FAINTEST_TRACE:
            values[node] += step_size(step_sizes, node, actor) * error * trace
            rule.traced[n_kept] = node
            rule.traces[n_kept] = trace * fading
            n_kept += 1
    rule.traced[n_kept] = actor.first_node
    rule.traces[n_kept] = fading
    rule.memory[0].n_traces = n_kept + 1
