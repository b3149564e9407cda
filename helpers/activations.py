"""Activation functions. Each works in place, and gives its slope from its own output."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from helpers.checks import Array

LEAK = 0.01
_KERNELS = np.lib.introspect.opt_func_info("^tanh$", "float64").get("tanh", {}).values()
AVX512 = any(kernel["current"].startswith(("X86_V4", "AVX512")) for kernel in _KERNELS)


class Activation(NamedTuple):
    """``apply(z)`` overwrites z with a = f(z), and ``slope(a)`` returns f'(z)."""

    apply: Callable[[Array], Array]
    slope: Callable[[Array], Array]


def sigmoid(z: Array) -> Array:
    """Overwrite z with 1 / (1 + exp(-z))."""
    np.exp(np.negative(z, z), z)
    z += 1.0
    return np.reciprocal(z, z)


def tanh(z: Array) -> Array:
    """Overwrite z with tanh(z) = 1 - 2 / (1 + exp(2z)). Without AVX-512, that form is faster."""
    if AVX512:
        return np.tanh(z, z)
    np.exp(np.add(z, z, z), z)
    z += 1.0
    return np.subtract(1.0, np.divide(2.0, z, z), z)


ACTIVATIONS = {
    "sigmoid": Activation(sigmoid, lambda a: a - a * a),
    "tanh": Activation(tanh, lambda a: 1.0 - a * a),
    "relu": Activation(lambda z: z.clip(0.0, np.inf, z), lambda a: a > 0.0),
    "leaky_relu": Activation(
        lambda z: np.maximum(z, LEAK * z, out=z),
        lambda a: np.maximum(a > 0.0, LEAK, dtype=a.dtype),
    ),
}
