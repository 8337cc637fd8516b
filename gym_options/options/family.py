"""Options with a parameter, such as "go to (x, y)"."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces

from gym_options.displays import SummaryTable
from gym_options.options.combinators import timeout
from gym_options.options.env_actions import as_element
from gym_options.options.markers import marked
from gym_options.options.option import Option, PolicyLike, name_of
from gym_options.options.parts import PartLike
from gym_options.options.protocol import BaseOption
from gym_options.validation import as_count

MAX_FAMILY_SIZE = 100_000
_MAX_NAMED_NUMBERS = 6


class OptionFamily:
    """Options that differ by a parameter. ``family(parameter)`` is one of them.

    In an `OptionWrapper`, a family over a finite space gives one action for each value, so the
    planners and learners work with it. A family over a `Box` makes that `Box` the action space. It
    must then stand alone, with ``primitives=False`` and no initiation. The info then has no
    `action_mask`, and its `executed_action` is the parameter.

    Args:
        space: of the parameter: a `Box`, or a `Discrete`, `MultiDiscrete` or `MultiBinary` space,
            or a `Tuple` of those three.
        policy, termination, initiation: as in `Option`, but a function takes
            ``(observation, parameter)``. A `batched` one gets a stack of parameters.
        max_steps: a timeout for each option.
        name: the options are named by it and their parameter.
        subgoal: where each option is meant to stop, as a predicate of ``(observation, parameter)``.
            For pictures and checks only.

    Raises:
        ValueError: if the space is of another kind, or has more than 100,000 values.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import OptionFamily, OptionWrapper
        >>> go_to = OptionFamily(
        ...     gym.spaces.Discrete(5),
        ...     policy=lambda state, goal: 1 if state < goal else 3,
        ...     termination=lambda state, goal: state == goal,
        ...     name="go to",
        ... )
        >>> world = gym.make("gym_options/GridWorld-v0", layout=["S...."])
        >>> env = OptionWrapper(world, [go_to], primitives=False)
        >>> _ = env.reset()
        >>> env.action_names[3], env.step(3)[0]
        ('go to 3', 3)
    """

    def __init__(
        self,
        space: spaces.Space,
        policy: PolicyLike,
        termination: PartLike,
        initiation: PartLike | None = None,
        *,
        max_steps: int | None = None,
        name: str | None = None,
        subgoal: PartLike | None = None,
    ) -> None:
        self.name = name_of(policy) if name is None else str(name)
        self.space = space
        self.policy = policy
        self.termination = termination
        self.initiation = initiation
        self.subgoal = subgoal
        self.max_steps = None if max_steps is None else as_count("max_steps", max_steps)
        if self.is_finite and _size_of(space, self.name) > MAX_FAMILY_SIZE:
            raise ValueError(
                f"the space of {self.name!r} has more than the limit of {MAX_FAMILY_SIZE:,} values"
            )
        Option(
            policy, termination, initiation, subgoal=subgoal, name=self.name
        )  # Refuses bad constants.

    @property
    def is_finite(self) -> bool:
        return not isinstance(self.space, spaces.Box)

    def checked(self, parameter: Any) -> Any:
        """The parameter in the form that the parts get. It must lie in the family's space."""
        element = as_element(self.space, parameter)
        if element is None:
            raise ValueError(
                f"the parameter {parameter!r} of {self.name!r} is outside its space {self.space}"
            )
        if isinstance(self.space, spaces.Discrete):
            return int(element)
        is_tuple = isinstance(self.space, spaces.Tuple)
        return tuple(element) if is_tuple else np.array(element, self.space.dtype)

    def __call__(self, parameter: Any) -> BaseOption:
        """The option with this parameter."""
        checked = self.checked(parameter)

        def bound(part: Any) -> Any:
            return marked(part, bound=(checked,)) if callable(part) else part

        name = f"{self.name} {_shown(checked)}"
        parts = bound(self.policy), bound(self.termination), bound(self.initiation)
        option: BaseOption = Option(*parts, name, subgoal=bound(self.subgoal))
        if self.max_steps is not None:
            option = timeout(option, self.max_steps, name=name)
        option.family_name = self.name
        return option

    def draw_parameter(self, random: np.random.Generator) -> Any:
        """A parameter to try the family on, as `check_options` does. Any in the space will do."""
        space = copy.deepcopy(self.space)
        space.seed(int(random.integers(2**31)))
        return space.sample()

    def members(self) -> list[BaseOption]:
        """The option for each value of a finite space, in order."""
        if not self.is_finite:
            raise ValueError(f"{self.name!r} has a continuous parameter, so it cannot be listed")
        return [self(value) for value in _values_in(self.space)]

    def __deepcopy__(self, memo: dict[int, Any]) -> OptionFamily:
        return self

    def __repr__(self) -> str:
        return f"OptionFamily({self.name!r}, {self.space})"

    def _repr_html_(self) -> str:
        rows = [("parameter", self.space), ("most steps", self.max_steps or "no limit")]
        return SummaryTable(f"OptionFamily({self.name!r})", ("part", "is"), rows)._repr_html_()


def _size_of(space: spaces.Space, name: str) -> int:
    if isinstance(space, spaces.Discrete):
        return int(space.n)
    if isinstance(space, spaces.MultiDiscrete):
        return math.prod(space.nvec.ravel().tolist())
    if isinstance(space, spaces.MultiBinary):
        return 2 ** math.prod(space.shape)
    if isinstance(space, spaces.Tuple):
        return math.prod(_size_of(part, name) for part in space.spaces)
    raise ValueError(f"the space of {name!r} must be one Box or else finite, but holds {space!r}")


def _values_in(space: Any) -> Iterable[Any]:
    if isinstance(space, spaces.Discrete):
        return range(int(space.start), int(space.start + space.n))
    if isinstance(space, spaces.Tuple):
        return itertools.product(*map(_values_in, space.spaces))
    is_binary = isinstance(space, spaces.MultiBinary)
    sizes = np.full(space.shape, 2) if is_binary else space.nvec
    start = 0 if is_binary else space.start
    counted = np.ndindex(*sizes.ravel().tolist())
    return ((np.reshape(x, space.shape) + start).astype(space.dtype) for x in counted)


def _shown(parameter: Any) -> str:
    if isinstance(parameter, tuple):
        return f"({', '.join(map(_shown, parameter))})"
    if not isinstance(parameter, np.ndarray):
        return str(parameter)
    numbers = [f"{x:.3g}" if type(x) is float else str(x) for x in parameter.ravel().tolist()]
    more = ", …" if len(numbers) > _MAX_NAMED_NUMBERS else ""
    return f"({', '.join(numbers[:_MAX_NAMED_NUMBERS])}{more})"
