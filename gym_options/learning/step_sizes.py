"""A step size for each value, by Kesten's rule (1958): it shrinks when the error changes sign.

Errors that keep their sign show a value that is still on its way, so the step stays large. Errors
that alternate show noise, which a small step averages out. So a deterministic world is learned with
α near 1, and a stochastic world with α near 16 / n.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gym_options.compiling import Index, inline
from gym_options.learning.acting import Actor
from gym_options.learning.rule import copy_from

#: The least step size, over the budget. It lets values follow a policy or a goal that changes.
#: From 0.1, one run in seven on FrozenLake8x8 ends on a policy that noise has chosen.
FLOOR = (0.02, 0.0)
# For values that were learned with a given α, which a step of 1 would wipe out.
_RESUMED_SIZE = 0.125
# A step size halves in about this many changes of sign. With 3, values lag behind on FrozenLake8x8.
_PATIENCE = 16


class StepSizes(NamedTuple):
    """Both arrays have an entry for each value. They are empty if the user has set α."""

    sizes: np.ndarray
    last_errors: np.ndarray

    @classmethod
    def fresh(cls, n_values: int, adapts: bool) -> StepSizes:
        n_sizes = n_values if adapts else 0
        return cls(np.ones(n_sizes), np.zeros(n_sizes))

    def arrays(self, prefix: str = "") -> dict[str, np.ndarray]:
        if not len(self.sizes):
            return {}
        return {f"{prefix}step_sizes": self.sizes, f"{prefix}last_errors": self.last_errors}

    def restore(self, arrays: dict[str, np.ndarray], prefix: str = "") -> None:
        if f"{prefix}step_sizes" in arrays:
            copy_from(arrays, **self.arrays(prefix))
        else:
            self.sizes[:] = _RESUMED_SIZE


@inline
def step_size(steps: StepSizes, i: Index, actor: Actor) -> float:
    return max(steps.sizes[i], actor.alpha) if len(steps.sizes) else actor.alpha


@inline
def correction(steps: StepSizes, i: Index, error: float, actor: Actor) -> float:
    """What to add to value i. The error sets only later step sizes, or it would bias this one."""
    change = step_size(steps, i, actor) * error
    if len(steps.sizes):
        has_turned = error * steps.last_errors[i] < 0
        steps.sizes[i] -= has_turned * steps.sizes[i] ** 2 / _PATIENCE
        steps.last_errors[i] = error
    return change
