"""Makes a user's update function into a rule for the compiled loop."""

from __future__ import annotations

import inspect
import itertools
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import NamedTuple

import joblib
import numba
import numpy as np

from gym_options.compiling import Index, inline, specialised
from gym_options.introspection.reach import names_in
from gym_options.learning.acting import Actor, Step, epsilon_greedy
from gym_options.learning.experience import Experience, ModelExperience
from gym_options.learning.loop import Kernels, Outcome, follow_option, uncached_kernels
from gym_options.learning.rule import Rule, copy_from
from gym_options.learning.runs import Run, WholeRunValues, extended
from gym_options.mdp.draws import Dynamics, draw_step, uniform
from gym_options.options.compiled_steps import draw_move, nodes_of
from gym_options.options.tables import OptionTables

MAX_TABLE_CELLS = 200_000_000
_TABLE_PREFIX = "table_"

_compiling = threading.Lock()
_numbers = itertools.count()


class Decision(NamedTuple):
    """One decision and what followed it, as `learn_with_rule` hands it to an update rule.

    Attributes:
        state, action: the row and the column of the tables where the decision was made.
        reward: r₁ + γr₂ + … + γᵏ⁻¹rₖ, for an action that lasted k steps.
        discount: γᵏ, or 0 if the episode has terminated.
        duration: k.
        next_state: the row of the next decision.
        next_actions: the columns that are available there. It is empty if the episode has
            terminated.
        alpha, epsilon: the step size and the exploration rate, as their schedules now have them.
        draw: a uniform random number in [0, 1), which follows the learner's seed.

    Examples:
        >>> import numpy as np
        >>> from gym_options import Decision
        >>> def average_reward(step, q):
        ...     error = step.reward - q[step.state, step.action]
        ...     q[step.state, step.action] += step.alpha * error
        >>> q = np.zeros((1, 1))
        >>> average_reward(Decision(0, 0, 4.0, 0.9, 1, 0, np.array([0]), 0.5, 0.1, 0.3), q)
        >>> q
        array([[2.]])
    """

    state: int
    action: int
    reward: float
    discount: float
    duration: int
    next_state: int
    next_actions: np.ndarray
    alpha: float
    epsilon: float
    draw: float


class UserRule(NamedTuple):
    """The arrays and `choose`. A subclass for each function adds the rest of a `Rule`."""

    #: The function's (S, A) tables. Choices are ε-greedy in the first.
    dense: tuple[np.ndarray, ...]
    #: Room for the first table's value of each node, and for a decision's `next_actions`.
    values: np.ndarray
    next_actions: np.ndarray
    #: The model, in which a run that a time limit cuts is finished. None if the env is stepped.
    world: Dynamics | None

    def choose(self, tables: OptionTables, actor: Actor, streams: np.ndarray) -> Index:
        first, last = nodes_of(tables, actor.state)
        for node in range(first, last):
            self.values[node] = self.dense[0][actor.state, tables.action[node]]
        return epsilon_greedy(self.values, tables, actor.epsilon, actor.state, streams)


@inline
def _finish_run(
    world: Dynamics | None, tables: OptionTables, actor: Actor, step: Step, streams: np.ndarray
) -> tuple[Index, bool]:
    """The state where the run ends, and whether the episode terminates there."""
    state, terminated = step.next_state, step.terminated
    if world is not None:
        node, stopped = step.next_node, step.stopped
        while not stopped:
            actor.move = draw_move(tables, node, streams, 0)
            action = tables.primitive[actor.move]
            state, reward, terminated = draw_step(world, state, action, streams, 0)
            outcome = Outcome(state, reward, reward, step.discount, 1, terminated, False)
            node, stopped = follow_option(tables, actor, outcome, streams)
    return state, terminated


@inline
def _decision(
    rule: UserRule, tables: OptionTables, actor: Actor, step: Step, streams: np.ndarray
) -> Decision:
    next_state, terminated = _finish_run(rule.world, tables, actor, step, streams)
    n_available = 0
    if not terminated:
        first, last = nodes_of(tables, next_state)
        for node in range(first, last):
            if tables.startable[node]:
                rule.next_actions[n_available] = tables.action[node]
                n_available += 1
    return Decision(
        state=np.int64(tables.state[actor.first_node]),  # type: ignore[arg-type]
        action=np.int64(tables.action[actor.first_node]),  # type: ignore[arg-type]
        reward=actor.option_reward,
        discount=0.0 if terminated else actor.option_discount,
        duration=actor.option_steps,
        next_state=next_state,
        next_actions=rule.next_actions[:n_available],
        alpha=actor.alpha,
        epsilon=actor.epsilon,
        draw=uniform(streams, 0),
    )


@dataclass(frozen=True)
class UserFunction:
    """An update function. Two are equal if they would compile to the same code."""

    function: FunctionType = field(compare=False)
    #: The function's bytecode and literals, without its place in a file.
    code: CodeType
    constants: Hashable

    @classmethod
    def of(cls, given: Callable[..., None]) -> UserFunction:
        function = given.py_func if numba.extending.is_jitted(given) else given  # type: ignore[attr-defined]
        if not isinstance(function, FunctionType):
            raise ValueError(f"rule must be a plain function, not {given!r}")
        parameters = inspect.signature(function).parameters.values()
        is_plain = all(
            x.kind <= x.POSITIONAL_OR_KEYWORD and x.default is x.empty for x in parameters
        )
        if len(parameters) < 2 or not is_plain:
            raise ValueError(
                f"rule must take a decision and one or more tables, with no defaults, as in "
                f"(step, q), not {inspect.signature(function)}"
            )
        return cls(function, function.__code__.replace(co_firstlineno=1), _constants_of(function))

    @property
    def table_names(self) -> tuple[str, ...]:
        return self.code.co_varnames[1 : self.code.co_argcount]

    def rule_for(self, experience: Experience, initial_q: float) -> tuple[Rule[RuleRun], Kernels]:
        tables = experience.tables
        shape = experience.observations.n_states, tables.n_actions
        if shape[0] * shape[1] * len(self.table_names) > MAX_TABLE_CELLS:
            raise ValueError(
                f"the tables would need more than the limit of {MAX_TABLE_CELLS:,} numbers"
            )
        with _compiling:
            kind, kernels = _compiled(self)
        dense = tuple(np.zeros(shape) for _ in self.table_names)
        dense[0][:] = initial_q
        world = experience.dynamics if isinstance(experience, ModelExperience) else None
        next_actions = np.zeros(tables.n_actions, np.int64)
        return kind(dense, np.zeros(len(tables.state)), next_actions, world), kernels


def _constants_of(function: FunctionType) -> Hashable:
    """The globals and closed-over values that numba freezes, so that a change to one is seen."""
    names = sorted(names_in(function.__code__)[0])
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    values += [function.__globals__.get(name) for name in names]
    modules = [value for value in values if isinstance(value, ModuleType)]
    values += [vars(module).get(name) for module in modules for name in names]
    return tuple(
        value if callable(value) or isinstance(value, ModuleType) else joblib.hash(value)
        for value in values
    )


@lru_cache(maxsize=16)
def _compiled(user: UserFunction) -> tuple[Callable[..., Rule[RuleRun]], Kernels]:
    # Unlike our own steps, it may allocate, and a wrong index raises.
    update = numba.njit(boundscheck=True, _nrt=True)(user.function)
    example = Decision(0, 0, 0.0, 0.0, 0, 0, np.zeros(1, np.int64), 0.0, 0.0, 0.0)
    try:
        specialised(update, example, *(np.zeros((1, 1)) for _ in user.table_names))
    except numba.NumbaError as error:
        raise ValueError(
            f"numba cannot compile the rule {user.function.__name__!r}. It can use numbers, loops, "
            f"NumPy and other functions that have @numba.njit.\n{error}"
        ) from None
    names = [_TABLE_PREFIX + name for name in user.table_names]

    class Compiled(UserRule):
        def learn(
            self, tables: OptionTables, actor: Actor, step: Step, streams: np.ndarray
        ) -> None:
            if step.stopped or step.truncated:
                update(_decision(self, tables, actor, step, streams), *self.dense)

        def restore(self, arrays: dict[str, np.ndarray]) -> None:
            copy_from(arrays, **dict(zip(names, self.dense, strict=True)))

        def result(self, run: Run) -> RuleRun:
            values = self.dense[0][run.arrays["state"], run.arrays["action"]]
            dense = dict(zip(names, self.dense, strict=True))
            return extended(run, RuleRun, values=values, **dense)

    # numba tells named tuples apart by their names.
    Compiled.__name__ = f"UserRule{next(_numbers)}"
    return Compiled, uncached_kernels()


class RuleRun(WholeRunValues):
    """A run of `learn_with_rule`. Its `q`, `policy` and `predict` read the rule's first table.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import learn_with_rule
        >>> def count(step, q, visits):
        ...     visits[step.state, step.action] += 1
        >>> env = gym.make("gym_options/GridWorld-v0", layout=["S..G"])
        >>> list(learn_with_rule(env, count, steps=100).tables)
        ['q', 'visits']
    """

    @cached_property
    def tables(self) -> dict[str, np.ndarray]:
        """The rule's (S, A) tables, by the names of its parameters."""
        return {
            name.removeprefix(_TABLE_PREFIX): array
            for name, array in self.arrays.items()
            if name.startswith(_TABLE_PREFIX)
        }
