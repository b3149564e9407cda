"""Levenberg-Marquardt, the one optimizer behind the race, the equations and the eigenvalue flow."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, blas, lapack

from helpers.checks import Array, check_choice, check_count, check_number
from helpers.rules import Optimizer

MAX_PARAMETERS = 5000  # J'J and its factor then take 400 MB
MAX_ENTRIES = MAX_PARAMETERS**2  # the largest Jacobian that is held whole
Solver = Callable[[Array, Array], Array]  # (r, p) -> -(J'J + D)^-1 (J'r + p)


class Blocks(NamedTuple):
    """A Jacobian too tall to hold: ``rows()`` yields its blocks of rows, anew at each call."""

    rows: Callable[[], Iterable[Array]]

    def __matmul__(self, vector: Array) -> Array:
        return np.concatenate([block @ vector for block in self.rows()])

    def pull(self, vector: Array) -> Array:
        """Return J' vector."""
        total: Any = 0.0
        for block in self.rows():
            total, vector = total + vector[: len(block)] @ block, vector[len(block) :]
        return total


class Problem(NamedTuple):
    """The cost |residual(x)|^2 + sum(penalty * x^2).

    `rescale` damps each parameter by its column of J (Marquardt), so that units do not matter.
    `precise` solves by QR, which is three times slower but does not square the condition number.
    """

    residual: Callable[[Array], Array]
    jacobian: Callable[[Array], Array | Blocks]
    penalty: Array | float = 0.0
    rescale: bool = False
    precise: bool = False


class Step(NamedTuple):
    """An accepted step: the new point, its cost, and the damping to go on with."""

    x: Array
    cost: float
    damping: float


@dataclass
class LevenbergMarquardt(Optimizer):
    """Levenberg-Marquardt: a step of -(J'J + damping I)^-1 J'r, taken only if the cost falls.

    Parameters
    ----------
    damping : float
        The damping at the start.
    decrease, increase : float
        Its factors after an accepted and a rejected step. Paper B has 0.1 and 10.
    geodesic : bool
        Whether to bend each step along the residuals' curvature (Transtrum and Sethna, 2012).
    corrections : int
        The most times that a step is corrected from where it landed, with the same Jacobian. That
        follows a curved valley much further, and pays where J'J costs far more than the residuals.
    """

    damping: float = 1e-3
    decrease: float = 0.3
    increase: float = 3.0
    geodesic: bool = True
    corrections: int = 0

    def __post_init__(self) -> None:
        check_number("damping", self.damping)
        check_number("decrease", self.decrease, high=1)
        check_number("increase", self.increase, low=1)
        check_choice("geodesic", self.geodesic, (False, True))
        check_count("corrections", self.corrections, low=0)

    def steps(self, problem: Problem, x: Array, damping: float | None = None) -> Iterator[Step]:
        """Yield accepted steps from `x` until none lowers the cost."""
        damping = damping or self.damping
        residual, penalty, zero = problem.residual, problem.penalty, np.zeros_like(x)

        def visit(x: Array) -> tuple[Array, Array, float]:
            r = residual(x)
            return x, r, r @ r + x @ (penalty * x)

        (x, r, cost), scale = visit(x), zero
        while 0 < cost < np.inf:
            J: Any = problem.jacobian(x)
            scale = np.maximum(scale, (J * J).sum(axis=0)) if problem.rescale else zero
            metric = np.where(scale > 0, scale, 1.0)
            factorise = _qr(J) if problem.precise else _cholesky(J)
            while True:
                if damping > 1e100:
                    return
                try:
                    solve = factorise(penalty + damping * metric)
                except LinAlgError:
                    damping *= max(self.increase, 10)
                    continue
                step = velocity = solve(r, penalty * x)
                change, trusted = J @ velocity, True
                if self.geodesic:
                    curvature = 20 * (10 * (residual(x + 0.1 * velocity) - r) - change)
                    bend = solve(curvature, zero) / 2
                    # A curve fit can lose a parameter on a plateau, so it takes smaller bends.
                    limit = (1 / 16 if problem.rescale else 1) * metric @ velocity**2
                    step, trusted = velocity + bend, metric @ bend**2 <= limit
                if trusted:
                    new_x, new_r, new_cost = visit(x + step)
                    for _ in range(self.corrections):
                        pull, before = penalty * new_x + damping * metric * (new_x - x), new_cost
                        if (found := visit(new_x + solve(new_r, pull)))[2] < before:
                            new_x, new_r, new_cost = found
                        if not new_cost < 0.9 * before:
                            break
                    if new_cost < cost:
                        break
                promised = -(r @ change + x @ (penalty * velocity))
                if promised <= 1e-15 * cost or np.array_equal(x + velocity, x):
                    return
                damping *= self.increase
            x, r, cost = new_x, new_r, new_cost
            damping = max(damping * self.decrease, 1e-30)
            yield Step(x, float(cost), damping)


def check_size(rows: int, parameters: int) -> None:
    """Refuse a problem whose linear system would not fit in memory."""
    if parameters > MAX_PARAMETERS and rows * parameters > MAX_ENTRIES:
        raise ValueError(
            f"Levenberg-Marquardt does not fit in memory with {parameters:,} parameters and "
            f"{rows:,} residuals: the limit is {MAX_PARAMETERS:,} parameters, or {MAX_ENTRIES:,} "
            "for their product. Use fewer parameters, or Adam."
        )


def _cholesky(J: Array | Blocks) -> Callable[[Array], Solver]:
    """Solve with J'J, or with JJ' where that is smaller. NumPy forms both by ``syrk``."""
    if isinstance(J, np.ndarray) and len(J) < J.shape[1]:
        return partial(_dual, J, J @ J.T)
    blocks = J if isinstance(J, Blocks) else Blocks(lambda: [J])
    gram = reduce(iadd, (block.T @ block for block in blocks.rows()))

    def factorise(diagonal: Array) -> Solver:
        invert = _inverse(np.array(gram), diagonal)
        return lambda r, p: -invert(blocks.pull(r) + p)

    return factorise


def _dual(J: Array, gram: Array, diagonal: Array) -> Solver:
    """Form J D^-1 J' from JJ', to which only the columns with a smaller penalty add anything."""
    top = diagonal.max()
    extra = J[:, diagonal < top] * np.sqrt(1 / diagonal[diagonal < top] - 1 / top)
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


def damped_qr(J: Array, diagonal: Array) -> tuple[Array, Array, Array]:
    """Return R, where R'R = J'J + diag(diagonal), and LAPACK's two arrays for its Q."""
    top = np.diag(np.sqrt(diagonal)).T
    return lapack.dtpqrt(0, min(32, len(top)), top, J, overwrite_a=True)[:3]


def _qr(J: Array) -> Callable[[Array], Solver]:
    def factorise(diagonal: Array) -> Solver:
        R, V, T = damped_qr(J, diagonal)

        def solve(r: Array, p: Array) -> Array:
            top = lapack.dtpmqrt(0, V, T, (p / np.sqrt(diagonal))[:, None], r[:, None], trans="T")
            return -blas.dtrsv(R, top[0][:, 0])

        return solve

    return factorise
