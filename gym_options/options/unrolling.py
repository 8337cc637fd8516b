"""Makes the automaton of any option, by asking it about every node that it can reach."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from gym_options.introspection import tabulating
from gym_options.mdp import FiniteMDP
from gym_options.mdp.observations import Observations
from gym_options.options.automata import Automaton, from_tables, open_loop, too_large
from gym_options.options.combinators import Macro, Script, Timeout
from gym_options.options.env_actions import EnvActions
from gym_options.options.markers import info_source
from gym_options.options.option import Option
from gym_options.options.parts import is_indexable, states_where
from gym_options.options.protocol import (
    Arrival,
    BaseOption,
    Moves,
    checked_arrival,
    checked_moves,
    with_descendants,
)
from gym_options.options.starts import needs_initiation
from gym_options.validation import NoModelError

MAX_ENUMERATED_NODES = 2_000_000
MAX_MEMORIES = 100_000
# So many of a function's answers are asked for again, to catch one that keeps a count of its own.
_REPEATED_CALLS = 2000


def unroll(
    option: BaseOption,
    observations: Observations,
    n_actions: int,
    mdp: FiniteMDP | None,
    first_action: int = 0,
    action_names: Sequence[Hashable] = (),
    known: dict[BaseOption, Automaton] | None = None,
) -> Automaton:
    """Without a model, any state is taken to be able to follow any other.

    `known` keeps the automata of tabular options, so that parents can share their children's.
    """
    actions = EnvActions(Discrete(n_actions, start=first_action), action_names)
    automata = {} if known is None else known

    def automaton_of(member: BaseOption) -> Automaton:
        if member not in automata:
            automaton = None
            if isinstance(member, Option) and not member.children:
                automaton = from_tables(member, observations, first_action)
            elif isinstance(member, Option) and mdp is not None:
                # This needs SciPy, which is slow to load.
                from gym_options.options.nesting import from_children, picks_of

                if (picks := picks_of(member, observations)) is not None:
                    children = [automaton_of(child) for child in member.children]
                    automaton = from_children(member, picks, children, mdp)
            automata[member] = automaton or _by_asking(member, observations, actions, mdp)
        return automata[member]

    if option.is_tabular:
        return automaton_of(option)
    if any(isinstance(member, Script) for member in with_descendants([option])):
        raise _scripted(option)
    return _by_asking(option, observations, actions, mdp)


def _by_asking(
    option: BaseOption, observations: Observations, actions: EnvActions, mdp: FiniteMDP | None
) -> Automaton:
    search = _Search(option, observations, actions, mdp)
    guard = contextlib.nullcontext() if option.is_tabular else tabulating(option, repr(option.name))
    token = info_source.set(None)  # An option of a running env may be the one that plans.
    try:
        with guard:
            if type(option) is Macro:
                starts = states_where(option.initiation, observations)
                return open_loop(option, observations.n_states, starts, actions.numbers.start)
            return search.run()
    except RecursionError:
        raise NoModelError(f"{option.name!r} picks itself as its own child, without end") from None
    finally:
        info_source.reset(token)


class _Search:
    """Follows the option's protocol from every state where it can start."""

    def __init__(
        self,
        option: BaseOption,
        observations: Observations,
        actions: EnvActions,
        mdp: FiniteMDP | None,
    ) -> None:
        self.option = option
        self.observations = observations
        self.actions = actions
        self.mdp = mdp
        # Memory 0 is that of a start. Only a plain `Option` that remembers nothing is sure to go
        # on just as it would begin.
        self.numbers: dict[Hashable, int] = {None if type(option) is Option else object(): 0}
        #: For each (state, memory): its chance of stopping, whether it starts, how many moves.
        self.nodes: dict[tuple[int, int], list[float]] = {}
        self.moves: list[tuple[float, int, int]] = []
        self.arrivals: list[tuple[int, int, Any]] = []
        self.seen: set[tuple[int, int]] = set()
        self.spread: set[int] = set()
        self.successors: dict[tuple[int, int], list[int]] = {}
        #: What the child of a timeout has answered, by state and by the child's own memory.
        self.answers: dict[tuple[int, Any], Arrival] = {}
        self.asked: list[tuple[Callable[..., Any], int, tuple[Any, ...], Any]] = []

    def run(self) -> Automaton:
        mdp = self.mdp
        for state in self._possible_starts():
            is_live = mdp is None or not mdp.terminal[state] or mdp.initial[state]
            if is_live and self._ask(self.option.can_start, state):
                self._add(state, 0, 1.0, True, self._ask(self._begin, state))
        for state, number, memory in self.arrivals:  # The list grows.
            stop, moves = self._arrive(state, memory)
            if (state, number) in self.nodes:
                self.nodes[state, number][0] = stop
            elif stop < 1:
                self._add(state, number, stop, False, moves)
        for question in reversed(self.asked):
            self._ask_again(*question)

        state, memory = np.array(list(self.nodes), int).reshape(-1, 2).T
        stop, startable, n_moves = np.array(list(self.nodes.values()), float).reshape(-1, 3).T
        probability, primitive, next_memory = np.array(self.moves, float).reshape(-1, 3).T
        columns = probability, primitive.astype(int), next_memory.astype(int)
        return Automaton(state, memory, stop, startable != 0, n_moves.astype(int), *columns)

    def _possible_starts(self) -> Sequence[int]:
        initiation = self.option.initiation
        if needs_initiation(self.option) and is_indexable(initiation, self.observations):
            return states_where(initiation, self.observations).tolist()
        return range(self.observations.n_states)

    def _arrive(self, state: int, memory: Any) -> Arrival:
        """A timeout's child, which may be a network, is asked once and not for each count."""
        option = self.option
        if type(option) is not Timeout or memory[0] >= option.steps:
            return self._ask(self._resume, state, memory)
        taken, its_memory = memory
        if (state, its_memory) not in self.answers:
            self.answers[state, its_memory] = self._ask(self._resume, state, memory)
        stop, moves = self.answers[state, its_memory]
        return stop, tuple((chance, action, (taken + 1, own)) for chance, action, (_, own) in moves)

    def _ask(self, method: Callable[..., Any], state: int, *more: Any) -> Any:
        answer = method(self.observations.of(state), *more)
        if not self.option.is_tabular and len(self.asked) < _REPEATED_CALLS:
            self.asked.append((method, state, more, answer))
            self._ask_again(*self.asked[-1])
        return answer

    def _ask_again(
        self, method: Callable[..., Any], state: int, more: tuple[Any, ...], answer: Any
    ) -> None:
        if method(self.observations.of(state), *more) != answer:
            place = f"state {state}" if self.mdp is None else self.mdp.describe(state)
            raise NoModelError(
                f"{self.option.name!r} gives two answers in {place}, so it has no model. "
                "Return probabilities in place of drawing at random, and make its children once, "
                "outside its policy"
            )

    def _begin(self, observation: Any) -> Moves:
        return self._checked(checked_moves(self.option, self.option.begin(observation)))

    def _resume(self, observation: Any, memory: Any) -> tuple[float, Moves]:
        stop, moves = checked_arrival(self.option, self.option.resume(observation, memory))
        return stop, self._checked(moves)

    def _checked(self, moves: Moves) -> Moves:
        """The moves that can happen, each with the position of one action."""
        numbers, name = self.actions.numbers, self.option.name
        checked = []
        for probability, given, memory in moves:
            self._check_memory(memory)
            is_plain = type(given) is int and given in numbers
            for share, action in [(1.0, given)] if is_plain else self.actions.chances(given, name):
                if probability > 0:
                    checked.append((probability * share, action - numbers.start, memory))
        return tuple(checked)

    def _check_memory(self, memory: Any) -> None:
        try:
            if memory in self.numbers:
                return
        except TypeError:
            raise NoModelError(
                f"{self.option.name!r} has a memory that is not hashable, so it has no model"
            ) from None
        while isinstance(memory, tuple) and memory:
            memory = memory[-1]
        if inspect.isgenerator(memory):
            raise _scripted(self.option)

    def _add(self, state: int, number: int, stop: float, startable: bool, moves: Moves) -> None:
        self.nodes[state, number] = [stop, startable, len(moves)]
        if len(self.arrivals) > MAX_ENUMERATED_NODES:
            raise too_large(self.option, f"{MAX_ENUMERATED_NODES:,} pairs of state and memory")
        if len(self.numbers) > MAX_MEMORIES:
            raise too_large(self.option, f"{MAX_MEMORIES:,} memories")
        for probability, action, memory in moves:
            following = self.numbers.setdefault(memory, len(self.numbers))
            self.moves.append((probability, action, following))
            for successor in self._successors(state, action, following):
                if (successor, following) not in self.seen:
                    self.seen.add((successor, following))
                    self.arrivals.append((successor, following, memory))

    def _successors(self, state: int, action: int, memory: int) -> Sequence[int]:
        mdp = self.mdp
        if mdp is None:
            is_new = memory not in self.spread
            self.spread.add(memory)
            return range(self.observations.n_states if is_new else 0)
        if (state, action) not in self.successors:
            first = state * mdp.n_actions
            start, stop = mdp.offsets[first + action : first + action + 2].tolist()
            if start == stop:
                start, stop = mdp.offsets[[first, first + mdp.n_actions]].tolist()
            _, reached, _, ended = mdp.outcomes
            self.successors[state, action] = reached[start:stop][~ended[start:stop]].tolist()
        return self.successors[state, action]


def _scripted(option: BaseOption) -> NoModelError:
    return NoModelError(f"{option.name!r} runs a script, so it has no finite model")
