"""Weighted points for the L2 integral of an error, which share no code with `solve`."""

import numpy as np
import sympy as sp
from matplotlib.path import Path
from scipy.stats import qmc

COUNTS = {1: 2**13, 2: 2**14}  # points, by the number of variables
MORE_VARIABLES = 2**15
MOST_DRAWN = 2**20  # in search of enough points inside a thin region
HALVINGS = 30  # an error of 1 that hides closer than 1e-9 to a corner adds under 1e-9 in a plane
MOST_GRADED = 3  # variables: each graded one doubles the largest weight


def graded(uniform, low, high, places):
    """Spread half of some uniform numbers evenly, and crowd the rest towards places and ends.

    Returns the coordinates, and the inverse of their density.
    """
    offsets = 0.5 ** np.arange(1, HALVINGS + 1)
    centres = (np.array([low, high, *places], dtype=float) - low) / (high - low)
    edges = np.add.outer(centres, np.concatenate([-offsets, [0], offsets]))
    edges = np.unique(edges.clip(0, 1))
    widths = np.diff(edges)
    shares = (widths + 1 / len(widths)) / 2
    totals = np.concatenate([[0], np.cumsum(shares)])
    cell = np.searchsorted(totals[1:-1], uniform)
    return low + (high - low) * np.interp(uniform, totals, edges), (widths / shares)[cell]


def sample(domain, focus, region=None):
    """Return scrambled Sobol points in a region, a row for each variable, and their weights."""
    count = wanted = COUNTS.get(len(domain), MORE_VARIABLES)
    while True:
        points, weights = in_box(domain, focus, count)
        if region is None:
            return points, weights
        inside = contains(region, list(domain), points)
        if inside.sum() >= wanted / 2 or count >= MOST_DRAWN:
            return points[:, inside], weights[inside]
        count *= 2


def in_box(domain, focus, count):
    points = qmc.Sobol(len(domain), bits=52, rng=0).random(count).T.copy()
    weights = np.full(count, 1 / count)
    for row, (variable, ends) in zip(points, domain.items(), strict=True):
        low, high = map(float, ends)
        if len(domain) <= MOST_GRADED:
            row[:], stretch = graded(row, low, high, focus.get(variable, []))
            weights *= stretch
        else:
            row[:] = low + (high - low) * row
    return points, weights


def contains(region, variables, points):
    """Tell which points lie in a region, given as for `solve`."""
    if isinstance(region, sp.Polygon):
        return Path(np.array(region.vertices, dtype=float)).contains_points(points[:2].T)
    if isinstance(region, sp.Ellipse):
        radii = np.array([region.hradius, region.vradius], dtype=float)
        return np.hypot(*((points[:2].T - np.array(region.center, dtype=float)) / radii).T) < 1
    if isinstance(region, sp.And | sp.Or):
        parts = [contains(part, variables, points) for part in region.args]
        return np.all(parts, axis=0) if isinstance(region, sp.And) else np.any(parts, axis=0)
    if isinstance(region, sp.Not):
        return ~contains(region.args[0], variables, points)
    return sp.lambdify(variables, region)(*points)
