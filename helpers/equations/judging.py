"""How wrong a field is, without knowing the answer, and whether there is just one answer."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from helpers.checks import Array
from helpers.equations.collocation import Collocation
from helpers.equations.field import Field, blank
from helpers.equations.residuals import Residual, System, Term, matching, rms
from helpers.equations.sampling import draw, uniform
from helpers.linear import damped_qr

SAFETY = 5.0
LEAST_GAIN = 0.15
RECENT = 3  # how many earlier fields each new one is compared with
POINTS = (1000, 3000, 4000, 6000)  # by the number of variables
SCAN = 100_000  # points at which formulas are scanned, which needs no network
PROBES = ((30, 2.0), (150, 0.8), (300, 0.5), (400, 0.3))  # width and steepness, likewise


class Record(NamedTuple):
    """A field's values, constants and residuals on the judge's points."""

    values: Array
    constants: Array
    misfits: list[Array]


class Judge:
    """Estimates the relative L2 error of successive fields, on points that none trained on.

    A small residual alone proves nothing: it takes a gain to turn it into an error. Two fields
    that differ by du in value and by dr in residual measure that gain, |du| / |dr|, on just the
    kind of error that these networks make. The estimate is the gain times the residual that is
    left, times `SAFETY`. A function that is smaller than `floor` counts as that large.
    """

    def __init__(
        self, system: System, field: Field, floor: Array, rng: np.random.Generator
    ) -> None:
        count = POINTS[len(field.edges) - 1]
        laws = [residual for residual in system.residuals if residual.points is None]
        self.samples = [sample for r in laws for sample in _samples(r, field, count, rng)]
        self.output, self.floor = system.output, floor
        self.points = uniform(field.edges, count, rng)
        self.residuals: list[float] = []  # the mean weighted residual of every field so far
        self.records: list[Record] = []
        self.worst = LEAST_GAIN

    def __call__(self, field: Field, cautious: bool) -> float:
        """Return a new field's estimate, by the largest recent gain or, if `cautious`, of all.

        Fields that share their hidden layers can share an error, which recent gains then miss.
        """
        misfits, weights = [], []
        for residual, points, shares in self.samples:
            terms = residual.values(field, points)
            misfits.append(residual.misfit(field, points, terms))
            weights.append(shares * residual.weights(field, points, terms))

        def norm(parts: list[Array]) -> float:
            return float(sum(abs(p * w).mean() for p, w in zip(parts, weights, strict=True)))

        values = self.output.misfit(field, self.points, self.output.values(field, self.points))
        size, left = np.maximum(rms(values), self.floor), norm(misfits)
        self.residuals.append(left if np.isfinite(left + size.sum()) else np.inf)
        if self.residuals[-1] == np.inf:
            return np.inf
        gains = []
        for old in self.records:
            moved = abs(old.constants - field.constants) / (abs(field.constants) + 1e-300)
            apart = norm([new - former for new, former in zip(misfits, old.misfits, strict=True)])
            gains.append(max([*rms(values - old.values) / size, *moved]) / (apart + 1e-300))
        self.records = [*self.records, Record(values, field.constants, misfits)][-RECENT:]
        if not gains:
            return np.inf
        gain = max(self.worst if cautious else LEAST_GAIN, *gains)
        if gain * left < 0.01:  # far from the solution, a gain says little about this one
            self.worst = max(self.worst, gain)
        return SAFETY * gain * left + 1e-13


def _samples(
    residual: Residual, field: Field, count: int, rng: np.random.Generator
) -> Iterator[tuple[Residual, Array, Array]]:
    """Yield points at which to judge a residual, with the share of its face each stands for."""

    def sample(points: Array, share: float) -> tuple[Residual, Array, Array]:
        # The points crowd near the edges, so there each stands for less.
        inner = abs(1 - field.locate(points)[1][:, residual.free] ** 2)
        return residual, points, share * np.prod(np.pi / 2 * inner**0.5, axis=1, keepdims=True)

    def formula(points: Array) -> Array:
        """Return the residual with every term 0, for sources, and 1, for coefficients."""
        fills = (np.full((len(points), len(field.scales)), fill) for fill in (0.0, 1.0))
        found = [
            residual.function(points, [v] * len(residual.terms), field.constants) for v in fills
        ]
        return np.nan_to_num(abs(np.hstack(found)))

    points = draw(residual, field, max(count // field.cells, count // 4), rng)
    yield sample(points, 1.0)
    if residual.varies:  # a narrow pulse could fall between those points, so scan for one
        pool = draw(residual, field, SCAN // field.cells, rng)
        pulse = pool[(formula(pool) > 2 * formula(points).max(axis=0)).any(axis=1)]
        if len(pulse):
            yield sample(pulse[:200], len(pulse) / len(pool))


def sensitivity(residuals: list[Residual], about: Field, rng: np.random.Generator) -> float:
    """Return by how much the solution can change for a unit change in the residuals.

    It is huge if some function solves the linearised problem with zero data, so that it can be
    added to any solution. The search for one runs over the output layer of a new network.
    """
    d = len(about.edges)
    width, steepness = PROBES[d - 1]
    width = min(width, 1200 // about.network.sizes[-1])
    probe = blank(about.edges, about.scales, about.constants).grown((width,), rng, steepness)
    problem = Collocation(probe, [(r, draw(r, probe, 4 * width, rng)) for r in residuals], True)
    J = np.nan_to_num(problem.jacobian(problem.start, about), posinf=0, neginf=0)
    R = damped_qr(J, np.full(J.shape[1], 1e-20))[0]
    value = matching(Term((None,) * d, (0,) * d), about.scales > 0)
    U = Collocation(probe, [(value, uniform(about.edges, 30, rng))], True).jacobian(problem.start)
    U = np.vstack([U, np.eye(J.shape[1])[problem.network.size :]])
    return float(np.linalg.norm(solve_triangular(R, U.T, trans="T", check_finite=False), 2))
