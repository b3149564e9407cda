"""Problems that take many windows in time, whose errors either fade or stay."""

from functools import partial

import numpy as np
import sympy as sp
from sympy import Eq, I

from benchmarks.audit.drawing import between, in_units, pick, spread, tolerance
from benchmarks.cases.stating import Table, laplacian, on_faces
from benchmarks.problems import ENDS, UNIT, Case, U, t, u, x, y
from benchmarks.references import series
from helpers import normal, on

FAMILIES = Table()


@FAMILIES.add("dispersion")
def dispersion(rng):
    """A particle in a box from a tent or a parabola, whose finest waves never die away."""
    cut = between(rng, 0.2, 0.8)
    start, coefficient, tightest = pick(
        rng,
        (
            sp.Min(x / cut, (1 - x) / (1 - cut)),
            lambda k: 2 * np.sin(k * cut) / k**2 / cut / (1 - cut),
            1e-2,
        ),
        (x * (1 - x), lambda k: 4 * (1 - np.cos(k)) / k**3, 1e-4),
    )
    return Case(
        Eq(I * U.diff(t), -U.diff(x, 2)),
        [Eq(u(x, 0), start), *ENDS],
        {x: UNIT, t: (0, spread(rng, 0.005, 0.05))},
        partial(series.particle_in_a_box, coefficient),
        tolerance(rng, tightest),
    )


@FAMILIES.add("sudden-starts")
def sudden_starts(rng):
    """A rectangle or a disc that starts at 1, and is cooled at its edge from then on."""
    f, height, biot = u(x, y, t), spread(rng, 0.5, 2), spread(rng, 1, 30)
    heat, start = Eq(f.diff(t), laplacian(f, x, y)), Eq(u(x, y, 0), 1)
    times = {t: (0, spread(rng, 0.02, 0.5))}
    if rng.random() < 0.5:
        disc = x**2 + y**2 < 1
        return Case(
            heat,
            [start, on(disc, Eq(normal(f), -biot * f))],
            {x: (-1, 1), y: (-1, 1)} | times,
            lambda xs, ys, ts: series.cooling_disc(np.hypot(xs, ys), ts, biot),
            pick(rng, 1e-2, 3e-3),
            {"region": disc},
        )

    def exact(xs, ys, ts):
        return series.quenched_rod(xs, ts) * series.quenched_rod(ys / height, ts / height**2)

    plate = {x: UNIT, y: (0, height)}
    case = Case(
        heat, [start, *on_faces(f, sp.S.Zero, plate)], plate | times, exact, pick(rng, 3e-2, 1e-2)
    )
    return in_units(rng, case)
