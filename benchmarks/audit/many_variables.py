"""Problems in four variables or more, where a network keeps only some of the products."""

from itertools import product

import numpy as np
import sympy as sp
from sympy import Eq, cos, exp, pi, sin, sinh, sqrt

from benchmarks.audit.drawing import (
    between,
    edge_condition,
    face_conditions,
    pick,
    signed,
    smooth,
    spread,
    tolerance,
)
from benchmarks.cases.stating import Table, laplacian
from benchmarks.problems import UNIT, Case, Check, t, u, x
from helpers import normal, on

FAMILIES = Table()
a, b, c = sp.symbols("a b c")
ALONG = 200  # random points on which one member of a family is judged


def interacting(rng, variables):
    """Draw terms in a few variables each, and one in many that has no part of a low degree."""

    def some(count):
        return [variables[i] for i in rng.choice(len(variables), count, replace=False)]

    terms = [smooth(rng, *some(pick(rng, 1, 2, 2, 3)), pace=2) for _ in range(3)]
    odd = sp.prod(sin(between(rng, 0.5, 1.5) * s) for s in some(min(len(variables), 5)))
    return sum(terms) + pick(rng, 0, spread(rng, 1e-3, 1)) * odd


@FAMILIES.add("many-variables")
def many_variables(rng):
    """Diffusion with a reaction, steady or not, in a cube or a ball."""
    is_ball, in_time = rng.random(2) < (0.3, 0.4)
    space = sp.symbols(f"x1:{rng.integers(4, 6 if is_ball else 9) + 1 - in_time}")
    box = dict.fromkeys(space, (-1, 1) if is_ball else pick(rng, UNIT, (-1, 1)))
    domain = box | ({t: UNIT} if in_time else {})
    f, exact = u(*domain), interacting(rng, list(domain))
    diffusivity, decay, cubic = spread(rng, 0.1, 1), between(rng, 0, 3), pick(rng, 0, 0, 0.2)

    def operator(g):
        return g.diff(t) - diffusivity * laplacian(g, *space) + decay * g + cubic * g**3

    if is_ball:
        ball, slope = sum(s**2 for s in space) < 1, sum(s * exact.diff(s) for s in space)
        kind = pick(rng, "Dirichlet", "Robin")
        conditions = [on(ball, edge_condition(kind, f, normal(f), exact, slope))]
    else:
        conditions = face_conditions(rng, f, exact, box)
    conditions += [Eq(f.subs(t, 0), exact.subs(t, 0))] if in_time else []
    options = {"region": ball} if is_ball else {}
    equation = Eq(operator(f), operator(exact))
    return Case(equation, conditions, domain, exact, tolerance(rng, 1e-4), options)


def oscillators(rng):
    f, frequency = u(t, a, b, c), sqrt(b**2 - a**2)
    exact = c * exp(-a * t) * (cos(frequency * t) + a / frequency * sin(frequency * t))
    return (
        Eq(f.diff(t, 2) + 2 * a * f.diff(t) + b**2 * f, 0),
        [Eq(f.subs(t, 0), c), Eq(f.diff(t).subs(t, 0), 0)],
        {t: (0, between(rng, 1, 6)), a: (0, between(rng, 0.1, 0.7)), b: (1, 2), c: (0.5, 2)},
        exact,
    )


def populations(rng):
    f = u(t, a, b, c)
    return (
        Eq(f.diff(t), a * f * (1 - f / b)),
        [Eq(f.subs(t, 0), c)],
        {t: (0, between(rng, 1, 4)), a: (0.5, 1), b: (1, between(rng, 1.2, 2)), c: (0.2, 0.4)},
        b / (1 + (b / c - 1) * exp(-a * t)),
    )


def fins(rng):
    f, level = u(x, a, b, c), c / a**2
    return (
        Eq(-f.diff(x, 2) + a**2 * f, c),
        [Eq(f.subs(x, 0), b), Eq(f.subs(x, 1), 0)],
        {x: UNIT, a: (1, spread(rng, 2, 12)), b: (1, 2), c: (0, between(rng, 0.5, 5))},
        level + ((b - level) * sinh(a * (1 - x)) - level * sinh(a * x)) / sinh(a),
    )


def rods(rng):
    f, mode = u(x, t, a, b), pick(rng, 2, 3)
    exact = sum(
        size * exp(-a * (k * pi) ** 2 * t) * sin(k * pi * x) for k, size in [(1, 1), (mode, b)]
    )
    return (
        Eq(f.diff(t), a * f.diff(x, 2)),
        [Eq(f.subs(t, 0), exact.subs(t, 0)), Eq(f.subs(x, 0), 0), Eq(f.subs(x, 1), 0)],
        {x: UNIT, t: UNIT, a: (0.02, spread(rng, 0.04, 0.2)), b: sorted((0, signed(rng)))},
        exact,
    )


@FAMILIES.add("parameters")
def parameters(rng):
    """One equation for all values of two or three parameters. Each corner must be right too."""
    case = Case(*pick(rng, oscillators, populations, fins, rods)(rng), tolerance(rng, 1e-5))
    low, high = np.array(list(case.domain.values()), float).T
    is_parameter = np.isin(list(case.domain), [a, b, c])
    along = rng.uniform(low, high, (ALONG, len(low)))

    def error_at(corner, solution):
        points = along.copy()
        points[:, is_parameter] = corner
        truth = case.truth_at(*points.T)[0]
        found = solution(**dict(zip(map(str, case.domain), points.T, strict=True)))
        return np.sqrt(np.mean((found - truth) ** 2)) / truth.std()

    corners = list(product(*zip(low[is_parameter], high[is_parameter], strict=True)))

    def worst(solution):
        return max(error_at(corner, solution) for corner in corners)

    case.checks = [Check("the worst corner's error", worst, 0, 2 * case.tol)]
    return case
