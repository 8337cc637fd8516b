"""The protocol by which every kind of option is run and modelled."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gym_options.displays import SummaryTable
from gym_options.mdp import FiniteMDP
from gym_options.options.in_words import place_in_words
from gym_options.options.parts import Part, PartLike, as_chance, is_sure
from gym_options.validation import SUM_TOLERANCE, OptionError

#: Each move is ``(probability, action, memory)``.
Moves = tuple[tuple[float, Any, Any], ...]
#: The probability of stopping, and the moves if the option goes on.
Arrival = tuple[float, Moves]
#: Gives an `OptionModel` for a model and a γ.
ModelFunction = Callable[[FiniteMDP, float], Any]

STOP: Arrival = (1.0, ())
MAX_NESTING = 100


class Traits(NamedTuple):
    """None stands for "cannot tell": a part is a function, and it was shown no observations."""

    markov: bool | None
    deterministic_policy: bool | None
    deterministic_termination: bool | None


class BaseOption(ABC):
    """What every kind of option is. Derive from it to make a kind of your own.

    A kind defines `begin` and `resume`, which give probabilities over *moves*. A move is
    ``(probability, action, memory)``: the wrapper draws one, takes the action, and hands the
    memory to the next `resume`. The planners follow every move, so an option whose memories are
    hashable and finitely many is planned with exactly.

    One option serves many envs at once. So all that changes during a run belongs in the memory,
    and an attribute can be set only once.

    Args:
        initiation: where it can start, as a predicate, a set or an (S,) array. By default it
            always can.
        name: for the window, plots and error messages. By default the name of the class.
        subgoal: where it is meant to stop, as a set or predicate. For pictures and checks only.
        model: a function of ``(mdp, gamma)`` that gives the `OptionModel` for planners to use.
        children: the options that it runs inside itself, so that they are checked against the env.

    Raises:
        ValueError: if `initiation` is a probability, or options nest more than 100 deep.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import BaseOption, OptionWrapper, solve
        >>> class UntilBlocked(BaseOption):
        ...     def begin(self, state):
        ...         return ((1.0, 1, state),)  # Go right, and remember from where.
        ...     def resume(self, state, before):
        ...         return (1.0, ()) if state == before else (0.0, self.begin(state))
        >>> world = gym.make("gym_options/GridWorld-v0", layout=["S..G"], gamma=0.5)
        >>> solve(OptionWrapper(world, [UntilBlocked()], primitives=False)).start_value
        0.25
    """

    #: The name of the `OptionFamily` that made the option, if one did.
    family_name: str | None = None

    def __init__(
        self,
        initiation: PartLike | None = None,
        name: str | None = None,
        *,
        subgoal: PartLike | None = None,
        model: ModelFunction | None = None,
        children: Iterable[BaseOption] = (),
    ) -> None:
        self.name = name = type(self).__name__ if name is None else str(name)
        self.children = tuple(children)
        self.depth: int = 1 + max((child.depth for child in self.children), default=0)
        if self.depth > MAX_NESTING:
            raise ValueError(f"options can be nested at most {MAX_NESTING} deep")
        label = f"the initiation of {name!r}"
        self.initiation = as_chance(label, True if initiation is None else initiation)
        if is_sure(self.initiation) is False:
            raise ValueError(f"{label} must be true or false, not a probability")
        self.subgoal: Part | None = (
            None if subgoal is None else as_chance(f"the subgoal of {name!r}", subgoal)
        )
        self.model = model

    def can_start(self, observation: Any) -> bool:
        """Whether the observation is in the initiation set."""
        return bool(self.initiation(observation))

    @abstractmethod
    def begin(self, observation: Any) -> Moves:
        """The first moves, at an observation where the option can start."""

    @abstractmethod
    def resume(self, observation: Any, memory: Any) -> Arrival:
        """On arrival at an observation: the probability of stopping, and the moves if not."""

    @cached_property
    def starts_by_initiation_alone(self) -> bool:
        """Whether `can_start` is just `initiation`, so that a mask need ask nothing else."""
        return type(self).can_start is BaseOption.can_start

    @cached_property
    def is_tabular(self) -> bool:
        """Whether it is made of tables, sets and constants alone, so that it can never change.

        Only such an option is cached, saved, or compiled by a call that did not ask for a model.
        """
        return False

    def traits(self, observations: Iterable[Any] | None = None) -> Traits:
        """Whether it is Markov and deterministic. Functions are judged on `observations`."""
        return Traits(None, None, None)

    @property
    def is_markov(self) -> bool | None:
        """Whether it acts and stops by the observation alone. None if that is not known."""
        return self.traits().markov

    @property
    def has_deterministic_policy(self) -> bool | None:
        """Whether it never draws an action. None if that is not known."""
        return self.traits().deterministic_policy

    @property
    def has_deterministic_termination(self) -> bool | None:
        """Whether it never draws whether to stop. None if that is not known."""
        return self.traits().deterministic_termination

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self):
            raise AttributeError(
                f"options are immutable, so {name!r} cannot be set again: keep what changes "
                "during a run in the memory of its moves"
            )
        super().__setattr__(name, value)

    def __deepcopy__(self, memo: dict[int, Any]) -> BaseOption:
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def _repr_html_(self) -> str:
        return SummaryTable(repr(self), ("part", "is"), self._in_words().items())._repr_html_()

    def _in_words(self) -> dict[str, str]:
        """The rows of the option's display."""
        is_own_test = type(self).can_start is not BaseOption.can_start and not self.children
        rows = {"initiation set": "a function" if is_own_test else place_in_words(self.initiation)}
        if self.children:
            rows["runs"] = ", ".join(child.name for child in self.children)
        if self.subgoal is not None:
            rows["subgoal"] = place_in_words(self.subgoal)
        return rows


def checked_moves(option: BaseOption, moves: Moves) -> Moves:
    """The moves of a user's own kind of option, if they have the protocol's form."""
    try:
        total = sum([abs(probability) for probability, _, _ in moves])
    except (TypeError, ValueError):
        raise OptionError(
            f"{option.name!r} gives {moves!r}, which is no tuple of (probability, action, memory)"
        ) from None
    if not abs(total - 1) <= SUM_TOLERANCE:
        raise OptionError(f"the moves of {option.name!r} sum to {total:.7g}, not 1")
    return moves


def checked_arrival(option: BaseOption, arrival: Arrival) -> Arrival:
    is_pair = isinstance(arrival, tuple) and len(arrival) == 2
    if not (is_pair and isinstance(arrival[0], (Real, np.bool_)) and 0 <= arrival[0] <= 1):
        raise OptionError(
            f"{option.name!r} resumes with {arrival!r}, not (probability of stopping, moves)"
        )
    stop, moves = arrival
    return (stop, checked_moves(option, moves)) if stop < 1 else STOP


def tagged(moves: Moves, tag: object, weight: float = 1.0) -> Moves:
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


def combined_traits(
    own: Traits, children: Iterable[BaseOption], observations: list[Any] | None
) -> Traits:
    columns = zip(own, *(child.traits(observations) for child in set(children)), strict=True)
    return Traits(*(False if False in x else None if None in x else True for x in columns))


def with_descendants(options: Iterable[BaseOption]) -> list[BaseOption]:
    """The options and all that are listed inside them, each once, children before parents."""
    found = list({id(option): option for option in options}.values())
    seen = set(map(id, found))
    for option in found:  # The list grows.
        if "children" not in vars(option):
            raise ValueError(f"{type(option).__name__}.__init__ must call super().__init__()")
        for child in option.children:
            if id(child) not in seen:
                seen.add(id(child))
                found.append(child)
    return sorted(found, key=lambda option: option.depth)
