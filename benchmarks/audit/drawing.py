"""Random numbers, formulas and units, as a user might type them."""

from dataclasses import replace

import numpy as np
import sympy as sp
from sympy import Eq, cos, exp, sin
from sympy.core.function import AppliedUndef

from benchmarks.problems import t


def typed(number):
    return float(f"{number:.3g}")


def between(rng, low, high):
    return typed(rng.uniform(low, high))


def spread(rng, low, high):
    """Draw evenly on a logarithmic scale."""
    return typed(low * (high / low) ** rng.random())


def signed(rng, low=0.5, high=2):
    return pick(rng, -1, 1) * between(rng, low, high)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def tolerance(rng, tightest):
    """Draw a power of ten from 1e-2 down to `tightest`."""
    return 10.0 ** -int(rng.integers(2, 1 - round(np.log10(tightest))))


def smooth(rng, *variables, pace=4):
    """Draw a formula of size about 1 that is no polynomial, and changes at about `pace`."""

    def slant(pace):
        return sum(signed(rng, pace / 4, pace) * s for s in variables) + between(rng, 0, 1)

    second = pick(rng, cos(slant(pace)), exp(slant(pace / 8)) / 2, 1 / (1 + slant(pace / 2) ** 2))
    return signed(rng) * sin(slant(pace)) + signed(rng) * second


def edge_condition(kind, value, slope, right_value, right_slope):
    """Return a condition that a known solution meets. The slopes are along the outward normal."""
    if kind == "Dirichlet":
        return Eq(value, right_value)
    exchange = {"Neumann": 0, "Robin": 2}[kind]
    return Eq(slope + exchange * value, right_slope + exchange * right_value)


def edge_kinds(rng, count):
    """Draw kinds of condition. At least one is not Neumann's, which would leave a free constant."""
    kinds = [pick(rng, "Dirichlet", "Neumann", "Robin") for _ in range(count)]
    kinds[rng.integers(count)] = pick(rng, "Dirichlet", "Robin")
    return kinds


def face_conditions(rng, f, exact, box):
    """Draw a condition that `exact` meets for each face of a box."""
    faces = [(s, end, way) for s in box for end, way in zip(box[s], (-1, 1), strict=True)]
    conditions = []
    for kind, (s, end, way) in zip(edge_kinds(rng, len(faces)), faces, strict=True):
        parts = f, way * f.diff(s), exact, way * exact.diff(s)
        conditions.append(edge_condition(kind, *(part.subs(s, end) for part in parts)))
    return conditions


def opened(substitution, variables):
    """Return what a `Subs` holds, in terms of `variables`, and the values that it gives them.

    SymPy holds u'(0) in x and in t to be equal, so its cache may hand back one for the other.
    """
    (function,) = substitution.expr.atoms(AppliedUndef)
    pairs = zip(function.args, variables, strict=True)
    names = {old: new for old, new in pairs if old in substitution.variables}
    places = zip(substitution.variables, substitution.point, strict=True)
    return substitution.expr.xreplace(names), {names[old]: place for old, place in places}


def in_units(rng, case):
    """Restate half of the cases with other units and origins, for variables and functions alike."""
    if rng.random() < 0.5:
        return case
    unit = {s: spread(rng, 1e-5, 1e5) for s in case.domain}
    # SymPy splits exp(x - origin) into two factors, which overflow if the origin is far.
    far = 1 if any(e.has(exp) for e in case.equation_list + case.conditions) else 50
    origin = {s: 0 if s == t else typed(unit[s] * pick(rng, 0, 0, -2, far)) for s in case.domain}
    size = {f: spread(rng, 1e-6, 1e6) for f in case.compared}
    offset = {f: typed(size[f] * pick(rng, 0, 0, 20, 300)) for f in case.compared}

    def moved(s, place):
        return origin[s] + unit[s] * float(place)

    def restated(e):
        if e in case.domain:
            return (e - origin[e]) / unit[e]
        if isinstance(e, AppliedUndef):
            places = [a if a == s else moved(s, a) for s, a in zip(unit, e.args, strict=True)]
            return (e.func(*places) - offset[e.func]) / size[e.func]
        if isinstance(e, sp.Derivative):
            is_plain = isinstance(e.expr, AppliedUndef)
            derivative = sp.Derivative(restated(e.expr), *e.variables, evaluate=is_plain)
            return sp.prod(unit[s] for s in e.variables) * derivative
        if isinstance(e, sp.Subs):
            inner, places = opened(e, case.domain)
            return restated(inner).subs({s: moved(s, place) for s, place in places.items()})
        return e.func(*map(restated, e.args)) if e.args else e

    def exact(*points):
        plain = [(p - origin[s]) / unit[s] for s, p in zip(unit, points, strict=True)]
        rows = zip(case.compared, case.truth_at(*plain), strict=True)
        return [offset[f] + size[f] * row for f, row in rows]

    return replace(
        case,
        equations=[restated(e) for e in case.equation_list],
        conditions=[restated(e) for e in case.conditions],
        domain={s: (moved(s, a), moved(s, b)) for s, (a, b) in case.domain.items()},
        exact=exact,
        scale={f: size[f] * scale for f, scale in case.scale.items()},
        focus={s: [moved(s, place) for place in places] for s, places in case.focus.items()},
    )
