"""Linear algebra for a Jacobian whose rows each touch only one patch, or a few.

J'J then has a block for each patch and each pair of neighbours, and a Cholesky factor that keeps
to blocks. The unknown constants touch every patch, so they are eliminated last.
"""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, blas, cho_factor, cho_solve, lapack

from helpers.checks import Array

RIDGES = (2e-15, 1e-13, 1e-11)  # shares of the diagonal that are added, to survive rounding
LONG_PRODUCT = 3e10  # multiplications that take about a second
Blocks = dict[tuple[int, int], Array]


class Rows(NamedTuple):
    """Groups of rows of J, transposed.

    Each of `matrices`, (groups, weights of a patch, rows), belongs to the patches of the same
    position in `patches`. `border` holds the derivatives by the constants, if there are any.
    """

    patches: list[Array]
    matrices: list[Array]
    border: Array | None
    shape: tuple[int, int]  # groups, and rows in each


class Ordering:
    """An order in which to eliminate the patches, and the blocks that fill in.

    It takes the patch with the fewest neighbours first. Patches are renumbered in that order, and
    ``below[k]`` lists the blocks of the factor's column k, beginning with k.
    """

    def __init__(self, count: int, pairs: Any) -> None:
        neighbours: list[set[int]] = [set() for _ in range(count)]
        for i, j in pairs:
            if i != j:
                neighbours[i].add(j)
                neighbours[j].add(i)
        queue = sorted((len(around), i) for i, around in enumerate(neighbours))
        self.rank: dict[int, int] = {}
        while queue:
            size, i = heapq.heappop(queue)
            if i not in self.rank and size == len(neighbours[i]):
                self.rank[i] = len(self.rank)
                for j in neighbours[i]:
                    neighbours[j] = (neighbours[j] | neighbours[i]) - {i, j}
                    heapq.heappush(queue, (len(neighbours[j]), j))
        self.order = np.array(list(self.rank))
        self.below = [sorted(self.rank[j] for j in neighbours[i] | {i}) for i in self.rank]
        self.position = [{row: n for n, row in enumerate(rows)} for rows in self.below]
        self.others = [_index(rows[1:]) for rows in self.below]
        self.blocks = sum(map(len, self.below))

    @cached_property
    def targets(self) -> list[list[Any]]:
        """For each block of each column, where its products go in a later column."""
        return [
            [_index([self.position[j][i] for i in rows[n:]]) for n, j in enumerate(rows) if n]
            for rows in self.below
        ]


def _index(rows: list[int]) -> Any:
    """Return a slice where that will do, since it copies nothing."""
    if rows and rows[-1] - rows[0] == len(rows) - 1:
        return slice(rows[0], rows[-1] + 1)
    return np.array(rows, int)


class Cholesky:
    """The factor of a symmetric matrix of `blocks`, plus `damping` times the identity.

    `tick` is called for each column, and may raise to stop a factorisation that takes too long.
    """

    def __init__(
        self,
        blocks: Blocks,
        ordering: Ordering,
        damping: float,
        ridge: float,
        tick: Callable[[], None],
    ) -> None:
        self.ordering, size = ordering, len(blocks[0, 0])
        self.columns = [np.zeros((len(rows), size, size)) for rows in ordering.below]
        for (i, j), block in blocks.items():
            i, j = ordering.rank[i], ordering.rank[j]
            self.columns[min(i, j)][ordering.position[min(i, j)][max(i, j)]] = (
                block if i >= j else block.T
            )
        for column in self.columns:
            diagonal = column[0].reshape(-1)[:: size + 1]
            diagonal += (
                ridge * (diagonal + diagonal.min() + ridge * diagonal.max()) + damping + 1e-100
            )
        for column, rows, targets in zip(
            self.columns, ordering.below, ordering.targets, strict=True
        ):
            tick()
            if lapack.dpotrf(column[0].T, clean=False, overwrite_a=True)[1]:
                raise LinAlgError("The matrix is not positive definite.")
            if targets:
                rest = column[1:].reshape(-1, size)
                blas.dtrsm(1.0, column[0].T, rest.T, trans_a=True, overwrite_b=True)
            for n, (j, target) in enumerate(zip(rows[1:], targets, strict=True), start=1):
                self._subtract(self.columns[j], target, column[n:].reshape(-1, size), column[n])

    @staticmethod
    def _subtract(column: Array, target: Any, left: Array, right: Array) -> None:
        """Subtract left @ right' from some blocks of a column."""
        if isinstance(target, slice):
            out = column[target].reshape(left.shape).T
            blas.dgemm(-1.0, right.T, left.T, 1.0, out, trans_a=True, overwrite_c=True)
        else:
            column[target] -= (left @ right.T).reshape(-1, *right.shape)

    def solve(self, right: Array) -> Array:
        """Solve for right sides of shape (patches, weights, count)."""
        x, size = np.ascontiguousarray(right[self.ordering.order]), right.shape[1]
        steps = list(zip(x, self.columns, self.ordering.others, strict=True))
        for own, column, others in steps:
            _triangular(column[0], own, forward=True)
            if len(column) > 1:
                x[others] -= (column[1:].reshape(-1, size) @ own).reshape(-1, *own.shape)
        for own, column, others in reversed(steps):
            if len(column) > 1:
                own -= column[1:].reshape(-1, size).T @ x[others].reshape(-1, own.shape[1])
            _triangular(column[0], own, forward=False)
        return x[np.argsort(self.ordering.order)]


def _triangular(lower: Array, x: Array, forward: bool) -> None:
    """Overwrite x with L^-1 x going forward, or with L'^-1 x going back."""
    if x.shape[1] == 1:
        blas.dtrsv(lower.T, x[:, 0], trans=forward, overwrite_x=True)
    else:
        blas.dtrsm(1.0, lower.T, x.T, side=1, trans_a=not forward, overwrite_b=True)


@dataclass
class Jacobian:
    """The derivatives of residuals by weights of this `shape`, and then by some constants."""

    rows: list[Rows]
    shape: tuple[int, int, int]  # patches, functions, products
    constants: int
    ordering: Ordering
    tick: Callable[[], None]

    def split(self, vector: Array) -> tuple[Array, Array]:
        """Return a vector, or columns of them, as (patches, weights, count) and the constants."""
        columns, size = vector.reshape(len(vector), -1), len(vector) - self.constants
        return columns[:size].reshape(self.shape[0], -1, columns.shape[1]), columns[size:]

    def __matmul__(self, vector: Array) -> Array:
        weights, constants = self.split(vector)
        products = []
        for rows in self.rows:
            total = np.zeros((*rows.shape, weights.shape[2]))
            for patch, matrix in zip(rows.patches, rows.matrices, strict=True):
                total += matrix.mT @ weights[patch]
            if rows.border is not None:
                total += rows.border.mT @ constants
            products.append(total.reshape(-1, *vector.shape[1:]))
        return np.concatenate(products)

    def transposed_times(self, residuals: Array) -> Array:
        """Return J' times a vector, or times columns of them."""
        result = np.zeros((np.prod(self.shape) + self.constants, *residuals.shape[1:]))
        weights, constants = self.split(result)
        for rows in self.rows:
            count = rows.shape[0] * rows.shape[1]
            own, residuals = residuals[:count].reshape(*rows.shape, -1), residuals[count:]
            for patch, matrix in zip(rows.patches, rows.matrices, strict=True):
                np.add.at(weights, patch, matrix @ own)
            if rows.border is not None:
                constants += (rows.border @ own).sum(axis=0)
        return result

    @cached_property
    def gram(self) -> Blocks:
        """The blocks of J'J among the weights. Of two mirrored blocks only one is kept."""
        size = self.shape[1] * self.shape[2]
        blocks = {(i, i): np.zeros((size, size)) for i in range(self.shape[0])}
        for rows in self.rows:
            for a, b in combinations_with_replacement(range(len(rows.patches)), 2):
                pairs = zip(rows.patches[a].tolist(), rows.patches[b].tolist(), strict=True)
                for (i, j), left, right in zip(
                    pairs, rows.matrices[a], rows.matrices[b], strict=True
                ):
                    block = self._product(left, right) if i >= j else self._product(right, left)
                    if a != b and i == j:
                        block = block + block.T
                    key = max(i, j), min(i, j)
                    if key in blocks:
                        blocks[key] += block
                    else:
                        blocks[key] = block
        return blocks

    def _product(self, left: Array, right: Array) -> Array:
        """Return left @ right', in parts that are short enough for the clock to be watched."""
        self.tick()
        if left.size * len(right) < LONG_PRODUCT or left.shape[1] < len(left) / 8:
            return left @ right.T
        half = left.shape[1] // 2
        result = self._product(left[:, :half], right[:, :half])
        result += self._product(left[:, half:], right[:, half:])
        return result

    @cached_property
    def border(self) -> Array:
        """The columns of J'J that belong to the constants."""
        none = [np.zeros((r.shape[0], self.constants, r.shape[1])) for r in self.rows]
        parts = [z if r.border is None else r.border for r, z in zip(self.rows, none, strict=True)]
        return self.transposed_times(np.vstack([p.mT.reshape(-1, self.constants) for p in parts]))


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
        blocks = J.gram
        if width is not None:
            self.kept = np.flatnonzero(np.arange(functions * products) % products < width)
            shape, size = (functions, products) * 2, len(self.kept)
            blocks = {
                pair: block.reshape(shape)[:, :width, :, :width].reshape(size, size)
                for pair, block in blocks.items()
            }
        for ridge in RIDGES:
            try:
                self.cholesky = Cholesky(blocks, J.ordering, damping, ridge, J.tick)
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
