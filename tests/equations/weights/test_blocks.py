"""The block-sparse algebra, against dense LAPACK."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import LinAlgError

from helpers.equations.weights.blocks import Factor, Jacobian
from helpers.equations.weights.cholesky import Cholesky, Coupling, Gram
from helpers.equations.weights.ordering import LEAST_LINKED, Ordering
from helpers.equations.weights.rows import Dependence, Rows
from helpers.equations.weights.tables import Changes, add_at

FUNCTIONS, PRODUCTS = 2, LEAST_LINKED // 2
SIZE = FUNCTIONS * PRODUCTS
seeds, counts = st.integers(0, 2**32 - 1), st.integers(1, 8)


@dataclass
class AnyTables:
    """Stands in for `Tables`, with any numbers (groups, products, points) for one derivative."""

    patch: np.ndarray
    table: np.ndarray

    def part(self, order, groups, products):
        return self.table[groups, products]

    def values(self, weights, orders):
        return (weights[self.patch] @ self.table)[:, :, None]

    def add_moments(self, totals, values, orders):
        add_at(totals, self.patch, values[:, :, 0] @ self.table.mT)


def random_jacobian(rng, count, constants):
    """Return rows within each patch and rows that join two or three, and the same as one matrix.

    Some joins are short enough for links, and some are not.
    """
    kinds = [([np.arange(count)], 3 * SIZE)]
    for sides, length in (2, 4), (3, 3), (2, SIZE):
        kinds.append((rng.integers(count, size=(sides, rng.integers(1, count + 1))), length))
    rows, dense, between = [], [], Counter()
    for patches, length in kinds:
        groups = len(patches[0])
        tables = [AnyTables(p, rng.standard_normal((groups, PRODUCTS, length))) for p in patches]
        slopes = rng.standard_normal((len(tables), groups, 1, FUNCTIONS, 1, length))
        border = rng.standard_normal((groups, constants, 1, length))
        dependences = [Dependence(t, ((0,),), s) for t, s in zip(tables, slopes, strict=True)]
        rows.append(
            Rows((groups, 1, length), dependences, border if constants else None, None, None)
        )
        for group, own in enumerate(np.transpose(patches).tolist()):
            part = np.zeros((count, FUNCTIONS, PRODUCTS, length))
            for patch, side, slope in zip(own, tables, slopes, strict=True):
                part[patch] += slope[group, 0] * side.table[group]
            dense.append(np.vstack([part.reshape(-1, length), border[group, :, 0]]).T)
            for pair in [(i, j) for i in own for j in own if i < j]:
                between[pair] += length
    shape, ordering = (count, FUNCTIONS, PRODUCTS), Ordering(count, SIZE, between)
    return Jacobian(rows, shape, constants, Changes(), ordering, lambda: None), np.vstack(dense)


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
    gram = Gram(np.array([np.eye(2)] * 2), [Coupling(1, 0, 0, 2 * np.eye(2))])
    with pytest.raises(LinAlgError):
        Cholesky(gram, Ordering(2, 2, {(0, 1): 2}), 0.0, 0.0, lambda: None)


@pytest.mark.parametrize("rows", [10, SIZE])
@pytest.mark.parametrize("is_star", [False, True])
def test_the_factor_of_a_chain_or_a_star_grows_as_its_patches(is_star, rows):
    pairs = {(0 if is_star else i - 1, i): rows for i in range(1, 200)}
    assert Ordering(200, SIZE, pairs).plan(SIZE).entries < 2.1 * 200 * SIZE**2


def test_links_halve_the_factor_of_a_grid():
    pairs = [(i, i + step) for i in range(380) for step in (1, 20) if step > 1 or i % 20 < 19]
    linked, direct = (Ordering(400, 66, dict.fromkeys(pairs, rows)) for rows in (21, 66))
    assert linked.plan(66).entries < direct.plan(66).entries / 2
