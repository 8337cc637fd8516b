"""Where options stop: X = E + MX for a sparse E, at a cost that follows the size of X."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from gym_options.mdp.graphs import matrix_of
from gym_options.mdp.ragged import offsets_of
from gym_options.planning.linear import LinearSolver

MAX_MODEL_ENTRIES = 50_000_000
_DENSE_ENTRIES = 20_000_000
_NARROW = 8
_MAX_SERIES_WORK = 2_000_000_000
_ROUNDING = 1e-17


def absorb(
    goes_on: sparse.csr_array,
    stops: sparse.csr_array,
    starts: np.ndarray,
    solve: LinearSolver,
    floor: float,
    too_large: Callable[[int], Exception],
) -> sparse.csr_array:
    """Rows `starts` of X. Paths less likely than `floor` may be left out.

    Each connected part of M numbers its own few exits, so that parts share the columns of one
    dense solve. Parts with too many exits for that, such as macros, are followed step by step.
    """
    n_states = stops.shape[1]
    n_parts, part = csgraph.connected_components(goes_on, directed=False)
    entries = stops.tocoo()
    exits, column = np.unique(
        part[entries.row] * np.int64(n_states) + entries.col, return_inverse=True
    )
    widths = np.bincount(exits // n_states, minlength=n_parts)
    first_exit = offsets_of(widths)
    column -= first_exit[part[entries.row]]

    shape = len(starts), n_states
    result = sparse.csr_array(shape)
    bands = np.ceil(np.log(np.maximum(widths, _NARROW)) / np.log(_NARROW))
    if len(part) * widths.max(initial=0) <= _DENSE_ENTRIES // 100:
        bands[:] = 1
    for band in np.unique(bands):
        inside = bands[part] == band
        size, width = int(inside.sum()), int(widths[bands == band].max())
        rows = np.flatnonzero(inside[starts])
        if not width or not len(rows):
            continue
        if band > 1 and (size * width > _DENSE_ENTRIES or _is_acyclic(goes_on[inside][:, inside])):
            begun = matrix_of(np.ones(len(rows)), rows, starts[rows], (len(starts), len(part)))
            result += _follow(begun, goes_on, stops, floor, lambda row: too_large(starts[row]))
            continue
        local, kept = np.cumsum(inside) - 1, inside[entries.row]
        constant = np.zeros((size, width), order="F")
        constant[local[entries.row[kept]], column[kept]] = entries.data[kept]
        solver = solve if inside.all() else LinearSolver(goes_on[inside][:, inside])
        dense = solver(constant)[local[starts[rows]]]
        row, own = np.nonzero(dense > 0)
        states = exits[first_exit[part[starts[rows[row]]]] + own] % n_states
        result += matrix_of(dense[row, own], rows[row], states, shape)
    return result


def _is_acyclic(graph: sparse.csr_array) -> bool:
    n_classes = csgraph.connected_components(graph, connection="strong", return_labels=False)
    return n_classes == graph.shape[0] and not graph.diagonal().any()


def _follow(
    running: sparse.csr_array,
    goes_on: sparse.csr_array,
    stops: sparse.csr_array,
    floor: float,
    too_large: Callable[[int], Exception],
) -> sparse.csr_array:
    """Sum the series until what is still running is below rounding error."""
    stopped, work = running @ stops, 0
    while running.nnz:
        running = running @ goes_on
        running.data[running.data < max(floor, _ROUNDING**2)] = 0
        running.eliminate_zeros()
        stopped += running @ stops
        work += running.nnz + stopped.nnz
        if max(running.nnz, stopped.nnz) > MAX_MODEL_ENTRIES or work > _MAX_SERIES_WORK:
            raise too_large(int(np.diff(running.indptr).argmax()))
        if running.sum(axis=1).max() < _ROUNDING:
            break
    return stopped
