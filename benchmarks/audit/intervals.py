"""Families of problems in one variable."""

from dataclasses import replace

import numpy as np
import sympy as sp
from sympy import Derivative, Eq, Heaviside, Piecewise, cos, exp, sin

from benchmarks.audit.drawing import (
    between,
    face_conditions,
    in_units,
    pick,
    signed,
    smooth,
    spread,
    tolerance,
    typed,
)
from benchmarks.cases.stating import Table
from benchmarks.problems import UNIT, Case, T, X, integrated, made, t, u, x
from benchmarks.references import on_demand
from benchmarks.references.two_point import boundary_value, layered_wall, levels

FAMILIES = Table()


@FAMILIES.add("oscillators")
def oscillators(rng):
    """Up to 30 periods, damped or not, and forced near their own frequency or away from it."""
    damping, end = pick(rng, 0, spread(rng, 1e-3, 3)), spread(rng, 5, 200)
    force = pick(rng, 0, 1) * cos(pick(rng, 1, 1.02, spread(rng, 0.2, 3)) * t)
    start = [signed(rng), pick(rng, 0, signed(rng))]
    system = integrated(lambda a, b: [b, force - damping * b - a], start, end, None)
    case = Case(
        Eq(T.diff(t, 2) + damping * T.diff(t) + T, force),
        [Eq(u(0), start[0]), Eq(T.diff(t).subs(t, 0), start[1])],
        {t: (0, end)},
        lambda ts: system.exact(ts)[0],
        tolerance(rng, 1e-8),
    )
    return in_units(rng, case)


@FAMILIES.add("pulses")
def pulses(rng):
    """Pulses as short as 1e-5 of the interval, on a still or moving background."""
    force, breaks = pick(rng, 0, sin(between(rng, 2, 10) * t)), []
    for _ in range(rng.integers(1, 4)):
        centre, width = between(rng, 0.05, 0.95), spread(rng, 1e-5, 1e-2)
        s = (t - centre) / width
        box = Piecewise((1, abs(t - centre) < width), (0, True))
        force += signed(rng) / width * pick(rng, exp(-(s**2)), 1 / (1 + s**2) ** 2, box)
        breaks += [centre + k * width for k in (-5, -1, 0, 1, 5)]
    rate, tol = spread(rng, 1, 300), tolerance(rng, 1e-7)
    return in_units(rng, integrated(lambda a: [force - rate * a], [0], 1, tol, breaks=breaks))


@FAMILIES.add("switches")
def switches(rng):
    """Forcing that jumps or has kinks, in each way that SymPy can spell it."""
    period, rate = between(rng, 0.7, 3), spread(rng, 0.1, 5)
    wave = sin(2 * sp.pi * t / period)
    force = pick(
        rng,
        sp.floor(t / period),
        sp.Mod(t, period),
        sp.sign(wave),
        abs(wave),
        sp.Max(wave, 0),
        Heaviside(t - period) - 2 * Heaviside(t - 1.5 * period),
        Piecewise((1, sp.Mod(t, period) < period / 2), (0, True)),
    )
    slopes = pick(rng, lambda a: [force - rate * a], lambda a: [force - rate * a**3])
    end, breaks = between(rng, 5, 10), period / 2 * np.arange(30)
    return integrated(slopes, [signed(rng)], end, tolerance(rng, 1e-8), breaks=breaks)


@FAMILIES.add("layers")
def layers(rng):
    """Boundary and interior layers as thin as 1e-4."""
    width, centre, slope = spread(rng, 1e-4, 3e-2), between(rng, 0.2, 0.8), signed(rng)
    width = sp.Rational(str(width))  # with a float, SymPy splits exp(a - b) and overflows
    second, first = X.diff(x, 2), X.diff(x)
    equation, exact = pick(
        rng,
        (Eq(width * second + first, slope), slope * x + exp(-x / width)),
        (Eq(width * second, first), exp((x - 1) / width)),
        (Eq(width**2 * second, X - x), x + slope * exp(-x / width) + exp((x - 1) / width)),
        (Eq(width**2 * second + 2 * (x - centre) * first, 0), sp.erf((x - centre) / width)),
    )
    ends = [Eq(u(end), float(exact.subs(x, end))) for end in UNIT]
    case = Case(equation, ends, {x: UNIT}, exact, tolerance(rng, 1e-8), focus={x: [centre]})
    return in_units(rng, case)


@FAMILIES.add("walls")
def walls(rng):
    """Two to five materials in a row, thin ones too, with conductivities up to 1e4 apart."""
    cuts = {between(rng, 0.05, 0.9) for _ in range(rng.integers(1, 4))}
    cuts = sorted(cuts | {typed(max(cuts) + pick(rng, 0, 0, 0.002))})
    values = [spread(rng, 0.01, 100) for _ in range(len(cuts) + 1)]
    steps = [(b - a) * Heaviside(x - c) for a, b, c in zip(values, values[1:], cuts, strict=False)]
    branches = zip(values, [*(x < cut for cut in cuts), True], strict=True)
    k = pick(rng, Piecewise(*branches), values[0] + sum(steps))
    source, exchange = pick(rng, 0, signed(rng)), spread(rng, 0.1, 10)
    # Each is (weight of u, weight of the flux k u', their sum), at the left and then the right.
    left = pick(rng, (1, 0, signed(rng)), (0, 1, signed(rng)))
    right = pick(rng, (1, 0, 0), (exchange, 1, 0))
    conditions = [
        Eq(a * u(end) + b * value * X.diff(x).subs(x, end), c)
        for (a, b, c), end, value in [(left, 0, values[0]), (right, 1, values[-1])]
    ]
    exact = layered_wall([0, *cuts, 1], values, source, left, right)
    equation = Eq(-Derivative(k * X.diff(x), x), source)
    case = Case(equation, conditions, {x: UNIT}, exact, tolerance(rng, 1e-8), focus={x: cuts})
    return in_units(rng, case)


@FAMILIES.add("growth")
def growth(rng):
    """Growth by up to e^30, a decay by up to e^-14 that regrows, and a seed that saturates."""
    rate, depth, seed = between(rng, 3, 30), between(rng, 3, 14), spread(rng, 1e-8, 1e-2)
    slope, exact = pick(
        rng,
        (rate * T, exp(rate * t)),
        (4 * depth * (2 * t - 1) * T, exp(4 * depth * t * (t - 1))),
        (30 * T * (1 - T), 1 / (1 + (1 / seed - 1) * exp(-30 * t))),
        (T**2, 1 / (1 + 10 ** -between(rng, 1, 3) - t)),
    )
    start = [Eq(u(0), exact.subs(t, 0))]
    return Case(Eq(T.diff(t), slope), start, {t: UNIT}, exact, tolerance(rng, 1e-7))


@FAMILIES.add("near-resonance")
def near_resonance(rng):
    """A wave number from 1e-4 to 1e-1 away from one of the first twelve resonances."""
    k = int(rng.integers(1, 13)) * np.pi + pick(rng, -1, 1) * spread(rng, 1e-4, 1e-1)
    a, b = signed(rng), pick(rng, 0, signed(rng))
    exact = (a + b * x - (a * sin(k * (1 - x)) + (a + b) * sin(k * x)) / np.sin(k)) / k**2
    equation, cold = Eq(X.diff(x, 2) + k**2 * X, a + b * x), [Eq(u(0), 0), Eq(u(1), 0)]
    return Case(equation, cold, {x: UNIT}, exact, tolerance(rng, 1e-6))


@FAMILIES.add("nonlinear-ends")
def nonlinear_ends(rng):
    """Two-point problems whose reaction rises with u, so that they have one solution."""
    size = spread(rng, 1, 100)
    reaction = pick(
        rng,
        size * X**3,
        size * (X + X**5),
        size * (exp(X) - 1),
        sp.sinh(between(rng, 1, 5) * X),
        size * sp.tanh(3 * X) - 10 * sin(5 * x),
    )
    drift, first, order = pick(rng, 0, signed(rng, 1, 10)), between(rng, 0.5, 1.5), pick(rng, 0, 1)
    curvature = sp.lambdify([x, X], reaction)
    exact = on_demand(
        boundary_value,
        lambda s, f: [f[1], curvature(s, f[0]) + drift * f[1]],
        lambda left, right: [left[0] - first, right[order]],
    )
    conditions = [Eq(u(0), first), Eq(X.diff(x, order).subs(x, 1), 0)]
    equation = Eq(X.diff(x, 2), reaction + drift * X.diff(x))
    return in_units(rng, Case(equation, conditions, {x: UNIT}, exact, tolerance(rng, 1e-7)))


@FAMILIES.add("systems")
def systems(rng):
    """Predators, a relaxation oscillator, a pendulum, an epidemic, a reaction and an orbit."""
    c = between(rng, 0.1, 0.9)

    def orbit(a, b, p, q):
        return [p, q, *(-s / (a**2 + b**2) ** sp.Rational(3, 2) for s in (a, b))]

    slopes, start = pick(
        rng,
        (lambda a, b: [a * (1 - b), 2 * c * b * (a - 1)], [1 + 4 * c, 0.5]),
        (lambda a, b: [b, 8 * c * (1 - a**2) * b - a], [2, 0]),
        (lambda a, b: [b, -sin(a)], [2 + c, 0]),
        (lambda a, b: [-3 * a * b, 3 * a * b - c * b], [1, spread(rng, 1e-6, 1e-2)]),
        (lambda a, b: [1 + a**2 * b - (3 + c) * a, (2 + c) * a - a**2 * b], [1, 1]),
        (orbit, [1, 0, 0, 0.6 + c / 2]),
    )
    return in_units(rng, integrated(slopes, start, between(rng, 8, 25), tolerance(rng, 1e-7)))


@FAMILIES.add("stiff")
def stiff(rng):
    """Rates that are up to 1e6 apart, with a fast start."""
    fast, slow = spread(rng, 1e2, 1e6), between(rng, 0.5, 3)
    slopes, start = pick(
        rng,
        (lambda a: [fast * (cos(slow * t) - a)], [0]),
        (lambda a, b: [-slow * a, slow * a - fast * b], [1, 0]),
        (lambda a, b: [fast * (b - a**2), fast * (a**2 - b) - slow * b], [1, 0]),
        (lambda a, b: [b / 2 - a * (1 - b), fast * (a * (1 - b) - slow * b)], [1, 0]),
    )
    return integrated(slopes, start, between(rng, 1, 10), tolerance(rng, 1e-6), "LSODA")


@FAMILIES.add("levels")
def eigenvalue_levels(rng):
    """One of the first ten levels in a well, from a guess up to 40% of the way to the next."""
    depth, n, energy = spread(rng, 5, 200), int(rng.integers(10)), sp.Symbol("E")
    shape = pick(rng, 0 * x, x, 4 * (x - 0.4) ** 2, sin(3 * x) ** 2, exp(-30 * (x - 0.6) ** 2))
    values, mode = levels(sp.lambdify(x, depth * shape))
    way = pick(rng, -1, 1)
    guess = values[n] + way * between(rng, 0, 0.4) * abs(values[abs(n + way)] - values[n])
    return Case(
        Eq(-X.diff(x, 2) + depth * shape * X, energy * X),
        [Eq(u(0), 0), Eq(u(1), 0), Eq(X.diff(x).subs(x, 0), 1)],
        {x: UNIT},
        mode(n),
        tolerance(rng, 1e-8),
        {"unknowns": {energy: float(guess)}},
        constants={energy: values[n]},
    )


@FAMILIES.add("special-functions")
def special_functions(rng):
    """A beam, Airy's and Bessel's equations, a root at one end, and varying coefficients."""
    tol, end, kind = tolerance(rng, 1e-8), between(rng, 5, 30), rng.integers(5)
    exact = smooth(rng, x, pace=12)
    if kind == 0:
        orders = pick(rng, (0, 1), (0, 2), (2, 3))  # clamped, pinned or free
        faces = [(x, 0, 0), (x, 0, 1), *((x, 1, order) for order in orders)]
        case = made(lambda f: ((1 + x) * f.diff(x, 2)).diff(x, 2) + f, exact, {x: UNIT}, faces, tol)
    elif kind == 1:
        ends = [Eq(u(0), float(sp.airyai(0))), Eq(X.diff(x).subs(x, 0), -float(sp.airyaiprime(0)))]
        case = Case(Eq(X.diff(x, 2), -x * X), ends, {x: (0, end)}, sp.airyai(-x), tol)
    elif kind == 2:
        equation = Eq(X.diff(x, 2) + X.diff(x) / x + X, 0)
        centre = [Eq(u(0), 1), Eq(X.diff(x).subs(x, 0), 0)]
        case = Case(equation, centre, {x: (0, end)}, sp.besselj(0, x), tol)
    elif kind == 3:
        root = x ** between(rng, 1.3, 1.9)
        return made(lambda f: f.diff(x, 2) - f, root, {x: UNIT}, tol=max(tol, 1e-6))
    else:
        case = made(lambda f: (exp(3 * x) * f.diff(x)).diff(x) - f, exact, {x: UNIT}, tol=tol)
        case = replace(case, conditions=face_conditions(rng, X, exact, {x: UNIT}))
    return in_units(rng, case)


@FAMILIES.add("constants")
def constants(rng):
    """Two constants from exact measurements, with guesses up to three times off."""
    a, b = sp.symbols("a b")
    right = {a: between(rng, 0.3, 1.5), b: between(rng, 1, 4)}
    slopes, start = pick(
        rng,
        (lambda f: [b * f - a * f**2], [0.05]),
        (lambda f, g: [g, -a * g - b * f], [1, 0]),
        (lambda f, g: [-b * f * g, b * f * g - a * g], [1, 0.05]),
    )
    tol, times = tolerance(rng, 1e-6), np.sort(rng.uniform(0, 6, rng.integers(15, 60)))
    truth = integrated(lambda *f: [s.subs(right) for s in slopes(*f)], start, 6, tol)
    data = {"t": times} | dict(zip(map(str, truth.compared), truth.exact(times), strict=True))
    guesses = {name: typed(value * spread(rng, 1 / 3, 3)) for name, value in right.items()}
    return replace(
        truth,
        equations=integrated(slopes, start, 6, tol).equations,
        options={"unknowns": guesses, "data": data},
        constants=right,
    )
