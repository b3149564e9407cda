import pickle

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st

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
    ],
)
def test_a_point_that_is_no_minimum_is_never_returned(settings, cause):
    settings = {"x0": [1, 1, 1]} | settings
    with pytest.raises(NotConverged, match=cause) as caught:
        least_squares(decay, **settings)
    best = pickle.loads(pickle.dumps(caught.value)).best
    assert np.sum(decay(BEST) ** 2) < best.cost <= np.sum(decay(settings["x0"]) ** 2) + 1e-12


def test_a_parameter_with_no_effect_is_named():
    with pytest.raises(NotConverged, match=r"x\[1\] has no effect") as caught:
        least_squares(lambda x: x[0] - T, [1, 1])
    assert caught.value.best.x[0] == pytest.approx(2)


@pytest.mark.parametrize("x0", [87.7, 100])  # squares overflow in the derivatives, or in the cost
def test_a_start_that_overflows_is_not_taken_for_a_minimum(x0):
    assert least_squares(lambda x: np.exp(x * T) - np.exp(T), x0).x[0] == pytest.approx(1)


def test_a_start_on_a_plateau_is_left():
    fit = least_squares(lambda x: np.exp(-x * T) - np.exp(-1.3 * T), 1e4)
    assert fit.x[0] == pytest.approx(1.3)


CONCENTRATIONS = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)  # Treloar's puromycin data
RATES = np.array([76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200])


@pytest.mark.parametrize("V", [-1, 1, 25])
@pytest.mark.parametrize("K", [-10, -0.3, -0.038, 0, 1, 100])
def test_no_start_is_stranded_behind_a_pole(V, K):
    fit = least_squares(lambda x: x[0] * CONCENTRATIONS / (x[1] + CONCENTRATIONS) - RATES, [V, K])
    np.testing.assert_allclose(fit.x, [212.6837, 0.0641213], rtol=1e-5)


@pytest.mark.parametrize("start", [75, 130, 250])
def test_a_pole_far_from_zero_among_shuffled_rows(start):
    t = np.random.default_rng(0).uniform(60, 300, 30)
    fit = least_squares(lambda x: x[0] / (t - x[1]) - 400 / (t - 45) - NOISE, [1, start])
    np.testing.assert_allclose(fit.x, [400, 45], rtol=1e-2)


@pytest.mark.parametrize(
    ("residual", "x0", "cost"),
    [
        (lambda x: x**2 - 1, 0, 0),  # a maximum
        (lambda x: x[0] + x[1] ** 2 * T - (1 + 4 * T), [0, 0], 0),
        (lambda x: [x[0], x[0] ** 2 - 1], 0, 0.75),  # a maximum at which J has full rank
        (lambda x: [x[0], x[1], 3 * x[0] * x[1] + 1], [0, 0], 5 / 9),  # a saddle between the axes
        (lambda x: x**3 + 1, 0, 0),  # an inflection
        (lambda x: x[0] * x[1] * x[2] * T + T, [0, 0, 0], 0),
        (lambda x: np.exp(-np.outer(T, x)).sum(1) - np.exp(-T) - np.exp(-3 * T), [2, 2], 0),
    ],
)
def test_a_saddle_or_maximum_is_left(residual, x0, cost):
    assert least_squares(residual, x0).cost == pytest.approx(cost, abs=1e-12)


def peak(t, height, centre, width):
    return height * np.exp(-(((t - centre) / width) ** 2))


@pytest.mark.parametrize("x0", [[1, 3.1, 0.4], [5, 2.9, 0.25], [2, 3, 0.3]])
def test_a_start_at_the_smaller_peak_gets_that_peak(x0):
    t = np.linspace(0, 4, 100)
    fit = least_squares(lambda x: peak(t, *x) - peak(t, 9, 1, 0.3) - peak(t, 2, 3, 0.3), x0)
    np.testing.assert_allclose(fit.x, [2, 3, 0.3], rtol=1e-4)


@pytest.mark.parametrize("x0", [[1, 1, 1], [1, 100, 1], [-1, 0, 0.1]])
def test_a_start_at_no_peak_finds_one_and_keeps_the_sign_of_its_width(x0):
    fit = least_squares(lambda x: peak(10 * T, *x) - peak(10 * T, 5, 25, 4) - NOISE, x0)
    np.testing.assert_allclose(fit.x, [5, 25, 4], rtol=1e-2)


def test_a_function_need_not_work_at_further_starts():
    def residual(x):
        if min(x) < 0:
            raise ValueError("math domain error")
        return [x[0] - 1, x[0] - 3, x[1] - 1, x[1] - 2]

    np.testing.assert_allclose(least_squares(residual, [2, 2]).x, [2, 1.5])


@given(seed=st.integers(0, 9999))
def test_bounds_agree_with_scipy_and_are_never_crossed(seed):
    rng = np.random.default_rng(seed)
    A, b = rng.standard_normal((20, 4)) + 2, 5 * rng.standard_normal(20)
    lower, upper = rng.choice([-np.inf, -0.3, 0], 4), rng.choice([0.2, 1, np.inf], 4)
    seen = []

    def residual(x):
        seen.append(x)
        return A @ x - b

    fit = least_squares(residual, np.zeros(4), bounds=(lower, upper))
    exact = scipy.optimize.lsq_linear(A, b, (lower, upper), method="bvls", tol=1e-14).x
    np.testing.assert_allclose(fit.x, exact, atol=1e-6)
    assert ((lower <= seen) & (seen <= upper)).all()


@pytest.mark.parametrize("jacobian", [None, decay_jacobian])
@pytest.mark.parametrize("bounds", [(0, np.inf), (0, [9, 1, 9]), ([0, 1, 0], [9, 1 + 1e-9, 9])])
def test_a_bounded_curve_agrees_with_scipy(bounds, jacobian):
    fit = least_squares(decay, [1, 1, 0], jacobian, bounds=bounds)
    tight = dict.fromkeys(["xtol", "ftol", "gtol"], 1e-15)
    expected = scipy.optimize.least_squares(decay, [1, 1, 1], decay_jacobian, bounds, **tight).x
    np.testing.assert_allclose(fit.x, expected, rtol=1e-6)


@pytest.mark.parametrize("calls", [2, 60, 200])
def test_an_interrupt_stops_and_keeps_the_best_fit(calls):
    seen = []

    def residual(x):
        seen.append(x)
        if len(seen) == calls:
            raise KeyboardInterrupt
        return decay(x)

    with pytest.raises(KeyboardInterrupt) as stop:
        least_squares(residual, [1, 1, 1])
    best = stop.value.best
    assert best.cost == pytest.approx(np.sum(decay(best.x) ** 2))
    assert calls == 2 or best.cost < 0.1 * np.sum(decay([1, 1, 1]) ** 2)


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
        ({"jacobian": (0, 9)}, "bounds by name"),
        ({"bounds": [(0, 9)] * 3}, r"bounds must be \(lower, upper\)"),
        ({"bounds": ([0, 0], 9)}, "each of the 3 parameters"),
        ({"bounds": (9, 0)}, "must be below its upper"),
        ({"bounds": (0, None)}, "np.inf for no bound"),
        ({"bounds": ([0, 2, 0], 9)}, r"x0\[1\] = 1 is outside"),
    ],
)
def test_bad_input_is_named(bad, message):
    with pytest.raises((ValueError, TypeError), match=message):
        least_squares(**{"residual": decay, "x0": [1, 1, 1]} | bad)
