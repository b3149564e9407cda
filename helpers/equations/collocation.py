"""Residuals at chosen points, as a least-squares problem in a field's parameters."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from helpers import taylor
from helpers.checks import Array
from helpers.equations.field import Field
from helpers.equations.residuals import Place, Residual, moved
from helpers.levenberg import LevenbergMarquardt, Problem
from helpers.linear import qr
from helpers.network import Network
from helpers.rules import Rule, State
from helpers.taylor import Jet, Order, Tape

ROUNDING = 1e-29  # a penalty that stops output weights from growing until they cancel to noise
NEWTON = LevenbergMarquardt(decrease=1e-5, increase=1e3, geodesic=False)
Pass = tuple[list[Array], dict[Place, Tape]]


class Site(NamedTuple):
    """What stays fixed at one place while a field trains."""

    inputs: Jet
    orders: list[Order]
    cell: Array
    units: dict[Order, Array]


class Batch(NamedTuple):
    """A block of one residual's points."""

    residual: Residual
    points: Array
    sites: dict[Place, Site]
    target: Array = np.zeros(1)
    weights: Array = np.ones(1)


class Collocation:
    """The weighted residuals of a field, as a function of one vector x.

    x holds the parameters that train, then the constants over their sizes. With `output_only` the
    hidden layers stay as they are, so their jets are computed once and serve as the inputs.
    `lenient` keeps a corner, where conditions may clash, from spoiling the fit everywhere else.
    """

    def __init__(
        self,
        field: Field,
        samples: list[tuple[Residual, Array]],
        output_only: bool = False,
        lenient: bool = False,
    ) -> None:
        self.field, self.output_only = field, output_only
        self.network = Network(field.network.sizes[-2:]) if output_only else field.network
        self.sizes = np.where(field.constants != 0, abs(field.constants), 1.0)
        self.start = np.append(field.params[-self.network.size :], field.constants / self.sizes)
        self.batches: list[Batch] = []
        first: list[Pass] = []
        self.recent = deque([(self.start, first)], maxlen=2)
        for residual, points in samples:
            parts = [slice(i, i + 4 * field.block) for i in range(0, len(points), 4 * field.block)]
            batches = [self._batch(residual, points[part]) for part in parts]
            first += (passes := [self._forward(batch, self.start) for batch in batches])
            pieces = zip(*(values for values, _ in passes), strict=True)
            values = [np.concatenate(v) for v in pieces]
            weights = residual.weights(field, points, values)
            if lenient and residual.points is None:
                errors = weights * residual.misfit(field, points, values)
                weights /= _corner_excess(field, points, errors)
            if not (output_only or residual.interior):
                weights *= 0.3  # firmer conditions slow the hidden layers down
            target, weights = residual.wanted(points), weights / np.sqrt(len(points))
            for batch, part in zip(batches, parts, strict=True):
                self.batches.append(batch._replace(target=target[part], weights=weights[part]))

    def _batch(self, residual: Residual, points: Array) -> Batch:
        field, sites = self.field, {}
        for place, needed in residual.places().items():
            orders = taylor.closure(needed)
            cell, coordinates, half = field.locate(moved(points, place))
            inputs = taylor.input_jet(coordinates, orders)
            if self.output_only:
                last = taylor.forward(field.network, field.params, inputs, orders)[1][-1]
                inputs = {order: last[order] for order in [orders[0], *needed]}
            sites[place] = Site(inputs, orders, cell, {o: field.units(half, o) for o in needed})
        return Batch(residual, points, sites)

    def _split(self, x: Array) -> tuple[Array, Array]:
        return x[: self.network.size], x[self.network.size :] * self.sizes

    def _passes(self, x: Array) -> list[Pass]:
        """Return each batch's pass. LM wants the Jacobian at one of its last two trials."""
        for seen, passes in self.recent:
            if (seen == x).all():
                return passes
        self.recent.append((x.copy(), [self._forward(batch, x) for batch in self.batches]))
        return self.recent[-1][1]

    def _forward(self, batch: Batch, x: Array) -> Pass:
        """Return the values of a batch's terms, and the tapes that led to them."""
        found, tapes = {}, {}
        for place, site in batch.sites.items():
            jet, tapes[place] = taylor.forward(self.network, x, site.inputs, site.orders)
            for order, units in site.units.items():
                found[place, order] = self.field.own(jet[order], site.cell) * units
        return [found[term] for term in batch.residual.terms], tapes

    def _misfit(self, batch: Batch, x: Array, values: list[Array]) -> Array:
        result = batch.residual.function(batch.points, values, self._split(x)[1])
        return (result - batch.target) * batch.weights

    def _seeds(self, batch: Batch, x: Array, values: list[Array]) -> tuple[dict[Place, Jet], Array]:
        """Return the residuals' derivatives by each place's output jet, and by the constants."""
        weights = batch.weights[..., None]
        *slopes, by_constants = batch.residual.slopes(batch.points, values, self._split(x)[1])
        seeds: dict[Place, Jet] = {place: {} for place in batch.sites}
        for (place, order), slope in zip(batch.residual.terms, slopes, strict=True):
            site = batch.sites[place]
            seed = slope * weights * site.units[order][:, None]
            if self.field.cells > 1:
                own = np.eye(self.field.cells)[site.cell][:, None, :, None]
                seed = (own * seed[:, :, None]).reshape(*seed.shape[:2], -1)
            seeds[place][order] = seed
        return seeds, by_constants * weights * self.sizes

    def residual(self, x: Array) -> Array:
        """Return all the weighted residuals."""
        passes = zip(self.batches, self._passes(x), strict=True)
        return np.concatenate([self._misfit(b, x, values) for b, (values, _) in passes], axis=None)

    def jacobian(self, x: Array, about: Field | None = None) -> Array:
        """Return their Jacobian. With `about`, the residuals are linearised around that field."""
        J = np.empty((sum(batch.weights.size for batch in self.batches), len(x)))
        size, row = self.network.size, 0
        for batch, (values, tapes) in zip(self.batches, self._passes(x), strict=True):
            rows = J[row : row + batch.weights.size].reshape(*batch.weights.shape, -1)
            row += batch.weights.size
            if about:
                values = batch.residual.values(about, batch.points)
                weights = batch.residual.weights(about, batch.points, values)
                total = sum(len(b.points) for b in self.batches if b.residual is batch.residual)
                batch = batch._replace(weights=weights / np.sqrt(total))
            seeds, rows[..., size:] = self._seeds(batch, x, values)
            (first, *others), out = tapes, rows[..., :size]
            taylor.jacobian(self.network, x, tapes[first], seeds[first], out)
            for place in others:
                out += taylor.jacobian(self.network, x, tapes[place], seeds[place], out.copy())
        return J

    def gradient(self, x: Array) -> Array:
        """Return the gradient of the summed squares, without forming the Jacobian."""
        total, size = np.zeros_like(x), self.network.size
        for batch in self.batches:
            values, tapes = self._forward(batch, x)
            twice = 2 * self._misfit(batch, x, values)[:, None]
            seeds, by_constants = self._seeds(batch, x, values)
            total[size:] += (twice @ by_constants).sum(axis=(0, 1))
            for place, tape in tapes.items():
                summed = {order: twice @ seed for order, seed in seeds[place].items()}
                total[:size] += taylor.gradient(self.network, x, tape, summed)
        return total

    def result(self, x: Array) -> Field:
        """Return the field that x stands for."""
        trained, constants = self._split(x)
        params = np.append(self.field.params[: -len(trained)], trained)
        return replace(self.field, params=params, constants=constants)

    def linear_fit(self, penalty: float = ROUNDING) -> Field:
        """Fit the output layer to linear residuals, which takes one step of LM with no damping."""
        problem = Problem(self.residual, self.jacobian, penalty, solver=qr)
        zero = np.zeros_like(self.start)  # where the residual holds no rounding noise
        step = next(NEWTON.steps(problem, zero, 1e-30), None)
        return self.result(step.x if step else zero)

    def newton(self, iterations: int, enough: float = 0.0) -> Field:
        """Fit the output layer by LM with next to no damping, or until the cost fell to `enough`.

        `enough` is a share of the cost at the start.
        """
        x, cost = self.start, float(np.sum(self.residual(self.start) ** 2))
        goal, damping = enough * cost, max(1e-6 * min(cost, 1) * cost, 1e-30)
        penalty = max(ROUNDING, 1e-21 * cost)  # while far off, hold the weights back more
        problem = Problem(self.residual, self.jacobian, penalty, solver=qr)
        for step in islice(NEWTON.steps(problem, x, damping), iterations):
            x, stalled, cost = step.x, step.cost > 0.5 * cost, step.cost
            if cost < goal or (stalled and step.damping < 1e-17 * cost + 1e-29):
                break
        return self.result(x)

    def steps(self, optimizer: Rule | LevenbergMarquardt, state: State) -> Iterator[Array]:
        """Yield x after each step of an optimizer, whose memory `state` carries to new points."""
        x = self.start.copy()
        if isinstance(optimizer, LevenbergMarquardt):
            problem = Problem(self.residual, self.jacobian)
            for step in optimizer.steps(problem, x, state.damping):
                state.damping = step.damping
                yield step.x
        else:
            while np.isfinite(x).all():
                optimizer.step(x, self.gradient(x), state)
                yield x


def _corner_excess(field: Field, points: Array, errors: Array) -> Array:
    """Return by how much to discount each error: 1, except for outliers in a cell's corners."""
    errors = abs(errors) + 1e-300
    usual = 3 * np.median(errors, axis=0) + 0.3 * errors.mean(axis=0)
    in_corner = (abs(field.locate(points)[1]) > 0.8).sum(axis=1, keepdims=True) > 1
    return np.maximum(1, in_corner * errors / usual) ** 0.7
