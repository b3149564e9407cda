"""Which products a network adds up.

In a few variables it takes all those whose degrees add up to at most some number. In many, that
would soon be too many, and most of them would not matter. There a network grows by the products
whose neighbours have large weights, as in adaptive sparse polynomial approximation.
"""

from dataclasses import dataclass, field
from functools import cache, cached_property
from math import comb

import numpy as np

from helpers.checks import Array

MAX_DEGREE = 24  # in one variable: the hidden layer gives no more
NARROWER = 2  # degrees between a network and the one that it is compared with: one even, one odd
FALL = 0.1  # the factor by which a weight is expected to fall over those two degrees
DOUBT = 0.05  # how much an insignificant product counts in forecasts, since it may be chance
PROMISING = 1.5  # new products for each significant one
LEAST_NEW = 0.2  # beside those that are kept, or the narrower network would hardly differ
NARROWEST = 0.5  # of those kept: the new weights are compared with the less important rest
Span = tuple[int, int]  # of variables, as for a range


def width(dimensions: int, degree: int) -> int:
    """Return the number of products whose degrees add up to at most `degree`."""
    return comb(degree + dimensions, dimensions) if degree >= 0 else 0


@cache
def all_degrees(dimensions: int, degree: int) -> Array:
    """Return those products' degrees in each variable, with the smoothest first."""
    if not dimensions:
        return np.zeros((1, 0), int)
    others = all_degrees(dimensions - 1, degree)
    rows = np.vstack(
        [np.insert(others[others.sum(axis=1) <= degree - k], 0, k, 1) for k in range(degree + 1)]
    )
    return rows[np.argsort(rows.sum(axis=1), kind="stable")]


@dataclass(frozen=True, eq=False)
class Selection:
    """Products by their `degrees` (products, variables): all up to a `degree`, and perhaps more.

    The narrower network takes the first `narrow` of them, and a still narrower one `narrowest`.
    """

    degree: int
    degrees: Array
    narrow: int
    narrowest: int
    kept: dict[tuple[Span, Span], Array] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.degrees)

    @staticmethod
    @cache
    def up_to(dimensions: int, degree: int) -> Selection:
        """Return all products whose degrees add up to at most `degree`."""
        narrow, narrowest = (width(dimensions, degree - k * NARROWER) for k in (1, 2))
        return Selection(degree, all_degrees(dimensions, degree), narrow, narrowest)

    @property
    def is_complete(self) -> bool:
        """Whether these are just the products up to the `degree`, so that none were chosen."""
        return len(self) == width(self.degrees.shape[1], self.degree)

    @cached_property
    def highest(self) -> Array:
        """The highest degree in each variable."""
        return self.degrees.max(axis=0)

    @cached_property
    def has_double(self) -> Array:
        """Whether each product is still there with its degree doubled, (products, variables)."""
        keys, steps = _keys(self.degrees)[:, None], _steps(self.degrees.shape[1])
        return np.isin(keys + self.degrees * steps, keys)

    def starts_with(self, other: Selection) -> bool:
        """Return whether the other's products are the first of ours."""
        return np.array_equal(self.degrees[: len(other)], other.degrees)

    def count(self, axes: list[int]) -> int:
        """Return how many products differ in these variables."""
        return len(np.unique(_keys(self.degrees[:, axes])))

    def factors(self, part: Span, whole: Span) -> Array:
        """Return, for each product in the `whole` span of variables, its factor in a `part` of it.

        The products in all variables come in our order, and those in fewer in that of their keys.
        """
        if (part, whole) not in self.kept:
            degrees = self.degrees
            if whole != (0, degrees.shape[1]):
                degrees = degrees[np.unique(_keys(degrees[:, slice(*whole)]), return_index=True)[1]]
            keys = _keys(degrees[:, slice(*part)])
            is_single = part[1] == part[0] + 1  # whose table has every degree, used or not
            self.kept[part, whole] = keys if is_single else np.unique(keys, return_inverse=True)[1]
        return self.kept[part, whole]

    def renewed(self, importance: Array, degree: int, most: int) -> Selection:
        """Return all products up to `degree`, those of `importance` above 1, and promising ones.

        The narrower network takes only what we had before. There are no more than `most` in all.
        """
        order = np.argsort(-importance, kind="stable")
        significant = self.degrees[order[importance[order] > 1]]
        old, new = (all_degrees(self.degrees.shape[1], own) for own in (self.degree, degree))
        kept = _distinct(np.vstack([old, significant]))
        count = len(kept) + max(PROMISING * len(significant), LEAST_NEW * len(kept))
        count = min(int(count) + len(new) - len(old), most)
        sizes = np.where(importance > 1, importance, DOUBT * importance)
        degrees = _distinct(np.vstack([kept, new, _beyond(self.degrees, sizes)]))[:count]
        narrow = min(len(kept), int(len(degrees) / (1 + LEAST_NEW)))
        return Selection(degree, degrees, narrow, int(NARROWEST * narrow))


def _steps(dimensions: int) -> Array:
    """Return what one more degree in each variable adds to a product's key."""
    return (2 * MAX_DEGREE + 1) ** np.arange(dimensions)


def _keys(degrees: Array) -> Array:
    """Return one whole number for each product, with its degrees as the digits."""
    return degrees @ _steps(degrees.shape[1])


def _distinct(degrees: Array) -> Array:
    """Return the products without repeats, in the same order."""
    return degrees[np.sort(np.unique(_keys(degrees), return_index=True)[1])]


def _beyond(degrees: Array, sizes: Array) -> Array:
    """Return the products one or two degrees beyond these, with the most promising first.

    A size is expected to fall along a variable as the largest ones do. So a variable in which the
    solution is linear gets no further degrees, and one in which it is even gets no odd ones.
    """
    found, expected = [], []
    for own, unit in zip(degrees.T, np.eye(degrees.shape[1], dtype=int), strict=True):
        largest = np.zeros(own.max() + 1 + NARROWER)
        np.maximum.at(largest, own, sizes)
        for degree in np.setdiff1d(np.arange(NARROWER, len(largest)), own):
            largest[degree] = FALL * largest[degree - NARROWER]
        for step in range(1, NARROWER + 1):
            is_possible = own + step <= MAX_DEGREE
            fall = np.fmin(largest[own + step] / largest[own], 1)
            found.append(degrees[is_possible] + step * unit)
            expected.append((sizes * fall)[is_possible])
    return np.vstack(found)[np.argsort(-np.concatenate(expected), kind="stable")]
