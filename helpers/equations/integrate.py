"""Integrals of a solution over its region, or over an edge of it."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from helpers.checks import Array
from helpers.equations.layout.patches import Resolution, Tree
from helpers.equations.layout.regions import GRID_DIMENSIONS, curve_normals, placed, rule, scattered
from helpers.equations.layout.shapes import OUTSIDE, Geometry, Lines
from helpers.equations.reading import switches
from helpers.equations.reading.features import DataResolution, shape_resolution
from helpers.equations.reading.formulas import axes_of

DEGREE = 8  # of the rules, whose boxes are halved until two of them agree
MAX_POINTS = 1e5  # or lines: a few seconds' worth
WORTH_A_WARNING = 1e-4  # an integral is at least this accurate, or else says so
SCATTERED = 2**15  # Sobol points in more dimensions than a grid can fill
Integrand = Callable[[Array, Array | None], Array]  # of points and normals


def seeing(
    expressions: list[Any], geometry: Geometry, low: Array, high: Array
) -> tuple[Geometry, Array, Array]:
    """Cut boxes further, so that points see the switches and pulses of an integrand or an edge."""
    curves = [level for level in switches.levels(expressions[0]) if axes_of(level)[1:]]
    geometry = replace(geometry, interfaces=tuple(dict.fromkeys([*geometry.interfaces, *curves])))
    cuts = switches.cuts_of(expressions, geometry)
    wanted = [
        DataResolution(geometry, cuts, WORTH_A_WARNING)(expressions[0]),
        shape_resolution(geometry),
    ]
    tree = Tree.over(geometry.box, cuts).resolving(Resolution.joined(wanted, len(cuts)))
    low = np.maximum(low[:, None], tree.low[tree.leaves])
    high = np.minimum(high[:, None], tree.high[tree.leaves])
    overlaps = (low < high).all(axis=2)
    return geometry, low[overlaps], high[overlaps]


def over_region(
    f: Integrand, geometry: Geometry, low: Array, high: Array, free: list[int], tol: float
) -> complex:
    """Integrate along the `free` axes, over the part of some boxes that lies in the region."""
    across = [axis for axis in free if axis in geometry.curved_axes]
    if not across:
        return _adaptive(lambda points, _: _inside(f, geometry, points), low, high, free, tol)
    (nodes,), weights = rule((3 * DEGREE,))

    def along_lines(start: Array, stop: Array) -> Array:
        lines = Lines(start, across[0], stop[across[0]])
        line, begin, end, label = lines.segments(geometry)
        line, begin, length = (a[label != OUTSIDE] for a in (line, begin, end - begin))
        points = lines.at(
            line.repeat(len(nodes)), (begin[:, None] + length[:, None] * nodes).ravel()
        )
        return _sums(
            line, f(points, None).reshape(len(line), len(nodes)) @ weights * length, start.shape[1]
        )

    return _adaptive(along_lines, low, high, [axis for axis in free if axis != across[0]], tol)


def over_edge(
    f: Integrand,
    geometry: Geometry,
    shape: object,
    low: Array,
    high: Array,
    free: list[int],
    tol: float,
) -> complex:
    """Integrate over the part of the region's edge that is a shape's edge too."""
    touched = []

    def on_edge(points: Array, normal: Array) -> Array:
        """Return f, on the shape's edge, for whichever way the normal leads out of the region."""
        step = normal * (
            1e-11 * np.ptp(geometry.box, axis=1)[:, None] + 16 * np.spacing(abs(points))
        )
        behind, ahead = (geometry.label(points + side * step) != OUTSIDE for side in (-1, 1))
        normal = normal * np.where(behind, 1, -1)
        kept = np.flatnonzero((behind != ahead) & geometry.on_edge(shape, points, normal))
        touched.append(len(kept))
        return _sums(kept, f(points[:, kept], normal[:, kept]), points.shape[1])

    def on_face(axis: int, points: Array, _: Array) -> Array:
        return on_edge(points, np.eye(len(points))[:, [axis]].repeat(points.shape[1], axis=1))

    def on_curves(axis: int, start: Array, stop: Array) -> Array:
        lines = Lines(start, axis, stop[axis])
        line, position, curve = lines.crossings(geometry)
        normal = curve_normals(geometry, points := lines.at(line, position), curve)
        share = abs(normal[axis]) / np.linalg.norm(normal[free], axis=0)
        return _sums(line, on_edge(points, normal) * share, start.shape[1])

    total = 0j
    for axis in free:
        others = [other for other in free if other != axis]
        for ends in low, high:
            kept = np.isin(ends[:, axis], geometry.planes[axis])
            faces = low[kept], high[kept]
            faces[0][:, axis] = faces[1][:, axis] = ends[kept, axis]
            is_inner = ~np.isin(ends[kept, axis], geometry.box[axis])  # met from both its sides
            for part, share in ((is_inner, 0.5), (~is_inner, 1.0)):
                total += share * _adaptive(
                    partial(on_face, axis), faces[0][part], faces[1][part], others, tol
                )
        if axis in geometry.curved_axes:
            total += _adaptive(partial(on_curves, axis), low, high, others, tol)
    if not any(touched):
        raise ValueError("on touches no edge of the region.")
    return total


def _inside(f: Integrand, geometry: Geometry, points: Array) -> Array:
    kept = np.flatnonzero(geometry.label(points) != OUTSIDE)
    return _sums(kept, f(points[:, kept], None), points.shape[1])


def _sums(index: Array, values: Array, count: int) -> Array:
    total = np.zeros(count, complex)
    np.add.at(total, index, values)
    return total


def _adaptive(
    f: Callable[[Array, Array], Array], low: Array, high: Array, axes: list[int], tol: float
) -> complex:
    """Integrate over boxes along some axes. `f` gets points, and their boxes' upper corners."""
    total, size, budget = 0j, 0.0, MAX_POINTS
    while len(low):
        volume = np.prod((high - low)[:, axes], axis=1)
        results = []
        for unit, weights in _rules(len(axes)):
            points, box, _ = placed(low, high, axes, unit, weights)
            values = f(points, high[box].T).reshape(len(low), -1)
            results.append(values @ weights * volume)
            size, budget = max(size, (abs(values) @ weights) @ volume), budget - len(box)
        errors = abs(np.reshape(results[1:], (-1, len(low))) - results[0])
        is_done = errors.sum(axis=0) <= 0.1 * tol * size / np.sqrt(len(low))
        if budget < 0 or len(axes) > GRID_DIMENSIONS:
            if (error := np.linalg.norm(errors) / (size + 1e-300)) > max(tol, WORTH_A_WARNING):
                warnings.warn(f"The integral is accurate only to about {error:.0e}.", stacklevel=4)
            is_done[:] = True
        total += results[0][is_done].sum()
        if is_done.all():
            break
        low, high, axis = (
            low[~is_done],
            high[~is_done],
            np.array(axes)[errors.argmax(axis=0)[~is_done]],
        )
        middle = np.where(np.arange(low.shape[1]) == axis[:, None], (low + high) / 2, np.nan)
        low, high = np.vstack([low, np.fmax(low, middle)]), np.vstack([np.fmin(high, middle), high])
    return total


def _rules(dimensions: int) -> list[tuple[Array, Array]]:
    """Return Gauss's rule, and for each axis one that has Lobatto's nodes along it."""
    if dimensions > GRID_DIMENSIONS:
        return [scattered(dimensions, SCATTERED, fresh) for fresh in (False, True)]
    rules = [rule((DEGREE,) * dimensions)]
    (nodes,), weights = rule((DEGREE,), fresh=True)
    for axis in range(dimensions):
        others, shares = rule((DEGREE,) * (dimensions - 1))
        unit = np.insert(others.repeat(len(nodes), axis=1), axis, np.tile(nodes, len(shares)), 0)
        rules.append((unit, np.outer(shares, weights).ravel()))
    return rules
