"""Residuals at points, as a least-squares problem in the output weights of the patches.

Points come in groups that share their patches, so arrays have the shape (groups, points).
"""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from helpers.checks import Array
from helpers.equations.layout import basis
from helpers.equations.layout.patches import Patches, Patchwork
from helpers.equations.layout.regions import GRID_DIMENSIONS, Regions, moved
from helpers.equations.reading.formulas import Points, Slopes, finite
from helpers.equations.reading.problem import Problem
from helpers.equations.weights.blocks import Jacobian, Ordering, Rows
from helpers.equations.weights.residuals import Residual, residuals_of, term_sizes
from helpers.equations.weights.tables import Mass, Tables, grouped

# Plain least squares lets a patch leak, if that shrinks the wiggles beside a corner or a front.
# So smooth residuals, up to this share of the degree, count in full, and wiggles for much less.
SMOOTH_SHARE, WIGGLE_EMPHASIS = 0.3, 0.07
THINNEST = 1e-13  # a mean square below which a function on a sliver is not scaled up to 1


def _smooth_modes(local: Array, root: Array, degree: int) -> tuple[Array, Array]:
    """Orthonormalise polynomials on each group of points, whose shares have these roots."""
    degrees = basis.degrees(len(local), degree)
    powers = np.cos(np.arange(degree + 1)[:, None] * np.arccos(local.clip(-1, 1))[:, :, None])
    table = root[:, None] * np.prod(
        [own[:, k] for own, k in zip(powers, degrees.T, strict=True)], axis=0
    )
    gram = table @ table.mT + 1e-6 * np.eye(len(degrees))  # on a curve, some polynomials coincide
    modes = np.linalg.inv(np.linalg.cholesky(gram)) @ table
    emphasis = WIGGLE_EMPHASIS ** (degrees.sum(axis=1) / (degree + 1))
    return modes, modes * (emphasis - WIGGLE_EMPHASIS)[:, None]


class Block:
    """One residual in groups. Its rows should equal `target`.

    They count `weights` times, and may then be combined at each point by a triangular `mixing`.
    """

    def __init__(self, owner: "Collocation", residual: Residual) -> None:
        self.owner, self.role, self.formula = owner, residual.role, residual.formula
        sample, problem = residual.sample, owner.problem
        self.column, (self.index, self.is_real) = residual.column, grouped(sample)
        self.place = residual.sites[0][0]
        self.share = sample.share[self.index] * self.is_real
        self.points = Points._make(a if a is None else a[:, self.index] for a in residual.points)
        self.exact = sample.points[:, self.index]
        self.tables: list[Tables] = []
        for i, ((place, _), patch) in enumerate(zip(residual.sites, sample.patches, strict=True)):
            field = owner.earlier if residual.handover and i == 0 else None
            own = (field.patches, field.degree) if field else (owner.patches, owner.degree)
            points, patch = moved(self.exact, place), patch[self.index[:, 0]]
            self.tables.append(Tables(*own, points, patch, {} if field else owner.changes))
        self.moving = range(
            residual.handover, len(self.tables)
        )  # the tables whose weights are fitted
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
        self.target: Any = 0.0
        if self.role == "data":
            measured = problem.columns[self.column].values[self.index]
            self.target = np.array([measured.real, measured.imag][: self.formula.rows])
        self.weights: Any = 1.0
        self.mixing: Array | None = None

    def span(self, k: int) -> slice:
        """Return which constants a term of an unknown uses."""
        problem = self.owner.problem
        return problem.unknowns[self.formula.terms[k].function - problem.reader.count].span

    def values(self, x: Array, earlier: Patchwork | None = None) -> list[Array]:
        """Return each term's values. They are remembered, so x must not be changed in place."""
        if earlier is None and self.remembered and self.remembered[0] is x:
            return self.remembered[1]
        weights, constants = self.owner.split(x)
        before: Any = earlier or self.owner.earlier
        values = []
        for k, (term, site) in enumerate(zip(self.formula.terms, self.site, strict=True)):
            if site is None:
                values.append(np.tensordot(constants[self.span(k)], self.stretches[k], 1))
            else:
                own = (weights if site in self.moving else before.weights)[:, term.function]
                values.append(self.tables[site].values(own, term.order) * self.stretches[k])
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
        return self._smoothed(rows.swapaxes(0, 1)).ravel()

    def _smoothed(self, rows: Array) -> Array:
        """Return rows (groups, any, points) with their wiggly part toned down."""
        if self.modes is None:
            return rows
        modes, emphasised = self.modes
        return WIGGLE_EMPHASIS * rows + (rows @ modes.mT) @ emphasised

    @cached_property
    def modes(self) -> tuple[Array, Array] | None:
        """Smooth functions that are orthonormal on each group, and those times their emphasis."""
        low, high = self.exact.min(axis=2, keepdims=True), self.exact.max(axis=2, keepdims=True)
        axes = (high > low).any(axis=(1, 2))
        if self.role == "data" or not axes.any():
            return None
        local = finite(2 * (self.exact - low) / (high - low) - 1)[axes]
        root = np.sqrt(self.share / (self.share.sum(axis=1, keepdims=True) + 1e-300))
        degree = int(SMOOTH_SHARE * self.owner.degree)
        if abs(local - local[:, :1]).max() + abs(root - root[:1]).max() < 1e-4:
            return _smooth_modes(local[:, :1], root[:1], degree)
        return _smooth_modes(local, root, degree)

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
        weights = abs(self.owner.split(x)[0])
        for row, k, slope in self.slopes(x):
            size, term, site = abs(values[k]), self.formula.terms[k], self.site[k]
            if site is not None and site in self.moving:
                noise = weights[:, term.function] @ basis.noise(self.owner.degrees, term.order)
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
        _, functions, products = owner.shape
        matrices = {
            site: np.zeros((groups, functions, products, rows, points)) for site in self.moving
        }
        border = np.zeros((groups, owner.constants, rows, points)) if None in self.site else None
        for row, k, slope in self._weighted(self.slopes(x)):
            owner.tick()
            term, site = self.formula.terms[k], self.site[k]
            factor = slope[:, None]
            if site is None and border is not None:
                units = owner.split(owner.unit)[1][self.span(k), None]
                border[:, self.span(k), row] += factor * units * self.stretches[k].swapaxes(0, 1)
            elif site in matrices and factor.any():
                factor *= owner.scales[term.function] * self.stretches[k][..., None]
                matrices[site][:, term.function, :, row] += factor * self.tables[site][term.order]
        shape = groups, -1, rows * points
        return Rows(
            [self.tables[site].patch for site in matrices],
            [
                self._smoothed(m.reshape(groups, -1, points)).reshape(shape)
                for m in matrices.values()
            ],
            None
            if border is None
            else self._smoothed(border.reshape(groups, -1, points)).reshape(shape),
            (groups, rows * points),
        )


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
        degree: int,
        tick: Callable[[], None],
        earlier: Patchwork | None = None,
        like: "Collocation | None" = None,
    ) -> None:
        self.problem, self.patches, self.degree, self.earlier = problem, patches, degree, earlier
        self.tick = tick
        self.degrees = basis.degrees(len(problem.cuts), degree)
        self.shape = len(patches), problem.reader.count, len(self.degrees)
        self.constants = problem.unknowns[-1].span.stop if problem.unknowns else 0
        self.regions = Regions(patches, degree, fresh=like is not None)
        self.volumes = np.prod((patches.high - patches.low) / np.ptp(self.box, axis=1), axis=1)
        self.changes: dict[int, Array] = like.changes if like else self._orthonormalising()
        residuals = residuals_of(problem, self.regions, earlier.patches if earlier else None)
        blocks = [Block(self, residual) for residual in residuals]
        self.laws = [b for b in blocks if b.role != "data" and set(b.site) != {None}]
        self.measured = [b for b in blocks if b not in self.laws]
        self.equations = [b for b in self.laws if b.role == "equation"]
        self.active = self.laws
        self.sized: tuple[Array, Any] | None = None  # the last x that was measured, and its sizes
        self.scales, self.unit = (
            np.ones(self.shape[1]),
            np.ones(np.prod(self.shape) + self.constants),
        )

    @property
    def box(self) -> Array:
        """The bounds of the window, (variables, 2)."""
        return np.column_stack([self.patches.tree.low[0], self.patches.tree.high[0]])

    @cached_property
    def mass(self) -> Mass:
        """Means over the region."""
        if len(self.problem.places(self.problem.equations)) > 1:
            return self.mass_at(self.regions.interior, self.volumes)
        return Mass([(b.tables[0], b.volume) for b in self.equations])

    def mass_at(self, samples: Any, sizes: Array) -> Mass:
        """Return the means over samples, in which the patches have these sizes."""
        parts = []
        for sample in filter(len, samples):
            index, is_real = grouped(sample)
            patch = sample.patches[0][index[:, 0]]
            tables = Tables(self.patches, self.degree, sample.points[:, index], patch, self.changes)
            parts.append((tables, sample.share[index] * is_real * sizes[patch, None]))
        return Mass(parts)

    @cached_property
    def ordering(self) -> Ordering:
        """The order in which a factorisation takes the patches."""
        pairs: set[tuple[int, int]] = set()
        for block in self.laws + self.measured:
            patches = [block.tables[site].patch.tolist() for site in block.moving]
            pairs.update(
                p
                for i, a in enumerate(patches)
                for b in patches[:i]
                for p in zip(a, b, strict=True)
            )
        return Ordering(len(self.patches), pairs)

    def _orthonormalising(self) -> dict[int, Array]:
        """Return, for each cut patch, what makes its products orthonormal on its own part."""
        if not self.patches.is_cut.any() or len(self.problem.cuts) > GRID_DIMENSIONS:
            return {}
        self.changes = {}
        cut = np.flatnonzero(self.patches.is_cut)
        grams = self._grams(self.mass_at(self.regions.interior[-1:], np.ones(len(self.patches))))[
            cut
        ]
        grams /= np.maximum(grams[:, :1, :1], 1e-300)
        grams[:, 0, 0] = 1
        grams += THINNEST * np.diag(self.degrees.any(axis=1))
        return dict(
            zip(cut.tolist(), np.tril(np.linalg.inv(np.linalg.cholesky(grams))), strict=True)
        )

    def _grams(self, mass: Mass) -> Array:
        """Return the means of all pairs of products, for each patch."""
        grams = np.zeros((self.shape[0], self.shape[2], self.shape[2]))
        for tables, shares in mass.parts:
            table = tables[mass.zero]
            for patch, gram in zip(tables.patch, (table * shares) @ table.mT, strict=True):
                grams[patch] += gram
        return grams

    def copy(self) -> "Collocation":
        """Return the same points and tables, with weights that can be set without changing ours."""
        other = copy(self)
        other.laws, other.measured = [copy(b) for b in self.laws], [copy(b) for b in self.measured]
        for block in other.laws + other.measured:
            block.owner = other
        other.equations, other.active = other.laws[: len(self.equations)], other.laws
        return other

    def split(self, x: Array) -> tuple[Array, Array]:
        """Return views of the weights and of the constants."""
        size = len(x) - self.constants
        return x[:size].reshape(self.shape), x[size:]

    def field(self, x: Array) -> Patchwork:
        """Return the functions that x stands for."""
        weights, constants = self.split(x.copy())
        for patch, change in self.changes.items():
            weights[patch] = weights[patch] @ change
        return Patchwork(self.patches, self.degree, weights, constants)

    def carried_over(self, field: Patchwork) -> Array:
        """Return the x that comes closest to the functions of an earlier round."""
        if (
            field.patches.tree is not self.patches.tree
            or self.changes
            or field.degree > self.degree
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
        offset = values[0][
            0, :, :1
        ]  # taken out, so that the quadrature's errors do not grow with it
        weights = mass.moments([own - offset for own in values], self.shape)
        if len(self.problem.cuts) > GRID_DIMENSIONS:
            weights = np.linalg.solve(self._grams(mass), weights.mT).mT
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
                local = 1 if axis is None else tables.products.points[axis].reshape(tables.shape)
                total += np.bincount(tables.patch, (squares * local).sum(axis=1), len(total))
        return total
