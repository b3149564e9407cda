"""Families of fins by `solve_bvp`, and fits by `least_squares` around `solve_ivp`.

Each takes SciPy's tolerance, and returns its times and true error.
"""

import numpy as np
import sympy as sp
from scipy.integrate import solve_bvp, solve_ivp
from scipy.optimize import least_squares

from benchmarks.cases import CASES
from benchmarks.timing import timed

FINS = np.linspace(0.5, 5, 50)[:, None]
ALONG = (np.arange(1000) + 0.5) / 1000


def worst_fin(values) -> float:
    """Return the largest error among the fins, each against its own variation."""
    truth = np.cosh(FINS * (1 - ALONG)) / np.cosh(FINS)
    return float(np.max(np.sqrt(np.mean((values - truth) ** 2, axis=1)) / truth.std(axis=1)))


def fins(tol: float) -> dict:
    def fin(m):
        mesh, start = np.linspace(0, 1, 11), np.ones((2, 11))
        problem = (lambda x, f: [f[1], m**2 * f[0]], lambda left, right: [left[0] - 1, right[1]])
        return solve_bvp(*problem, mesh, start, tol=tol).sol

    (found, first), (_, again) = (timed(lambda: [fin(m) for m in FINS.flat]) for _ in range(2))
    error = worst_fin([curve(ALONG)[0] for curve in found])
    return first | {"repeated": again["seconds"], "error": error}


def fit(name: str, tol: float) -> dict:
    """Fit the constants of a first-order system to a table with error bars, from its guesses."""
    case = CASES[name]()
    ((time, span),), options = case.domain.items(), case.options
    functions = [equation.lhs.expr for equation in case.equations]
    slopes = [equation.rhs for equation in case.equations]
    rate = sp.lambdify([time, functions, list(options["unknowns"])], slopes, "math")
    start, table = (
        [float(condition.rhs) for condition in case.conditions],
        options["data"],
    )
    times, seen = table[str(time)].to_numpy(), table[[f.name for f in functions]].to_numpy().T
    bars = table[list(options["sigma"].values())].to_numpy().T

    def misfit(constants):
        run = solve_ivp(rate, span, start, "LSODA", times, args=[constants], rtol=tol, atol=tol)
        return ((run.y - seen) / bars)[~np.isnan(seen)]

    guesses = list(options["unknowns"].values())
    (found, first), (_, again) = (timed(least_squares, misfit, guesses) for _ in range(2))
    right = [case.constants[constant] for constant in options["unknowns"]]
    return first | {"repeated": again["seconds"], "error": float(abs(found.x / right - 1).max())}
