"""Shapes, complex values, tables and many variables, with PINNacle's problems among them."""

from dataclasses import replace
from functools import partial

import numpy as np
import sympy as sp
from scipy.interpolate import CubicSpline
from scipy.special import k0
from sympy import Eq, I, cos, exp, pi, sin

import helpers
from benchmarks.cases.stating import (
    DEFAULT_TOL,
    Table,
    laplacian,
    navier_stokes,
    on_faces,
    stated,
    value_at,
)
from benchmarks.problems import AT_REST, ENDS, GALLERY, SQUARE, UNIT, Check, U, t, u, v, x, y
from benchmarks.references import elements, on_demand, planar, series
from benchmarks.references.stepping import fourier, method_of_lines

CASES = Table()
p = sp.Function("p")
F, ZERO = u(x, y), sp.S.Zero
PLATE, CENTRED = {x: UNIT, y: UNIT}, {x: (-1, 1), y: (-1, 1)}
FOUR_HOLES = [(a, b, 0.1) for a in (-0.3, 0.3) for b in (-0.3, 0.3)]


def outside(a, b, radius):
    return (x - a) ** 2 + (y - b) ** 2 > radius**2


def periodic(ends, orders):
    slopes = [U.diff(x, order) for order in range(orders)]
    return [Eq(slope.subs(x, ends[0]), slope.subs(x, ends[1])) for slope in slopes]


@CASES.add("burgers")
def burgers():
    return replace(GALLERY["burgers"], tol=DEFAULT_TOL, focus={x: [0]})


@CASES.add("two-mode wave")
def two_mode_wave():
    exact = sin(pi * x) * cos(2 * pi * t) + 0.5 * sin(4 * pi * x) * cos(8 * pi * t)
    conditions = [Eq(u(x, 0), exact.subs(t, 0)), AT_REST, *ENDS]
    return stated(Eq(U.diff(t, 2), 4 * U.diff(x, 2)), conditions, SQUARE, exact)


def perforated(equation, half, edge, holes, rim, *method):
    """State a square with the value `edge`, whose holes (x, y, radius) have the value `rim`."""
    square, shapes = {x: (-half, half), y: (-half, half)}, [outside(*hole) for hole in holes]
    rims = [(a + 1j * b, radius, rim) for a, b, radius in holes]
    exact = on_demand(planar.square_with_holes, half, edge, rims, *method)
    conditions = on_faces(F, sp.S(edge), square) + [helpers.on(s, Eq(F, rim)) for s in shapes]
    return stated(equation, conditions, square, exact, options={"region": sp.And(*shapes)})


@CASES.add("four holes")
def four_holes():
    return perforated(Eq(laplacian(F, x, y), 0), 0.5, 1, FOUR_HOLES, 0, np.log)


@CASES.add("uneven holes")
def uneven_holes():
    wave, size = sin(pi * x) * sin(4 * pi * y), 64 + 17 * pi**2
    source = 10 * (17 + x**2 + y**2) * wave
    # Each correction lowers the degree of the polynomials in what is left, so three end it.
    particular = ZERO
    for _ in range(3):
        particular += sp.expand(source + laplacian(particular, x, y) - 64 * particular) / size
    formula = sp.lambdify([x, y], particular)
    holes = [(0.5, 0.5, 0.2), (0.4, -0.4, 0.4), (-0.2, -0.7, 0.1), (-0.6, 0.5, 0.3)]
    equation = Eq(-laplacian(F, x, y) + 64 * F, source)
    method = (lambda distance: k0(8 * distance), lambda z: formula(z.real, z.imag))
    return perforated(equation, 1, 0.2, holes, 1, *method)


@CASES.add("driven cavity")
def driven_cavity():
    walls = [Eq(u(0, y), 0), Eq(u(1, y), 0), Eq(u(x, 0), 0), *on_faces(v(x, y), ZERO, PLATE)]
    return stated(
        navier_stokes(F, v(x, y), p(x, y), 0.01),
        [Eq(u(x, 1), 4 * x * (1 - x)), *walls, Eq(p(0, 0), 0)],
        PLATE,
        on_demand(planar.driven_cavity, 0.01),
        outputs=[u, v],
    )


@CASES.add("striped plate")
def striped_plate():
    f, start = u(x, y, t), sin(20 * pi * x) * sin(pi * y)
    return stated(
        Eq(f.diff(t), f.diff(x, 2) / (500 * pi) ** 2 + f.diff(y, 2) / pi**2),
        [Eq(u(x, y, 0), start), *on_faces(f, ZERO, PLATE)],
        PLATE | {t: (0, 5)},
        start * exp(-1.0016 * t),
    )


@CASES.add("heat exchanger")
def heat_exchanger():
    f, shapes = u(x, y, t), []
    quarter = [(4, 3, 1, 5), (4, 9, 1, 5), (0, 0, 1, 5), (0, 6, 1, 5)]  # x, y, radius, g
    quarter += [(3.2, 0, 0.4, 1), (3.2, 6, 0.4, 1)]
    holes = {(i * a, j * b, r, g) for a, b, r, g in quarter for i in (1, -1) for j in (1, -1)}
    field = on_demand(elements.warmed_plate, 8, 12, 0.1, quarter)
    conditions = [Eq(u(x, y, 0), 0)]
    for s, end in [(x, -8), (x, 8), (y, -12), (y, 12)]:
        conditions.append(Eq(sp.sign(end) * f.diff(s).subs(s, end), 0.1 - f.subs(s, end)))
    for a, b, radius, g in sorted(holes):
        shapes.append(outside(a, b, radius))
        conditions.append(helpers.on(shapes[-1], Eq(helpers.normal(f), g - f)))
    return stated(
        Eq(f.diff(t), laplacian(f, x, y)),
        conditions,
        {x: (-8, 8), y: (-12, 12), t: (0, 3)},
        lambda xs, ys, ts: field(abs(xs), abs(ys), ts),
        options={"region": sp.And(*shapes)},
    )


@CASES.add("five variables")
def five_variables():
    cube = dict.fromkeys(sp.symbols("x1:6"), UNIT)
    f, exact = u(*cube), sum(sin(pi * s / 2) for s in cube)
    equation = Eq(-laplacian(f, *cube), pi**2 / 4 * exact)
    return stated(equation, on_faces(f, exact, cube), cube, exact)


@CASES.add("heat in a 5-ball")
def heat_in_a_ball():
    space = sp.symbols("x1:6")
    f, squared = u(*space, t), sum(s**2 for s in space)
    exact, ball = exp(squared / 2 + t), squared < 1
    return stated(
        Eq(f.diff(t), laplacian(f, *space) / 5 - squared / 5 * exact),
        [Eq(f.subs(t, 0), exact.subs(t, 0)), helpers.on(ball, Eq(helpers.normal(f), exact))],
        dict.fromkeys(space, (-1, 1)) | {t: UNIT},
        exact,
        options={"region": ball},
    )


@CASES.add("kuramoto-sivashinsky")
def kuramoto_sivashinsky(modes=256, steps=10_000):
    a, b, c = 100 / 16, 100 / 16**2, 100 / 16**4
    parts = (lambda k: b * k**2 - c * k**4, lambda u, slope: -a * u * slope)
    start = sp.lambdify(x, cos(x) * (1 + sin(x)))
    exact = on_demand(fourier, *parts, start, (0, 2 * np.pi), 1, modes, steps)
    return stated(
        Eq(U.diff(t) + a * U * U.diff(x) + b * U.diff(x, 2) + c * U.diff(x, 4), 0),
        [Eq(u(x, 0), cos(x) * (1 + sin(x))), *periodic((0, 2 * pi), 4)],
        {x: (0, 2 * pi), t: UNIT},
        exact,
        tol=1e-2,
    )


@CASES.add("l-shaped drum")
def drum():
    shape, energy = sp.Polygon((-1, -1), (1, -1), (1, 0), (0, 0), (0, 1), (-1, 1)), sp.Symbol("E")
    return stated(
        Eq(-laplacian(F, x, y), energy * F),
        [helpers.on(shape, Eq(F, 0)), Eq(u(-0.5, -0.5), 1)],
        CENTRED,
        planar.drum_mode,
        options={"region": shape, "unknowns": {energy: 10}},
        constants={energy: planar.DRUM_LEVEL},
        focus={x: [0], y: [0]},
    )


@CASES.add("cylinder")
def cylinder():
    """Schaefer and Turek's case 2D-1, which has only published numbers for its reference."""
    fluid, V, P, viscosity = outside(0.2, 0.2, 0.05), v(x, y), p(x, y), 0.001
    conditions = [
        Eq(u(0, y), 4 * 0.3 * y * (0.41 - y) / 0.41**2),
        Eq(v(0, y), 0),
        *(Eq(f(x, side), 0) for f in (u, v) for side in (0, 0.41)),
        *(helpers.on(fluid, Eq(f, 0)) for f in (F, V)),
        Eq(viscosity * F.diff(x).subs(x, 2.2), p(2.2, y)),
        Eq(V.diff(x).subs(x, 2.2), 0),
    ]
    across, up = (x - 0.2) / 0.05, (y - 0.2) / 0.05
    traction = viscosity * (F.diff(x) * across + F.diff(y) * up) - P * across

    def drop(solution):
        return solution[p](x=0.15, y=0.2) - solution[p](x=0.25, y=0.2)

    return stated(
        navier_stokes(F, V, P, viscosity),
        conditions,
        {x: (0, 2.2), y: (0, 0.41)},
        None,
        tol=1e-3,
        options={"region": fluid},
        checks=[
            Check("the pressure drop", drop, 0.11752017, 1.2e-4),
            Check("the drag", lambda s: 500 * s.integrate(traction, on=fluid), 5.5795352, 5.6e-3),
        ],
    )


@CASES.add("scattering")
def scattering():
    k, beyond, within = 5, outside(0, 0, 0.5), x**2 + y**2 < 4
    return stated(
        Eq(laplacian(F, x, y) + k**2 * F, 0),
        [
            helpers.on(beyond, Eq(F, -exp(I * k * x))),
            helpers.on(within, Eq(helpers.normal(F), I * k * F)),
        ],
        {x: (-2, 2), y: (-2, 2)},
        partial(series.scattered, k=k, inner=0.5, outer=2),
        options={"region": beyond & within},
    )


@CASES.add("breather")
def breather(modes=512, steps=4000):
    parts = (lambda k: -0.5j * k**2, lambda u, slope: 1j * abs(u) ** 2 * u)
    exact = on_demand(
        fourier, *parts, lambda x: 2 / np.cosh(x) + 0j, (-5, 5), np.pi / 2, modes, steps
    )
    return stated(
        Eq(I * U.diff(t) + U.diff(x, 2) / 2 + abs(U) ** 2 * U, 0),
        [Eq(u(x, 0), 2 * sp.sech(x)), *periodic((-5, 5), 2)],
        {x: (-5, 5), t: (0, pi / 2)},
        exact,
    )


@CASES.add("forcing by np.interp", lambda knots, values: partial(np.interp, xp=knots, fp=values))
@CASES.add("forcing by a spline", CubicSpline)
def tabulated_forcing(interpolate):
    knots, f = np.linspace(0, 1, 41), sp.Function("f")
    forcing = interpolate(knots, np.sin(2 * np.pi * knots) + np.sin(5 * np.pi * knots) / 2)

    def rate(x, t, u, slope, curvature):
        return 0.1 * curvature + forcing(x) - u * slope

    return stated(
        Eq(U.diff(t) + U * U.diff(x), 0.1 * U.diff(x, 2) + f(x)),
        [Eq(u(x, 0), sin(pi * x)), *ENDS],
        SQUARE,
        on_demand(method_of_lines, rate, lambda x: np.sin(np.pi * x), UNIT, 1),
        options={"known": {f: forcing}},
    )


@CASES.add("family of fins")
def family_of_fins():
    """Fins with an insulated tip, for every value of the parameter m."""
    m = sp.Symbol("m")
    f = u(x, m)
    return stated(
        Eq(f.diff(x, 2), m**2 * f),
        [Eq(u(0, m), 1), Eq(f.diff(x).subs(x, 1), 0)],
        {x: UNIT, m: (0.5, 5)},
        sp.cosh(m * (1 - x)) / sp.cosh(m),
        checks=[value_at(u, 1 / np.cosh(end), 2e-4, x=1, m=end) for end in (0.5, 5)],
    )
