"""The hidden layer that all patches share, on [-1, 1]^d.

Each variable feeds one fixed layer of tanh units, beside a constant and the variable itself. The
units are recombined once into orthonormal functions, ordered from smooth to wiggly: the closest
that they come to Legendre's polynomials, so each has a degree. A patch's network adds up products
of these, one factor for each variable, and only the weights of that sum are ever fitted.
"""

from functools import cache, lru_cache

import numpy as np
from numpy.polynomial import legendre

from helpers.checks import Array
from helpers.equations.layout.selection import MAX_DEGREE, Selection
from helpers.taylor import Order

# Of the layers that we tried, the smallest that gives degree 12 to 1e-10, and degree 24 to 1e-5.
CENTRES, STEEPNESS = np.linspace(-1.45, 1.45, 64), 6.0
POINTS_AT_ONCE = 256  # so that the units stay in the fastest caches


def units(x: Array, order: int) -> Array:
    """Return a derivative of 1, x and the tanh units, as (units, points)."""
    result = np.empty((2 + len(CENTRES), len(x)))
    result[0], result[1] = order == 0, order == 1 if order else x
    # tanh(STEEPNESS * (x - CENTRES)), from one exponential for each point and one for each unit
    a = np.outer(np.exp(-2 * STEEPNESS * CENTRES), np.exp(2 * STEEPNESS * x), out=result[2:])
    a[:] = 1 - 2 / (1 + a)
    if order:
        slope = 1 - a * a
        if order == 1:
            a[:] = slope * STEEPNESS
        elif order == 2:
            a *= slope * (-2 * STEEPNESS**2)
        elif order == 3:
            a[:] = slope * (4 - 6 * slope) * STEEPNESS**3
        else:
            a *= slope * (24 * slope - 8) * STEEPNESS**4
    return result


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
    if len(x) <= len(CENTRES):
        return _at_nodes(x.tobytes(), order)[: degree + 1]
    matrix, starts = recombination()[: degree + 1], range(0, len(x), POINTS_AT_ONCE)
    return np.hstack([matrix @ units(x[i : i + POINTS_AT_ONCE], order) for i in starts])


@lru_cache(maxsize=512)
def _at_nodes(nodes: bytes, order: int) -> Array:
    """Patches and rounds use the same few sets of nodes again and again."""
    return recombination() @ units(np.frombuffer(nodes), order)


def noise(degrees: Array, order: Order) -> Array:
    """Return by how much the recombination magnifies rounding, in a derivative of each product."""
    magnified = 0.2 * np.linalg.norm(recombination()[:, 2:], axis=1)  # few units count at a point
    return (magnified[degrees] * STEEPNESS ** np.array(order)).max(axis=1)


class Products:
    """A selection's products at groups of points (variables, groups, count) of [-1, 1]^d.

    Each is a product in the first half of the variables, times one in the rest. So sums over them
    need only the two halves' tables, which are far smaller than the whole.
    """

    def __init__(self, points: Array, selection: Selection) -> None:
        self.points, self.selection, self.middle = points, selection, len(points) // 2
        halves = (0, self.middle), (self.middle, len(points))
        self.rows = [selection.factors(half, (0, len(points))) for half in halves]
        self.kept_rows = sum(int(rows.max()) + 1 for rows in self.rows)  # in both halves
        self.nodes = [np.unique(own, return_inverse=True) for own in points]
        self.kept: dict[tuple[int, Order], Array] = {}

    def derivative(
        self, order: Order, groups: slice = slice(None), products: slice = slice(None)
    ) -> Array:
        """Return one derivative of some or all of them, as (groups, products, points)."""
        first, rest = self._halves(order)
        result = first[groups].take(self.rows[0][products], axis=1)
        result *= rest[groups].take(self.rows[1][products], axis=1)
        return result

    def values(self, weights: Array, order: Order) -> Array:
        """Return a derivative (groups, any, points), for weights (groups, any, products)."""
        first, rest = self._halves(order)
        matrix = np.zeros((*weights.shape[:2], first.shape[1], rest.shape[1]))
        matrix[:, :, self.rows[0], self.rows[1]] = weights
        return np.einsum("gman,gan->gmn", matrix @ rest[:, None], first)

    def moments(self, values: Array, order: Order) -> Array:
        """Return the transpose of `values`: sums (groups, any, products) over the points."""
        first, rest = self._halves(order)
        matrix = (values[:, :, None] * first[:, None]) @ rest[:, None].mT
        return matrix[:, :, self.rows[0], self.rows[1]]

    def _halves(self, order: Order) -> tuple[Array, Array]:
        return self._table(0, order[: self.middle]), self._table(self.middle, order[self.middle :])

    def _table(self, axis: int, order: Order) -> Array:
        """Return the products in as many variables as `order` has, from this axis on."""
        if (axis, order) not in self.kept:
            self.kept[axis, order] = self._new_table(axis, order)
        return self.kept[axis, order]

    def _new_table(self, axis: int, order: Order) -> Array:
        if not order:
            return np.ones_like(self.points, shape=self.points.shape[1:])[:, None]
        if len(order) == 1:
            distinct, position = self.nodes[axis]
            table = functions(distinct, order[0], self.selection.highest[axis])
            return table.take(position.reshape(self.points.shape[1:]), axis=1).swapaxes(0, 1).copy()
        end = axis + len(order)
        parts = (axis, axis + 1), (axis + 1, end)
        own, others = (self.selection.factors(part, (axis, end)) for part in parts)
        result = self._table(axis, order[:1]).take(own, axis=1)
        result *= self._table(axis + 1, order[1:]).take(others, axis=1)
        return result
