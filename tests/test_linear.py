import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import linalg

from gym_options.planning.elimination import Elimination
from gym_options.planning.linear import PolicySolver, is_well_connected


def chain(successors, seed=0):
    """Each row of `successors` lists where a state may go, perhaps more than once."""
    size, width = successors.shape
    chances = 0.99 * np.random.default_rng(seed).dirichlet(np.ones(width), size)
    parts = chances.ravel(), successors.ravel(), np.arange(size + 1) * width
    return sparse.csr_array(parts, shape=(size, size))


def grid(side):
    row, column = np.divmod(np.arange(side * side)[:, None], side)
    rows = np.clip(row + np.array([0, 0, 1, -1]), 0, side - 1)
    return rows * side + np.clip(column + np.array([1, -1, 0, 0]), 0, side - 1)


def drawn(size, width):
    return np.random.default_rng(size).integers(size, size=(size, width))


@pytest.mark.parametrize(
    ("successors", "least_core", "most_core"),
    [
        (drawn(300, 1), 0, 0),
        (grid(9), 0, 0),
        (drawn(300, 4), 100, 200),
        (grid(60), 601, 1000),
        (np.column_stack([np.roll(np.arange(1200), 1), np.zeros(1200, int)]), 1200, 1200),
    ],
    ids=["sure", "small grid", "dense core", "sparse core", "every state leads to one"],
)
def test_solutions_agree_with_scipys(successors, least_core, most_core):
    matrix = chain(successors)
    assert least_core <= len(Elimination(matrix).core) <= most_core
    constant = np.random.default_rng(0).normal(size=(len(successors), 3))
    system = sparse.eye_array(len(successors), format="csr") - matrix
    expected = linalg.spsolve(system.tocsc(), constant)
    solve = PolicySolver(matrix)
    np.testing.assert_allclose(solve(constant), expected, atol=1e-11)
    np.testing.assert_allclose(solve(constant[:, 1]), expected[:, 1], atol=1e-11)


def test_a_grid_with_hubs_is_not_taken_for_a_well_connected_chain():
    shuffled = np.random.default_rng(0).permutation(2500)
    hubs = chain(np.column_stack([grid(50), drawn(2500, 1) // 500 * 500]))
    assert not is_well_connected(hubs) and not is_well_connected(hubs[shuffled][:, shuffled])
    assert is_well_connected(chain(np.column_stack([grid(50), drawn(2500, 1)])))


def test_tiny_values_keep_their_digits_and_zeros_stay_zero():
    size = 500
    matrix = sparse.diags_array([0.5], offsets=[1], shape=(size, size), format="csr")
    values = PolicySolver(matrix)(np.eye(size)[400])
    assert values.tolist() == [0.5 ** (400 - s) * (s <= 400) for s in range(size)]


def test_a_singular_system_is_refused():
    with pytest.raises(RuntimeError, match="singular"):
        PolicySolver(sparse.csr_array([[0.0, 1.0], [1.0, 0.0]]))(np.ones(2))
