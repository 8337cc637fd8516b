"""Tells the labels of states and the names of actions from their numbers."""

from __future__ import annotations

from collections.abc import Hashable
from enum import Enum

import numpy as np


def is_bare_integer(value: object) -> bool:
    """Whether it is always a number. `True` or a member of an `IntEnum` can be a label too."""
    return isinstance(value, (int, np.integer)) and not isinstance(value, (bool, Enum))


def may_be_label(value: object) -> bool:
    """A bare integer is always a number, and what cannot be hashed is no label."""
    return not is_bare_integer(value) and isinstance(value, Hashable)


def stands_for(given: object, label: Hashable) -> bool:
    """Whether a value means a label that it equals. `True` equals 1, but is not the label 1."""
    return not (isinstance(given, (int, np.bool_)) and is_bare_integer(label))
