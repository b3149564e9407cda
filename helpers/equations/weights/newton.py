"""Fit the output weights on given patches: Levenberg-Marquardt, with the block-sparse factor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from helpers import levenberg
from helpers.checks import Array
from helpers.equations.weights.blocks import Factor, Jacobian
from helpers.equations.weights.collocation import Collocation
from helpers.equations.weights.scaling import ROUNDING, norms, scales_at, sizes_at, weigh
from helpers.linear import Solve

NO_DAMPING, MAX_DAMPING = 1e-6, 1e4  # the first stands for none, and past the second LM is stuck
NEWTON = levenberg.LevenbergMarquardt(decrease=0.03, increase=30, geodesic=False, corrections=4)
NEGLIGIBLE = 0.03  # the share of the error that stopping early may add
ROUNDING_STEPS = 30  # each of which removes a third at least of what rounding left
SMALL_STEP = 0.1  # as a share of the functions' sizes: after it, the Jacobian is still good


class Undefined(ArithmeticError):
    """A residual is not finite at this `point`."""

    def __init__(self, point: Array) -> None:
        self.point = point


class _Stuck(Exception):
    """No step lowers the cost."""


@dataclass(frozen=True)
class Fitted:
    """The weights and constants `x`, with a factor of the Jacobian close to them.

    `remainder` is the step that would come next. If the constants are fitted to measurements,
    `response` holds how they move when x is off by one unit in each entry.
    """

    collocation: Collocation
    x: Array
    scales: Array
    factor: Factor
    remainder: Array
    converged: bool
    response: Array | None = None
    covariance: Array | None = None


def top_weights(collocation: Collocation, x: Array) -> Array:
    """Return the part of x that the narrower network lacks."""
    is_top = np.arange(collocation.shape[2]) >= collocation.selection.narrow
    return np.append(collocation.split(x)[0] * is_top, np.zeros(collocation.constants))


def fit(
    collocation: Collocation,
    x: Array,
    goal: float,
    free: bool,
    iterations: int,
    data_weight: float = 0.0,
) -> Fitted:
    """Fit from x, with the constants `free` or held, until further steps would not matter."""
    is_linear, damping, is_near = collocation.problem.is_linear(free), NO_DAMPING, False
    for iteration in range(iterations):
        if not is_near:
            scales = weigh(collocation, x)
            include_data(collocation, x, data_weight)
        r, J = _finite_residual(collocation, x), collocation.jacobian(x)
        factor, start = cache(partial(_factor, J, free)), x
        if is_linear:
            x, step = _refined(collocation, x, r, factor(NO_DAMPING), goal)
            x = _without_remnants(collocation, x, start)
            if iteration == min(2, iterations - 1) or _is_balanced(collocation, x, scales):
                return Fitted(collocation, x, scales, factor(NO_DAMPING), step, True)
            continue
        if damping <= NO_DAMPING:
            step = collocation.unit * factor(NO_DAMPING).least_squares(r)
            if is_negligible(collocation, x, step, goal):
                x = _without_remnants(collocation, x + step, start)
                break
        try:
            x, damping = _damped_step(collocation, x, J, factor, damping)
        except _Stuck:
            break
        x = _without_remnants(collocation, x, start)
        is_near = bool((norms(collocation, x - start) < SMALL_STEP * scales).all())
        if is_near and damping <= NO_DAMPING:
            step = collocation.unit * factor(NO_DAMPING).least_squares(collocation.residual(x))
            if is_negligible(collocation, x, step, goal):
                return Fitted(collocation, x, scales, factor(NO_DAMPING), step, True)
    step = collocation.unit * factor(NO_DAMPING).least_squares(collocation.residual(x))
    converged = is_negligible(collocation, x, NEGLIGIBLE * step, goal)
    return Fitted(collocation, x, scales, factor(NO_DAMPING), step, converged)


def _without_remnants(collocation: Collocation, x: Array, start: Array) -> Array:
    """Set a function to zero if only rounding is left of it, which would shrink without end."""
    now, before = (abs(collocation.split(a)[0]).max(axis=(0, 2)) for a in (x, start))
    if (is_gone := now < 100 * ROUNDING * before).any():
        x = x.copy()
        collocation.split(x)[0][:, is_gone] = 0
    return x


def _is_balanced(collocation: Collocation, x: Array, scales: Array) -> bool:
    """Return whether the functions came out in about the proportions that were expected."""
    count = collocation.shape[1]
    if count == collocation.problem.reader.parts:
        return True
    change = (scales_at(collocation, x) / scales)[:count]
    return bool(change.max() < 10 * change.min())


def is_negligible(
    collocation: Collocation, x: Array, step: Array, goal: float, share: float = 1.0
) -> bool:
    """Return whether a step is small beside the error that is wanted, or that x has anyway."""
    sizes = sizes_at(collocation, x)
    wanted = goal * sizes.variation
    wanted[collocation.shape[1] :] += 0.01 * goal * sizes.relevant[collocation.shape[1] :]
    expected = norms(collocation, top_weights(collocation, x))
    if collocation.constants:
        count = collocation.shape[1]
        expected[count:] = (
            np.nan_to_num(expected / sizes.variation)[:count].min() * sizes.variation[count:]
        )
    enough = NEGLIGIBLE * share * np.maximum(wanted, expected) + 10 * ROUNDING * (
        sizes.magnitude + sizes.relevant
    )
    return bool((norms(collocation, step) <= enough).all())


def include_data(collocation: Collocation, x: Array, weight: float) -> None:
    """Let each measured column count `weight` times as much as a condition does."""
    data = [block for block in collocation.measured if block.role == "data" and weight]
    for block in data:
        column = collocation.problem.columns[block.column]
        inverse = block.is_real / (1.0 if column.sigma is None else column.sigma[block.index])
        size = np.linalg.norm(
            block.sizes(block.slopes(x), collocation.scales, collocation.box) * inverse
        )
        block.weights = (
            np.ones((block.formula.rows, 1, 1)) * inverse * (weight / size if size else 0.0)
        )
    collocation.active = collocation.laws + data


def _finite_residual(collocation: Collocation, x: Array) -> Array:
    r = collocation.residual(x)
    if np.isfinite(r @ r):
        return r
    for block in collocation.active:
        if (bad := ~np.isfinite(block.unweighted(x)).all(axis=0)).any():
            raise Undefined(block.exact[:, bad][:, 0])
    raise Undefined(collocation.box[:, 1])


def _factor(J: Jacobian, free: bool, damping: float) -> Factor:
    return Factor(J, free, damping if damping > NO_DAMPING else 0.0)


def _refined(
    collocation: Collocation, x: Array, r: Array, factor: Factor, goal: float
) -> tuple[Array, Array]:
    """Solve a linear problem: in one step, and more for rounding. Also return the next step."""
    step = collocation.unit * factor.least_squares(r)
    for _ in range(ROUNDING_STEPS):
        x, before = x + step, abs(step).max()
        step = collocation.unit * factor.least_squares(collocation.residual(x))
        if abs(step).max() > 0.9 * before or is_negligible(collocation, x, step, goal, share=0.01):
            break
    return x, step


def _damped_step(
    collocation: Collocation,
    x: Array,
    J: Jacobian,
    factor: Callable[[float], Factor],
    damping: float,
) -> tuple[Array, float]:
    """Take one step of LM. Return where it led, and the damping to go on with."""

    def factorise(diagonal: Array) -> Solve:
        if diagonal[0] > MAX_DAMPING:
            raise _Stuck
        found = factor(float(diagonal[0]))
        return lambda r, pull: -found.solve(J.transposed_times(r) + pull * (found.damping > 0))

    def residual(step: Array) -> Array:
        return collocation.residual(x + collocation.unit * step)

    problem = levenberg.Problem(residual, lambda _: J, solver=lambda _: factorise)
    step = next(NEWTON.steps(problem, np.zeros_like(x), damping), None)
    if step is None:
        raise _Stuck
    return x + collocation.unit * step.x, max(step.damping, NO_DAMPING)
