"""Slips in stating a problem get an error that names them."""

import numpy as np
import pytest
import sympy as sp
from sympy import Eq, Function, Heaviside, pi, sin
from sympy.physics.units import meter

from helpers import solve

x, t, k = sp.symbols("x t k")
u, v = sp.symbols("u v", cls=Function)
U, ENDS, START = u(x, t), [Eq(u(0, t), 0), Eq(u(1, t), 0)], Eq(u(x, 0), sin(pi * x))
HEAT = {
    "equation": Eq(U.diff(t), U.diff(x, 2)),
    "conditions": [START, *ENDS],
    "domain": {x: (0, 1), t: (0, 1)},
}
INVERSE = {"equation": U.diff(t) - k * U.diff(x, 2), "unknowns": {k: 1}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"conditions": ENDS}, "Too few conditions.*fix t"),
        ({"conditions": [START, ENDS[0]]}, "Too few conditions.*fix x"),
        ({"conditions": [START, ENDS[0], Eq(u(2, t), 0)]}, r"u\(2, t\).*outside the domain"),
        ({"conditions": [START, ENDS[0], Eq(u(1, t), x)]}, "fixes x, but also uses it"),
        ({"conditions": [START, ENDS[0], Eq(u(t, 1), 0)]}, "in place of x"),
        ({"conditions": [START, ENDS[0], Eq(u(1), 0)]}, "must have the arguments"),
        ({"conditions": [START, ENDS[0], Eq(v(1, t), 0)]}, "v is not one of"),
        ({"conditions": [START, ENDS[0], u(1, t) == 0]}, "Write Eq"),
        ({"conditions": [START, ENDS[0], Eq(u(1, t).diff(x), 0)]}, "subs"),
        ({"conditions": [START, *ENDS, Eq(U, 0)]}, "must fix a variable"),
        ({"equation": U.diff(t) - k * U.diff(x, 2)}, "k has no value"),
        ({"equation": U.diff(t) - U.diff(x, 5)}, "order 5"),
        ({"equation": U.diff(t) - u(x, t - 1)}, "in place of t"),
        ({"equation": U.diff(t) - v(x, t)}, "Too few equations"),
        ({"equation": U.diff(t) - sp.Integral(U, (x, 0, 1))}, "Integrals"),
        ({"equation": U.diff(t) - (U.diff(x) * (1 + Heaviside(x - 0.5))).diff(x)}, "DiracDelta"),
        ({"equation": U.diff(t) - U.diff(x, 2) - sp.polylog(3, x)}, "cannot evaluate polylog"),
        ({"equation": U.diff(t) - sp.Derivative(U, (x, sp.S.Half))}, "Fractional"),
        ({"equation": U.diff(t) - meter * U.diff(x, 2)}, "units"),
        ({"equation": U.diff(t) - sp.oo * U.diff(x, 2)}, "finite"),
        ({"conditions": [lambda xs: xs, *ENDS]}, "known="),
        ({"conditions": {u(x, 0): np.sin, u(0, t): 0, u(1, t): 0}}, "known="),
        ({"conditions": [START, ENDS[0], u(1, t) > 0]}, "SymPy expression"),
        ({"conditions": [START, ENDS[0], u(sp.oo, t)]}, "infinite domain"),
        ({"domain": {x: (0, sp.oo), t: (0, 1)}}, "infinite domain"),
        ({"domain": {x: (0, meter), t: (0, 1)}}, "without units"),
        ({"guess": U}, "only on the variables"),
        ({"guess": np.sin}, "SymPy expression"),
        ({"equation": []}, "no unknown function"),
        ({"equation": "u_t - u_xx"}, "SymPy expression"),
        ({"domain": {x: (1, 0), t: (0, 1)}}, "x in domain are reversed"),
        ({"domain": {x: (0, np.inf), t: (0, 1)}}, "bound of x.*finite"),
        ({"domain": {x: (0, k), t: (0, 1)}}, "bound of x"),
        ({"domain": {x: 1, t: (0, 1)}}, "low, high"),
        ({"domain": {"x": (0, 1), "t": (0, 1)}}, "symbols"),
        ({"domain": {x: (0, 1)}}, "no unknown function of exactly"),
        ({"domain": dict.fromkeys(sp.symbols("a:k"), (0, 1))}, "1 to 10"),
        ({"unknowns": {k: 1}}, "appears nowhere"),
        ({"trial": t * Function("N")(x, t)}, "trial contradicts"),
        ({"trial": x}, "trial must hold"),
        ({"tol": 0}, "tol"),
        ({"hidden": (100, 100)}, "number of weights"),
        ({"hidden": ()}, "hidden"),
        ({"optimizer": "adam"}, "optimizer"),
        ({"iterations": -1}, "iterations"),
        (INVERSE | {"data": {"x": [0.5], "t": [0.5], "T": [1]}}, "data needs the columns"),
        (INVERSE | {"data": {"x": [0.5], "t": [2], "u": [1]}}, "data has t = 2"),
        (INVERSE | {"data": {"x": [0.5], "t": [0.5], "u": [np.nan]}}, "every value is missing"),
    ],
)
def test_slips_are_named(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        solve(**HEAT | change)
