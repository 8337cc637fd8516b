"""Marks that say how a user's function is to be called, and what it can give."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from gym_options.options.batching import ask_in_batch, stack, unstack
from gym_options.validation import NoModelError, OptionError

Result = TypeVar("Result")


class InfoSource:
    """Whatever runs an option, as `with_info` sees it."""

    #: The inner env's latest info.
    info: dict[str, Any]

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call a function, such as `option.can_start`, with `info` at hand for `with_info`."""
        token = info_source.set(self)
        try:
            return function(*arguments)
        finally:
            info_source.reset(token)


#: The protocol hands an option only its observation, so its parts find their info here.
info_source: ContextVar[InfoSource | None] = ContextVar("info_source", default=None)


@dataclass(frozen=True, eq=False)
class MarkedFunction:
    """A user's function with its marks. It is called as a plain part is, with one observation."""

    function: Callable[..., Any]
    is_batched: bool = False
    reads_info: bool = False
    gives_primitives: bool = False
    #: A family's parameter, or nothing.
    bound: tuple[Any, ...] = ()
    #: Such as "the policy of 'go'", for errors.
    role: str = "a function"
    gives_one_number: bool = False

    def __call__(self, observation: Any, *more: Any) -> Any:
        arguments = (observation, *self.bound, *more)
        if self.reads_info:
            source = info_source.get()
            if source is None:
                raise NoModelError(
                    f"{self.role} reads info, which only a running env has, so it has no model"
                )
            arguments += (source.info,)
        if self.is_batched:
            # Options that share a function share its batch.
            return ask_in_batch((id(self.function), self.reads_info), self._answer, arguments)
        return self._call(arguments, arguments[-1:])

    def __deepcopy__(self, memo: dict[int, Any]) -> MarkedFunction:
        return self

    def _answer(self, requests: Sequence[tuple[Any, ...]]) -> list[Any]:
        columns: list[Any] = [list(column) for column in zip(*requests, strict=True)]
        infos = [columns.pop()] if self.reads_info else []
        result = self._call((*map(stack, columns), *infos), infos[0] if infos else ())
        try:
            rows = unstack(result, len(requests))
        except ValueError as error:
            raise OptionError(f"{self.role} is batched, but {error}") from None
        if self.gives_one_number and np.ndim(rows[0]):
            raise OptionError(
                f"{self.role} is batched, so it must give shape ({len(rows)},), "
                f"not {np.shape(rows)}"
            )
        return rows

    def _call(self, arguments: tuple[Any, ...], infos: Sequence[dict[str, Any]]) -> Any:
        try:
            return self.function(*arguments)
        except KeyError as error:
            key = error.args[0] if self.reads_info and error.args else None
            lacking = [info for info in infos if isinstance(key, str) and key not in info]
            if not lacking:
                raise
            raise OptionError(
                f"{self.role} reads the key {key!r}, but info has only {list(lacking[0])}. "
                "The env must give it on reset and on every step"
            ) from error


def marked(function: Callable[..., Any], **marks: Any) -> MarkedFunction:
    """The function with these marks added to any that it has."""
    if isinstance(function, MarkedFunction):
        return replace(function, **marks)
    if not callable(function):
        raise ValueError(f"only a function can be marked, not {function!r}")
    return MarkedFunction(function, **marks)


def gives_only_primitives(policy: object) -> bool:
    return isinstance(policy, MarkedFunction) and policy.gives_primitives


def batched(function: Callable[..., Any]) -> MarkedFunction:
    """Mark a part of an option that answers for many observations in one call.

    `OptionVectorEnv` calls it once for all the envs that need it, which is what makes a neural
    network fast. A single env calls it with one observation. A batched policy gives only
    primitives, so it is never run to work out a mask.

    Batched parts work at any depth of nesting, beside scripts and plain functions, and under any
    wrappers. They can also be marked `with_info`.

    Args:
        function: takes n observations, stacked as Gymnasium's `concatenate` does, and gives n
            results in NumPy. A policy gives (n,) actions, (n, A) probabilities or (n, …) actions of
            a `Box`. A termination, an initiation or a subgoal gives shape (n,).

    Returns:
        The part, for `Option` or `OptionFamily`.

    Examples:
        >>> import numpy as np
        >>> from gym_options import Option, batched
        >>> swing = Option(batched(lambda x: np.where(x[:, 1] > 0, 2, 0)), termination=0.1)
        >>> swing.policy(np.array([-0.5, 0.01]))
        2
    """
    return marked(function, is_batched=True, gives_primitives=True)


def with_info(function: Callable[..., Any]) -> MarkedFunction:
    """Mark a part or subgoal that also reads the inner env's latest info.

    This is how an option sees what the agent does not. The info is that of the env's last step,
    or of its reset. Such an option has no finite model.

    Args:
        function: takes ``(observation, info)``, or ``(observation, parameter, info)`` in a family.
            If it is also `batched`, it gets a list of infos.

    Returns:
        The part, for `Option`, `OptionFamily` or `subgoal_option`.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import Option, OptionWrapper, with_info
        >>> south = Option(0, with_info(lambda state, info: not info["action_mask"][0]))
        >>> env = OptionWrapper(gym.make("gym_options/TaxiOptions-v0").env, [south])
        >>> _ = env.reset(options={"state": 1})
        >>> env.step(6)[4]["steps"]  # To the bottom row.
        4
    """
    return marked(function, reads_info=True)


def primitive_policy(function: Callable[..., Any]) -> MarkedFunction:
    """Mark a policy that gives only primitive actions, and never another option.

    A policy can choose other options, and its option cannot start where none of those can. So to
    compute an action mask, the wrapper calls every policy that is a function. This mark spares a
    costly policy those calls. A `batched` policy does not need it.

    Args:
        function: the policy.

    Returns:
        The policy, for `Option` or `OptionFamily`. If it does give an option, that is an error.

    Examples:
        >>> from gym_options import Option, primitive_policy
        >>> Option(primitive_policy(lambda state: 1 // 0), termination=1.0).can_start(3)
        True
    """
    return marked(function, gives_primitives=True)
