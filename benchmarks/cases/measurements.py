"""Constants and functions that measurements determine, or fail to."""

import numpy as np
import pandas as pd
import sympy as sp
from scipy.interpolate import CubicSpline
from scipy.optimize import least_squares
from sympy import Eq, exp, pi, sin

from benchmarks.cases.stating import Table, on_faces, stated
from benchmarks.problems import ENDS, MUST_REFUSE, SQUARE, UNIT, Check, D, T, U, X, t, u, x, y
from benchmarks.references.series import cold_rod
from benchmarks.references.stepping import method_of_lines, trajectory
from benchmarks.references.two_point import boundary_value

CASES = Table()
a, b, c, k, k1, k2 = sp.symbols("a b c k k1 k2")
A, B, C, q = sp.symbols("A B C q", cls=sp.Function)
ZERO_ENDS = [Eq(u(-1), 0), Eq(u(1), 0)]


@CASES.add("constant that is 0")
def constant_that_is_zero():
    return stated(
        Eq(T.diff(t) + T, c),
        [Eq(u(0), 1), Eq(u(1), exp(-1))],
        {t: UNIT},
        exp(-t),
        options={"unknowns": {c: 1}},
        constants={c: 0},
        scale={c: 1},
    )


@CASES.add("constants that are 0, with data")
def constants_that_are_zero():
    xs = np.linspace(-1, 1, 50)
    return stated(
        Eq(-X.diff(x, 2) + (a + b * x + c * x**2) * X, (pi**2 + x**2) * sin(pi * x)),
        ZERO_ENDS,
        {x: (-1, 1)},
        sin(pi * x),
        tol=1e-2,
        options={"unknowns": {a: 1, b: 1, c: 1}, "data": {"x": xs, "u": np.sin(np.pi * xs)}},
        constants={a: 0, b: 0, c: 1},
        scale={a: 1, b: 1},
    )


@CASES.add("several constants")
def several_constants():
    drift = 0.5 / (2 * 0.4)  # u exp(drift x) obeys the heat equation with a source in u

    def coefficient(k):
        ends = -np.exp(drift) * np.cos(k) - 1
        return drift * ends * sum(s / (drift**2 + (k - s * np.pi) ** 2) for s in (1, -1))

    def exact(xs, ts):
        growth = 0.3 - 0.4 * drift**2
        return np.exp(growth * ts - drift * xs) * cold_rod(coefficient, xs, 0.4 * ts)

    xs, ts = np.random.default_rng(0).random((2, 100))
    return stated(
        Eq(U.diff(t), a * U.diff(x, 2) + b * U.diff(x) + c * U),
        [Eq(u(x, 0), sin(pi * x)), *ENDS],
        SQUARE,
        exact,
        options={"unknowns": {a: 1, b: 1, c: 1}, "data": {"x": xs, "t": ts, "u": exact(xs, ts)}},
        constants={a: 0.4, b: 0.5, c: 0.3},
    )


@CASES.add("reaction")
def reaction():
    def rate(x, t, amounts, slope, curvature):
        return 0.002 * curvature - 0.1 * np.outer([1, 2], amounts[0] * amounts[1] ** 2)

    exact = method_of_lines(rate, lambda x: [np.exp(-20 * x) * (x < 1)] * 2, UNIT, 10)
    xs, ts = np.random.default_rng(0).random((2, 200)) * [[1], [10]]
    data = {"x": xs, "t": ts} | dict(zip("AB", exact(xs, ts), strict=True))
    first, second = A(x, t), B(x, t)
    conditions = [[Eq(f(x, 0), exp(-20 * x)), Eq(f(0, t), 1), Eq(f(1, t), 0)] for f in (A, B)]
    return stated(
        [
            Eq(first.diff(t), D * first.diff(x, 2) - k * first * second**2),
            Eq(second.diff(t), D * second.diff(x, 2) - 2 * k * first * second**2),
        ],
        conditions[0] + conditions[1],
        {x: UNIT, t: (0, 10)},
        exact,
        options={"unknowns": {D: 0.001, k: 0.05}, "data": data},
        constants={D: 0.002, k: 0.1},
    )


@CASES.add("forced lorenz")
def forced_lorenz():
    knots, times = np.linspace(0, 3, 121), np.linspace(0, 3, 200)
    forcing, f = CubicSpline(knots, 10 * np.sin(2 * np.pi * knots)), sp.Function("f")

    def slopes(constants, first, second, third, force):
        return [
            constants[0] * (second - first),
            first * (constants[1] - third) - second,
            first * second - constants[2] * third + force,
        ]

    truth, start = (10, 15, 8 / 3), (-8, 7, 27)
    exact = trajectory(lambda time, state: slopes(truth, *state, forcing(time)), start, knots)
    rates = slopes((a, b, c), A(t), B(t), C(t), f(t))
    data = {"t": times} | dict(zip("ABC", exact(times), strict=True))
    return stated(
        [Eq(g(t).diff(t), rate) for g, rate in zip((A, B, C), rates, strict=True)],
        [Eq(g(0), value) for g, value in zip((A, B, C), start, strict=True)],
        {t: (0, 3)},
        exact,
        options={"unknowns": {a: 1, b: 1, c: 1}, "data": data, "known": {f: forcing}},
        constants=dict(zip((a, b, c), truth, strict=True)),
    )


@CASES.add("not determined")
def not_determined():
    options = {"unknowns": {D: 1}, "data": {"t": np.linspace(5.5, 10, 10), "u": np.ones(10)}}
    problem = Eq(T.diff(t), D * (1 - T)), [Eq(u(0), 0)], {t: (0, 10)}
    return stated(*problem, None, options=options, expect=MUST_REFUSE, cause=r"\bD\b")


@CASES.add("only a product determined")
def only_a_product_determined():
    ts = np.linspace(0, 2, 20)
    options = {"unknowns": {k1: 1, k2: 1}, "data": {"t": ts, "u": np.exp(-2 * ts)}}
    problem = Eq(T.diff(t), -k1 * k2 * T), [Eq(u(0), 1)], {t: (0, 2)}
    return stated(*problem, None, options=options, expect=MUST_REFUSE, cause=r"(?s)k1.*k2|k2.*k1")


def chain(rates, times):
    """The amounts in A -> B -> C, from A alone."""
    first = np.exp(-rates[0] * times)
    second = rates[0] * (first - np.exp(-rates[1] * times)) / (rates[1] - rates[0])
    return np.array([first, second, 1 - first - second])


@CASES.add("error bars and gaps")
def error_bars_and_gaps(seed=0):
    rng, times = np.random.default_rng(seed), np.linspace(0.25, 10, 25)
    bars = rng.uniform(0.005, 0.05, (3, 25))
    seen = chain((0.9, 0.3), times) + bars * rng.standard_normal(bars.shape)
    seen[rng.random(seen.shape) < 0.25] = np.nan
    fit = least_squares(
        lambda rates: ((chain(rates, times) - seen) / bars)[~np.isnan(seen)],
        (0.9, 0.3),
        "3-point",
        ftol=1e-14,
        xtol=1e-14,
    )
    errors = np.sqrt(np.diag(np.linalg.inv(fit.jac.T @ fit.jac)))
    checks = []
    for name, value, error in zip((k1, k2), fit.x, errors, strict=True):
        checks += [
            Check(str(name), lambda s, n=name: s.unknowns[n], value, error / 20),
            Check(f"{name}'s error", lambda s, n=name: s.standard_errors[n], error, error / 50),
        ]
    columns = ["t", "A", "B", "C", "A_err", "B_err", "C_err"]
    return stated(
        [
            Eq(A(t).diff(t), -k1 * A(t)),
            Eq(B(t).diff(t), k1 * A(t) - k2 * B(t)),
            Eq(C(t).diff(t), k2 * B(t)),
        ],
        [Eq(A(0), 1), Eq(B(0), 0), Eq(C(0), 0)],
        {t: (0, 10)},
        lambda ts: chain(fit.x, ts),
        options={
            "unknowns": {k1: 0.5, k2: 0.1},
            "data": pd.DataFrame(np.vstack([times, seen, bars]).T, columns=columns),
            "sigma": {f: f"{f}_err" for f in (A, B, C)},
        },
        constants=dict(zip((k1, k2), fit.x, strict=True)),
        checks=checks,
    )


def noisy(values, share):
    """Add normal noise, as a share of the values' root mean square."""
    size = share * np.sqrt(np.mean(values**2))
    return values + size * np.random.default_rng(0).standard_normal(len(values))


@CASES.add("unknown source, 1% noise", 0.01)
@CASES.add("unknown source", 0)
def unknown_source(noise):
    xs = np.linspace(-1, 1, 100)
    return stated(
        Eq(X.diff(x, 2), q(x)),
        ZERO_ENDS,
        {x: (-1, 1)},
        [sin(pi * x), -(pi**2) * sin(pi * x)],
        options={"unknowns": {q(x): 1}, "data": {"x": xs, "u": noisy(np.sin(np.pi * xs), noise)}},
        outputs=[u, q(x)],
        limit=0.05,
    )


@CASES.add("unknown rate, 1% noise", 0.01)
@CASES.add("unknown rate", 0)
def unknown_rate(noise):
    def rate(xs):
        return 0.1 + np.exp(-((xs - 0.5) ** 2) / 0.045)

    def slopes(s, f):
        return [f[1], 100 * (rate(s) * f[0] + np.sin(2 * np.pi * s))]

    xs, field = np.linspace(0, 1, 100), boundary_value(slopes, lambda f, g: [f[0], g[0]])
    return stated(
        Eq(0.01 * X.diff(x, 2) - q(x) * X, sin(2 * pi * x)),
        [Eq(u(0), 0), Eq(u(1), 0)],
        {x: UNIT},
        lambda xs: [field(xs), rate(xs)],
        options={"unknowns": {q(x): 1}, "data": {"x": xs, "u": noisy(field(xs), noise)}},
        outputs=[u, q(x)],
        scale={q(x): 0.59},  # its root mean square
        limit=0.05,
    )


@CASES.add("unknown conductivity")
def unknown_conductivity():
    f, plate, wave = u(x, y), {x: UNIT, y: UNIT}, sin(pi * x) * sin(pi * y)
    truth = 1 / (1 + x**2 + y**2 + (x - 1) ** 2 + (y - 1) ** 2)

    def outflow(conductivity, field):
        return -sum((conductivity * field.diff(s)).diff(s) for s in (x, y))

    xs, ys = np.reshape(np.meshgrid(*[np.linspace(0, 1, 50)] * 2), (2, -1))
    seen = np.sin(np.pi * xs) * np.sin(np.pi * ys) + np.random.default_rng(0).normal(0, 0.1, 2500)
    return stated(
        Eq(outflow(q(x, y), f), outflow(truth, wave)),
        on_faces(f, wave, plate) + on_faces(q(x, y), truth, plate),
        plate,
        [wave, truth],
        options={"unknowns": {q(x, y): 1}, "data": {"x": xs, "y": ys, "u": seen}},
        outputs=[u, q(x, y)],
        scale={q(x, y): 0.434},  # its root mean square, as in PINNacle's measure
        limit=2.5e-2,
    )
