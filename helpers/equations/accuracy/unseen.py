"""What two networks can both miss, so that they agree on a wrong answer.

That is an oscillation or a growth too fast for them, a narrow feature in the equations' dependence
on the solution, or a shock. Each makes a demand on the patches, which holds whatever the estimate.
"""

from typing import Any

import numpy as np

from helpers.checks import Array
from helpers.equations.layout.patches import Resolution
from helpers.equations.layout.regions import moved
from helpers.equations.layout.selection import NARROWER
from helpers.equations.layout.shapes import random_points
from helpers.equations.reading.features import BLIND_POINTS, TAME, round_zeros
from helpers.equations.reading.formulas import Formula, Slopes, finite
from helpers.equations.reading.measurements import evaluate
from helpers.equations.weights.collocation import Block, Collocation
from helpers.equations.weights.newton import Fitted, top_weights

FINEST = 2.0  # the largest wavenumber on a patch, times its width, over its degree
JUMP = 0.01  # last weights this large, as a share of a function's size, show an unresolved jump


def demands(fitted: Fitted, goal: float, is_met: bool) -> Resolution:
    """Return how fine the patches must be. The costly checks wait until the goal `is_met`."""
    collocation, patches = fitted.collocation, fitted.collocation.patches
    widths = own_rates(collocation, fitted.x).widths
    if is_met:
        is_nonlinear = not collocation.problem.equations.is_linear(collocation.shape[1])
        doubtful = _smear_a_jump(fitted, is_nonlinear)
        for formula, argument, kind in collocation.problem.arguments:
            doubtful |= _hide_a_feature(fitted, goal, formula, argument, kind)
        doubtful = doubtful[:, None] & patches.tree.can_split(patches.leaf)
        widths = np.where(doubtful, np.minimum(widths, 0.7 * (patches.high - patches.low)), widths)
    return Resolution(patches.low, patches.high, widths)


def _smear_a_jump(fitted: Fitted, is_nonlinear: bool) -> Array:
    """Return the patches that smear a layer or a shock, which least squares may misplace.

    In several variables, those on a face or a cut are left alone, since conditions may clash there.
    """
    collocation = fitted.collocation
    patches, problem = collocation.patches, collocation.problem
    top = collocation.split(top_weights(collocation, fitted.x) / collocation.unit)[0]
    is_smeared = abs(top).max(axis=(1, 2)) > JUMP
    if len(problem.cuts) == 1:
        return is_smeared
    is_inner = ~patches.is_cut
    for axis, (cuts, bounds) in enumerate(zip(problem.cuts, problem.geometry.box, strict=True)):
        for ends in patches.low, patches.high:
            is_inner &= ~np.isin(ends[:, axis], np.append(cuts, bounds))
    return is_smeared & is_inner & (is_nonlinear and problem.time is not None)


def _hide_a_feature(
    fitted: Fitted, goal: float, formula: Formula, argument: Formula, kind: str
) -> Array:
    """Return the patches in which the solution passes a narrow feature between the points.

    That takes a steep argument or a switch in a formula. Where it is zero, we look closer.
    """
    collocation, field = fitted.collocation, fitted.collocation.field(fitted.x)
    blocks = [block for block in collocation.laws if block.formula is formula]
    hides = np.zeros(len(collocation.patches), bool)
    if not blocks:  # an initial condition, in a later window
        return hides

    def values(formula: Formula, points: Array) -> Array:
        flat = points.reshape(len(points), -1)
        rows = evaluate(
            formula, collocation.problem.reader, field.derivatives, field.constants, flat
        )
        return rows.reshape(-1, *points.shape[1:])

    if kind == "known":  # into which we cannot look
        points = random_points(collocation.box, BLIND_POINTS // 4)
    elif (starts := np.hstack([_steep(block, fitted.x, argument, kind) for block in blocks])).size:
        points = round_zeros(lambda at: values(argument, at)[0], starts, collocation.box)
    else:
        return hides
    points = moved(points, blocks[0].place)
    points = points[:, collocation.problem.geometry.contains(points)]
    patch, allowed = collocation.patches.locate(points), _allowed_residuals(fitted, blocks, goal)
    hides[patch[(finite(abs(values(formula, points))) > allowed[:, patch]).any(axis=0)]] = True
    return hides


def _steep(block: Block, x: Array, argument: Formula, kind: str) -> Array:
    """Return, from each group on which an argument is steep, the point where it is least."""
    known = dict(zip(block.formula.terms, block.values(x), strict=True))
    at_nodes = argument.residuals(block.points, [known[term] for term in argument.terms])[0]
    low, high = at_nodes.min(axis=1), at_nodes.max(axis=1)
    if kind == "switch":
        is_steep = low * high <= 0
    else:
        is_steep = high - low > TAME * (abs(at_nodes).min(axis=1) if kind == "base" else 1)
    return block.exact[:, is_steep, abs(at_nodes[is_steep]).argmin(axis=1)]


def _allowed_residuals(fitted: Fitted, blocks: list[Block], goal: float) -> Array:
    """Return, for each row and patch, a residual that is far above what its points show."""
    collocation = fitted.collocation
    allowed = np.zeros((blocks[0].formula.rows, len(collocation.patches)))
    for block in blocks:
        harmless = 0.01 * goal * block.sizes(block.slopes(fitted.x), collocation.scales)
        limits = (TAME * abs(block.unweighted(fitted.x)) + harmless).max(axis=2)
        np.maximum.at(allowed.T, block.tables[0].patch, limits.T)
    return np.where(allowed > 0, allowed, np.inf)


def own_rates(collocation: Collocation, x: Array) -> Resolution:
    """Return how fine patches must be to follow the equations' own oscillation and growth.

    Networks that cannot follow these agree on a smooth solution, which may well be the wrong one.
    """
    problem, patches = collocation.problem, collocation.patches
    degrees = collocation.selection.highest
    oscillation, growth = np.zeros(patches.low.shape), np.zeros(len(patches))
    for block in collocation.equations:
        slopes, patch = block.slopes(x), block.tables[0].patch
        for axis in np.flatnonzero(problem.orders.any(axis=0)).tolist():
            rates = _rates(block, slopes, axis, problem.orders[:, axis])
            length = (patches.high - patches.low)[patch, axis, None]
            damping = -rates.real if axis == problem.time else abs(rates.real)
            is_lasting = (damping * length < degrees[axis]) | (damping < 0.1 * abs(rates.imag))
            np.maximum.at(
                oscillation[:, axis], patch, abs(is_lasting * rates.imag).max(axis=1, initial=0)
            )
            if axis == problem.time:
                np.maximum.at(growth, patch, rates.real.max(axis=1, initial=0))
    if growth.any():  # in a thin layer, such as a shock, diffusion undoes it: so take its mean too
        start, end = patches.low[:, problem.time], patches.high[:, problem.time]
        middle = (start + end)[:, None] / 2
        beside = ((start < middle) & (middle < end)) * collocation.volumes / (end - start)
        growth = np.minimum(growth, beside @ growth / beside.sum(axis=1))
        oscillation[:, problem.time] = np.maximum(oscillation[:, problem.time], 2 * growth)
    return Resolution(
        patches.low, patches.high, 1.4 * (degrees - NARROWER) / (oscillation + 1e-300)
    )


def lifetimes(fitted: Fitted) -> Array:
    """Return how long the equations keep detail that is too fine for each patch.

    Diffusion soon damps it, and waves keep it for good. So does diffusion along only some axes.
    """
    collocation = fitted.collocation
    problem, patches = collocation.problem, collocation.patches
    time = problem.time or 0
    finest = FINEST * collocation.selection.highest / (patches.high - patches.low)
    axes = [axis for axis in np.flatnonzero(problem.orders.any(axis=0)) if axis != time]
    damping = np.zeros((len(axes), len(patches)))
    for block in collocation.equations:
        slopes, patch = block.slopes(fitted.x), block.tables[0].patch
        for own, axis in zip(damping, axes, strict=True):
            waves = finest[patch] * (np.arange(finest.shape[1]) == axis)
            rates = _rates(block, slopes, time, problem.orders[:, time], waves)
            own[patch] = -rates.real.max(axis=1) if rates.size else 0
    return 1 / np.where((damping > 0).all(axis=0), damping.max(axis=0), 1e-300)


def _rates(block: Block, slopes: Slopes, axis: int, orders: Array, waves: Any = 0.0) -> Array:
    """Return, for each group, the rates s for which exp(s x) solves the linearised equations.

    Along the other axes the solution is constant, or oscillates with each group's `waves`.
    """
    groups, count = len(block.share), len(orders)
    matrices = np.zeros((groups, block.formula.rows, count, orders.max() + 1), complex)
    for row, k, slope in slopes:
        term = block.formula.terms[k]
        factor = np.delete((1j * waves) ** np.array(term.order), axis, axis=-1).prod(axis=-1)
        if term.function < count and factor.any() and block.site[k] == 0:
            mean = np.median(slope, axis=1) if np.ndim(slope) else slope
            matrices[:, row, term.function, term.order[axis]] += mean * factor
    matrices = finite(matrices if matrices.imag.any() else matrices.real)
    function, order = np.nonzero(np.arange(orders.max()) < orders[:, None])
    leading, lower = matrices[:, :, np.arange(count), orders], matrices[:, :, function, order]
    if block.formula.rows != count or not lower.any():
        return np.zeros((groups, 0))
    is_regular = np.linalg.slogdet(leading).sign != 0
    tops = -np.linalg.solve(leading[is_regular], lower[is_regular])
    companion = np.zeros((groups, len(order), len(order)), matrices.dtype) + np.eye(len(order), k=1)
    is_top = order == orders[function] - 1
    companion[:, is_top] = 0
    companion[np.ix_(is_regular, is_top)] = tops[:, function[is_top]]
    return np.linalg.eigvals(finite(companion))
