"""The estimate on patches that it did not choose, against the true error."""

from dataclasses import replace

import numpy as np
import pytest
from sympy import Piecewise, Rational, cos, exp, pi, sin, tanh

from benchmarks.outcomes import attempt
from benchmarks.problems import (
    EVOLVING,
    MAY_REFUSE,
    SQUARE,
    UNIT,
    Case,
    Check,
    T,
    X,
    laplacian,
    made,
    t,
    u,
    x,
    y,
)
from helpers.equations.accuracy.estimate import estimate_error

LINE = {x: UNIT}
CASES = {
    "waves": made(laplacian, sin(12 * x), LINE),
    "offset": made(laplacian, 3000 + sin(12 * x), LINE),
    "near a pole": made(laplacian, 1 / (x + 0.3), LINE),
    "nonlinear": made(lambda f: f.diff(x, 2) - f**3, cos(9 * x), LINE),
    "near a resonance": made(lambda f: f.diff(x, 2) + 9.8 * f, sin(11 * x), LINE),
    "root": made(laplacian, x ** Rational(5, 2), LINE),
    "plate": made(laplacian, sin(4 * x) * exp(2 * y), {x: UNIT, y: UNIT}),
    "heat": made(lambda f: f.diff(t) - f.diff(x, 2), sin(5 * x - 3 * t), SQUARE, EVOLVING),
}


@pytest.mark.parametrize(("halvings", "degree"), [(1, 8), (1, 10), (2, 8)])
@pytest.mark.parametrize("name", CASES)
def test_the_estimate_is_seldom_low_and_never_wild(steps, name, halvings, degree):
    case = CASES[name]
    fitted = steps.fitted(case, halvings, degree)
    error = case.error(fitted.collocation.field(fitted.x).values(case.points.T))
    assert error / 2 < estimate_error(fitted, 1.0).error < 1000 * error


def test_the_estimate_changes_nothing_and_repeats(steps):
    fitted = steps.fitted(CASES["nonlinear"], 1, 8)
    before = fitted.x.copy()
    assert estimate_error(fitted, 1.0).error == estimate_error(fitted, 1.0).error
    np.testing.assert_array_equal(fitted.x, before)


def test_the_patch_with_a_front_gets_the_blame(steps):
    fitted = steps.fitted(made(laplacian, tanh(40 * (x - 0.62)), LINE), 2, 10)
    worst = estimate_error(fitted, 1e-6).blame.argmax()
    assert fitted.collocation.patches.low[worst, 0] == 0.5


def test_a_contradiction_shows_though_both_networks_agree(steps):
    case = Case(X.diff(x) - 1, [u(0), u(1) - 1.1], LINE, None)
    estimate = estimate_error(steps.fitted(case, 0, 10), 1e-6)
    assert estimate.error > 1e-2
    assert estimate.cause == "lasting"


def test_the_gain_grows_as_a_resonance_nears(steps):
    def gain(gap):
        case = replace(CASES["waves"], equations=X.diff(x, 2) + (pi**2 - gap) * X)
        return estimate_error(steps.fitted(case, 1, 12), 1.0).weakest.gain

    assert gain(0.01) / gain(0.1) == pytest.approx(10, rel=0.2)


@pytest.mark.parametrize(
    ("rate", "right"),
    [
        (1 - 0.999 * exp(-(((T - 0.6) / 0.001) ** 2)), 0.903267),  # by solve_ivp, in tiny steps
        (Piecewise((0.01, (T > 0.6) & (T < 0.602)), (1, True)), 0.802),
    ],
)
def test_a_narrow_feature_in_the_solutions_own_value_is_followed_or_refused(rate, right):
    check = Check("u(1)", lambda solution: solution(1), right, 1e-3)
    case = Case(T.diff(t) - rate, [u(0)], {t: UNIT}, None, 1e-4, checks=[check], expect=MAY_REFUSE)
    outcome = attempt(lambda: case)
    assert outcome.passed, outcome.message
