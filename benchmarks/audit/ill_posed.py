"""Problems with no solution or with many, which must be refused."""

import sympy as sp
from sympy import Eq, cos, exp, pi, sin

import helpers
from benchmarks.audit.drawing import between, pick, signed, tolerance
from benchmarks.cases.shapes import CENTRED, PLATE, ZERO, F, outside
from benchmarks.cases.stating import NOT_UNIQUE, Table, laplacian, on_faces
from benchmarks.problems import ENDS, HEAT, MUST_REFUSE, SQUARE, UNIT, Case, T, U, X, t, u, x, y

FAMILIES = Table()
NO_SOLUTION = r"(?i)no solution|contradict|conflict|inconsistent|incompatible|cannot all|too many"
MISSING = rf"{NOT_UNIQUE}|too few|no condition|lacks|missing|needs"


def refused(rng, equation, conditions, domain, cause, options=None):
    tol, facts = tolerance(rng, 1e-6), {"expect": MUST_REFUSE, "cause": cause}
    return Case(equation, conditions, domain, None, tol, options or {}, **facts)


@FAMILIES.add("many-solutions")
def many_solutions(rng):
    """Exact resonance, a free constant or amplitude, or a condition left out."""
    n, m, c = int(rng.integers(1, 9)), int(rng.integers(1, 4)), signed(rng)
    line, cold, hole = {x: UNIT}, [Eq(u(0), 0), Eq(u(1), 0)], outside(c / 4, 0.1, 0.3)
    insulated = [Eq(F.diff(s).subs(s, end), 0) for s in (x, y) for end in UNIT]
    periodic = [Eq(u(0), u(1)), Eq(X.diff(x).subs(x, 0), X.diff(x).subs(x, 1))]
    helmholtz = laplacian(F, x, y) + (m**2 + 1) * pi**2 * F
    problem = pick(
        rng,
        (Eq(X.diff(x, 2) + (n * pi) ** 2 * X, c * sin((n + 1) * pi * x)), cold, line),
        (Eq(X.diff(x, 2), c * cos(2 * m * pi * x)), periodic, line),
        (Eq(X.diff(x, 2) + c * X.diff(x), sin(n * x)), cold[:1], line),
        (Eq(laplacian(F, x, y), c * cos(m * pi * x)), insulated, PLATE),
        (Eq(helmholtz, sin(4 * pi * x) * sin(pi * y)), on_faces(F, ZERO, PLATE), PLATE),
        (HEAT, [Eq(u(x, 0), c * sin(m * pi * x)), ENDS[0]], SQUARE),
        (Eq(U.diff(t, 2), U.diff(x, 2)), [Eq(u(x, 0), c * sin(m * pi * x)), *ENDS], SQUARE),
        None,
    )
    if problem:
        return refused(rng, *problem, MISSING)
    sides = on_faces(F, x + c * y, CENTRED)
    return refused(rng, Eq(laplacian(F, x, y), 0), sides, CENTRED, MISSING, {"region": hole})


@FAMILIES.add("no-solution")
def no_solution(rng):
    """Forcing at a resonance, heat that cannot leave, a condition too many, or a blow-up."""
    n, c, disc = int(rng.integers(1, 9)), between(rng, 1.2, 4), x**2 + y**2 < 1
    line, cold = {x: UNIT}, [Eq(u(0), 0), Eq(u(1), 0)]
    insulated = [Eq(X.diff(x).subs(x, end), 0) for end in UNIT]
    singular = f"{NO_SOLUTION}|{NOT_UNIQUE.removeprefix('(?i)')}"
    problem = pick(
        rng,
        (Eq(X.diff(x, 2) + (n * pi) ** 2 * X, c * x), cold, line, singular),
        (Eq(X.diff(x, 2), c + cos(n * x)), insulated, line, singular),
        (Eq(X.diff(x) + X, c), cold, line, NO_SOLUTION),
        (Eq(T.diff(t), T**2), [Eq(u(0), c)], {t: UNIT}, r"(?i)blow|infinit|unbounded|without"),
        (Eq(X.diff(x, 2) + (3 + c) * exp(X), 0), cold, line, f"{singular}|converge|guess"),
        None,
    )
    if problem:
        return refused(rng, *problem)
    sealed = [helpers.on(disc, Eq(helpers.normal(F), 0))]
    equation = Eq(laplacian(F, x, y), c + sp.sin(n * x))
    return refused(rng, equation, sealed, CENTRED, singular, {"region": disc})
