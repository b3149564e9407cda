"""Families of problems on shapes."""

import numpy as np
import sympy as sp
from sympy import Derivative, Eq, Piecewise, exp

import helpers
from benchmarks.audit.drawing import (
    between,
    edge_condition,
    edge_kinds,
    face_conditions,
    pick,
    signed,
    smooth,
    spread,
    tolerance,
    typed,
)
from benchmarks.cases.shapes import CENTRED, F, outside
from benchmarks.cases.stating import Table, laplacian, on_faces
from benchmarks.problems import Case, t, u, x, y, z
from benchmarks.references import on_demand, planar

FAMILIES = Table()


def on_edge(kind, shape, exact, f=F):
    """Return a condition that `exact` meets on the edge of a shape that is one inequality."""
    level = shape.lts - shape.gts  # negative inside, so its gradient points outwards
    slope = sum(level.diff(s) * exact.diff(s) for s in (x, y, z))
    slope /= sp.sqrt(sum(level.diff(s) ** 2 for s in (x, y, z)))
    return helpers.on(shape, edge_condition(kind, f, helpers.normal(f), exact, slope))


def bounded_by(rng, shapes, equation, exact, tol):
    """Return a case on what several shapes share, with a kind of condition drawn for each."""
    kinds = edge_kinds(rng, len(shapes))
    conditions = [on_edge(kind, shape, exact) for kind, shape in zip(kinds, shapes, strict=True)]
    return Case(equation, conditions, CENTRED, exact, tol, {"region": sp.And(*shapes)})


def made_up(rng):
    """Draw an elliptic equation with a smooth solution, and return both."""
    exact, reaction = smooth(rng, x, y), pick(rng, lambda f: 0, lambda f: 9 * f, lambda f: f**3)
    return Eq(*(laplacian(f, x, y) - reaction(f) for f in (F, exact))), exact


def draw_holes(rng, count):
    """Draw holes (x, y, radius) in the square, at least 0.05 from its sides and one another."""
    holes = []
    while len(holes) < count:
        radius = spread(rng, 0.03, 0.35)
        a, b = (between(rng, radius - 0.95, 0.95 - radius) for _ in range(2))
        if all(np.hypot(a - c, b - d) > radius + other + 0.05 for c, d, other in holes):
            holes.append((a, b, radius))
    return holes


@FAMILIES.add("holes")
def holes(rng):
    """Up to five holes, each of which hides a source and a dipole."""
    drawn, exact = draw_holes(rng, rng.integers(1, 6)), signed(rng) * x * y
    for a, b, radius in drawn:
        squared = (x - a) ** 2 + (y - b) ** 2
        exact += signed(rng) * sp.log(squared) / 4 + signed(rng) * radius * (x - a) / squared
    shapes = [outside(*hole) for hole in drawn]
    conditions = face_conditions(rng, F, exact, CENTRED)
    conditions += [on_edge(pick(rng, "Dirichlet", "Neumann", "Robin"), s, exact) for s in shapes]
    equation, options = Eq(laplacian(F, x, y), 0), {"region": sp.And(*shapes)}
    return Case(equation, conditions, CENTRED, exact, tolerance(rng, 1e-7), options)


@FAMILIES.add("corners")
def corners(rng):
    """Polygons with re-entrant corners, where plain data give a singular solution."""
    a, b = between(rng, -0.4, 0.4), between(rng, -0.4, 0.4)
    count = int(rng.integers(3, 6))
    turns = np.exp(1j * (np.pi * np.arange(2 * count) / count + rng.random()))
    star = turns * np.tile([0.95, between(rng, 0.5, 0.8) * np.cos(np.pi / count)], count)
    points = pick(
        rng,
        [(-1, -1), (1, -1), (1, b), (a, b), (a, 1), (-1, 1)],
        [(-1, -1), (1, -1), (1, 1), (a, b), (-1, 1)],
        [(-1, -1), (1, -1), (1, b), (0.4, b), (0.4, 1), (-0.3, 1), (-0.3, a), (-1, a)],
        [(typed(point.real), typed(point.imag)) for point in star],
    )
    shape = sp.Polygon(*points)
    load, edge = pick(rng, (1, sp.S.Zero), (0, x**2 + signed(rng) * y))
    data = sp.lambdify([x, y], edge + load * (x**2 + y**2) / 4)
    harmonic = on_demand(planar.polygon, [complex(*point) for point in points], data)
    return Case(
        Eq(-laplacian(F, x, y), load),
        [helpers.on(shape, Eq(F, edge))],
        CENTRED,
        lambda xs, ys: harmonic(xs, ys) - load * (xs**2 + ys**2) / 4,
        tolerance(rng, 1e-5),
        {"region": shape},
        focus=dict(zip((x, y), zip(*points, strict=True), strict=True)),
    )


@FAMILIES.add("slivers")
def slivers(rng):
    """Thin rings, needles and wedges, a narrow neck, and an edge just past a round number."""
    thin, angle, past = spread(rng, 0.03, 0.15), rng.uniform(0, np.pi), spread(rng, 1e-6, 1e-2)
    c, s = typed(np.cos(angle)), typed(np.sin(angle))
    along, across, squared = c * x + s * y, c * y - s * x, x**2 + y**2
    shapes = pick(
        rng,
        [squared < 0.81, squared > (0.9 - thin) ** 2],
        [(along / 0.9) ** 2 + (across / thin) ** 2 < 1],
        [across > 0, across < thin * (along + 0.9), along < 0.9],
        [squared < 0.81, outside(0.5 - thin / 5, 0, 0.4)],
        [squared < (0.5 + past) ** 2],
        [squared < 0.81, x < past],
    )
    return bounded_by(rng, shapes, *made_up(rng), tolerance(rng, 1e-6))


@FAMILIES.add("edges")
def edges(rng):
    """Values, slopes and Robin's condition on curved and slanted edges, in steady heat or not."""
    a, b = between(rng, 0.5, 0.95), between(rng, 0.5, 0.95)
    ellipse, count = (x / a) ** 2 + (y / b) ** 2 < 1, int(rng.integers(3, 7))
    turns = np.exp(1j * (2 * np.pi * np.arange(count) / count + rng.random()))
    shapes = pick(
        rng,
        [ellipse],
        [ellipse, outside(between(rng, -0.15, 0.15), 0.1, 0.2)],
        [ellipse, y > signed(rng) * x - 0.2],
        [x**4 + y**4 < a**4],
        [typed(turn.real) * x + typed(turn.imag) * y < 0.48 for turn in turns],
        [y > 2 * x**2 - b, y < 0.3 + sp.sin(5 * x) / 8],
    )
    if rng.random() < 0.8:
        return bounded_by(rng, shapes, *made_up(rng), tolerance(rng, 1e-7))
    f, exact = u(x, y, t), smooth(rng, x, y, pace=2) * exp(-t)
    conditions = [on_edge(pick(rng, "Dirichlet", "Neumann", "Robin"), s, exact, f) for s in shapes]
    return Case(
        Eq(*(g.diff(t) - laplacian(g, x, y) for g in (f, exact))),
        [Eq(u(x, y, 0), exact.subs(t, 0)), *conditions],
        CENTRED | {t: (0, 1)},
        exact,
        tolerance(rng, 1e-4),
        {"region": sp.And(*shapes)},
    )


@FAMILIES.add("interfaces")
def interfaces(rng):
    """A conductivity that jumps up to 100 times across a circle or a slanted line."""
    ratio, (a, b, radius) = spread(rng, 0.01, 100), draw_holes(rng, 1)[0]
    is_slanted = rng.random() < 0.3
    if not is_slanted:
        squared = (x - a) ** 2 + (y - b) ** 2
        field, order = pick(rng, (x - a + signed(rng) * (y - b), 1), ((x - a) * (y - b), 2))
        shape, inner = squared < radius**2, 2 / (1 + ratio) * field
        outer = field * (1 + (1 - ratio) / (1 + ratio) * (radius**2 / squared) ** order)
    else:
        slope = signed(rng, 0.1, 2)
        across, along = y - slope * x - b / 2, x + slope * y
        shape = across < 0
        inner, outer = (sp.cos(along) * (sp.cosh(across) + sp.sinh(across) / k) for k in (ratio, 1))
    k, exact = Piecewise((ratio, shape), (1, True)), Piecewise((inner, shape), (outer, True))
    equation = Eq(Derivative(k * F.diff(x), x) + Derivative(k * F.diff(y), y), 0)
    conditions = on_faces(F, exact if is_slanted else outer, CENTRED)
    return Case(equation, conditions, CENTRED, exact, tolerance(rng, 1e-6), focus={x: [a], y: [b]})


@FAMILIES.add("solids")
def solids(rng):
    """An ellipsoid, or a cube with a round cavity that hides a source."""
    f, cube, exact = u(x, y, z), CENTRED | {z: (-1, 1)}, smooth(rng, x, y, z, pace=2)
    squares = [(s - between(rng, -0.2, 0.2)) ** 2 for s in cube]
    if rng.random() < 0.5:
        region = sum(square / between(rng, 0.1, 0.6) for square in squares) < 1
        conditions = [on_edge(pick(rng, "Dirichlet", "Robin"), region, exact, f)]
    else:
        radius = between(rng, 0.2, 0.6)
        region = sum(squares) > radius**2
        exact += signed(rng) * radius / sp.sqrt(sum(squares))
        conditions = face_conditions(rng, f, exact, cube)
        conditions.append(on_edge(pick(rng, "Dirichlet", "Neumann", "Robin"), region, exact, f))
    equation = Eq(laplacian(f, *cube), laplacian(exact, *cube))
    return Case(equation, conditions, cube, exact, tolerance(rng, 1e-3), {"region": region})
