"""The block-sparse algebra, against dense LAPACK."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import LinAlgError

from helpers.equations.weights.blocks import Cholesky, Factor, Jacobian, Ordering, Rows

FUNCTIONS, PRODUCTS = 2, 3
SIZE = FUNCTIONS * PRODUCTS
seeds, counts = st.integers(0, 2**32 - 1), st.integers(1, 12)


def random_jacobian(rng, count, constants):
    """Return rows within each patch and rows that join any two, and the same as one matrix."""
    pairs = rng.integers(count, size=(2, rng.integers(1, 2 * count + 1)))
    rows, dense = [], []
    for patches, length in ([np.arange(count)], 3 * SIZE), (list(pairs), 4):
        groups = len(patches[0])
        matrices = [rng.standard_normal((groups, SIZE, length)) for _ in patches]
        border = rng.standard_normal((groups, constants, length))
        rows.append(Rows(patches, matrices, border if constants else None, (groups, length)))
        for group in range(groups):
            part = np.zeros((count, SIZE, length))
            for patch, matrix in zip(patches, matrices, strict=True):
                part[patch[group]] += matrix[group]
            dense.append(np.vstack([*part, border[group]]).T)
    ordering = Ordering(count, pairs.T.tolist())
    J = Jacobian(rows, (count, FUNCTIONS, PRODUCTS), constants, ordering, lambda: None)
    return J, np.vstack(dense)


@given(seeds, counts, st.integers(0, 3), st.sampled_from([(), (3,)]))
def test_products_with_the_jacobian(seed, count, constants, columns):
    rng = np.random.default_rng(seed)
    J, dense = random_jacobian(rng, count, constants)
    r, step = (rng.standard_normal((length, *columns)) for length in dense.shape)
    np.testing.assert_allclose(J @ step, dense @ step, atol=1e-11)
    np.testing.assert_allclose(J.transposed_times(r), dense.T @ r, atol=1e-11)


@given(seeds, counts, st.sampled_from([0.0, 2.5]), st.integers(1, 3))
def test_cholesky_solves_the_normal_equations(seed, count, damping, columns):
    rng = np.random.default_rng(seed)
    J, dense = random_jacobian(rng, count, 0)
    right = rng.standard_normal((count * SIZE, columns))
    factor = Cholesky(J.gram, J.ordering, damping, 0.0, J.tick)
    found = factor.solve(right.reshape(count, SIZE, columns))
    expected = np.linalg.solve(dense.T @ dense + damping * np.eye(len(right)), right)
    np.testing.assert_allclose(found.reshape(right.shape), expected, atol=1e-11)


@given(seeds, counts, st.integers(0, 3), st.booleans(), st.sampled_from([0.0, 2.5]), st.booleans())
def test_a_step_is_that_of_least_squares(seed, count, constants, free, damping, narrow):
    rng = np.random.default_rng(seed)
    J, dense = random_jacobian(rng, count, constants)
    r, width = rng.standard_normal(len(dense)), PRODUCTS - narrow
    moves = np.append(np.arange(count * SIZE) % PRODUCTS < width, np.full(constants, free))
    damped = np.vstack([dense[:, moves], np.sqrt(damping) * np.eye(moves.sum())])
    expected = np.zeros(len(moves))
    expected[moves] = np.linalg.lstsq(damped, np.append(-r, np.zeros(moves.sum())))[0]
    factor = Factor(J, free, damping, width if narrow else None)
    np.testing.assert_allclose(factor.least_squares(r), expected, atol=1e-10)


def test_an_indefinite_matrix_has_no_factor():
    blocks = {(0, 0): np.eye(2), (1, 1): np.eye(2), (1, 0): 2 * np.eye(2)}
    with pytest.raises(LinAlgError):
        Cholesky(blocks, Ordering(2, [(0, 1)]), 0.0, 0.0, lambda: None)


def test_a_chain_and_a_star_fill_in_no_blocks():
    assert Ordering(50, [(i, i + 1) for i in range(49)]).blocks == 99
    assert Ordering(50, [(0, i) for i in range(1, 50)]).blocks == 99
