"""The one training loop: a stack of networks, an optimizer and rows of data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from helpers import taylor
from helpers.checks import Array
from helpers.levenberg import MAX_ENTRIES, LevenbergMarquardt, Problem
from helpers.linear import Blocks
from helpers.losses import Loss
from helpers.network import BLOCK, Network, Passes
from helpers.rules import Rule, State, stacked

Epochs = Iterator[Array]  # the parts of each one's costs, (K, terms + 1): mean losses, then penalty

MAX_RISE = 3  # a run that ends with more times its starting loss has diverged
BLOW_UP, RECOVERY = 1e4, 0.01  # so has one that rose so far, unless it ends below this share
MAX_GATHERED = 2048  # rows that are shuffled into place at once: more would only leave the cache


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
    """One network's training so far, which is all that a warm start needs.

    `costs` and `loss` are those of the scaled problem, by which training is judged.
    `loss_curve`, `validation_curve` and `final_loss` are in the data's units.
    """

    params: Array
    rng: np.random.Generator
    state: State = field(default_factory=State)
    start_loss: float = np.nan  # of the starting weights or of a guess of zero, whichever is worse
    start_cost: float = np.nan
    costs: list[float] = field(default_factory=list)
    loss: float = np.nan
    loss_curve: list[float] = field(default_factory=list)
    validation_curve: list[float] = field(default_factory=list)
    final_loss: float = np.nan

    @property
    def diverged(self) -> bool:
        """Whether the loss ended far above its start, or blew up and never became a close fit."""
        costs = self.costs or [self.start_cost]  # an interrupt can come in the first epoch
        blew_up = max(costs) > BLOW_UP * self.start_cost
        limit = (RECOVERY if blew_up else MAX_RISE) * self.start_loss
        return not (self.loss <= limit < np.inf and costs[-1] < np.inf)


@dataclass
class Stack:
    """Networks of one shape that train together, each with its own optimizer settings and `l2`.

    A member's cost is its mean loss plus l2 times its squared weights. Biases go free.
    `units` holds the factor that brings each term of the loss to the data's units.
    """

    network: Network
    loss: Loss
    members: Sequence[Member]
    optimizers: Sequence[Any]
    l2: Array
    units: Array

    def mean_losses(self, params: Array, data: Data) -> Array:
        """Return the mean over the data of each term of each member's loss, (K, terms)."""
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
        goes back to its best one. After an interrupt too, the members hold the work so far.
        """
        params = np.stack([member.params for member in self.members])
        state = replace(self.members[0].state, arrays={})
        for name in self.members[0].state.arrays:
            state.arrays[name] = np.stack([member.state.arrays[name] for member in self.members])
        if not self.members[0].costs:
            self._note_start(params, data)
        if isinstance(self.optimizers[0], LevenbergMarquardt):
            epochs = self._least_squares(params, state, data)
        else:
            epochs = self._descend(params, state, data, slowdowns, batch_size)
        try:
            self._follow(islice(epochs, len(slowdowns)), params, held_out, patience)
        finally:
            self._note_end(state, data)

    def _note_start(self, params: Array, data: Data) -> None:
        targets = data.targets.T
        guess = self.loss.value(np.zeros_like(targets), targets).sum(axis=0).mean()
        starts = np.maximum(self.mean_losses(params, data).sum(axis=1), guess)
        for member, start, l2 in zip(self.members, starts, self.l2, strict=True):
            member.start_loss = start
            member.start_cost = start + l2 * (member.params @ member.params)

    def _note_end(self, state: State, data: Data) -> None:
        losses = self.mean_losses(np.stack([member.params for member in self.members]), data)
        for k, member in enumerate(self.members):
            member.params = member.params.copy()
            member.state = replace(state, arrays={name: a[k] for name, a in state.arrays.items()})
            member.loss = float(losses[k].sum())
            member.final_loss = float(losses[k] @ self.units)

    def _follow(
        self, epochs: Epochs, params: Array, held_out: Data | None, patience: int | None
    ) -> None:
        """Record each epoch, until all members have overflowed or run out of patience."""
        running = dict(enumerate(self.members))
        units = np.append(self.units, self.units.mean())  # the penalty belongs to no one target
        lowest, waited = np.full(len(params), np.inf), np.zeros(len(params), int)
        if held_out and patience and self.members[0].costs:  # a warm start has to beat its start
            lowest = self.mean_losses(params, held_out).sum(axis=1)
        for parts in epochs:
            costs, reported = parts.sum(axis=1).tolist(), parts.dot(units).tolist()
            if held_out:
                held_losses = self.mean_losses(params, held_out)
                scores = held_losses.sum(axis=1)
                waited = np.where(scores >= lowest, waited + 1, 0)
                lowest = np.minimum(lowest, scores)
            for k, member in list(running.items()):
                member.costs.append(costs[k])
                member.loss_curve.append(reported[k])
                if held_out:
                    member.validation_curve.append(float(held_losses[k] @ self.units))
                if not patience:
                    member.params = params[k]
                elif waited[k] == 0:
                    member.params = params[k].copy()
                if not costs[k] < np.inf or (patience and waited[k] == patience):
                    del running[k]
            if not running:
                return

    def _descend(
        self,
        params: Array,
        state: State,
        data: Data,
        slowdowns: Sequence[float],
        batch_size: int | None,
    ) -> Epochs:
        """Run epochs of an update rule on `params` in place."""
        n = len(data.inputs)
        batch = min(batch_size or n, n)
        rule: Rule = stacked(self.optimizers, params.dtype)
        passes = {rows: Passes(self.network, params, rows) for rows in (batch, n % batch)}
        gradient = np.empty_like(params)
        gradient_by_layer = self.network.layers(gradient)
        decay = (2 * self.l2[:, None] * self.network.is_weight()).astype(params.dtype)
        penalised, weighted = self.l2.any(), np.ptp(data.weights) > 0
        # Rows are gathered, and their losses summed, a block of many batches at a time.
        block = batch * max(1, min(BLOCK // data.inputs.shape[1], MAX_GATHERED) // batch)
        outputs = np.empty((len(params), self.network.sizes[-1], min(block, n)), params.dtype)
        batches = {k: _batches(outputs[..., :k], batch, passes) for k in (block, n % block)}
        whole = [Data(*(array[None] for array in data))]

        for slowdown in slowdowns:
            parts = np.zeros((len(params), len(self.units) + 1))
            losses = parts[:, :-1]
            if penalised:
                parts[:, -1] = np.vecdot(decay * params, params) / 2
            for inputs, targets, weights in whole if batch == n else self._shuffled(data, block):
                x, y, w, size = inputs.mT, targets.mT, weights[:, None], weights.shape[1]
                for rows, work, z in batches[size]:
                    work.forward(x[rows], out=z)
                    delta = self.loss.slope(z, y[rows])
                    delta *= w[rows] / work.rows if weighted else 1 / work.rows
                    work.backward(delta, gradient_by_layer)
                    if penalised:
                        gradient += decay * params
                    rule.step(params, gradient, state, slowdown)
                losses += np.vecdot(self.loss.value(outputs[..., :size], y), w) / n
            yield parts

    def _shuffled(self, data: Data, block: int) -> Iterator[Data]:
        """Yield the rows in a new order, `block` at a time, with a leading axis for the members.

        Members with one seed share a generator, and so an order. If all do, that axis has length 1.
        """
        rngs = list({id(member.rng): member.rng for member in self.members}.values())
        owners = [rngs.index(member.rng) for member in self.members] if len(rngs) > 1 else slice(1)
        orders = np.array([rng.permutation(len(data.inputs)) for rng in rngs])
        for first in range(0, len(data.inputs), block):
            rows = orders[owners, first : first + block]
            yield Data(*(array.take(rows, axis=0) for array in data))

    def _least_squares(self, params: Array, state: State, data: Data) -> Epochs:
        """Run LM on a stack of one, in place. An epoch's cost is that before its step."""
        problem, x, n = self.problem(data), params[0].astype(float), len(data.inputs)

        def split(x: Array, cost: float) -> Array:
            penalty = x @ (problem.penalty * x)
            if len(self.units) == 1:  # saves a pass over the rows
                return np.array([[cost - penalty, penalty]]) / n
            losses = (problem.residual(x).reshape(n, -1) ** 2).sum(axis=0)
            return np.array([[*losses, penalty]]) / n

        parts = split(x, problem.at(x).cost)
        for step in self.optimizers[0].steps(problem, x, state.damping):
            params[0], state.damping = step.x, step.damping
            yield parts
            parts = split(step.x, step.cost)
        yield parts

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


def _batches(outputs: Array, batch: int, passes: dict[int, Passes]) -> list[tuple[Any, ...]]:
    """Cut a block into batches, and return each one's index, passes and part of `outputs`."""
    indices = [np.s_[..., start : start + batch] for start in range(0, outputs.shape[-1], batch)]
    return [(rows, passes[outputs[rows].shape[-1]], outputs[rows]) for rows in indices]


SCHEDULES: dict[str, Callable[[int, int], float]] = {
    "constant": lambda epoch, last: 1.0,
    "inverse": lambda epoch, last: 1 / (1 + epoch),
    "cosine": lambda epoch, last: (1 + np.cos(np.pi * epoch / last)) / 2,
}
