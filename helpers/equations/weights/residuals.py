"""Equations, conditions, joins and measurements as one thing: a formula over a region."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from helpers.checks import Array
from helpers.equations.layout.patches import Patches
from helpers.equations.layout.regions import Regions, Sample, moved
from helpers.equations.reading.formulas import (
    AHEAD,
    BEHIND,
    Formula,
    Place,
    Points,
    Slopes,
    Term,
    finite,
    linear_formula,
)
from helpers.equations.reading.problem import Problem

WAVENUMBER = 2.0  # the growth that each derivative is expected to bring, on [-1, 1]
Site = tuple[Place, int]  # a place and a side


class Residual(NamedTuple):
    """A formula at a sample's points. `sites` says what each of the sample's patches stands for.

    The `role` is "equation", "condition", "join", "jump", or "data" for the `column`-th one.
    In a `handover`, the patches behind are those of the window before.
    """

    role: str
    formula: Formula
    sample: Sample
    sites: list[Site]
    handover: bool = False
    column: int = -1

    @property
    def points(self) -> Points:
        """Where the formula is evaluated. Across a jump, that is just before and just after."""
        sample = self.sample
        if self.role == "jump" and sample.step is not None:
            return Points(sample.points - sample.step, sample.points + sample.step, sample.normal)
        return Points(sample.points, sample.points, sample.normal)


def residuals_of(problem: Problem, regions: Regions, earlier: Patches | None) -> Iterator[Residual]:
    """Yield all residuals on some patches, which may follow `earlier` ones in time."""
    found = [
        _laws(problem, regions, earlier),
        _joins(problem, regions, earlier),
        _data(problem, regions),
    ]
    return (residual for part in found for residual in part if len(residual.sample))


def _laws(problem: Problem, regions: Regions, earlier: Patches | None) -> Iterator[Residual]:
    anywhere = (None,) * len(problem.cuts)
    places = list(dict.fromkeys([anywhere, *problem.places(problem.equations)]))
    for sample in regions.at(places):
        yield Residual("equation", problem.equations, sample, [(p, BEHIND) for p in places])
    for formula, shape in problem.conditions:
        places = problem.places(formula) or [tuple(problem.geometry.box[:, 0])]
        if earlier is not None and places[0][problem.time or 0] is not None:
            continue
        if shape is None:
            samples = list(regions.at(places))
        else:
            samples = [s[problem.geometry.on_edge(shape, s.points, s.normal)] for s in regions.edge]
        for sample in samples:
            yield Residual("condition", formula, sample, [(place, BEHIND) for place in places])


def _joins(problem: Problem, regions: Regions, earlier: Patches | None) -> Iterator[Residual]:
    """Yield what ties neighbours together: smoothness, or at a switch the jump conditions."""
    anywhere = (None,) * len(problem.cuts)
    sides: list[Site] = [(anywhere, BEHIND), (anywhere, AHEAD)]
    faces: list[tuple[int, Patches | None]] = []
    faces += [(axis, None) for axis in np.flatnonzero(problem.orders.any(axis=0)).tolist()]
    faces += [] if earlier is None else [(problem.time or 0, earlier)]
    for axis, behind in faces:
        for sample in regions.joins(axis, behind):
            if problem.jumps is not None:
                at_cut = np.isin(sample.points[axis], problem.cuts[axis])
                back, front = sample.patches
                at_cut |= (behind or regions.patches).label[back] != regions.patches.label[front]
                yield _jump(problem, regions, sample[at_cut], sides, behind is not None)
                sample = sample[~at_cut]
            yield Residual(
                "join", smoothness(problem.orders, axis), sample, sides, behind is not None
            )
    for sample in regions.interfaces() if problem.jumps is not None else ():
        yield _jump(problem, regions, sample, sides, False)


def _jump(
    problem: Problem, regions: Regions, sample: Sample, sides: list[Site], handover: bool
) -> Residual:
    """Return the jump conditions, whose coefficients may also use the solution at fixed places."""
    assert problem.jumps is not None
    places = [place for place in problem.places(problem.jumps) if place != sides[0][0]]
    found = [regions.patches.locate(moved(sample.points, place)) for place in places]
    sample = replace(sample, patches=(*sample.patches, *found))
    return Residual("jump", problem.jumps, sample, sides + [(p, BEHIND) for p in places], handover)


def smoothness(orders: Array, axis: int) -> Formula:
    """Return the jumps, across an axis, of the derivatives below each function's order."""
    anywhere, unit = (None,) * orders.shape[1], np.eye(orders.shape[1], dtype=int)[axis]
    terms = [
        Term(function, tuple((count * unit).tolist()), anywhere)
        for function, order in enumerate(orders[:, axis])
        for count in range(order)
    ]
    return linear_formula([{term: -1.0, term._replace(side=AHEAD): 1.0} for term in terms])


def _data(problem: Problem, regions: Regions) -> Iterator[Residual]:
    for i, column in enumerate(problem.columns):
        formula = column.formula(problem.reader)
        places = problem.places(formula) or [(None,) * len(problem.cuts)]
        patches = tuple(regions.patches.locate(moved(column.points, place)) for place in places)
        sample = Sample(column.points, np.ones(len(column.values)), patches)
        yield Residual("data", formula, sample, [(place, BEHIND) for place in places], column=i)


def term_sizes(
    formula: Formula, slopes: Slopes, scales: Array, stretches: list[Array], shape: tuple[int, ...]
) -> Array:
    """Return how large each row is expected to be, from the `scales` of the functions in it.

    `stretches` holds what turns each term from local coordinates into the user's.
    """
    squares = np.zeros((formula.rows, *shape))
    for row, k, slope in slopes:
        term = formula.terms[k]
        if term.function < len(scales):
            squares[row] += (
                slope * (scales[term.function] * WAVENUMBER ** sum(term.order) * stretches[k])
            ) ** 2
    return np.sqrt(finite(squares))
