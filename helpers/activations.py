"""Activation functions. Each works in place, and gives its slope from its own output."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from helpers.checks import Array

LEAK = 0.01  # the slope of leaky ReLU below zero
_KERNELS = np.lib.introspect.opt_func_info("^tanh$", "float64").get("tanh", {}).values()
AVX512 = any(kernel["current"].startswith(("X86_V4", "AVX512")) for kernel in _KERNELS)


class Activation(NamedTuple):
    """``apply(z)`` overwrites z with a = f(z), and ``slope(a)`` returns f'(z)."""

    apply: Callable[[Array], Array]
    slope: Callable[[Array], Array]


def sigmoid(z: Array) -> Array:
    """Overwrite z with 1 / (1 + exp(-z))."""
    return np.divide(1.0, 1.0 + np.exp(-z), out=z)


def tanh(z: Array) -> Array:
    """Overwrite z with tanh(z)."""
    if AVX512 or z.dtype != np.float64:
        return np.tanh(z, out=z)
    return _tanh_by_exp(z)


def _tanh_by_exp(z: Array) -> Array:
    """Overwrite z with 1 - 2 / (1 + exp(2z)), which is within 5e-16 of tanh(z).

    Without AVX-512, NumPy's float64 tanh makes a fit 20% slower, and `predict` 70%.
    """
    np.exp(np.add(z, z, z), z)  # the last argument of each call receives the result
    z += 1.0
    return np.subtract(1.0, np.divide(2.0, z, z), z)


def relu(z: Array) -> Array:
    """Overwrite z with max(z, 0)."""
    return z.clip(0.0, np.inf, out=z)  # up to three times as fast as np.maximum


def leaky_relu(z: Array) -> Array:
    """Overwrite z with max(z, LEAK * z)."""
    return np.maximum(z, LEAK * z, out=z)


ACTIVATIONS = {
    "sigmoid": Activation(sigmoid, slope=lambda a: a * (1.0 - a)),
    "tanh": Activation(tanh, slope=lambda a: 1.0 - a * a),
    "relu": Activation(relu, slope=lambda a: a > 0.0),
    "leaky_relu": Activation(leaky_relu, slope=lambda a: np.maximum(a > 0.0, LEAK, dtype=a.dtype)),
}
