"""Shapes, given by inequalities: what lies inside, and where a line crosses an edge.

A level is an expression whose sign changes at an edge. Points are arrays (variables, ...).
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from helpers.checks import Array
from helpers.equations.reading.formulas import axes_of, coordinate, finite, of_points, terms_in
from helpers.equations.reading.read import EDGE, Reader

OUTSIDE = -1  # the label of a point that is not in the region
SCAN = 17  # points along a line, between two of which a level's sign may change once
OPERATIONS = {sp.And: np.logical_and, sp.Or: np.logical_or, sp.Xor: np.logical_xor}


def read_shape(reader: Reader, name: str, shape: Any) -> Any:
    """Return inequalities, or a figure of SymPy's geometry, in terms of the coordinates."""
    if isinstance(shape, sp.Polygon | sp.Ellipse):
        plane = [variable for variable in reader.variables if str(variable) != "t"]
        if len(plane) < 2:
            raise ValueError(f"{name} is a figure in a plane, but domain has {reader.variables}.")
        shape = _inequalities(shape, *sorted(plane[:2], key=lambda v: str(v) == "y"))
    if not isinstance(shape, Relational | sp.And | sp.Or | sp.Not | sp.Xor):
        raise TypeError(
            f"{name} must be inequalities joined by &, | and ~, or a Polygon, Circle or Ellipse, "
            f"not {shape!r}."
        )
    result = reader.read(sp.Tuple(shape))[0]
    if terms_in(result):
        raise ValueError(f"{name} may depend only on the variables, and is {shape}.")
    return result


def _inequalities(figure: Any, x: Any, y: Any) -> Any:
    if isinstance(figure, sp.Ellipse):
        centre = figure.center
        return ((x - centre.x) / figure.hradius) ** 2 + ((y - centre.y) / figure.vradius) ** 2 < 1
    # A point is inside a polygon if a ray to its right crosses an odd number of sides.
    corners = [(float(vertex.x), float(vertex.y)) for vertex in figure.vertices]
    sides = zip(corners, [*corners[1:], corners[0]], strict=True)
    crossings = [
        sp.And(y >= min(b, d), y < max(b, d), x < a + (y - b) * ((c - a) / (d - b)))
        for (a, b), (c, d) in sides
        if b != d
    ]
    return sp.Xor(*crossings)


def random_points(box: Array, count: int, seed: int = 0) -> Array:
    """Return points spread over a box (variables, 2). They are the same at each call."""
    return np.random.default_rng(seed).uniform(box[:, 0], box[:, 1], (count, len(box))).T


@lru_cache(maxsize=1024)
def level_of(relation: Any) -> Any:
    """Return a relation's left side minus its right."""
    return relation.lhs - relation.rhs


@lru_cache(maxsize=1024)
def _slope_of(level: Any, axis: int) -> Any:
    return level.diff(coordinate(axis))


@lru_cache(maxsize=1024)
def _degree(level: Any) -> float:
    """Return a polynomial's degree, or more. What is no polynomial has an infinite one."""
    if level.is_Symbol or level.is_number:
        return float(level.is_Symbol)
    if level.is_Add or level.is_Mul:
        degrees = [_degree(part) for part in level.args]
        return max(degrees) if level.is_Add else sum(degrees)
    is_plain_power = level.is_Pow and level.exp.is_Integer and level.exp > 0
    return int(level.exp) * _degree(level.base) if is_plain_power else np.inf


@dataclass(frozen=True)
class Geometry:
    """The region in its box, and the `interfaces`: levels along which the equation switches.

    `planes` holds, for each axis, the values at which the region has a flat edge, from the box's
    lower face to its upper. A point's label says on which side of each interface it lies, or that
    it is OUTSIDE.
    """

    planes: tuple[Array, ...]
    region: Any = sp.true
    interfaces: tuple[Any, ...] = ()
    known: tuple[Any, ...] = ()

    @cached_property
    def box(self) -> Array:
        """The bounds of each variable."""
        return np.array([values[[0, -1]] for values in self.planes])

    @cached_property
    def curves(self) -> list[Any]:
        """The levels that are no plane across one axis, and so may cut through a patch."""
        edges = sorted(map(level_of, self.region.atoms(Relational)), key=sp.default_sort_key)
        return [level for level in dict.fromkeys([*edges, *self.interfaces]) if axes_of(level)[1:]]

    @cached_property
    def curved_axes(self) -> list[int]:
        """The axes on which some curve depends."""
        return sorted({axis for level in self.curves for axis in axes_of(level)})

    @property
    def is_box(self) -> bool:
        """Whether the region fills the box."""
        return self.region == sp.true

    def values(self, level: Any, points: Array) -> Array:
        """Return an expression's values."""
        return of_points(level, self.known)(points)

    def gradient(self, level: Any, points: Array) -> Array:
        """Return an expression's gradient."""
        gradient = np.zeros(points.shape)
        for axis in axes_of(level):
            if _degree(level) <= 2:  # a central difference is exact, and spares SymPy's time
                step, ahead, behind = np.ptp(self.box[axis]), points.copy(), points.copy()
                ahead[axis] += step
                behind[axis] -= step
                rise = self.values(level, ahead) - self.values(level, behind)
                gradient[axis] = rise / (ahead[axis] - behind[axis])
            else:
                gradient[axis] = self.values(_slope_of(level, axis), points)
        return gradient

    def holds(self, shape: Any, points: Array, beyond: Array | None = None) -> Array:
        """Return where a shape's inequalities hold.

        An equation holds where its level changes sign between a point and the one `beyond`.
        """
        if isinstance(shape, Relational):
            values = self.values(level_of(shape), points)
            if isinstance(shape, sp.Eq):
                return (
                    values * self.values(level_of(shape), points if beyond is None else beyond) < 0
                )
            return values > 0 if shape.rel_op in (">", ">=") else values < 0
        parts = [self.holds(part, points, beyond) for part in shape.args]
        if isinstance(shape, sp.Not):
            return ~parts[0]
        if not parts:
            return np.full(points.shape[1:], bool(shape))
        return reduce(OPERATIONS[shape.func], parts)

    def on_edge(self, shape: Any, points: Array, normal: Array) -> Array:
        """Return which points of the region's edge, with these normals, are on a shape's edge."""
        widths = np.ptp(self.box, axis=1)[:, None]
        direction = normal * widths / np.linalg.norm(normal * widths, axis=0)
        step = direction * (EDGE * widths + 4 * np.spacing(abs(points)))
        inner, outer = points - step, points + step
        if isinstance(shape, sp.Or) and shape.has(sp.Eq):
            return np.any([self.on_edge(part, points, normal) for part in shape.args], axis=0)
        if shape.has(sp.Eq):
            return self.holds(shape, inner, outer)
        return self.holds(shape, inner) != self.holds(shape, outer)

    def label(self, points: Array) -> Array:
        """Return each point's label."""
        labels = np.zeros(points.shape[1:], int)
        for level in self.interfaces:
            labels = 2 * labels + (self.values(level, points) > 0)
        in_box = ((self.box[:, 0] <= points.T) & (self.box[:, 1] >= points.T)).all(axis=-1).T
        return np.where(in_box & self.holds(self.region, points), labels, OUTSIDE)

    def contains(self, points: Array) -> Array:
        """Return which points lie in the region, or within the user's rounding of it."""
        inside = self.label(points) != OUTSIDE
        doubtful = np.flatnonzero(~inside)
        reach = 100 * EDGE * np.ptp(self.box, axis=1)
        for step in np.random.default_rng(0).uniform(-reach, reach, (64, len(reach))):
            if not len(doubtful):
                break
            inside[doubtful] = self.label(points[:, doubtful] + step[:, None]) != OUTSIDE
            doubtful = doubtful[~inside[doubtful]]
        return inside


class Crossings(NamedTuple):
    """Where lines cross curves: which `line`, at what `position` on its axis, and which `curve`."""

    line: Array
    position: Array
    curve: Array


def _turning_points(grid: Array, values: Array) -> tuple[Array, Array, Array]:
    """Return the lines that graze a curve between nodes, the node to move, and where to."""
    line, node = np.arange(len(grid)), abs(values).argmin(axis=1).clip(1, SCAN - 2)
    before, at, after = (values[line, node + shift] for shift in (-1, 0, 1))
    offset = (before - after) / (2 * (before - 2 * at + after))  # of a parabola's vertex, in cells
    grazes = (abs(offset) < 1) & (before * at > 0) & (at * after > 0)
    turn = grid[line, node] + offset * (grid[:, 1] - grid[:, 0])
    return line[grazes], node[grazes], turn[grazes]


@dataclass(frozen=True)
class Lines:
    """Lines along one `axis`, each from a point `start` to the value `stop`."""

    start: Array
    axis: int
    stop: Array

    def at(self, line: Array, position: Array) -> Array:
        """Return the points at these positions on these lines."""
        points = self.start[:, line]
        points[self.axis] = position
        return points

    def crossings(self, geometry: Geometry) -> Crossings:
        """Find where the lines cross the curves, to rounding."""
        found = [(np.zeros(0, int), np.zeros(0), np.zeros(0, int))]
        for curve, level in enumerate(geometry.curves):
            if self.axis in axes_of(level):
                find = self._on_parabolas if _degree(level) <= 2 else self._by_scanning
                line, position = find(geometry, level)
                found.append((line, position, np.full(len(line), curve)))
        return Crossings(*map(np.concatenate, zip(*found, strict=True)))

    def _grid(self, count: int) -> tuple[Array, Array]:
        """Return evenly spaced positions (lines, count), and the points there."""
        even = np.linspace(self.start[self.axis], self.stop, count, axis=1)
        return even, self.at(np.arange(len(even))[:, None].repeat(count, axis=1), even)

    @cached_property
    def _coarse(self) -> tuple[Array, Array]:
        return self._grid(3)

    @cached_property
    def _fine(self) -> tuple[Array, Array]:
        return self._grid(SCAN)

    def _on_parabolas(self, geometry: Geometry, level: Any) -> tuple[Array, Array]:
        """Return the crossings with a plane, circle or the like, whose level is a s^2 + b s + c."""
        grid, points = self._coarse
        before, c, after = geometry.values(level, points).T  # at s = -1, 0 and 1
        a, b = (after + before) / 2 - c, (after - before) / 2
        q = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2
        roots = np.array([c / q, q / a])
        which, line = np.nonzero((abs(roots) <= 1 + EDGE) & (b * b > 4 * a * c))
        s, half = roots[which, line], (grid[line, 2] - grid[line, 0]) / 2
        # A step of Newton's method removes what cancellation left, unless the line only grazes.
        position = grid[line, 1] + s * half
        step = geometry.values(level, self.at(line, position)) / (2 * a[line] * s + b[line])
        position -= half * np.where(abs(step) < np.sqrt(EDGE), step, 0)
        is_within = (grid[line, 0] <= position) & (position <= grid[line, 2])
        return line[is_within], position[is_within]

    def _by_scanning(self, geometry: Geometry, level: Any) -> tuple[Array, Array]:
        """Return the crossings with any curve, from where its level changes sign on a grid."""
        grid, values = self._fine[0].copy(), geometry.values(level, self._fine[1])
        line, node, turn = _turning_points(grid, values)
        grid[line, node] = turn
        values[line, node] = geometry.values(level, self.at(line, turn))
        line, cell = np.nonzero(np.diff(values > 0))
        ends = line[:, None], cell[:, None] + np.arange(2)
        return line, self._root(geometry, level, line, grid[ends].T, values[ends].T)

    def _root(self, geometry: Geometry, level: Any, line: Array, ends: Array, at: Array) -> Array:
        """Narrow brackets by the method of Anderson and Bjorck.

        SciPy's elementwise `find_root` does the same, with ten times the overhead for each call.
        """
        (a, b), (at_a, at_b) = ends, at
        enough = 2 * np.spacing(abs(geometry.box[self.axis]).max())
        for _ in range(60):
            step = finite(at_b * (a - b) / (at_b - at_a))
            if (abs(step) <= enough).all():
                break
            at_new = geometry.values(level, self.at(line, b + step))
            crossed, shrink = at_new * at_b < 0, 1 - at_new / at_b
            at_a = np.where(crossed, at_b, at_a * np.where(shrink > 0, shrink, 0.5))
            a, b, at_b = np.where(crossed, b, a), b + step, at_new
        return b

    def segments(self, geometry: Geometry) -> tuple[Array, Array, Array, Array]:
        """Return the stretches between crossings: their lines, starts, stops and labels."""
        crossings, each = self.crossings(geometry), np.arange(len(self.stop))
        line = np.concatenate([each, crossings.line, each])
        position = np.concatenate([self.start[self.axis], crossings.position, self.stop])
        order = np.lexsort((position, line))
        line, position = line[order], position[order]
        shortest = EDGE * (self.stop - self.start[self.axis])[line[1:]]
        first = np.flatnonzero((np.diff(line) == 0) & (np.diff(position) > shortest))
        line, start, stop = line[first], position[first], position[first + 1]
        return line, start, stop, geometry.label(self.at(line, (start + stop) / 2))
