"""Which option to practise where."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping

import numpy as np

from gym_options.options.parts import Part
from gym_options.sb3.learned_parts import MIN_VALUE

_JUDGED_RUNS = 100
# An option's usual value follows about the last 100 starts.
_USUAL_VALUE_RATE = 0.01
# Added to each option's weight in a draw, so that it is also tried where it expects to fail.
_CURIOSITY = 0.05
# Values below this say little. An option with no others has a small promise everywhere, so it
# explores mostly where the rest have nothing to do.
_NOISE = 0.01
_FIRST_PROMISE = 0.3


class Curriculum:
    """What the `Practice` envs share: which option to practise where, and how each is doing.

    An option's *promise* in a state is 1 where it can start, and falls with its value below that.
    While an option's usual value is small, its promise is relative to that value instead. So an
    easy option does not starve a hard one. An option is *due* where its subgoal does not hold.

    Attributes:
        steps: the primitive steps taken in all the envs.
        arrivals: for each option, whether its last runs from its initiation set arrived.
    """

    def __init__(self, subgoals: Mapping[str, Part], max_steps: int) -> None:
        self._names = list(subgoals)
        self.subgoals = list(subgoals.values())
        self.max_steps = max_steps
        self.steps = 0
        self.arrivals: list[deque[bool]] = [deque(maxlen=_JUDGED_RUNS) for _ in subgoals]
        self._usual_values = np.zeros(len(subgoals))
        self._n_starts = 0

    @property
    def arrival_rates(self) -> dict[str, float]:
        rates = [sum(runs) / max(len(runs), 1) for runs in self.arrivals]
        return dict(zip(self._names, rates, strict=True))

    def draw(self, values: np.ndarray, is_due: np.ndarray, rng: np.random.Generator) -> int:
        """The option to practise in a state that has these values, from those that are due."""
        self._n_starts += 1
        rate = max(1 / self._n_starts, _USUAL_VALUE_RATE)
        self._usual_values += rate * (values * is_due - self._usual_values)
        bounds = ((self._promises(values) ** 2 + _CURIOSITY) * is_due).cumsum()
        return int(bounds.searchsorted(rng.random() * bounds[-1], side="right"))

    def is_outdone(self, option: int, values: np.ndarray, is_due: np.ndarray) -> bool:
        """Whether another option that is due has more than twice its promise here."""
        promises = self._promises(values)
        return bool(2 * promises[option] < (promises * is_due).max())

    def _promises(self, values: np.ndarray) -> np.ndarray:
        enough = np.minimum(self._usual_values, MIN_VALUE)
        return np.minimum((values + _FIRST_PROMISE * _NOISE) / (enough + _NOISE), 1)
