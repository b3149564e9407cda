"""Solves that take several windows of time."""

from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from sympy import Eq, I, Min, cos, exp, floor

from benchmarks.cases import CASES as NAMED
from benchmarks.outcomes import solved
from benchmarks.problems import ENDS, UNIT, Case, T, U, integrated, t, u, x
from benchmarks.references import series
from helpers import NotConverged, solve

CASES = {
    "many periods": Case(T.diff(t, 2) + T, [u(0) - 1, T.diff(t).subs(t, 0)], {t: (0, 900)}, cos(t)),
    "growth": Case(T.diff(t) - T, [u(0) - 1], {t: (0, 40)}, exp(t)),
    "decay, then growth": Case(
        T.diff(t) - (t - 6) * T, [u(0) - 1], {t: (0, 12)}, exp(t**2 / 2 - 6 * t)
    ),
    "many switches": integrated(lambda f: [t - floor(t) - f], [0], 70, 1e-6, breaks=range(70)),
}


@pytest.mark.parametrize("name", CASES)
def test_windows_cover_the_interval_and_their_errors_stay_within_tol(name):
    case = CASES[name]
    solution = solved(case)
    spans = [field.edges[0] for field in solution.fields]
    assert len(spans) > 1
    assert all(before[1] == after[0] for before, after in pairwise(spans))
    assert solution.domain == case.domain
    assert case.error_of(solution) < 2 * case.tol


def test_a_blow_up_keeps_the_solution_before_it():
    with pytest.raises(NotConverged, match=r"near t = (1|0\.99).*blow up") as failure:
        solve(Eq(T.diff(t), T**2), [Eq(u(0), 1)], {t: (0, 2)})
    times = np.linspace(0, 0.9, 10)
    np.testing.assert_allclose(failure.value.best(times), 1 / (1 - times), rtol=1e-3)


def test_chaos_is_refused():
    def lorenz(a, b, c):
        return [10 * (b - a), a * (28 - c) - b, a * b - 8 * c / 3]

    with pytest.raises(NotConverged, match="chaotic"):
        solved(integrated(lorenz, [-8, 7, 27], 45, 1e-2))


def test_the_estimate_counts_the_fine_waves_that_the_networks_lose():
    case = Case(
        Eq(I * U.diff(t), -U.diff(x, 2)),
        [Eq(u(x, 0), Min(x, 1 - x)), *ENDS],
        {x: UNIT, t: (0, 0.03)},
        partial(series.particle_in_a_box, lambda k: 4 * np.sin(k / 2) / k**2),
        1e-2,
    )
    solution = solved(case)
    assert len(solution.fields) > 3
    assert case.error_of(solution) < solution.error_estimate <= case.tol


def test_windows_grow_quickly_after_a_sudden_start():
    case = NAMED["textbook/quenched square"]()
    solution = solved(case, tol=2e-2)
    lengths = [np.ptp(field.edges[2]) for field in solution.fields]
    assert len(lengths) < 10
    assert lengths[0] < 0.02 * max(lengths)
    assert case.error_of(solution) < 2e-2
