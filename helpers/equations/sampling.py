"""Where to put the points at which residuals are trained and judged."""

from itertools import product

import numpy as np

from helpers.checks import Array
from helpers.equations.field import Field
from helpers.equations.residuals import Residual, moved


def even(count: int, dimensions: int, rng: np.random.Generator) -> Array:
    """Return evenly spread points in the unit cube: a Kronecker sequence, shifted at random."""
    ratio = 2.0
    for _ in range(40):  # the root of x^(d + 1) = x + 1, which is the golden ratio for d = 1
        ratio = (1 + ratio) ** (1 / (dimensions + 1))
    steps = ratio ** -np.arange(1.0, dimensions + 1)
    return (rng.random(dimensions) + np.arange(count)[:, None] * steps) % 1


def draw(
    residual: Residual, field: Field, count: int, rng: np.random.Generator, crowd: bool = True
) -> Array:
    """Return `count` points in each cell, and fewer on a face. They may `crowd` near the edges."""
    if residual.points is not None:
        return residual.points
    free, dimensions = residual.free, len(field.edges)
    if len(free) < dimensions:
        count = int(min(count, 2 * count ** (len(free) / dimensions))) if free else 1
    parts = []
    for cell in product(*(range(len(field.edges[axis]) - 1) for axis in free)):
        points = moved(np.zeros((count, dimensions)), residual.terms[0].place)
        unit = even(count, len(free), rng)
        unit = np.sin(np.pi / 2 * unit) ** 2 if crowd else unit
        for column, axis, i in zip(unit.T, free, cell, strict=True):
            low, high = field.edges[axis][i : i + 2]
            points[:, axis] = low + (high - low) * column
        parts.append(points)
    return np.concatenate(parts)


def uniform(edges: tuple[Array, ...], count: int, rng: np.random.Generator) -> Array:
    """Return points spread evenly over a box."""
    low, high = np.array([axis[[0, -1]] for axis in edges]).T
    return low + (high - low) * even(count, len(edges), rng)


class Walkers:
    """Points that gather where a residual or its top derivative is large, by Metropolis steps.

    A thin front holds next to none of any fresh draw. Walkers that found it stay, and follow it.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.points = rng, np.empty(0)

    def gather(self, residual: Residual, field: Field, count: int) -> Array:
        """Return about as many points as `draw` does: half of them new, and half the walkers."""
        if residual.points is not None or not residual.free:
            return draw(residual, field, count, self.rng)
        rng, free = self.rng, residual.free
        fresh = draw(residual, field, count // 2, rng, crowd=not residual.interior)
        # Each walker is offered a step of any size from tiny to large, and then a jump to anywhere.
        far = rng.permutation(draw(residual, field, count // 2, rng, crowd=False))
        here = np.resize(self.points if len(self.points) else fresh, far.shape)
        near, (_, inner, half) = here.copy(), field.locate(here)
        turns = rng.standard_normal(here.shape) * 10 ** rng.uniform(-2.5, -0.5, here.shape)
        near[:, free] += (half * (np.sin(np.arcsin(inner.clip(-1, 1)) + turns) - inner))[:, free]

        pool = np.vstack([near, far, here])
        values = residual.values(field, pool)
        error = residual.misfit(field, pool, values) * residual.weights(field, pool, values)
        top = np.argmax([sum(term.order) for term in residual.terms])
        sizes = np.nan_to_num(abs(np.hstack([error, values[top]])), posinf=0) + 1e-300
        sizes = sizes.reshape(3, len(here), -1)
        *pulls, pull = (sizes / sizes[1].mean(axis=0)).sum(axis=2)
        for offer, offered in zip((near, far), pulls, strict=True):
            go = rng.random(len(pull)) * pull < offered
            here[go], pull[go] = offer[go], offered[go]
        self.points = here
        return np.vstack([fresh, here])
