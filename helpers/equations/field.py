"""A network as functions on a box, with derivatives in the problem's own units."""

from dataclasses import dataclass
from math import factorial, prod

import numpy as np

from helpers import taylor
from helpers.checks import Array
from helpers.network import BLOCK, Network
from helpers.taylor import Order


@dataclass(frozen=True)
class Field:
    """The unknown functions on a box, and the unknown constants that go with them.

    `edges` cut each axis into cells, of which there are several only where a coefficient jumps.
    The network sees each cell as [-1, 1]^d, and has one output for each cell and function.
    Outputs are multiplied by `scales`, so the network works with numbers near 1 in any units.
    """

    edges: tuple[Array, ...]
    network: Network
    params: Array
    scales: Array
    constants: Array

    @property
    def cells(self) -> int:
        """The number of cells."""
        return prod(len(edges) - 1 for edges in self.edges)

    def locate(self, points: Array) -> tuple[Array, Array, Array]:
        """Return each point's cell, its coordinates there, and the cell's half widths."""
        cell, half = np.zeros(len(points), int), np.empty(points.shape, order="F")
        inner = np.empty_like(half)
        for axis, edges in enumerate(self.edges):
            i = edges[1:-1].searchsorted(points[:, axis], side="right") if len(edges) > 2 else 0
            cell = cell * (len(edges) - 1) + i
            half[:, axis] = width = (edges[i + 1] - edges[i]) / 2
            inner[:, axis] = (points[:, axis] - (edges[i] + width)) / width
        return cell, inner, half

    def units(self, half: Array, order: Order) -> Array:
        """Return what turns Taylor coefficients into derivatives, (points, functions)."""
        units = np.full(len(half), float(prod(map(factorial, order))))
        for axis in np.flatnonzero(order):
            units /= half[:, axis] ** order[axis]
        return units[:, None] * self.scales

    def own(self, outputs: Array, cell: Array) -> Array:
        """Return the outputs that belong to each point's cell, (points, functions)."""
        if outputs.shape[1] == len(self.scales):
            return outputs
        return outputs.reshape(len(cell), -1, len(self.scales))[np.arange(len(cell)), cell]

    def derivatives(self, points: Array, orders: list[Order]) -> dict[Order, Array]:
        """Return the functions' derivatives of the given orders, each (points, functions)."""
        result = {order: np.empty((len(points), len(self.scales))) for order in orders}
        below, step = taylor.closure(orders), self.block
        for start in range(0, len(points), step):
            cell, inputs, half = self.locate(points[start : start + step])
            jet, _ = taylor.forward(
                self.network, self.params, taylor.input_jet(inputs, below), below
            )
            for order, out in result.items():
                outputs = np.broadcast_to(jet.get(order, 0.0), jet[below[0]].shape)
                out[start : start + step] = self.own(outputs, cell) * self.units(half, order)
        return result

    def values(self, points: Array) -> Array:
        """Return the functions' values, (points, functions)."""
        zero = (0,) * len(self.edges)
        return self.derivatives(points, [zero])[zero]

    @property
    def block(self) -> int:
        """How many points to take at a time."""
        return max(64, BLOCK // 4 // max(self.network.sizes))
