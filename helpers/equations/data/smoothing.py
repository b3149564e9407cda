"""How smooth an unknown function is taken to be: the data choose.

The function is drawn from a Gaussian process with a squared-exponential kernel. Its length and its
height are those under which the measurements are most probable (MacKay's evidence).
"""

from functools import cache

import numpy as np
from scipy.linalg import block_diag

from helpers.checks import Array
from helpers.equations.layout import basis
from helpers.equations.layout.selection import MAX_DEGREE, all_degrees
from helpers.equations.reading.measurements import Unknown

LENGTHS = np.geomspace(0.05, 4, 20)  # on [-1, 1]: from the finest that the network can show
HEIGHTS = np.geomspace(1e-4, 1e4, 81)  # as multiples of the function's own size


def smoothing_rows(unknowns: list[Unknown], slopes: Array, observed: Array, unit: Array) -> Array:
    """Return the rows of a penalty on the constants, for observed = slopes @ constants + noise.

    The noise has variance 1. Single constants, and each function's mean, go free.
    """
    is_free = np.isin(np.arange(len(unit)), [unknown.span.start for unknown in unknowns])
    if is_free.all():
        return np.zeros((0, len(unit)))
    columns = np.column_stack([slopes[:, is_free], (slopes * unit)[:, ~is_free], observed])
    reduced = np.asarray(np.linalg.qr(columns, mode="r"))[is_free.sum() :, is_free.sum() :]
    candidates = []
    for length in LENGTHS:
        root = block_diag(*(_root(len(u.axes), u.degree, length) for u in unknowns if u.axes))
        directions, strengths, _ = np.linalg.svd(reduced[:, :-1] @ root, full_matrices=False)
        along = directions.T @ reduced[:, -1]
        unexplained = np.sum((reduced[:, -1] - directions @ along) ** 2)
        variances = 1 + (HEIGHTS[:, None] * strengths) ** 2
        surprise = unexplained + (np.log(variances) + along**2 / variances).sum(axis=1)
        candidates.append((surprise.min(), HEIGHTS[surprise.argmin()] * root))
    root = min(candidates, key=lambda candidate: candidate[0])[1]
    rows = np.zeros((len(root), len(unit)))
    rows[:, ~is_free] = np.linalg.inv(root) / unit[~is_free]
    return rows


@cache
def _root(dimensions: int, degree: int, length: float) -> Array:
    """Return a square root of the covariance of a function's weights, without that of its mean."""
    nodes, shares = np.polynomial.legendre.leggauss(4 * MAX_DEGREE)
    table = basis.functions(nodes, 0, degree) * shares / 2
    along_axis = table @ np.exp(-((nodes[:, None] - nodes) ** 2) / (2 * length**2)) @ table.T
    degrees = all_degrees(dimensions, degree)[1:]
    variances, directions = np.linalg.eigh(along_axis[degrees[:, None], degrees].prod(axis=2))
    return directions * np.sqrt(np.maximum(variances, 1e-14 * variances.max()))
