"""Losses. Outputs `z` and targets `y` have shape (..., outputs, rows)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from helpers.checks import Array

TINY = 1e-16  # added under a square root, which has no slope at exactly 0


class Loss(NamedTuple):
    """A loss, as gradient descent and as least squares need it.

    A row's loss is a sum of terms: one for each target, or a single one for classes.

    - ``value(z, y)`` returns the terms, (..., terms, rows).
    - ``slope(z, y)`` returns the derivative of their sum by z.
    - ``residual(z, y)`` returns residuals whose squares are the terms, and the residuals'
      derivatives by z, which broadcast to (..., terms, outputs, rows).
    """

    value: Callable[[Array, Array], Array]
    slope: Callable[[Array, Array], Array]
    residual: Callable[[Array, Array], tuple[Array, Array]]


def probabilities(z: Array) -> Array:
    """Return the sigmoid of a single output, or the softmax of several."""
    if z.shape[-2] == 1:
        return expit(z)
    p = np.exp(z - z.max(axis=-2, keepdims=True))
    return p / p.sum(axis=-2, keepdims=True)


def cross_entropy(z: Array, y: Array) -> Array:
    """Return -log p of the true class, in a form that cannot overflow."""
    if z.shape[-2] == 1:
        against = (1 - 2 * y) * z  # the log odds against the true class
        return np.maximum(against, 0) + np.log1p(np.exp(-abs(against)))  # log(1 + exp(against))
    z = z - z.max(axis=-2, keepdims=True)
    return np.log(np.exp(z).sum(axis=-2, keepdims=True)) - (y * z).sum(axis=-2, keepdims=True)


def _cross_entropy_residual(z: Array, y: Array) -> tuple[Array, Array]:
    root = np.sqrt(cross_entropy(z, y) + TINY)
    slope = (probabilities(z) - y) / (2 * root)
    return root, slope[..., None, :, :]


SQUARED_ERROR = Loss(
    value=lambda z, y: (z - y) ** 2,
    slope=lambda z, y: 2.0 * (z - y),
    residual=lambda z, y: (z - y, np.eye(z.shape[-2])[..., None]),
)
CROSS_ENTROPY = Loss(
    value=cross_entropy,
    slope=lambda z, y: probabilities(z) - y,
    residual=_cross_entropy_residual,
)
