"""One residual's rows of the Jacobian, as slopes times tables.

The rows themselves would fill the memory. They are written out only for J'J, a few at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from helpers.checks import Array
from helpers.equations.weights.emphasis import Emphasis
from helpers.equations.weights.tables import Changes, Orders, Tables
from helpers.network import BLOCK


class Dependence(NamedTuple):
    """How rows depend on the patches of some `tables`, through derivatives of these `orders`.

    `slopes` is (groups, rows, functions, orders, points).
    """

    tables: Tables
    orders: Orders
    slopes: Array


@dataclass
class Rows:
    """Rows of this `shape`, (groups, rows, points), which are toned down by an `emphasis`.

    `border` holds their slopes by the constants, (groups, constants, rows, points), if they have
    any. If rows depend on each other, `span` has orthonormal columns that combine them into fewer.
    """

    shape: tuple[int, int, int]
    dependences: list[Dependence]
    border: Array | None
    emphasis: Emphasis | None
    span: Array | None

    def times(self, weights: Array, constants: Array) -> Array:
        """Return the rows' changes (rows, columns).

        They follow from those of weights (patches, columns * functions, products) and constants
        (constants, columns).
        """
        groups, rows, points = self.shape
        columns = constants.shape[1]
        total = np.zeros((groups, columns, rows, points))
        for tables, orders, slopes in self.dependences:
            values = tables.values(weights, orders).reshape(groups, columns, *slopes.shape[2:])
            total += np.einsum("grfkn,gcfkn->gcrn", slopes, values)
        if self.border is not None:
            total += (constants.T @ self.border.reshape(groups, -1, rows * points)).reshape(
                total.shape
            )
        return self._emphasised(total).transpose(0, 2, 3, 1).reshape(-1, columns)

    def add_transposed(self, residuals: Array, weights: Array, constants: Array) -> None:
        """Add the transpose of `times`, for residuals (rows, columns), to its two arguments."""
        groups, rows, points = self.shape
        own = self._emphasised(residuals.reshape(*self.shape, -1).transpose(0, 3, 1, 2))
        for tables, orders, slopes in self.dependences:
            values = np.einsum("grfkn,gcrn->gcfkn", slopes, own)
            tables.add_moments(weights, values.reshape(groups, -1, len(orders), points), orders)
        if self.border is not None:
            constants += np.tensordot(self.border, own, ((0, 2, 3), (0, 2, 3)))

    def written_out(self, products: int, changes: Changes) -> Iterator[list[tuple[int, Array]]]:
        """Yield each group's patches, with the rows' slopes by their weights, (weights, rows)."""
        groups, rows, points = self.shape
        step = max(1, BLOCK // (rows * points * products))
        for start in range(0, groups if self.dependences else 0, step):
            some = slice(start, start + step)
            sides = [self._side(own, some, products, changes) for own in self.dependences]
            yield from map(list, zip(*sides, strict=True))

    def _side(
        self, dependence: Dependence, groups: slice, products: int, changes: Changes
    ) -> list[tuple[int, Array]]:
        tables, orders, slopes = dependence
        slopes, patch = slopes[groups], tables.patch[groups]
        count, rows, functions, _, points = slopes.shape
        matrix: Array = np.zeros((count, functions, products, rows, points))
        is_used = np.array(slopes.any(axis=(0, 4)))
        step = max(1, BLOCK // (count * points))
        for start in range(0, products, step):
            some = slice(start, start + step)
            parts = [tables.part(order, groups, some) for order in orders]
            for row, function in np.argwhere(is_used.any(axis=2)):
                first, *others = is_used[row, function].nonzero()[0]
                total = slopes[:, row, function, first, None] * parts[first]
                for k in others:
                    total += slopes[:, row, function, k, None] * parts[k]
                matrix[:, function, some, row] = self._emphasised(total, groups)
        matrix = matrix.reshape(count, functions * products, rows * points)
        if self.span is not None:
            matrix = matrix @ (self.span[groups] if len(self.span) > 1 else self.span)
        changes.apply(matrix.reshape(count, functions, products, -1), patch)
        return list(zip(patch.tolist(), matrix, strict=True))

    def _emphasised(self, rows: Array, groups: slice = slice(None)) -> Array:
        if self.emphasis is None:
            return rows
        return self.emphasis(rows.reshape(len(rows), -1, self.shape[2]), groups).reshape(rows.shape)
