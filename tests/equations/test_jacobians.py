"""The derivatives that both kinds of network are fitted with, against finite differences."""

import numpy as np
import pytest
from sympy import Derivative, Function, I, Piecewise, exp, sin

from benchmarks.problems import ENDS, SQUARE, UNIT, D, T, U, X, t, u, v, x, y
from helpers import normal, on
from helpers.equations.field import Field
from helpers.equations.layout.regions import Regions
from helpers.equations.layout.selection import Selection
from helpers.equations.trained import Loss, network_for
from helpers.equations.weights.blocks import Factor
from helpers.equations.weights.newton import include_data
from helpers.equations.weights.residuals import residuals_of
from helpers.equations.weights.scaling import weigh

DISC, PLATE, q = x**2 + y**2 < 1, u(x, y), Function("q")
LAYERS = Piecewise((1, x < 0.3), (4, True))
PROBLEMS = {
    "Burgers": (U.diff(t) + U * U.diff(x) - U.diff(x, 2), [u(x, 0) - sin(x), *ENDS], SQUARE),
    "jump": (Derivative(LAYERS * exp(X) * X.diff(x), x), [u(0), u(1) ** 3 - 2], {x: (0, 2)}),
    "periodic": (X.diff(x) + X**3 - sin(x) * u(1), [u(0) - u(3)], {x: (0, 3)}),
    "stiff system": (
        [T.diff(t) + 1e5 * (T**2 - v(t)), v(t).diff(t) - 1e5 * (T**2 - v(t)) + v(t)],
        [u(0) - 1, v(0)],
        {t: UNIT},
    ),
    "complex": (I * T.diff(t) + abs(T) ** 2 * T, [u(0) - 1 - I], {t: UNIT}),
    "disc": (
        PLATE.diff(x, 2) + PLATE.diff(y, 2) + PLATE * PLATE.diff(x, y),
        on(DISC, normal(PLATE) + PLATE**3 - x),
        {x: (-1, 1), y: (-1, 1)},
        DISC,
    ),
    "unknowns": (
        D**2 * X.diff(x, 2) - q(x) * X,
        [u(0) - D, u(1)],
        {x: UNIT},
        None,
        [D, q(x)],
        {"x": [0.1, 0.4, 0.9], "u": [1, 2, 3], X * X.diff(x): [1, np.nan, 2]},
    ),
    "trial": (X.diff(x, 4) + X**2, [], {x: UNIT}, None, [], None, x + sin(x) * q(x) ** 2),
}


def assert_is_slope(found, function, step=1e-6):
    expected = (function(step) - function(-step)) / (2 * step)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6 * abs(expected).max())


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_jacobian_of_the_patches(steps, name):
    collocation = steps.collocation(steps.problem(*PROBLEMS[name]), 1, 5)
    at, direction = 0.1 * np.random.default_rng(0).standard_normal((2, len(collocation.unit)))
    weigh(collocation, at)
    include_data(collocation, at, 1.0)
    assert_is_slope(
        collocation.jacobian(at) @ direction,
        lambda step: collocation.residual(at + step * collocation.unit * direction),
    )


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_factor_solves_with_that_jacobian(steps, name):
    collocation = steps.collocation(steps.problem(*PROBLEMS[name]), 1, 8)
    at, right = 0.1 * np.random.default_rng(0).standard_normal((2, len(collocation.unit)))
    weigh(collocation, at)
    include_data(collocation, at, 1.0)
    J = collocation.jacobian(at)
    step = Factor(J, True, damping=0.01).solve(right)
    np.testing.assert_allclose(J.transposed_times(J @ step) + 0.01 * step, right, atol=1e-6)


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_jacobian_and_gradient_of_a_network_that_trains_all_its_weights(steps, name):
    problem, rng = steps.problem(*PROBLEMS[name]), np.random.default_rng(0)
    network, box = network_for(problem, (4, 3)), problem.geometry.box
    params, direction = rng.standard_normal((2, network.size)) / 2
    edges = tuple(np.r_[a, cuts, b] for cuts, (a, b) in zip(problem.cuts, box, strict=True))
    constants = rng.random(problem.unknowns[-1].span.stop if problem.unknowns else 0)
    field = Field(edges, network, params, 1 + rng.random(problem.reader.count), constants)
    regions = Regions(steps.patches(problem, 0), Selection.up_to(len(box), 4))
    residuals = residuals_of(problem, regions, None)
    loss = Loss(problem, field, [r for r in residuals if r.role != "data"], field.derivatives)

    def moved(step):
        return loss.residual(params + step * direction)

    assert_is_slope(loss.jacobian(params) @ direction, moved)
    assert_is_slope(loss.gradient(params) @ direction, lambda step: moved(step) @ moved(step))
