import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit
from scipy.stats import linregress

from helpers import least_squares

T = np.linspace(0, 4, 30)
NOISE = np.random.default_rng(0).normal(0, 0.05, 30)
LINE = 1 + 2 * T + NOISE


def decay(t, a, k, c):
    return a * np.exp(-k * t) + c


def decay_jacobian(t, a, k, c):
    return np.column_stack([np.exp(-k * t), -a * t * np.exp(-k * t), np.ones(len(t))])


@pytest.mark.parametrize("unit", [1, np.array([1e-9, 1e12, 1])])
@pytest.mark.parametrize("sigma", [np.ones(30), 1 + T])
def test_the_covariance_matches_scipy(sigma, unit):
    y = decay(T, 3, 1.3, 0.5) + sigma * NOISE
    fit = least_squares(lambda x: (decay(T, *(x / unit)) - y) / sigma, unit * np.ones(3))
    _, expected = curve_fit(decay, T, y, [3, 1, 1], sigma, jac=decay_jacobian, ftol=1e-14)
    assert_allclose(fit.covariance, expected * np.outer(unit, unit), rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"jacobian": lambda x: 2 * np.column_stack([T**0, T])},  # wrong, but leads to the minimum
        {"bounds": (0, [9, linregress(T, LINE).slope])},  # so its differences are one-sided
    ],
)
def test_standard_errors_of_a_line(options):
    fit, line = (
        least_squares(lambda x: x[0] + x[1] * T - LINE, [0, 0], **options),
        linregress(T, LINE),
    )
    assert_allclose(fit.standard_errors, [line.intercept_stderr, line.stderr], rtol=1e-6)


@pytest.mark.parametrize("slope", [np.multiply, np.add, lambda a, b: a * np.exp(b)])
@pytest.mark.parametrize("noise", [0, 1])
def test_redundant_parameters_get_infinite_errors_and_the_others_their_own(slope, noise):
    y = 1 + 2 * T + noise * NOISE
    fit = least_squares(lambda x: x[0] + slope(x[1], x[2]) * T - y, [1, 2, 3])
    expected = [noise * linregress(T, LINE).intercept_stderr, np.inf, np.inf]
    assert_allclose(fit.standard_errors, expected, rtol=1e-6, atol=1e-12)
    assert repr(fit).count("not determined") == 2


@pytest.mark.parametrize("points", [2, 3])
def test_a_curve_through_every_point_has_no_finite_errors(points):
    fit = least_squares(lambda x: np.polyval(x, T[1 : points + 1]) - LINE[:points], [1, 1, 1])
    assert np.isinf(fit.standard_errors).all()


def test_a_fit_unpacks_pickles_and_shows_itself():
    fit = least_squares(lambda x: x[0] + x[1] * T - LINE, [2, 0], bounds=([1.5, 0], 9))
    x, cost, residuals, iterations = fit
    assert (x[0], cost) == (1.5, residuals @ residuals)
    assert iterations > 0
    again = pickle.loads(pickle.dumps(fit))
    assert np.array_equal(again.covariance, fit.covariance)
    error = np.sqrt(cost / 28 * np.mean(T**2) / (30 * T.var()))  # of an intercept
    assert f"| `x[0]` | 1.500 ± {error:.3f} (at a bound) |" in again._repr_markdown_()


def test_a_fit_from_the_first_release_says_that_it_has_no_covariance():
    stored = Path(__file__).parent.parent / "stored" / "format1" / "fit.pickle"
    fit = pickle.loads(stored.read_bytes())["stored"]
    with pytest.raises(AttributeError, match="no covariance"):
        _ = fit.standard_errors
    assert "no standard error" in fit._repr_markdown_()
