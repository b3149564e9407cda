"""Smooth residuals count for more than wiggles.

Plain least squares lets a patch leak, if that shrinks the wiggles beside a corner or a front. So
the residuals on each group of points are split into polynomials of low degree and the rest.
"""

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from helpers.checks import Array
from helpers.equations.layout.selection import all_degrees, width
from helpers.equations.reading.formulas import finite

SMOOTH_SHARE = 0.3  # of the networks' degree: polynomials up to there count for more
WIGGLE_EMPHASIS = 0.07  # of all else, beside a constant
ALIKE = 1e-4  # groups whose points differ by less, on [-1, 1], share their polynomials
COINCIDING = 1e-6  # added to the polynomials' mean squares, since on a curve some coincide


class Emphasis:
    """For groups of points (variables, groups, count) with these shares, and networks of a degree.

    The points must differ along some axis.
    """

    def __init__(self, points: Array, share: Array, degree: int) -> None:
        low, high = points.min(axis=2, keepdims=True), points.max(axis=2, keepdims=True)
        local = finite(2 * (points - low) / (high - low) - 1)[(high > low).any(axis=(1, 2))]
        root = np.sqrt(share / (share.sum(axis=1, keepdims=True) + 1e-300))
        if abs(local - local[:, :1]).max() + abs(root - root[:1]).max() < ALIKE:
            local, root = local[:, :1], root[:1]
        self.local, self.root, self.degree = local, root, degree

        smooth = int(SMOOTH_SHARE * degree)
        table = self._polynomials(smooth)
        gram = table @ table.mT + COINCIDING * np.eye(table.shape[1])
        self.modes = np.linalg.inv(np.linalg.cholesky(gram)) @ table
        emphasis = WIGGLE_EMPHASIS ** (all_degrees(len(local), smooth).sum(axis=1) / (smooth + 1))
        self.emphasised = self.modes * (emphasis - WIGGLE_EMPHASIS)[:, None]

    def __call__(self, rows: Array, groups: slice = slice(None)) -> Array:
        """Return rows (groups, any, points) with their wiggly part toned down."""
        groups = groups if len(self.modes) > 1 else slice(None)
        modes = self.modes[groups]
        stacked = rows.reshape(len(modes), -1, rows.shape[2])
        result = (stacked @ modes.mT) @ self.emphasised[groups]
        result += WIGGLE_EMPHASIS * stacked
        return result.reshape(rows.shape)

    def span(self, orders: list[int]) -> Array:
        """Return orthonormal columns that span a join's rows, (groups or 1, rows * points, rank).

        Row i is a derivative of ``orders[i]`` across a face, and so a polynomial of lower degree.
        """
        columns = np.linalg.qr(self._polynomials(self.degree).mT).Q
        parts = [columns[..., : width(len(self.local), self.degree - k)] for k in orders]
        blocks = [[part * (i == j) for j, part in enumerate(parts)] for i in range(len(parts))]
        return np.block(blocks)

    def _polynomials(self, degree: int) -> Array:
        """Return Chebyshev's products (groups, products, points), times the shares' roots."""
        table = self.root[:, None]
        for values, own in zip(self.local, all_degrees(len(self.local), degree).T, strict=True):
            table = table * chebvander(values, degree).mT[:, own]
        return table
