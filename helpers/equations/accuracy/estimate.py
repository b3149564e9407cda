"""How wrong a fit is, and which patches are to blame, without knowing the answer.

A small residual shows nothing, since errors may grow. So every part of the estimate is a change
of the solution itself, found with the factor that is at hand:

1. the difference from a narrower network on the same patches;
2. the step that fresh points would ask for, which shows data that the first points missed;
3. rounding, and the step that LM left untaken.

To these comes the residual that no wider network would remove, which contradictions leave. The
sum is trusted only if both networks agree on the direction in which errors grow most.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from helpers.checks import Array
from helpers.equations.layout import basis
from helpers.equations.layout.regions import GRID_DIMENSIONS
from helpers.equations.layout.shapes import OUTSIDE, random_points
from helpers.equations.reading.formulas import finite
from helpers.equations.weights.blocks import Factor, Jacobian
from helpers.equations.weights.collocation import Collocation, Mass
from helpers.equations.weights.newton import NARROWER, Fitted, top_weights
from helpers.equations.weights.scaling import (
    NOISE,
    ROUNDING,
    Sizes,
    norms,
    sizes_at,
    spread_out,
    weigh,
)

# If weights fall by a factor q over two degrees, the error left is q / (1 - q) of the difference
# from the narrower network. We take SAFETY times that, and keep the result within SHARE_LEFT.
SAFETY, SHARE_LEFT = 1.5, (0.2, 1.75)
AGREEMENT = 0.3  # the share by which the two networks' weakest directions may differ
USUAL_GAIN = 50.0  # from residual to error: a problem that does not amplify stays below this
USUAL_SCATTERED_GAIN = 2e3  # likewise on Sobol's points, which see some directions only faintly
MAX_SHORTFALL = 3.0  # beyond this, the factor is blind to how weak the weakest direction is
MEMBERS = 48  # of a family that are compared, on as many points each
FLAT = 3.0  # a function is flat if its variation is no more than this many times its error


class Weakest(NamedTuple):
    """The direction in which errors grow most, its `gain`, and the narrower net's `mismatch`.

    Rounding in the factor makes steps in this direction too short, by the factor `shortfall`.
    """

    gain: float
    direction: Array
    mismatch: Array
    is_resolved: bool
    shortfall: float


@dataclass(frozen=True)
class Estimate:
    """The relative `error` of a fit, by far the largest part of which has this `cause`.

    `difference` is a guess at the error itself, as a vector like x. `absolute` holds the part of
    each function's error that it does not show. For each patch, `blame` is its share of the
    squared error, `decay` the factor by which its weights fall over two degrees, and `roughness`
    how the blame divides among the axes. `residual` and the factor `narrow` are those of the
    narrower network.
    """

    error: float
    cause: str
    weakest: Weakest
    sizes: Sizes
    difference: Array
    absolute: Array
    blame: Array
    decay: Array
    roughness: Array
    residual: Array
    narrow: Factor


def estimate_error(
    fitted: Fitted,
    goal: float,
    floor: Callable[[Array], Array | float] = lambda mean: 0.0,
    masses: list[tuple[float, Mass]] | None = None,
    harmless_gain: float = 0.0,
) -> Estimate:
    """Estimate the largest relative L2 error among the functions and unknowns.

    A function's variation counts as at least `floor`. The error is the largest by any of the
    weighted `masses`. The costly fresh points are drawn only if all else meets `goal`.
    """
    collocation, x, wide = fitted.collocation, fitted.x, fitted.factor
    J, unit, count = wide.J, collocation.unit, collocation.shape[1]
    width = basis.width(len(collocation.box), collocation.degree - NARROWER)
    narrow = Factor(J, wide.free, width=width)
    weakest = weakest_direction(collocation, wide, narrow, harmless_gain)

    r, top = collocation.residual(x), top_weights(collocation, x) / unit
    step = top - narrow.least_squares(r - J @ top)  # from the narrower network to ours
    change = J @ step
    sizes = sizes_at(collocation, x)
    measure = _Measure(fitted, masses or [(1.0, collocation.mass)])
    rng, bounds = np.random.default_rng(0), [block.rounding(x) for block in collocation.active]
    noisy = zip(collocation.active, bounds, strict=True)
    noise = ROUNDING * np.concatenate([b.flat(a * rng.standard_normal(a.shape)) for b, a in noisy])
    rounding = measure(wide.least_squares(noise)) + ROUNDING * sizes.magnitude
    reference = reference_sizes(sizes, measure(step) + rounding, floor(sizes.mean))

    shares = measure.shares(step, J.transposed_times(change), reference)
    blame = abs(shares.sum(axis=(1, 2)))
    cost, narrow_cost = collocation.by_patch(r), collocation.by_patch(r - change)
    decay = np.maximum(_decay(collocation, x, reference), np.sqrt(cost / (narrow_cost + 1e-300)))
    left = np.clip(SAFETY * decay / np.maximum(1 - decay, 1e-9), *SHARE_LEFT)
    share_left = np.sqrt(np.average(left**2, weights=blame + 1e-300))
    if fitted.response is not None:  # values at points converge more slowly than their mean
        share_left = max(share_left, 3 * SHARE_LEFT[0])
    share_left *= _worst_member(collocation, x, unit * step)
    difference = share_left * unit * measure.refitted(step)
    parts = {
        "detail": share_left * measure(step),
        "rounding": rounding,
        "newton": weakest.shortfall * norms(collocation, fitted.remainder),
    }
    blame = _scaled(blame * left**2, (parts["detail"] / reference).max())

    lasting = np.sqrt(collocation.volumes * (cost - 4 * (narrow_cost - cost).clip(0)).clip(0))
    lasting *= max(3 * min(weakest.gain, 1e9) / USUAL_GAIN, 1) * measure.masses[0][0] ** 0.5
    parts["lasting"] = lasting.sum() * (fitted.scales / reference)[:count].min() * reference
    if (parts["lasting"] > parts["detail"]).all():
        blame += _scaled(
            lasting**2 * (lasting > lasting.max() / 2), (parts["lasting"] / reference).max()
        )

    if weakest.is_resolved and (sum(parts.values()) <= goal * reference).all():
        step, pull = _fresh_step(fitted)
        parts["data"] = measure(step)
        blame += _scaled(
            abs(measure.shares(step, pull, reference).sum(axis=(1, 2))),
            (parts["data"] / reference).max(),
        )
        difference += unit * measure.refitted(step)
    absolute = np.hypot.reduce(list(parts.values()))
    error = float(np.nan_to_num((absolute / reference).max(), nan=np.inf))
    roughness = abs(shares) + 1e-6 * collocation.split(top)[0] ** 2
    if not weakest.is_resolved:
        doubt = _scaled(collocation.by_patch(J @ weakest.mismatch), max(error, 2 * goal))
        rough = collocation.split(top_weights(collocation, weakest.direction))[0] ** 2
        roughness = _mixed(roughness, blame) + _mixed(rough, doubt)
        blame += doubt
    along = (collocation.degrees / collocation.degrees.sum(axis=1, keepdims=True).clip(1)) ** 2
    along[:width] = 0
    return Estimate(
        error=error,
        cause=max(parts, key=lambda name: (parts[name] / reference).max()),
        weakest=weakest,
        sizes=sizes,
        difference=difference,
        absolute=np.hypot.reduce([parts[name] for name in ("rounding", "newton", "lasting")]),
        blame=blame,
        decay=decay,
        roughness=roughness.sum(axis=1) @ along,
        residual=r - change,
        narrow=narrow,
    )


def reference_sizes(sizes: Sizes, errors: Array, floor: Array | float = 0.0) -> Array:
    """Return what errors are relative to: the variation, or a flat function's relevant size."""
    is_noise = sizes.variation <= np.maximum(
        NOISE * abs(sizes.mean), FLAT * np.minimum(errors, 1e3 * NOISE * abs(sizes.mean))
    )
    is_flat = sizes.variation <= FLAT * errors + 1e3 * NOISE * sizes.relevant
    candidates = (
        sizes.variation,
        is_flat * 0.1 * sizes.relevant,
        is_noise * abs(sizes.mean),
        floor + 1e-300 + 0 * errors,
    )
    return np.max(candidates, axis=0)


def weakest_direction(
    collocation: Collocation, wide: Factor, narrow: Factor, harmless_gain: float = 0.0
) -> Weakest:
    """Find the change of the solution that the residuals notice least, by inverse iteration.

    The further its gain exceeds what is usual or known to be harmless, the better the two networks
    must agree on it.
    """

    pinned = _pinned(collocation, wide.J)
    is_shared = collocation.degrees.sum(axis=1) <= collocation.degree - NARROWER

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
    usual = USUAL_GAIN if len(collocation.box) <= GRID_DIMENSIONS else USUAL_SCATTERED_GAIN
    allowed = AGREEMENT + (1 - AGREEMENT) * max(usual, harmless_gain) / gain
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


class _Measure:
    """The size of a step in each function and unknown, once the constants have followed it."""

    def __init__(self, fitted: Fitted, masses: list[tuple[float, Mass]]) -> None:
        self.fitted, self.collocation = fitted, fitted.collocation
        self.masses = masses

    def refitted(self, step: Array) -> Array:
        response = self.fitted.response
        return (
            step
            if response is None
            else step + self.fitted.factor.sensitivities @ (response @ step)
        )

    def __call__(self, step: Array) -> Array:
        change = self.collocation.unit * self.refitted(step)
        return np.max([w**0.5 * norms(self.collocation, change, m) for w, m in self.masses], axis=0)

    def shares(self, step: Array, pull: Array, reference: Array) -> Array:
        """Divide a step's squared relative size among the weights, by what each `pull`s.

        The step is A^-1 pull, so its square step' M step equals (A^-1 M step)' pull. Thus a patch
        is blamed for the error that it causes, however far away that shows.
        """
        collocation, factor, response = self.collocation, self.fitted.factor, self.fitted.response
        relative = spread_out(collocation, self.fitted.scales / reference)
        relative /= relative.max()
        weights, constants = collocation.split(relative * self.refitted(step))
        load = relative * np.append(sum(w * (m @ weights) for w, m in self.masses), constants)
        if response is not None:
            load += response.T @ (factor.sensitivities.T @ load)
        return collocation.split(factor.solve(load) * pull)[0]


def _worst_member(collocation: Collocation, x: Array, change: Array) -> float:
    """Return how much larger the relative change is for a family's worst member than for all."""
    parameters, patches = collocation.problem.parameters, collocation.patches
    if not len(parameters):
        return 1.0
    rng, dimensions = np.random.default_rng(0), len(collocation.box)
    own = rng.integers(len(patches), size=MEMBERS)
    within = rng.uniform(-1, 2, (MEMBERS, dimensions)).clip(1e-9, 1 - 1e-9)  # errors peak on faces
    members = patches.low[own] + within * (patches.high - patches.low)[own]
    points = np.tile(random_points(collocation.box, MEMBERS).T, (MEMBERS, 1))
    points[:, parameters] = members[:, parameters].repeat(MEMBERS, axis=0)
    outside = collocation.problem.geometry.label(points.T)[:, None] == OUTSIDE

    def by_member(vector: Array) -> Any:
        values = collocation.field(vector).values(points)
        masked = np.ma.array(values, mask=np.broadcast_to(outside, values.shape))
        return masked.reshape(MEMBERS, MEMBERS, -1)

    values, squares = by_member(x), by_member(change) ** 2
    variation = values.std(axis=1)
    errors = np.sqrt(squares.mean(axis=1))
    is_flat = variation <= FLAT * errors
    worst = (errors / np.maximum(variation, is_flat * 1e-3 * variation.mean(axis=0))).max(axis=0)
    overall = np.sqrt(squares.mean(axis=(0, 1))) / values.std(axis=(0, 1))
    return float(np.ma.filled(worst / overall, 1.0).max(initial=1.0))


def _decay(collocation: Collocation, x: Array, reference: Array) -> Array:
    """Return the factor by which each patch's weights fall over the last two degrees."""
    relative = x / spread_out(collocation, reference)
    top, below = (
        (collocation.split(top_weights(collocation, relative, skip))[0] ** 2).sum(axis=(1, 2))
        for skip in (0, NARROWER)
    )
    return np.nan_to_num(np.sqrt(top / (below + 1e-300)), posinf=1)


def _fresh_step(fitted: Fitted) -> tuple[Array, Array]:
    """Return the step that other points would ask for, and their J'r."""
    old, x = fitted.collocation, fitted.x
    fresh = Collocation(old.problem, old.patches, old.degree, old.tick, old.earlier, like=old)
    weigh(fresh, x, fitted.scales)
    data = old.active[len(old.laws) :]
    blocks = [(fresh, block) for block in fresh.laws] + [(old, block) for block in data]
    residuals, pull = (
        [finite(owner.residual(x, [block])) for owner, block in blocks],
        np.zeros_like(x),
    )
    for (owner, block), r in zip(blocks, residuals, strict=True):
        pull += owner.jacobian(x, [block]).transposed_times(r)
    step = fitted.factor.solve(pull)
    # Our factor is that of the first points. Where those saw little, it overshoots.
    moved = x - old.unit * step
    changes = [
        finite(o.residual(moved, [b])) - r for (o, b), r in zip(blocks, residuals, strict=True)
    ]
    overshoot = sum(change @ change for change in changes) / (step @ pull + 1e-300)
    return step / (max(overshoot, 1.0) if old.problem.is_linear(fitted.factor.free) else 1.0), pull


def _scaled(blame: Array, error: float) -> Array:
    """Return blame in the same proportions, so that it adds up to the error's square."""
    return np.nan_to_num(blame / (blame.sum() + 1e-300) * min(error, 1e100) ** 2)


def _mixed(roughness: Array, blame: Array) -> Array:
    return roughness / (roughness.sum(axis=(1, 2), keepdims=True) + 1e-300) * blame[:, None, None]
