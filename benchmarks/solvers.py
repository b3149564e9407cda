"""Timed eigenpairs, and solves by the classical methods, each with its true error."""

from math import ceil, log

import numpy as np
from numpy.polynomial.chebyshev import chebder, chebpts2, chebval, chebvander
from scipy.integrate import odeint
from scipy.interpolate import RectBivariateSpline
from scipy.linalg import solve_sylvester

from benchmarks.problems import GALLERY
from benchmarks.timing import timed
from helpers import Adam, NotConverged, chebyshev, crank_nicolson, eigenpairs, forward_euler

AXIS = np.linspace(0, 1, 101)


def _attempt(function, *args, **kwargs) -> tuple:
    try:
        return function(*args, **kwargs), True
    except NotConverged as failure:
        return failure.best, False


def eigenpair(method: str | float, tol: float, seed: int) -> dict:
    """Time the top eigenpair of a 6 x 6 matrix by "default", "LAPACK", or Adam at a given rate."""
    Q = np.random.default_rng(seed).standard_normal((6, 6))
    A = (Q + Q.T) / 2
    if method == "LAPACK":
        (values, vectors), times = timed(np.linalg.eigh, A)
    else:
        optimizer = None if method == "default" else Adam(method)
        (pairs, _), times = timed(
            _attempt, eigenpairs, A, tol=tol, optimizer=optimizer, random_state=seed
        )
        values, vectors = pairs.values, pairs.vectors
    value, vector = values[-1], vectors[:, -1]
    errors = abs(value - np.linalg.eigvalsh(A)[-1]), np.linalg.norm(A @ vector - value * vector)
    return times | {"error": float(max(errors) / np.linalg.norm(A, 2))}


def _sine(x):
    return np.sin(np.pi * x)


def _poisson(degree: int) -> tuple:
    """Chebyshev collocation, which on a square is a Sylvester equation."""
    nodes = chebpts2(degree + 1)
    series = np.linalg.inv(chebvander(nodes, degree))[:, 1:-1]
    second = chebval(nodes[1:-1], chebder(series, 2, scl=2)).T
    wave, spread = _sine((nodes[1:-1] + 1) / 2), chebvander(2 * AXIS - 1, degree) @ series
    inside = solve_sylvester(second, second.T, -2 * np.pi**2 * np.outer(wave, wave))
    return AXIS, spread @ inside @ spread.T


def _burgers(n: int) -> tuple:
    """Central differences with dx = 1 / n, and LSODA with a banded Jacobian."""
    x = np.linspace(-1, 1, 2 * n + 1)

    def rate(u, _):
        flux = (u[1:] ** 2 + u[:-1] ** 2) / 4 - 0.01 / np.pi * n * np.diff(u)
        return np.concatenate([[0], -n * np.diff(flux), [0]])

    return x, odeint(rate, -_sine(x), AXIS, ml=1, mu=1, rtol=0.1 / n**2, atol=0.1 / n**2)


# Each takes a size n, and returns x and the values, with a row for each of AXIS.
CLASSICAL = {
    "heat": {
        "Forward Euler": lambda n: forward_euler(_sine, AXIS, 1 / n),
        "Forward Euler, dt = dx²/6": lambda n: forward_euler(_sine, AXIS, 1 / n, 1 / (6 * n**2)),
        "Crank-Nicolson": lambda n: crank_nicolson(_sine, AXIS, 1 / n),
        "Chebyshev": lambda n: chebyshev(_sine, AXIS, n, AXIS),
    },
    "poisson": {"Chebyshev": _poisson},
    "burgers": {"Finite differences": _burgers},
}


def classical(name: str, method: str, n: int) -> dict:
    """Time a classical method. A spline carries its values to the case's points, off the clock."""
    case = GALLERY[name]
    (x, u), times = timed(CLASSICAL[name][method], n)
    values = RectBivariateSpline(x, AXIS, u.T, kx=5, ky=5).ev(*case.points)
    return times | {"error": case.error(values), "n": n}


def coarsest(name: str, method: str, goal: float) -> dict:
    """Find the size `n` that meets `goal` where n - 1 does not, and add a curve over sizes."""
    runs = [classical(name, method, 25 if name == "burgers" else 5)]
    while runs[-1]["seconds"] < 0.3 and runs[-1]["error"] > 1e-11:
        runs.append(classical(name, method, 2 * runs[-1]["n"]))
    low = next((run for run in reversed(runs) if run["error"] > goal), None)
    high = next((run for run in runs if not low or run["n"] > low["n"]), None)
    while not high or (low and high["n"] - low["n"] > 1):
        if high:  # interpolate, as if the error were a power of n
            share = log(low["error"] / goal) / log(low["error"] / high["error"])
            n = min(ceil(low["n"] * (high["n"] / low["n"]) ** share), high["n"] - 1)
        else:
            n = ceil(low["n"] * min(2, (low["error"] / goal) ** 0.5))
        run = classical(name, method, max(n, low["n"] + 1))
        low, high = (low, run) if run["error"] <= goal else (run, high)
    runs = sorted([*runs, high], key=lambda run: run["n"])
    return high | {"trace": [(run["seconds"], run["error"]) for run in runs]}
