"""The one training loop: a stack of networks, an optimizer and rows of data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from helpers import taylor
from helpers.checks import Array
from helpers.levenberg import MAX_ENTRIES, LevenbergMarquardt, Problem
from helpers.linear import Blocks
from helpers.losses import Loss
from helpers.network import BLOCK, Network, Passes
from helpers.rules import Rule, State, stacked


class Data(NamedTuple):
    """Inputs (rows, features + 1), targets (rows, outputs) and weights whose mean is 1."""

    inputs: Array
    targets: Array
    weights: Array

    def residuals_per_row(self, loss: Loss) -> int:
        """Return how many residuals the loss gives for each row."""
        row = self.targets[:1].T
        return len(loss.residual(row, row)[0])


@dataclass
class Member:
    """One network's training so far, which is all that a warm start needs."""

    params: Array
    rng: np.random.Generator
    state: State = field(default_factory=State)
    damping: float | None = None
    start_loss: float = np.nan  # of the starting weights or of a guess of zero, whichever is worse
    start_cost: float = np.nan
    loss: float = np.nan
    costs: list[float] = field(default_factory=list)
    held_out: list[float] = field(default_factory=list)

    @property
    def diverged(self) -> bool:
        """Whether the loss ended far above its start, or blew up and never became a close fit."""
        blew_up = max(self.costs) > 1e4 * self.start_cost
        limit = (0.01 if blew_up else 3) * self.start_loss
        return not (self.loss <= limit < np.inf and self.costs[-1] < np.inf)


@dataclass
class Stack:
    """Networks of one shape that train together, each with its own optimizer settings and `l2`.

    A member's cost is its mean loss plus l2 times its squared weights. Biases go free.
    """

    network: Network
    loss: Loss
    members: Sequence[Member]
    optimizers: Sequence[Any]
    l2: Array

    def mean_loss(self, params: Array, data: Data) -> Array:
        """Return each member's mean loss over the data."""
        step = max(1, BLOCK // (len(data.inputs) * max(self.network.sizes)))
        groups = (params[k : k + step] for k in range(0, len(params), step))
        outputs = (self.network.outputs(group, data.inputs) for group in groups)
        losses = (self.loss.value(z, data.targets.T) * data.weights for z in outputs)
        return np.concatenate([loss.mean(axis=-1) for loss in losses])

    def train(
        self,
        data: Data,
        slowdowns: Sequence[float],
        batch_size: int | None,
        held_out: Data | None = None,
        patience: int | None = None,
    ) -> None:
        """Train one epoch for each of `slowdowns`, the factors on the learning rate.

        With `patience`, a member stops after that many epochs without a lower held-out loss, and
        goes back to its best one.
        """
        params = np.stack([member.params for member in self.members])
        if not self.members[0].costs:
            guess = self.loss.value(np.zeros_like(data.targets.T), data.targets.T).mean()
            starts = np.maximum(self.mean_loss(params, data), guess)
            for member, start, l2 in zip(self.members, starts, self.l2, strict=True):
                member.start_loss = start
                member.start_cost = start + l2 * (member.params @ member.params)
        state = State(self.members[0].state.steps)
        for name in self.members[0].state.arrays:
            state.arrays[name] = np.stack([member.state.arrays[name] for member in self.members])
        if isinstance(self.optimizers[0], LevenbergMarquardt):
            epochs = self._least_squares(params, data)
        else:
            epochs = self._descend(params, state, data, slowdowns, batch_size)
        running = dict(enumerate(self.members))
        for epoch, costs in enumerate(epochs, start=1):
            scores = self.mean_loss(params, held_out).tolist() if held_out else None
            for k, member in list(running.items()):
                member.costs.append(float(costs[k]))
                member.held_out += [scores[k]] if scores else []
                since_best = (
                    len(member.held_out) - 1 - np.argmin(member.held_out) if patience else 0
                )
                if since_best == 0:
                    member.params = params[k].copy() if patience else params[k]
                if not costs[k] < np.inf or since_best == patience:
                    del running[k]
            if not running or epoch == len(slowdowns):
                break
        losses = self.mean_loss(np.stack([member.params for member in self.members]), data)
        for k, member in enumerate(self.members):
            member.params, member.loss = member.params.copy(), float(losses[k])
            member.state = State(state.steps, {a: v[k] for a, v in state.arrays.items()})

    def _descend(
        self,
        params: Array,
        state: State,
        data: Data,
        slowdowns: Sequence[float],
        batch_size: int | None,
    ) -> Iterator[Array]:
        """Run epochs of an update rule on `params` in place, and yield each one's mean costs."""
        n, members = len(data.inputs), self.members
        batch = min(batch_size or n, n)
        rule: Rule = stacked(self.optimizers, params.dtype)
        gradient, scratch = np.empty_like(params), np.empty_like(params)
        passes = {rows: Passes(self.network, params, rows, gradient) for rows in (batch, n % batch)}
        decay = (2 * self.l2[:, None] * self.network.is_weight()).astype(params.dtype)
        penalised, weighted = self.l2.any(), np.ptp(data.weights) > 0
        rngs = list({id(member.rng): member.rng for member in members}.values())
        if len(rngs) > 1:  # members with one seed share a generator, and so a shuffle
            owner = [rngs.index(member.rng) for member in members]
        # Rows are gathered, and their losses summed, a block of many batches at a time.
        block = batch * max(1, min(BLOCK // data.inputs.shape[1], 2048) // batch)
        outputs = np.empty((len(params), self.network.sizes[-1], min(block, n)), params.dtype)
        inputs, targets, weights = (array[None] for array in data)

        for slowdown in slowdowns:
            costs = np.vecdot(decay * params, params) / 2 if penalised else np.zeros(len(params))
            if batch < n:
                order = np.array([rng.permutation(n) for rng in rngs])
            for first in range(0, n, block):
                if batch < n:
                    rows = order[owner if len(rngs) > 1 else slice(1), first : first + block]
                    inputs, targets, weights = (array.take(rows, axis=0) for array in data)
                x, y, size = inputs.mT, targets.mT, weights.shape[1]
                if len(x) < len(params):  # small products run twice as fast in this order
                    x = np.ascontiguousarray(x)
                for start in range(0, size, batch):
                    stop = min(start + batch, size)
                    work = passes[stop - start]
                    z = work.forward(x[..., start:stop], outputs[..., start:stop])
                    error = self.loss.slope(z, y[..., start:stop])
                    error *= weights[:, None, start:stop] / work.rows if weighted else 1 / work.rows
                    work.backward(inputs[:, start:stop], error)
                    if penalised:
                        gradient += np.multiply(decay, params, scratch)
                    rule.step(params, gradient, state, slowdown)
                costs = costs + np.vecdot(self.loss.value(outputs[..., :size], y), weights) / n
            yield costs

    def _least_squares(self, params: Array, data: Data) -> Iterator[Array]:
        """Run LM on a stack of one, in place, and yield the cost before each iteration."""
        (member,), n = self.members, len(data.inputs)
        problem, x = self.problem(data), params[0].astype(float)
        r = problem.residual(x)
        cost = r @ r + x @ (problem.penalty * x)
        for step in self.optimizers[0].steps(problem, x, member.damping):
            params[0], member.damping = step.x, step.damping
            yield np.array([cost / n])
            cost = step.cost
        yield np.array([cost / n])

    def problem(self, data: Data) -> Problem:
        """Return the first member's cost, times the number of rows, as a least-squares problem."""
        network, n = self.network, len(data.inputs)
        inputs, roots = data.inputs.astype(float, copy=False), np.sqrt(data.weights)

        def residual(x: Array) -> Array:
            z = network.outputs(x[None], inputs)[0]
            return (self.loss.residual(z, data.targets.T)[0] * roots).T.ravel()

        def rows(x: Array, part: slice) -> Array:
            z, tape = taylor.forward(network, x, {(): inputs[part, :-1]}, [()])
            slopes = self.loss.residual(z[()].T, data.targets[part].T)[1] * roots[part]
            seeds = np.moveaxis(slopes, -1, 0)
            out = np.empty((*seeds.shape[:2], len(x)))
            return taylor.jacobian(network, x, tape, {(): seeds}, out).reshape(-1, len(x))

        def jacobian(x: Array) -> Array | Blocks:
            step = max(1, MAX_ENTRIES // (len(x) * data.residuals_per_row(self.loss)))
            if n <= step:
                return rows(x, slice(None))
            step = max(1, step // 8)
            return Blocks(lambda: (rows(x, slice(i, i + step)) for i in range(0, n, step)))

        return Problem(residual, jacobian, n * self.l2[0] * network.is_weight())


SCHEDULES: dict[str, Callable[[int, int], float]] = {
    "constant": lambda epoch, last: 1.0,
    "inverse": lambda epoch, last: 1 / (1 + epoch),
    "cosine": lambda epoch, last: (1 + np.cos(np.pi * epoch / last)) / 2,
}
