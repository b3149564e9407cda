"""How much errors can grow: the change of the solution that the residuals notice least."""

from typing import NamedTuple

import numpy as np

from helpers.checks import Array
from helpers.equations.layout.regions import GRID_DIMENSIONS
from helpers.equations.weights.blocks import Factor, Jacobian
from helpers.equations.weights.collocation import Collocation

AGREEMENT = 0.3  # the share by which the two networks' weakest directions may differ
SCATTERED_AGREEMENT = 0.55  # on Sobol's points, where further weights also fit a part by chance
USUAL_GAIN = 50.0  # from residual to error: a problem that does not amplify stays below this
MAX_SHORTFALL = 3.0  # beyond this, the factor is blind to how weak the weakest direction is


class Weakest(NamedTuple):
    """The direction in which errors grow most, its `gain`, and the narrower net's `mismatch`.

    Rounding in the factor makes steps in this direction too short, by the factor `shortfall`.
    """

    gain: float
    direction: Array
    mismatch: Array
    is_resolved: bool
    shortfall: float


def weakest_direction(
    collocation: Collocation, wide: Factor, narrow: Factor, harmless_gain: float = 0.0
) -> Weakest:
    """Find the change of the solution that the residuals notice least, by inverse iteration.

    The further its gain exceeds what is usual or known to be harmless, the better the two networks
    must agree on it.
    """

    pinned = _pinned(collocation, wide.J)
    is_shared = np.arange(collocation.shape[2]) < collocation.selection.narrow
    # Where products are far from orthogonal, a part of them can be much larger than their sum.
    is_shared |= collocation.patches.is_cut.any() and not len(collocation.changes.cut)

    def centred(step: Array) -> Array:
        if pinned.any():
            step = step.copy()
            weights = collocation.split(step)[0]
            weights[:, pinned, 0] -= collocation.mass.mean(weights)[pinned]
        return step

    def mass(step: Array) -> Array:
        weights, constants = collocation.split(centred(step))
        return np.append(
            (collocation.mass @ (weights * is_shared)) * is_shared, constants * wide.free
        )

    first = wide.solve(_random_load(collocation, pinned, wide.free))
    load = mass(first / abs(first).max())
    direction = wide.solve(load)
    mismatch = direction - narrow.solve(load)
    size = np.sqrt(direction @ mass(direction))
    gain = size / np.linalg.norm(wide.J @ direction)
    least = AGREEMENT if len(collocation.box) <= GRID_DIMENSIONS else SCATTERED_AGREEMENT
    allowed = least + (1 - least) * max(USUAL_GAIN, harmless_gain) / gain
    is_resolved = bool(np.sqrt(mismatch @ mass(mismatch)) < allowed * size)
    shortfall = max(float(direction @ load) * (gain / size) ** 2, 1.0)
    gain = gain if shortfall < MAX_SHORTFALL else np.inf
    return Weakest(float(gain), direction / size, mismatch / size, is_resolved, shortfall)


def _random_load(collocation: Collocation, pinned: Array, free: bool) -> Array:
    """Return a load that is smooth, so that patches can follow it, yet pushes every way."""
    rng, box, mass = np.random.default_rng(0), collocation.box, collocation.mass
    wavenumbers = rng.uniform(1, 5, (collocation.shape[1], len(box))) / np.ptp(box, axis=1)
    values = []
    for tables, _ in mass.parts:
        phases = np.einsum(
            "fa,agn->gfn", wavenumbers / np.sqrt(len(box)), tables.points - box[:, :1, None]
        )
        values.append(np.sin(phases) + 0.01 * rng.standard_normal(phases.shape))
    mean = sum(
        (own * shares).sum(axis=(0, 2)) for own, (_, shares) in zip(values, mass.parts, strict=True)
    )
    load = mass.moments([own - (mean * pinned)[:, None] for own in values], collocation.shape)
    return np.append(load, free * rng.uniform(0.5, 1, collocation.constants))


def _pinned(collocation: Collocation, J: Jacobian) -> Array:
    """Return which functions have their level fixed at a single point only, as a pressure has.

    A narrow spike gets round such a condition at no cost. But nothing else pulls at the level, so
    that direction is weak without being harmful.
    """
    is_point = [block.role == "condition" and block.share.size == 1 for block in collocation.active]
    if len(collocation.box) == 1 or not any(is_point):
        return np.zeros(collocation.shape[1], bool)
    levels = np.zeros((len(collocation.unit), collocation.shape[1]))
    J.split(levels)[0].reshape(*collocation.shape, -1)[:, :, 0] = np.eye(collocation.shape[1])
    effects, at_point = (
        abs(J @ levels),
        np.repeat(is_point, [np.prod(rows.shape) for rows in J.rows]),
    )
    return effects[~at_point].max(axis=0) < 1e-10 * effects[at_point].max(axis=0)
