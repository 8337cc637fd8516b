"""Solves x = b + Mx for a sparse substochastic M."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import csgraph, linalg

from gym_options.mdp.graphs import matrix_of
from gym_options.mdp.ragged import owners_of
from gym_options.planning.elimination import Elimination

# Up to the first size, dense factors are quicker than sparse ones. Up to the second, they are
# quicker than GMRES.
_SMALL, _MAX_DENSE = 600, 1500
# A hub has this many times the usual number of predecessors, and more than a grid's side.
_HUB_FACTOR = 10
# Each round of GMRES gains 8 digits, so two would do. A chain that needs more is not well mixed.
_KRYLOV_STEPS, _KRYLOV_RESTARTS, _KRYLOV_ROUNDS = 80, 4, 4
_KRYLOV_TOLERANCE = 1e-8
# A residual of this share of the solution is rounding error.
_RESIDUAL = 2e-15


class LinearSolver:
    """Factorises M, unless it is so well connected that the factors would be dense.

    Just then a Krylov method converges fast. Either way the answer is exact up to rounding.
    """

    _always_factored = _SMALL

    def __init__(self, matrix: sparse.csr_array) -> None:
        self._matrix = matrix
        self._iterates = matrix.shape[0] > self._always_factored and is_well_connected(matrix)

    def __call__(self, constant: np.ndarray) -> np.ndarray:
        if not self._matrix.nnz:
            return constant.astype(float)
        if self._iterates:
            try:
                return np.apply_along_axis(self._iterate, 0, constant)
            except np.linalg.LinAlgError:
                self._iterates = False
        return self._solve_directly(constant)

    def _solve_directly(self, constant: np.ndarray) -> np.ndarray:
        return self._factors.solve(constant)

    @cached_property
    def _factors(self) -> Factors:
        return Factors(self._system)

    @cached_property
    def _system(self) -> sparse.csr_array:
        return _system_of(self._matrix)

    def _iterate(self, constant: np.ndarray) -> np.ndarray:
        solution = np.zeros(len(constant))
        for _ in range(_KRYLOV_ROUNDS):
            residual = constant - self._system @ solution
            size = abs(residual).max()
            if size <= _RESIDUAL * (abs(solution).max() + abs(constant).max()):
                return solution
            step, failed = linalg.gmres(
                self._system,
                residual / size,
                rtol=_KRYLOV_TOLERANCE,
                restart=_KRYLOV_STEPS,
                maxiter=_KRYLOV_RESTARTS,
            )
            if failed:
                break
            solution += size * step
        raise np.linalg.LinAlgError("GMRES did not converge")


class PolicySolver(LinearSolver):
    """For the chain of a policy. It eliminates most states, and factorises only the rest.

    That is up to three times as fast. The chains of options gain nothing by it, since they fall
    into small parts or have no cycles.
    """

    _always_factored = _MAX_DENSE

    @property
    def n_hard_states(self) -> int:
        """The size of the system that is left for a factorisation or for GMRES."""
        return self._matrix.shape[0] if self._iterates else len(self._elimination.core)

    def _solve_directly(self, constant: np.ndarray) -> np.ndarray:
        vectors = np.array(constant.T, float, order="C", ndmin=2)
        core = self._elimination.core
        self._elimination.pass_on(vectors)
        if len(core):
            vectors[:, core] = self._core_factors.solve(vectors[:, core].T).T
        self._elimination.fill_in(vectors)
        return vectors.T.reshape(constant.shape)

    @cached_property
    def _elimination(self) -> Elimination:
        return Elimination(self._matrix)

    @cached_property
    def _core_factors(self) -> Factors | _DenseFactors:
        core = self._elimination.core_matrix()
        size = core.shape[0]
        if size <= _SMALL or (size <= _MAX_DENSE and is_well_connected(core)):
            return _DenseFactors(np.eye(size) - core.toarray())
        return Factors(_system_of(core))


class Factors:
    """The sparse LU factors of a diagonally dominant system."""

    def __init__(self, system: sparse.csr_array) -> None:
        self._factors = linalg.splu(
            system.tocsc(),
            "MMD_AT_PLUS_A",
            # Pivoting on the diagonal is stable here, and keeps zeros and tiny values exact.
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
            # Factors this sparse have few columns alike, so narrow panels are faster.
            relax=2,
            panel_size=2,
        )

    def solve(self, constant: np.ndarray, transposed: bool = False) -> np.ndarray:
        return self._factors.solve(constant, "T" if transposed else "N")


class _DenseFactors:
    def __init__(self, system: np.ndarray) -> None:
        # In the transpose the diagonal leads each column, so LAPACK pivots on it.
        self._factors, self._pivots, zero_pivot = lapack.dgetrf(system.T, overwrite_a=True)
        if zero_pivot:
            raise RuntimeError("the linear system is singular")

    def solve(self, constant: np.ndarray) -> np.ndarray:
        return lapack.dgetrs(self._factors, self._pivots, constant, trans=1)[0]


def _system_of(matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.eye_array(matrix.shape[0], format="csr") - matrix


def is_well_connected(matrix: sparse.csr_array) -> bool:
    """Whether entries stay further from the diagonal, in a good order, than those of a grid do.

    Steps into a hub, such as the subgoal of an option, do not count. There can be only a few hubs,
    and a factorisation leaves them until last.
    """
    size = matrix.shape[0]
    if size <= _SMALL:
        return False
    rows = owners_of(matrix.indptr)
    columns = matrix.indices
    if _is_near_diagonal(rows, columns, size):
        return False
    is_hub = np.bincount(columns) > size**0.5 + _HUB_FACTOR * matrix.nnz / size
    if is_hub.any():
        is_kept = ~is_hub[columns]
        rows, columns = rows[is_kept], columns[is_kept]
        matrix = matrix_of(np.ones(len(rows)), rows, columns, matrix.shape)
    rank = np.empty(size, np.int64)
    rank[csgraph.reverse_cuthill_mckee(matrix)] = np.arange(size)
    return not _is_near_diagonal(rank[rows], rank[columns], size)


def _is_near_diagonal(rows: np.ndarray, columns: np.ndarray, size: int) -> bool:
    return bool(abs(rows - columns).sum() <= 2 * size**0.5 * len(rows))


def without_rows(matrix: sparse.csr_array, dropped: np.ndarray) -> sparse.csr_array:
    if not dropped.any():
        return matrix
    return sparse.csr_array(sparse.diags_array((~dropped).astype(float)) @ matrix)
