"""Equations, conditions and measurements as one thing: a residual over a box or a face of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from helpers.checks import Array
from helpers.equations.field import Field
from helpers.taylor import Order

Place = tuple[float | None, ...]  # a value for each variable that is fixed, None for a free one
WAVENUMBER = 2.0  # the growth that each derivative is expected to bring, on [-1, 1]


class Term(NamedTuple):
    """One derivative of all the unknown functions, at one place."""

    place: Place
    order: Order


@dataclass(frozen=True)
class Residual:
    """Numbers that should be zero, or equal to a `target`, at every point of a face.

    `function` and `slopes` take the points, each term's values (points, functions) and the
    constants. `function` returns (points, equations). `slopes` returns its derivatives by each
    term, (points, equations, functions), and last by the constants. Measurements fix `points`.
    """

    terms: list[Term]
    function: Callable[[Array, list[Array], Array], Array]
    slopes: Callable[[Array, list[Array], Array], list[Array]]
    target: Callable[[Array], Array] | Array | float = 0.0
    points: Array | None = None
    weight: float = 1.0
    linear: bool = True
    varies: bool = False  # whether the formula itself depends on the point

    @property
    def free(self) -> list[int]:
        """The axes along which the face extends."""
        places = zip(*(term.place for term in self.terms), strict=True)
        return [axis for axis, values in enumerate(places) if None in values]

    @property
    def interior(self) -> bool:
        """Whether this holds all over the box, as an equation does."""
        return self.points is None and len(self.free) == len(self.terms[0].place)

    def places(self) -> dict[Place, list[Order]]:
        """Return the orders that are needed at each place."""
        return {a.place: [b.order for b in self.terms if b.place == a.place] for a in self.terms}

    def values(self, field: Field, points: Array) -> list[Array]:
        """Return each term's values."""
        found = {p: field.derivatives(moved(points, p), o) for p, o in self.places().items()}
        return [found[place][order] for place, order in self.terms]

    def misfit(self, field: Field, points: Array, values: list[Array]) -> Array:
        """Return the residual itself, (points, equations)."""
        return self.function(points, values, field.constants) - self.wanted(points)

    def wanted(self, points: Array) -> Array:
        """Return the target, (points, 1) or (points, equations)."""
        target = self.target(points) if callable(self.target) else self.target
        return target * np.ones((len(points), 1))

    def sizes(self, field: Field, points: Array, values: list[Array]) -> Array:
        """Return the expected size of each function's terms, (points, equations, functions)."""
        total = np.zeros(1)
        slopes = self.slopes(points, values, field.constants)
        waves = {p: WAVENUMBER / field.locate(moved(points, p))[2].T for p in self.places()}
        for (place, order), slope in zip(self.terms, slopes, strict=False):
            size = np.where(np.isfinite(slope), abs(slope), 0.0)
            for wave, count in zip(waves[place], order, strict=True):
                size *= wave[:, None, None] ** count
            total = total + size
        return total * field.scales

    def weights(self, field: Field, points: Array, values: list[Array]) -> Array:
        """Return the weights that make the residual free of units, (points, equations)."""
        size = self.sizes(field, points, values).sum(axis=-1)
        typical = np.sort(size, axis=0)[len(size) // 2]
        typical = np.where(typical > 0, typical, size.mean(axis=0))
        # Halfway between a point's own size and the typical one: by its own, a front would count
        # for too little, and by the typical one a coefficient like 1/x for too much.
        size = np.sqrt(typical) * np.sqrt(np.maximum(size, 0.1 * typical))
        return self.weight / np.where(size > 0, size, np.inf)


@dataclass(frozen=True)
class System:
    """A problem as the numerics see it.

    `orders` holds each function's highest derivative along each axis, and `constants` the guesses
    for the unknown ones. `time` is the axis that windows may follow. `guesses` define where a
    nonlinear solve starts, and `output` gives the user's functions, trial function and all.
    """

    residuals: list[Residual]
    edges: tuple[Array, ...]
    orders: Array
    constants: Array
    time: int | None
    guesses: list[Residual]
    output: Residual

    @property
    def linear(self) -> bool:
        """Whether every residual is linear in the functions and constants."""
        return all(residual.linear for residual in self.residuals)


def matching(term: Term, functions: Array, target: Any = 0.0, weight: float = 1.0) -> Residual:
    """Return the residual that sets a term to a target, for the functions in a mask."""
    picks = np.eye(len(functions))[functions]

    def slopes(points: Array, values: list[Array], constants: Array) -> list[Array]:
        shape = (len(points), len(picks))
        return [
            np.broadcast_to(picks, (*shape, len(functions))),
            np.zeros((*shape, len(constants))),
        ]

    return Residual(
        [term], lambda _, values, __: values[0][:, functions], slopes, target, None, weight
    )


def moved(points: Array, place: Place) -> Array:
    """Return the points with the coordinates that a place fixes."""
    points = points.copy()
    for axis, value in enumerate(place):
        if value is not None:
            points[:, axis] = value
    return points


def rms(values: Array) -> Array:
    """Return each column's root mean square, without overflow."""
    top = abs(values).max(axis=0) + 1e-300
    return top * np.sqrt(np.mean((values / top) ** 2, axis=0))
