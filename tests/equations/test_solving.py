import pickle

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import j0
from sympy import Eq, Function, Heaviside, I, Piecewise, cos, exp, pi, sin

from benchmarks.outcomes import solved
from benchmarks.problems import (
    ENDS,
    GALLERY,
    SAMPLES,
    SQUARE,
    UNIT,
    Case,
    D,
    T,
    U,
    X,
    made,
    t,
    u,
    x,
    y,
)
from helpers import NotConverged, solve

GRID = np.linspace(0, 1, 51)


def check(case, **options):
    solution = solved(case, **options)
    error = case.error_of(solution)
    assert solution.error_estimate <= case.tol
    assert error <= min(case.tol, 10 * solution.error_estimate)
    return solution


def test_a_rod_with_convection_at_its_ends():
    assert solved(GALLERY["robin"])(x=[0, 1], t=1) == pytest.approx([0.369556, 0.175201], rel=1e-3)


def test_the_functions_of_a_system_are_chosen_by_name():
    solution = solved(GALLERY["predator and prey"])
    prey, predator = solution.functions
    assert solution[prey, predator](t=10) == pytest.approx([17.4450, 2.78515], rel=1e-4)
    assert solution[predator](t=200) == pytest.approx(11.6009, rel=1e-4)
    with pytest.raises(ValueError, match="Choose from the system"):
        solution(t=10)


@pytest.mark.parametrize(("name", "right"), [("inverse", 1), ("eigenfunction", np.pi**2 / 2)])
def test_an_unknown_constant(name, right):
    assert solved(GALLERY[name]).unknowns[D] == pytest.approx(right, 1e-7)


OTHERS = {
    "zero at a singular end": Case(
        x * X.diff(x, 2) + X.diff(x) + x * X, [Eq(u(0), 1)], {x: (0, 8)}, j0
    ),
    "final value": Case(T.diff(t) + T, [Eq(u(2), 1)], {t: (0, 2)}, exp(2 - t)),
    "interior value": Case(T.diff(t) - cos(t), {u(1): sin(1)}, {t: (0, 3)}, sin(t)),
    "switch in time": Case(
        T.diff(t) + T - Heaviside(t - 1),
        [Eq(u(0), 0)],
        {t: (0, 3)},
        Piecewise((0, t < 1), (1 - exp(1 - t), True)),
    ),
    "undefined at zero": Case(T.diff(t) - 1 / T, [Eq(u(0), 1)], {t: (0, 4)}, sp.sqrt(1 + 2 * t)),
    "offset domain": made(lambda f: f.diff(x, 2) - f, cos(x), {x: (1e6, 1e6 + 5)}),
    "nonlinear condition": Case(
        X.diff(x, 2), [Eq(u(0), 3), Eq(X.diff(x).subs(x, 1), -(u(1) ** 4) / 16)], {x: UNIT}, 3 - x
    ),
    "second branch": Case(
        X.diff(x, 2) + D * X,
        [Eq(u(0), 0), Eq(u(1), 0), Eq(X.diff(x).subs(x, 0), 1)],
        {x: UNIT},
        sin(2 * pi * x) / (2 * pi),
        options={"unknowns": {D: 36}, "guess": sin(2 * pi * x) / 6},
    ),
    "clamped plate": made(
        lambda f: f.diff(x, 4) + 2 * f.diff(x, 2, y, 2) + f.diff(y, 4),
        sin(2 * x) * exp(y),
        {x: UNIT, y: UNIT},
        [(s, end, n) for s in (x, y) for end in UNIT for n in (0, 1)],
    ),
    "narrow pulse": Case(
        T.diff(t) - exp(-(((t - 50) / 0.01) ** 2)),
        [Eq(u(0), 0.01)],
        {t: (0, 100)},
        0.01 + 0.005 * sp.sqrt(pi) * (1 + sp.erf((t - 50) / 0.01)),
    ),
    "two constants from far off": Case(
        T.diff(t, 2) + D * T.diff(t) + y * T,
        [Eq(u(0), 1), Eq(T.diff(t).subs(t, 0), -0.1)],
        {t: (0, 15)},
        exp(-0.1 * t) * cos(2 * t),
        options={
            "unknowns": {D: 1, y: 1},
            "data": {"t": 15 * GRID, "u": np.exp(-1.5 * GRID) * np.cos(30 * GRID)},
        },
    ),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_kinds_of_problem(name):
    check(OTHERS[name])


@settings(max_examples=8)
@given(size=st.floats(-12, 12), length=st.floats(-6, 6))
def test_units_do_not_matter(size, length):
    a, b = 10**size, 10**length
    check(made(lambda f: b**2 * f.diff(x, 2) - f**3 / a**2, a * cos(3 * x / b), {x: (0, b)}))


def test_complex_values_come_back_complex():
    wave = exp(-I * pi**2 * t) * sin(pi * x)
    solution = check(
        Case(I * U.diff(t) + U.diff(x, 2), [u(x, 0) - sin(pi * x), *ENDS], SQUARE, wave)
    )
    assert solution.diff(x)(x=0, t=0.1) == pytest.approx(np.pi * np.exp(-0.1j * np.pi**2), abs=1e-3)
    density = solution[abs(U) ** 2](x=GRID, t=0.7)
    assert np.isrealobj(density)
    np.testing.assert_allclose(density, np.sin(np.pi * GRID) ** 2, atol=1e-4)


@pytest.mark.parametrize(
    ("operator", "conditions", "exact", "members"),
    [
        (lambda f: f.diff(x) - D * f, [u(0, D) - 1], exp(D * x), (0.5, 8)),
        (lambda f: f.diff(x) + D * f**2, [u(0, D) - 1], 1 / (1 + D * x), (0.1, 20)),
        (
            lambda f: D * f.diff(x, 2) + f.diff(x),
            [u(0, D) - 1, u(1, D) - exp(-1 / D)],
            exp(-x / D),
            (0.01, 1),
        ),
    ],
)
def test_each_member_of_a_family_meets_tol(operator, conditions, exact, members):
    family = solve(operator(u(x, D)), conditions, {x: UNIT, D: members})
    xs, values = np.linspace(0, 1, 2001), np.geomspace(*members, 15)[:, None]
    right = sp.lambdify([x, D], exact)(xs, values)
    errors = np.sqrt(np.mean((family(x=xs, D=values) - right) ** 2, axis=1)) / right.std(axis=1)
    assert errors.max() < 2e-4


def test_an_earlier_solution_as_the_guess_stays_on_its_branch():
    def bratu(rate, guess):
        return solve(X.diff(x, 2) + rate * exp(X), [u(0), u(1)], {x: UNIT}, guess=guess)

    upper = bratu(2, guess=bratu(1, guess=4 * sin(pi * x)))
    for solution, bracket in (upper, (5, 20)), (bratu(2, None), (0, 5)):
        theta = brentq(lambda theta: theta - 2 * np.cosh(theta / 4), *bracket)
        assert solution(0.5) == pytest.approx(2 * np.log(np.cosh(theta / 4)), rel=2e-4)


def test_blasius_wall_shear():
    conditions = [u(0), slope(0), slope(12) - 1]
    layer = solve(X.diff(x, 3) + X * X.diff(x, 2) / 2, conditions, {x: (0, 12)})
    assert layer.diff(x, 2)(x=0) == pytest.approx(0.332057, abs=1e-4)


def test_noisy_data_give_the_constant_and_report_the_misfit():
    noise = 1 + 0.01 * np.random.default_rng(1).standard_normal(30)
    data = pd.DataFrame(SAMPLES).assign(u=SAMPLES["u"] * noise)
    solution = solved(GALLERY["inverse"], data=data, tol=1e-4)
    assert solution.unknowns[D] == pytest.approx(1, rel=0.02)
    assert 0.001 < solution.data_misfit < 0.02


def test_a_solution_that_is_zero_is_returned():
    solution = solve(X.diff(x, 2) - X, [Eq(u(0), 0), Eq(u(1), 0)], {x: UNIT})
    assert not solution(x=GRID).any()


def slope(at):
    return X.diff(x).subs(x, at)


@pytest.mark.parametrize(
    ("equation", "conditions", "domain", "cause"),
    [
        (X.diff(x, 2) - 1, [slope(0), slope(1)], {x: UNIT}, "no solution"),
        (X.diff(x, 2) - cos(pi * x), [slope(0), slope(1)], {x: UNIT}, "too few conditions"),
        (X.diff(x, 2) + pi**2 * X, [u(0), u(1)], {x: UNIT}, "do not determine"),
        (U.diff(t) + U.diff(x), [u(x, 0) - x, u(1, t) - 1 + t], SQUARE, "do not determine"),
        (X.diff(x) - 1, [u(0), u(1) - 5], {x: UNIT}, "contradict"),
        (X.diff(x, 2) - sp.LambertW(-x), [u(0), u(1)], {x: UNIT}, "not finite"),
        (X.diff(x, 2) - sp.log(x - 0.5), [u(0), u(1)], {x: UNIT}, "not finite"),
    ],
)
def test_no_answer_is_returned_where_there_is_none(equation, conditions, domain, cause):
    with pytest.raises(NotConverged, match=cause):
        solve(equation, conditions, domain)


def test_an_eigenfunction_needs_its_amplitude():
    with pytest.raises(NotConverged, match="do not determine"):
        solve(X.diff(x, 2) + D * X, [u(0), u(1)], {x: UNIT}, unknowns={D: 9})


@pytest.fixture(scope="module")
def rod():
    return solved(GALLERY["heat"], tol=1e-6)


def test_a_seed_fixes_the_result_and_leaves_the_global_state(rod):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    again = solved(GALLERY["heat"], tol=1e-6)
    assert np.array_equal(again(x=GRID, t=0.1), rod(x=GRID, t=0.1))
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_a_solution_broadcasts_differentiates_and_pickles(rod):
    rod = pickle.loads(pickle.dumps(rod))
    times = np.array([[0.02], [0.3]])
    exact = np.exp(-(np.pi**2) * times) * np.sin(np.pi * GRID)
    np.testing.assert_allclose(rod(x=pd.Series(GRID), t=times), exact, atol=1e-6)
    np.testing.assert_allclose(rod.diff(x, 2)(x=GRID, t=times), -(np.pi**2) * exact, atol=1e-3)
    np.testing.assert_allclose(rod[U**2 + x](x=GRID, t=times), exact**2 + GRID, atol=1e-6)
    np.testing.assert_allclose(rod.residual(x=GRID, t=times), 0, atol=1e-3)
    assert rod[u](x=0.5, t=0) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(
    ("point", "message"),
    [
        ({"x": 1.5, "t": 0}, "x = 1.5, outside the domain"),
        ({"x": 0.5}, "needs"),
        ({"x": np.nan, "t": 0}, "x contains NaN"),
        ({"x": [0, 1], "t": [0, 0.5, 1]}, "broadcast"),
    ],
)
def test_bad_points_are_named(rod, point, message):
    with pytest.raises(ValueError, match=message):
        rod(**point)


def test_a_solution_is_no_sequence(rod):
    with pytest.raises(ValueError, match="Index a solution"):
        list(rod)


def test_a_solution_plots_and_describes_itself(rod):
    value, residual = rod.plot()
    assert value.collections[0].get_array().max() == pytest.approx(1, abs=1e-3)
    assert abs(residual.collections[0].get_array()).max() < 1e-2
    (line,) = rod[u].plot(t=0)[0].lines
    np.testing.assert_allclose(line.get_ydata(), np.sin(np.pi * line.get_xdata()), atol=1e-5)
    assert r"\frac{\partial}{\partial t}" in rod._repr_markdown_()
    assert f"{rod.error_estimate:.1e}" in repr(rod)


def test_names_are_neither_run_nor_rendered():
    s, f = sp.Symbol("<b>$1/0"), Function("<i>f")
    solution = solve(f(s).diff(s) - 1, [f(0)], {s: UNIT})
    assert solution(**{s.name: 0.5}) == pytest.approx(0.5)
    assert "<" not in solution._repr_markdown_().split("\n\n    ")[0]
    solution.plot()[0].figure.canvas.draw()
