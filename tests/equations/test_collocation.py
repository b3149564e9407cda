from dataclasses import replace

import numpy as np
import pytest
from sympy import Derivative, Eq, Function, Piecewise, exp, sin, symbols

from helpers.equations.collocation import Collocation
from helpers.equations.field import blank
from helpers.equations.problems import pose
from helpers.equations.read import Reader
from helpers.equations.sampling import draw

x, t, c = symbols("x t c")
u, v = symbols("u v", cls=Function)
U, V = u(x, t), v(x, t)
LAYERS = Piecewise((1, x < 0.5), (3, True))
PROBLEMS = {
    "system": (
        [U.diff(t) + c * U * V.diff(x, 4), V.diff(x, t) - exp(U) * c**2 + sin(x)],
        [Eq(u(0, t), u(2, t) ** 2), Eq(V.diff(x).subs(x, 2), c * v(2, t)), Eq(u(1, 0), 1)],
    ),
    "cells": (
        [U.diff(t) - c * Derivative(LAYERS * U.diff(x), x)],
        [Eq(u(0, t), 1), Eq(u(2, t), 0), Eq(u(x, 0), 1)],
    ),
}


def build(name, output_only):
    equations, conditions = PROBLEMS[name]
    reader = Reader({x: (0, 2), t: (0, 3)}, equations, [c], None)
    system = pose(reader, equations, conditions, {c: 0.7}, None, None, False)
    rng = np.random.default_rng(1)
    field = blank(system.edges, 1.0 + np.arange(len(equations)), system.constants)
    field = field.grown((4, 3), rng, 1.0)
    field = replace(field, params=field.network.initial(rng))
    samples = [(residual, draw(residual, field, 9, rng)) for residual in system.residuals]
    return Collocation(field, samples, output_only)


@pytest.mark.parametrize("output_only", [False, True])
@pytest.mark.parametrize("name", PROBLEMS)
def test_jacobian_and_gradient_match_finite_differences(name, output_only):
    problem = build(name, output_only)
    at, steps = problem.start, 1e-6 * np.eye(len(problem.start))
    expected = (
        np.array([problem.residual(at + h) - problem.residual(at - h) for h in steps]).T / 2e-6
    )
    assert abs(expected).max() > 0.01
    np.testing.assert_allclose(problem.jacobian(at), expected, atol=1e-7)
    np.testing.assert_allclose(problem.gradient(at), 2 * problem.residual(at) @ expected, atol=1e-6)


def test_growing_and_rescaling_keep_the_functions():
    field, rng = build("cells", False).field, np.random.default_rng(2)
    points = rng.random((20, 2)) * [2, 3]
    changed = field.grown((7, 9), rng, 2.0).rescaled(np.array([40.0]))
    np.testing.assert_allclose(changed.values(points), field.values(points), atol=1e-14)
