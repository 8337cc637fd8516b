"""The smoothest eigenvectors of a graph's Laplacian."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg as dense_linalg
from scipy import sparse
from scipy.sparse import csgraph, linalg

from gym_options.mdp.ragged import groups_of
from gym_options.planning.linear import factorise, is_well_connected

MAX_EIGENVECTOR_ENTRIES = 100_000_000
_MAX_DENSE = 300
_SHIFT = 1e-11


class Mode(NamedTuple):
    """An eigenvector, on the nodes of one connected component."""

    value: float
    nodes: np.ndarray
    vector: np.ndarray


def smoothest_modes(adjacency: sparse.csr_array, count: int, normed: bool, seed: int) -> list[Mode]:
    """Up to `count`, smoothest first, without the one trivial vector that each component has."""
    if count * adjacency.shape[0] > MAX_EIGENVECTOR_ENTRIES:
        raise ValueError(f"eigenvectors × states is past the limit of {MAX_EIGENVECTOR_ENTRIES:,}")
    label = csgraph.connected_components(adjacency, directed=False)[1]
    modes = []
    for nodes in groups_of(label):
        if len(nodes) > 1:
            laplacian = sparse.csr_array(
                csgraph.laplacian(adjacency[nodes][:, nodes], normed=normed)
            )
            values, vectors = _lowest(laplacian, min(count + 1, len(nodes)), seed)
            order = np.argsort(values, kind="stable")[1:]
            modes += [Mode(values[i], nodes, _signed(vectors[:, i])) for i in order]
    return sorted(modes, key=lambda mode: float(f"{mode.value:.8g}"))[:count]


def _lowest(laplacian: sparse.csr_array, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    size = laplacian.shape[0]
    if size <= max(_MAX_DENSE, 3 * count):
        return dense_linalg.eigh(laplacian.toarray(), subset_by_index=(0, count - 1))
    settings = {"k": count, "v0": np.random.default_rng(seed).standard_normal(size), "tol": 1e-10}
    if is_well_connected(laplacian):
        # The solver's tolerance is relative, so no eigenvalue may be 0.
        values, vectors = linalg.eigsh(laplacian + sparse.eye_array(size), which="SA", **settings)
        return values - 1, vectors
    solve = factorise(laplacian + _SHIFT * sparse.eye_array(size)).solve
    inverse = linalg.LinearOperator(laplacian.shape, solve, dtype=float)
    return linalg.eigsh(laplacian, sigma=-_SHIFT, OPinv=inverse, **settings)


def first_highest(values: np.ndarray) -> int:
    """The first position of the maximum, so that rounding does not decide between equals."""
    return int(np.argmax(values >= values.max() - 1e-9 * abs(values).max()))


def _signed(vector: np.ndarray) -> np.ndarray:
    return vector * np.sign(vector[first_highest(abs(vector))])
