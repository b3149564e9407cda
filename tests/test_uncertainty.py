import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from helpers.uncertainty import covariance, rank, with_error


@given(seed=st.integers(0, 999), orders=st.floats(0, 100))
def test_covariance_is_the_inverse_in_any_units(seed, orders):
    rng = np.random.default_rng(seed)
    J, units = rng.standard_normal((9, 4)), 10 ** rng.uniform(-orders, orders, 4)
    assert_allclose(covariance(J * units) * np.outer(units, units), np.linalg.inv(J.T @ J), 1e-9)


@given(seed=st.integers(0, 999), precision=st.sampled_from([1e-14, 1e-9, 1e-6]))
def test_only_the_parameters_of_a_combination_are_undetermined(seed, precision):
    rng = np.random.default_rng(seed)
    a, b, c = rng.standard_normal((3, 20))
    J = np.column_stack([a, b, 1e5 * b, 0 * a, c]) * (1 + precision * rng.uniform(-1, 1, (20, 5)))
    found, reduced = covariance(J, precision), np.column_stack([a, c, b])
    assert np.isinf(found.diagonal()).tolist() == [False, True, True, True, False]
    assert_allclose(found[::4, ::4], np.linalg.inv(reduced.T @ reduced)[:2, :2], atol=1e-5)
    assert np.isnan(found[0, 1])
    assert rank(J, precision) == 3


def test_fewer_residuals_than_parameters():
    found = covariance(np.array([[2.0, 0, 0], [1, 1, 1]]))
    assert_allclose(found.diagonal(), [0.25, np.inf, np.inf])
    assert np.isinf(covariance(np.zeros((2, 2))).diagonal()).all()


def test_precision_decides_between_nearly_and_wholly_redundant():
    J = np.array([[1, 1], [0, 1e-8]])
    assert_allclose(covariance(J).diagonal(), 1e16, rtol=1e-6)
    assert np.isinf(covariance(J, precision=1e-7).diagonal()).all()
    assert np.isinf(covariance(J, precision=np.array([1e-14, 1e-7])).diagonal()).all()


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (212.6837, 6.947, "212.7 ± 6.9"),
        (0.064121, 0.008281, "0.0641 ± 0.0083"),
        (1.23456, 0.0996, "1.23 ± 0.10"),
        (-1234.4, 46, "-1234 ± 46"),
        (12346.0, 678, "(1.235 ± 0.068)e+04"),
        (-0.001, 2.0, "0.0 ± 2.0"),
        (1.768e-5, 3.21e-8, "(1.7680 ± 0.0032)e-05"),
        (6.02214e23, 1.2e20, "(6.0221 ± 0.0012)e+23"),
        (3.0000000000000004, 1.23e-16, "3 ± 1.2e-16"),
        (0.0, 0.0, "0 ± 0"),
        (2.71828, np.inf, "2.718 ± inf"),
        (2.71828, np.nan, "2.718 ± nan"),
    ],
)
def test_a_value_gets_the_digits_that_it_deserves(value, error, text):
    assert with_error(np.float64(value), np.float64(error)) == text
