"""Problems on which a solver can return a wrong answer with a small residual."""

import numpy as np
import sympy as sp
from sympy import Abs, Derivative, Eq, Heaviside, Piecewise, cos, exp, pi, sin

from benchmarks.cases.stating import ERRORS_GROW, NOT_UNIQUE, Table, on_faces, stated, value_at
from benchmarks.problems import (
    ENDS,
    HEAT,
    MAY_REFUSE,
    MUST_REFUSE,
    SQUARE,
    UNIT,
    Check,
    T,
    U,
    X,
    t,
    u,
    x,
    y,
)
from benchmarks.references.series import cooling_slab

CASES = Table()
RISING = [Eq(u(0), 0), Eq(u(1), 1)]
TWO_SLOPES = Piecewise((1.6 * x, x < 0.5), (0.6 + 0.4 * x, True))


def conductivity(first):
    return Piecewise((1, first), (4, True))


@CASES.add("flux from one end")
def flux_from_one_end():
    equation = Eq(Derivative(conductivity(x < 0.5) * X.diff(x), x), 0)
    return stated(equation, [Eq(u(0), 0), Eq(X.diff(x).subs(x, 0), 1.6)], {x: UNIT}, TWO_SLOPES)


@CASES.add("flux in time")
def flux_in_time():
    mass = Piecewise((1, t < 1), (2, True))
    return stated(Eq(Derivative(mass * T, t), 0), [Eq(u(0), 1)], {t: (0, 2)}, 1 / mass)


@CASES.add("switch by sign", 2.5 + 1.5 * sp.sign(x - 0.5))
@CASES.add("switch by Heaviside", 1 + 3 * Heaviside(x - 0.5))
@CASES.add("switch by x + exp(x)", conductivity(x + exp(x) < 0.5 + np.exp(0.5)))
@CASES.add("switch by floor", 1 + 3 * sp.floor(2 * x))
@CASES.add("switch by sine", conductivity(sin(2 * pi * x) > 0))
@CASES.add("switch by Mod", conductivity(sp.Mod(x, 1) < 0.5))
def switch(k, **more):
    return stated(Eq(Derivative(k * X.diff(x), x), 0), RISING, {x: UNIT}, TWO_SLOPES, **more)


@CASES.add("switch in u")
def switch_in_u():
    return switch(conductivity(X < 0.8), expect=MAY_REFUSE, cause=r"(?i)switch|jump")


@CASES.add("curved switch")
def curved_switch():
    f, square, disc = u(x, y), {x: (-1, 1), y: (-1, 1)}, x**2 + y**2 < 0.25
    k, outside = Piecewise((10, disc), (1, True)), x * (1 - 9 / (44 * (x**2 + y**2)))
    return stated(
        Eq(Derivative(k * f.diff(x), x) + Derivative(k * f.diff(y), y), 0),
        on_faces(f, outside, square),
        square,
        Piecewise((2 * x / 11, disc), (outside, True)),
        checks=[value_at(f.diff(x), 2 / 11, 2e-3, x=0.1, y=0.1)],
    )


@CASES.add("Abs under a derivative")
def abs_under_a_derivative():
    equation = Eq(Derivative((1 + Abs(X)) * X.diff(x), x), 0)
    return stated(equation, RISING, {x: UNIT}, sp.sqrt(1 + 3 * x) - 1)


@CASES.add("Abs in a result")
def abs_in_a_result():
    checks = [
        Check("the slope on the left", lambda s: s[Abs(X)].diff(x)(x=0.2), -2, 1e-3),
        Check("the slope on the right", lambda s: s[Abs(X)].diff(x)(x=0.8), 2, 1e-3),
    ]
    conditions = [Eq(u(0), -1), Eq(u(1), 1)]
    return stated(Eq(X.diff(x, 2), 0), conditions, {x: UNIT}, 2 * x - 1, checks=checks)


@CASES.add("assumption against the domain")
def assumption_against_the_domain():
    s = sp.Symbol("x", positive=True)
    equation, conditions = Eq(u(s).diff(s, 2), Abs(s)), [Eq(u(-1), 0), Eq(u(1), 0)]
    return stated(equation, conditions, {s: (-1, 1)}, None, expect=MUST_REFUSE, cause="positive")


@CASES.add("near an unstable state")
def near_an_unstable_state():
    return stated(
        Eq(U.diff(t), U.diff(x, 2) - U * (1 - U)),
        [Eq(u(x, 0), 0.9999), Eq(U.diff(x).subs(x, 0), 0), Eq(U.diff(x).subs(x, 1), 0)],
        {x: UNIT, t: (0, 20)},
        1 / (1 + exp(t) / 9999),
        expect=MAY_REFUSE,
        cause=ERRORS_GROW,
    )


@CASES.add("unstable on an offset")
def unstable_on_an_offset():
    return stated(
        Eq(U.diff(t), U.diff(x, 2) / pi**2 + 2 * (U - 300)),
        [Eq(u(x, 0), 300 + 1e-4 * sin(pi * x)), Eq(u(0, t), 300), Eq(u(1, t), 300)],
        {x: UNIT, t: (0, 13.8)},
        300 + 1e-4 * exp(t) * sin(pi * x),
        expect=MAY_REFUSE,
        cause=ERRORS_GROW,
    )


@CASES.add("decays and regrows")
def decays_and_regrows():
    return stated(
        Eq(U.diff(t), U.diff(x, 2) / pi**2 + (t - 4) * U),
        [Eq(u(x, 0), sin(pi * x)), *ENDS],
        {x: UNIT, t: (0, 10)},
        exp(t**2 / 2 - 5 * t) * sin(pi * x),
    )


@CASES.add("pulse on a background")
def pulse_on_a_background():
    since = t - 40000
    rise = 2 * sp.sqrt(pi) * exp(1 / 120**2 - since / 600) * sp.erfc(1 / 120 - since / 10)
    return stated(
        Eq(T.diff(t), (300 - T) / 600 + 0.4 * exp(-((since / 10) ** 2))),
        [Eq(u(0), 300)],
        {t: (0, 86400)},
        300 + rise,
        focus={t: [40000]},
    )


@CASES.add("pulse in a condition")
def pulse_in_a_condition():
    spread = 0.001**2 + 4 * 0.001 * t
    start = 300 + 200 * exp(-(((x - 0.37) / 0.001) ** 2))
    return stated(
        Eq(U.diff(t), 0.001 * U.diff(x, 2)),
        [Eq(u(x, 0), start), Eq(u(0, t), 300), Eq(u(1, t), 300)],
        SQUARE,
        300 + 200 * 0.001 / sp.sqrt(spread) * exp(-((x - 0.37) ** 2) / spread),
        focus={x: [0.37]},
        checks=[value_at(u, 500, 1, x=0.37, t=0)],
    )


@CASES.add("nearly singular")
def nearly_singular():
    return stated(
        Eq(0.03 * X.diff(x, 2), x * X.diff(x)),
        [Eq(u(-1), 1), Eq(u(1), 2)],
        {x: (-1, 1)},
        1.5 + 0.5 * sp.erfi(x / 0.06**0.5) / sp.erfi(1 / 0.06**0.5),
        expect=MAY_REFUSE,
        cause=f"{ERRORS_GROW}|not determine",
    )


@CASES.add("high resonance")
def high_resonance():
    equation, cold = Eq(X.diff(x, 2) + (8 * pi) ** 2 * X, 1), [Eq(u(0), 0), Eq(u(1), 0)]
    return stated(equation, cold, {x: UNIT}, None, expect=MUST_REFUSE, cause=NOT_UNIQUE)


@CASES.add("offset")
def offset():
    slope = U.diff(x)
    flux = -2 * cooling_slab(np.ones(1), np.full(1, 0.5)).item()
    return stated(
        HEAT,
        [Eq(u(x, 0), 294), Eq(slope.subs(x, 0), 0), Eq(slope.subs(x, 1), -2 * (u(1, t) - 293))],
        SQUARE,
        lambda xs, ts: 293 + cooling_slab(xs, ts),
        checks=[value_at(slope, flux, 0.005 * abs(flux), x=1, t=0.5)],
    )


@CASES.add("fixed place across windows")
def fixed_place_across_windows():
    start, checks = [Eq(u(0), 1), Eq(T.diff(t).subs(t, 0), 0)], [value_at(u(0), 1, 1e-3, t=30)]
    return stated(Eq(T.diff(t, 2) + T, 0), start, {t: (0, 60)}, cos(t), checks=checks)


@CASES.add("eigenvalue level 5", 5, 123)
@CASES.add("eigenvalue level 4", 4, 79)
@CASES.add("eigenvalue level 3", 3, 44)
@CASES.add("eigenvalue level 2", 2, 20)
def eigenvalue_level(n, guess):
    energy = sp.Symbol("E")
    return stated(
        Eq(-X.diff(x, 2) / 2, energy * X),
        [Eq(u(0), 0), Eq(u(1), 0), Eq(X.diff(x).subs(x, 0), 1)],
        {x: UNIT},
        sin(n * pi * x) / (n * pi),
        options={"unknowns": {energy: guess}},
        constants={energy: (n * np.pi) ** 2 / 2},
    )
