"""Solves x = b + Mx for a sparse substochastic M."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

_ALWAYS_FACTORED = 600
_KRYLOV_STEPS, _KRYLOV_ROUNDS = 80, 4
_RESIDUAL = 2e-15


class LinearSolver:
    """Factorises M, unless it is so well connected that the factors would be dense.

    Just then a Krylov method converges fast. Either way the answer is exact up to rounding.
    """

    def __init__(self, matrix: sparse.csr_array) -> None:
        size = matrix.shape[0]
        self._matrix = matrix
        self._system = sparse.eye_array(size, format="csr") - matrix
        self.iterates = is_well_connected(matrix)

    @cached_property
    def _factors(self) -> Any:
        return factorise(self._system)

    def __call__(self, constant: np.ndarray) -> np.ndarray:
        if not self._matrix.nnz:
            return constant.astype(float)
        if self.iterates:
            columns = [self._iterate(x) for x in constant.reshape(len(constant), -1).T]
            if self.iterates:
                return np.stack(columns, axis=1).reshape(constant.shape)
        return self._factors.solve(constant)

    def _iterate(self, constant: np.ndarray) -> np.ndarray:
        solution = np.zeros(len(constant))
        for _ in range(_KRYLOV_ROUNDS * self.iterates):
            residual = constant - self._system @ solution
            size = abs(residual).max()
            if size <= _RESIDUAL * (abs(solution).max() + abs(constant).max()):
                return solution
            step, failed = linalg.gmres(
                self._system, residual / size, rtol=1e-8, restart=_KRYLOV_STEPS, maxiter=4
            )
            if failed:
                break
            solution += size * step
        self.iterates = False
        return solution


def factorise(system: sparse.csr_array) -> Any:
    # Pivoting on the diagonal is stable for these systems, and keeps zeros and tiny values exact.
    settings = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
    # Factors this sparse have few columns alike, so narrow panels are about twice as fast.
    return linalg.splu(system.tocsc(), "MMD_AT_PLUS_A", relax=2, panel_size=2, **settings)


def is_well_connected(matrix: sparse.csr_array) -> bool:
    """Whether entries stay further from the diagonal, in a good order, than those of a grid do."""
    size = matrix.shape[0]
    if size <= _ALWAYS_FACTORED or not matrix.nnz:
        return False
    rank = np.empty(size, np.int64)
    rank[csgraph.reverse_cuthill_mckee(matrix)] = np.arange(size)
    entries = matrix.tocoo()
    return bool(abs(rank[entries.row] - rank[entries.col]).mean() > 2 * size**0.5)


def without_rows(matrix: sparse.csr_array, dropped: np.ndarray) -> sparse.csr_array:
    if not dropped.any():
        return matrix
    return sparse.csr_array(sparse.diags_array((~dropped).astype(float)) @ matrix)
