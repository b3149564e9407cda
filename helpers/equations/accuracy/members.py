"""The members of a family, each of which must meet the tolerance by itself."""

from itertools import product
from typing import Any

import numpy as np

from helpers.checks import Array
from helpers.equations.layout.shapes import OUTSIDE, random_points
from helpers.equations.weights.collocation import Collocation
from helpers.equations.weights.scaling import FLAT

MEMBERS = 48  # that are compared besides the corners, on as many points each
FLAT_SIZE = 1e-3  # of the mean variation: what a flat member's error is relative to instead


def worst_member(collocation: Collocation, x: Array, change: Array) -> float:
    """Return how much larger the relative change is for a family's worst member than for all."""
    parameters, patches = collocation.problem.parameters, collocation.patches
    if not len(parameters):
        return 1.0
    rng, dimensions = np.random.default_rng(0), len(collocation.box)
    own = rng.integers(len(patches), size=MEMBERS)
    within = rng.uniform(-1, 2, (MEMBERS, dimensions)).clip(1e-9, 1 - 1e-9)  # errors peak on faces
    members = patches.low[own] + within * (patches.high - patches.low)[own]
    members = np.vstack([members[:, parameters], *product(*collocation.box[parameters])])
    points = np.tile(random_points(collocation.box, MEMBERS).T, (len(members), 1))
    points[:, parameters] = members.repeat(MEMBERS, axis=0)
    outside = collocation.problem.geometry.label(points.T)[:, None] == OUTSIDE

    def by_member(vector: Array) -> Any:
        values = collocation.field(vector).values(points)
        masked = np.ma.array(values, mask=np.broadcast_to(outside, values.shape))
        return masked.reshape(len(members), MEMBERS, -1)

    values, squares = by_member(x), by_member(change) ** 2
    variation = values.std(axis=1)
    errors = np.sqrt(squares.mean(axis=1))
    is_flat = variation <= FLAT * errors
    worst = (errors / np.maximum(variation, is_flat * FLAT_SIZE * variation.mean(axis=0))).max(
        axis=0
    )
    overall = np.sqrt(squares.mean(axis=(0, 1))) / values.std(axis=(0, 1))
    return float(np.ma.filled(worst / overall, 1.0).max(initial=1.0))
