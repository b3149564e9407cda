"""`eigenpairs`: extreme eigenpairs of a symmetric matrix, each the end of a flow."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.linalg import norm
from scipy.sparse import issparse

from helpers.checks import (
    Array,
    NotConverged,
    check_array,
    check_choice,
    check_count,
    check_number,
    check_optimizer,
    check_seed,
    check_symmetric,
    interrupted,
)
from helpers.eigen.flow import Flow, Tolerance, is_positive_definite, smallest_row
from helpers.equations.field import Field
from helpers.rules import Rule
from helpers.runtime import numerics, step_counter

MAX_SIZE = 400


@dataclass(frozen=True)
class Eigenpairs:
    """Eigenvalues, the most extreme first, and unit eigenvectors as the columns of `vectors`.

    Attributes
    ----------
    error_estimate : float
        The largest |A v - value v|, as a share of the norm of A.
    restarts : int
        How often the flow came to rest on an eigenvector that was not the extreme one.
    windows : list
        The networks that followed the first flow, one for each window of time.
    start : array
        The unit vector at which the first flow started. Release 0.1.0 did not store it.
    """

    values: Array
    vectors: Array
    error_estimate: float
    restarts: int
    windows: list[Field]
    start: Array | None = None

    @property
    def end_time(self) -> float:
        """The time at which the first flow came to rest."""
        return float(self.windows[-1].edges[0][-1]) if self.windows else 0.0

    def flow(self, times: Any) -> Array:
        """Return the networks' x(t), (times, n), for the first flow from its start of length 1."""
        times = check_array("times", times).ravel()
        if times.min() < 0:
            raise ValueError(f"times must not be negative, and holds {times.min():g}.")
        start = self.vectors[:, 0] if self.start is None else self.start
        states = np.tile(start, (len(times), 1))
        for field in self.windows:
            later = times >= field.edges[0][0]
            states[later] = field.values(np.minimum(times[later, None], field.edges[0][-1]))
        return states

    def __repr__(self) -> str:
        return f"Eigenpairs(values={self.values}, error_estimate={self.error_estimate:.0e})"


def eigenpairs(
    A: Any,
    k: int = 1,
    which: str = "largest",
    *,
    tol: float = 1e-12,
    start: Any = None,
    optimizer: Rule | None = None,
    random_state: Any = None,
    progress: bool = True,
) -> Eigenpairs:
    """Find the `k` largest or smallest eigenpairs of a real symmetric matrix.

    Parameters
    ----------
    A : array, DataFrame or sparse matrix
        At most 400 x 400.
    k : int
        How many pairs. Each further flow runs at right angles to the vectors already found.
    which : {"largest", "smallest"}
    tol : float
        The error allowed in each value, and in |A v - value v|, as a share of that value. The
        rounding of A's entries is allowed besides, which is all that a value of zero gets.
    start : array, optional
        Where the first flow starts. By default at random.
    optimizer : update rule, optional
        Trains the networks in place of Levenberg-Marquardt, far more slowly. Then `tol` bounds
        |A v - value v| only as a share of the norm of A.
    random_state : int, optional
    progress : bool
        Whether a long search shows a progress bar.

    Raises
    ------
    NotConverged
        If a pair cannot be confirmed. Its ``best`` has the pairs so far.
    KeyboardInterrupt
        On Ctrl-C, with the same ``best``.
    """
    A, size = _symmetric(A)
    n, rng = len(A), np.random.default_rng(check_seed(random_state))
    check_count("k", k, high=n)
    check_choice("which", which, ("largest", "smallest"))
    check_number("tol", tol, low=1e-14, high=1, strict=False)
    check_optimizer(optimizer, Rule | None)
    x = rng.standard_normal(n) if start is None else check_array("start", start)
    if x.shape != (n,) or not x.any():
        raise ValueError(f"start must be a vector of {n} numbers that are not all zero.")
    sign = 1 if which == "largest" else -1
    search = Search(sign * A, x, optimizer, rng)

    with numerics(), step_counter("eigenpairs", progress) as count:
        try:
            # The errors of earlier vectors show in later pairs, so each gets a share of `tol`.
            if not search.run(k, tol / k**0.5, count):
                cause = f"The flow for pair {len(search.vectors.T)} did not rest on the extreme"
            elif search.has_small_residuals(tol) and search.has_lower_bounds(tol):
                return search.result(sign, size)
            else:  # then every vector must be right to rounding, which only LM can reach
                cause = "The errors of the first vectors hide a later, much smaller value"
                again = Search(sign * A, x, None, rng)
                if not optimizer and again.run(k, 0.0, count) and again.has_lower_bounds(tol):
                    return again.result(sign, size)
        except KeyboardInterrupt:
            raise interrupted(search.result(sign, size) if search.vectors.size else None) from None
        raise NotConverged(f"{cause}, so tol={tol:g} is not confirmed.", search.result(sign, size))


class Search:
    """Flows for the largest eigenvalues of `A`, each at right angles to the ends of those before.

    `vectors` has a column for each flow so far, and `first` is the flow that began at `start`.
    """

    def __init__(
        self, A: Array, start: Array, optimizer: Rule | None, rng: np.random.Generator
    ) -> None:
        self.A, self.start, self.optimizer, self.rng = A, start, optimizer, rng
        self.vectors = np.empty((len(A), 0))
        self.restarts = 0
        self.floor = smallest_row(A)

    def run(self, k: int, tol: float, tick: Callable[[], object]) -> bool:
        """Run `k` flows, and return whether each came to rest on its top eigenvector."""
        basis, x = np.eye(len(self.A)), self.start  # the basis spans the directions that are left
        for i in range(k):
            left = basis.T @ self.A @ basis
            left = (left + left.T) / 2
            flow = Flow(left, x, Tolerance(left, tol, self.floor), self.optimizer, self.rng)
            if i == 0:
                self.first = flow
            try:
                if not flow.settle(tick):
                    return False
            finally:  # a flow that fails or is stopped still leaves its last state
                self.vectors = np.column_stack([self.vectors, basis @ flow.x])
                self.restarts += flow.restarts
            basis = basis @ _at_right_angles(flow.x)
            x = self.rng.standard_normal(len(x) - 1)
        return True

    def has_small_residuals(self, tol: float) -> bool:
        """Return whether each A v - value v meets `tol` in all directions, not only those left."""
        V, whole = self.vectors, norm(self.A, 1)
        values = np.vecdot(V.T, V.T @ self.A)
        sizes = whole if self.optimizer else abs(values)  # see `Flow._is_at_rest`
        rounding = Tolerance(self.A, tol, self.floor).rounding * whole
        return all(norm(self.A @ V - values * V, axis=0) <= tol * sizes + rounding)

    def has_lower_bounds(self, tol: float) -> bool:
        """Return whether no eigenvalue lies below its value. The flows showed that none is above.

        The j-th eigenvalue is at least s if V'AV - sI is positive definite for the first j vectors
        V (Courant and Fischer).
        """
        V, tolerance = self.vectors, Tolerance(self.A, tol, self.floor)
        projected = V.T @ self.A @ V
        values = projected.diagonal()
        allowed = np.array([tolerance.of_value(v) for v in V.T])
        return all(
            is_positive_definite((projected + np.diag(allowed - value))[:j, :j])
            for j, value in enumerate(values, start=1)
        )

    def result(self, sign: int, size: float) -> Eigenpairs:
        """Return the pairs so far, for the matrix ``sign * size * A``."""
        V = self.vectors
        V = V * np.sign(V[abs(V).argmax(axis=0), np.arange(V.shape[1])])
        values = np.vecdot(V.T, V.T @ self.A)
        error = float(norm(self.A @ V - values * V, axis=0).max())
        windows = [replace(w, edges=(w.edges[0] / size,)) for w in self.first.windows]
        return Eigenpairs(sign * size * values, V, error, self.restarts, windows, self.first.start)


def _at_right_angles(x: Array) -> Array:
    """Return orthonormal columns at right angles to the unit vector x, by Householder's reflection.

    It swaps x with the nearest axis. The other axes then move least, and a graded matrix does not
    get its large entries mixed into its small ones.
    """
    axis = abs(x).argmax()
    u = x.copy()
    u[axis] += np.sign(x[axis])
    reflection = np.eye(len(x)) - 2 * np.outer(u, u) / (u @ u)
    return np.delete(reflection, axis, axis=1)


def _symmetric(A: Any) -> tuple[Array, float]:
    """Return a checked matrix over its size, and that size: a lower bound on its 2-norm."""
    A = A if hasattr(A, "shape") else check_array("A", A)
    if max(A.shape, default=0) > MAX_SIZE:
        raise ValueError(
            f"A has shape {A.shape}, and the limit is {MAX_SIZE} rows. Use SciPy's eigsh."
        )
    A = check_symmetric("A", A.toarray() if issparse(A) else A)
    top = abs(A).max()
    size = float(top * norm(A / top, axis=0).max()) if top else 1.0
    return (A / size + A.T / size) / 2, size
