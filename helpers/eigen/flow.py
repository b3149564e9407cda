"""The flow of Yi, Fu and Tang (2004), followed by small networks over ever longer windows.

x' = (x'x) A x - (x'A x) x keeps the length of x, and ends in the top eigenspace that its start
touches.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.linalg import lapack

from helpers.checks import Array
from helpers.equations.collocation import Collocation
from helpers.equations.field import Field, blank
from helpers.equations.residuals import Residual, System, Term, matching
from helpers.equations.windows import Fit, march
from helpers.rules import Rule, State

MAX_WINDOWS, MAX_RESTARTS = 100, 3
GROWTH = 2.0  # of each window over the last: slow components need long times, and little detail
RULE_STEPS = 300  # of an update rule, in each window


class Flow:
    """The flow for the largest eigenvalue of `A`, whose norm is about 1. `x` is its state."""

    def __init__(
        self, A: Array, x: Array, tol: float, optimizer: Rule | None, rng: np.random.Generator
    ) -> None:
        self.A, self.x, self.tol, self.optimizer, self.rng = A, _unit(x), tol, optimizer, rng
        self.windows: list[Field] = []
        self.restarts = 0
        spread = np.linalg.norm(A - np.trace(A) / len(A) * np.eye(len(A)), 1)
        self.shortest = 1 / (spread + 1e-300)  # a time in which no component can change much

    def settle(self, tick: Callable[[], object]) -> bool:
        """Follow the flow until it rests on the top eigenvector, and return whether it did."""
        while True:
            fits = islice(march(self._system(), self._fit, self.shortest), MAX_WINDOWS)
            while not self._at_rest():
                fit = next(fits, None)
                # By then, any gap that matters at this tolerance has had its effect.
                if fit is None or fit.field.edges[0][0] > 1000 / self.tol:
                    return False
                self.windows += [] if self.restarts else [fit.field]
                tick()
            if self._is_top():
                return True
            if self.restarts == MAX_RESTARTS:
                return False
            self.x, self.restarts = _unit(self.rng.standard_normal(len(self.x))), self.restarts + 1

    def _at_rest(self) -> bool:
        Ax = self.A @ self.x
        return bool(np.linalg.norm(Ax - (self.x @ Ax) * self.x) <= self.tol)

    def _is_top(self) -> bool:
        """No eigenvalue exceeds s if sI - A has a Cholesky factor."""
        bound = self.x @ self.A @ self.x + self.tol
        return lapack.dpotrf(bound * np.eye(len(self.A)) - self.A)[1] == 0

    def _system(self) -> System:
        A, eye = self.A, np.eye(len(self.A))

        def function(points: Array, values: list[Array], constants: Array) -> Array:
            x, rate = values
            Ax = x @ A
            return rate - np.vecdot(x, x)[:, None] * Ax + np.vecdot(x, Ax)[:, None] * x

        def slopes(points: Array, values: list[Array], constants: Array) -> list[Array]:
            x, Ax = values[0][:, None], values[0][:, None] @ A
            by_x = (x @ Ax.mT) * eye - (x @ x.mT) * A + 2 * (x.mT @ Ax - Ax.mT @ x)
            return [by_x, np.broadcast_to(eye, by_x.shape), by_x[..., :0]]

        value, everything = Term((None,), (0,)), np.ones(len(A), bool)
        flow = Residual([value, Term((None,), (1,))], function, slopes, linear=False)
        start = matching(Term((0.0,), (0,)), everything, self.x)
        orders, nothing = np.ones((len(A), 1), int), np.empty(0)
        return System([flow, start], (np.array([0, np.inf]),), orders, nothing, 0, [], flow)

    def _fit(self, window: System) -> Fit:
        """Fit one window, with a network that starts out constant at the current state."""
        n, (start, end) = len(self.x), window.edges[0]
        width = min(8, max(2, 120 // n))
        field = blank(window.edges, np.ones(n), window.constants).grown((width,), self.rng, 1.0)
        field.network.layers(field.params)[-1][:, -1] = self.x
        nodes = np.sin(np.pi / 2 * np.arange(1, width + 1) / width)[:, None] ** 2
        flow, initial = window.residuals
        samples = [(flow, start + (end - start) * nodes), (initial, np.array([[start]]))]
        problem = Collocation(field, samples, output_only=not self.optimizer)
        if self.optimizer:
            steps = islice(problem.steps(self.optimizer, State()), RULE_STEPS)
            field = problem.result(deque(steps, maxlen=1)[0])
        else:
            field = problem.newton(4, enough=1e-10)
        state = field.values(np.array([[end]]))[0]
        length = np.linalg.norm(state)
        # The true flow keeps its length and never lowers the Rayleigh quotient.
        rise = state @ self.A @ state / length**2 - self.x @ self.A @ self.x
        if (
            not (abs(length - 1) < 0.2 and rise > -max(self.tol, 1e-14))
            and end - start > self.shortest
        ):
            return Fit(field, np.inf, growth=0.3)
        self.x = state / length if np.isfinite(length) else self.x
        return Fit(replace(field, scales=field.scales / length), abs(length - 1), GROWTH)


def _unit(x: Array) -> Array:
    x = x / abs(x).max()
    return x / np.linalg.norm(x)
