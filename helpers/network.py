"""A stack of dense networks, whose parameters are one (K, P) array."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from helpers.activations import ACTIVATIONS
from helpers.checks import Array

BLOCK = 2**17  # numbers in a block of work: enough to hide Python's overhead, and fits the cache


@dataclass(frozen=True)
class Network:
    """The shape of a network: the `sizes` of its layers, from inputs to outputs.

    A layer is a matrix (outputs, inputs + 1) whose last column is the bias. Its input ends in a
    one, so a single matrix product applies both. The last layer has no activation.
    """

    sizes: tuple[int, ...]
    activation: str = "tanh"

    @property
    def size(self) -> int:
        """The number of parameters, P."""
        return sum((a + 1) * b for a, b in pairwise(self.sizes))

    def layers(self, params: Array) -> list[Array]:
        """Return each layer as a view into `params`, which has shape (..., P)."""
        views, start = [], 0
        for a, b in pairwise(self.sizes):
            stop = start + (a + 1) * b
            views.append(params[..., start:stop].reshape(*params.shape[:-1], b, a + 1))
            start = stop
        return views

    def initial(self, rng: np.random.Generator, spread: float | None = None) -> Array:
        """Draw normal parameters with deviation `spread`, or by Glorot and Bengio's rule."""
        params = rng.standard_normal(self.size)
        for layer in self.layers(params):
            layer *= np.sqrt(2 / (sum(layer.shape) - 1)) if spread is None else spread
        return params

    def is_weight(self) -> Array:
        """Return a mask of the parameters that are not biases."""
        mask = np.ones(self.size, dtype=bool)
        for layer in self.layers(mask):
            layer[:, -1] = False
        return mask

    def outputs(self, params: Array, inputs: Array) -> Array:
        """Return the outputs (K, outputs, rows) for `inputs` (rows, features + 1)."""
        result = np.empty((len(params), self.sizes[-1], len(inputs)), inputs.dtype)
        step = max(1, BLOCK // max(self.sizes), min(256, 64 * BLOCK // max(self.sizes)))
        passes = Passes(self, params, min(step, len(inputs)))
        for start in range(0, len(inputs), step):
            block = inputs[start : start + step]
            if len(block) < passes.rows:
                passes = Passes(self, params, len(block))
            passes.forward(block.T, result[..., start : start + step])
        return result


class Passes:
    """Forward and backward passes over batches of `rows` rows, in buffers that are made once.

    Signals have shape (K, units, rows). The parameters are views, so updates in place show here.
    """

    def __init__(
        self, network: Network, params: Array, rows: int, gradient: Array | None = None
    ) -> None:
        self.rows = rows
        self.apply, self.slope = ACTIVATIONS[network.activation]
        self.layers = network.layers(params)
        # Stored unit by unit, so that all but the row of ones is a single run of memory.
        shapes = [(width + 1, len(params), rows) for width in network.sizes[1:-1]]
        self.signals = [np.ones(shape, params.dtype).swapaxes(0, 1) for shape in shapes]
        self.units = [signal[:, :-1] for signal in self.signals]
        if gradient is not None:
            self.gradients = network.layers(gradient)
            self.transposed = [layer[..., :-1].mT for layer in self.layers[1:]]
            self.products: list[Any] = [_outer if n == 1 else np.matmul for n in network.sizes[2:]]

    def forward(self, signal: Array, out: Array) -> Array:
        """Write the outputs for the input `signal` into `out`."""
        for i, units in enumerate(self.units):
            self.apply(np.matmul(self.layers[i], signal, units))
            signal = self.signals[i]
        return np.matmul(self.layers[-1], signal, out)

    def backward(self, inputs: Array, error: Array) -> None:
        """Fill the gradient from the last `inputs`, row by row, and the slopes by the outputs."""
        for i in reversed(range(len(self.units))):
            np.matmul(error, self.signals[i].mT, self.gradients[i + 1])
            slope = self.slope(self.units[i])  # their last use, so the errors can take their place
            error = self.products[i](self.transposed[i], error, self.units[i])
            error *= slope
        np.matmul(error, inputs, self.gradients[0])


def _outer(columns: Array, rows: Array, out: Array) -> Array:
    """Return outer products. ``matmul`` calls BLAS only for sums, so it gets two halves to add."""
    if len(out) > 1:
        return np.matmul(columns.repeat(2, axis=2), (rows / 2).repeat(2, axis=1), out)
    columns[0].dot(rows[0], out[0])
    return out
