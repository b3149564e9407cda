"""How large the functions are, and how much each residual counts, so that units do not matter."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from helpers.checks import Array
from helpers.equations.reading.formulas import Slopes, finite
from helpers.equations.weights.collocation import Block, Collocation
from helpers.equations.weights.residuals import WAVENUMBER
from helpers.equations.weights.tables import Mass

ROUNDING = 1e-15  # the relative error of a residual's terms
NOISE = 1e3 * ROUNDING  # a function that varies by a smaller share of its mean is flat
FLAT = 3.0  # so is one whose variation is no more than this many times its error
LEAST_SCALE = 0.3  # as a share of its relevant size: or a flat function would drop out of the fit
CANCELLATION = 0.03  # equations are recombined if they differ by a smaller share of their terms
MIN_DIFFERENCE = 1e-11  # and below this, rounding would be all that they differ by


class Sizes(NamedTuple):
    """For each real function, and then for each unknown: its `mean` and `variation` about it.

    `relevant` is the size at which it would matter in the equations, beside the other functions.
    """

    mean: Array
    variation: Array
    relevant: Array

    @property
    def magnitude(self) -> Array:
        """The root mean squares."""
        return np.hypot(self.mean, self.variation)


def norms(collocation: Collocation, x: Array, mass: Mass | None = None) -> Array:
    """Return the root mean square of each function and unknown. Complex parts share theirs."""
    weights, constants = collocation.split(x)
    top = abs(weights).max(axis=(0, 2), keepdims=True) + 1e-300
    parts = collocation.problem.reader.parts
    each = np.sqrt((mass or collocation.mass).mean(weights / top, 2)) * top.ravel()
    whole = np.hypot.reduce(each.reshape(-1, parts), axis=1, initial=0.0).repeat(parts)
    return np.append(
        whole, [np.linalg.norm(constants[u.span]) for u in collocation.problem.unknowns]
    )


def spread_out(collocation: Collocation, each: Array) -> Array:
    """Return a vector like x, from one number for each function and unknown."""
    count, unknowns = collocation.shape[1], collocation.problem.unknowns
    constants = each[count:].repeat([u.span.stop - u.span.start for u in unknowns] or 0)
    return np.append(np.broadcast_to(each[:count, None], collocation.shape), constants)


def sizes_at(collocation: Collocation, x: Array) -> Sizes:
    """Return the sizes of the functions and unknowns that x stands for."""
    if collocation.sized is None or collocation.sized[0] is not x:
        collocation.sized = x, _sizes(collocation, x)
    return collocation.sized[1]


def _sizes(collocation: Collocation, x: Array) -> Sizes:
    count, centred = collocation.shape[1], x.copy()
    weights = collocation.split(centred)[0]
    mean = collocation.mass.mean(weights)
    weights[..., 0] -= mean
    variation = norms(collocation, centred)
    mean = np.append(mean, np.zeros(len(variation) - count))
    if len(variation) == 1:
        return Sizes(mean, variation, np.zeros(1))
    effects = _effects(collocation.equations, x)
    needed = partial(_needed, collocation, effects, left=np.zeros(len(effects)))
    most = finite(needed(variation[:count])).max(axis=0)
    # Two flat functions must not be judged by each other, so each counts at its own largest size.
    beside_others = needed(np.maximum(variation, most)[:count])
    least = _least(np.where(beside_others > 0, beside_others, np.inf))
    is_zero = np.hypot(mean, variation) < 10 * ROUNDING * most  # so its own equation says nothing
    return Sizes(mean, variation, np.where(is_zero, most, np.minimum(most, least)))


def scales_at(collocation: Collocation, x: Array) -> Array:
    """Return a positive size for each function and unknown, in which to measure its steps.

    For a function that is its variation, or what it must still change by to meet an equation.
    """
    sizes, count = sizes_at(collocation, x), collocation.shape[1]
    scales = np.maximum(
        sizes.variation, 0.1 * sizes.relevant * (np.arange(len(sizes.mean)) >= count)
    )
    scales = np.maximum(scales, NOISE * abs(sizes.mean))
    own, effects = scales[:count], _effects(collocation.equations, x)
    left = _mean_size(
        collocation.equations, [block.unweighted(x) for block in collocation.equations]
    )
    own[:] = np.maximum(own, _least(_needed(collocation, effects, own, left))[:count])
    is_decoupled = (_needed(collocation, effects, np.ones(count), 0 * left) == 0).any(axis=0)
    own[:] = np.maximum(own, LEAST_SCALE * (sizes.relevant * ~is_decoupled)[:count])
    if not own.all():  # nothing has been fitted yet: go by the conditions, and then the equations
        for block in collocation.laws:
            if block.role == "condition" or 0 not in block.moving:
                needed = _mean_size([block], [block.unweighted(x)])[:, None] / _effects([block], x)
                own[:] = np.maximum(own, finite(needed).max(axis=0)[:count])
        for _ in range(count):
            needed = finite(_needed(collocation, effects, own, left))
            own[:] = np.where(own > 0, own, needed.max(axis=0)[:count])
    parts = collocation.problem.reader.parts
    own[:] = own.reshape(-1, parts).max(axis=1).repeat(parts)
    return np.where(scales > 1e-290, scales, 1.0)


def _needed(collocation: Collocation, effects: Array, sizes: Array, left: Array) -> Array:
    """Return how large each function or unknown must be to balance the rest of each equation."""
    whole = np.arange(effects.shape[1]) // collocation.problem.reader.parts
    whole[len(sizes) :] = -1
    others = (effects[:, : len(sizes)] * sizes) @ (whole[: len(sizes), None] != whole)
    return np.where(effects > 0, (others + left[:, None]) / effects, np.inf)


def _least(needed: Array) -> Array:
    return finite(needed.min(axis=0))


def _mean_size(blocks: list[Block], values: list[Any]) -> Any:
    """Return the mean absolute value over the blocks' points, ignoring any that are not finite."""
    total = sum(
        np.where(np.isfinite(v), abs(v) * b.volume, 0).sum(axis=(-2, -1))
        for b, v in zip(blocks, values, strict=True)
    )
    return total / sum(block.volume.sum() for block in blocks)


def _effects(blocks: list[Block], x: Array) -> Array:
    """Return the mean effect on each row of a smooth unit change in each function or unknown."""
    owner, formula = blocks[0].owner, blocks[0].formula
    effects = np.zeros((formula.rows, owner.shape[1] + len(owner.problem.unknowns)))
    wavenumbers = np.pi / np.ptp(owner.box, axis=1)
    for same in zip(*(block.slopes(x) for block in blocks), strict=True):
        row, k, slope = same[0]
        size = _mean_size(blocks, [slope for *_, slope in same]) if np.ndim(slope) else abs(slope)
        effects[row, formula.terms[k].function] += size * np.prod(
            wavenumbers ** formula.terms[k].order
        )
    return effects


def weigh(collocation: Collocation, x: Array, scales: Array | None = None) -> Array:
    """Set the units of the steps and the weights of the laws, as suits x. Return the scales.

    Each row is divided by the expected size of its terms in its own patch. A patch then counts by
    its volume, times the factor by which its smallness magnifies the equations' terms. That makes
    the cost a kind of energy, which keeps its meaning however fine the patches get.
    """
    slopes = [block.slopes(x) for block in collocation.laws]
    scales = scales_at(collocation, x) if scales is None else scales
    collocation.scales, collocation.unit = (
        scales[: collocation.shape[1]],
        spread_out(collocation, scales),
    )
    sizes = [b.sizes(s, collocation.scales) for b, s in zip(collocation.laws, slopes, strict=True)]
    magnified = np.ones(len(collocation.patches))
    for block, own, size in zip(collocation.equations, slopes, sizes, strict=False):
        whole = block.sizes(own, collocation.scales, collocation.box)
        whole = whole.mean(axis=2)
        if collocation.problem.jumps is not None:  # a good conductor holds more energy, too
            whole = np.where(whole > 0, whole, np.inf).min(axis=1, keepdims=True)
        ratio = finite(size.mean(axis=2) / whole)
        np.maximum.at(magnified, block.tables[0].patch, ratio.max(axis=0))
    energies = collocation.volumes * magnified
    for block, size in zip(collocation.laws, sizes, strict=True):
        energy = np.max([energies[block.tables[site].patch] for site in block.moving], axis=0)
        # Where a coefficient passes through zero, its row must not count for more than the others.
        size = np.hypot(size, 0.3 * size.mean(axis=2, keepdims=True))
        emphasis = np.reshape(block.formula.emphasis, (-1, 1, 1))
        block.weights = (
            emphasis * np.sqrt(block.share * energy[:, None]) / np.where(size > 0, size, 1.0)
        )
    for block, own in zip(collocation.equations, slopes, strict=False):
        block.mixing = (
            _separating(block, own) if block.formula.rows == collocation.shape[1] > 1 else None
        )
    return scales


def _separating(block: Block, slopes: Slopes) -> Array | None:
    """Return what makes the equations' terms orthogonal at each point, if some nearly cancel.

    In a stiff system the slow equation is a small difference of fast ones, and would go unnoticed.
    """
    rows, terms, scales = block.formula.rows, block.formula.terms, block.owner.scales
    vectors = np.zeros((rows, len(terms), *block.share.shape))
    for row, k, slope in slopes:
        if terms[k].function < len(scales):
            size = scales[terms[k].function] * WAVENUMBER ** sum(terms[k].order)
            vectors[row, k] = finite(slope * size * block.stretches[k] * block.weights[row])
    mixing, is_needed = np.eye(rows)[..., None, None] + np.zeros(block.share.shape), False
    squares = (vectors**2).sum(axis=1) + 1e-300
    for row in range(rows):
        left = np.sqrt(((vectors[row] ** 2).sum(axis=0) + 1e-300) / squares[row]).clip(
            MIN_DIFFERENCE
        )
        is_needed |= left.min() < CANCELLATION
        vectors[row] /= left
        mixing[row] /= left
        along = (vectors[row + 1 :] * vectors[row]).sum(axis=1, keepdims=True) / squares[row]
        vectors[row + 1 :] -= along * vectors[row]
        mixing[row + 1 :] -= along * mixing[row]
    return mixing if is_needed else None
