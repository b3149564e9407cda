"""From an error estimate to better networks: wider ones, or more patches."""

from dataclasses import replace

import numpy as np

from helpers.checks import Array
from helpers.equations.accuracy.estimate import Estimate
from helpers.equations.accuracy.importance import importance
from helpers.equations.accuracy.progress import MAX_BYTES, memory
from helpers.equations.layout.patches import Tree
from helpers.equations.layout.regions import GRID_DIMENSIONS
from helpers.equations.layout.selection import LEAST_NEW, MAX_DEGREE, NARROWER, Selection, width
from helpers.equations.reading.problem import Problem
from helpers.equations.weights.collocation import Collocation
from helpers.equations.weights.newton import Fitted

DEGREE_ABOVE_DIGITS = (8, 7.5, 3)  # by the number of variables: the fastest in our trials
SMOOTH = 0.35  # weights that fall faster than this over two degrees show a smooth solution
CHEAP_WEIGHTS = 800  # up to here, a round takes about the same time whatever its size
SPLIT_GAIN = 8  # the factor by which one round of splitting typically lowers the error
LEFT_ALONE = 0.02  # the share of the squared error that one round may leave untreated
ROUGH = 0.25  # a patch is split along the axes that have this share of its roughest one's blame
OFF_CENTRE = 0.6  # a residual whose centre lies further out, on [-1, 1], points at a singularity
GRADING = 0.25  # the share of a patch that is split off towards a singularity
LEAST_DEGREE = 4  # or the narrower network would be no fair test
# In many variables:
MEMORY_SHARE = 0.8  # of the limit, to aim for, since memory is not quite the square of the weights
HIGHEST = MAX_DEGREE - 2 * NARROWER  # of a significant product, so that two more steps still fit
FRUITLESS = 0.7  # new products that leave more of the residual than this were the wrong ones
SLOW, COSTLY_WEIGHTS = 0.5, 1500  # a network that converges more slowly is split from this size on


def working_degree(problem: Problem, goal: float) -> int:
    """Return the degree that suits many patches, or in many variables the one to start from."""
    dimensions, order = len(problem.cuts), int(problem.orders.max())
    if dimensions > GRID_DIMENSIONS:
        return max(order + NARROWER, LEAST_DEGREE)
    degree = round(DEGREE_ABOVE_DIGITS[dimensions - 1] - np.log10(goal)) + 2 * max(order - 2, 0)
    return max(degree, order + LEAST_DEGREE)


def improved(fitted: Fitted, estimate: Estimate, goal: float) -> tuple[Tree, Selection]:
    """Return the next tree and products: widen the networks or split, whichever costs less."""
    dimensions = len(fitted.collocation.box)
    if dimensions > GRID_DIMENSIONS:
        return _in_many_variables(fitted, estimate, goal)
    tree, degree = _in_few_variables(fitted.collocation, estimate, goal)
    return tree, Selection.up_to(dimensions, degree)


def _in_many_variables(fitted: Fitted, estimate: Estimate, goal: float) -> tuple[Tree, Selection]:
    """Renew the products, and split only if that will not do."""
    collocation, selection = fitted.collocation, fitted.collocation.selection
    dimensions, sizes = len(collocation.box), importance(fitted, estimate.weakest)

    # How much of the narrower network's residual did the new products leave?
    residual = np.linalg.norm(collocation.residual(fitted.x))
    share_left = residual / np.linalg.norm(estimate.residual)
    degree = selection.degree + int(share_left > FRUITLESS)

    # Memory grows about as the square of the number of products.
    most = int(len(selection) * (MEMORY_SHARE * MAX_BYTES / memory(collocation)) ** 0.5)
    is_full = most < (1 + LEAST_NEW) * max(len(selection), width(dimensions, degree))
    is_slow = share_left > SLOW and len(selection) > COSTLY_WEIGHTS and estimate.error > goal
    is_too_high = selection.degrees[sizes > 1].max(initial=0) > HIGHEST
    if is_slow or is_full or is_too_high:
        # Smaller patches need other products, so they start again from a cheap, complete set.
        first = Selection.up_to(dimensions, working_degree(collocation.problem, goal))
        while first.degree < selection.degree and (wider := cheaply_widened(first)):
            first = wider
        return split(collocation, estimate, goal), first

    if estimate.weakest.is_resolved and degree == selection.degree:  # near the goal, a few will do
        growth = max(np.sqrt(estimate.error / goal), 1 + LEAST_NEW)
        most = int(min(most, growth * len(selection)))
    return collocation.patches.tree, selection.renewed(sizes, degree, most)


def cheaply_widened(selection: Selection) -> Selection | None:
    """Return all products of one more degree, if that is better than halving in many variables."""
    dimensions, degree = selection.degrees.shape[1], selection.degree + 1
    if dimensions > GRID_DIMENSIONS and len(selection) < width(dimensions, degree) <= CHEAP_WEIGHTS:
        return Selection.up_to(dimensions, degree)
    return None


def _in_few_variables(
    collocation: Collocation, estimate: Estimate, goal: float
) -> tuple[Tree, int]:
    """Return the next tree and degree."""
    tree, degree = split(collocation, estimate, goal), collocation.selection.degree
    dimensions = len(collocation.box)
    decay = estimate.mean_decay
    if decay > SMOOTH or estimate.cause == "data":
        return tree, min(degree, working_degree(collocation.problem, goal) + NARROWER)
    steps = NARROWER * np.log(goal / max(estimate.error, 2 * goal)) / np.log(max(decay, 1e-3))
    steps = steps if estimate.weakest.is_resolved else np.maximum(steps, NARROWER)
    wider = np.arange(
        degree + (1 if estimate.weakest.is_resolved else NARROWER),
        min(degree + int(np.ceil(steps)), MAX_DEGREE) + 1,
    )
    growth = np.array([width(dimensions, d) for d in wider.tolist()]) / collocation.shape[2]
    is_cheap = growth * np.prod(collocation.shape) <= CHEAP_WEIGHTS
    # The work grows about as the weights of a patch^2.5, and as the number of patches^1.5.
    more_patches = len(tree.leaves) / len(collocation.patches.tree.leaves)
    price_of_width = (
        2.5 * np.log(growth) / ((wider - degree) / NARROWER * -np.log(max(decay, 1e-3)))
    )
    price_of_split = (
        1.5 * np.log(more_patches) / np.log(np.clip(estimate.error / goal, 2, SPLIT_GAIN))
    )
    is_cheaper = (price_of_width < price_of_split) & (wider <= degree + 2 * NARROWER)
    is_possible = (is_cheap | is_cheaper) & (growth**2 * memory(collocation) < MAX_BYTES)
    if is_possible.any():
        return collocation.patches.tree, int(wider[is_possible][-1])
    return tree, min(degree, working_degree(collocation.problem, goal) + 2 * NARROWER)


def to_split(blame: Array, goal: float) -> Array:
    """Return the patches with the most blame, the worst first, and not those with little."""
    order = np.argsort(blame)
    is_left = blame[order].cumsum() <= max(LEFT_ALONE * blame.sum(), min(goal**2, blame.sum()) / 3)
    return order[~is_left][::-1]


def split(collocation: Collocation, estimate: Estimate, goal: float) -> Tree:
    """Halve the patches to blame along their rough axes, or grade them towards a singularity."""
    patches, tree = collocation.patches, collocation.patches.tree
    chosen = to_split(estimate.blame, goal)
    chosen = chosen[np.unique(patches.leaf[chosen], return_index=True)[1]]
    leaves, roughness = patches.leaf[chosen], estimate.roughness[chosen]
    roughness = roughness * tree.can_split(leaves)
    share = ROUGH if len(collocation.box) <= GRID_DIMENSIONS else 1  # or pieces would be too many
    is_rough = roughness >= share * roughness.max(axis=1, keepdims=True)

    centre = centres(collocation, estimate)[chosen]
    centre = 2 * (centre - tree.low[leaves]) / (tree.high - tree.low)[leaves] - 1
    is_singular = is_rough & (abs(centre) > OFF_CENTRE) & (estimate.decay[chosen, None] > SMOOTH)
    # Each round that finds the same singularity goes twice as deep, but no deeper than needed.
    needed = np.ceil(np.log(goal / np.sqrt(estimate.blame[chosen])) / np.log(GRADING) / 1.5).clip(1)
    depth = np.minimum(2 ** tree.grading[leaves], needed)
    orders = collocation.problem.orders.max(axis=0).clip(1)
    steps = is_singular * np.maximum((is_singular * orders).max(axis=1, keepdims=True) // orders, 1)
    rounds = tree.grading[leaves] + 1

    grading = tree.grading.copy()
    grading[leaves] = 0
    tree, boxes, origin = replace(tree, grading=grading).halved(leaves, is_rough & ~is_singular)
    for level in range(int(depth.max(initial=0))):
        for step in range(steps.max(initial=0)):
            for axis in range(len(orders)):
                goes_on = (level < depth[origin]) & (step < steps[origin, axis])
                goes_on &= tree.can_split(boxes)[:, axis]
                tree, boxes[goes_on] = graded(
                    tree, boxes[goes_on], axis, centre[origin[goes_on], axis] > 0
                )
    tree.grading[boxes] = (rounds * is_singular.any(axis=1))[origin]
    return tree


def graded(tree: Tree, boxes: Array, axis: int, at_high_end: Array) -> tuple[Tree, Array]:
    """Split a small piece off one end of each box. Return the tree, and those pieces."""
    low, high = tree.low[boxes, axis], tree.high[boxes, axis]
    position = np.where(at_high_end, high - GRADING * (high - low), low + GRADING * (high - low))
    return tree.split(boxes, axis, position), len(tree.axis) + 2 * np.arange(
        len(boxes)
    ) + at_high_end


def centres(collocation: Collocation, estimate: Estimate) -> Array:
    """Return where in each patch the residual is concentrated."""
    patches, axes = collocation.patches, range(len(collocation.box))
    moments = np.column_stack([collocation.by_patch(estimate.residual, axis) for axis in axes])
    local = moments / (collocation.by_patch(estimate.residual)[:, None] + 1e-300)
    return patches.low + (patches.high - patches.low) * (local + 1) / 2
