"""The update rule of Dyna-Q (Sutton, 1990), over primitives and options."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gym_options.compiling import Index, inline
from gym_options.learning.acting import NONE, Actor, Step, best_value, epsilon_greedy, random_choice
from gym_options.learning.counted_model import (
    CountedModel,
    add_try,
    draw_outcome,
    expected_return,
)
from gym_options.learning.experience import Experience
from gym_options.learning.loop import Outcome, begin_option, follow_option
from gym_options.learning.model_rule import models_by_action
from gym_options.learning.rule import copy_from
from gym_options.learning.runs import Run, WholeRunValues, extended
from gym_options.mdp.draws import uniform
from gym_options.mdp.graphs import matrix_of
from gym_options.options.compiled_steps import draw_move
from gym_options.options.tables import OptionTables
from gym_options.planning.option_model import OptionModel

# Each imagined decision teaches one more option, and costs as much as a real one.
_DECISIONS_PAST_A_LIMIT = 10


class Dyna(NamedTuple):
    """The model's first rows are the nodes. The rest are primitives that only options take."""

    values: np.ndarray
    #: The highest value in each state, which a backup would otherwise seek for each outcome.
    state_values: np.ndarray
    model: CountedModel
    #: (S, primitives): the row that each step teaches, whoever takes it.
    primitive_rows: np.ndarray
    #: The first `n_tried[0]` of these are the nodes that have a model.
    tried: np.ndarray
    n_tried: np.ndarray
    #: How many of the actions are primitives.
    n_primitives: int
    planning_steps: int

    @classmethod
    def fresh(cls, experience: Experience, initial_q: float, planning_steps: int) -> Dyna:
        tables = experience.tables
        n_nodes, n_states = len(tables.state), experience.observations.n_states
        rows = np.full(experience.available.shape, NONE)
        n_primitives = len(experience.actions.primitives)
        nodes = np.flatnonzero(tables.action < n_primitives)
        rows[tables.state[nodes], tables.primitive[tables.first_move[nodes]]] = nodes
        n_rows = n_nodes + np.count_nonzero(rows == NONE)
        rows[rows == NONE] = np.arange(n_nodes, n_rows)
        return cls(
            values=np.full(n_nodes, initial_q),
            state_values=np.full(n_states, initial_q),
            model=CountedModel.fresh(int(n_rows), n_states),
            primitive_rows=rows,
            tried=np.zeros(n_nodes, np.uint32),
            n_tried=np.zeros(1, np.int64),
            n_primitives=n_primitives,
            planning_steps=planning_steps,
        )

    def choose(self, tables: OptionTables, actor: Actor, streams: np.ndarray) -> Index:
        return epsilon_greedy(self.values, tables, actor.epsilon, actor.state, streams)

    def learn(self, tables: OptionTables, actor: Actor, step: Step, streams: np.ndarray) -> None:
        row = self.primitive_rows[actor.state, tables.primitive[actor.move]]
        reached = NONE if step.terminated else step.next_state
        _take_in(self, tables, actor, row, step.reward, step.discount, step.duration, reached)
        if not (step.stopped or step.truncated):
            return
        if not step.stopped:  # To leave out the runs that are cut would favour the short ones.
            reached, _ = _imagine(self, tables, actor, step.next_node, streams)
        _take_in_run(self, tables, actor, reached)
        if step.truncated:
            _imagine_later_runs(self, tables, actor, reached, streams)
        for _ in range(self.planning_steps):
            position = np.uint32(uniform(streams, 0) * self.n_tried[0])
            _back_up(self, tables, actor, self.tried[position])

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        copy_from(arrays, values=self.values, state_values=self.state_values)
        self.model.restore(arrays, len(self.state_values))
        tried = np.flatnonzero(self.model.n_tries[: len(self.values)])
        self.tried[: len(tried)] = tried
        self.n_tried[0] = len(tried)

    def result(self, run: Run) -> DynaRun:
        model = self.model.arrays()
        return extended(run, DynaRun, values=self.values, state_values=self.state_values, **model)


@inline
def _take_in(
    rule: Dyna,
    tables: OptionTables,
    actor: Actor,
    row: Index,
    reward: float,
    discount: float,
    duration: int,
    next_state: int,
) -> None:
    is_new = rule.model.n_tries[row] == 0
    add_try(rule.model, row, reward, discount, duration, next_state)
    if row < len(rule.values):
        if is_new:
            rule.tried[rule.n_tried[0]] = row
            rule.n_tried[0] += 1
        _back_up(rule, tables, actor, np.uint32(row))


@inline
def _take_in_run(rule: Dyna, tables: OptionTables, actor: Actor, next_state: int) -> None:
    node = actor.first_node
    if tables.action[node] >= rule.n_primitives:
        reward, discount = actor.option_reward, actor.option_discount
        _take_in(rule, tables, actor, node, reward, discount, actor.option_steps, next_state)


@inline
def _back_up(rule: Dyna, tables: OptionTables, actor: Actor, node: Index) -> None:
    target = expected_return(rule.model, node, rule.state_values)
    rule.values[node] += actor.alpha * (target - rule.values[node])
    state = np.uint32(tables.state[node])
    rule.state_values[state] = best_value(rule.values, tables, state)  # type: ignore[arg-type]


@inline
def _imagine_later_runs(
    rule: Dyna, tables: OptionTables, actor: Actor, state: Index, streams: np.ndarray
) -> None:
    """Learn about options that would start where the time limit never leaves a real decision."""
    for _ in range(_DECISIONS_PAST_A_LIMIT):
        node = NONE if state == NONE else random_choice(tables, state, streams)
        if node == NONE:
            return
        begin_option(actor, node)
        state, is_known = _imagine(rule, tables, actor, node, streams)
        if is_known:
            _take_in_run(rule, tables, actor, state)


@inline
def _imagine(
    rule: Dyna, tables: OptionTables, actor: Actor, node: int, streams: np.ndarray
) -> tuple[Index, bool]:
    """Run an option to its end in the model of the primitives.

    Gives its last state, and False if it came to a step that has never been tried.
    """
    model = rule.model
    while True:
        actor.move = draw_move(tables, node, streams, 0)
        row = rule.primitive_rows[tables.state[node], tables.primitive[actor.move]]
        drawn = draw_outcome(model, row, streams)
        if drawn == NONE:
            return NONE, False
        state = np.int64(model.next_state[drawn])
        reward = model.reward_sums[row] / model.n_tries[row]
        discount = model.discount_sum[drawn] / model.count[drawn]
        outcome = Outcome(state, reward, reward, discount, 1, state == NONE, False)  # type: ignore[arg-type]
        node, stopped = follow_option(tables, actor, outcome, streams)
        if stopped:
            return state, True


class DynaRun(WholeRunValues):
    """A run of `smdp_dyna`. It has what a `ValueRun` has, and the models that it planned with.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import OptionWrapper, macro, smdp_dyna
        >>> world = gym.make("gym_options/GridWorld-v0", layout=["S...G"], gamma=0.5)
        >>> run = smdp_dyna(OptionWrapper(world, [macro([1, 1])]), steps=1000, seed=0)
        >>> run.models[4].transition.toarray()[0].round(3)
        array([0.  , 0.  , 0.25, 0.  , 0.  ])
    """

    @cached_property
    def models(self) -> tuple[OptionModel, ...]:
        """The learned model of each action, as `option_models` gives them. Untried rows are 0."""
        arrays = self.arrays
        n_tries = np.maximum(arrays["n_tries"], 1)
        goes_on = arrays["outcome_next_state"] != NONE
        rows = arrays["outcome_row"][goes_on]
        transition = matrix_of(
            arrays["outcome_discount_sum"][goes_on] / n_tries[rows],
            rows,
            arrays["outcome_next_state"][goes_on],
            (len(n_tries), self.observations.n_states),
        )
        reward = arrays["reward_sums"] / n_tries
        duration = arrays["duration_sums"] / n_tries
        return models_by_action(self, reward, duration, transition)
