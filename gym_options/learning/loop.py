"""The compiled loop of acting and learning, which numba specialises for each rule."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from gym_options.compiling import INLINE_SETTINGS, Index, inline, linked_kernel, uncached
from gym_options.learning.acting import NONE, Actor, Step, best_value
from gym_options.learning.rule import Rule
from gym_options.learning.schedules import follow_schedules
from gym_options.mdp.draws import Dynamics, draw_start, draw_step
from gym_options.options.compiled_steps import draw_move, draw_stop, node_at
from gym_options.options.tables import OptionTables

#: What `advance` gives in place of an action.
NO_CHOICE = -1
EPISODE_OVER = -2
# At γ = 1, walking into a wall ties with the best move. The slightest discount breaks that tie.
_ALMOST_ONE = 1 - 1e-10
# A smaller discount counts as 0, before it becomes a subnormal number, with which sums are slow.
_TINY_DISCOUNT = 1e-200

_compiled = linked_kernel(
    "compiling.py",
    "learning/*.py",
    "mdp/draws.py",
    "options/compiled_steps.py",
    "options/tables.py",
)


class Outcome(NamedTuple):
    """What followed a primitive, or a whole run of an opaque option."""

    next_state: int
    reward: float
    undiscounted_reward: float
    discount: float
    duration: int
    terminated: bool
    truncated: bool


# numba cannot call a method of a named tuple, so these two look it up by the rule's type.
def _choose(rule: Rule, tables: OptionTables, actor: Actor, streams: np.ndarray) -> Index:
    return rule.choose(tables, actor, streams)


def _learn(rule: Rule, tables: OptionTables, actor: Actor, step: Step, streams: np.ndarray) -> None:
    rule.learn(tables, actor, step, streams)


@overload(_choose, jit_options=INLINE_SETTINGS, strict=False)
def _choose_by_type(rule: Any, tables: Any, actor: Any, streams: Any) -> Callable[..., Index]:
    return rule.instance_class.choose


@overload(_learn, jit_options=INLINE_SETTINGS, strict=False)
def _learn_by_type(
    rule: Any, tables: Any, actor: Any, step: Any, streams: Any
) -> Callable[..., None]:
    return rule.instance_class.learn


@inline
def _begin_episode(actor: Actor, state: int) -> None:
    actor.state = state
    actor.node = NONE
    actor.episode_steps = 0
    actor.episode_reward = 0.0
    actor.episode_discounted_reward = 0.0
    actor.episode_discount = 1.0


@inline
def begin_option(actor: Actor, node: int) -> None:
    actor.first_node = node
    actor.option_steps = 0
    actor.option_reward = 0.0
    actor.option_discount = 1.0


@inline
def _act(rule: Rule, tables: OptionTables, actor: Actor, streams: np.ndarray) -> Index:
    """The position of the next primitive, after a decision if no option is running."""
    if actor.node == NONE:
        follow_schedules(actor)
        actor.node = _choose(rule, tables, actor, streams)
        if actor.node == NONE:
            return NO_CHOICE
        begin_option(actor, actor.node)
    actor.move = draw_move(tables, actor.node, streams, 0)
    if actor.option_steps == 0:
        actor.first_move = actor.move
    return np.int64(tables.primitive[np.uint32(actor.move)])


@inline
def follow_option(
    tables: OptionTables, actor: Actor, outcome: Outcome, streams: np.ndarray
) -> tuple[Index, bool]:
    """Add a step to the running option's sums. Gives its next node, and whether it stops there."""
    actor.option_reward += actor.option_discount * outcome.reward
    actor.option_discount *= min(outcome.discount, _ALMOST_ONE)
    actor.option_steps += outcome.duration
    node = NONE
    if not outcome.terminated:
        node = node_at(tables, outcome.next_state, tables.next_key[np.uint32(actor.move)])
    stopped = draw_stop(tables, node, streams, 0) or tables.interrupted[np.uint32(node)]
    if not stopped and actor.option_steps >= actor.max_option_steps:
        actor.met_step_limit = True
        stopped = True
    return node, stopped


@inline
def _observe(
    rule: Rule,
    tables: OptionTables,
    actor: Actor,
    streams: np.ndarray,
    interrupt_by: np.ndarray,
    outcome: Outcome,
) -> None:
    node, stopped = follow_option(tables, actor, outcome, streams)
    if actor.interrupts and not stopped:
        stopped = interrupt_by[node] < best_value(interrupt_by, tables, outcome.next_state)
    step = Step(
        reward=outcome.reward,
        discount=min(outcome.discount, _ALMOST_ONE),
        duration=outcome.duration,
        next_state=outcome.next_state,
        terminated=outcome.terminated,
        truncated=outcome.truncated and not outcome.terminated,
        next_node=node,
        stopped=stopped,
    )
    _learn(rule, tables, actor, step, streams)
    actor.state = outcome.next_state
    actor.node = NONE if stopped else node


@inline
def _count(actor: Actor, outcome: Outcome, log: np.ndarray) -> None:
    """Add a step to the episode's sums, and log them as a row of `Episodes` if it has ended."""
    actor.steps += outcome.duration
    actor.episode_steps += outcome.duration
    actor.episode_reward += outcome.undiscounted_reward
    if actor.episode_discount > _TINY_DISCOUNT:
        actor.episode_discounted_reward += actor.episode_discount * outcome.reward
        actor.episode_discount *= outcome.discount
    if outcome.terminated or outcome.truncated:
        log[actor.n_logged, 0] = actor.steps
        log[actor.n_logged, 1] = actor.episode_steps
        log[actor.n_logged, 2] = actor.episode_reward
        log[actor.n_logged, 3] = actor.episode_discounted_reward
        log[actor.n_logged, 4] = outcome.terminated
        actor.n_logged += 1
        actor.episodes += 1
        actor.state = NONE


@_compiled
def simulate(
    rule: Rule,
    tables: OptionTables,
    record: np.ndarray,
    streams: np.ndarray,
    log: np.ndarray,
    interrupt_by: np.ndarray,
    world: Dynamics,
    gamma: float,
    time_limit: int,
    until_step: int,
    until_episode: int,
) -> bool:
    """Learn in the model. False means that a state had nothing to choose."""
    actor = record[0]
    while actor.steps < until_step and actor.episodes < until_episode:
        if actor.state == NONE:
            _begin_episode(actor, draw_start(world, streams, 0))
        action = _act(rule, tables, actor, streams)
        if action == NO_CHOICE:
            return False
        state, reward, terminated = draw_step(world, actor.state, action, streams, 0)
        truncated = actor.episode_steps + 1 >= time_limit
        outcome = Outcome(state, reward, reward, gamma, 1, terminated, truncated)
        _observe(rule, tables, actor, streams, interrupt_by, outcome)
        _count(actor, outcome, log)
    return True


@_compiled
def advance(
    rule: Rule,
    tables: OptionTables,
    record: np.ndarray,
    streams: np.ndarray,
    log: np.ndarray,
    interrupt_by: np.ndarray,
    outcome: Outcome,
    lesson: Outcome,
) -> Index:
    """Take in what a real env gave, a start or a step, and return the next action's position.

    The episode counts the `outcome`, and the rule learns from the `lesson`. They differ where a
    time limit has cut an opaque option.
    """
    actor = record[0]
    if actor.state == NONE:
        _begin_episode(actor, outcome.next_state)
    else:
        _observe(rule, tables, actor, streams, interrupt_by, lesson)
        _count(actor, outcome, log)
    return EPISODE_OVER if actor.state == NONE else _act(rule, tables, actor, streams)


class Kernels(NamedTuple):
    simulate: Callable[..., bool]
    advance: Callable[..., int]


CACHED_KERNELS = Kernels(simulate, advance)


def uncached_kernels() -> Kernels:
    """For a user's rule. On disk it would break the cache for all rules once its file was gone."""
    return Kernels(uncached(simulate), uncached(advance))


class Learner(NamedTuple):
    """The first arguments of both kernels."""

    rule: Rule
    tables: OptionTables
    #: An array of one `ACTOR`.
    record: np.ndarray
    streams: np.ndarray
    #: Room for rows of `Episodes`.
    log: np.ndarray
    #: If the actor interrupts: a value for each node. An option stops where a choice beats it.
    interrupt_by: np.ndarray
