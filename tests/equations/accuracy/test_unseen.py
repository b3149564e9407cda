"""What lies between the points is found, or the problem is refused."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from sympy import Derivative, Eq, Function, Heaviside, I, Piecewise, exp, pi, sin

from benchmarks import audit
from benchmarks.outcomes import attempt
from benchmarks.problems import AT_REST, ENDS, SQUARE, UNIT, Case, T, U, t, u, x
from helpers import solve
from helpers.equations.accuracy.unseen import FINEST, lifetimes


def test_a_narrow_feature_of_a_known_function_of_the_solution():
    def rate(s):
        return 1 - 0.999 * np.exp(-(((s - 0.6) / 0.001) ** 2))

    f = Function("f")
    solution = solve(T.diff(t) - f(T), [u(0)], {t: UNIT}, known={f: rate})
    right = solve_ivp(lambda _, s: rate(s), UNIT, [0], max_step=3e-4, rtol=1e-9).y[0, -1]
    assert solution(1) == pytest.approx(right, abs=1e-4)


def test_an_impulse_in_a_condition_is_refused():
    slope = U.diff(x)
    conditions = [u(x, 0), slope.subs(x, 0), slope.subs(x, 1) - Derivative(Heaviside(t - 0.2), t)]
    with pytest.raises(ValueError, match="impulse"):
        solve(U.diff(t) - U.diff(x, 2), conditions, SQUARE)


@pytest.mark.parametrize(
    ("weight", "right"),
    [
        (Piecewise((1, abs(t - 0.4137) < 1e-3), (0, True)), 2e-3),
        (exp(-(((t - 0.4137) / 1e-4) ** 2)), 1e-4 * np.pi**0.5),
    ],
)
def test_a_narrow_integrand(weight, right):
    solution = solve(T.diff(t) - 1, [u(0)], {t: UNIT})
    assert solution.integrate(weight * T) == pytest.approx(0.4137 * right, rel=1e-4)


@pytest.mark.parametrize(
    ("family", "seed"),
    [
        ("corners", 122),
        ("walls", 196),
        ("corners", 100282),
        ("dispersion", 500123),
        ("dispersion", 1076),
    ],
)
def test_problems_on_which_two_networks_agree_too_soon(family, seed):
    outcome = attempt(lambda: audit.FAMILIES[family](np.random.default_rng(seed)))
    assert outcome.passed, outcome.line(family)


@pytest.mark.parametrize(
    ("equation", "diffusivity"),
    [
        (U.diff(t) - 0.3 * U.diff(x, 2), 0.3),
        (U.diff(t) + 5 * U.diff(x) - 0.3 * U.diff(x, 2), 0.3),
        (U.diff(t) - (0.3 + 2 * I) * U.diff(x, 2), 0.3),
        (U.diff(t) - I * U.diff(x, 2), 0),
        (U.diff(t, 2) - U.diff(x, 2), 0),
    ],
)
def test_fine_detail_lasts_as_long_as_diffusion_lets_it(steps, equation, diffusivity):
    conditions = [Eq(u(x, 0), sin(pi * x)), *ENDS] + [AT_REST] * equation.has(U.diff(t, 2))
    fitted = steps.fitted(Case(equation, conditions, SQUARE, None), 1, 8)
    wavenumber = FINEST * 8 / 0.5
    np.testing.assert_allclose(1 / lifetimes(fitted), diffusivity * wavenumber**2, atol=1e-9)
