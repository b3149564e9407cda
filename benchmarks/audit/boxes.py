"""Families of problems in two or three variables, on a box."""

from functools import partial

import numpy as np
import sympy as sp
from sympy import Eq, I, Piecewise, cos, exp, pi, sin

from benchmarks.audit.drawing import (
    between,
    face_conditions,
    in_units,
    pick,
    signed,
    smooth,
    spread,
    tolerance,
)
from benchmarks.cases.stating import Table, laplacian, navier_stokes, on_faces
from benchmarks.problems import AT_REST, ENDS, HEAT, SQUARE, UNIT, Case, U, X, t, u, v, x, y, z
from benchmarks.references import on_demand, series
from benchmarks.references.stepping import method_of_lines

FAMILIES = Table()
F, PLATE = u(x, y), {x: UNIT, y: UNIT}


@FAMILIES.add("clashing-rods")
def clashing_rods(rng):
    """A start that disagrees with the ends in value or slope, or has a step or a kink."""
    cut, biot, slope = between(rng, 0.15, 0.85), spread(rng, 0.1, 50), U.diff(x)
    left, right, before = signed(rng), pick(rng, 0, signed(rng)), pick(rng, 0, signed(rng))
    cooled = Eq(slope.subs(x, 1), -biot * u(1, t))
    step = Piecewise((before, x < cut), (0, True))
    tent = sp.Min(x / cut, (1 - x) / (1 - cut))
    start, ends, exact = pick(
        rng,
        (
            step,
            [Eq(u(0, t), left), Eq(u(1, t), right)],
            partial(series.stepped_rod, left=left, right=right, before=before, cut=cut),
        ),
        (1, ENDS, series.quenched_rod),
        (1, [Eq(slope.subs(x, 0), 0), cooled], partial(series.cooling_slab, biot=biot)),
        (0, [Eq(slope.subs(x, 0), -1), cooled], partial(series.heated_slab, biot=biot)),
        (
            tent,
            ENDS,
            partial(series.cold_rod, lambda k: 2 * np.sin(k * cut) / k**2 / cut / (1 - cut)),
        ),
    )
    domain, tol = {x: UNIT, t: (0, spread(rng, 0.02, 2))}, tolerance(rng, 1e-5)
    case = Case(HEAT, [Eq(u(x, 0), start), *ends], domain, exact, tol, focus={x: [cut]})
    return in_units(rng, case)


@FAMILIES.add("clashing-plates")
def clashing_plates(rng):
    """A rectangle whose sides are held at different values."""
    height, top = spread(rng, 0.2, 5), signed(rng)
    bottom, left = (pick(rng, 0, signed(rng)) for _ in range(2))

    def exact(xs, ys):
        across = left * series.hot_plate(ys / height, (1 - xs) / height, 1 / height)
        up, down = (series.hot_plate(xs, s, height) for s in (ys, height - ys))
        return across + top * up + bottom * down

    sides = [Eq(u(x, height), top), Eq(u(x, 0), bottom), Eq(u(0, y), left), Eq(u(1, y), 0)]
    domain, tol = {x: UNIT, y: (0, height)}, tolerance(rng, 1e-5)
    return in_units(rng, Case(Eq(laplacian(F, x, y), 0), sides, domain, exact, tol))


@FAMILIES.add("rod-pulses")
def rod_pulses(rng):
    """A narrow hot spot at the start, or a short burst of heating later."""
    centre, width, k = between(rng, 0.2, 0.8), spread(rng, 5e-4, 3e-2), spread(rng, 1e-4, 0.1)
    background, tol = pick(rng, 0, 0.1) * sin(pi * x), tolerance(rng, 1e-5)
    if rng.random() < 0.6:
        variance, source, focus = width**2 + 4 * k * t, 0, {x: [centre]}
        start = exp(-(((x - centre) / width) ** 2))
        images = [(way, 2 * n + way * centre) for way in (1, -1) for n in range(-2, 3)]
        exact = sum(way * exp(-((x - place) ** 2) / variance) for way, place in images)
        exact *= width / sp.sqrt(variance)
    else:
        rate, since, start, focus = 4 * np.pi**2 * k, (t - centre) / width, 0, {t: [centre]}
        source, lag = exp(-(since**2)) / width * sin(2 * pi * x), rate * width / 2
        exact = exp(lag**2 - rate * (t - centre)) * sp.erfc(lag - since) * sin(2 * pi * x)
        exact *= sp.sqrt(pi) / 2
    exact += background * exp(-k * pi**2 * t)
    equation, start = Eq(U.diff(t), k * U.diff(x, 2) + source), Eq(u(x, 0), start + background)
    return in_units(rng, Case(equation, [start, *ENDS], SQUARE, exact, tol, focus=focus))


@FAMILIES.add("rod-growth")
def rod_growth(rng):
    """Modes that grow, or decay and regrow, so that a faint one can end up as the largest."""
    depth, faint, n = between(rng, 2, 10), spread(rng, 1e-3, 1), pick(rng, 2, 3)
    exponent, k = pick(rng, depth * t, 4 * depth * t * (t - 1)), between(rng, 0.1, 0.7)
    exact = exp(exponent) * (faint * sin(pi * x) + exp(k * (1 - n**2) * t) * sin(n * pi * x))
    equation = Eq(U.diff(t), k / pi**2 * U.diff(x, 2) + (exponent.diff(t) + k) * U)
    conditions = [Eq(u(x, 0), exact.subs(t, 0)), *ENDS]
    return Case(equation, conditions, SQUARE, exact, tolerance(rng, 1e-6))


@FAMILIES.add("waves")
def waves(rng):
    """A string that starts from a few modes, a bump, a parabola or a pluck."""
    place, n = between(rng, 0.4, 0.6), int(rng.integers(2, 7))
    shape, tightest = pick(
        rng,
        (sin(pi * x) + signed(rng, 0.1, 1) * sin(n * pi * x), 1e-7),
        (exp(-(((x - place) / between(rng, 0.05, 0.09)) ** 2)), 1e-5),
        (x * (1 - x), 1e-4),
        (sp.Min(x / place, (1 - x) / (1 - place)), 1e-2),
    )
    case = Case(
        Eq(U.diff(t, 2), U.diff(x, 2)),
        [Eq(u(x, 0), shape), AT_REST, *ENDS],
        {x: UNIT, t: (0, between(rng, 0.5, 3))},
        series.travelling(sp.lambdify(x, shape)),
        tolerance(rng, tightest),
    )
    return in_units(rng, case)


@FAMILIES.add("fronts")
def fronts(rng):
    """Fronts that form or travel, a soliton, and a carried bump."""
    width, speed, tol = spread(rng, 0.02, 0.2), between(rng, 0.2, 0.9), tolerance(rng, 1e-6)
    s, first, second = (x + 0.4 - speed * t) / width, U.diff(x), U.diff(x, 2)
    domain, kind = {x: (-1, 1), t: UNIT}, rng.integers(5)
    if kind == 4:
        viscosity = spread(rng, 0.004, 0.1)
        conditions = [Eq(u(x, 0), -sin(pi * x)), Eq(u(-1, t), 0), Eq(u(1, t), 0)]
        equation = Eq(U.diff(t), viscosity * second - U * first)
        exact = partial(series.cole_hopf, viscosity=viscosity)
        return in_units(rng, Case(equation, conditions, domain, exact, tol, focus={x: [0]}))
    rate, exact, faces = [
        (speed * width / 2 * second - U * first, speed * (1 - sp.tanh(s)), [(1, 0)]),
        (speed * (width * second + 2 * U**2 * (1 - U) / width), 1 / (1 + exp(s)), [(1, 0)]),
        (
            -U * first - speed * width**2 * U.diff(x, 3),
            3 * speed / sp.cosh(s / 2) ** 2,
            [(1, 0), (1, 1)],
        ),
        (-speed * first, exp(-(s**2) / 4), []),
    ][kind]
    conditions = [Eq(u(x, 0), exact.subs(t, 0))]
    for end, order in [(-1, 0), *faces]:
        conditions.append(Eq(U.diff(x, order).subs(x, end), exact.diff(x, order).subs(x, end)))
    return in_units(rng, Case(Eq(U.diff(t), rate), conditions, domain, exact, tol))


@FAMILIES.add("reactions")
def reactions(rng):
    """One or two species that react and diffuse, against finite differences."""
    k, r, V = spread(rng, 0.003, 0.2), between(rng, 1, 6), v(x, t)
    bump, wave = sin(pi * x) ** 2, between(rng, 0.2, 1) * sin(int(rng.integers(1, 5)) * pi * x)
    functions, rates, starts = pick(
        rng,
        ([U], [k * U.diff(x, 2) + r * (U - U**3)], [wave]),
        ([U], [k * U.diff(x, 2) + r * U * (1 - U)], [bump / 10]),
        ([U], [k * ((1 + r * U**2) * U.diff(x)).diff(x)], [wave + x]),
        ([U, V], [k * U.diff(x, 2) - r * U * V, k / 2 * V.diff(x, 2) - r * U * V], [1 - x, bump]),
        ([U, V], [k * U.diff(x, 2) + r * (U - U**3 - V), k * V.diff(x, 2) + U], [wave, bump]),
    )
    derivatives = [[f.diff(x, order) for f in functions] for order in range(3)]
    rate, start = sp.lambdify([x, t, *derivatives], rates), sp.lambdify(x, starts)
    equations, conditions = [], []
    for f, slope, first in zip(functions, rates, starts, strict=True):
        equations.append(Eq(f.diff(t), slope))
        conditions += [Eq(f.subs(t, 0), first), *on_faces(f, first, {x: UNIT})]
    exact = on_demand(method_of_lines, rate, start, UNIT, 1)
    return in_units(rng, Case(equations, conditions, SQUARE, exact, tolerance(rng, 1e-5)))


@FAMILIES.add("plates")
def plates(rng):
    """Elliptic equations with a made-up solution that may have a peak or a layer."""
    a, b, width = between(rng, 0.2, 0.8), between(rng, 0.2, 0.8), spread(rng, 0.01, 0.1)
    peak, ratio = exp(-((x - a) ** 2 + (y - b) ** 2) / width**2), spread(rng, 1e-2, 1)
    exact = smooth(rng, x, y, pace=6) + pick(rng, 0, 2 * peak, exp(-x / width))
    operator = pick(
        rng,
        lambda f: laplacian(f, x, y),
        lambda f: f.diff(x, 2) + ratio * f.diff(y, 2),
        lambda f: (1 + x**2) * f.diff(x, 2) + f.diff(x, y) + exp(y) * f.diff(y, 2) - f,
        lambda f: laplacian(f, x, y) - 5 * f**3,
        lambda f: sum(((1 + 5 * x * y) * f.diff(s)).diff(s) for s in (x, y)),
    )
    equation, conditions = Eq(operator(F), operator(exact)), face_conditions(rng, F, exact, PLATE)
    case = Case(equation, conditions, PLATE, exact, tolerance(rng, 1e-7), focus={x: [a], y: [b]})
    return in_units(rng, case)


@FAMILIES.add("plate-resonance")
def plate_resonance(rng):
    """Helmholtz's equation near a level, whose mode is faint in the source and large in u."""
    m, n = (int(number) for number in rng.integers(1, 6, 2))
    gap, level = pick(rng, -1, 1) * spread(rng, 1e-2, 3), np.pi**2 * (m**2 + n**2)
    exact = sin(m * pi * x) * sin(n * pi * y) + x * (1 - x) * sin(pi * y) * exp(x)
    equation = Eq(*(laplacian(f, x, y) + (level + gap) * f for f in (F, exact)))
    return Case(equation, on_faces(F, exact, PLATE), PLATE, exact, tolerance(rng, 1e-6))


@FAMILIES.add("zero-fields")
def zero_fields(rng):
    """Systems in which one function is zero or flat, and Kovasznay's flow, in which none is."""
    kind, tol, viscosity = rng.integers(4), tolerance(rng, 1e-6), spread(rng, 0.025, 1)
    if kind == 0:
        V, level = v(x, t), pick(rng, 0, 1)
        equations = [
            Eq(U.diff(t), viscosity * U.diff(x, 2) + V - level),
            Eq(V.diff(t), V.diff(x, 2) - U * (V - level)),
        ]
        conditions = [Eq(u(x, 0), sin(pi * x)), Eq(v(x, 0), level), *ENDS]
        conditions += on_faces(V, sp.S(level), {x: UNIT})
        exact = [exp(-viscosity * pi**2 * t) * sin(pi * x), level]
        return in_units(rng, Case(equations, conditions, SQUARE, exact, tol, scale={v: 1}))
    p, V = sp.Function("p"), v(x, y)
    rate = 1 / (2 * viscosity) - np.sqrt(1 / (4 * viscosity**2) + 4 * np.pi**2)
    wake = exp(rate * x)
    exact, scale = [
        ([4 * y * (1 - y), sp.S.Zero, 8 * viscosity * (1 - x)], {v: 1}),
        ([y, sp.S.Zero, sp.S.Zero], {v: 1, p: 1}),
        (
            [1 - wake * cos(2 * pi * y), rate / (2 * pi) * wake * sin(2 * pi * y), -(wake**2) / 2],
            {},
        ),
    ][kind - 1]
    conditions = on_faces(F, exact[0], PLATE) + on_faces(V, exact[1], PLATE)
    conditions.append(Eq(p(1, 0.5), exact[2].subs(x, 1)))
    equations = navier_stokes(F, V, p(x, y), viscosity)
    case = Case(equations, conditions, PLATE, exact, tol, outputs=[u, v, p], scale=scale)
    return in_units(rng, case)


@FAMILIES.add("complex")
def complex_values(rng):
    """A wave that leaves through an end, a particle in a box, and a travelling soliton."""
    k, kind, tol = between(rng, 1, 3), rng.integers(3), tolerance(rng, 1e-6)
    if kind == 0:
        k = 15 * k + I * pick(rng, 0, between(rng, 0.1, 3))
        ends = [Eq(u(0), 1), Eq(X.diff(x).subs(x, 1), I * k * u(1))]
        return Case(Eq(X.diff(x, 2) + k**2 * X, 0), ends, {x: UNIT}, exp(I * k * x), tol)
    if kind == 1:
        exact = sum(signed(rng) * sin(n * pi * x) * exp(-I * (n * pi) ** 2 * t) for n in (1, 2, 3))
        equation, domain = Eq(I * U.diff(t), -U.diff(x, 2)), {x: UNIT, t: (0, k / 10)}
    else:
        exact = exp(I * (k * x + (1 - k**2) * t / 2)) / sp.cosh(x - k * t)
        equation = Eq(I * U.diff(t) + U.diff(x, 2) / 2 + abs(U) ** 2 * U, 0)
        domain = {x: (-4, 6), t: UNIT}
    conditions = [Eq(u(x, 0), exact.subs(t, 0)), *on_faces(U, exact, {x: domain[x]})]
    return Case(equation, conditions, domain, exact, tol)


@FAMILIES.add("three-variables")
def three_variables(rng):
    """Heat in a plate and Poisson's equation in a cube, with made-up solutions."""
    last, k, tol = pick(rng, t, z), spread(rng, 0.05, 1), tolerance(rng, 1e-5)
    f, exact, box = u(x, y, last), smooth(rng, x, y, last), PLATE | {last: UNIT}
    if last == z:
        equation = Eq(laplacian(f, *box), laplacian(exact, *box))
        conditions = face_conditions(rng, f, exact, box)
    else:
        equation = Eq(*(g.diff(t) - k * laplacian(g, x, y) for g in (f, exact)))
        conditions = [Eq(u(x, y, 0), exact.subs(t, 0)), *face_conditions(rng, f, exact, PLATE)]
    return in_units(rng, Case(equation, conditions, box, exact, tol))
