"""A stack of dense networks, whose parameters are one (K, P) array."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from helpers.activations import ACTIVATIONS
from helpers.checks import Array

BLOCK = 2**17  # numbers in a block of work: enough to hide Python's overhead, and fits the cache
MIN_ROWS = 256  # matrix products are slow with fewer, so a wide layer takes a larger block
MAX_BLOCK = 64 * BLOCK  # the most numbers in that larger block: 67 MB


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
            outputs, inputs = layer[:, :-1].shape
            layer *= np.sqrt(2 / (inputs + outputs)) if spread is None else spread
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
        step = _rows_per_block(max(self.sizes))
        passes = Passes(self, params, min(step, len(inputs)))
        for start in range(0, len(inputs), step):
            block = inputs[start : start + step]
            if len(block) < passes.rows:
                passes = Passes(self, params, len(block))
            passes.forward(block.T, out=result[..., start : start + step])
        return result


def _rows_per_block(width: int) -> int:
    """Return how many rows to pass at once through a layer with `width` units."""
    enough_for_blas = min(MIN_ROWS, MAX_BLOCK // width)
    return max(1, BLOCK // width, enough_for_blas)


class Passes:
    """The forward and the backward pass, for batches of `rows` rows.

    A signal has shape (K, units + 1, rows): a layer's activations, and a row of ones for the next
    layer's biases. Each is allocated once, and every batch overwrites it. The layers are views of
    `params`, so updates in place show here.
    """

    def __init__(self, network: Network, params: Array, rows: int) -> None:
        self.rows = rows
        self.f, self.slope = ACTIVATIONS[network.activation]
        self.layers = network.layers(params)
        self.transposed_weights = [layer[..., :-1].mT for layer in self.layers]
        hidden = network.sizes[1:-1]
        self.signals = [np.ones((len(params), n + 1, rows), params.dtype) for n in hidden]
        self.activations = [signal[:, :-1] for signal in self.signals]

    def forward(self, inputs: Array, out: Array) -> Array:
        """Compute a = f(W a + b), layer by layer, and write the last W a + b into `out`."""
        signal = self.inputs = inputs
        for i, a in enumerate(self.activations):
            z = np.matmul(self.layers[i], signal, out=a)
            self.f(z)  # in place, so z turns into a
            signal = self.signals[i]
        return np.matmul(self.layers[-1], signal, out=out)

    def backward(self, delta: Array, gradients: list[Array]) -> None:
        """Backpropagate `delta`, the cost's derivative by the outputs of the last forward pass.

        A layer's gradient is delta a', where a is its input. It is written into `gradients`.
        The layer before then has delta <- (W' delta) * f'(z).
        """
        for i in reversed(range(1, len(self.layers))):
            np.matmul(delta, self.signals[i - 1].mT, out=gradients[i])
            delta = _product(self.transposed_weights[i], delta)
            delta *= self.slope(self.activations[i - 1])
        np.matmul(delta, self.inputs.mT, out=gradients[0])


def _product(left: Array, right: Array) -> Array:
    """Return left @ right. For a column times a row, broadcasting is three times as fast."""
    return left * right if left.shape[-1] == 1 else left @ right
