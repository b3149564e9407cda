import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sympy import sqrt, tanh

from benchmarks.problems import UNIT, Case, X, laplacian, made, u, x, y
from helpers.equations.accuracy.estimate import estimate_error
from helpers.equations.accuracy.split import split, to_split
from helpers.equations.accuracy.unseen import own_rates
from helpers.equations.layout.patches import Tree


def widths_after_a_split(steps, case, halvings):
    """Return the centres and the widths of the leaves."""
    fitted = steps.fitted(case, halvings, 8)
    tree = split(fitted.collocation, estimate_error(fitted, 1e-8), 1e-8)
    low, high = tree.low[tree.leaves], tree.high[tree.leaves]
    return (low + high) / 2, high - low


def test_a_front_is_split_across_and_the_rest_is_left(steps):
    case = made(laplacian, tanh(30 * (x - 0.62)) + y, {x: UNIT, y: UNIT})
    centres, widths = widths_after_a_split(steps, case, 2)
    assert (widths[abs(centres[:, 0] - 0.62) < 0.1, 0] < 0.25).all()
    assert (widths[centres[:, 0] < 0.25] == 0.25).all()
    assert (widths[:, 1] == 0.25).all()


def test_patches_shrink_towards_a_singularity(steps):
    case = Case(X.diff(x) - 1 / (2 * sqrt(x)), [u(1) - 1], {x: UNIT}, sqrt(x))
    centres, widths = widths_after_a_split(steps, case, 1)
    assert widths[centres.argmin()] == widths.min() < 0.25


@given(st.lists(st.floats(1e-12, 1), min_size=1, max_size=30))
def test_the_patches_to_split_are_the_worst_and_hold_most_of_the_blame(blame):
    blame = np.array(blame)
    chosen = to_split(blame, 1e-9)
    np.testing.assert_array_equal(blame[chosen], np.sort(blame)[::-1][: len(chosen)])
    assert blame[chosen].sum() > blame.sum() / 2


def test_patches_must_follow_the_equations_own_wavelength(steps):
    def width(wavenumber):
        problem = steps.problem(X.diff(x, 2) + wavenumber**2 * X, [u(0), u(1)], {x: UNIT})
        collocation = steps.collocation(problem, 0, 10)
        return own_rates(collocation, np.zeros(len(collocation.unit))).widths.item()

    assert width(200) == pytest.approx(width(100) / 2)
    assert width(100) < 10 * np.pi / 100  # at least two weights for each wavelength


@given(st.integers(0, 2**32 - 1), st.integers(1, 4))
def test_leaves_tile_the_box_and_points_find_theirs(seed, dimensions):
    rng, box = np.random.default_rng(seed), np.tile([-1.0, 2.0], (dimensions, 1))
    tree = Tree.over(box, [np.sort(rng.random(rng.integers(3))) for _ in box])
    for _ in range(3):
        tree = tree.halved(tree.leaves, rng.random((len(tree.leaves), dimensions)) < 0.3)[0]
    assert np.prod((tree.high - tree.low)[tree.leaves], axis=1).sum() == pytest.approx(
        3**dimensions
    )
    points = rng.uniform(-1, 2, (100, dimensions))
    leaf = tree.locate(points.T)
    assert np.isin(leaf, tree.leaves).all()
    assert ((tree.low[leaf] <= points) & (points <= tree.high[leaf])).all()
