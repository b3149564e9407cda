"""Residuals at points, as a least-squares problem in the output weights of the patches.

Points come in groups that share their patches, so arrays have the shape (groups, points).
"""

from collections import Counter
from collections.abc import Callable
from copy import copy
from functools import cached_property
from itertools import combinations
from typing import Any
from weakref import proxy

import numpy as np

from helpers.checks import Array
from helpers.equations.layout import basis
from helpers.equations.layout.patches import Patches, Patchwork, grouped
from helpers.equations.layout.regions import GRID_DIMENSIONS, Regions, moved
from helpers.equations.layout.selection import Selection
from helpers.equations.reading.formulas import BEHIND, Points, Slopes, Term, finite
from helpers.equations.reading.problem import Problem
from helpers.equations.weights.blocks import Jacobian
from helpers.equations.weights.emphasis import Emphasis
from helpers.equations.weights.ordering import Ordering, Pair
from helpers.equations.weights.residuals import Residual, residuals_of, term_sizes
from helpers.equations.weights.rows import Dependence, Rows
from helpers.equations.weights.tables import Changes, Mass, Orders, Tables


class Block:
    """One residual in groups. Its rows should equal `target`.

    They count `weights` times, and may then be combined at each point by a triangular `mixing`.
    """

    def __init__(self, owner: Collocation, residual: Residual) -> None:
        self.owner: Collocation = proxy(owner)  # so that no cycle keeps a past round's tables
        self.role, self.formula = residual.role, residual.formula
        sample, problem = residual.sample, owner.problem
        owner.tick()
        self.column, (self.index, self.is_real) = residual.column, grouped(sample.patches)
        self.place = residual.sites[0][0]
        self.share = sample.share[self.index] * self.is_real
        self.points = Points._make(a if a is None else a[:, self.index] for a in residual.points)
        self.exact = sample.points[:, self.index]
        self.tables: list[Tables] = []
        for i, ((place, _), patch) in enumerate(zip(residual.sites, sample.patches, strict=True)):
            field = owner.earlier if residual.handover and i == 0 else None
            own = (field.patches, field.selection) if field else (owner.patches, owner.selection)
            points, patch = moved(self.exact, place), patch[self.index[:, 0]]
            self.tables.append(Tables(*own, points, patch))
        self.moving = range(residual.handover, len(self.tables))  # those whose weights are fitted
        self.volume = self.share * owner.volumes[self.tables[-1].patch, None]
        self.remembered: tuple[Array, list[Array]] | None = None
        self.site: list[int | None] = []
        self.stretches: list[Any] = []  # for an unknown, its whole table
        for term in self.formula.terms:
            if term.function < problem.reader.count:
                self.site.append(site := residual.sites.index((term.place, term.side)))
                tables = self.tables[site]
                self.stretches.append(tables.patches.stretch(tables.patch, term.order)[:, None])
            else:
                self.site.append(None)
                unknown = problem.unknowns[term.function - problem.reader.count]
                self.stretches.append(
                    unknown.table(moved(self.exact, term.place), term.order, problem.geometry.box)
                )
        self.orders: list[Orders] = [
            tuple({t.order: 0 for t, own in self._sited_terms if own == site})
            for site in range(len(self.tables))
        ]
        is_spread = self.role != "data" and (self.exact != self.exact[..., :1]).any()
        degree = owner.selection.degree
        self.emphasis = Emphasis(self.exact, self.share, degree) if is_spread else None
        self.target: Any = 0.0
        if self.role == "data":
            measured = problem.columns[self.column].values[self.index]
            self.target = np.array([measured.real, measured.imag][: self.formula.rows])
        self.weights: Any = 1.0
        self.mixing: Array | None = None

    @property
    def _sited_terms(self) -> list[tuple[Term, int | None]]:
        return list(zip(self.formula.terms, self.site, strict=True))

    def span(self, k: int) -> slice:
        """Return which constants a term of an unknown uses."""
        problem = self.owner.problem
        return problem.unknowns[self.formula.terms[k].function - problem.reader.count].span

    def values(self, x: Array, earlier: Patchwork | None = None) -> list[Array]:
        """Return each term's values. They are remembered, so x must not be changed in place."""
        if earlier is None and self.remembered and self.remembered[0] is x:
            return self.remembered[1]
        weights, constants = self.owner.plain(x), self.owner.split(x)[1]
        before: Any = earlier or self.owner.earlier
        derivatives = {
            site: self.tables[site].values(weights if site in self.moving else before.weights, own)
            for site, own in enumerate(self.orders)
            if own
        }
        values = []
        for k, (term, site) in enumerate(self._sited_terms):
            if site is None:
                values.append(np.tensordot(constants[self.span(k)], self.stretches[k], 1))
            else:
                local = derivatives[site][:, term.function, self.orders[site].index(term.order)]
                values.append(local * self.stretches[k])
        self.remembered = None if earlier else (x, values)
        return values

    def unweighted(self, x: Array) -> Array:
        """Return the rows as the user wrote them, (rows, groups, points)."""
        return self.formula.residuals(self.points, self.values(x)) - self.target

    def flat(self, rows: Array) -> Array:
        """Weigh rows, and put them in the Jacobian's order."""
        rows = rows * self.weights
        if self.mixing is not None:
            rows = (self.mixing * rows).sum(axis=1)
        rows = rows.swapaxes(0, 1)
        return (self.emphasis(rows) if self.emphasis else rows).ravel()

    @cached_property
    def row_span(self) -> Array | None:
        """For a join between two fitted patches, the fewer rows that stand for all its own."""
        if self.role != "join" or len(self.moving) < 2 or self.emphasis is None:
            return None
        if len(self.exact) > GRID_DIMENSIONS:  # where a face has almost as many as a patch
            return None
        return self.emphasis.span([sum(t.order) for t in self.formula.terms if t.side == BEHIND])

    @property
    def rank(self) -> int:
        """How many rows each group brings to the factor."""
        span = self.row_span
        return self.formula.rows * self.share.shape[1] if span is None else span.shape[2]

    def _weighted(self, slopes: Slopes) -> Slopes:
        """Return the slopes of the rows that `flat` gives."""
        found: dict[tuple[int, int], Any] = {}
        for row, k, slope in slopes:
            weighted = finite(slope * self.weights[row])
            if self.mixing is None:
                found[row, k] = weighted
            else:
                for later in range(row, self.formula.rows):
                    found[later, k] = found.get((later, k), 0) + self.mixing[later, row] * weighted
        return [(row, k, slope) for (row, k), slope in found.items()]

    def slopes(self, x: Array) -> Slopes:
        """Return the rows' derivatives by the terms."""
        return self.formula.slopes(self.points, self.values(x))

    def rounding(self, x: Array) -> Array:
        """Return the sum of the terms' sizes in each row, to which its rounding is proportional."""
        total, values = np.zeros((self.formula.rows, *self.share.shape)), self.values(x)
        weights, degrees = abs(self.owner.split(x)[0]), self.owner.selection.degrees
        for row, k, slope in self.slopes(x):
            size, term, site = abs(values[k]), self.formula.terms[k], self.site[k]
            if site is not None and site in self.moving:
                noise = weights[:, term.function] @ basis.noise(degrees, term.order)
                size = size + noise[self.tables[site].patch, None] * self.stretches[k]
            total[row] += abs(slope) * size
        return np.where(np.isfinite(total), total, 0)

    def sizes(self, slopes: Slopes, scales: Array, box: Array | None = None) -> Array:
        """Return the expected size of the rows: in their patches, or as if one filled `box`."""
        stretches = self.stretches
        if box is not None:
            stretches = [np.prod((2 / np.ptp(box, axis=1)) ** t.order) for t in self.formula.terms]
        return term_sizes(self.formula, slopes, scales, stretches, self.share.shape)

    def jacobian(self, x: Array) -> Rows:
        """Return the rows' derivatives by the weights and the constants, each over its unit."""
        owner, (groups, points), rows = self.owner, self.share.shape, self.formula.rows
        slopes = {
            site: np.zeros((groups, rows, owner.shape[1], len(self.orders[site]), points))
            for site in self.moving
            if self.orders[site]
        }
        border = np.zeros((groups, owner.constants, rows, points)) if None in self.site else None
        for row, k, slope in self._weighted(self.slopes(x)):
            term, site = self.formula.terms[k], self.site[k]
            if site is None and border is not None:
                units = owner.split(owner.unit)[1][self.span(k), None]
                table = self.stretches[k].swapaxes(0, 1)
                border[:, self.span(k), row] += slope[:, None] * units * table
            elif site in slopes:
                slot = row, term.function, self.orders[site].index(term.order)
                slopes[site][:, *slot] += slope * (owner.scales[term.function] * self.stretches[k])
        dependences = [Dependence(self.tables[i], self.orders[i], slopes[i]) for i in slopes]
        return Rows((groups, rows, points), dependences, border, self.emphasis, self.row_span)


class Collocation:
    """The weighted residuals on some patches, as a function of one vector x.

    x holds the weights (patches, functions, products), and then the constants. Steps and Jacobians
    are in multiples of `unit`. The `laws` must hold, and the `measured` blocks come close.
    `tick` is called often during long work, and may raise to stop it. A collocation `like` another
    has the same weights, on fresh points.
    """

    def __init__(
        self,
        problem: Problem,
        patches: Patches,
        selection: Selection,
        tick: Callable[[], None],
        earlier: Patchwork | None = None,
        like: Collocation | None = None,
    ) -> None:
        self.problem, self.patches, self.selection = problem, patches, selection
        self.earlier, self.tick = earlier, tick
        self.shape = len(patches), problem.reader.count, len(selection)
        self.constants = problem.unknowns[-1].span.stop if problem.unknowns else 0
        self.regions = Regions(patches, selection, fresh=like is not None)
        self.volumes = np.prod((patches.high - patches.low) / np.ptp(self.box, axis=1), axis=1)
        self.changes: Changes = like.changes if like else self._orthonormalising()
        residuals = residuals_of(problem, self.regions, earlier.patches if earlier else None)
        blocks = [Block(self, residual) for residual in residuals]
        self.laws = [b for b in blocks if b.role != "data" and set(b.site) != {None}]
        self.measured = [b for b in blocks if b not in self.laws]
        self.equations = [b for b in self.laws if b.role == "equation"]
        self.active = self.laws
        self.sized: tuple[Array, Any] | None = None  # the last x that was measured, and its sizes
        self.expanded: tuple[Array, Array] | None = None  # likewise, and its plain weights
        self.scales = np.ones(self.shape[1])
        self.unit = np.ones(np.prod(self.shape) + self.constants)

    @property
    def box(self) -> Array:
        """The bounds of the window, (variables, 2)."""
        return np.column_stack([self.patches.tree.low[0], self.patches.tree.high[0]])

    @cached_property
    def mass(self) -> Mass:
        """Means over the region."""
        if len(self.problem.places(self.problem.equations)) > 1:
            return self.mass_at(self.regions.interior, self.volumes)
        return Mass([(b.tables[0], b.volume) for b in self.equations], self.changes)

    def mass_at(self, samples: Any, sizes: Array) -> Mass:
        """Return the means over samples, in which the patches have these sizes."""
        parts = []
        for sample in filter(len, samples):
            index, is_real = grouped(sample.patches)
            patch = sample.patches[0][index[:, 0]]
            tables = Tables(self.patches, self.selection, sample.points[:, index], patch)
            parts.append((tables, sample.share[index] * is_real * sizes[patch, None]))
        return Mass(parts, self.changes)

    @cached_property
    def ordering(self) -> Ordering:
        """The order in which a factorisation takes the patches."""
        rows = Counter[Pair]()
        for block in self.laws + self.measured:
            patches = [block.tables[site].patch.tolist() for site in block.moving]
            for first, second in combinations(patches, 2):
                for i, j in zip(first, second, strict=True):
                    if i != j:
                        rows[min(i, j), max(i, j)] += block.rank
        return Ordering(len(self.patches), self.shape[1] * self.shape[2], rows)

    def _orthonormalising(self) -> Changes:
        """Return, for each cut patch, what makes its products orthonormal on its own part."""
        self.changes = Changes()
        if not self.patches.is_cut.any() or len(self.problem.cuts) > GRID_DIMENSIONS:
            return self.changes
        cut = np.flatnonzero(self.patches.is_cut)
        mass = self.mass_at(self.regions.interior[-1:], np.ones(len(self.patches)))
        return Changes.of(cut, mass.grams(len(self.patches), self.shape[2])[cut], self.volumes[cut])

    def copy(self) -> Collocation:
        """Return the same points and tables, with weights that can be set without changing ours."""
        other = copy(self)
        other.laws, other.measured = [copy(b) for b in self.laws], [copy(b) for b in self.measured]
        for block in other.laws + other.measured:
            block.owner = proxy(other)
        other.equations, other.active = other.laws[: len(self.equations)], other.laws
        return other

    def split(self, x: Array) -> tuple[Array, Array]:
        """Return views of the weights and of the constants."""
        size = len(x) - self.constants
        return x[:size].reshape(self.shape), x[size:]

    def plain(self, x: Array) -> Array:
        """Return the weights of the plain products. They are remembered, like a block's values."""
        if self.expanded is None or self.expanded[0] is not x:
            self.expanded = x, self.changes.plain(self.split(x)[0])
        return self.expanded[1]

    def field(self, x: Array) -> Patchwork:
        """Return the functions that x stands for."""
        weights, constants = self.plain(x).copy(), self.split(x)[1].copy()
        return Patchwork(self.patches, self.selection, weights, constants)

    def carried_over(self, field: Patchwork) -> Array:
        """Return the x that comes closest to the functions of an earlier round."""
        if (
            field.patches.tree is not self.patches.tree
            or len(self.changes.cut)
            or not self.selection.starts_with(field.selection)
        ):
            return self.projected(field.values, field.constants)
        added = self.shape[2] - field.weights.shape[2]
        return np.append(np.pad(field.weights, ((0, 0), (0, 0), (0, added))), field.constants)

    def projected(self, function: Callable[[Array], Array], constants: Array) -> Array:
        """Return the x that comes closest to a function of points (points, variables)."""
        mass, values = self.mass, []
        for tables, shares in mass.parts:
            found = function(tables.points.reshape(len(tables.points), -1).T)
            values.append(found.reshape(len(shares), -1, self.shape[1]).mT)
        # An offset is taken out, so that the quadrature's errors do not grow with it.
        offset = values[0][0, :, :1]
        weights = mass.moments([own - offset for own in values], self.shape)
        if len(self.problem.cuts) > GRID_DIMENSIONS:
            weights = np.linalg.solve(mass.grams(len(self.patches), self.shape[2]), weights.mT).mT
        else:
            ones = [np.ones_like(own[:, :1]) for own in values]
            weights /= np.maximum(
                mass.moments(ones, (self.shape[0], 1, self.shape[2]))[..., :1], 1e-300
            )
        weights[..., :1] += offset
        return np.append(weights, constants)

    def residual(self, x: Array, blocks: list[Block] | None = None) -> Array:
        """Return the weighted residuals: of the active blocks, unless others are given."""
        return np.concatenate([block.flat(block.unweighted(x)) for block in blocks or self.active])

    def jacobian(self, x: Array, blocks: list[Block] | None = None) -> Jacobian:
        """Return their Jacobian."""
        return Jacobian(
            [b.jacobian(x) for b in blocks or self.active],
            self.shape,
            self.constants,
            self.changes,
            self.ordering,
            self.tick,
        )

    def by_patch(self, r: Array, axis: int | None = None) -> Array:
        """Return each patch's sum of squared residuals, perhaps times a local coordinate."""
        total = np.zeros(len(self.patches))
        for block in self.laws:
            groups, points = block.share.shape
            own, r = np.split(r, [groups * block.formula.rows * points])
            squares = (own.reshape(groups, -1, points) ** 2).sum(axis=1) / len(block.moving)
            for tables in (block.tables[site] for site in block.moving):
                local = 1 if axis is None else tables.products.points[axis]
                total += np.bincount(tables.patch, (squares * local).sum(axis=1), len(total))
        return total
