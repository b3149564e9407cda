"""Follow the flow over ever longer windows until it rests, and test that it rests on the top."""

from collections.abc import Callable

import numpy as np
from numpy.linalg import norm
from scipy.linalg import lapack

from helpers.checks import Array
from helpers.eigen.window import Window, size_of_terms, velocity
from helpers.equations.field import Field
from helpers.rules import Rule

GROWTH = 2.0  # of each window over the last: slow components need long times, and little detail
SHRINKAGE = 0.3  # of a window that was too long to fit
MAX_WINDOWS = 200  # tried from one start: enough for eigenvalues 40 orders of magnitude apart
MAX_RESTARTS = 3
MAX_DRIFT = 0.2  # of the length of x over one window, which the true flow keeps at 1
PATIENCE = 1000  # after this time over the allowed error, every gap that matters has had its effect
ROUNDING = 4 * np.finfo(float).eps  # of a sum, over the root of its count and its terms' size


class Tolerance:
    """The errors allowed in an eigenpair of `A`: `tol` times its value, plus rounding.

    Rounding is judged entry by entry, not by the norm. So diag(1e13, 1) owes every digit of its
    small eigenvalue, while a graph's Laplacian owes its zero only to the rounding of its degrees.
    No sum counts as smaller than `floor`, or a row of zeros would allow no error at all.
    """

    def __init__(self, A: Array, tol: float, floor: float) -> None:
        self.A, self.tol, self.floor = A, tol, floor
        self.rounding = ROUNDING * np.sqrt(len(A))

    def of_value(self, x: Array) -> float:
        """Return the error allowed in the Rayleigh quotient of a unit vector."""
        terms = abs(x) @ abs(self.A) @ abs(x)
        return self.tol * abs(x @ self.A @ x) + self.rounding * (terms + self.floor)

    def is_eigenvector(self, x: Array) -> bool:
        """Return whether A x - value x is within the tolerance."""
        value = x @ self.A @ x
        terms = size_of_terms(self.A, x)
        # A residual r moves another eigenvalue by r^2 / value, so this much moves none.
        harmless = self.floor + np.sqrt(abs(value) * self.floor)
        allowed = self.tol * abs(value) + self.rounding * (terms + harmless)
        return bool(norm((self.A @ x - value * x) / allowed) <= 1)

    def is_top(self, x: Array) -> bool:
        """Return whether no eigenvalue exceeds that of x. None exceeds s if sI - A is positive."""
        bounds = x @ self.A @ x + self.of_value(x) + self.rounding * abs(self.A.diagonal())
        return is_positive_definite(np.diag(bounds) - self.A)


class Flow:
    """The flow for the largest eigenvalue of `A`, whose norm is at most about 1.

    `x` is its state, and `windows` holds the networks that led there from the first start.
    """

    def __init__(
        self, A: Array, x: Array, tolerance: Tolerance, rule: Rule | None, rng: np.random.Generator
    ) -> None:
        self.A, self.tolerance, self.rule, self.rng = A, tolerance, rule, rng
        self.x = self.start = _unit(x)
        self.windows: list[Field] = []
        self.restarts = 0

    def settle(self, tick: Callable[[], object]) -> bool:
        """Follow the flow until it rests on the top eigenvector, and return whether it did."""
        while self._follow(tick):
            if self.tolerance.is_top(self.x):
                return True
            if self.restarts == MAX_RESTARTS:
                break
            self.x = _unit(self.rng.standard_normal(len(self.x)))
            self.restarts += 1
        return False

    def _follow(self, tick: Callable[[], object]) -> bool:
        """Fit one window after another, and return whether the flow came to rest."""
        spread = norm(self.A - self.A.diagonal().mean() * np.eye(len(self.A)), 1)
        shortest = 1 / spread  # a time in which no component can change much
        now, length = 0.0, shortest
        for _ in range(MAX_WINDOWS):
            if self._is_at_rest():
                return True
            if now * self.tolerance.of_value(self.x) > PATIENCE:
                break
            window = Window(self.A, self.x, now, now + length, self.rng)
            state = window.fit_all_layers(self.rule) if self.rule else window.fit_output_layer()
            tick()
            if self._is_plausible(state) or (length <= shortest and np.isfinite(norm(state))):
                if not self.restarts:
                    self.windows.append(window.field())
                self.x = _unit(state)
                now, length = now + length, GROWTH * length
            else:
                length *= SHRINKAGE
        return False

    def _is_at_rest(self) -> bool:
        """A rule's residual stalls at a share of the norm, so it stops once its value is right."""
        x, tolerance = self.x, self.tolerance
        if self.rule and norm(velocity(self.A, x[None])) <= tolerance.tol and tolerance.is_top(x):
            return True
        return tolerance.is_eigenvector(x)

    def _is_plausible(self, state: Array) -> bool:
        """The true flow keeps its length and never lowers the Rayleigh quotient."""
        length = norm(state)
        fall = self.x @ self.A @ self.x - state @ self.A @ state / length**2
        return bool(abs(length - 1) < MAX_DRIFT and fall < self.tolerance.of_value(self.x))


def smallest_row(A: Array) -> float:
    """Return the least size of a row that is not zero: its diagonal entry, or else its largest."""
    sizes = np.where(A.diagonal() != 0, abs(A.diagonal()), abs(A).max(axis=1))
    return float(sizes[sizes > 0].min(initial=1.0))


def is_positive_definite(A: Array) -> bool:
    """Return whether a symmetric matrix has a Cholesky factor, which takes no eigensolver."""
    return lapack.dpotrf(A)[1] == 0


def _unit(x: Array) -> Array:
    x = x / abs(x).max()  # so that its square neither overflows nor vanishes
    return x / norm(x)
