"""More than three variables, where a network chooses its products."""

import pickle

import numpy as np
import pytest
import sympy as sp
from sympy import Eq, I, cos, exp, pi, sin

from benchmarks import audit
from benchmarks.cases.stating import laplacian, on_faces
from benchmarks.outcomes import attempt
from benchmarks.problems import UNIT, Case, t, u, v, x
from helpers import NotConverged, solve

a, b, c, E = sp.symbols("a b c E")
CUBE = dict.fromkeys(sp.symbols("x1:5"), UNIT)
F, ZERO = u(*CUBE), sp.S.Zero


def poisson(exact, box, tol):
    f = u(*box)
    equation = Eq(laplacian(f, *box), laplacian(exact, *box))
    return Case(equation, on_faces(f, exact, box), box, exact, tol)


def assert_solved(case):
    outcome = attempt(lambda: case)
    assert outcome.passed and outcome.error < case.tol, outcome.line("")


def test_a_sum_needs_high_degrees_but_few_weights():
    box = dict.fromkeys(sp.symbols("x1:7"), UNIT)
    case = poisson(sum(sin(pi * s) for s in box), box, 1e-6)
    solution = solve(case.equations, case.conditions, box, tol=case.tol)
    assert case.error_of(solution) < case.tol
    assert solution.fields[0].weights.size < 1000  # all products up to degree 10 are 8,008
    assert case.error_of(pickle.loads(pickle.dumps(solution))) == case.error_of(solution)


@pytest.mark.parametrize("size", [3e-3, 0.3])
def test_a_product_that_no_lower_one_forecasts(size):
    box = dict.fromkeys(sp.symbols("x1:7"), (-1, 1))
    assert_solved(poisson(exp(next(iter(box))) + size * sp.prod(box), box, 1e-4))


@pytest.mark.parametrize(
    ("family", "seed"), [("parameters", 5), ("many-variables", 43), ("many-variables", 68)]
)
def test_errors_that_the_new_products_do_not_show(family, seed):
    outcome = attempt(lambda: audit.FAMILIES[family](np.random.default_rng(seed)))
    assert outcome.passed and outcome.error < outcome.estimate, outcome.line(family)


def test_a_complex_system():
    f, g, wave = u(t, a, b, c), v(t, a, b, c), c * exp(I * a * t)
    equations = [Eq(f.diff(t), I * a * f), Eq(g.diff(t), b * f)]
    start = [Eq(f.subs(t, 0), c), Eq(g.subs(t, 0), 0)]
    box = {t: UNIT, a: (1, 2), b: (1, 2), c: (1, 3)}
    assert_solved(Case(equations, start, box, [wave, b * (wave - c) / (I * a)], 1e-4))


def test_an_eigenvalue():
    conditions = [*on_faces(F, ZERO, CUBE), Eq(u(0.5, 0.5, 0.5, 0.5), 1)]
    level = solve(Eq(-laplacian(F, *CUBE), E * F), conditions, CUBE, unknowns={E: 35}, tol=1e-2)
    assert level.unknowns[E] == pytest.approx(4 * np.pi**2, rel=1e-2)


def test_a_constant_from_noisy_data():
    f, rng = u(t, a, b, c), np.random.default_rng(0)
    data = dict(zip("tabc", rng.uniform(0, 1, (4, 300)), strict=True))
    data["u"] = data["b"] + (1 + data["c"]) * np.exp(-1.7 * (1 + data["a"]) * data["t"])
    data["u"] += 0.01 * rng.standard_normal(300)
    equation, start = Eq(f.diff(t), E * (1 + a) * (b - f)), Eq(f.subs(t, 0), 1 + b + c)
    fit = solve(equation, start, dict.fromkeys(f.args, UNIT), unknowns={E: 1}, data=data, tol=1e-3)
    assert abs(fit.unknowns[E] - 1.7) < 3 * fit.standard_errors[E] < 0.02


@pytest.mark.parametrize("kind", ["insulated", "open end", "resonance"])
def test_a_problem_with_many_solutions_is_refused(kind):
    if kind == "insulated":
        sealed = [Eq(F.diff(s).subs(s, end), 0) for s in CUBE for end in UNIT]
        problem = Eq(laplacian(F, *CUBE), cos(pi * F.args[0])), sealed, CUBE
    elif kind == "resonance":  # a polynomial solves it exactly, and so does any mode added to that
        plane, rate = sum(CUBE), 4 * pi**2
        problem = Eq(laplacian(F, *CUBE), rate * (plane - F)), on_faces(F, plane, CUBE), CUBE
    else:
        f = u(x, a, b, c)
        problem = Eq(f.diff(x, 2), a * b), Eq(f.subs(x, 0), c), dict.fromkeys(f.args, UNIT)
    with pytest.raises((NotConverged, ValueError), match="determine|condition"):
        solve(*problem, max_time=100)
