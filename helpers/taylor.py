"""Taylor mode: a network's derivatives by its inputs, and their derivatives by its parameters.

A jet maps each order (a count of derivatives for every input) to that Taylor coefficient at each
point, with shape (points, units). An order that is missing is zero. Jets multiply as polynomials
do, and that is all the calculus needed: a = tanh(z) obeys a' = s z' with s = 1 - a^2.
Coefficients are stored unit by unit, so that NumPy's loops run along the many points.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product
from operator import sub

import numpy as np

from helpers.activations import ACTIVATIONS
from helpers.checks import Array
from helpers.network import Network

Order = tuple[int, ...]
Jet = dict[Order, Array]
Tape = list[Jet]  # each layer's input


@cache
def splits(order: Order) -> list[tuple[Order, Order]]:
    """Return every pair of orders that adds up to `order`."""
    parts = product(*(range(count + 1) for count in order))
    return [(part, tuple(map(sub, order, part, strict=True))) for part in parts]


def closure(orders: Iterable[Order]) -> list[Order]:
    """Return the orders with all those below them, each after the ones it needs."""
    return sorted({part for order in orders for part, _ in splits(order)})


def input_jet(points: Array, orders: list[Order]) -> Jet:
    """Return the jet of the coordinates themselves."""
    return {o: np.array([o], float) if any(o) else points for o in orders if sum(o) < 2}


def forward(network: Network, params: Array, jet: Jet, orders: list[Order]) -> tuple[Jet, Tape]:
    """Carry a jet through one network. The tape serves a backward pass."""
    tape: Tape = []
    for layer in network.layers(params):
        tape.append(_activate(network.activation, jet, orders) if tape else jet)
        weights = layer[:, :-1]
        jet = {order: (weights @ value.T).T for order, value in tape[-1].items()}
        jet[orders[0]] += layer[:, -1]
    return jet, tape


def _activate(activation: str, z: Jet, orders: list[Order]) -> Jet:
    """Return the jet of f(z). Orders above zero are for tanh alone."""
    a, s = {orders[0]: ACTIVATIONS[activation].apply(z[orders[0]])}, {}
    for order in orders[1:]:
        axis = order.index(max(order))
        for part, rest in splits(order):
            if rest[axis] and rest in z:
                if part not in s:
                    s[part] = _slope(activation, a, part)
                term = s[part] * z[rest]
                if rest[axis] < order[axis]:
                    term *= rest[axis] / order[axis]
                a[order] = np.add(a[order], term, term) if order in a else term
    return a


def _slope(activation: str, a: Jet, order: Order) -> Array:
    """Return one coefficient of f'(z), from the jet of a = f(z)."""
    if not any(order):
        return ACTIVATIONS[activation].slope(a[order])
    total, *others = (a[part] * a[rest] for part, rest in splits(order) if part < rest)
    for term in others:
        total += term
    total *= -2.0
    for part, rest in splits(order):
        if part == rest:
            total -= a[part] ** 2
    return total


def _backward(network: Network, params: Array, tape: Tape, seeds: Jet) -> Iterator[tuple[Jet, Jet]]:
    """Yield, from the last layer back, its input and the residuals' derivatives by its output."""
    for layer, inputs in zip(network.layers(params)[:0:-1], tape[:0:-1], strict=True):
        yield inputs, seeds
        slope = {order: _slope(network.activation, inputs, order)[:, None] for order in inputs}
        pulled: Jet = {}
        for order, seed in seeds.items():
            flat = np.dot(layer[:, :-1].T, seed.T.reshape(len(layer), -1))
            seed = flat.reshape(-1, *seed.T.shape[1:]).T
            for part, rest in splits(order):
                term = seed * slope[rest]
                pulled[part] = np.add(pulled[part], term, term) if part in pulled else term
        seeds = pulled
    yield tape[0], seeds


def jacobian(network: Network, params: Array, tape: Tape, seeds: Jet, out: Array) -> Array:
    """Write the derivatives of residuals by the parameters into `out`, (points, residuals, P).

    `seeds` holds their derivatives by the output jet, each (points, residuals, outputs).
    """
    passes = _backward(network, params, tape, seeds)
    for view, (inputs, errors) in zip(network.layers(out)[::-1], passes, strict=True):
        zero = min(inputs)
        shared = [order for order in errors if order in inputs]
        left = np.array([errors[order] for order in shared]).transpose(1, 2, 3, 0)
        right = np.empty((len(shared), len(view), 1, view.shape[-1]))
        for part, order in zip(right, shared, strict=True):
            part[:, 0, :-1], part[:, 0, -1] = inputs[order], order == zero
        (np.multiply if len(shared) == 1 else np.matmul)(left, right.transpose(1, 2, 0, 3), view)
    return out


def gradient(network: Network, params: Array, tape: Tape, seeds: Jet) -> Array:
    """Return `jacobian` summed over the points, without forming it, for a single residual."""
    total = np.zeros(network.size)
    passes = _backward(network, params, tape, seeds)
    for view, (inputs, errors) in zip(network.layers(total)[::-1], passes, strict=True):
        for order in filter(inputs.__contains__, errors):
            error, value = errors[order][:, 0], inputs[order]
            view[:, :-1] += error.T @ np.broadcast_to(value, (len(error), value.shape[1]))
            view[:, -1] += 0.0 if any(order) else error.sum(axis=0)
    return total
