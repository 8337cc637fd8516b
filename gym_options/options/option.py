"""The option of Sutton, Precup and Singh (1999): a policy, a termination and an initiation set."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from gym_options.options.in_words import place_in_words, policy_in_words
from gym_options.options.markers import MarkedFunction, gives_only_primitives, marked
from gym_options.options.parts import (
    Constant,
    Part,
    PartLike,
    Table,
    as_chance,
    is_mapping,
    is_sure,
    is_tabular,
    listed_choices,
)
from gym_options.options.protocol import (
    STOP,
    Arrival,
    BaseOption,
    ModelFunction,
    Moves,
    Traits,
    combined_traits,
    hand_over,
    tagged,
)
from gym_options.validation import SUM_TOLERANCE, OptionError, as_distributions, as_probability

PolicyLike = PartLike | BaseOption | Mapping[Any, float]
# These skip the general check of a number, which takes longer than a step of a simple env.
_USUAL_NUMBERS = frozenset({float, int, np.bool_, np.float32, np.float64})


class Option(BaseOption):
    """A way of acting for many steps (Sutton, Precup and Singh, 1999).

    An option has an initiation set, a policy and a termination. Each of these parts is a function
    of the observation, a constant or, if the observations are `Discrete`, a table.

    To act at random, return probabilities and let the wrapper draw. A function that draws by
    itself, or that reads the env, still runs, but the option then has no exact model.

    The policy can also choose other options, its *children*. It draws among the children that can
    start. If none can, the option stops, or cannot start itself. It tests its own termination only
    when a child ends. An option without children is Markov.

    `is_markov`, `has_deterministic_policy` and `has_deterministic_termination` are None if they
    depend on a function. Call `traits` with some observations to judge the function on those.

    Args:
        policy: gives one of the env's actions, another option or ``{choice: probability}``. As a
            table it holds (S,) actions, or (S, A) probabilities with a column for each action.
        termination: gives the probability of stopping on arrival. A set holds the observations
            where the option stops.
        initiation: gives whether the option can start. A set holds where. By default it always can.
        name: for the window, plots and error messages.
        subgoal: where it is meant to stop, as a set or predicate. For pictures and checks only.
        model: a function of ``(mdp, gamma)`` that gives the `OptionModel` for planners to use.

    Raises:
        ValueError: if a table or constant is not of its part's form.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import Option, OptionWrapper
        >>> go_right = Option(policy=1, termination={3}, initiation=lambda state: state < 3)
        >>> env = OptionWrapper(gym.make("gym_options/GridWorld-v0"), [go_right])
        >>> _ = env.reset()
        >>> state, reward, terminated, truncated, info = env.step(4)
        >>> state, info["steps"]
        (3, 3)
    """

    def __init__(
        self,
        policy: PolicyLike,
        termination: PartLike,
        initiation: PartLike | None = None,
        name: str | None = None,
        *,
        subgoal: PartLike | None = None,
        model: ModelFunction | None = None,
    ) -> None:
        name = name_of(policy) if name is None else str(name)
        self.policy = as_policy(f"the policy of {name!r}", policy)
        self.termination = as_chance(f"the termination of {name!r}", termination)
        children = [x for x in listed_choices(self.policy) if isinstance(x, BaseOption)]
        super().__init__(initiation, name, subgoal=subgoal, model=model, children=children)

    @cached_property
    def is_tabular(self) -> bool:
        return (
            type(self) is Option
            and all(map(is_tabular, (self.policy, self.termination, self.initiation)))
            and all(child.is_tabular for child in self.children)
        )

    @cached_property
    def _may_pick_children(self) -> bool:
        is_known = is_tabular(self.policy) or gives_only_primitives(self.policy)
        return bool(self.children) or not is_known

    @cached_property
    def starts_by_initiation_alone(self) -> bool:
        # A parent starts only where one of the children that it picks can.
        return type(self).can_start is Option.can_start and not self._may_pick_children

    def can_start(self, observation: Any) -> bool:
        if not self.initiation(observation):
            return False
        if not self._may_pick_children:
            return True
        choice = self.policy(observation)
        if type(choice) is int:
            return True
        choices = [x for x, p in choice.items() if p != 0] if is_mapping(choice) else [choice]
        return not choices or any(
            not isinstance(x, BaseOption) or x.can_start(observation) for x in choices
        )

    def begin(self, observation: Any) -> Moves:
        choice = self.policy(observation)
        if type(choice) is int or not (isinstance(choice, BaseOption) or is_mapping(choice)):
            return ((1.0, choice, None),)
        moves: list[tuple[float, Any, Any]] = []
        total = 0.0
        for pick, weight in self._weights(choice, observation):
            if not isinstance(pick, BaseOption):
                moves.append((weight, pick, None))
            elif not self._may_pick_children:
                raise OptionError(
                    f"the policy of {self.name!r} is marked as giving primitives, but gives {pick}"
                )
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
        if type(stop) is not bool:
            stop = self._probability("termination", stop, observation)
        moves = self.begin(observation) if stop < 1 else ()
        return (stop, moves) if moves else STOP

    def _in_words(self) -> dict[str, str]:
        return {
            "policy": policy_in_words(self.policy),
            "termination": place_in_words(self.termination),
            **super()._in_words(),
            "initiation set": place_in_words(self.initiation),
        }

    def _weights(self, choice: Any, observation: Any) -> list[tuple[Any, float]]:
        if isinstance(choice, BaseOption):
            return [(choice, 1.0)]
        weights = [(x, self._probability("policy", p, observation)) for x, p in choice.items()]
        total = sum(weight for _, weight in weights)
        if abs(total - 1) > SUM_TOLERANCE:
            raise OptionError(
                f"the policy of {self.name!r} sums to {total:.7g}, not 1, at {observation!r}"
            )
        return [(pick, weight) for pick, weight in weights if weight > 0]

    def _probability(self, part: str, value: Any, observation: Any) -> float:
        if type(value) in _USUAL_NUMBERS and 0 <= value <= 1:
            return float(value)
        try:
            return as_probability("a probability", value)
        except ValueError as error:
            raise OptionError(f"the {part} of {self.name!r} at {observation!r}: {error}") from None

    def traits(self, observations: Iterable[Any] | None = None) -> Traits:
        if type(self).begin is not Option.begin or type(self).resume is not Option.resume:
            return super().traits()
        choices: list[Any] | None = None
        sure_stop = is_sure(self.termination)
        observations = None if observations is None else list(observations)
        if observations is not None:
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
        children = {x for options in picks for x in options if isinstance(x, BaseOption)}
        is_sure_pick = all(len(options) == 1 for options in picks)
        # An array is a continuous action or a row of probabilities, as the env decides.
        is_unclear = any(isinstance(x, np.ndarray) and x.ndim for x in choices)
        own = Traits(not children, None if is_unclear and is_sure_pick else is_sure_pick, sure_stop)
        return combined_traits(own, children, observations)


def name_of(policy: object, default: str = "option") -> str:
    """The name of a function that has one, which a lambda or a table has not."""
    function = policy.function if isinstance(policy, MarkedFunction) else policy
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else default


def as_policy(name: str, policy: Any) -> Part:
    """Any `PolicyLike` as a function of the observation."""
    if isinstance(policy, MarkedFunction):
        return marked(policy, role=name)
    if callable(policy):
        return policy
    if isinstance(policy, Mapping):
        if len(policy) > 1 and all(isinstance(x, (int, np.integer)) for x in policy.values()):
            raise ValueError(
                f"{name} as a dict is {{choice: probability}}; give {{state: action}} as an array"
            )
        as_distributions(name, list(policy.values()))
        return Constant(dict(policy))
    if isinstance(policy, BaseOption) or np.ndim(policy) == 0:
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
