"""Formulas that switch from one branch to another."""

import warnings

import numpy as np
import pytest
from sympy import Derivative, Heaviside, Max, Piecewise, floor, sign

from benchmarks.problems import UNIT, T, X, t, u, x
from helpers import NotConverged, solve

LAYERS, COLD = Piecewise((1, x < 0.5), (2, True)), [u(0), u(1)]


@pytest.mark.parametrize(
    "stiffness", [LAYERS, 1 + Heaviside(x - 0.5), 1.5 + sign(x - 0.5) / 2, 1 + floor(2 * x)]
)
def test_a_jump_in_the_leading_coefficient_is_solved_as_written_with_a_warning(stiffness):
    with pytest.warns(UserWarning, match="flux") as caught:
        solution = solve(stiffness * X.diff(x, 2) - 2, COLD, {x: UNIT})
    assert solution(x=0.5) == pytest.approx(-0.1875)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "operator",
    [
        Derivative(LAYERS * X.diff(x), x),
        X.diff(x, 2) + LAYERS * X.diff(x) + LAYERS * X,
        (1 + abs(x - 0.5)) * X.diff(x, 2),
        Max(x, 0.5) * X.diff(x, 2),
        Piecewise((1, x < 0.5), (2 * x, True)) * X.diff(x, 2),
        Piecewise((1, x < 3), (2, True)) * X.diff(x, 2),
    ],
)
def test_no_warning_unless_the_leading_coefficient_jumps(operator):
    with warnings.catch_warnings(action="error"):
        solve(operator - 2, COLD, {x: UNIT})


def test_a_source_at_a_point():
    solution = solve(X.diff(x, 2) + Derivative(Heaviside(x - 0.25), x), COLD, {x: UNIT})
    assert solution([0.25, 0.5]) == pytest.approx([0.1875, 0.125])


def test_a_rate_that_steps_with_the_solution():
    solution = solve(T.diff(t) - floor(T), [u(0) - 1.5], {t: (0, 1.2)}, tol=1e-3)
    assert solution([0.5, 1, 1.2]) == pytest.approx([2, 3, 3.6], abs=3e-3)


def test_a_flux_that_steps_with_the_solution_is_refused():
    with pytest.raises(NotConverged, match="depends on the solution"):
        solve(Derivative((1 + floor(X)) * X.diff(x), x), [u(0), u(1) - 1.5], {x: UNIT})


def test_an_impulse():
    solution = solve(T.diff(t) + T - Derivative(Heaviside(t - 0.25), t), [u(0) - 1], {t: UNIT})
    assert solution(1) == pytest.approx(np.exp(-1) + np.exp(-0.75), rel=1e-4)
