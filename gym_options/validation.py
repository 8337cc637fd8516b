"""Checks of users' arguments, and the errors that they raise."""

from __future__ import annotations

import difflib
import math
import numbers
import operator
from collections.abc import Collection, Iterable
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

#: How far probabilities may sum from 1. Wide enough for float32 input.
SUM_TOLERANCE = 1e-6
_NAMESPACE = "gym_options"


class NoModelError(ValueError):
    """An env, a wrapper or an option has no exact finite model.

    Planners raise it, and the message names the cause. Learners and agents step the real env
    instead.

    Examples:
        >>> from gym_options import NoModelError, solve
        >>> try:
        ...     solve("CartPole-v1", gamma=0.9)
        ... except NoModelError as error:
        ...     print(str(error)[:24])
        CartPoleEnv has no model
    """


class OptionError(ValueError):
    """A part of an option gave an answer that it may not give."""


def first_where(condition: np.ndarray | np.bool_) -> int | None:
    """The first flat position at which the condition holds, for an error message to name."""
    return int(condition.argmax()) if condition.any() else None


def as_number(name: str, value: object) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, (numbers.Real, np.bool_)) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def as_probability(name: str, value: object) -> float:
    number = as_number(name, value)
    if not 0 <= number <= 1:
        raise ValueError(f"{name} must be between 0 and 1, not {value!r}")
    return number


def as_count(name: str, value: Any, minimum: int = 1) -> int:
    """A whole number. Floats such as ``1e6`` count."""
    if isinstance(value, bool) or as_number(name, value) % 1 or value < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    return int(value)


def as_index(name: str, value: Any, size: int) -> int:
    """A Python int in ``range(size)``, from any integer type or 0-d array."""
    try:
        index = operator.index(value)
    except TypeError:
        raise ValueError(f"{name} must be an integer from 0 to {size - 1}, not {value!r}") from None
    if not 0 <= index < size:
        raise ValueError(f"{name} {index} is out of range: it must be from 0 to {size - 1}")
    return index


def as_distributions(name: str, values: ArrayLike) -> np.ndarray:
    """An array whose last axis holds probabilities, scaled to sum to 1 exactly."""
    array = np.asarray(values, dtype=float)
    is_valid = (array >= 0) & (array <= 1 + SUM_TOLERANCE)
    if not is_valid.all():
        where = np.argwhere(~is_valid)[0]
        raise ValueError(f"{name}{where.tolist()} is {array[tuple(where)]}, not a probability")
    totals = array.sum(axis=-1, keepdims=True)
    is_off = abs(totals - 1) > SUM_TOLERANCE
    if is_off.any():
        where = np.argwhere(is_off)[0]
        row = where[:-1].tolist() or ""
        raise ValueError(f"{name}{row} sums to {totals[tuple(where)]:.7g}, not 1")
    return array / totals


def check_choice(name: str, value: object, allowed: Collection[object]) -> None:
    if not any(isinstance(value, type(choice)) and value == choice for choice in allowed):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")


def as_id(name: str) -> str:
    """A registered id, from one that may lack its version, its capitals or our namespace.

    "FourRooms" is ``gym_options/FourRooms-v0``, and "FrozenLake" is ``FrozenLake-v1``.
    """
    if name in gym.registry or ":" in name:  # Gymnasium imports a "module:" prefix itself.
        return name
    newest = {}
    for spec in sorted(gym.registry.values(), key=lambda spec: spec.version or 0):
        newest[spec.namespace, spec.name] = spec
    ids: dict[str, list[str]] = {}
    for spec in newest.values():
        spellings = {spec.id, spec.id.removesuffix(f"-v{spec.version}")}
        spellings |= {x.removeprefix(f"{_NAMESPACE}/") for x in spellings}
        for spelling in spellings:
            ids.setdefault(spelling.lower(), []).append(spec.id)
    found = ids.get(name.lower(), [])
    if len(found) > 1:
        raise ValueError(f"{name!r} could be {' or '.join(found)}: give the full id")
    if not found:
        close = difflib.get_close_matches(name.lower(), ids, n=1)
        hint = f"did you mean {ids[close[0]][0]}?" if close else "`gym-options list` shows ours"
        raise ValueError(f"no env has the id {name!r}: {hint}")
    return found[0]


def suggestion(name: object, known: Iterable[object]) -> str:
    """The end of an error about a mistyped name, or nothing if no known name is close to it."""
    if not isinstance(name, str):
        return ""
    close = difflib.get_close_matches(name, (x for x in known if isinstance(x, str)), n=1)
    return f". Did you mean {close[0]!r}?" if close else ""
