"""The flow of Yi, Fu and Tang (2004), and a network x(t) fitted to it over one window of time.

    x' = (x.x) A x - (x.A x) x

keeps the length of x, and ends in the top eigenspace that its start touches.
"""

from itertools import islice

import numpy as np

from helpers import taylor
from helpers.checks import Array
from helpers.equations.field import Field
from helpers.levenberg import MIN_DAMPING, LevenbergMarquardt, Problem
from helpers.linear import qr
from helpers.network import Network
from helpers.rules import Rule, State

VALUE, SLOPE = (0,), (1,)  # the orders of derivative in a jet
MIN_UNITS, MAX_UNITS = 2, 8  # more units follow the path more closely, which its end does not need
OUTPUT_WEIGHTS = 120  # LM's cost grows as their cube, so a large matrix gets fewer units
RULE_STEPS = 300  # of an update rule: a rough fit will do, since the flow forgets its errors
START_WEIGHT = 0.1  # of the initial condition in a rule's loss: more slows the hidden layer down
NEWTON_STEPS = 4  # of LM, which starts so near the answer that it needs next to no damping
NEWTON = LevenbergMarquardt(decrease=1e-5, increase=1e3, geodesic=False)
FIRST_DAMPING = 1e-6  # times the cost, so that it fades as the flow comes to rest
ENOUGH = 1e-10  # the share of its first cost at which LM stops


def velocity(A: Array, x: Array) -> Array:
    """Return the flow's right side, (x.x) A x - (x.A x) x, for each row x."""
    Ax = x @ A
    return np.vecdot(x, x)[:, None] * Ax - np.vecdot(x, Ax)[:, None] * x


def velocity_jacobian(A: Array, x: Array) -> Array:
    """Return the derivative of `velocity` by x, a matrix for each row x."""
    x = x[:, :, None]
    Ax = A @ x
    return (x.mT @ x) * A - (x.mT @ Ax) * np.eye(len(A)) + 2 * (Ax * x.mT - x * Ax.mT)


def size_of_terms(A: Array, x: Array) -> Array:
    """Return what `velocity` at one unit vector would be if none of its terms cancelled."""
    Ax = abs(A) @ abs(x)
    return Ax + (abs(x) @ Ax) * abs(x)


class Window:
    """The residuals x' - velocity(x) from the state `x0` at time `start` until time `end`.

    The network's input runs from -1 to 1, and the residuals are taken at one point for each hidden
    unit. The last point is the window's end: as in backward Euler, fast components then die out
    however long the window is.
    """

    def __init__(
        self, A: Array, x0: Array, start: float, end: float, rng: np.random.Generator
    ) -> None:
        self.x0, self.edges = x0, np.array([start, end])
        self.A = A * (end - start) / 2  # the same flow, with the network's input as its time
        # Each equation is divided by the size of its terms, so that large rows hide no small ones.
        self.weights = 1 / (1 + size_of_terms(self.A, x0))

        units = min(MAX_UNITS, max(MIN_UNITS, OUTPUT_WEIGHTS // len(A)))
        points = -np.cos(np.linspace(0, np.pi, units + 1))  # the start, then Chebyshev's points
        self.inputs = taylor.input_jet(points[:, None], [VALUE, SLOPE])
        self.network = Network((1, units, len(A)))
        self.params = np.zeros(self.network.size)
        hidden, output = self.network.layers(self.params)
        hidden[:, 0] = rng.uniform(-1, 1, units)
        hidden[:, 1] = hidden[:, 0] * np.cos(np.pi * rng.random(units))  # centres in the window
        output[:, -1] = x0  # with no output weights yet, x(t) = x0

    def residual(self, x: Array, rate: Array) -> Array:
        """Return by how much x and its `rate` miss the flow's equation, (points, n)."""
        return self.weights * (rate - velocity(self.A, x))

    def fit_output_layer(self) -> Array:
        """Fit the output weights W by LM, and return x at the end.

        With H the hidden units' change since the start, x = x0 + H W meets the initial condition.
        """
        hidden = self._forward()[1][-1]
        H, H_rate = hidden[VALUE][1:] - hidden[VALUE][0], hidden[SLOPE][1:]
        W = np.zeros((len(H), len(self.A)))
        # Residuals count in units of their size at first, or LM's least damping would hide them.
        unit = np.linalg.norm(self.residual(self.x0 + H @ W, H_rate @ W))

        def residual(flat: Array) -> Array:
            trial = flat.reshape(W.shape)
            return self.residual(self.x0 + H @ trial, H_rate @ trial).ravel() / unit

        def jacobian(flat: Array) -> Array:
            by_x = velocity_jacobian(self.A, self.x0 + H @ flat.reshape(W.shape))
            J = np.einsum("pu,ij->piuj", H_rate, np.eye(len(self.A)))
            J -= np.einsum("pu,pij->piuj", H, by_x)
            J *= self.weights[:, None, None] / unit
            return J.reshape(W.size, W.size)

        problem = Problem(residual, jacobian, solver=qr)
        damping = max(FIRST_DAMPING * unit**2, MIN_DAMPING)
        for step in islice(NEWTON.steps(problem, W.ravel(), damping), NEWTON_STEPS):
            W = step.x.reshape(W.shape)
            if step.cost < ENOUGH:
                break
        output = self.network.layers(self.params)[-1]
        output[:, :-1] = W.T
        output[:, -1] = self.x0 - hidden[VALUE][0] @ W
        return self.x0 + H[-1] @ W

    def fit_all_layers(self, rule: Rule) -> Array:
        """Train every weight by an update rule, and return x at the end."""
        state = State()
        for _ in range(RULE_STEPS):
            rule.step(self.params, self.gradient(), state)
        return self._forward()[0][VALUE][-1]

    def gradient(self) -> Array:
        """Return the gradient of the mean of |residual|^2, plus START_WEIGHT |x(start) - x0|^2."""
        outputs, tape = self._forward()
        x, rate = outputs[VALUE], outputs[SLOPE]
        by_rate = 2 * self.weights * self.residual(x, rate) / (len(x) - 1)
        by_x = -by_rate[:, None] @ velocity_jacobian(self.A, x)
        by_rate[0], by_x[0] = 0, 2 * START_WEIGHT * (x[0] - self.x0)  # the first point is the start
        seeds: taylor.Jet = {VALUE: by_x, SLOPE: by_rate[:, None]}
        return taylor.gradient(self.network, self.params, tape, seeds)

    def field(self) -> Field:
        """Return the network as a function of time."""
        return Field((self.edges,), self.network, self.params, np.ones(len(self.A)), np.empty(0))

    def _forward(self) -> tuple[taylor.Jet, taylor.Tape]:
        return taylor.forward(self.network, self.params, self.inputs, [VALUE, SLOPE])
