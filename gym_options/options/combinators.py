"""Options that remember: macros, sequences, timeouts and scripts."""

from __future__ import annotations

import copy
from collections.abc import Callable, Generator, Iterable
from functools import cached_property
from types import GeneratorType
from typing import Any

import numpy as np

from gym_options.displays import shortened
from gym_options.options.markers import MarkedFunction
from gym_options.options.option import name_of
from gym_options.options.parts import PartLike, is_tabular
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
from gym_options.validation import OptionError, as_count

_MAX_NAME = 60

GeneratorFunction = Callable[[Any], Generator[Any, Any, Any]]


def macro(
    actions: Iterable[Any], *, initiation: PartLike | None = None, name: str | None = None
) -> Macro:
    """An option that takes these actions in order, whatever it observes.

    Args:
        actions: one or more of the env's own actions, each as a number or a name. A bare integer is
            always a number.
        initiation: where it can start, as in `Option`.
        name: by default it lists the actions.

    Returns:
        The option.

    Raises:
        ValueError: if there is no action, or one is an option. `sequence` chains options.

    Examples:
        >>> from gym_options import macro
        >>> macro([1, 1, 2]), macro(["right", "right", "down"])
        (Macro('macro 1 1 2'), Macro('macro right right down'))
    """
    return Macro(tuple(actions), initiation, name)


def sequence(*options: BaseOption, name: str | None = None) -> Sequence:
    """An option that runs other options in order.

    It can start where the first can, and it ends early where the next one cannot start.

    Args:
        options: one or more.
        name: by default it joins the names of the options.

    Returns:
        The option.

    Examples:
        >>> from gym_options import macro, sequence
        >>> sequence(macro([1], name="right"), macro([2], name="down"))
        Sequence('right, then down')
    """
    return Sequence(options, name)


def timeout(option: BaseOption, steps: int, *, name: str | None = None) -> Timeout:
    """An option that stops after at most so many primitive steps, at whatever depth it is acting.

    Args:
        option: the option to limit.
        steps: at least 1.
        name: by default the option's name and the limit.

    Returns:
        The limited option.

    Examples:
        >>> from gym_options import Option, timeout
        >>> timeout(Option(policy=1, termination=0.0, name="right"), 5)
        Timeout('right, up to 5 steps')
    """
    return Timeout(option, steps, name)


def scripted(
    generator_function: GeneratorFunction,
    *,
    initiation: PartLike | None = None,
    name: str | None = None,
    model: ModelFunction | None = None,
) -> Script:
    """An option that is written as a generator.

    Args:
        generator_function: is called with the first observation, and is sent each later one. It
            yields actions, and stops the option by returning.
        initiation: where it can start, as in `Option`.
        name: by default the function's.
        model: as in `Option`. Planners cannot see into a script, so they need this.

    Returns:
        The option.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import OptionWrapper, scripted
        >>> def right_until_blocked(state):
        ...     while (after := (yield 1)) != state:
        ...         state = after
        >>> world = gym.make("gym_options/GridWorld-v0")
        >>> env = OptionWrapper(world, [scripted(right_until_blocked)])
        >>> _ = env.reset()
        >>> env.step(4)[4]["steps"]
        5
    """
    return Script(generator_function, initiation, name, model)


class _Composite(BaseOption):
    """An option that begins by running its first child, and adds no part of its own."""

    def can_start(self, observation: Any) -> bool:
        return self.children[0].can_start(observation)

    @cached_property
    def starts_by_initiation_alone(self) -> bool:
        return self.children[0].starts_by_initiation_alone

    @cached_property
    def is_tabular(self) -> bool:
        return all(child.is_tabular for child in self.children)

    def traits(self, observations: Iterable[Any] | None = None) -> Traits:
        observations = None if observations is None else list(observations)
        return combined_traits(Traits(False, True, True), self.children, observations)


class Macro(BaseOption):
    """Its memory is the number of actions taken."""

    def __init__(
        self, actions: tuple[Any, ...], initiation: PartLike | None, name: str | None
    ) -> None:
        if not actions:
            raise ValueError("a macro needs at least one action")
        if any(isinstance(action, BaseOption) for action in actions):
            raise ValueError("a macro takes actions: chain options with sequence()")
        default = shortened("macro " + " ".join(map(str, actions[:_MAX_NAME])), _MAX_NAME)
        super().__init__(initiation, name or default)
        after = [(0.0, ((1.0, action, taken),)) for taken, action in enumerate(actions, 1)]
        self.actions = actions
        self._after: tuple[Arrival, ...] = (*after, STOP)

    @cached_property
    def is_tabular(self) -> bool:
        return is_tabular(self.initiation)

    def begin(self, observation: Any) -> Moves:
        return self._after[0][1]

    def resume(self, observation: Any, memory: int) -> Arrival:
        return self._after[memory]

    def traits(self, observations: Iterable[Any] | None = None) -> Traits:
        return Traits(len(self.actions) == 1, True, True)


class Sequence(_Composite):
    """Its memory is the position of the running child, and that child's memory."""

    def __init__(self, options: tuple[BaseOption, ...], name: str | None) -> None:
        if not options or not all(isinstance(option, BaseOption) for option in options):
            raise ValueError(f"sequence() takes one or more options, not {options!r}")
        default = shortened(", then ".join(option.name for option in options), _MAX_NAME)
        first, last = options[0], options[-1]
        super().__init__(first.initiation, name or default, subgoal=last.subgoal, children=options)

    def begin(self, observation: Any) -> Moves:
        return tagged(self.children[0].begin(observation), 0)

    def resume(self, observation: Any, memory: tuple[int, Any]) -> Arrival:
        position, its_memory = memory
        stop, moves = self.children[position].resume(observation, its_memory)
        afterwards = STOP
        if stop and position + 1 < len(self.children):
            following = self.children[position + 1]
            if following.can_start(observation):
                afterwards = 0.0, tagged(following.begin(observation), position + 1)
        return hand_over(stop, tagged(moves, position), afterwards)


class Timeout(_Composite):
    """Its memory is the number of steps taken, and its child's memory."""

    def __init__(self, option: BaseOption, steps: int, name: str | None) -> None:
        if not isinstance(option, BaseOption):
            raise ValueError(f"timeout() takes an option, not {option!r}")
        steps = as_count(f"the steps of the timeout on {option.name!r}", steps)
        default = shortened(f"{option.name}, up to {steps} steps", _MAX_NAME)
        super().__init__(
            option.initiation, name or default, subgoal=option.subgoal, children=[option]
        )
        self.steps = steps

    def begin(self, observation: Any) -> Moves:
        return tagged(self.children[0].begin(observation), 1)

    def resume(self, observation: Any, memory: tuple[int, Any]) -> Arrival:
        taken, its_memory = memory
        if taken >= self.steps:
            return STOP
        stop, moves = self.children[0].resume(observation, its_memory)
        return stop, tagged(moves, taken + 1)


class Script(BaseOption):
    """Its memory is the running generator, which is why it cannot be enumerated."""

    def __init__(
        self,
        function: GeneratorFunction,
        initiation: PartLike | None,
        name: str | None,
        model: ModelFunction | None,
    ) -> None:
        if not callable(function) or isinstance(function, MarkedFunction):
            raise ValueError(f"scripted() takes a generator function, not {function!r}")
        super().__init__(initiation, name or name_of(function, "script"), model=model)
        self.function = function

    def begin(self, observation: Any) -> Moves:
        script = self.function(observation if type(observation) is int else _own_copy(observation))
        moves = self.resume(None, script)[1] if isinstance(script, GeneratorType) else ()
        if not moves:
            raise OptionError(f"the script {self.name!r} yields no action at {observation!r}")
        return moves

    def resume(self, observation: Any, memory: Generator[Any, Any, Any]) -> Arrival:
        innermost: Any = memory
        while type(innermost) is GeneratorType and innermost.gi_yieldfrom is not None:
            innermost = innermost.gi_yieldfrom
        if type(observation) is not int:
            observation = _own_copy(observation)
        try:
            # `yield from [0, 1]` hands over to an iterator that cannot be sent anything.
            action = memory.send(observation if type(innermost) is GeneratorType else None)
            return 0.0, ((1.0, action, memory),)
        except StopIteration:
            return STOP

    def traits(self, observations: Iterable[Any] | None = None) -> Traits:
        return Traits(False, None, None)


def _own_copy(observation: Any) -> Any:
    """A script may keep an observation, and the env may write the next one into the same array."""
    return observation.copy() if isinstance(observation, np.ndarray) else copy.deepcopy(observation)
