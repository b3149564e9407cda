"""Losses. Outputs `z` and targets `y` have shape (..., outputs, rows)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from helpers.checks import Array


class Loss(NamedTuple):
    """A loss, as gradient descent and as least squares need it.

    ``value(z, y)`` is each row's loss and ``slope(z, y)`` its derivative by z. ``residual(z, y)``
    returns residuals (..., r, rows) whose squares sum to the loss, and their derivatives by z,
    which broadcast to (..., r, outputs, rows).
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


def _entropy(z: Array, y: Array) -> Array:
    if z.shape[-2] == 1:
        z = ((1 - 2 * y) * z)[..., 0, :]
        return np.maximum(z, 0) + np.log1p(np.exp(-abs(z)))
    z = z - z.max(axis=-2, keepdims=True)
    return np.log(np.exp(z).sum(axis=-2)) - (y * z).sum(axis=-2)


def _entropy_residual(z: Array, y: Array) -> tuple[Array, Array]:
    root = np.sqrt(_entropy(z, y) + 1e-16)[..., None, :]  # the root has no slope at exactly 0
    return root, ((probabilities(z) - y) / (2 * root))[..., None, :, :]


SQUARED_ERROR = Loss(
    value=lambda z, y: np.square(z - y).sum(axis=-2),
    slope=lambda z, y: 2.0 * (z - y),
    residual=lambda z, y: (z - y, np.eye(z.shape[-2])[..., None]),
)
CROSS_ENTROPY = Loss(_entropy, lambda z, y: probabilities(z) - y, _entropy_residual)
