"""`eigenpairs`: extreme eigenpairs of a symmetric matrix, each the end of a flow."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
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
)
from helpers.eigen.flow import Flow
from helpers.equations.field import Field
from helpers.rules import Rule
from helpers.runtime import numerics, progress_bar

MAX_SIZE = 400


@dataclass(frozen=True)
class Eigenpairs:
    """Eigenvalues, the most extreme first, and unit eigenvectors as the columns of `vectors`.

    Attributes
    ----------
    error_estimate : float
        The largest |A v - value v|, as a share of the norm of A. It bounds the values' errors.
    restarts : int
        How often the flow came to rest on an eigenvector that was not the extreme one.
    windows : list
        The networks that followed the first flow, one for each window of time.
    """

    values: Array
    vectors: Array
    error_estimate: float
    restarts: int
    windows: list[Field]

    @property
    def end_time(self) -> float:
        """The time at which the first flow came to rest."""
        return float(self.windows[-1].edges[0][-1]) if self.windows else 0.0

    def flow(self, times: Any) -> Array:
        """Return the networks' x(t), (times, n), for the first flow from its start of length 1."""
        times = check_array("times", times).ravel()
        if times.min() < 0:
            raise ValueError(f"times must not be negative, and holds {times.min():g}.")
        states = np.tile(self.vectors[:, 0], (len(times), 1))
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
        The error allowed in each value, and in |A v - value v|, as a share of the norm of A.
    start : array, optional
        Where the first flow starts. By default at random.
    optimizer : update rule, optional
        Trains the networks in place of Levenberg-Marquardt, far more slowly.
    random_state : int, optional
    progress : bool
        Whether a long search shows a progress bar.

    Raises
    ------
    NotConverged
        If a pair cannot be confirmed, or on an interrupt. Its ``best`` has the pairs so far.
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
    sign, found = 1 if which == "largest" else -1, np.empty((n, 0))
    flows: list[Flow] = []

    def result() -> Eigenpairs:
        vectors = found * np.sign(found[abs(found).argmax(axis=0), np.arange(found.shape[1])])
        values = (vectors * (A @ vectors)).sum(axis=0)
        error = np.linalg.norm(A @ vectors - values * vectors, axis=0).max()
        windows = [replace(w, edges=(w.edges[0] / size,)) for w in flows[0].windows]
        return Eigenpairs(
            size * values, vectors, float(error), sum(f.restarts for f in flows), windows
        )

    with numerics(), progress_bar(None, "eigenpairs", progress) as bar:
        for i in range(k):
            basis = np.linalg.qr(found, mode="complete").Q[:, i:]
            # The errors of earlier vectors show in later ones, so each gets a share of `tol`.
            flow = Flow(sign * basis.T @ A @ basis, x, tol / k**0.5, optimizer, rng)
            try:
                cause = None if flow.settle(bar.update) else "The flow did not rest on the extreme."
            except KeyboardInterrupt:
                cause = "The search was interrupted."
            found, x = np.column_stack([found, basis @ flow.x]), rng.standard_normal(n - i - 1)
            flows.append(flow)
            if cause:
                raise NotConverged(
                    f"{cause} Pair {i + 1} is not confirmed to tol={tol:g}.", result()
                )
        return result()


def _symmetric(A: Any) -> tuple[Array, float]:
    """Return a checked matrix over its size, and that size: a lower bound on its 2-norm."""
    A = A if hasattr(A, "shape") else check_array("A", A)
    if max(A.shape, default=0) > MAX_SIZE:
        raise ValueError(
            f"A has shape {A.shape}, and the limit is {MAX_SIZE} rows. Use SciPy's eigsh."
        )
    A = check_symmetric("A", A.toarray() if issparse(A) else A)
    top = abs(A).max()
    size = float(top * np.linalg.norm(A / top, axis=0).max()) if top else 1.0
    return (A / size + A.T / size) / 2, size
