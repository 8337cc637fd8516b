"""Takes states out of a Markov chain, so that x = b + Mx is left with a small core to solve.

To *eliminate* a state is to give its transitions to each state that steps into it. That is Gaussian
elimination, and exact. States with few neighbours go first, so that few transitions are added.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from gym_options.compiling import Index, inline, kernel
from gym_options.mdp.ragged import offsets_of, spans
from gym_options.planning.pairs import unsigned_structure

# With more neighbours, a library that works on dense blocks is faster. A mask has a bit for each.
_MAX_NEIGHBOURS = 30
# A row is read once for each neighbour that is eliminated, so a longer one takes quadratic time.
_MAX_ROW = 1000
# The rows get this many times the room that they first need, which bounds the memory.
_ROOM = 6


class _Rows(NamedTuple):
    """The row of state s is ``range(start[s], stop[s])``, and begins with its loop to itself.

    Two states are *neighbours* if either steps into the other, and then each is in the other's row.
    """

    start: np.ndarray
    stop: np.ndarray
    #: How far each row can grow without being moved.
    limit: np.ndarray
    neighbour: np.ndarray
    weight: np.ndarray


class Elimination:
    """M without the states that are cheap to eliminate. Those that are left are the `core`."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self._rows = _Rows(*_rows_of(*unsigned_structure(matrix), matrix.data))
        self._order, self._visits = _eliminate(self._rows)
        is_core = np.ones(matrix.shape[0], bool)
        is_core[self._order] = False
        self.core = np.flatnonzero(is_core)

    def core_matrix(self) -> sparse.csr_array:
        rows = self._rows
        start = rows.start[self.core].astype(np.int64)
        stop = rows.stop[self.core].astype(np.int64)
        entries = spans(start, stop)[1]
        position = np.zeros(len(rows.start), np.int32)
        position[self.core] = np.arange(len(self.core))
        indptr = offsets_of(stop - start).astype(np.int32)
        parts = rows.weight[entries], position[rows.neighbour[entries]], indptr
        return sparse.csr_array(parts, shape=(len(self.core),) * 2)

    def pass_on(self, vectors: np.ndarray) -> None:
        """Change each b of a stack so that its entries at the core are the core's own b."""
        _pass_on(self._rows, self._order, self._visits, vectors)

    def fill_in(self, vectors: np.ndarray) -> None:
        """After `pass_on`, and with the core's x put in, turn each vector into the whole x."""
        _fill_in(self._rows, self._order, vectors)


@kernel
def _rows_of(indptr: np.ndarray, indices: np.ndarray, data: np.ndarray) -> tuple[np.ndarray, ...]:
    """The fields of the `_Rows` of a CSR matrix, in which entries may repeat."""
    size = len(indptr) - 1
    room = min(_ROOM * (2 * len(data) + size), 2**32 - 1)
    neighbour = np.empty(room, np.uint32)
    weight = np.empty(room)
    start = np.empty(size, np.uint32)
    stop = np.empty(size, np.uint32)
    limit = np.zeros(size, np.uint32)
    for target in indices:
        limit[target] += 1
    used = 0
    for state in range(size):
        start[state] = used
        stop[state] = used + 1
        neighbour[used] = state
        weight[used] = 0.0
        used += 1 + limit[state] + indptr[state + 1] - np.int64(indptr[state])
        limit[state] = used
    for state in range(size):
        for entry in range(indptr[state], indptr[state + 1]):
            target = indices[entry]
            neighbour[stop[state]] = target
            weight[stop[state]] = data[entry]
            stop[state] += 1
            neighbour[stop[target]] = state
            weight[stop[target]] = 0.0
            stop[target] += 1

    # Repeated neighbours are added up.
    place = np.full(size, -1)
    for state in range(size):
        last = np.int64(start[state])
        for entry in range(start[state], stop[state]):
            other = neighbour[entry]
            if place[other] < start[state]:
                place[other] = last
                neighbour[last] = other
                weight[last] = weight[entry]
                last += 1
            else:
                weight[place[other]] += weight[entry]
        stop[state] = last
    return start, stop, limit, neighbour, weight


@kernel
def _eliminate(rows: _Rows) -> tuple[np.ndarray, np.ndarray]:
    """The states that it eliminates, in order, and each neighbour's expected visits to each.

    An eliminated state keeps the row that it had at that moment.
    """
    start, stop, limit, neighbour, weight = rows
    size = len(start)
    used = limit[size - 1]
    order = np.empty(size, np.uint32)
    visits = np.empty(len(weight))
    is_gone = np.zeros(size, np.bool_)
    # For the state that is going: each neighbour's number from 1 up, and the step to it.
    number_of = np.zeros(size, np.uint8)
    step_to = np.zeros(_MAX_NEIGHBOURS + 1)
    n_gone = n_visits = 0
    allowed = 1
    while allowed <= _MAX_NEIGHBOURS and n_gone < size:
        for state in range(size):
            loop = start[state]
            count = np.int64(stop[state] - loop) - 1
            if count > allowed or is_gone[state]:
                continue
            longest: Index = 0
            for entry in range(loop, stop[state]):
                other = neighbour[entry]
                longest = max(longest, np.int64(stop[other] - start[other]))
            leaves = 1 - weight[loop]
            has_room = used + 2 * count * (longest + count) <= len(weight)
            if leaves <= 0 or longest > _MAX_ROW or not has_room:
                continue

            for number in range(1, count + 1):
                number_of[neighbour[np.uint32(loop + number)]] = number
                step_to[number] = weight[np.uint32(loop + number)]
            for own in range(np.uint32(loop + 1), stop[state]):
                source = neighbour[own]
                if stop[source] + count > limit[source]:
                    used = _move_row(rows, source, count, used)
                visits[n_visits] = _bypass(rows, source, state, leaves, number_of, step_to)
                n_visits += 1
            for entry in range(loop, stop[state]):
                number_of[neighbour[entry]] = 0
            is_gone[state] = True
            order[n_gone] = state
            n_gone += 1
        allowed += 1 + allowed // 8
    return order[:n_gone], visits


@inline
def _move_row(rows: _Rows, state: Index, extra: Index, used: Index) -> Index:
    """Move a row to the free room after `used`, and return where the free room then begins."""
    length = np.int64(rows.stop[state] - rows.start[state])
    for i in range(length):
        rows.neighbour[np.uint32(used + i)] = rows.neighbour[np.uint32(rows.start[state] + i)]
        rows.weight[np.uint32(used + i)] = rows.weight[np.uint32(rows.start[state] + i)]
    rows.start[state] = used
    rows.stop[state] = used + length
    rows.limit[state] = used + 2 * (length + extra)
    return rows.limit[state]


@inline
def _bypass(
    rows: _Rows,
    source: Index,
    state: int,
    leaves: float,
    number_of: np.ndarray,
    step_to: np.ndarray,
) -> float:
    """Replace the step from `source` into `state` by the steps out of it. Returns the visits."""
    start, stop, _, neighbour, weight = rows
    entry = start[source]
    while neighbour[entry] != state:
        entry = np.uint32(entry + 1)
    visits = weight[entry] / leaves
    last = np.uint32(stop[source] - 1)
    neighbour[entry] = neighbour[last]
    weight[entry] = weight[last]

    is_in_row = 0
    entry = start[source]
    while entry < last:
        number = number_of[neighbour[entry]]
        weight[entry] += visits * step_to[number]
        is_in_row |= 1 << number
        entry = np.uint32(entry + 1)
    # Every neighbour is written at the end of the row, which grows over it only if it is new.
    loop = start[state]
    for number in range(np.uint32(1), np.uint32(stop[state] - loop)):
        neighbour[last] = neighbour[loop + number]
        weight[last] = visits * step_to[number]
        last = np.uint32(last + (~is_in_row >> number & 1))
    stop[source] = last
    return visits


@kernel
def _pass_on(rows: _Rows, order: np.ndarray, visits: np.ndarray, vectors: np.ndarray) -> None:
    for row in range(len(vectors)):
        n_visits = 0
        for state in order:
            own = vectors[row, state]
            for entry in range(np.uint32(rows.start[state] + 1), rows.stop[state]):
                vectors[row, rows.neighbour[entry]] += visits[np.uint32(n_visits)] * own
                n_visits += 1


@kernel
def _fill_in(rows: _Rows, order: np.ndarray, vectors: np.ndarray) -> None:
    for row in range(len(vectors)):
        for i in range(len(order) - 1, -1, -1):
            state = order[i]
            loop = rows.start[state]
            total = vectors[row, state]
            for entry in range(np.uint32(loop + 1), rows.stop[state]):
                total += rows.weight[entry] * vectors[row, rows.neighbour[entry]]
            vectors[row, state] = total / (1 - rows.weight[loop])
