"""One network that trains all its weights: `hidden`, `optimizer`, `iterations` and `trial`."""

import pickle

import numpy as np
import pytest
from sympy import Derivative, Function, I, Piecewise, cos, exp, pi, sin

from benchmarks.outcomes import solved
from benchmarks.problems import (
    DECAY,
    ENDS,
    HEAT,
    SQUARE,
    UNIT,
    Case,
    D,
    T,
    X,
    laplacian,
    t,
    u,
    v,
    x,
    y,
)
from helpers import Adam, NotConverged, on, solve

N, SMALL, TIMES = Function("N"), {"hidden": (8,)}, np.linspace(0, 1, 20)
ROD, TRIAL = [u(x, 0) - sin(pi * x), *ENDS], (1 - t) * sin(pi * x) + x * (1 - x) * t * N(x, t)
DISC, BOX = x**2 + y**2 < 1, {x: (-1, 1), y: (-1, 1)}
COOLING = T.diff(t) + T, [u(0) - 1], {t: UNIT}, exp(-t)
CIRCLING = [T.diff(t) + v(t), v(t).diff(t) - T], [u(0) - 1, v(0)], {t: (0, 3)}, [cos(t), sin(t)]
CASES = {
    "trial": Case(HEAT, ROD, SQUARE, DECAY, 1e-7, {"trial": TRIAL}),
    "trial alone": Case(HEAT, [], SQUARE, DECAY, 1e-5, {"trial": TRIAL}),
    "chosen layers": Case(HEAT, ROD, SQUARE, DECAY, 1e-4, {"trial": TRIAL, "hidden": (8, 8)}),
    "adam": Case(*COOLING, 1e-2, {"optimizer": Adam(0.01), "hidden": 8}),
    "system": Case(*CIRCLING, 1e-4, SMALL),
    "trial for part of a system": Case(*CIRCLING, 1e-4, SMALL | {"trial": {v: t * N(t)}}),
    "complex": Case(T.diff(t) - I * T, [u(0) - 1], {t: (0, 3)}, exp(I * t), 1e-4, SMALL),
    "jump": Case(
        Derivative(Piecewise((1, x < 0.5), (4, True)) * X.diff(x), x),
        [u(0), u(1) - 1],
        {x: UNIT},
        Piecewise((1.6 * x, x < 0.5), (0.6 + 0.4 * x, True)),
        1e-4,
        SMALL,
    ),
    "shape": Case(
        laplacian(u(x, y)),
        [on(DISC, u(x, y) - exp(x) * cos(y))],
        BOX,
        exp(x) * cos(y),
        1e-3,
        {"region": DISC, "hidden": 12},
    ),
    "eigenvalue": Case(
        X.diff(x, 2) + D * X,
        [u(0), u(1), X.diff(x).subs(x, 0) - 1],
        {x: UNIT},
        sin(pi * x) / pi,
        1e-4,
        SMALL | {"unknowns": {D: 8}},
        constants={D: np.pi**2},
    ),
    "data": Case(
        T.diff(t) + D * T,
        *COOLING[1:],
        1e-4,
        SMALL | {"unknowns": {D: 3}, "data": {"t": TIMES, "u": np.exp(-TIMES)}},
        constants={D: 1},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_network_meets_tol_and_its_estimate(name):
    case = CASES[name]
    solution = pickle.loads(pickle.dumps(solved(case)))
    assert "patch" not in repr(solution)
    assert solution.error_estimate <= case.tol
    assert case.error_of(solution) <= 1.2 * solution.error_estimate


def test_a_trial_function_meets_its_conditions_exactly():
    rod = solved(CASES["chosen layers"], tol=1e-2)
    np.testing.assert_allclose(rod(x=TIMES, t=0), np.sin(np.pi * TIMES), atol=1e-15)


def test_too_few_steps_are_refused_with_the_true_error():
    case = CASES["adam"]
    with pytest.raises(NotConverged, match="more iterations") as failure:
        solved(case, iterations=5)
    best = failure.value.best
    assert best.error_estimate == pytest.approx(case.error_of(best), rel=0.05)


def test_the_seed_decides_the_network():
    first, again, other = (solved(CASES["system"], random_state=s)[u](TIMES) for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_switch_along_a_curve_is_refused():
    equation = laplacian(u(x, y)) - Piecewise((1, x < y), (0, True))
    with pytest.raises(ValueError, match="switch along a curve"):
        solve(equation, on(DISC, u(x, y)), BOX, region=DISC, **SMALL)
