"""The hidden layer that all patches share, on [-1, 1]^d.

Each variable feeds one fixed layer of tanh units, beside a constant and the variable itself. The
units are recombined once into orthonormal functions, ordered from smooth to wiggly: the closest
that they come to Legendre's polynomials, so each has a degree. A patch's network adds up products
of these, one factor for each variable, and only the weights of that sum are ever fitted.
"""

from functools import cache, lru_cache
from math import comb

import numpy as np
from numpy.polynomial import legendre

from helpers.checks import Array
from helpers.taylor import Order

# Of the layers that we tried, the smallest that gives degree 12 to 1e-10, and degree 24 to 1e-5.
CENTRES, STEEPNESS = np.linspace(-1.45, 1.45, 64), 6.0
MAX_DEGREE = 24


def units(x: Array, order: int) -> Array:
    """Return a derivative of 1, x and the tanh units, as (units, points)."""
    a = np.tanh(STEEPNESS * (x - CENTRES[:, None]))
    if order:
        slope = 1 - a * a
        if order == 1:
            a = slope * STEEPNESS
        elif order == 2:
            a = a * slope * (-2 * STEEPNESS**2)
        elif order == 3:
            a = slope * (4 - 6 * slope) * STEEPNESS**3
        else:
            a = a * slope * (24 * slope - 8) * STEEPNESS**4
    ones = np.ones_like(x)
    return np.vstack([ones * (order == 0), ones * (order == 1) if order else x, a])


@cache
def recombination() -> Array:
    """Return the matrix that turns the units into the orthonormal functions."""
    x = np.cos(np.linspace(0, np.pi, 2 * len(CENTRES)))
    norms = np.sqrt(2 * np.arange(MAX_DEGREE + 1) + 1)
    sizes = (2 * STEEPNESS) ** np.arange(5)  # derivatives are matched too, up to the fourth
    given = np.hstack([units(x, k) / size for k, size in enumerate(sizes)])
    wanted = np.hstack(
        [legendre.legval(x, legendre.legder(np.diag(norms), k)) / s for k, s in enumerate(sizes)]
    )
    matrix = np.linalg.lstsq(given.T, wanted.T, rcond=1e-15)[0].T
    matrix[:2] = norms[:2, None] * np.eye(2, len(given))  # exactly, so that offsets cost nothing
    return matrix


def functions(x: Array, order: int, degree: int) -> Array:
    """Return a derivative of one variable's functions up to `degree`, as (functions, points)."""
    distinct, position = np.unique(x, return_inverse=True)
    if len(distinct) <= len(CENTRES):
        return _at_nodes(distinct.tobytes(), order)[: degree + 1].take(position, axis=1)
    return (recombination()[: degree + 1] @ units(distinct, order)).take(position, axis=1)


@lru_cache(maxsize=512)
def _at_nodes(nodes: bytes, order: int) -> Array:
    """Patches and rounds use the same few sets of nodes again and again."""
    return recombination() @ units(np.frombuffer(nodes), order)


def noise(degrees: Array, order: Order) -> Array:
    """Return by how much the recombination magnifies rounding, in a derivative of each product."""
    magnified = 0.2 * np.linalg.norm(recombination()[:, 2:], axis=1)  # few units count at a point
    return (magnified[degrees] * STEEPNESS ** np.array(order)).max(axis=1)


def width(dimensions: int, degree: int) -> int:
    """Return the number of products whose degrees add up to at most `degree`."""
    return comb(degree + dimensions, dimensions)


@cache
def degrees(dimensions: int, degree: int) -> Array:
    """Return each product's degree in each variable. A narrower network takes the first rows."""
    if not dimensions:
        return np.zeros((1, 0), int)
    others = degrees(dimensions - 1, degree)
    rows = np.vstack(
        [np.insert(others[others.sum(axis=1) <= degree - k], 0, k, 1) for k in range(degree + 1)]
    )
    return rows[np.argsort(rows.sum(axis=1), kind="stable")]


class Products:
    """The products up to `degree` at some points (variables, points) of [-1, 1]^d."""

    def __init__(self, points: Array, degree: int) -> None:
        self.points, self.degree = points, degree
        self.factors: dict[tuple[int, int], Array] = {}

    def derivative(self, order: Order) -> Array:
        """Return one derivative of all of them, as (products, points)."""
        if not order:
            return np.ones((1, self.points.shape[1]))
        result = self._factor(len(order) - 1, order[-1])
        for axis in reversed(range(len(order) - 1)):
            own, others = _factorisation(len(order) - axis, self.degree)
            result = result.take(others, axis=0)
            result *= self._factor(axis, order[axis]).take(own, axis=0)
        return result

    def _factor(self, axis: int, order: int) -> Array:
        if (axis, order) not in self.factors:
            self.factors[axis, order] = functions(self.points[axis], order, self.degree)
        return self.factors[axis, order]


@cache
def _factorisation(dimensions: int, degree: int) -> tuple[Array, Array]:
    """Return each product's degree in the first variable, and its row among those of the rest."""
    row_of = {tuple(row): i for i, row in enumerate(degrees(dimensions - 1, degree).tolist())}
    rows = degrees(dimensions, degree)
    return rows[:, 0], np.array([row_of[tuple(row)] for row in rows[:, 1:].tolist()])
