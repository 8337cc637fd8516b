"""The option, and the protocol by which every kind of option is run and modelled.

``begin(observation)`` gives the first moves. ``resume(observation, memory)`` gives, on arrival,
the probability of stopping and the moves if it goes on. A move is ``(probability, action,
memory)``, and its memory is handed to the next `resume`. A memory of None means that the option
remembers nothing, and would move as if it began here.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gym_options.options.parts import (
    Constant,
    Membership,
    Part,
    Table,
    as_chance,
    is_mapping,
    is_sure,
    listed_choices,
)
from gym_options.validation import SUM_TOLERANCE, as_distributions, as_probability

Moves = tuple[tuple[float, Any, Any], ...]
Arrival = tuple[float, Moves]

STOP: Arrival = (1.0, ())
MAX_NESTING = 100
_DATA = (Constant, Membership, Table)


class OptionError(ValueError):
    """A part of an option gave an answer that it may not give."""


class Traits(NamedTuple):
    """None stands for "cannot tell": a part is a function, and it was shown no observations."""

    markov: bool | None
    deterministic_policy: bool | None
    deterministic_termination: bool | None


class Option:
    """A way of acting for many steps (Sutton, Precup and Singh, 1999).

    Each part is a function of the observation, a constant or, for Discrete observations, a table.

    Args:
        policy: gives an action, another `Option` or ``{choice: probability}``. As a table it has
            shape (S,) or (S, A).
        termination: gives the probability of stopping on arrival. A set holds the observations
            where it stops.
        initiation: gives whether it can start; a set holds where. By default it always can.
        name: for the window, plots and error messages.
        subgoal: where it is meant to stop, as a set or predicate. For pictures and checks only.
        model: a function of ``(mdp, gamma)`` that gives the `OptionModel` for planners to use.
    """

    name: str
    policy: Part
    termination: Part
    initiation: Part
    subgoal: Part | None
    model: Any
    children: tuple[Option, ...]
    depth: int
    #: Whether it holds no function or script, at any depth.
    is_data: bool

    def __init__(
        self,
        policy: Any,
        termination: Any,
        initiation: Any = None,
        name: str | None = None,
        *,
        subgoal: Any = None,
        model: Any = None,
    ) -> None:
        name = str(name) if name is not None else _name_of(policy)
        policy = _as_policy(f"the policy of {name!r}", policy)
        children = tuple(x for x in listed_choices(policy) if isinstance(x, Option))
        termination = as_chance(f"the termination of {name!r}", termination)
        self._define(name, initiation, subgoal, model, children)
        is_data = self.is_data and isinstance(policy, _DATA) and isinstance(termination, _DATA)
        vars(self).update(policy=policy, termination=termination, is_data=is_data)

    def _define(
        self, name: str, initiation: Any, subgoal: Any, model: Any, children: tuple[Option, ...]
    ) -> None:
        depth = 1 + max((child.depth for child in children), default=0)
        if depth > MAX_NESTING:
            raise ValueError(f"options can be nested at most {MAX_NESTING} deep")
        label = f"the initiation of {name!r}"
        initiation = as_chance(label, True if initiation is None else initiation)
        if is_sure(initiation) is False:
            raise ValueError(f"{label} must be true or false, not a probability")
        vars(self).update(
            name=name,
            initiation=initiation,
            subgoal=None if subgoal is None else as_chance(f"the subgoal of {name!r}", subgoal),
            model=model,
            children=children,
            depth=depth,
            is_data=all(child.is_data for child in children) and isinstance(initiation, _DATA),
        )

    def can_start(self, observation: Any) -> bool:
        if not self.initiation(observation):
            return False
        if self.starts_by_initiation_alone:
            return True
        choice = self.policy(observation)
        if type(choice) is int:
            return True
        choices = [x for x, p in choice.items() if p != 0] if is_mapping(choice) else [choice]
        return not choices or any(
            not isinstance(x, Option) or x.can_start(observation) for x in choices
        )

    @cached_property
    def starts_by_initiation_alone(self) -> bool:
        """False if it may pick a child, since a parent starts only where one of those can."""
        return not self.children and (
            isinstance(self.policy, (Table, Constant)) or hasattr(self.policy, "gives_primitives")
        )

    def begin(self, observation: Any) -> Moves:
        choice = self.policy(observation)
        if type(choice) is int or not (isinstance(choice, Option) or is_mapping(choice)):
            return ((1.0, choice, None),)
        moves: list[tuple[float, Any, Any]] = []
        total = 0.0
        for pick, weight in self._weights(choice, observation):
            if not isinstance(pick, Option):
                moves.append((weight, pick, None))
            elif pick.can_start(observation):
                moves += tagged(pick.begin(observation), pick, weight)
            else:
                continue
            total += weight
        return tuple((weight / total, action, memory) for weight, action, memory in moves)

    def resume(self, observation: Any, memory: Any) -> Arrival:
        if memory is not None:
            child, its_memory = memory
            stop, moves = child.resume(observation, its_memory)
            moves = tagged(moves, child)
            return hand_over(stop, moves, self.resume(observation, None)) if stop else (0.0, moves)
        stop = self.termination(observation)
        if type(stop) not in (bool, float) or not 0 <= stop <= 1:
            stop = self._probability("termination", stop, observation)
        moves = self.begin(observation) if stop < 1 else ()
        return (float(stop), moves) if moves else STOP

    def _weights(self, choice: Any, observation: Any) -> list[tuple[Any, float]]:
        if isinstance(choice, Option):
            return [(choice, 1.0)]
        weights = [(x, self._probability("policy", p, observation)) for x, p in choice.items()]
        total = sum(weight for _, weight in weights)
        if abs(total - 1) > SUM_TOLERANCE:
            raise OptionError(
                f"the policy of {self.name!r} sums to {total:.7g}, not 1, at {observation!r}"
            )
        return [(pick, weight) for pick, weight in weights if weight > 0]

    def _probability(self, part: str, value: Any, observation: Any) -> float:
        if type(value) is float and 0 <= value <= 1:
            return value
        try:
            return as_probability("a probability", value)
        except ValueError as error:
            raise OptionError(f"the {part} of {self.name!r} at {observation!r}: {error}") from None

    def traits(self, observations: Iterable[Any] | None = None) -> Traits:
        """Whether it is Markov and deterministic. Functions are judged on `observations`."""
        choices: list[Any] | None = None
        sure_stop = is_sure(self.termination)
        if observations is not None:
            observations = list(observations)
            stops = [self.termination(x) for x in observations]
            sure_stop = all(stop in (0, 1) for stop in stops)
            pairs = zip(observations, stops, strict=True)
            choices = [self.policy(x) for x, stop in pairs if stop < 1 or self.initiation(x)]
        elif isinstance(self.policy, Table):
            sure = self.policy.values.ndim == 1 or is_sure(self.policy)
            choices = [*self.policy.menu] if sure else [{0: 0.5, 1: 0.5}]
        elif isinstance(self.policy, Constant):
            choices = [self.policy.value]
        if choices is None:
            return Traits(None, None, sure_stop)
        picks = [[x for x in c if c[x] > 0] if is_mapping(c) else [c] for c in choices]
        children = {x for options in picks for x in options if isinstance(x, Option)}
        own = Traits(not children, all(len(options) == 1 for options in picks), sure_stop)
        return combined_traits(own, children, observations)

    @property
    def is_markov(self) -> bool | None:
        return self.traits().markov

    @property
    def has_deterministic_policy(self) -> bool | None:
        return self.traits().deterministic_policy

    @property
    def has_deterministic_termination(self) -> bool | None:
        return self.traits().deterministic_termination

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"options are immutable, so {name!r} cannot be set")

    def __deepcopy__(self, memo: dict[int, Any]) -> Option:
        return self

    def __repr__(self) -> str:
        return f"Option({self.name!r})"


def tagged(moves: Moves, tag: Any, weight: float = 1.0) -> Moves:
    """A child's moves as its parent's, which remembers `tag` beside the child's own memory."""
    return tuple([(weight * chance, action, (tag, memory)) for chance, action, memory in moves])


def hand_over(child_stop: float, child_moves: Moves, afterwards: Arrival) -> Arrival:
    """A parent's arrival, from its child's and from what the parent does if the child stops."""
    if child_stop == 1:
        return afterwards
    stop = child_stop * afterwards[0]
    shares = ((1 - child_stop, child_moves), (child_stop - stop, afterwards[1]))
    return stop, tuple(
        (share * chance / (1 - stop), action, memory)
        for share, moves in shares
        for chance, action, memory in moves
    )


def combined_traits(own: Traits, children: Iterable[Option], observations: Any) -> Traits:
    columns = zip(own, *(child.traits(observations) for child in set(children)), strict=True)
    return Traits(*(False if False in x else None if None in x else True for x in columns))


def family_of(options: Iterable[Option]) -> list[Option]:
    """The options and all that are listed inside them, each once, children before parents."""
    found = list({id(option): option for option in options}.values())
    seen = set(map(id, found))
    for option in found:
        for child in option.children:
            if id(child) not in seen:
                seen.add(id(child))
                found.append(child)
    return sorted(found, key=lambda option: option.depth)


def _name_of(policy: Any) -> str:
    name = getattr(policy, "__name__", "")
    return name if name.isidentifier() else "option"


def _as_policy(name: str, policy: Any) -> Part:
    if callable(policy):
        return policy
    if isinstance(policy, Mapping):
        if len(policy) > 1 and all(isinstance(x, (int, np.integer)) for x in policy.values()):
            raise ValueError(
                f"{name} as a dict is {{choice: probability}}; give {{state: action}} as an array"
            )
        as_distributions(name, list(policy.values()))
        return Constant(dict(policy))
    if isinstance(policy, Option) or np.ndim(policy) == 0:
        return Constant(policy.item() if isinstance(policy, (np.generic, np.ndarray)) else policy)
    table = np.array(policy)
    if table.ndim == 2:
        return Table(as_distributions(name, table))
    if table.ndim == 1 and table.dtype == object:
        menu = {choice: position for position, choice in enumerate(dict.fromkeys(table))}
        return Table([menu[choice] for choice in table], menu=tuple(menu))
    if table.ndim != 1 or table.dtype.kind not in "iuf" or not np.all(table % 1 == 0):
        raise ValueError(f"{name} as a table must hold (S,) actions or (S, A) probabilities")
    return Table(table.astype(np.int64))
