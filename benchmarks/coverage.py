"""How often a fit's 95% interval holds the true constant: ``python -m benchmarks.coverage``."""

import sys

import numpy as np
from scipy.stats import t as student

from benchmarks.problems import D, T, t, u
from helpers import solve

REPEATS, NOISE, TIMES = 200, 0.02, np.linspace(0.2, 5, 25)
EXPECTED = 0.92, 0.98  # two standard deviations round 95%, for so many repeats


def covers(rng):
    """Fit the rate of a noisy decay, and return whether its interval holds the true rate, 1."""
    data = {"t": TIMES, "u": np.exp(-TIMES) + NOISE * rng.standard_normal(len(TIMES))}
    fit = solve(T.diff(t) + D * T, [u(0) - 1], {t: (0, 5)}, unknowns={D: 1.5}, data=data)
    return abs(fit.unknowns[D] - 1) < student.ppf(0.975, len(TIMES) - 1) * fit.standard_errors[D]


def main():
    rng = np.random.default_rng(0)
    share = np.mean([covers(rng) for _ in range(REPEATS)])
    print(f"{share:.1%} of {REPEATS} intervals hold the true rate.")
    return int(not EXPECTED[0] <= share <= EXPECTED[1])


if __name__ == "__main__":
    sys.exit(main())
