"""How wrong a fit is, and which patches are to blame, without knowing the answer.

A small residual shows nothing, since errors may grow. So every part of the estimate is a change
of the solution itself, found with the factor that is at hand:

1. the difference from a narrower network on the same patches;
2. the step that fresh points would ask for, which shows data that the first points missed;
3. rounding, and the step that LM left untaken.

To these comes the residual that no wider network would remove, which contradictions leave, and
in many variables the products that were not chosen. The sum is trusted only if both networks agree
on the direction in which errors grow most.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from helpers.checks import Array
from helpers.equations.accuracy.members import worst_member
from helpers.equations.accuracy.weakest import USUAL_GAIN, Weakest, weakest_direction
from helpers.equations.reading.formulas import finite
from helpers.equations.weights.blocks import Factor
from helpers.equations.weights.collocation import Collocation
from helpers.equations.weights.newton import Fitted, top_weights
from helpers.equations.weights.scaling import (
    FLAT,
    NOISE,
    ROUNDING,
    Sizes,
    norms,
    sizes_at,
    spread_out,
    weigh,
)
from helpers.equations.weights.tables import Mass

# If weights fall by a factor q over two degrees, the error left is q / (1 - q) of the difference
# from the narrower network. We take SAFETY times that, and keep the result within SHARE_LEFT.
SAFETY, SHARE_LEFT = 1.5, (0.2, 1.75)
WAVE_SAFETY = 3.0  # since a wave that neither network follows is missing from both
FAR_REACH = 2.5  # the most by which the upper bound rises, for errors that show far away
# If products were chosen, some of the next ones were never tried. Then we take:
CHOSEN_SHARE_LEFT = 0.7  # as the least share, in place of the one above
MISSED = 2.0  # times the error if one of them caused the residual, which covers most in our trials
UNTRIED_PEAKS = 2.0  # times more of a peak at a family's corners, beside that of the tried ones
ABSOLUTE = "rounding", "newton", "lasting", "missed"  # the parts that are no step of the weights


@dataclass(frozen=True)
class Estimate:
    """The relative `error` of a fit, by far the largest part of which has this `cause`.

    `difference` is a guess at the error itself, as a vector like x. `absolute` holds the part of
    each function's error that it does not show, `final` its size by the last of the masses, and
    `reference` what errors are relative to. For each patch, `blame` is its share of the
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
    final: Array
    reference: Array
    blame: Array
    decay: Array
    roughness: Array
    residual: Array
    narrow: Factor

    @property
    def mean_decay(self) -> float:
        """The decay of the patches that are to blame."""
        return float(np.average(self.decay, weights=self.blame + 1e-300))


def estimate_error(
    fitted: Fitted,
    goal: float,
    floor: Callable[[Array], Array | float] = lambda mean: 0.0,
    masses: list[tuple[float, Mass]] | None = None,
    harmless_gain: float = 0.0,
    is_wave: bool = False,
) -> Estimate:
    """Estimate the largest relative L2 error among the functions and unknowns.

    A function's variation counts as at least `floor`. The error is the largest by any of the
    weighted `masses`. The costly fresh points are drawn only if all else meets `goal`. If the
    solution `is_wave`, what both networks damp stays wrong for good, so its errors all reach far.
    """
    collocation, x, wide = fitted.collocation, fitted.x, fitted.factor
    J, unit, sizes = wide.J, collocation.unit, sizes_at(collocation, x)
    narrow = Factor(J, wide.free, width=collocation.selection.narrow)
    weakest = weakest_direction(collocation, wide, narrow, harmless_gain)
    measure = _Measure(fitted, masses or [(1.0, collocation.mass)])
    parts = {
        "rounding": measure(_rounding_step(fitted)) + ROUNDING * sizes.magnitude,
        "newton": weakest.shortfall * norms(collocation, fitted.remainder),
    }

    def relative(name: str) -> float:
        return (parts[name] / reference).max()

    # The step from the narrower network to ours.
    r, top = collocation.residual(x), top_weights(collocation, x) / unit
    step = top - narrow.least_squares(r - J @ top)
    change = J @ step
    reference = reference_sizes(sizes, measure(step) + parts["rounding"], floor(sizes.mean))
    shares = measure.shares(step, J.transposed_times(change), reference)
    blame = abs(shares.sum(axis=(1, 2)))

    # What is left of the error after that step, judged by how fast each patch converges.
    cost, narrow_cost = collocation.by_patch(r), collocation.by_patch(r - change)
    decay = np.maximum(_decay(collocation, x, reference), np.sqrt(cost / (narrow_cost + 1e-300)))
    relative_step = unit * step / spread_out(collocation, reference)
    reach = FAR_REACH if is_wave else _far_reach(collocation, relative_step, blame)
    is_complete = collocation.selection.is_complete
    least = SHARE_LEFT[0] if is_complete else CHOSEN_SHARE_LEFT
    safety = WAVE_SAFETY if is_wave else SAFETY
    left = np.clip(safety * decay / np.maximum(1 - decay, 1e-9), least, SHARE_LEFT[1] * reach)
    share_left = np.sqrt(np.average(left**2, weights=blame + 1e-300))
    if fitted.response is not None:  # values at points converge more slowly than their mean
        share_left = max(share_left, 3 * SHARE_LEFT[0])
    peak = worst_member(collocation, x, unit * step)
    peak += 0 if is_complete else UNTRIED_PEAKS * (peak - 1)
    share_left *= peak
    difference = share_left * unit * measure.refitted(step)
    parts["detail"] = share_left * measure(step)
    blame = _scaled(blame * left**2, relative("detail"))

    # The cost that would be left if each widening removed four fifths as much as the last.
    lasting = np.sqrt(collocation.volumes * (cost - 4 * (narrow_cost - cost).clip(0)).clip(0))
    lasting *= max(3 * min(weakest.gain, 1e9) / USUAL_GAIN, 1) * measure.masses[0][0] ** 0.5
    to_reference = (fitted.scales / reference)[: collocation.shape[1]].min()
    parts["lasting"] = lasting.sum() * to_reference * reference
    if (parts["lasting"] > parts["detail"]).all():
        blame += _scaled(lasting**2 * (lasting > lasting.max() / 2), relative("lasting"))

    # If products were chosen, the cost may come from one that was missed.
    growth = peak * np.clip(weakest.gain / USUAL_GAIN, 1, 1e9)
    missed = 0 * cost if is_complete else growth**2 * _from_missed_products(fitted, cost)
    parts["missed"] = np.sqrt(missed.sum() * measure.masses[0][0]) * to_reference * reference
    blame += _scaled(missed, relative("missed"))

    if weakest.is_resolved and (sum(parts.values()) <= goal * reference).all():
        step, pull = _fresh_step(fitted)
        parts["data"] = measure(step) * worst_member(collocation, x, unit * step)
        fresh_shares = measure.shares(step, pull, reference)
        blame += _scaled(abs(fresh_shares.sum(axis=(1, 2))), relative("data"))
        difference += unit * measure.refitted(step)
    total = np.hypot.reduce(list(parts.values()))
    error = float(np.nan_to_num((total / reference).max(), nan=np.inf))

    roughness = abs(shares) + 1e-6 * collocation.split(top)[0] ** 2
    if not weakest.is_resolved:  # then the patches must follow that direction too
        doubt = _scaled(collocation.by_patch(J @ weakest.mismatch), max(error, 2 * goal))
        rough = collocation.split(top_weights(collocation, weakest.direction))[0] ** 2
        roughness = _mixed(roughness, blame) + _mixed(rough, doubt)
        blame += doubt
    return Estimate(
        error=error,
        cause=max(parts, key=relative),
        weakest=weakest,
        sizes=sizes,
        difference=difference,
        absolute=np.hypot.reduce([parts[name] for name in ABSOLUTE]),
        final=norms(collocation, difference, measure.masses[-1][1]),
        reference=reference,
        blame=blame,
        decay=decay,
        roughness=_by_axis(collocation, roughness),
        residual=r - change,
        narrow=narrow,
    )


def reference_sizes(sizes: Sizes, errors: Array, floor: Array | float = 0.0) -> Array:
    """Return what errors are relative to: the variation, or a flat function's relevant size."""
    offset, amplified_noise = abs(sizes.mean), 1e3 * NOISE
    noise = np.maximum(NOISE * offset, FLAT * np.minimum(errors, amplified_noise * offset))
    is_constant = sizes.variation <= noise
    is_flat = sizes.variation <= FLAT * errors + amplified_noise * sizes.relevant
    size = np.max([sizes.variation, is_flat * 0.1 * sizes.relevant, is_constant * offset], axis=0)
    return np.maximum(size, floor + 1e-300)


def _far_reach(collocation: Collocation, step: Array, blame: Array) -> Array:
    """Return by how much the error that each patch causes exceeds the error within it.

    What a re-entrant corner causes far away falls more slowly with the degree than any local error.
    """
    own = collocation.volumes * (collocation.split(step)[0] ** 2).sum(axis=(1, 2))
    ratio = (blame / (blame.sum() + 1e-300)) / (own / (own.sum() + 1e-300) + 1e-300)
    return np.sqrt(finite(ratio)).clip(1, FAR_REACH)


def _from_missed_products(fitted: Fitted, cost: Array) -> Array:
    """Return each patch's squared error, if a product as smooth as any new one caused its cost."""
    collocation = fitted.collocation
    stiffness = fitted.factor.J.gram.own.diagonal(axis1=1, axis2=2).reshape(collocation.shape)
    softest = stiffness[..., collocation.selection.narrow :].min(axis=(1, 2))
    return MISSED**2 * collocation.volumes * cost / (softest + 1e-300)


def _rounding_step(fitted: Fitted) -> Array:
    """Return how the solution answers to noise of the size of rounding, in every residual."""
    rng, noise = np.random.default_rng(0), []
    for block in fitted.collocation.active:
        bound = ROUNDING * block.rounding(fitted.x)
        noise.append(block.flat(bound * rng.standard_normal(bound.shape)))
    return fitted.factor.least_squares(np.concatenate(noise))


def _by_axis(collocation: Collocation, amounts: Array) -> Array:
    """Divide amounts for the last weights among the axes along which their products wiggle."""
    narrow = collocation.selection.narrow
    degrees = collocation.selection.degrees[narrow:]
    return amounts[..., narrow:].sum(axis=1) @ (degrees / degrees.sum(axis=1, keepdims=True)) ** 2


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


def _decay(collocation: Collocation, x: Array, reference: Array) -> Array:
    """Return the factor by which each patch's weights fall over the last two degrees."""
    selection = collocation.selection
    squares = (collocation.split(x / spread_out(collocation, reference))[0] ** 2).sum(axis=1)
    top = squares[:, selection.narrow :].sum(axis=1)
    below = squares[:, selection.narrowest : selection.narrow].sum(axis=1)
    return np.nan_to_num(np.sqrt(top / (below + 1e-300)), posinf=1)


def _fresh_step(fitted: Fitted) -> tuple[Array, Array]:
    """Return the step that other points would ask for, and their J'r."""
    old, x = fitted.collocation, fitted.x
    fresh = Collocation(old.problem, old.patches, old.selection, old.tick, old.earlier, like=old)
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
