"""Functions that the user gives as Python code."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline, make_interp_spline
from sympy import Derivative, Function, sin

from benchmarks.problems import ENDS, HEAT, SQUARE, UNIT, T, X, t, u, x
from helpers import solve
from helpers.equations.reading.known import KnownFunction, breaks

f = Function("f")
GRID, KNOTS = np.linspace(0, 1, 101), np.array([0, 0.13, 0.4, 0.77, 1])
TABLE = np.array([1, 3, 0.5, 2, 1.5])


@pytest.mark.parametrize(("order", "within"), [(0, 0), (1, 1e-8), (2, 1e-5), (3, 1e-3), (4, 2e-2)])
def test_slopes_are_right_up_to_the_ends_and_never_look_beyond(order, within):
    def inside_only(xs):
        assert ((xs >= 0) & (xs <= 1)).all()
        return np.exp(2 * xs)

    found = KnownFunction("f", inside_only, ((0, 1),))(order, GRID)
    np.testing.assert_allclose(found, 2**order * np.exp(2 * GRID), rtol=within)


def test_a_mixed_slope():
    function = KnownFunction("f", lambda a, b: np.sin(a * b), ((0, 1), None))
    expected = np.cos(2 * GRID) - 2 * GRID * np.sin(2 * GRID)
    np.testing.assert_allclose(function(1, 1, GRID, 2.0), expected, atol=1e-5)


def test_a_slope_does_not_reach_over_a_kink():
    function = KnownFunction("f", lambda xs: abs(xs - 0.3), ((0, 1),))
    np.testing.assert_allclose(function(1, 0.3 + np.array([-1e-7, 1e-7])), [-1, 1], rtol=1e-6)


@given(st.floats(0.05, 0.45), st.floats(0.55, 0.95))
def test_a_kink_and_a_jump_are_found(kink, jump):
    _, before, after = breaks(lambda _, s: np.sin(s) + abs(s - kink) + (s > jump), 1, 1000)
    np.testing.assert_allclose([before, after], [[kink, jump]] * 2, atol=1e-12)


def test_a_smooth_function_has_no_breaks():
    assert not breaks(lambda _, s: np.sin(40 * s) + np.exp(5 * s), 1, 1000)[0].size


@pytest.mark.parametrize("degree", [0, 1, 3])
def test_a_tabulated_source_is_integrated_and_pickles(degree):
    table = make_interp_spline(KNOTS, TABLE, degree)
    solution = solve(T.diff(t) - f(t), [u(0)], {t: UNIT}, known={f: table}, tol=1e-7)
    again = pickle.loads(pickle.dumps(solution))
    np.testing.assert_allclose(again(GRID), table.antiderivative()(GRID - 1e-12), atol=1e-6)
    np.testing.assert_allclose(again.residual(GRID[1:-1] + 1e-3), 0, atol=1e-3)


def test_a_known_conductivity_that_jumps_carries_the_flux():
    known = {f: lambda xs: np.where(xs < 0.5, 1, 4)}
    wall = solve(Derivative(f(x) * X.diff(x), x), [u(0), u(1) - 1], {x: UNIT}, known=known)
    assert wall(0.5) == pytest.approx(0.8, abs=1e-4)


def test_a_known_function_of_the_solution():
    rate = CubicSpline(KNOTS, TABLE)
    solution = solve(T.diff(t) - f(T) / 3, [u(0)], {t: UNIT}, known={f: rate}, tol=1e-6)
    expected = solve_ivp(lambda _, a: rate(a) / 3, UNIT, [0], t_eval=GRID, rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(solution(GRID), expected.y[0], atol=3e-6)


def test_a_known_function_in_a_condition():
    known = {f: lambda xs: np.sin(np.pi * xs)}
    rod = solve(HEAT, [u(x, 0) - f(x), *ENDS], SQUARE, known=known)
    assert rod(x=0.5, t=0.1) == pytest.approx(np.exp(-0.1 * np.pi**2), abs=1e-4)


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({f: lambda s: 1 if s < 0.5 else 2}, "numpy.where"),
        ({f: lambda s: s[:3]}, "one value for each point"),
        ({f: lambda a, b: a * b}, "must take 1 array"),
        ({f: lambda s: sin(s)}, "known function f"),
        ({f: sin(t)}, "function of arrays"),
        ({f: TABLE}, "function of arrays"),
        ({f: np.sin, Function("g"): np.cos}, "known lists g"),
        ([np.sin], "known must be a dict"),
    ],
)
def test_slips_are_named(known, message):
    with pytest.raises((ValueError, TypeError), match=message):
        solve(T.diff(t) - f(t), [u(0)], {t: UNIT}, known=known)


def test_a_known_function_of_a_solution_with_an_offset():
    known, xs = {f: lambda s: np.exp(50 * (s - 300))}, np.linspace(0, 1, 101)
    wall = solve(
        Derivative(f(X) * X.diff(x), x), [u(0) - 300, u(1) - 300.1], {x: UNIT}, known=known
    )
    np.testing.assert_allclose(wall(xs) - 300, np.log1p(xs * np.expm1(5)) / 50, atol=2e-5)


def test_the_second_derivative_of_a_known_function():
    known, ts = {f: lambda s: np.sin(50 * s)}, np.linspace(0, 1, 101)
    found = solve(T.diff(t) - f(t).diff(t, 2), [u(0)], {t: UNIT}, known=known, tol=1e-6)
    np.testing.assert_allclose(found(ts), 50 * np.cos(50 * ts) - 50, atol=3e-4)
