import pickle

import numpy as np
import pytest
import scipy.optimize

from helpers import NotConverged, least_squares

T = np.linspace(0, 4, 30)
NOISE = np.random.default_rng(0).normal(0, 0.01, 30)


def decay(x):
    return x[0] * np.exp(-x[1] * T) + x[2] - (3 * np.exp(-1.3 * T) + 0.5 + NOISE)


def decay_jacobian(x):
    return np.column_stack([np.exp(-x[1] * T), -x[0] * T * np.exp(-x[1] * T), np.ones(30)])


BEST = scipy.optimize.least_squares(decay, [3, 1.3, 0.5], decay_jacobian, xtol=1e-15, ftol=1e-15).x


@pytest.mark.parametrize("jacobian", [None, decay_jacobian])
@pytest.mark.parametrize("x0", [[1, 1, 1], [0, 0, 0], [100, 0.01, -50]])
def test_a_noisy_fit_agrees_with_scipy(x0, jacobian):
    fit = least_squares(decay, x0, jacobian)
    np.testing.assert_allclose(fit.x, BEST, rtol=1e-7)
    np.testing.assert_array_equal(fit.residuals, decay(fit.x))
    assert fit.cost == pytest.approx(np.sum(decay(BEST) ** 2))


@pytest.mark.parametrize("size", [1e-20, 1e20])
def test_units_do_not_matter(size):
    unit = np.array([1e9, 1e-9, 1])
    fit = least_squares(lambda x: size * decay(x / unit), unit)
    np.testing.assert_allclose(fit.x / unit, BEST, rtol=1e-7)


@pytest.mark.parametrize(
    ("residual", "x0", "answer"),
    [
        (lambda x: [10 * (x[1] - x[0] ** 2), 1 - x[0]], [-1.2, 1], [1, 1]),  # Rosenbrock
        (lambda x: np.polyval(x, T) - (2 * T**2 + 1), [1, 1, 1], [2, 0, 1]),  # an exact zero
        (lambda x: np.polyval(x, T - 2) - (T - 2) ** 2, [1, 1], [0, np.var(T)]),  # an inexact one
        (lambda x: np.log(x) + 10, 5, [np.exp(-10)]),  # a full step leaves the domain
        (lambda x: x**2 + 1, 1, [0]),  # the slope vanishes at the minimum
        (lambda x: x - 2, 2, [2]),
        (lambda x: 1 / (1 + (T + 1e6 - x) ** 2) - 1 / (1 + (T - 2) ** 2), 1e6 + 1, [1e6 + 2]),
    ],
)
def test_known_minima(residual, x0, answer):
    np.testing.assert_allclose(least_squares(residual, x0).x, answer, rtol=1e-9, atol=1e-7)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"max_iterations": 2}, "max_iterations"),
        ({"jacobian": lambda x: -decay_jacobian(x)}, "still falls.*Check jacobian"),
        ({"x0": [1, 1e4, 1]}, r"x\[1\] has no effect"),
    ],
)
def test_a_point_that_is_no_minimum_is_never_returned(settings, cause):
    settings = {"x0": [1, 1, 1]} | settings
    with pytest.raises(NotConverged, match=cause) as caught:
        least_squares(decay, **settings)
    best = pickle.loads(pickle.dumps(caught.value)).best
    assert np.sum(decay(BEST) ** 2) < best.cost <= np.sum(decay(settings["x0"]) ** 2) + 1e-12


def test_functions_may_overwrite_their_argument_and_reuse_their_result():
    x0, out = np.ones(3), np.empty(30)

    def careless(x):
        out[:], x[:] = decay(x), 0
        return out

    np.testing.assert_allclose(least_squares(careless, x0).x, BEST, rtol=1e-7)
    assert x0.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"x0": []}, "x0 is empty"),
        ({"x0": [1, np.nan, 1]}, "x0 contains NaN"),
        ({"x0": np.ones((3, 1))}, "x0 must be a vector"),
        ({"x0": np.ones(5001)}, "parameters in x0"),
        ({"x0": np.ones(5000), "residual": lambda x: np.ones(5001)}, "residuals times parameters"),
        ({"residual": lambda x: x / 0}, r"residual\(x0\) contains NaN"),
        ({"residual": lambda x: 1j * x}, "complex"),
        ({"residual": lambda x: []}, "empty"),
        ({"residual": lambda x: x[x >= 1]}, "3 values at x0, and then 2"),
        ({"residual": T}, "must be functions"),
        ({"jacobian": lambda x: decay_jacobian(x).T}, r"shape \(3, 30\), not \(30, 3\)"),
        ({"max_iterations": 0}, "max_iterations"),
    ],
)
def test_bad_input_is_named(bad, message):
    with pytest.raises((ValueError, TypeError), match=message):
        least_squares(**{"residual": decay, "x0": [1, 1, 1]} | bad)
