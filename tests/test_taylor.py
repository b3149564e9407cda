from math import factorial, prod

import numpy as np
import pytest
import sympy as sp

from helpers import taylor
from helpers.network import Network

NETWORK = Network((2, 2, 2, 1))
PARAMS = NETWORK.initial(np.random.default_rng(0), 0.8)
POINT = np.array([[0.3, -0.6]])


@pytest.mark.parametrize("order", [(0, 0), (1, 0), (0, 2), (1, 1), (3, 0), (0, 4), (2, 1), (2, 2)])
def test_derivatives_match_sympy(order):
    inputs = signal = sp.symbols("x y")
    for depth, layer in enumerate(NETWORK.layers(PARAMS)):
        signal = [sp.tanh(z) for z in signal] if depth else signal
        signal = list(sp.Matrix(layer) @ sp.Matrix([*signal, 1]))
    derivative = signal[0]
    for variable, count in zip(inputs, order, strict=True):
        for _ in range(count):
            derivative = derivative.diff(variable)
    expected = sp.lambdify(inputs, derivative, cse=True)(*POINT[0])

    orders = taylor.closure([order])
    jet, _ = taylor.forward(NETWORK, PARAMS, taylor.input_jet(POINT, orders), orders)
    assert jet[order].item() * prod(map(factorial, order)) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("wanted", [[(0, 0)], [(2, 0), (0, 1)], [(1, 1), (0, 3), (0, 0)]])
def test_derivatives_by_the_parameters_match_differences(wanted):
    rng, orders = np.random.default_rng(1), taylor.closure(wanted)
    inputs = taylor.input_jet(rng.normal(size=(5, 2)), orders)
    seeds = {order: rng.normal(size=(5, 1, 1)) for order in wanted}

    def residuals(params):
        jet, _ = taylor.forward(NETWORK, params, inputs, orders)
        return sum(seed[:, 0, 0] * jet[order][:, 0] for order, seed in seeds.items())

    shifts = 1e-6 * np.eye(NETWORK.size)
    expected = np.array([(residuals(PARAMS + h) - residuals(PARAMS - h)) / 2e-6 for h in shifts]).T
    _, tape = taylor.forward(NETWORK, PARAMS, inputs, orders)
    J = taylor.jacobian(NETWORK, PARAMS, tape, seeds, np.empty((5, 1, NETWORK.size)))
    np.testing.assert_allclose(J[:, 0], expected, atol=1e-8)
    gradient = taylor.gradient(NETWORK, PARAMS, tape, seeds)
    np.testing.assert_allclose(gradient, expected.sum(axis=0), atol=1e-8)
