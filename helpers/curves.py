"""Levenberg-Marquardt for any residuals, such as those of a formula fitted to measurements."""

from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import norm

from helpers.checks import Array, NotConverged, check_array, check_count
from helpers.levenberg import MAX_ENTRIES, MAX_PARAMETERS, LevenbergMarquardt, Problem
from helpers.linear import qr
from helpers.runtime import numerics

Function = Callable[[Array], Any]
# A search that fails starts again: with timid steps, then with one damping for all parameters.
SEARCHES = [(1e-3, True), (1e3, True), (1e-3, False)]


class Fit(NamedTuple):
    """The parameters `x`, the `residuals` there, and their sum of squares, `cost`."""

    x: Array
    cost: float
    residuals: Array
    iterations: int


def least_squares(
    residual: Function, x0: Any, jacobian: Function | None = None, *, max_iterations: int = 2000
) -> Fit:
    """Find a local minimum of ``sum(residual(x) ** 2)``, starting from the vector `x0`.

    `jacobian(x)` returns the derivatives, (residuals, parameters). By default they are estimated.

    Raises
    ------
    NotConverged
        If the search ends where the cost still falls, or where a parameter has no effect.
    """
    x = np.atleast_1d(check_array("x0", x0))
    if x.ndim > 1:
        raise ValueError(f"x0 must be a vector, but has shape {x.shape}.")
    check_count("The number of parameters in x0", len(x), high=MAX_PARAMETERS)
    check_count("max_iterations", max_iterations)
    if not callable(residual) or not (jacobian is None or callable(jacobian)):
        raise TypeError("residual and jacobian must be functions of the parameters.")

    def values(x: Array) -> Array:
        r = np.array(residual(x.copy()), dtype=float).ravel()
        if len(r) != rows:
            raise ValueError(f"residual returned {rows} values at x0, and then {len(r)}.")
        return r

    def slopes(x: Array) -> Array:
        if jacobian is None:
            return _differences(values, x)
        J = np.atleast_2d(check_array("jacobian(x)", jacobian(x.copy())))
        if J.shape != (rows, len(x)):
            raise ValueError(f"jacobian(x) has shape {J.shape}, not {(rows, len(x))}.")
        return J

    def search(x: Array, damping: float, rescale: bool) -> tuple[Fit, str | None]:
        problem, iterations = Problem(values, slopes, rescale=rescale, solver=qr), 0
        steps = LevenbergMarquardt(damping).steps(problem, x)
        for step in islice(steps, max_iterations):
            x, iterations = step.x, iterations + 1
        r = values(x)
        fit = Fit(x, float(r @ r), r, iterations)
        return fit, "max_iterations was reached" if next(steps, None) else _fault(values, fit)

    with numerics():
        rows, failures = check_array("residual(x0)", residual(x.copy())).size, []
        check_count("The number of residuals times parameters", rows * len(x), high=MAX_ENTRIES)
        for damping, rescale in SEARCHES:
            fit, fault = search(x, damping, rescale)
            if not fault:
                return fit
            failures.append((fit, fault))
    fit, fault = min(failures, key=lambda failure: failure[0].cost)
    advice = "Check jacobian, or try" if jacobian else "Try"
    raise NotConverged(f"No minimum was found: {fault}. {advice} another x0.", fit)


def _differences(values: Function, x: Array) -> Array:
    """Return central differences, each over a step that neither rounding nor curvature spoils."""
    r = values(x)
    J = np.zeros((len(r), len(x)))
    for j in range(len(x)):
        least, shift = np.inf, np.zeros(len(x))
        for factor in (1e-6, 1e-3, 1e-9, 1.0, 1e-12, 1e3, 1e6, 1e9, 1e12):
            shift[j] = factor * (abs(x[j]) or 1e-3)
            ahead, behind = values(x + shift) - r, r - values(x - shift)
            disagreement = float(norm(ahead - behind) / norm(ahead + behind))
            if disagreement < least / 2:
                least, J[:, j] = disagreement, (ahead + behind) / (2 * shift[j])
            if least < 1e-4:
                break
    return J


def _fault(values: Function, fit: Fit) -> str | None:
    """Say why a point is no minimum, without trusting the caller's Jacobian."""
    x, cost, r, _ = fit
    if not 0 < cost < np.inf:
        return "the sum of squares overflows" if cost else None
    J = _differences(values, x)
    sizes = norm(J, axis=0)
    reach = norm(r) + norm(sizes * x)  # about the size of the numbers that r is a difference of
    sizes[sizes == 0] = 1
    for j, step in enumerate(np.diag(np.maximum(reach / sizes, abs(x)))):
        if any(norm(values(x + side * step) - r) < 1e-4 * norm(r) for side in (1, -1)):
            return f"x[{j}] has no effect at {x[j]:.6g}"
    newton = np.linalg.lstsq(J / sizes, r)[0] / sizes
    goal = (1 - 1e-6) * norm(r) - 1e-12 * reach  # a smaller gain could be rounding
    for step in (newton, *np.diag(r @ J / sizes**2)):
        if any(norm(values(x - share * step)) < goal for share in (1, 1e-2, 1e-4)):
            return "the search stalled where the cost still falls"
    return None
