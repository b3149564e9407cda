"""The first problems of a course on differential equations."""

from functools import partial

import numpy as np
import sympy as sp
from sympy import Eq, Piecewise, cos, pi, sin

from benchmarks.cases.stating import Table, laplacian, navier_stokes, on_faces, stated
from benchmarks.problems import AT_REST, ENDS, HEAT, SQUARE, UNIT, T, U, X, t, u, v, x, y
from benchmarks.references import on_demand, series
from benchmarks.references.stepping import method_of_lines

CASES = Table()
PLATE = {x: UNIT, y: UNIT}
TRIANGLE = 0.5 - abs(x - 0.5)


@CASES.add("quenched rod")
def quenched_rod():
    return stated(HEAT, [Eq(u(x, 0), 1), *ENDS], SQUARE, series.quenched_rod)


@CASES.add("rod from a parabola")
def rod_from_a_parabola():
    exact = partial(series.cold_rod, lambda k: 4 * (1 - np.cos(k)) / k**3)
    return stated(HEAT, [Eq(u(x, 0), x * (1 - x)), *ENDS], SQUARE, exact)


@CASES.add("rod from a triangle")
def rod_from_a_triangle():
    exact = partial(series.cold_rod, lambda k: 4 * np.sin(k / 2) / k**2)
    return stated(HEAT, [Eq(u(x, 0), TRIANGLE), *ENDS], SQUARE, exact, focus={x: [0.5]})


@CASES.add("hot plate")
def hot_plate():
    sides = [Eq(u(x, 1), 1), Eq(u(x, 0), 0), Eq(u(0, y), 0), Eq(u(1, y), 0)]
    return stated(Eq(laplacian(u(x, y), x, y), 0), sides, PLATE, series.hot_plate)


@CASES.add("plucked string")
def plucked_string():
    exact = series.travelling(lambda s: 0.5 - abs(s - 0.5))
    conditions = [Eq(u(x, 0), TRIANGLE), AT_REST, *ENDS]
    return stated(Eq(U.diff(t, 2), U.diff(x, 2)), conditions, SQUARE, exact, tol=1e-3)


@CASES.add("steel wall")
def steel_wall():
    depth, k, diffusivity, flux, h = 0.055, 54, 1.768e-5, 7152, 39.6

    def exact(xs, ts):
        rise = series.heated_slab(xs / depth, ts * diffusivity / depth**2, h * depth / k)
        return 22 + flux * depth / k * rise

    conditions = [
        Eq(u(x, 0), 22),
        Eq(-k * U.diff(x).subs(x, 0), flux),
        Eq(-k * U.diff(x).subs(x, depth), h * (u(depth, t) - 22)),
    ]
    equation = Eq(U.diff(t), diffusivity * U.diff(x, 2))
    return stated(equation, conditions, {x: (0, depth), t: (0, 3600)}, exact)


@CASES.add("channel")
def channel():
    p, peak, viscosity = sp.Function("p"), 1e-4, 1e-3
    inlet = 16 * peak * y * (0.5 - y)
    walls = [Eq(f(x, side), 0) for f in (u, v) for side in (0, 0.5)]
    return stated(
        navier_stokes(u(x, y), v(x, y), p(x, y), viscosity, density=1000),
        [Eq(u(0, y), inlet), Eq(v(0, y), 0), *walls, Eq(p(1, y), 0), Eq(v(1, y), 0)],
        {x: UNIT, y: (0, 0.5)},
        [inlet, 0, 32 * viscosity * peak * (1 - x)],
        outputs=[u, v, p],
        scale={v: peak},
    )


@CASES.add("helmholtz")
def helmholtz():
    f, exact = u(x, y), sin(10 * pi * x) * sin(10 * pi * y)
    equation = Eq(laplacian(f, x, y) + 900 * f, (900 - 200 * pi**2) * exact)
    return stated(equation, on_faces(f, exact, PLATE), PLATE, exact)


@CASES.add("allen-cahn")
def allen_cahn():
    def rate(x, t, u, slope, curvature):
        return 0.001 * curvature + 5 * (u - u**3)

    exact = on_demand(method_of_lines, rate, lambda x: x**2 * np.cos(np.pi * x), (-1, 1), 1, 2000)
    return stated(
        Eq(U.diff(t), 0.001 * U.diff(x, 2) + 5 * (U - U**3)),
        [Eq(u(x, 0), x**2 * cos(pi * x)), Eq(u(-1, t), -1), Eq(u(1, t), -1)],
        {x: (-1, 1), t: UNIT},
        exact,
    )


@CASES.add("moving front")
def moving_front():
    exact = 0.5 - 0.5 * sp.tanh((x + 0.3 - 0.5 * t) / 0.02)
    return stated(
        Eq(U.diff(t) + U * U.diff(x), 0.005 * U.diff(x, 2)),
        [Eq(u(x, 0), exact.subs(t, 0)), Eq(u(-1, t), 1), Eq(u(1, t), 0)],
        {x: (-1, 1), t: UNIT},
        exact,
    )


@CASES.add("quenched square")
def quenched_square():
    f = u(x, y, t)
    return stated(
        Eq(f.diff(t), laplacian(f, x, y)),
        [Eq(u(x, y, 0), 1), *on_faces(f, sp.S.Zero, PLATE)],
        PLATE | {t: (0, 0.1)},
        lambda xs, ys, ts: series.quenched_rod(xs, ts) * series.quenched_rod(ys, ts),
        tol=1e-3,
    )


@CASES.add("staircase by Heaviside of u", 2 - sp.Heaviside(T - 5), sp.Min(2 * t, t + 2.5))
@CASES.add("staircase by Mod", sp.Mod(t, 1), (sp.floor(t) + sp.Mod(t, 1) ** 2) / 2)
@CASES.add("staircase by floor", sp.floor(t), sp.floor(t) * (t - (sp.floor(t) + 1) / 2))
def staircase(rate, exact):
    return stated(Eq(T.diff(t), rate), [Eq(u(0), 0)], {t: (0, 4)}, exact)


@CASES.add("Max in a condition")
def max_in_a_condition():
    conditions = [Eq(u(0), 1), Eq(X.diff(x).subs(x, 1), -sp.Max(u(1), 0))]
    return stated(Eq(X.diff(x, 2), 0), conditions, {x: UNIT}, 1 - x / 2)


@CASES.add("fixed place in the equation")
def fixed_place_in_the_equation():
    conditions = [Eq(X.diff(x).subs(x, 0), 0), Eq(u(1), 3)]
    return stated(Eq(X.diff(x, 2), u(0)), conditions, {x: UNIT}, 2 + x**2)


@CASES.add("switched heater")
def switched_heater():
    warming = 1 - sp.exp(-t)
    exact = Piecewise((warming, t < 2), (warming.subs(t, 2) * sp.exp(2 - t), True))
    return stated(Eq(T.diff(t), sp.Heaviside(2 - t) - T), [Eq(u(0), 0)], {t: (0, 5)}, exact)


@CASES.add("matrix form")
def matrix_form():
    state = sp.Matrix([u(t), v(t)])
    equation = Eq(state.diff(t), sp.Matrix([[0, 1], [-1, 0]]) * state)
    start = Eq(state.subs(t, 0), sp.Matrix([1, 0]))
    return stated(equation, [start], {t: (0, 6)}, [cos(t), -sin(t)])
