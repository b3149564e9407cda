"""The linear algebra of a Levenberg-Marquardt step.

A solver works in three stages, so that each is repeated only when its own input changes::

    factorise = solver(J)        # once for each Jacobian
    solve = factorise(diagonal)  # once for each damping; may raise LinAlgError
    step = solve(r, p)           # -(J'J + diag(diagonal))^-1 (J'r + p)
"""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, blas, lapack

from helpers.checks import Array

Solve = Callable[[Array, Array], Array]
Factorise = Callable[[Array], Solve]
Solver = Callable[[Any], Factorise]

QR_BLOCK = 32  # columns that LAPACK reflects together: its own default for QR


class Blocks(NamedTuple):
    """A Jacobian too tall to hold: ``rows()`` yields its blocks of rows, anew at each call."""

    rows: Callable[[], Iterable[Array]]

    def __matmul__(self, vector: Array) -> Array:
        return np.concatenate([block @ vector for block in self.rows()])

    def transposed_times(self, vector: Array) -> Array:
        """Return J' vector."""
        total: Any = 0.0
        for block in self.rows():
            total = total + vector[: len(block)] @ block
            vector = vector[len(block) :]
        return total


def cholesky(J: Array | Blocks) -> Factorise:
    """Solve by a Cholesky factor of J'J, or of JJ' where that is smaller."""
    if isinstance(J, np.ndarray) and len(J) < J.shape[1]:
        return partial(_factorise_wide, J, J @ J.T)
    blocks = J if isinstance(J, Blocks) else Blocks(lambda: [J])
    gram = reduce(iadd, (block.T @ block for block in blocks.rows()))

    def factorise(diagonal: Array) -> Solve:
        invert = _inverse(np.array(gram), diagonal)
        return lambda r, p: -invert(blocks.transposed_times(r) + p)

    return factorise


def _factorise_wide(J: Array, gram: Array, diagonal: Array) -> Solve:
    """Solve with the small matrix J D^-1 J' + I, by Woodbury's identity. `gram` is JJ'.

    Most of D is one number, so only the columns with a smaller one add anything to JJ'.
    """
    top = diagonal.max()
    smaller = diagonal < top
    extra = J[:, smaller] * np.sqrt(1 / diagonal[smaller] - 1 / top)
    invert = _inverse(gram / top + extra @ extra.T, 1.0)

    def solve(r: Array, p: Array) -> Array:
        return -(p + invert(r - J @ (p / diagonal)) @ J) / diagonal

    return solve


def _inverse(matrix: Array, diagonal: Array | float) -> Callable[[Array], Array]:
    """Factor a matrix plus a diagonal in place, and return what applies its inverse."""
    matrix.flat[:: len(matrix) + 1] += diagonal
    L, failed = lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
    if failed:
        raise LinAlgError("The matrix is not positive definite.")
    return lambda b: blas.dtrsv(L, blas.dtrsv(L, b, lower=True), lower=True, trans=True)


def qr(J: Array) -> Factorise:
    """Solve by QR, which is three times slower but does not square the condition number."""

    def factorise(diagonal: Array) -> Solve:
        R, V, T = damped_qr(J, diagonal)

        def solve(r: Array, p: Array) -> Array:
            top = lapack.dtpmqrt(0, V, T, (p / np.sqrt(diagonal))[:, None], r[:, None], trans="T")
            return -blas.dtrsv(R, top[0][:, 0])

        return solve

    return factorise


def damped_qr(J: Array, diagonal: Array) -> tuple[Array, Array, Array]:
    """Return R, where R'R = J'J + diag(diagonal), and LAPACK's two arrays for its Q."""
    top = np.diag(np.sqrt(diagonal)).T
    return lapack.dtpqrt(0, min(QR_BLOCK, len(top)), top, J, overwrite_a=True)[:3]
