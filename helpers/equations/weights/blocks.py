"""Linear algebra for a Jacobian whose rows each touch only one patch, or a few.

J'J then has a block for each patch and each pair of neighbours, and a sparse Cholesky factor. The
unknown constants touch every patch, so they are eliminated last.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import prod
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, blas, cho_factor, cho_solve

from helpers.checks import Array
from helpers.equations.weights.cholesky import Cholesky, Coupling, Gram
from helpers.equations.weights.ordering import Ordering, Pair
from helpers.equations.weights.rows import Rows
from helpers.equations.weights.tables import Changes

RIDGES = (2e-15, 1e-13, 1e-11)  # shares of the diagonal that are added, to survive rounding
LONG_PRODUCT = 3e10  # multiplications that take about a second


@dataclass
class Jacobian:
    """The derivatives of residuals by weights of this `shape`, and then by some constants."""

    rows: list[Rows]
    shape: tuple[int, int, int]  # patches, functions, products
    constants: int
    changes: Changes
    ordering: Ordering
    tick: Callable[[], None]

    def split(self, vector: Array) -> tuple[Array, Array]:
        """Return a vector, or columns of them, as (patches, weights, count) and the constants."""
        columns, size = vector.reshape(len(vector), -1), len(vector) - self.constants
        return columns[:size].reshape(self.shape[0], -1, columns.shape[1]), columns[size:]

    def __matmul__(self, vector: Array) -> Array:
        weights, constants = self.split(vector)
        weights = self.changes.plain(weights.mT.reshape(len(weights), -1, self.shape[2]))
        products = [rows.times(weights, constants) for rows in self.rows]
        return np.concatenate(products).reshape(-1, *vector.shape[1:])

    def transposed_times(self, residuals: Array) -> Array:
        """Return J' times a vector, or times columns of them."""
        (patches, functions, products), columns = self.shape, prod(residuals.shape[1:])
        weights = np.zeros((patches, columns * functions, products))
        constants, start = np.zeros((self.constants, columns)), 0
        for rows in self.rows:
            stop = start + prod(rows.shape)
            rows.add_transposed(residuals[start:stop], weights, constants)
            start = stop
        weights = self.changes.orthonormal(weights).reshape(patches, columns, -1).mT
        return np.append(weights, constants).reshape(-1, *residuals.shape[1:])

    @cached_property
    def gram(self) -> Gram:
        """The larger matrix, with links, that leaves J'J among the weights once those are gone."""
        size = self.shape[1] * self.shape[2]
        gram, used = Gram(np.zeros((self.shape[0], size, size)), []), Counter[Pair]()
        if len(self.changes.cut):
            gram.own[self.changes.cut] = np.kron(np.eye(self.shape[1]), self.changes.damping)
        for rows in self.rows:
            for group in rows.written_out(self.shape[2], self.changes):
                self._add_group(gram, used, group)
        return gram

    def _add_group(self, gram: Gram, used: Counter[Pair], group: list[tuple[int, Array]]) -> None:
        """Add one group's rows. `used` counts how much of each link is taken by earlier ones.

        Each link makes the rows count once more in their own patches, as ``ordering`` explains.
        """
        patches, parts = zip(*group, strict=True)
        times = [1.0] * len(patches)
        for a, b in combinations(range(len(patches)), 2):
            i, j = patches[a], patches[b]
            pair = min(i, j), max(i, j)
            if link := self.ordering.links.get(pair):
                gram.couplings.append(Coupling(i, link, used[pair], parts[a]))
                gram.couplings.append(Coupling(j, link, used[pair], -parts[b]))
                used[pair] += parts[a].shape[1]
                times[a] += 1
                times[b] += 1
            elif i == j:
                block = parts[a] @ parts[b].T
                gram.own[i] += block + block.T
            else:
                gram.couplings.append(Coupling(i, j, 0, parts[a] @ parts[b].T))
        for patch, part, factor in zip(patches, parts, times, strict=True):
            step = int(LONG_PRODUCT / len(part) ** 2) + 1
            for start in range(0, part.shape[1], step):
                self.tick()
                columns = part[:, start : start + step].T
                blas.dsyrk(factor, columns, 1.0, gram.own[patch].T, trans=True, overwrite_c=True)

    @cached_property
    def border(self) -> Array:
        """The columns of J'J that belong to the constants."""
        weights = prod(self.shape)
        each_constant = np.eye(weights + self.constants, self.constants, -weights)
        return self.transposed_times(self @ each_constant)


def _restricted(gram: Gram, kept: Array) -> Gram:
    """Return the matrix for some of each patch's weights."""
    couplings = []
    for patch, other, offset, block in gram.couplings:
        is_link = other >= len(gram.own)
        block = block[kept] if is_link else block[kept][:, kept]
        couplings.append(Coupling(patch, other, offset, block))
    return Gram(gram.own.take(kept, axis=1).take(kept, axis=2), couplings)


class Factor:
    """Solves with J'J + damping I, for the first `width` products of each patch and function.

    The constants move too if they are `free`. All else stays at zero.
    """

    def __init__(
        self,
        J: Jacobian,
        free: bool,
        damping: float = 0.0,
        width: int | None = None,
    ) -> None:
        self.J, self.free, self.damping = J, free and J.constants > 0, damping
        _, functions, products = J.shape
        self.kept: Any = slice(None)
        gram = J.gram
        if width is not None:
            self.kept = np.flatnonzero(np.arange(functions * products) % products < width)
            gram = _restricted(gram, self.kept)
        for ridge in RIDGES:
            try:
                self.cholesky = Cholesky(gram, J.ordering, damping, ridge, J.tick)
                break
            except LinAlgError:
                if ridge == RIDGES[-1]:
                    raise

    @cached_property
    def sensitivities(self) -> Array:
        """How the best weights, and the constants themselves, follow each constant."""
        result = -self._weights_only(self.J.border)
        result[len(result) - self.J.constants :] = np.eye(self.J.constants)
        return result

    @cached_property
    def _schur(self) -> Any:
        """The factor of what is left for the constants once the weights are eliminated."""
        left = self.J @ self.sensitivities
        weights = self.sensitivities
        matrix = left.T @ left + self.damping * weights.T @ weights
        ridge = RIDGES[0] * np.diag(self.J.border[-self.J.constants :]) + 1e-100
        return cho_factor(
            matrix + np.diag(ridge + RIDGES[0] * matrix.diagonal()), check_finite=False
        )

    def _weights_only(self, right: Array) -> Array:
        result = np.zeros_like(right, order="C")
        self.J.split(result)[0][:, self.kept] = self.cholesky.solve(
            self.J.split(right)[0][:, self.kept]
        )
        return result

    def solve(self, right: Array) -> Array:
        """Solve for a vector, or for columns of them."""
        result = self._weights_only(right)
        if self.free:
            moves = cho_solve(self._schur, self.sensitivities.T @ right, check_finite=False)
            result += self.sensitivities @ moves
        return result

    def least_squares(self, residuals: Array) -> Array:
        """Return the step that cancels as much of the residuals as it can."""
        return -self.solve(self.J.transposed_times(residuals))
