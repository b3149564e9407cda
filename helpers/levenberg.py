"""Levenberg-Marquardt, the one optimizer behind the race, the equations and the eigenvalue flow.

Its linear algebra is in `helpers.linear`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from helpers.checks import Array, check_choice, check_count, check_number
from helpers.linear import Solve, Solver, cholesky
from helpers.rules import Optimizer

MAX_PARAMETERS = 5000  # J'J and its factor then take 400 MB
MAX_ENTRIES = MAX_PARAMETERS**2  # the largest Jacobian that is held whole
MIN_DAMPING, MAX_DAMPING = 1e-30, 1e100  # so that it neither sticks at 0 nor overflows
SINGULAR_INCREASE = 10  # the least factor on a damping that left the matrix singular
ROUNDING = 1e-15  # a fall in the cost by a smaller share cannot be seen
PROBE = 0.1  # the share of a step over which curvature is measured, as in Transtrum and Sethna
MAX_BEND = 1.0  # as a share of the step: beyond that, the curvature is no small correction
MAX_RESCALED_BEND = 0.25  # smaller, since a rescaled parameter can run off onto a plateau
SLOW_PROGRESS = 0.9  # corrections end once one leaves this share of the cost


class Point(NamedTuple):
    """Parameters, with the residuals and the cost there."""

    x: Array
    r: Array
    cost: float


class Problem(NamedTuple):
    """The cost |residual(x)|^2 + sum(penalty * x^2).

    `rescale` damps each parameter by its column of J (Marquardt), so that units do not matter.
    `jacobian` may return any J that `solver` takes and that has ``J @ v``. With `rescale` it also
    needs ``(J * J).sum(axis=0)``.
    """

    residual: Callable[[Array], Array]
    jacobian: Callable[[Array], Any]
    penalty: Array | float = 0.0
    rescale: bool = False
    solver: Solver = cholesky

    def at(self, x: Array) -> Point:
        """Return the residuals and the cost at `x`."""
        r = self.residual(x)
        return Point(x, r, float(r @ r + x @ (self.penalty * x)))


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
        here = problem.at(x)
        squared_norms = np.zeros_like(x)  # the largest so far, of each column of J
        while 0 < here.cost < np.inf:
            J = problem.jacobian(here.x)
            if problem.rescale:
                squared_norms = np.maximum(squared_norms, (J * J).sum(axis=0))
            scale = np.where(squared_norms > 0, squared_norms, 1.0)
            accepted = self._search(problem, here, J, scale, damping)
            if accepted is None:
                return
            here, damping = accepted
            damping = max(damping * self.decrease, MIN_DAMPING)
            yield Step(here.x, here.cost, damping)

    def _search(
        self, problem: Problem, here: Point, J: Any, scale: Array, damping: float
    ) -> tuple[Point, float] | None:
        """Raise the damping until a step lowers the cost. Return where it led, and that damping."""
        factorise = problem.solver(J)
        while damping <= MAX_DAMPING:
            try:
                solve = factorise(problem.penalty + damping * scale)
            except LinAlgError:
                damping *= max(self.increase, SINGULAR_INCREASE)
                continue
            step = solve(here.r, problem.penalty * here.x)  # -(J'J + damping I)^-1 J'r
            change = J @ step  # of the residuals, if they were linear
            bend = _bend(problem, here, step, change, solve) if self.geodesic else 0 * step
            if not self.geodesic or _is_small(bend, step, scale, problem.rescale):
                there = problem.at(here.x + (step + bend))
                there = _corrected(problem, here, there, solve, damping * scale, self.corrections)
                if there.cost < here.cost:
                    return there, damping
            if _is_lost_in_rounding(problem, here, step, change):
                break
            damping *= self.increase
        return None


def _bend(problem: Problem, here: Point, step: Array, change: Array, solve: Solve) -> Array:
    """Return half the geodesic acceleration, which cancels the residuals' curvature."""
    secant = (problem.residual(here.x + PROBE * step) - here.r) / PROBE
    curvature = 2 * (secant - change) / PROBE
    return solve(curvature, np.zeros_like(step)) / 2


def _is_small(bend: Array, step: Array, scale: Array, rescaled: bool) -> bool:
    limit = MAX_RESCALED_BEND if rescaled else MAX_BEND
    return bool(scale @ bend**2 <= limit**2 * (scale @ step**2))


def _corrected(
    problem: Problem, here: Point, there: Point, solve: Solve, dampings: Array, times: int
) -> Point:
    """Solve the step's damped problem again from where it landed, with the same Jacobian."""
    for _ in range(times):
        before = there.cost
        pull = problem.penalty * there.x + dampings * (there.x - here.x)
        trial = problem.at(there.x + solve(there.r, pull))
        if trial.cost < before:
            there = trial
        if not there.cost < SLOW_PROGRESS * before:
            break
    return there


def _is_lost_in_rounding(problem: Problem, here: Point, step: Array, change: Array) -> bool:
    """Return whether a step is too short to change the cost or the parameters."""
    predicted_fall = -(here.r @ change + here.x @ (problem.penalty * step))
    return predicted_fall <= ROUNDING * here.cost or np.array_equal(here.x + step, here.x)


def check_size(rows: int, parameters: int) -> None:
    """Refuse a problem whose linear system would not fit in memory."""
    if parameters > MAX_PARAMETERS and rows * parameters > MAX_ENTRIES:
        raise ValueError(
            f"Levenberg-Marquardt does not fit in memory with {parameters:,} parameters and "
            f"{rows:,} residuals: the limit is {MAX_PARAMETERS:,} parameters, or {MAX_ENTRIES:,} "
            "for their product. Use fewer parameters, or Adam."
        )
