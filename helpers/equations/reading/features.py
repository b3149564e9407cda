"""What the patches must resolve before anything is solved: pulses in the data, and small shapes.

Random points miss a narrow pulse, but a formula can only have one where an argument inside it
passes close to zero. Newton's method finds those places, and points there join the random ones.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import sympy as sp
from numpy.polynomial import legendre
from scipy.spatial import KDTree

from helpers.checks import Array
from helpers.equations.layout.patches import Resolution, Tree
from helpers.equations.layout.shapes import Geometry, random_points
from helpers.equations.reading.formulas import Known, Sign, Where, axes_of, terms_in

NODES = (24, 20, 14)  # by the number of variables: what these resolve, a patch's points will see
RANDOM_POINTS = 2**9  # enough for formulas, whose narrow features are found another way
BLIND_POINTS = 2**15  # for a known function, into which we cannot look
TAME = 30  # an argument that varies by less than this makes no pulse that random points miss
MAX_BOXES = 1000  # for one term: beyond that, the error estimate has to lead the way
LEAST_EXTENT = 1e-4  # the share of the box below which a shape is not looked into
RADII = 2.9  # a patch spans at most this many radii of curvature, so a disc may be one patch


def zeros_of(function: Callable[[Array], Array], starts: Array, box: Array) -> tuple[Array, Array]:
    """Run Newton's method from points (variables, count). Return the best places and values."""
    widths = np.ptp(box, axis=1)[:, None]
    shifts = 1e-7 * widths[..., None] * np.eye(len(box))[..., None]
    points, best, least = starts, starts.copy(), np.full(starts.shape[1], np.inf)
    for _ in range(50):
        values = function(points)
        better, halved = abs(values) < least, abs(values) < least / 2
        best[:, better], least[better] = points[:, better], abs(values[better])
        if not halved.any():
            break
        slopes = (function(points[:, None] + shifts) - function(points[:, None] - shifts)) / 2e-7
        step = np.nan_to_num(values * slopes / (slopes**2).sum(axis=0), posinf=0, neginf=0)
        points = (points - widths * step).clip(box[:, :1], box[:, 1:])
    return best, least


def round_zeros(function: Callable[[Array], Array], starts: Array, box: Array) -> Array:
    """Return points on both sides of a function's zeros, at all distances down to rounding."""
    ends = zeros_of(function, starts, box)[0][..., None]
    shares = np.outer(0.5 ** np.arange(45), [1, -1]).ravel()
    points = (ends + (starts[..., None] - ends) * shares).reshape(len(box), -1)
    return points.clip(box[:, :1], box[:, 1:])


def _valleys(function: Callable[[Array], Array], box: Array, axes: tuple[int, ...]) -> Array:
    """Return random points at which a function is closer to zero than at their neighbours."""
    points = random_points(box, 4 * RANDOM_POINTS)
    size, scaled = abs(function(points)), (points.T / np.ptp(box, axis=1))[:, axes]
    if len(axes) == 1:
        neighbours = scaled[:, 0].argsort()[
            (scaled[:, 0].argsort().argsort()[:, None] + [-1, 1]).clip(0, len(size) - 1)
        ]
    else:
        neighbours = KDTree(scaled).query(scaled, 8)[1]
    lowest = np.flatnonzero(size <= size[neighbours].min(axis=1))
    return points[:, lowest[:MAX_BOXES]]


def state_arguments(expression: Any) -> dict[Any, str]:
    """Return what depends on the solution in functions: "switch", "base", "known" or "argument"."""
    found = {
        a: "base" if is_base else "argument"
        for a, is_base in _arguments(expression, terms_in).items()
    }
    found |= {call: "known" for call in expression.atoms(Known) if terms_in(call)}
    return found | {s.args[0]: "switch" for s in expression.atoms(Sign) if terms_in(s)}


def witnesses(expression: Any, geometry: Geometry) -> Array:
    """Return points that show all of an expression's features, however narrow."""
    count = BLIND_POINTS if expression.has(Known) else RANDOM_POINTS * len(axes_of(expression))
    found = [spread := random_points(geometry.box, count)]
    for argument, is_base in _arguments(expression).items():
        function = partial(geometry.values, argument)
        size = abs(function(spread))
        if not size.max() < TAME * (size.min() if is_base else 1):
            starts = _valleys(function, geometry.box, axes_of(argument))
            found.append(round_zeros(function, starts, geometry.box))
    return np.hstack(found)


class DataResolution:
    """Finds how fine patches must be to see sources and coefficients, once for each of them."""

    def __init__(self, geometry: Geometry, cuts: list[Array], tol: float) -> None:
        self.geometry = geometry
        self.resolved = cache(partial(_resolved, geometry=geometry, cuts=cuts, tol=tol))

    def __call__(self, expression: Any) -> Resolution:
        """Return what those in an expression need."""
        terms = dict.fromkeys(_data_terms(expression, self.geometry))
        return Resolution.joined(list(map(self.resolved, terms)), len(self.geometry.box))


def shape_resolution(geometry: Geometry) -> Resolution:
    """Return how fine patches must be for lines to find every hole, and every bend of an edge."""
    box, parts = geometry.box, []
    widths = np.ptp(box, axis=1)[:, None]
    for level in geometry.curves:
        function = partial(geometry.values, level)
        points = zeros_of(function, random_points(box, 2 * RANDOM_POINTS), box)[0]
        gradient = geometry.gradient(level, points) * widths
        step = 1e-8 * widths * gradient / np.linalg.norm(gradient, axis=0)
        is_edge = geometry.label(points - step) != geometry.label(points + step)
        if is_edge.sum() > 1:
            # From here on, lengths are shares of the box.
            extents = np.maximum(np.ptp(points[:, is_edge], axis=1)[:, None] / widths, LEAST_EXTENT)
            some = np.flatnonzero(is_edge)[: RANDOM_POINTS // 8]
            points, gradient = points[:, some], gradient[:, some]
            bends = _bends(function, points, widths)
            # A circle looks sharp in a long box, and a ripple beside its own height. Neither is.
            radii = np.maximum(_radii(gradient, bends, 1.0), _radii(gradient, bends, extents))
            is_curved = np.isin(range(len(box)), axes_of(level))[:, None]
            radii = np.where(is_curved, np.minimum(radii, extents[is_curved].max()), np.inf)
            reach = np.where(is_curved, 1e-6 * widths, np.inf)
            parts.append(
                Resolution((points - reach).T, (points + reach).T, RADII * (radii * widths).T)
            )
    return Resolution.joined(parts, len(box))


def _bends(function: Callable[[Array], Array], points: Array, widths: Array) -> Array:
    """Return the size of the second derivative along each axis, by shares of these widths."""
    steps = LEAST_EXTENT * np.diag(widths[:, 0])[..., None]
    sums = np.array([function(points + step) + function(points - step) for step in steps])
    return abs(sums - 2 * function(points)) / LEAST_EXTENT**2


def _radii(gradient: Array, bends: Array, units: Array | float) -> Array:
    """Return a curve's radius of curvature along each axis, as it looks in these units."""
    return np.linalg.norm(gradient * units, axis=0) / (bends * units + 1e-300)


def _is_plain_power(power: Any) -> bool:
    return bool(power.exp.is_Integer and 0 < power.exp < NODES[0])


def _arguments(expression: Any, depends: Callable[[Any], Any] = axes_of) -> dict[Any, bool]:
    """Return the arguments of functions and powers, and whether a small value is what matters."""
    found: dict[Any, bool] = {}
    for node in sp.preorder_traversal(expression):
        if node.is_Pow and not _is_plain_power(node):
            found |= {node.base: True, node.exp: False}
        elif node.is_Function and not isinstance(node, Where | Known):
            found |= dict.fromkeys(node.args, isinstance(node, sp.log))
    return {
        a: b for a, b in found.items() if a.is_real is not False and depends(a) and not a.has(sp.I)
    }


def _data_terms(node: Any, geometry: Geometry) -> Iterator[Any]:
    """Yield the products of given functions in an expression, without their singular factors.

    A singularity, or a switch along a curve, is felt far away. It needs no search.
    """
    if not axes_of(node):
        return
    if isinstance(node, sp.Expr) and not node.is_Add:
        factors = [f for f in sp.Mul.make_args(node) if axes_of(f) and _is_data(f, geometry)]
        product = sp.Mul(*factors)
        if len(axes_of(product)) > len(NODES) and len(factors) > 1:
            for factor in factors:
                yield from _data_terms(factor, geometry)
        elif product.atoms(sp.Function) or not all(map(_is_plain_power, product.atoms(sp.Pow))):
            yield product
        parts = [f for f in sp.Mul.make_args(node) if f not in factors]
        parts = parts if node.is_Mul else node.args if parts else []
    else:
        parts = node.args
    for part in parts:
        yield from _data_terms(part, geometry)


def _is_data(factor: Any, geometry: Geometry) -> bool:
    if (
        terms_in(factor)
        or any(s.name[0] != "x" for s in factor.free_symbols)
        or factor.has(sp.atan2)
    ):
        return False
    if any(axes_of(switch)[1:] for switch in factor.atoms(Sign)):
        return False
    starts = random_points(geometry.box, 16)
    for base in [argument for argument, is_base in _arguments(factor).items() if is_base]:
        function = partial(geometry.values, base)
        if zeros_of(function, starts, geometry.box)[1].min() <= 1e-20 * abs(function(starts)).min():
            return False
    return True


def _resolved(term: Any, geometry: Geometry, cuts: list[Array], tol: float) -> Resolution:
    """Halve boxes until polynomials through their nodes match a term at all its witnesses."""
    box, axes = geometry.box, list(axes_of(term))
    points = witnesses(term, geometry)
    wanted = np.nan_to_num(geometry.values(term, points), posinf=0, neginf=0)
    if len(axes) > len(NODES):
        _refuse_pulse(wanted, RANDOM_POINTS * len(axes))
        return Resolution.joined([], len(box))
    tree = Tree.over(box, [values if a in axes else values[:0] for a, values in enumerate(cuts)])
    given, pending, level = len(tree.axis), tree.leaves, np.median(wanted[:RANDOM_POINTS].real)
    variation = np.zeros(given)
    while len(pending) and len(tree.leaves) < MAX_BOXES:
        low, high = tree.low[pending], tree.high[pending]
        values, series = _interpolate(partial(geometry.values, term), low, high, axes)
        volume = np.prod((high - low) / np.ptp(box, axis=1), axis=1)
        variation = np.pad(variation, (0, len(tree.axis) - len(variation)))
        variation[pending] = volume * np.nan_to_num(abs(values - level)).mean(axis=1)
        leaf = tree.locate(points)
        points, wanted, leaf = (a[..., np.isin(leaf, pending)] for a in (points, wanted, leaf))
        own = pending.searchsorted(leaf)
        local = (2 * (points - low[own].T) / (high - low)[own].T - 1)[axes]
        tails = _tails(series)
        misfit = tails.max(axis=1)
        np.maximum.at(misfit, own, abs(_evaluate(series, own, local) - wanted))
        is_rough = misfit * volume > tol * variation[tree.leaves].sum()
        is_rough &= misfit > 1e-11 * np.nan_to_num(abs(values)).max(axis=1)  # more than rounding
        along = np.zeros(low.shape, bool)
        along[:, axes] = tails >= 0.01 * tails.max(axis=1, keepdims=True)
        before = len(tree.axis)
        tree = tree.halved(pending, along & is_rough[:, None])[0]
        pending = tree.leaves[tree.leaves >= before]
    new = tree.leaves[tree.leaves >= given]
    widths = np.where(np.isin(range(len(box)), axes), 1.5 * (tree.high - tree.low)[new], np.inf)
    return Resolution(tree.low[new], tree.high[new], widths)


def _interpolate(
    function: Callable[[Array], Array], low: Array, high: Array, axes: list[int]
) -> tuple[Array, Array]:
    """Return a function's values on each box's nodes, and its Legendre series there."""
    count = NODES[len(axes) - 1]
    nodes = np.cos(np.pi * (np.arange(count) + 0.5) / count)
    unit = np.full((low.shape[1], count ** len(axes)), 0.5)
    unit[axes] = np.reshape(
        np.meshgrid(*[nodes / 2 + 0.5] * len(axes), indexing="ij"), (len(axes), -1)
    )
    values = function(low.T[..., None] + (high - low).T[..., None] * unit[:, None])
    series = values.reshape(len(low), *[count] * len(axes))
    inverse = np.linalg.inv(legendre.legvander(nodes, count - 1))
    for _ in axes:
        series = np.tensordot(series, inverse, (1, 1))
    return values, series


def _tails(series: Array) -> Array:
    """Return the size of each series' last two coefficients along each axis."""
    ends = (series.take([-2, -1], axis) for axis in range(1, series.ndim))
    return np.column_stack([abs(end).reshape(len(series), -1).max(axis=1) for end in ends])


def _evaluate(series: Array, own: Array, local: Array) -> Array:
    """Return each point's own series at that point."""
    tables = legendre.legvander(local, series.shape[1] - 1)
    result = np.empty(len(own), series.dtype)
    for box in np.unique(own):
        first, *others = tables[:, own == box]
        values = np.tensordot(first, series[box], 1)
        for table in others:
            values = np.einsum("nk...,nk->n...", values, table)
        result[own == box] = values
    return result


def _refuse_pulse(values: Array, random: int) -> None:
    """Refuse a term in many variables whose witnesses show what random points do not."""
    if np.ptp(abs(values)) > TAME * np.ptp(abs(values[:random])):
        raise ValueError(f"A narrow pulse may depend on at most {len(NODES)} variables.")
