"""One network that trains all its weights, for `hidden`, `optimizer`, `iterations` and `trial`.

It learns from the residuals alone. The patches solve the same problem beside it, and are its
examiner: its error is at most its distance from them, plus their own.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from math import prod
from typing import Any, NamedTuple

import numpy as np

from helpers import levenberg, taylor
from helpers.checks import Array
from helpers.equations.field import Field
from helpers.equations.layout.patches import Patches, Resolution, Tree
from helpers.equations.layout.regions import EXTRA_NODES, Regions, moved
from helpers.equations.layout.selection import Selection
from helpers.equations.reading.formulas import Points
from helpers.equations.reading.problem import Problem
from helpers.equations.weights.residuals import Residual, residuals_of, term_sizes
from helpers.levenberg import LevenbergMarquardt
from helpers.network import Network
from helpers.rules import Rule, State

HIDDEN = (16, 16)
POINTS_PER_WEIGHT, MAX_POINTS = 3, 8000
CONDITION_WEIGHT = 0.3  # firmer conditions slow the hidden layers down
ROUND_OF_RULE, ROUND_OF_LM = 200, 15  # steps between two examinations
STEPS_OF_RULE, STEPS_OF_LM = 10_000, 1500


class Training(NamedTuple):
    """The user's choices. What is None gets its default."""

    hidden: tuple[int, ...] | None
    optimizer: Rule | LevenbergMarquardt | None
    iterations: int | None


class Site(NamedTuple):
    """The network's inputs at one place of a residual, and what turns outputs into terms."""

    inputs: taylor.Jet
    orders: list[taylor.Order]
    cell: Array
    units: dict[taylor.Order, Array]


@dataclass
class Batch:
    """A residual, with one site for each of its places."""

    residual: Residual
    points: Points
    sites: list[Site]
    fixed: dict[int, Array]  # the values of the terms that belong to unknowns
    weights: Any = 1.0
    target: Any = 0.0


class Loss:
    """The weighted residuals of a field, as a function of all its network's parameters."""

    def __init__(
        self,
        problem: Problem,
        field: Field,
        residuals: list[Residual],
        typical: Callable[[Array, list[Any]], Any],
    ) -> None:
        self.problem, self.field = problem, field
        self.batches = [self._batch(residual, typical) for residual in residuals]

    def _batch(self, residual: Residual, typical: Callable[[Array, list[Any]], Any]) -> Batch:
        field, problem, formula, points = (
            self.field,
            self.problem,
            residual.formula,
            residual.points,
        )
        sites, fixed, values, stretches = [], {}, [], []
        for place, side in residual.sites:
            needed = [
                t.order
                for t in formula.terms
                if t.function < len(field.scales) and (t.place, t.side) == (place, side)
            ]
            orders = taylor.closure([(0,) * len(place), *needed])
            nudge = (
                0
                if residual.sample.step is None or len(residual.sites) == 1
                else (2 * side - 1) * residual.sample.step
            )
            cell, inputs, half = field.locate(moved(residual.sample.points + nudge, place).T)
            sites.append(
                Site(
                    taylor.input_jet(inputs, orders),
                    orders,
                    cell,
                    {o: field.units(half, o) for o in needed},
                )
            )
        for k, term in enumerate(formula.terms):
            at = moved(points.behind, term.place)
            if term.function < len(field.scales):
                values.append(typical(at.T, [term.order])[term.order][:, term.function])
            else:
                unknown = problem.unknowns[term.function - len(field.scales)]
                values.append(
                    field.constants[unknown.span]
                    @ unknown.table(at, term.order, problem.geometry.box)
                )
                fixed[k] = values[-1]
            stretches.append(np.prod((2 / np.ptp(problem.geometry.box, axis=1)) ** term.order))
        size = term_sizes(
            formula,
            formula.slopes(points, values),
            field.scales,
            stretches,
            residual.sample.share.shape,
        )
        size = np.hypot(size, 0.3 * size.mean(axis=1, keepdims=True))
        weight = 1.0 if residual.role == "equation" else CONDITION_WEIGHT
        return Batch(
            residual,
            points,
            sites,
            fixed,
            weight / np.sqrt(size.shape[1]) / np.where(size > 0, size, np.inf),
        )

    def _forward(self, batch: Batch, params: Array) -> tuple[list[Array], list[taylor.Tape]]:
        """Return the values of a batch's terms, and the tapes that led to them."""
        passes = [
            taylor.forward(self.field.network, params, s.inputs, s.orders) for s in batch.sites
        ]
        values = []
        for k, term in enumerate(batch.residual.formula.terms):
            if k in batch.fixed:
                values.append(batch.fixed[k])
            else:
                i = batch.residual.sites.index((term.place, term.side))
                site, outputs = batch.sites[i], passes[i][0][term.order]
                values.append(
                    (self.field.own(outputs, site.cell) * site.units[term.order])[:, term.function]
                )
        return values, [tape for _, tape in passes]

    def _rows(self, batch: Batch, values: list[Array]) -> Array:
        return (batch.residual.formula.residuals(batch.points, values) * batch.weights).T

    def _seeds(self, batch: Batch, values: list[Array]) -> list[taylor.Jet]:
        """Return the rows' derivatives by each site's output jet, (points, rows, outputs)."""
        formula, count = batch.residual.formula, len(self.field.scales)
        each = np.arange(len(batch.residual.sample))
        shape = len(each), formula.rows, self.field.network.sizes[-1]
        seeds = [{order: np.zeros(shape) for order in site.units} for site in batch.sites]
        for row, k, slope in formula.slopes(batch.points, values):
            if k not in batch.fixed:
                term = formula.terms[k]
                i = batch.residual.sites.index((term.place, term.side))
                site = batch.sites[i]
                change = slope * batch.weights[row] * site.units[term.order][:, term.function]
                seeds[i][term.order][each, row, site.cell * count + term.function] += change
        return seeds

    def residual(self, params: Array) -> Array:
        """Return all the weighted residuals."""
        return np.concatenate(
            [self._rows(b, self._forward(b, params)[0]) for b in self.batches], axis=None
        )

    def jacobian(self, params: Array) -> Array:
        """Return their Jacobian."""
        parts = []
        for batch in self.batches:
            values, tapes = self._forward(batch, params)
            shape = *batch.weights.T.shape, len(params)
            pairs = zip(tapes, self._seeds(batch, values), strict=True)
            rows = sum(
                taylor.jacobian(self.field.network, params, *pair, np.empty(shape))
                for pair in pairs
                if pair[1]
            )
            parts.append(np.reshape(rows, (-1, len(params))))
        return np.vstack(parts)

    def gradient(self, params: Array) -> Array:
        """Return the gradient of the summed squares, without forming the Jacobian."""
        total = np.zeros_like(params)
        for batch in self.batches:
            values, tapes = self._forward(batch, params)
            twice = 2 * self._rows(batch, values)[:, None]
            for tape, seeds in zip(tapes, self._seeds(batch, values), strict=True):
                if seeds:
                    summed = {order: twice @ seed for order, seed in seeds.items()}
                    total += taylor.gradient(self.field.network, params, tape, summed)
        return total

    def steps(self, optimizer: Rule | LevenbergMarquardt) -> Iterator[Array]:
        """Yield the parameters after each step of an optimizer."""
        params, state = self.field.params.copy(), State()
        if isinstance(optimizer, LevenbergMarquardt):
            problem = levenberg.Problem(self.residual, self.jacobian)
            yield from (step.x for step in optimizer.steps(problem, params))
        else:
            while np.isfinite(params).all():
                optimizer.step(params, self.gradient(params), state)
                yield params


def network_for(problem: Problem, hidden: tuple[int, ...] | None) -> Network:
    """Return the network, which has one output for each function in each cell between cuts."""
    cells = prod(len(cuts) + 1 for cuts in problem.cuts)
    return Network((len(problem.cuts), *(hidden or HIDDEN), cells * problem.reader.count))


def train(
    problem: Problem,
    examiner: Any,
    training: Training,
    rng: np.random.Generator,
    tick: Callable[[], None],
) -> Iterator[Field]:
    """Yield the network after each round of steps.

    Of the `examiner`'s solution it gets to know only the constants, each function's mean and
    spread, and where the patches are small, which is where it gets more points.
    """
    network, box = network_for(problem, training.hidden), problem.geometry.box
    residuals = _residuals(
        problem, examiner.fields, min(POINTS_PER_WEIGHT * network.size, MAX_POINTS)
    )
    zero = (0,) * len(box)
    values = examiner.derivatives(residuals[0].sample.points.T, [zero])[zero]
    scales = np.where(values.std(axis=0) > 0, values.std(axis=0), 1.0)
    params = network.initial(rng)
    last = network.layers(params)[-1]
    last *= 0.1  # so that it starts close to the mean
    last[:, -1] = np.resize(values.mean(axis=0) / scales, len(last))
    edges = tuple(
        np.r_[low, cuts, high] for cuts, (low, high) in zip(problem.cuts, box, strict=True)
    )
    field = Field(edges, network, params, scales, examiner.fields[0].constants)

    optimizer = training.optimizer or LevenbergMarquardt()
    is_rule = isinstance(optimizer, Rule)
    each, total = (ROUND_OF_RULE, STEPS_OF_RULE) if is_rule else (ROUND_OF_LM, STEPS_OF_LM)
    loss, count = Loss(problem, field, residuals, field.derivatives), 0
    for count, params in enumerate(
        islice(loss.steps(optimizer), training.iterations or total), start=1
    ):
        if count % each == 0:
            yield replace(field, params=params.copy())
        tick()
    if count % each or not count:
        yield replace(field, params=params.copy())


def _residuals(problem: Problem, fields: list[Any], count: int) -> list[Residual]:
    """Return the laws on about `count` points, which crowd where the examiner's patches do."""
    box = problem.geometry.box
    parts = [Resolution(p.low, p.high, 1.4 * (p.high - p.low)) for p in (f.patches for f in fields)]
    tree = Tree.over(box, problem.cuts).resolving(
        Resolution.joined(parts, len(box)), count / 8 ** len(box)
    )
    while len(box) == 1 and 32 * len(tree.leaves) < count:
        tree = tree.halved(tree.leaves, np.ones((len(tree.leaves), 1), bool))[0]
    nodes = max(round((count / len(tree.leaves)) ** (1 / len(box))), 3)
    selection = Selection.up_to(len(box), nodes - EXTRA_NODES if len(box) < 4 else 6)
    regions = Regions(Patches.of(tree, problem.geometry), selection)
    found = []
    for residual in residuals_of(replace(problem, columns=[]), regions, None):
        if residual.role == "join":  # within a cell, one network is smooth by itself
            axis = int(np.argmax(residual.sample.normal, axis=0)[0])
            residual = residual._replace(
                sample=residual.sample[np.isin(residual.sample.points[axis], problem.cuts[axis])]
            )
        if (
            len(residual.sample)
            and min(term.function for term in residual.formula.terms) < problem.reader.count
        ):
            found.append(residual)
    return found
