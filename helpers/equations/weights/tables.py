"""The networks' products at points, and means over them.

Points come in groups that share their patches, so arrays have the shape (groups, points).
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from helpers.checks import Array
from helpers.equations.layout import basis
from helpers.equations.layout.patches import Patches
from helpers.equations.layout.selection import Selection
from helpers.network import BLOCK
from helpers.taylor import Order

THINNEST = 1e-13  # a mean square below which a function on a sliver is not scaled up to 1
SLIVER_DAMPING = 1e-2  # such a function is held about as firmly as the residuals hold the weakest
Orders = tuple[Order, ...]


def add_at(totals: Array, patch: Array, values: Array) -> None:
    """Add each group's values to the totals of its patch, which must be contiguous."""
    size = totals[0].size
    entries = size * patch[:, None] + np.arange(size)  # NumPy is far faster with a flat index
    np.add.at(totals.reshape(-1), entries.ravel(), values.ravel())


class Tables:
    """The networks' products at groups of points, each group in one `patch`.

    Derivatives are by the local coordinates. A table that is small is kept whole.
    """

    def __init__(self, patches: Patches, selection: Selection, points: Array, patch: Array) -> None:
        self.patches, self.points, self.patch = patches, points, patch
        local = patches.local(points, patch[:, None])
        widths = (patches.high - patches.low)[patch].T
        rounding = 16 * np.spacing(abs(points).max(axis=2) + 1e-300) / widths
        if (abs(local - local[:, :1]).max(axis=2) <= rounding + rounding[:, :1]).all():
            local = local[:, :1]  # all groups lie alike in their patches, and share one table
        self.products = basis.Products(local, selection)
        self.is_small = local[0].size * len(selection) <= BLOCK
        self.kept: dict[Orders, Array] = {}

    def entries(self, orders: Orders) -> int:
        """Return about how many numbers the tables for these derivatives hold."""
        return len(orders) * self.products.points[0].size * self.products.kept_rows

    def whole(self, orders: Orders) -> Array:
        """Return derivatives side by side, as (groups or 1, products, orders * points)."""
        if orders not in self.kept:
            self.kept[orders] = np.concatenate([self.products.derivative(o) for o in orders], 2)
        return self.kept[orders]

    def part(self, order: Order, groups: slice, products: slice) -> Array:
        """Return a derivative for some groups and products, as (groups or 1, products, points)."""
        groups = groups if self.products.points.shape[1] > 1 else slice(None)
        if self.is_small:
            return self.whole((order,))[groups, products]
        return self.products.derivative(order, groups, products)

    def values(self, weights: Array, orders: Orders) -> Array:
        """Return derivatives (groups, any, orders, points) for weights (patches, any, products)."""
        own = weights[self.patch]
        if not self.is_small:
            return np.stack([self.products.values(own, order) for order in orders], axis=2)
        table = self.whole(orders)
        values = own.reshape(len(table), -1, own.shape[2]) @ table
        return values.reshape(*own.shape[:2], len(orders), -1)

    def add_moments(self, totals: Array, values: Array, orders: Orders) -> None:
        """Add the transpose of `values` to totals (patches, any, products)."""
        if self.is_small:
            table = self.whole(orders)
            moments = values.reshape(len(table), -1, table.shape[2]) @ table.mT
        else:
            each = [self.products.moments(values[:, :, k], o) for k, o in enumerate(orders)]
            moments = np.sum(each, axis=0)
        add_at(totals, self.patch, moments)


class Changes(NamedTuple):
    """For each `cut` patch, the matrix that makes the products orthonormal on its own part.

    Weights are fitted for those orthonormal functions, and tables hold the plain products. Some
    sums of products all but vanish on a sliver, so that no residual holds them. `damping` does.
    """

    cut: Array = np.zeros(0, int)
    matrices: Array = np.zeros((0, 0, 0))
    damping: Array = np.zeros((0, 0, 0))

    @classmethod
    def of(cls, cut: Array, grams: Array, volumes: Array) -> Self:
        """Find the changes from the means of all pairs of products, on each patch's own part."""
        grams = grams / np.maximum(grams[:, :1, :1], 1e-300)
        grams[:, 0, 0] = 1
        added = THINNEST * (np.arange(grams.shape[1]) > 0)
        lowers = np.linalg.cholesky(grams + np.diag(added))
        matrices = np.array([lapack.dtrtri(lower, lower=True)[0] for lower in lowers])
        lacking = (matrices * added) @ matrices.mT  # of a mean square of 1
        return cls(cut, matrices, SLIVER_DAMPING * volumes[:, None, None] * lacking)

    def plain(self, weights: Array) -> Array:
        """Return the weights (patches, any, products) of the plain products."""
        return self._times(weights, self.matrices)

    def orthonormal(self, moments: Array) -> Array:
        """Return the moments of the orthonormal functions, from those of the plain products."""
        return self._times(moments, self.matrices.mT)

    def apply(self, tables: Array, patch: Array) -> None:
        """Turn plain products (groups, any, products, points) into orthonormal ones, in place."""
        if len(self.cut):
            position = self.cut.searchsorted(patch).clip(max=len(self.cut) - 1)
            for group in np.flatnonzero(self.cut[position] == patch):
                tables[group] = self.matrices[position[group]] @ tables[group]

    def _times(self, rows: Array, matrices: Array) -> Array:
        if len(self.cut):
            rows = rows.copy()
            rows[self.cut] = rows[self.cut] @ matrices
        return rows


class Mass:
    """Means over a region of the functions that weights stand for."""

    def __init__(self, parts: list[tuple[Tables, Array]], changes: Changes) -> None:
        total = sum(shares.sum() for _, shares in parts)
        self.parts = [(tables, shares[:, None] / total) for tables, shares in parts]
        self.changes, self.zero = changes, (0,) * parts[0][0].patches.low.shape[1]

    def moments(self, values: list[Array], shape: tuple[int, ...]) -> Array:
        """Return the mean of each product times functions that have these values."""
        result = np.zeros(shape)
        for (tables, shares), own in zip(self.parts, values, strict=True):
            tables.add_moments(result, (own * shares)[:, :, None], (self.zero,))
        return self.changes.orthonormal(result)

    def values(self, weights: Array) -> list[Array]:
        """Return the functions at the points."""
        weights = self.changes.plain(weights)
        return [tables.values(weights, (self.zero,))[:, :, 0] for tables, _ in self.parts]

    def __matmul__(self, weights: Array) -> Array:
        return self.moments(self.values(weights), weights.shape)

    def mean(self, weights: Array, power: int = 1) -> Array:
        """Return the mean of a power of each function."""
        pairs = zip(self.values(weights), self.parts, strict=True)
        return np.sum(
            [(values**power * shares).sum(axis=(0, 2)) for values, (_, shares) in pairs], axis=0
        )

    def grams(self, patches: int, products: int) -> Array:
        """Return the means of all pairs of plain products, for each patch."""
        grams = np.zeros((patches, products, products))
        for tables, shares in self.parts:
            for group, patch in enumerate(tables.patch):
                table = tables.part(self.zero, slice(group, group + 1), slice(None))[0]
                table = table * np.sqrt(shares[group])
                grams[patch] += table @ table.T
        return grams
