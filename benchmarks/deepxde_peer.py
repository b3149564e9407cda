"""Six problems in DeepXDE on PyTorch, by three recipes. Each takes Adam steps and then L-BFGS.

"documented" has the points, network, steps and float32 of DeepXDE's demos of the heat equation,
Burgers' equation and Poisson's on an L-shape. "tuned" has float64, conditions built into the
network's output, and 1,000 Adam steps. "penalised" is "tuned" with the conditions in the loss.
"""

import deepxde as dde
import numpy as np
import torch
import torch._dynamo  # the first optimizer would import it on the clock
from deepxde.geometry import CSGDifference, CSGUnion, Disk, Hypercube, Rectangle

from benchmarks.cases import CASES
from benchmarks.cases.shapes import FOUR_HOLES
from benchmarks.timing import Stopwatch

PI = np.pi
ADAM_STEPS = {"heat": 20_000, "poisson": 50_000, "burgers": 15_000}
EVERY = 100  # steps between two looks at the error
EDGE_WEIGHT = 100  # of the conditions in the loss of the "penalised" recipe


def laplacian(p, u, component=0):
    return sum(dde.grad.hessian(u, p, component, i, i) for i in range(p.shape[1]))


def heat(p, u):
    return dde.grad.jacobian(u, p, j=1) - dde.grad.hessian(u, p, i=0, j=0)


def poisson(p, u):
    return laplacian(p, u) + 2 * PI**2 * torch.sin(PI * p[:, :1]) * torch.sin(PI * p[:, 1:])


def burgers(p, u):
    flow = dde.grad.jacobian(u, p, j=1) + u * dde.grad.jacobian(u, p, j=0)
    return flow - 0.01 / PI * dde.grad.hessian(u, p, i=0, j=0)


def holes(p, u):
    return laplacian(p, u)


def cavity(p, f):
    def slope(i, j):
        return dde.grad.jacobian(f, p, i=i, j=j)

    carried = [f[:, :1] * slope(i, 0) + f[:, 1:2] * slope(i, 1) for i in (0, 1)]
    momentum = [carried[i] + slope(2, i) - 0.01 * laplacian(p, f, i) for i in (0, 1)]
    return [*momentum, slope(0, 0) + slope(1, 1)]


def sines(p):
    return torch.sin(PI * p / 2).sum(dim=1, keepdim=True)


def five(p, u):
    return laplacian(p, u) + PI**2 / 4 * sines(p)


def holes_trial(p, n):
    x, y = p[:, :1], p[:, 1:]
    walls = 16 * (0.25 - x**2) * (0.25 - y**2)
    rims = 1 / sum(1 / (torch.hypot(x - a, y - b) / r - 1) for a, b, r in FOUR_HOLES)
    return rims / (rims + walls) + rims * walls * n


def cavity_trial(p, n):
    x, y = p[:, :1], p[:, 1:]
    walls = 16 * x * (1 - x) * y * (1 - y)
    return torch.cat([4 * x * (1 - x) * y + walls * n[:, :1], walls * n[:, 1:2], n[:, 2:]], dim=1)


# The values on the five-cube's faces have no natural extension inside but the solution itself, so
# that problem has no trial.
TRIALS = {
    "heat": lambda p, n: torch.sin(PI * p[:, :1]) + p[:, 1:] * p[:, :1] * (1 - p[:, :1]) * n,
    "poisson": lambda p, n: (p * (1 - p)).prod(dim=1, keepdim=True) * n,
    "burgers": lambda p, n: -torch.sin(PI * p[:, :1]) + p[:, 1:] * (1 - p[:, :1] ** 2) * n,
    "holes": holes_trial,
    "cavity": cavity_trial,
}


def _edge(shape, values=lambda _: 0, component=0):
    return dde.icbc.DirichletBC(shape, values, lambda _, on: on, component)


def steady(name: str) -> tuple:
    """Return a problem's shape, equation, conditions, and its points inside and on the edge."""
    square = Rectangle([0, 0], [1, 1])
    if name == "poisson":
        return square, poisson, [_edge(square)], 1200, 120
    if name == "cavity":
        lid = _edge(square, lambda p: 4 * p[:, :1] * (1 - p[:, :1]) * np.isclose(p[:, 1:], 1))
        return square, cavity, [lid, _edge(square, component=1)], 1200, 200
    if name == "five":
        cube = Hypercube([0] * 5, [1] * 5)
        return cube, five, [_edge(cube, lambda p: sines(torch.as_tensor(p)).numpy())], 1200, 600
    # Cut out at once: each cut in turn would halve the share of the points on the walls.
    discs = [Disk([a, b], radius) for a, b, radius in FOUR_HOLES]
    discs = CSGUnion(CSGUnion(*discs[:2]), CSGUnion(*discs[2:]))
    plate = CSGDifference(Rectangle([-0.5, -0.5], [0.5, 0.5]), discs)
    walls = _edge(plate, lambda p: 1.0 * (abs(p).max(axis=1, keepdims=True) > 0.45))
    return plate, holes, [walls], 1200, 400


def build(name: str, recipe: str) -> dde.Model:
    tuned = recipe == "tuned"
    if name in ("heat", "burgers"):
        equation, left, sign = (heat, 0, 1) if name == "heat" else (burgers, -1, -1)
        space, time = dde.geometry.Interval(left, 1), dde.geometry.TimeDomain(0, 1)
        shape = dde.geometry.GeometryXTime(space, time)
        start = dde.icbc.IC(shape, lambda p: sign * np.sin(PI * p[:, :1]), lambda _, on: on)
        points = ([], 2540) if tuned else ([_edge(shape), start], 2540, 80, 160)
        data = dde.data.TimePDE(shape, equation, *points)
    else:
        shape, equation, conditions, inside, on_edge = steady(name)
        points = ([], inside) if tuned else (conditions, inside, on_edge)
        data = dde.data.PDE(shape, equation, *points)
    network = dde.nn.FNN(
        [shape.dim, 20, 20, 20, 3 if name == "cavity" else 1], "tanh", "Glorot normal"
    )
    if (name, recipe) == ("poisson", "documented"):
        network = dde.nn.FNN([2, 50, 50, 50, 50, 1], "tanh", "Glorot uniform")
    if name == "holes":  # inputs in units of a hole's radius, without which training stalls
        network.apply_feature_transform(lambda p: p / FOUR_HOLES[0][2])
    if tuned:
        network.apply_output_transform(TRIALS[name])
    return dde.Model(data, network)


class Trace(dde.callbacks.Callback):
    """Records (seconds, true error) with the clock stopped, and ends training when time is up."""

    def __init__(self, case, most_seconds: float) -> None:
        super().__init__()
        self.case, self.most_seconds = case, most_seconds
        self.watch, self.points, self.last = Stopwatch(), [], 0

    def on_epoch_end(self) -> None:
        if self.model.train_state.step >= self.last + EVERY:
            self.on_train_end()

    def on_train_end(self) -> None:
        self.watch.stop()
        values = self.model.predict(self.case.points.T).T[: len(self.case.compared)]
        self.points.append((self.watch.seconds, self.case.error(values)))
        self.last = self.model.train_state.step
        self.model.stop_training = self.watch.seconds > self.most_seconds
        self.watch.start()


def train(name: str, case: str, recipe: str, seed: int, most_seconds: float) -> dict:
    """Train by a recipe. Each optimizer stops once a look at the error finds the time up."""
    torch.set_num_threads(1)
    dde.config.set_default_float("float32" if recipe == "documented" else "float64")
    dde.config.set_random_seed(seed)
    options = dde.optimizers.config.LBFGS_options
    options["iter_per_step"], options["fun_per_step"] = EVERY, EVERY * 5 // 4
    trace = Trace(CASES[case](), most_seconds)
    trace.watch.start()
    model, weights = build(name, recipe), None
    if recipe == "penalised":
        weights = [1] * (3 if name == "cavity" else 1) + [EDGE_WEIGHT] * len(model.data.bcs)
    model.compile("adam", lr=1e-3, loss_weights=weights)
    model.train(iterations=ADAM_STEPS[name] if recipe == "documented" else 1000, callbacks=[trace])
    adam_steps = model.train_state.step
    model.compile("L-BFGS", loss_weights=weights)
    model.train(callbacks=[trace])
    trace.watch.stop()
    # The peer is credited with its best error, from the moment it first came within 10% of it.
    error = min(error for _, error in trace.points)
    reached = next(seconds for seconds, seen in trace.points if seen <= 1.1 * error)
    plan = f"{adam_steps:,} Adam steps, {model.train_state.step - adam_steps:,} of L-BFGS"
    plan += f", capped at {most_seconds:g} s" * model.stop_training
    facts = {"error": error, "reached": reached, "steps": plan, "trace": trace.points}
    return trace.watch.reading() | facts
