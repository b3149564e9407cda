"""Fit textbook curves from careless starts, by `least_squares`, SciPy's `curve_fit` and lmfit.

Run ``python -m benchmarks.curve_survey``. Every solver has its default settings. These curves were
written down before the search was tuned, and it was tuned on others.
"""

import argparse
import warnings
from time import process_time

import lmfit
import numpy as np
import pandas as pd
from numpy import cos, exp, geomspace, linspace, log, sqrt, tanh
from scipy import optimize
from scipy.special import erf

from helpers import NotConverged, least_squares

NOISE = 0.03  # as a share of the curve's standard deviation
MARGIN = 1.01  # a fit is right if its cost is within this factor of the fit from the truth

# Each has a formula, its true parameters, and where it is measured.
CURVES = {
    "Langmuir": (lambda t, q, k: q * k * t / (1 + k * t), [45, 0.3], geomspace(0.2, 60, 14)),
    "Haldane": (
        lambda t, v, k, i: v * t / (k + t + t**2 / i),
        [1.2, 15, 180],
        geomspace(2, 900, 20),
    ),
    "Antoine": (lambda t, a, b, c: a - b / (c + t), [8.07, 1730, 233], linspace(1, 100, 25)),
    "Vogel-Fulcher": (
        lambda t, a, b, c: a + b / (t - c),
        [-3.7, 580, 137],
        linspace(180, 370, 20),
    ),
    "Sellmeier": (
        lambda t, b, c: sqrt(abs(1 + b * t**2 / (t**2 - c))),
        [1.27, 0.0103],
        linspace(0.2, 1.2, 18),
    ),
    "Gompertz": (lambda t, a, b, c: a * exp(-b * exp(-c * t)), [80, 6, 0.25], linspace(0, 30, 25)),
    "von Bertalanffy": (
        lambda t, a, k, s: a * (1 - exp(-k * (t - s))),
        [120, 0.18, -0.6],
        linspace(1, 18, 18),
    ),
    "Stretched decay": (
        lambda t, a, s, b: a * exp(-(abs(t / s) ** b)),
        [5, 40, 0.6],
        geomspace(0.5, 400, 30),
    ),
    "Bateman": (
        lambda t, a, k, e: a * (exp(-e * t) - exp(-k * t)),
        [12, 1.5, 0.08],
        geomspace(0.2, 36, 14),
    ),
    "Ricker": (lambda t, a, b: a * t * exp(-b * t), [4, 0.002], linspace(50, 2000, 24)),
    "Planck": (
        lambda t, a, b: a / t**5 / (exp(b / t) - 1),
        [370, 2.5],
        linspace(0.25, 3, 40),
    ),
    "Morse": (
        lambda t, d, a, r: d * (1 - exp(-a * (t - r))) ** 2,
        [4.7, 1.9, 0.74],
        linspace(0.4, 3, 30),
    ),
    "Resonance": (
        lambda t, a, w, g: a / sqrt((w**2 - t**2) ** 2 + (g * t) ** 2),
        [50, 12, 1.5],
        linspace(2, 25, 50),
    ),
    "Log-normal peak": (
        lambda t, a, m, s: a / t * exp(-((log(t) - m) ** 2) / (2 * s**2)),
        [300, 3, 0.4],
        linspace(3, 70, 45),
    ),
    "Knife edge": (
        lambda t, a, c, w, b: a * erf((t - c) / w) + b,
        [2.5, 6, 0.8, 2.6],
        linspace(2, 10, 33),
    ),
    "Light response": (
        lambda t, p, a, r: p * tanh(a * t / p) - r,
        [18, 0.05, 1.5],
        linspace(0, 1500, 16),
    ),
    "Malus": (
        lambda t, a, p, b: a * cos(t - p) ** 2 + b,
        [7, 0.6, 0.3],
        linspace(0, 3.1, 19),
    ),
    "Ringing": (
        lambda t, a, g, w, c: c - a * exp(-g * t) * cos(w * t),
        [4.5, 0.8, 7, 5],
        linspace(0, 4, 90),
    ),
    "Herschel-Bulkley": (
        lambda t, s, k, n: s + k * t**n,
        [12, 3.5, 0.45],
        geomspace(0.1, 500, 22),
    ),
    "Lennard-Jones": (
        lambda t, e, s: 4 * e * ((s / t) ** 12 - (s / t) ** 6),
        [0.0104, 3.4],
        linspace(3.25, 7, 26),
    ),
}


def careless_starts(truth: np.ndarray, rng: np.random.Generator) -> list[tuple[str, np.ndarray]]:
    """Return starts of four kinds, each with the name of its kind."""
    n = len(truth)
    starts = [("All 1, 0.1 or 10", np.full(n, value)) for value in (1.0, 0.1, 10.0)]
    for _ in range(5):
        signs = np.where(np.arange(n) == rng.integers(n), -1, 1)
        starts += [
            ("Within a factor of 3", truth * 3 ** rng.uniform(-1, 1, n)),
            ("Within a factor of 100", truth * 100 ** rng.uniform(-1, 1, n)),
            ("One wrong sign, factor of 10", signs * truth * 10 ** rng.uniform(-1, 1, n)),
        ]
    return starts


def by_us(curve, t, y, x0):
    return least_squares(lambda x: curve(t, *x) - y, x0).x


def by_curve_fit(curve, t, y, x0):
    return optimize.curve_fit(curve, t, y, x0)[0]


def by_lmfit(curve, t, y, x0):
    start = lmfit.create_params(**{f"x{j}": value for j, value in enumerate(x0)})
    result = lmfit.minimize(lambda p: curve(t, *p.valuesdict().values()) - y, start)
    if not result.success:
        raise RuntimeError(result.message)
    return list(result.params.valuesdict().values())


SOLVERS = {"least_squares": by_us, "curve_fit": by_curve_fit, "lmfit": by_lmfit}


def outcome(solver, curve, t, y, x0, goal: float) -> str:
    """Fit once. SciPy's warning that it has no covariance counts as speaking up."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", optimize.OptimizeWarning)
        try:
            x = solver(curve, t, y, x0)
        except NotConverged, RuntimeError, ValueError, optimize.OptimizeWarning:
            return "raised or warned"
    return "right" if np.sum((curve(t, *np.array(x)) - y) ** 2) <= goal else "silently wrong"


def survey(curves: dict, seed: int, solvers: dict = SOLVERS) -> pd.DataFrame:
    """Return a row for each curve, start and solver, except where the start overflows."""
    rng, rows = np.random.default_rng(seed), []
    for name, (curve, truth, t) in curves.items():
        exact = curve(t, *truth)
        y = exact + NOISE * exact.std() * rng.standard_normal(len(t))
        goal = MARGIN * np.sum((curve(t, *by_curve_fit(curve, t, y, truth)) - y) ** 2)
        for kind, x0 in careless_starts(np.array(truth, float), rng):
            if not np.isfinite(curve(t, *x0)).all():
                continue
            for label, solver in solvers.items():
                began = process_time()
                result = outcome(solver, curve, t, y, x0, goal)
                row = {"outcome": result, "ms": 1e3 * (process_time() - began)}
                rows.append({"curve": name, "start": kind, "solver": label} | row)
    return pd.DataFrame(rows)


def report(runs: pd.DataFrame) -> None:
    times = runs.groupby("solver")["ms"].agg(["median", "max"]).round(1).add_suffix(" ms")
    print(pd.crosstab(runs["solver"], runs["outcome"]).join(times).to_string())
    for by in "start", "curve":
        right = (runs["outcome"] == "right").groupby([runs[by], runs["solver"]]).sum().unstack()
        starts = runs.groupby(by).size() // runs["solver"].nunique()
        print(f"\nRight, by {by}\n{right.assign(of=starts).to_string()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.curve_survey", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="for the noise and the starts")
    with np.errstate(all="ignore"):
        report(survey(CURVES, parser.parse_args().seed))
