"""Whether to look beyond the minimum that a descent found, and where else to start."""

import numpy as np
from numpy.linalg import norm

from helpers.checks import Array
from helpers.curves.descent import End
from helpers.curves.residuals import Residuals

NEARLY_LINEAR = 0.7  # the relative error of a linear model about one width from a peak's centre
COLLAPSE = 5.0  # a parameter that acts this much less than at x0 has lost what it was aimed at
REVERSED = -0.5  # the cosine below which it acts the other way, as when a peak has become a dip
FEW = 10  # degrees of freedom, with which a pattern in the residuals cannot be told from noise
PATTERN = 0.3  # a correlation of neighbouring residuals that noise seldom reaches
CLOSE = 0.01  # a share that is too small to matter, of the residuals or of a parameter's effect
POLE_SCAN = np.geomspace(1 / 4, 4, 41)  # factors on a parameter: enough to span a tenfold dilution
SPIKE = 2.5  # the nearest point to a pole is 3 times as high as those two places on, or more
NUDGE = 0.1  # the move off a possible saddle, as a share of the residuals or of the parameter
NEGATED = 0.15  # the chance of a new sign: a guess has its size wrong more often than its sign


def is_in_doubt(f: Residuals, x0: Array, end: End) -> bool:
    """Return whether there is reason to look for a lower minimum.

    A poor fit is no reason if x0 was aimed at it: the caller may want the smaller of two peaks.
    """
    if end.is_exact:
        return False
    if end.is_degenerate or _is_near_pole(f, end):
        return True
    return _may_be_poor(end) and not _is_aimed_at(f, x0, end)


def _is_near_pole(f: Residuals, end: End) -> bool:
    """Return whether the residuals spike when one parameter is scaled."""
    x, _, r, _ = end.fit
    for axis in np.diag(x):
        changes = np.array([norm(f(x + (factor - 1) * axis) - r) for factor in POLE_SCAN])
        if any(changes[2:-2] > SPIKE * np.maximum(changes[:-4], changes[4:])):
            return True
    return False


def _may_be_poor(end: End) -> bool:
    """Return whether the residuals may follow a curve of their own, which a better fit explains.

    Rows are neighbours if they come in order, or if a parameter acts on them alike.
    """
    x, cost, r, _ = end.fit
    if norm(r) < CLOSE * norm(end.J * x, axis=0).min():
        return False
    orders = [r, *r[np.argsort(end.J, axis=0, kind="stable").T]]
    return len(r) - len(x) <= FEW or any(s[1:] @ s[:-1] > PATTERN * cost for s in orders)


def _is_aimed_at(f: Residuals, x0: Array, end: End) -> bool:
    """Return whether each parameter acts at x0 much as it does at the minimum."""
    x, _, r, _ = end.fit
    J0, J = f.differences(x0), end.J
    before, after = norm(J0, axis=0), norm(J, axis=0)
    if any(before > COLLAPSE * after) or any((J0 * J).sum(axis=0) < REVERSED * before * after):
        return False
    for j, move in enumerate(np.diag(x0 - x)):
        linear = J[:, j] * move[j]
        if not norm(f(x + move) - r - linear) <= NEARLY_LINEAR * norm(linear) + CLOSE * norm(r):
            return False
    return True


def nudged(x0: Array, end: End, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return a start on either side. Descent leads back to a minimum, but away from a saddle."""
    x, _, r, _ = end.fit
    sizes = _nonzero(np.maximum(abs(x), abs(x0)))
    nudge = NUDGE * np.fmin(norm(r) / norm(end.J, axis=0), sizes) * rng.standard_normal(len(x))
    return x + nudge, x - nudge


def negated(x: Array, j: int) -> Array:
    """Return x with one sign changed, which moves the pole of 1 / (x + t) off the data."""
    return np.where(np.arange(len(x)) == j, -x, x)


def scattered(f: Residuals, x: Array, decades: float, rng: np.random.Generator) -> Array:
    """Return x with some of its parameters scaled at random, by up to `decades` powers of ten."""
    n = len(x)
    signs = np.where(rng.random(n) < NEGATED, -1, 1)
    drawn = signs * _nonzero(x) * 10 ** rng.uniform(-decades, decades, n)
    between_bounds = f.lower + (f.upper - f.lower) * rng.random(n)
    is_outside = drawn != f.clip(drawn)
    drawn = np.where(is_outside & np.isfinite(between_bounds), between_bounds, drawn)
    is_chosen = rng.permutation(n) <= rng.integers(n)  # from one parameter to all
    return np.where(is_chosen, drawn, x)


def _nonzero(x: Array) -> Array:
    return np.where(x == 0, 1.0, x)
