"""Levenberg-Marquardt from one start, and the tests of where it ended."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from helpers.checks import Array
from helpers.curves.fit import Fit
from helpers.curves.residuals import Residuals
from helpers.levenberg import LevenbergMarquardt, Problem, Step
from helpers.linear import qr
from helpers.uncertainty import rank

ROUNDING = 1e-12  # of residuals, as a share of the numbers that they are differences of
NO_EFFECT = 1e-4  # a parameter has none, if a long move changes the residuals by a smaller share
REAL_GAIN = 1e-6  # a smaller fall in the residuals does not count against a minimum
TRIAL_SHARES = (1, 1e-2, 1e-4)  # of a step that should go downhill, since a whole one may overshoot
ZIGZAG = 0.1  # a step that undoes the last but for this share is jumping across the minimum
SIGNIFICANT = 4.0  # a fall in the cost by this many variances is two standard deviations
DEGENERATE = 1e-4  # columns of J this near to dependent: two terms have merged, or x has run off


def descend(f: Residuals, x: Array, damping: float, rescale: bool) -> Iterator[Step]:
    """Yield LM's steps. One that crosses a bound or the minimum is cut, and LM starts afresh."""

    def free_jacobian(x: Array) -> Array:
        J = f.jacobian(x)
        return J * ~f.is_held(x, f(x) @ J) if f.at_bounds(x).any() else J

    problem = Problem(f, free_jacobian, rescale=rescale, solver=qr)
    previous = x
    while True:
        touching = f.at_bounds(x)
        # A bound puts a kink in the residuals, which the geodesic bend would take for curvature.
        for step in LevenbergMarquardt(damping, geodesic=not touching.any()).steps(problem, x):
            earlier, previous = previous, x
            x, damping = f.clip(step.x), step.damping
            if norm(x - earlier) < ZIGZAG * norm(x - previous):
                x = min(x, (x + previous) / 2, key=lambda x: problem.at(x).cost)
            yield step._replace(x=x)
            if (x != step.x).any() or (f.at_bounds(x) != touching).any():
                break
        else:
            return


class End(NamedTuple):
    """Where a descent ended, the Jacobian there, and why that is no minimum, if it is none."""

    fit: Fit
    J: Array
    fault: str | None

    @property
    def score(self) -> float:
        """The cost, raised for a fault: such an end beats a minimum only by a significant fall."""
        degrees_of_freedom = max(1, len(self.J) - len(self.fit.x))
        return self.fit.cost * (1 + SIGNIFICANT / degrees_of_freedom if self.fault else 1)

    @property
    def is_exact(self) -> bool:
        """Whether only rounding is left of the residuals, so that no fit can be better."""
        rounding = ROUNDING * _reach(self.fit, self.J)
        return not self.fault and bool(norm(self.fit.residuals) <= rounding)

    @property
    def is_degenerate(self) -> bool:
        """Whether this is no minimum, or one at which the parameters do not act separately."""
        return bool(self.fault) or rank(self.J, DEGENERATE) < len(self.fit.x)


def _reach(fit: Fit, J: Array) -> float:
    """Return about the size of the numbers that the residuals are differences of."""
    return float(norm(fit.residuals) + norm(norm(J, axis=0) * fit.x))


def fault(f: Residuals, fit: Fit, J: Array) -> str | None:
    """Say why a point is no minimum. `J` comes from differences, not from the caller."""
    x, cost, r, _ = fit
    if cost == 0:
        return None
    if not np.isfinite(_reach(fit, J)):
        return "the sum of squares overflows, of the residuals or of their derivatives"
    sizes = norm(J, axis=0)
    sizes[sizes == 0] = 1
    for j, step in enumerate(np.diag(np.maximum(_reach(fit, J) / sizes, abs(x)))):
        for moved in x + step, x - step:
            if f.lower[j] <= moved[j] <= f.upper[j] and norm(f(moved) - r) < NO_EFFECT * norm(r):
                return f"x[{j}] has no effect at {x[j]:.6g}"
    free = J * ~f.is_held(x, r @ J)
    newton = np.linalg.lstsq(free / sizes, r)[0] / sizes
    goal = (1 - REAL_GAIN) * norm(r) - ROUNDING * _reach(fit, J)
    for step in (newton, *np.diag(r @ free / sizes**2)):
        if any(norm(f(x - share * step)) < goal for share in TRIAL_SHARES):
            return "the search stalled where the cost still falls"
    return None
