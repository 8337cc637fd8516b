"""A model that counts what has followed each choice, and so tends to the true model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gym_options.compiling import Index, inline
from gym_options.learning.acting import NONE
from gym_options.learning.rule import MISMATCH, copy_from
from gym_options.mdp.draws import uniform

MAX_OUTCOMES = 10_000_000
_FULL = f"the learned model would hold more than the limit of {MAX_OUTCOMES:,} outcomes"
_ROW_SUMS = ("n_tries", "reward_sums", "duration_sums")
_OUTCOME_FIELDS = ("row", "next_state", "count", "discount_sum")


class CountedModel(NamedTuple):
    """A row stands for a state and a choice, and has a linked list of the outcomes seen so far."""

    #: For each row.
    n_tries: np.ndarray
    reward_sums: np.ndarray
    duration_sums: np.ndarray
    first_outcome: np.ndarray
    #: For each outcome. Its `next_state` is `NONE` if the episode terminated.
    row: np.ndarray
    next_state: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    discount_sum: np.ndarray
    next_outcome: np.ndarray
    #: An array of one number.
    n_outcomes: np.ndarray

    @classmethod
    def fresh(cls, n_rows: int, n_states: int) -> CountedModel:
        # Zeros take no memory until they are written to.
        room = min(n_rows * (n_states + 1), MAX_OUTCOMES)
        return cls(
            n_tries=np.zeros(n_rows),
            reward_sums=np.zeros(n_rows),
            duration_sums=np.zeros(n_rows),
            first_outcome=np.full(n_rows, NONE, np.int32),
            row=np.zeros(room, np.int32),
            next_state=np.zeros(room, np.int32),
            count=np.zeros(room),
            discount_sum=np.zeros(room),
            next_outcome=np.zeros(room, np.int32),
            n_outcomes=np.zeros(1, np.int64),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: array.copy() for name, array in self._in_use().items()}

    def restore(self, arrays: dict[str, np.ndarray], n_states: int) -> None:
        self.n_outcomes[0] = len(arrays["outcome_row"])
        copy_from(arrays, **self._in_use())
        rows, next_states = self.row[: self.n_outcomes[0]], self.next_state[: self.n_outcomes[0]]
        # Compiled code checks no bounds, and these may come from a file.
        is_a_row = (rows >= 0) & (rows < len(self.n_tries))
        is_a_state = (next_states >= NONE) & (next_states < n_states)
        if not (is_a_row.all() and is_a_state.all() and (self.n_tries >= 0).all()):
            raise ValueError(MISMATCH)
        order = np.argsort(rows, kind="stable")
        shares_its_row = np.diff(rows[order], prepend=NONE) == 0
        self.next_outcome[order] = np.where(shares_its_row, np.roll(order, 1), NONE)
        np.maximum.at(self.first_outcome, rows, np.arange(len(rows), dtype=np.int32))

    def doubt(self) -> None:
        """Let all that a row has seen weigh as one try, so that new tries soon outweigh it."""
        used = slice(self.n_outcomes[0])
        n_tries = np.maximum(self.n_tries, 1)
        for sums in (self.count, self.discount_sum):
            sums[used] /= n_tries[self.row[used]]
        for sums in (self.n_tries, self.reward_sums, self.duration_sums):
            sums /= n_tries

    def _in_use(self) -> dict[str, np.ndarray]:
        fields, used = self._asdict(), slice(self.n_outcomes[0])
        outcomes = {f"outcome_{name}": fields[name][used] for name in _OUTCOME_FIELDS}
        return {name: fields[name] for name in _ROW_SUMS} | outcomes


@inline
def add_try(
    model: CountedModel, row: Index, reward: float, discount: float, duration: int, next_state: int
) -> None:
    outcome = np.int64(model.first_outcome[row])
    while outcome != NONE and model.next_state[outcome] != next_state:
        outcome = np.int64(model.next_outcome[outcome])
    if outcome == NONE:
        outcome = model.n_outcomes[0]
        if outcome == len(model.row):
            raise ValueError(_FULL)
        model.n_outcomes[0] += 1
        model.row[outcome] = row
        model.next_state[outcome] = next_state
        model.next_outcome[outcome] = model.first_outcome[row]
        model.first_outcome[row] = outcome
    model.count[outcome] += 1
    model.discount_sum[outcome] += discount
    model.n_tries[row] += 1
    model.reward_sums[row] += reward
    model.duration_sums[row] += duration


@inline
def expected_return(model: CountedModel, row: Index, state_values: np.ndarray) -> float:
    """r(s, o) + Σ p(s′ | s, o) V(s′), where p holds the discount (Sutton et al., 1999, §3)."""
    total = model.reward_sums[row]
    outcome = model.first_outcome[row]
    while outcome != NONE:
        at = np.uint32(outcome)
        if model.next_state[at] != NONE:
            total += model.discount_sum[at] * state_values[np.uint32(model.next_state[at])]
        outcome = model.next_outcome[at]
    return total / model.n_tries[row]


@inline
def draw_outcome(model: CountedModel, row: Index, streams: np.ndarray) -> Index:
    """One of the row's outcomes, as often as it has been seen. `NONE` if there is none."""
    left = uniform(streams, 0) * model.n_tries[row]
    outcome = model.first_outcome[row]
    while outcome != NONE and model.next_outcome[outcome] != NONE and left >= model.count[outcome]:
        left -= model.count[outcome]
        outcome = model.next_outcome[outcome]
    return outcome
