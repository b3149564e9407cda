"""The networks' products at points, and means over them.

Points come in groups that share their patches, so arrays have the shape (groups, points).
"""

import numpy as np

from helpers.checks import Array
from helpers.equations.layout import basis
from helpers.equations.layout.patches import Patches
from helpers.equations.layout.regions import Sample
from helpers.taylor import Order

KEPT_ENTRIES = 2**23  # a larger table is computed anew at each use, to save memory


def grouped(sample: Sample) -> tuple[Array, Array]:
    """Arrange a sample in equally long groups. Return its indices, and which are no filler."""
    order = np.lexsort(sample.patches)
    is_first = np.diff(np.array(sample.patches)[:, order], prepend=-1).any(axis=0)
    starts = np.flatnonzero(is_first)
    counts = np.diff(starts, append=len(order))
    length = counts.max() if counts.max() < 1.5 * counts.mean() else int(counts.mean()) + 1
    first = np.flatnonzero((np.arange(len(order)) - starts.repeat(counts)) % length == 0)
    last, index = np.append(first[1:], len(order))[:, None] - 1, first[:, None] + np.arange(length)
    return order[np.minimum(index, last)], index <= last


class Tables:
    """The networks' products at groups of points, each group in one `patch`.

    `changes` turns the products of a cut patch into ones that are orthonormal on its part.
    """

    def __init__(
        self, patches: Patches, degree: int, points: Array, patch: Array, changes: dict[int, Array]
    ) -> None:
        self.patches, self.points, self.patch, self.changes = patches, points, patch, changes
        local = patches.local(points, patch[:, None])
        rounding = (
            16
            * np.spacing(abs(points).max(axis=2) + 1e-300)
            / (patches.high - patches.low)[patch].T
        )
        self.changed = (
            [i for i, own in enumerate(patch.tolist()) if own in changes] if changes else []
        )
        if (
            not self.changed
            and (abs(local - local[:, :1]).max(axis=2) <= rounding + rounding[:, :1]).all()
        ):
            local = local[:, :1]  # all groups lie alike in their patches, and share one table
        self.shape = local.shape[1:]
        self.products = basis.Products(local.reshape(len(local), -1), degree)
        self.kept: dict[Order, Array] = {}

    def __getitem__(self, order: Order) -> Array:
        """Return a derivative by the local coordinates, as (groups or 1, products, points)."""
        if order in self.kept:
            return self.kept[order]
        table = self.products.derivative(order).reshape(-1, *self.shape).swapaxes(0, 1)
        for i in self.changed:
            table[i] = self.changes[self.patch[i]] @ table[i]
        if table.size <= KEPT_ENTRIES or not any(order):
            self.kept[order] = table
        return table

    def values(self, weights: Array, order: Order) -> Array:
        """Return a local derivative (groups, ..., points), for weights (patches, ..., products)."""
        table, own = self[order], weights[self.patch]
        if len(table) == 1:
            return (own.reshape(-1, own.shape[-1]) @ table[0]).reshape(*own.shape[:-1], -1)
        return own @ table if own.ndim == 3 else (own[:, None] @ table)[:, 0]


class Mass:
    """Means over a region of the functions that weights stand for."""

    def __init__(self, parts: list[tuple[Tables, Array]]) -> None:
        self.total = sum(shares.sum() for _, shares in parts)
        self.parts = [(tables, shares[:, None] / self.total) for tables, shares in parts]
        self.zero = (0,) * parts[0][0].patches.low.shape[1]

    def moments(self, values: list[Array], shape: tuple[int, ...]) -> Array:
        """Return the mean of each product times functions that have these values."""
        result = np.zeros(shape)
        for (tables, shares), own in zip(self.parts, values, strict=True):
            np.add.at(result, tables.patch, (own * shares) @ tables[self.zero].mT)
        return result

    def values(self, weights: Array) -> list[Array]:
        """Return the functions at the points."""
        return [tables.values(weights, self.zero) for tables, _ in self.parts]

    def __matmul__(self, weights: Array) -> Array:
        return self.moments(self.values(weights), weights.shape)

    def mean(self, weights: Array, power: int = 1) -> Array:
        """Return the mean of a power of each function."""
        pairs = zip(self.values(weights), self.parts, strict=True)
        return np.sum(
            [(values**power * shares).sum(axis=(0, 2)) for values, (_, shares) in pairs], axis=0
        )
