"""Options that remember: macros, sequences, timeouts and scripts."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Generator, Iterable
from functools import cached_property
from typing import Any

from gym_options.options.option import (
    STOP,
    Arrival,
    Moves,
    Option,
    OptionError,
    Traits,
    combined_traits,
    hand_over,
    tagged,
)
from gym_options.validation import as_count

_MAX_NAME = 60


def macro(actions: Iterable[Any], *, initiation: Any = None, name: str | None = None) -> Option:
    """Take these actions in order, whatever is observed."""
    return Macro(tuple(actions), initiation, name)


def sequence(*options: Option, name: str | None = None) -> Option:
    """Run options in order. It starts where the first can, and ends early where one cannot."""
    return Sequence(options, name)


def timeout(option: Option, steps: int, *, name: str | None = None) -> Option:
    """Stop an option after so many primitive steps, at whatever depth it is acting."""
    return Timeout(option, steps, name)


def scripted(
    generator_function: Callable[[Any], Generator[Any, Any, Any]],
    *,
    initiation: Any = None,
    name: str | None = None,
    model: Any = None,
) -> Option:
    """An option as a generator, which is called with the first observation and sent the others.

    It yields actions, and stops by returning. Planners need its `model` (see `Option`).
    """
    return Script(generator_function, initiation, name, model)


class _Remembering(Option):
    def can_start(self, observation: Any) -> bool:
        if self.children:
            return self.children[0].can_start(observation)
        return bool(self.initiation(observation))

    @cached_property
    def starts_by_initiation_alone(self) -> bool:
        return not self.children or self.children[0].starts_by_initiation_alone

    def traits(self, observations: Iterable[Any] | None = None) -> Traits:
        observations = None if observations is None else list(observations)
        return combined_traits(Traits(False, True, True), self.children, observations)


class Macro(_Remembering):
    """Its memory is the number of actions taken."""

    actions: tuple[Any, ...]
    _after: tuple[Arrival, ...]

    def __init__(self, actions: tuple[Any, ...], initiation: Any, name: str | None) -> None:
        if not actions:
            raise ValueError("a macro needs at least one action")
        if any(isinstance(action, Option) for action in actions):
            raise ValueError("a macro takes actions: chain options with sequence()")
        default = _shortened("macro " + " ".join(map(str, actions[:_MAX_NAME])))
        self._define(name or default, initiation, None, None, ())
        after = [(0.0, ((1.0, action, taken),)) for taken, action in enumerate(actions, 1)]
        vars(self).update(actions=actions, _after=(*after, STOP))

    def begin(self, observation: Any) -> Moves:
        return self._after[0][1]

    def resume(self, observation: Any, memory: int) -> Arrival:
        return self._after[memory]

    def traits(self, observations: Iterable[Any] | None = None) -> Traits:
        return Traits(len(self.actions) == 1, True, True)


class Sequence(_Remembering):
    """Its memory is the position of the running child, and that child's memory."""

    def __init__(self, options: tuple[Option, ...], name: str | None) -> None:
        if not options or not all(isinstance(option, Option) for option in options):
            raise ValueError(f"sequence() takes one or more options, not {options!r}")
        default = _shortened(", then ".join(option.name for option in options))
        self._define(name or default, options[0].initiation, options[-1].subgoal, None, options)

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


class Timeout(_Remembering):
    """Its memory is the number of steps taken, and its child's memory."""

    steps: int

    def __init__(self, option: Option, steps: int, name: str | None) -> None:
        if not isinstance(option, Option):
            raise ValueError(f"timeout() takes an option, not {option!r}")
        steps = as_count(f"the steps of the timeout on {option.name!r}", steps)
        default = _shortened(f"{option.name}, up to {steps} steps")
        self._define(name or default, option.initiation, option.subgoal, None, (option,))
        vars(self).update(steps=steps)

    def begin(self, observation: Any) -> Moves:
        return tagged(self.children[0].begin(observation), 1)

    def resume(self, observation: Any, memory: tuple[int, Any]) -> Arrival:
        taken, its_memory = memory
        if taken >= self.steps:
            return STOP
        stop, moves = self.children[0].resume(observation, its_memory)
        return stop, tagged(moves, taken + 1)


class Script(_Remembering):
    """Its memory is the running generator, which is why it cannot be enumerated."""

    function: Callable[[Any], Generator[Any, Any, Any]]

    def __init__(self, function: Any, initiation: Any, name: str | None, model: Any) -> None:
        if not callable(function):
            raise ValueError(f"scripted() takes a generator function, not {function!r}")
        self._define(name or getattr(function, "__name__", "script"), initiation, None, model, ())
        vars(self).update(function=function, is_data=False)

    def begin(self, observation: Any) -> Moves:
        script = self.function(observation)
        moves = self.resume(None, script)[1] if inspect.isgenerator(script) else ()
        if not moves:
            raise OptionError(f"the script {self.name!r} yields no action at {observation!r}")
        return moves

    def resume(self, observation: Any, memory: Generator[Any, Any, Any]) -> Arrival:
        innermost: Any = memory
        while inspect.isgenerator(innermost) and innermost.gi_yieldfrom is not None:
            innermost = innermost.gi_yieldfrom
        try:
            # `yield from [0, 1]` hands over to an iterator that cannot be sent anything.
            action = memory.send(observation) if hasattr(innermost, "send") else next(memory)
            return 0.0, ((1.0, action, memory),)
        except StopIteration:
            return STOP

    def traits(self, observations: Iterable[Any] | None = None) -> Traits:
        return Traits(False, None, None)


def _shortened(name: str) -> str:
    return name if len(name) <= _MAX_NAME else name[: _MAX_NAME - 1] + "…"
