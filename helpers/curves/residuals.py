"""The caller's residuals, which are never evaluated outside the bounds, and their derivatives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.linalg import norm

from helpers import uncertainty
from helpers.checks import Array, check_array

Function = Callable[[Array], Any]

# Steps for differences, as shares of a parameter. The first nearly always serves. The others are
# for a parameter that is far smaller, or far larger, than the distance over which it acts.
STEPS = (1e-6, 1e-3, 1e-9, 1.0, 1e-12, 1e3, 1e6, 1e9, 1e12)
SIZE_OF_ZERO = 1e-3  # what a parameter that is exactly 0 counts as
AGREEMENT = 1e-4  # of two secants, at which neither rounding nor curvature spoils their step
STRETCH = 7.0  # of the steps, for a second Jacobian whose errors are unrelated to the first's
SAFETY = 3.0  # on the gap between those two, which estimates their error only roughly
BEST_PRECISION = 1e-12  # that differences are trusted with, even if the two agree by chance


@dataclass(frozen=True)
class Residuals:
    """A `residual` function with `rows` values, its optional Jacobian, and the bounds on x.

    `is_probing` is for points that the caller never chose, where her functions need not work. An
    exception there counts as NaN.
    """

    residual: Function
    given_jacobian: Function | None
    rows: int
    lower: Array
    upper: Array
    is_probing: bool = False

    def clip(self, x: Array) -> Array:
        """Return the nearest point within the bounds, as a new array."""
        return np.minimum(np.maximum(x, self.lower), self.upper)

    def at_bounds(self, x: Array) -> Array:
        """Return a mask of the parameters that lie on a bound."""
        return (x <= self.lower) | (x >= self.upper)

    def is_held(self, x: Array, gradient: Array) -> Array:
        """Return a mask of the parameters that a bound keeps from going downhill."""
        return np.where(gradient > 0, x <= self.lower, x >= self.upper)

    def __call__(self, x: Array) -> Array:
        try:
            r = np.array(self.residual(self.clip(x)), dtype=float).ravel()
            if len(r) != self.rows:
                raise ValueError(f"residual returned {self.rows} values at x0, and then {len(r)}.")
        except Exception:
            if not self.is_probing:
                raise
            return np.full(self.rows, np.nan)
        return r

    def jacobian(self, x: Array) -> Array:
        """Return the caller's Jacobian, or else `differences`."""
        if self.given_jacobian is None:
            return self.differences(x)
        try:
            J = np.atleast_2d(check_array("jacobian(x)", self.given_jacobian(self.clip(x))))
        except Exception:
            if not self.is_probing:
                raise
            return self.differences(x)
        if J.shape != (self.rows, len(x)):
            raise ValueError(f"jacobian(x) has shape {J.shape}, not {(self.rows, len(x))}.")
        return J

    def differences(self, x: Array, stretch: float = 1.0) -> Array:
        """Return the Jacobian by second-order differences, with a step to suit each parameter."""
        r = self(x)
        J = np.zeros((len(r), len(x)))
        for j in range(len(x)):
            least = np.inf
            for share in STEPS:
                step = stretch * share * (abs(x[j]) or SIZE_OF_ZERO)
                slope, disagreement = self._slope(x, r, j, step)
                if disagreement < least / 2:
                    least, J[:, j] = disagreement, slope
                if least < AGREEMENT:
                    break
        return J

    def _slope(self, x: Array, r: Array, j: int, step: float) -> tuple[Array, float]:
        """Return the slope of a parabola through three points, and how much its secants differ."""
        below, above = x[j] - self.lower[j], self.upper[j] - x[j]
        if step <= min(below, above):
            a, b = step, -step
        else:  # both points go to the side with more room
            a = min(step, above / 2) if above > below else -min(step, below / 2)
            b = 2 * a
        first, second = x.copy(), x.copy()
        first[j] += a
        second[j] += b
        a, b = first[j] - x[j], second[j] - x[j]  # the steps as they were rounded
        secant_a, secant_b = (self(first) - r) / a, (self(second) - r) / b
        slope = (b * secant_a - a * secant_b) / (b - a)
        return slope, float(norm(secant_a - secant_b) / norm(secant_a + secant_b))

    def covariance(self, x: Array, cost: float) -> Array:
        """Return s^2 (J'J)^-1, from differences so that a wrong `jacobian` cannot spoil it."""
        J = self.differences(x, STRETCH)
        gaps = norm(J - self.differences(x), axis=0) / norm(J, axis=0)
        precision = np.fmax(SAFETY * np.nan_to_num(gaps, posinf=1.0), BEST_PRECISION)
        degrees_of_freedom = self.rows - uncertainty.rank(J, precision)
        if degrees_of_freedom == 0:  # a curve through every point says nothing of the scatter
            return np.where(np.eye(len(x)), np.inf, np.nan)
        inverse = uncertainty.covariance(J, precision)
        return np.where(np.isinf(inverse), np.inf, cost / degrees_of_freedom * inverse)


def check_bounds(bounds: Any, x0: Array) -> tuple[Array, Array]:
    """Return the lower and the upper bound of each parameter."""
    try:
        sides = (-np.inf, np.inf) if bounds is None else bounds
        lower, upper = (np.broadcast_to(np.asarray(side, float), x0.shape) for side in sides)
    except TypeError, ValueError:
        raise ValueError(
            f"bounds must be (lower, upper), each a number or one number for each of the "
            f"{len(x0)} parameters, not {bounds!r}."
        ) from None
    for j, (low, value, high) in enumerate(zip(lower, x0, upper, strict=True)):
        if not low < high:
            raise ValueError(
                f"The lower bound of x[{j}], {low:g}, must be below its upper bound, {high:g}. "
                "bounds is (lower, upper), with np.inf for no bound."
            )
        if not low <= value <= high:
            raise ValueError(f"x0[{j}] = {value:g} is outside its bounds, {low:g} to {high:g}.")
    return lower, upper
