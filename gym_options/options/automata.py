"""One option unrolled over a finite world into nodes: the (state, memory) pairs where it acts."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gym_options.mdp import FiniteMDP
from gym_options.mdp.observations import Observations
from gym_options.options.combinators import Macro, Script
from gym_options.options.fitting import check_actions
from gym_options.options.option import Moves, Option, family_of
from gym_options.options.parts import is_data, states_where
from gym_options.validation import NoModelError

MAX_NODES = 20_000_000
MAX_ENUMERATED_NODES = 2_000_000
MAX_MEMORIES = 100_000
#: The memory of a move after which the option is sure to stop.
SURE_STOP = -1
_REPEATED_CALLS = 2000


class Automaton(NamedTuple):
    """The first five arrays have an entry for each node, the others for each move in order.

    Memories are numbered, and 0 is none. An arrival for which there is no node stops the option.
    """

    state: np.ndarray
    memory: np.ndarray
    stop: np.ndarray
    startable: np.ndarray
    n_moves: np.ndarray
    probability: np.ndarray
    primitive: np.ndarray
    next_memory: np.ndarray


def unroll(
    option: Option, observations: Observations, n_actions: int, mdp: FiniteMDP | None
) -> Automaton:
    """Without a model, any state is taken to be able to follow any other."""
    if any(isinstance(member, Script) for member in family_of([option])):
        raise _scripted(option)
    if isinstance(option, Macro):
        starts = states_where(option.initiation, observations)
        return open_loop(option, observations.n_states, starts)
    if option.is_data and not option.children:
        parts = option.policy, option.termination, option.initiation
        if all(is_data(part, observations) for part in parts):
            return _from_tables(option, observations)
    try:
        return _Search(option, observations, n_actions, mdp).run()
    except RecursionError:
        raise NoModelError(f"{option.name!r} picks itself as its own child, without end") from None


def open_loop(option: Macro, n_states: int, starts: np.ndarray) -> Automaton:
    """A macro does the same in every state. A primitive is a macro of one action."""
    length = len(option.actions)
    if length > 1 and length * n_states > MAX_NODES:
        raise _too_large(option, f"{MAX_NODES:,} pairs of state and memory")
    taken = np.repeat(np.arange(length, dtype=np.int32), n_states)
    startable = np.zeros(len(taken), bool)
    startable[starts] = True
    return Automaton(
        state=np.tile(np.arange(n_states, dtype=np.int32), length),
        memory=taken,
        stop=(taken == 0).astype(float),
        startable=startable,
        n_moves=np.ones(len(taken), np.int32),
        probability=np.ones(len(taken)),
        primitive=np.array(option.actions, np.int32)[taken],
        next_memory=np.where(taken + 1 < length, taken + 1, SURE_STOP),
    )


def _from_tables(option: Any, observations: Observations) -> Automaton:
    starts = states_where(option.initiation, observations)
    running = states_where(option.termination, observations, below_one=True)
    states = starts if np.array_equal(starts, running) else np.union1d(starts, running)
    policy = option.policy.at(states)
    if policy.ndim == 1:
        n_moves, primitive, probability = np.ones(len(states), int), policy, np.ones(len(states))
    else:
        n_moves, primitive = (policy > 0).sum(axis=1), np.nonzero(policy)[1]
        probability = policy[policy > 0]
    return Automaton(
        state=states,
        memory=np.zeros(len(states), np.int32),
        stop=option.termination.at(states).astype(float),
        startable=option.initiation.at(states) != 0,
        n_moves=n_moves,
        probability=probability,
        primitive=primitive,
        next_memory=np.zeros(len(primitive), np.int32),
    )


class _Search:
    """Enumerate an option through its protocol, from every state where it can start."""

    def __init__(
        self, option: Option, observations: Observations, n_actions: int, mdp: FiniteMDP | None
    ) -> None:
        self.option, self.observations, self.mdp = option, observations, mdp
        self.n_actions = n_actions
        self.numbers: dict[Hashable, int] = {None: 0}
        self.nodes: dict[tuple[int, int], list[Any]] = {}
        self.moves: list[tuple[float, int, int]] = []
        self.arrivals: list[tuple[int, int, Any]] = []
        self.seen: set[tuple[int, int]] = set()
        self.spread: set[int] = set()
        self.successors: dict[tuple[int, int], list[int]] = {}

    def run(self) -> Automaton:
        option, observe = self.option, self.observations.of
        repeats = 0 if option.is_data else _REPEATED_CALLS
        for state in range(self.observations.n_states):
            is_live = self.mdp is None or not self.mdp.terminal[state] or self.mdp.initial[state]
            if is_live and option.can_start(observe(state)):
                moves = option.begin(observe(state))
                self._add(state, 0, 1.0, True, moves)
                if len(self.nodes) <= repeats:
                    self._check_repeats(state, moves, option.begin(observe(state)))
        for count, (state, number, memory) in enumerate(self.arrivals):  # The list grows.
            stop, moves = option.resume(observe(state), memory)
            if count < repeats:
                again = option.resume(observe(state), memory)
                self._check_repeats(state, (stop, moves), again)
            if (state, number) in self.nodes:
                self.nodes[state, number][0] = stop
            elif stop < 1:
                self._add(state, number, stop, False, moves)
        return self._automaton()

    def _automaton(self) -> Automaton:
        state, memory = np.array(list(self.nodes), int).reshape(-1, 2).T
        stop, startable, n_moves = np.array(list(self.nodes.values()), float).reshape(-1, 3).T
        probability, primitive, next_memory = np.array(self.moves, float).reshape(-1, 3).T
        moves = probability, primitive.astype(int), next_memory.astype(int)
        return Automaton(state, memory, stop, startable != 0, n_moves.astype(int), *moves)

    def _add(self, state: int, number: int, stop: float, startable: bool, moves: Moves) -> None:
        self.nodes[state, number] = [stop, startable, len(moves)]
        if len(self.arrivals) > MAX_ENUMERATED_NODES:
            raise _too_large(self.option, f"{MAX_ENUMERATED_NODES:,} pairs of state and memory")
        for probability, action, memory in moves:
            if type(action) is not int or not 0 <= action < self.n_actions:
                check_actions(self.option, [action], self.n_actions)
            following = self.numbers.get(memory)
            if following is None:
                following = self._number(memory)
            self.moves.append((probability, int(action), following))
            for successor in self._successors(state, int(action), following):
                if (successor, following) not in self.seen:
                    self.seen.add((successor, following))
                    self.arrivals.append((successor, following, memory))

    def _number(self, memory: Any) -> int:
        innermost = memory
        while isinstance(innermost, tuple):
            innermost = innermost[-1]
        if inspect.isgenerator(innermost):
            raise _scripted(self.option)
        if len(self.numbers) > MAX_MEMORIES:
            raise _too_large(self.option, f"{MAX_MEMORIES:,} memories")
        return self.numbers.setdefault(memory, len(self.numbers))

    def _successors(self, state: int, action: int, memory: int) -> Sequence[int]:
        mdp = self.mdp
        if mdp is None:
            is_new = memory not in self.spread
            self.spread.add(memory)
            return range(self.observations.n_states * is_new)
        if (state, action) not in self.successors:
            first = state * mdp.n_actions
            start, stop = mdp.offsets[first + action : first + action + 2].tolist()
            if start == stop:
                start, stop = mdp.offsets[[first, first + mdp.n_actions]].tolist()
            _, reached, _, ended = mdp.outcomes
            self.successors[state, action] = reached[start:stop][~ended[start:stop]].tolist()
        return self.successors[state, action]

    def _check_repeats(self, state: int, first: Any, second: Any) -> None:
        if first != second:
            raise NoModelError(
                f"{self.option.name!r} gives two answers in state {state}, so it has no model. "
                "Return probabilities in place of drawing at random, and make its children once, "
                "outside its policy"
            )


def _scripted(option: Option) -> NoModelError:
    return NoModelError(f"{option.name!r} runs a script, so it has no finite model")


def _too_large(option: Option, limit: str) -> NoModelError:
    return NoModelError(f"{option.name!r} has no model within the limit of {limit}")
