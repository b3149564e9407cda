"""A sparse Cholesky factor by the multifrontal method (Duff and Reid, 1983).

Each front is a dense matrix. It gathers its share of the entries and what its children left over,
and LAPACK eliminates its own unknowns. Of a symmetric matrix, only the lower triangle is used.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, blas, lapack

from helpers.checks import Array
from helpers.equations.weights.ordering import Ordering, Run


class Coupling(NamedTuple):
    """The `block` between a patch's weights and an `other` variable, from its `offset` on."""

    patch: int
    other: int
    offset: int
    block: Array


class Gram(NamedTuple):
    """A symmetric matrix: each patch's `own` block, the `couplings`, and the identity for links."""

    own: Array
    couplings: list[Coupling]


class Cholesky:
    """The factor of `gram`, with `damping` and a share `ridge` of the diagonal added for weights.

    `tick` is called for each front, and may raise to stop a factorisation that takes too long.
    """

    def __init__(
        self, gram: Gram, ordering: Ordering, damping: float, ridge: float, tick: Callable[[], None]
    ) -> None:
        self.plan = ordering.plan(gram.own.shape[1])
        diagonal = gram.own.diagonal(axis1=1, axis2=2)
        least, most = diagonal.min(axis=1, keepdims=True), diagonal.max(axis=1, keepdims=True)
        added = np.ones(self.plan.unknowns)
        added[self.plan.places] = ridge * (diagonal + least + ridge * most) + damping + 1e-100

        self.columns = []  # for each front: its triangle, transposed, and the rows below that
        left_over: dict[int, Array] = {}
        for number, panel in enumerate(self._panels(gram, ordering)):
            tick()
            step, width = self.plan.steps[number], panel.shape[1]
            rest = np.zeros((len(step.others), len(step.others)))
            for child, runs in step.runs.items():
                _extend_add(panel, rest, left_over.pop(child), runs)
            panel.reshape(-1)[: width**2 : width + 1] += added[step.own]
            triangle, below = panel[:width].T, panel[width:]
            if lapack.dpotrf(triangle, clean=False, overwrite_a=True)[1]:
                raise LinAlgError("The matrix is not positive definite.")
            if len(below):
                blas.dtrsm(1.0, triangle, below.T, trans_a=True, overwrite_b=True)
                blas.dsyrk(-1.0, below.T, 1.0, rest.T, trans=True, overwrite_c=True)
            left_over[number] = rest
            self.columns.append((triangle, below))

    def _panels(self, gram: Gram, ordering: Ordering) -> list[Array]:
        """Return the columns of each front's own unknowns, with the matrix's entries in them."""
        steps, size = self.plan.steps, gram.own.shape[1]
        widths = np.array([step.own.stop - step.own.start for step in steps])
        counts = widths * (widths + [len(step.others) for step in steps])
        parts = np.split(np.zeros(counts.sum()), counts.cumsum()[:-1])
        panels = [part.reshape(-1, width) for part, width in zip(parts, widths, strict=True)]
        for patch, block in enumerate(gram.own):
            front = ordering.front_of[patch]
            start = steps[front].starts[patch]
            panels[front][start : start + size, start : start + size] = block
        for patch, other, offset, block in gram.couplings:
            front = min(ordering.front_of[patch], ordering.front_of[other])
            row, column = steps[front].starts[patch], steps[front].starts[other] + offset
            if row < column:
                row, column, block = column, row, block.T
            panels[front][row : row + len(block), column : column + block.shape[1]] += block
        return panels

    def solve(self, right: Array) -> Array:
        """Solve for right sides of shape (patches, weights, count)."""
        x: Array = np.zeros((self.plan.unknowns, right.shape[2]))
        x[self.plan.places] = right
        x = x[:, 0] if right.shape[2] == 1 else x
        fronts = [
            (x[step.own], step.others, *column)
            for step, column in zip(self.plan.steps, self.columns, strict=True)
        ]
        for own, others, triangle, below in fronts:
            _substitute(triangle, own, forward=True)
            x[others] -= below.dot(own)
        for own, others, triangle, below in reversed(fronts):
            own -= below.T.dot(x[others])
            _substitute(triangle, own, forward=False)
        return x[self.plan.places].reshape(right.shape)


def _extend_add(panel: Array, rest: Array, child: Array, runs: list[Run]) -> None:
    """Add what a child left over to a front, which is its own columns and then the `rest`."""
    width = panel.shape[1]
    for number, columns in enumerate(runs):
        for rows in runs[number:]:
            if columns.target.start < width:
                target = panel[rows.target, columns.target]
            else:
                target = rest[_shifted(rows.target, width), _shifted(columns.target, width)]
            target += child[rows.source, columns.source]


def _shifted(span: slice, width: int) -> slice:
    return slice(span.start - width, span.stop - width)


def _substitute(triangle: Array, x: Array, forward: bool) -> None:
    """Overwrite x with L^-1 x going forward, or with L'^-1 x going back. `triangle` is L'."""
    if x.ndim == 1:
        blas.dtrsv(triangle, x, trans=forward, overwrite_x=True)
    else:
        blas.dtrsm(1.0, triangle, x.T, side=1, trans_a=not forward, overwrite_b=True)
