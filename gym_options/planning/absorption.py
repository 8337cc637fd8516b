"""Where options stop: X = E + MX for a sparse E, at a cost that follows the size of X."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from gym_options.mdp.graphs import matrix_of
from gym_options.mdp.ragged import offsets_of
from gym_options.planning.linear import LinearSolver, without_rows

MAX_MODEL_ENTRIES = 50_000_000
# The largest dense right-hand side, which takes 160 MB.
_MAX_DENSE_ENTRIES = 20_000_000
# Parts share a dense solve if their numbers of exits lie between the same powers of this number.
_BAND_RATIO = 8
# The entries that a series may add up, which takes about 15 seconds.
_MAX_SERIES_WORK = 2_000_000_000
# A probability below this is lost in a sum that is near 1.
_ROUNDING = 1e-17


class TooDenseError(Exception):
    """X is past the limits. `node` is a start with many entries."""

    def __init__(self, node: int) -> None:
        self.node = node


def absorption_probabilities(
    goes_on: sparse.csr_array,
    stops: sparse.csr_array,
    starts: np.ndarray,
    solve: LinearSolver,
    floor: float = 0.0,
) -> sparse.csr_array:
    """Rows `starts` of X, where M is `goes_on`, E is `stops`, and `solve` is M's solver.

    Each connected part of M numbers its own few exits, so that parts share the columns of one
    dense solve. Parts with too many exits for that, such as macros, are followed step by step,
    and there paths less likely than `floor` are left out.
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
    bands = np.ceil(np.log(np.maximum(widths, _BAND_RATIO)) / np.log(_BAND_RATIO))
    for band in np.unique(bands):
        inside = bands[part] == band
        size = int(inside.sum())
        width = int(widths[bands == band].max())
        rows = np.flatnonzero(inside[starts])
        if not width or not len(rows):
            continue
        own_steps = goes_on if inside.all() else goes_on[inside][:, inside]
        if band > 1 and (size * width > _MAX_DENSE_ENTRIES or _is_acyclic(own_steps)):
            result += _sum_series(goes_on, stops, starts, rows, floor)
            continue
        local = np.cumsum(inside) - 1
        kept = inside[entries.row]
        constant = np.zeros((size, width), order="F")
        constant[local[entries.row[kept]], column[kept]] = entries.data[kept]
        solver = solve if inside.all() else LinearSolver(own_steps)
        dense = solver(constant)[local[starts[rows]]]
        row, own = np.nonzero(dense > 0)
        states = exits[first_exit[part[starts[rows[row]]]] + own] % n_states
        result += matrix_of(dense[row, own], rows[row], states, shape)
    return result


def _is_acyclic(graph: sparse.csr_array) -> bool:
    n_classes = csgraph.connected_components(graph, connection="strong", return_labels=False)
    return n_classes == graph.shape[0] and not graph.diagonal().any()


def _sum_series(
    goes_on: sparse.csr_array,
    stops: sparse.csr_array,
    starts: np.ndarray,
    rows: np.ndarray,
    floor: float,
) -> sparse.csr_array:
    """E + ME + M²E + … for ``starts[rows]``, until what is still running is below rounding."""
    running = matrix_of(np.ones(len(rows)), rows, starts[rows], (len(starts), goes_on.shape[0]))
    stopped = running @ stops
    work = 0
    while running.nnz:
        running = running @ goes_on
        running.data[running.data < max(floor, _ROUNDING**2)] = 0
        running.eliminate_zeros()
        stopped += running @ stops
        work += running.nnz + stopped.nnz
        if max(running.nnz, stopped.nnz) > MAX_MODEL_ENTRIES or work > _MAX_SERIES_WORK:
            raise TooDenseError(int(starts[np.diff(running.indptr).argmax()]))
        running = without_rows(running, running.sum(axis=1) < _ROUNDING)
    return stopped
