"""The three equations in DeepXDE on PyTorch, by two recipes.

"documented" has the points, network, steps and float32 of DeepXDE's demos of the heat equation,
Burgers' equation and Poisson's on an L-shape. "tuned" has float64, conditions built into the
network's output, and 1,000 Adam steps. Both end with L-BFGS.
"""

import deepxde as dde
import numpy as np
import torch
import torch._dynamo  # the first optimizer would import it on the clock

from benchmarks.problems import GALLERY
from benchmarks.timing import Stopwatch

PI = np.pi
ADAM_STEPS = {"heat": 20_000, "poisson": 50_000, "burgers": 15_000}
EVERY = 250  # steps between two looks at the error


def heat(p, u):
    return dde.grad.jacobian(u, p, j=1) - dde.grad.hessian(u, p, i=0, j=0)


def poisson(p, u):
    source = 2 * PI**2 * torch.sin(PI * p[:, :1]) * torch.sin(PI * p[:, 1:])
    return dde.grad.hessian(u, p, i=0, j=0) + dde.grad.hessian(u, p, i=1, j=1) + source


def burgers(p, u):
    flow = dde.grad.jacobian(u, p, j=1) + u * dde.grad.jacobian(u, p, j=0)
    return flow - 0.01 / PI * dde.grad.hessian(u, p, i=0, j=0)


TRIALS = {
    "heat": lambda x, t, n: torch.sin(PI * x) + t * x * (1 - x) * n,
    "poisson": lambda x, y, n: x * (1 - x) * y * (1 - y) * n,
    "burgers": lambda x, t, n: -torch.sin(PI * x) + t * (1 - x**2) * n,
}


def build(name: str, tuned: bool) -> dde.Model:
    network = dde.nn.FNN([2, 20, 20, 20, 1], "tanh", "Glorot normal")
    if name == "poisson":
        box = dde.geometry.Rectangle([0, 0], [1, 1])
        if tuned:
            data = dde.data.PDE(box, poisson, [], 1200)
        else:
            data = dde.data.PDE(box, poisson, [_zero(box)], 1200, 120)
            network = dde.nn.FNN([2, 50, 50, 50, 50, 1], "tanh", "Glorot uniform")
    else:
        equation, left, sign = (heat, 0, 1) if name == "heat" else (burgers, -1, -1)
        space, time = dde.geometry.Interval(left, 1), dde.geometry.TimeDomain(0, 1)
        box = dde.geometry.GeometryXTime(space, time)
        start = dde.icbc.IC(box, lambda p: sign * np.sin(PI * p[:, :1]), lambda _, on: on)
        if tuned:
            data = dde.data.TimePDE(box, equation, [], 2540)
        else:
            data = dde.data.TimePDE(box, equation, [_zero(box), start], 2540, 80, 160)
    if tuned:
        network.apply_output_transform(lambda p, n: TRIALS[name](p[:, :1], p[:, 1:], n))
    return dde.Model(data, network)


def _zero(box):
    return dde.icbc.DirichletBC(box, lambda _: 0, lambda _, on: on)


class Trace(dde.callbacks.Callback):
    """Records (seconds, true error) during training, with the clock stopped."""

    def __init__(self, case) -> None:
        super().__init__()
        self.case, self.watch, self.points, self.last = case, Stopwatch(), [], 0

    def on_epoch_end(self) -> None:
        if self.model.train_state.step >= self.last + EVERY:
            self.on_train_end()

    def on_train_end(self) -> None:
        self.watch.stop()
        values = self.model.predict(self.case.points.T).ravel()
        self.points.append((self.watch.seconds, self.case.error(values)))
        self.last = self.model.train_state.step
        self.watch.start()


def train(name: str, recipe: str, seed: int, most_steps: int) -> dict:
    """Train by a recipe, with at most `most_steps` of Adam and as many of L-BFGS."""
    tuned = recipe == "tuned"
    torch.set_num_threads(1)
    dde.config.set_default_float("float64" if tuned else "float32")
    dde.config.set_random_seed(seed)
    options = dde.optimizers.config.LBFGS_options
    options["maxiter"] = min(options["maxiter"], most_steps)
    options["iter_per_step"] = min(EVERY, most_steps)
    options["fun_per_step"] = options["iter_per_step"] * 5 // 4
    steps, trace = min(1000 if tuned else ADAM_STEPS[name], most_steps), Trace(GALLERY[name])
    trace.watch.start()
    model = build(name, tuned)
    model.compile("adam", lr=1e-3)
    model.train(iterations=steps, callbacks=[trace])
    model.compile("L-BFGS")
    model.train(callbacks=[trace])
    trace.watch.stop()
    # The peer is credited with its best error, from the moment it first came within 10% of it.
    error = float(np.nanmin([error for _, error in trace.points]))
    reached = next(seconds for seconds, seen in trace.points if seen <= 1.1 * error)
    plan = f"{steps:,} Adam steps, up to {options['maxiter']:,} of L-BFGS"
    facts = {"error": error, "reached": reached, "steps": plan, "trace": trace.points}
    return trace.watch.reading() | facts
