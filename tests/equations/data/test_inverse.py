"""Fits to measurements, against SciPy's fits of the exact solution."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy.optimize import curve_fit
from sympy import Function, pi, sin

from benchmarks import growth
from benchmarks.outcomes import solved
from benchmarks.problems import ENDS, SQUARE, UNIT, D, T, U, X, t, u, v, x
from helpers import NotConverged, solve

a, b, q = *sp.symbols("a b"), Function("q")
TIMES = np.linspace(0.2, 5, 25)
BARS = 0.01 * (1 + TIMES)


def chain(times, first, second):
    """Return u and v for u -> v -> nothing."""
    left = np.exp(-first * times)
    return left, first / (second - first) * (left - np.exp(-second * times))


def fit_chain(data, **options):
    equations = [T.diff(t) + a * T, v(t).diff(t) - a * T + b * v(t)]
    options = {"unknowns": {a: 2, b: 0.1}, "data": data} | options
    return solve(equations, [u(0) - 1, v(0)], {t: (0, 5)}, **options)


def assert_agrees(solution, model, values, start, bars=None):
    best, covariance = curve_fit(
        lambda _, *constants: model(*constants), None, values, start, bars, bars is not None
    )
    errors = np.sqrt(covariance.diagonal())
    assert (abs(list(solution.unknowns.values()) - best) < errors / 20).all()
    np.testing.assert_allclose(list(solution.standard_errors.values()), errors, rtol=0.02)


@pytest.fixture(scope="module")
def table():
    exact = np.array(chain(TIMES, 1.0, 0.4))
    noisy = exact + BARS * np.random.default_rng(0).standard_normal(exact.shape)
    return pd.DataFrame({"t": TIMES, "u": noisy[0], "v": noisy[1], "bar": BARS})


@pytest.mark.parametrize(
    ("sigma", "bars"),
    [
        (0.03, [0.03 + 0 * BARS] * 2),
        ("bar", [BARS, BARS]),
        ({u: "bar", v: 0.05}, [BARS, 0.05 + 0 * BARS]),
        ({"u": 0.05, v(t): "bar"}, [0.05 + 0 * BARS, BARS]),
    ],
)
def test_error_bars_in_each_form(table, sigma, bars):
    assert_agrees(
        fit_chain(table, sigma=sigma),
        lambda *rates: np.ravel(chain(TIMES, *rates)),
        np.r_[table.u, table.v],
        [1, 0.4],
        np.ravel(bars),
    )


def test_without_error_bars_the_scatter_gives_the_errors(table):
    solution = fit_chain(table[["t", "v"]])
    assert_agrees(solution, lambda *rates: chain(TIMES, *rates)[1], table.v, [1, 0.4])
    again = pickle.loads(pickle.dumps(solution))
    assert again.standard_errors == solution.standard_errors
    assert "±" in repr(again)


def test_gaps_and_separate_tables_say_the_same(table):
    gappy = table.assign(u=table.u.where(TIMES < 2), v=table.v.where(TIMES > 1).astype("Float64"))
    tables = [gappy[["t", "u"]].dropna(), gappy[["v", "t"]].dropna()[::-1].to_dict("list")]
    for data in gappy, tables:
        assert_agrees(
            fit_chain(data, sigma=0.03),
            lambda *rates: np.ravel(chain(TIMES, *rates))[np.r_[TIMES < 2, TIMES > 1]],
            np.r_[table.u[TIMES < 2], table.v[TIMES > 1]],
            [1, 0.4],
            np.full((TIMES < 2).sum() + (TIMES > 1).sum(), 0.03),
        )


def test_a_measured_expression(table):
    total = table.u + 3 * table.v
    solution = fit_chain({"t": TIMES, T + 3 * v(t): total}, unknowns={a: 1.3, b: 0.3})
    assert_agrees(solution, lambda *rates: np.dot([1, 3], chain(TIMES, *rates)), total, [1, 0.4])


def test_a_measured_flux():
    def flux(diffusivity):
        return diffusivity * np.pi * np.exp(-diffusivity * np.pi**2 * TIMES / 5)

    measured = flux(0.3) + 0.01 * np.random.default_rng(0).standard_normal(len(TIMES))
    data = {"t": TIMES / 5, D * U.diff(x).subs(x, 0): measured}
    conditions = [u(x, 0) - sin(pi * x), *ENDS]
    rod = solve(U.diff(t) - D * U.diff(x, 2), conditions, SQUARE, unknowns={D: 0.5}, data=data)
    assert_agrees(rod, flux, measured, [0.3])


def test_data_stand_in_for_a_missing_condition(table):
    solution = solve(T.diff(t) + a * T, [], {t: (0, 5)}, unknowns={a: 2}, data=table[["t", "u"]])
    best, covariance = curve_fit(lambda s, rate, u0: u0 * np.exp(-rate * s), TIMES, table.u)
    errors = np.sqrt(covariance.diagonal())
    assert (abs([solution.unknowns[a], solution(0)] - best) < errors / 20).all()
    assert solution.standard_errors[a] == pytest.approx(errors[0], rel=0.05)


def test_an_unknown_source():
    xs = np.linspace(0, 1, 100)
    values = np.sin(np.pi * xs) + 0.003 * np.random.default_rng(0).standard_normal(100)
    data = {"x": xs, "u": values}
    found = solve(X.diff(x, 2) - q(x), [u(0), u(1)], {x: UNIT}, unknowns={q(x): 0}, data=data)
    right = -(np.pi**2) * np.sin(np.pi * xs)
    assert np.linalg.norm(found[q](xs) - right) < 0.05 * np.linalg.norm(right)


def test_the_summary_names_unused_columns_and_the_plot_shows_the_data(table):
    solution = fit_chain(table.assign(note="fine"), sigma="bar")
    assert "not used: 'note'\n" in repr(solution)
    np.testing.assert_allclose(solution.plot()[1].containers[0][0].get_ydata(), table.v)


@pytest.mark.parametrize("sigma", [None, 0.01])
@pytest.mark.parametrize(
    "values", [np.exp(-TIMES / 2) * np.cos(2 * TIMES), 0.3 + 1 / (1 + 4 * TIMES)]
)
def test_a_wrong_model_is_refused(values, sigma):
    data = {"t": TIMES, "u": values}
    with pytest.raises(NotConverged, match="misses the data"):
        solve(T.diff(t) + a * T, [u(0) - 1], {t: (0, 5)}, unknowns={a: 1}, data=data, sigma=sigma)


def test_a_constant_that_the_data_do_not_feel_is_named(table):
    with pytest.raises(NotConverged, match="do not determine b:"):
        fit_chain(table[["t", "u"]])


@pytest.mark.parametrize(
    ("data", "sigma", "message"),
    [
        ({"t": [1, 2], "u": [0.5, "0,2"]}, None, "'0,2' at position 1"),
        ({"t": [1, 2], "u": [0.5, np.inf]}, None, "inf at position 1"),
        ({"t": pd.to_datetime(["2020-01-01"]), "u": [0.5]}, None, "Column t .* dates"),
        ({"t": [1, np.nan], "u": [0.5, 0.2]}, None, "t of data is NaN"),
        ({"t": [1, 2, 3], "u": [0.5, 0.2]}, None, "equally long"),
        ({"time": [1], "u": [0.5]}, None, "no column 't'"),
        ({"t": [1], "u": [[0.5]]}, None, "flat list"),
        (np.ones((3, 2)), None, "DataFrames or dicts"),
        ({"t": [1], "u": [0.5]}, "bar", "no column 'bar'"),
        ({"t": [1], "u": [0.5]}, 0, "sigma must be above 0"),
        ({"t": [1], "u": [0.5]}, {v: 1}, "not measured"),
        (None, 1, "there is no data"),
    ],
)
def test_slips_are_named(data, sigma, message):
    with pytest.raises(ValueError, match=message):
        fit_chain(data, sigma=sigma)


def test_an_unknown_function_with_too_fine_detail_is_refused():
    ts = np.linspace(0, 1, 400)
    data = {"t": ts, "u": ts + np.sin(90 * ts) / 90}
    with pytest.raises(NotConverged, match="detail"):
        solve(T.diff(t) - q(t), [u(0)], {t: UNIT}, unknowns={q(t): 0}, data=data)


def test_one_measurement_shows_no_scatter():
    data = {"t": [1], "u": [0.5]}
    fit = solve(T.diff(t) + D * T, [u(0) - 1], {t: UNIT}, unknowns={D: 1}, data=data)
    assert not np.isfinite(fit.standard_errors[D])


def test_memory_grows_with_the_measurements_and_not_with_their_square():
    case = growth.measured(10_000)
    tracemalloc.start()
    solution = solved(case)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert case.error_of(solution) < 2 * case.tol
    assert peak < 2e8
