"""The case that gives `solve` ten times the patches, holes, windows, measurements and points."""

import tracemalloc
from dataclasses import replace
from math import log

import numpy as np
from sympy import And, Eq, cos, pi, sin

import helpers
from benchmarks.cases import CASES
from benchmarks.cases.shapes import PLATE, F, outside
from benchmarks.cases.stating import laplacian, on_faces, stated
from benchmarks.problems import AT_REST, ENDS, UNIT, U, t, u, x, y
from benchmarks.solves import ours, reaches
from benchmarks.timing import duration, row, timed

MOST_SECONDS = 30
LINEAR, PLANAR = 1.15, 1.5  # the largest powers of the size at which time may grow


def ripples(count):
    """Poisson's equation with about `count` ripples, each of which needs some patches."""
    k = pi * count**0.5
    exact = sin(k * x + y) * cos(k * y - x)
    equation = Eq(laplacian(F, x, y), laplacian(exact, x, y))
    return stated(equation, on_faces(F, exact, PLATE), PLATE, exact)


def holes(count):
    """A strip that is two holes wide."""
    strip, centres = {x: (0, count / 2), y: (0, 2)}, [divmod(i, 2) for i in range(count)]
    shapes = [outside(a + 0.5, b + 0.5, 0.25) for a, b in centres]
    exact = sin(3 * x + y) * cos(2 * y)
    conditions = on_faces(F, exact, strip) + [helpers.on(shape, Eq(F, exact)) for shape in shapes]
    equation = Eq(laplacian(F, x, y), laplacian(exact, x, y))
    return stated(equation, conditions, strip, exact, options={"region": And(*shapes)})


def periods(count):
    """A string for `count` periods, which are taken in windows."""
    conditions, domain = [Eq(u(x, 0), sin(pi * x)), AT_REST, *ENDS], {x: UNIT, t: (0, 2 * count)}
    return stated(Eq(U.diff(t, 2), U.diff(x, 2)), conditions, domain, sin(pi * x) * cos(pi * t))


def measured(count):
    case = CASES["measurements/several constants"]()
    xs, ts = np.random.default_rng(0).random((2, count))
    data = {"x": xs, "t": ts, "u": case.truth_at(xs, ts)[0]}
    return replace(case, options=case.options | {"data": data})


WORKLOADS = [
    ("ripples", ripples, 40, PLANAR),
    ("holes", holes, 4, LINEAR),
    ("periods of a string", periods, 4, LINEAR),
    ("measurements", measured, 1000, LINEAR),
]


def grown(job: str, runs: list[dict], factor: float, most_power: float, valid: bool, note=""):
    """Return the row for two runs whose sizes differ by a factor."""
    small, large = (run["repeated"] if valid else run["seconds"] for run in runs)
    power = log(large / small) / log(factor) if valid and factor > 1 else np.nan
    return row(
        job,
        f"{duration(small)} then {duration(large)}",
        ratio=f"{large / small:.1f}x the time",
        target=f"at most {factor**most_power:.0f}x",
        met=power <= most_power,
        note=f"Peak memory: {runs[0]['peak']:.1f} then {runs[1]['peak']:.1f} MB. {note}".strip(),
    )


def evaluation(solution, count: int) -> dict:
    points = dict(zip("xy", np.random.default_rng(0).random((2, count)), strict=True))
    seconds = min(timed(solution, **points)[1]["seconds"] for _ in range(2))
    tracemalloc.start()
    solution(**points)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return {"repeated": seconds, "peak": peak}


def growth(options) -> dict:
    """Time repeated calls, since what a first call adds would hide the growth."""
    rows = []
    for name, build, size, most_power in WORKLOADS:
        size = max(2, size // 10) if options.quick else size
        cases = [build(size), build(10 * size)]
        runs = [ours(case, options, memory=True, max_time=MOST_SECONDS) for case in cases]
        valid = all(reaches(run, 2 * case.tol) for run, case in zip(runs, cases, strict=True))
        factor, note = 10, "One was refused or wrong."
        if valid:
            few, many = (len(run["solution"].patches) for run in runs)
            factor, note = many / few if build is ripples else 10, f"Patches: {few} then {many}."
        job = f"`solve` with {size:,} then {10 * size:,} {name}"
        rows.append(grown(job, runs, factor, most_power, valid, note))
    plate = ours(CASES["textbook/hot plate"](), options)["solution"]
    size = 10**3 if options.quick else 10**5
    runs = [evaluation(plate, count) for count in (size, 10 * size)]
    rows.append(
        grown(f"The hot plate at {size:,} then {10 * size:,} points", runs, 10, LINEAR, True)
    )
    return {"rows": rows}
