"""Where a formula switches from one branch to another, and what must then stay continuous.

A switch at a value of one variable becomes a cut between patches. One along a curve becomes an
interface. Across both, whatever stands under a derivative carries over, as a flux does.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from helpers.checks import Array
from helpers.equations.layout.shapes import Geometry, level_of, random_points
from helpers.equations.reading.features import BLIND_POINTS, witnesses
from helpers.equations.reading.formulas import (
    AHEAD,
    Floor,
    Known,
    Sign,
    axes_of,
    component,
    coordinate,
    terms_in,
)
from helpers.equations.reading.known import breaks
from helpers.equations.reading.notation import difference
from helpers.equations.reading.read import Reader

MAX_KINKS = 400  # of a known function that get a cut each: a denser table is treated as smooth


def with_fluxes(reader: Reader, equations: list[Any]) -> list[Any]:
    """Read equations, and what stands under their derivatives, where a step leaves no trace."""
    inner = {node.expr for e in equations for node in e.atoms(sp.Derivative)} - {*reader.functions}
    return [reader.read(e) for e in [*equations, *sorted(inner, key=sp.default_sort_key)]]


def levels(*expressions: Any) -> list[Any]:
    """Return what changes sign where the expressions switch, whatever the solution is."""
    found = set()
    for node in set().union(*(e.atoms(Sign, Relational) for e in expressions)):
        level = level_of(node) if isinstance(node, Relational) else node.args[0]
        if axes_of(level) and not terms_in(level):
            found.add(sp.sin(sp.pi * level) if isinstance(node, Floor) else level)
    return sorted(found, key=sp.default_sort_key)


def cuts_of(expressions: list[Any], geometry: Geometry) -> list[Array]:
    """Return, for each variable, the values inside the box at which the expressions switch."""
    cuts: list[list[float]] = [[] for _ in geometry.box]
    for level in levels(*expressions):
        if len(axes := axes_of(level)) == 1:
            cuts[axes[0]] += _roots(level, axes[0], geometry).tolist()
    for call in set().union(*(e.atoms(Known) for e in expressions)):
        if len(axes := axes_of(call)) == 1 and not terms_in(call):
            cuts[axes[0]] += _kinks(call, axes[0], geometry).tolist()
    return [distinct(values, bounds) for values, bounds in zip(cuts, geometry.box, strict=True)]


def distinct(values: Any, bounds: Array) -> Array:
    """Return values in order, without those that only rounding parts from another or a bound."""
    gap = max(1e-12 * np.ptp(bounds), 64 * np.spacing(abs(bounds).max()))
    values = np.sort(values)
    values = values[(values > bounds[0] + gap) & (values < bounds[1] - gap)]
    return values[np.diff(values, prepend=-np.inf) > gap]


def _along(expression: Any, geometry: Geometry) -> Callable[[Array], Array]:
    """Return an expression in one variable as a function of that variable."""
    return lambda x: geometry.values(expression, np.broadcast_to(x, (len(geometry.box), *x.shape)))


def _roots(level: Any, axis: int, geometry: Geometry) -> Array:
    """Return where a level changes sign, by bisection from a fine grid and from its witnesses."""
    function, bounds = _along(level, geometry), geometry.box[axis]
    narrow = witnesses(1 / level, geometry)[axis]
    grid = np.sort(np.append(np.linspace(bounds[0], bounds[1], BLIND_POINTS + 1), narrow))
    is_positive = function(grid) > 0
    cell = np.flatnonzero(np.diff(is_positive))
    low, high = grid[cell], grid[cell + 1]
    for _ in range(48):
        middle = (low + high) / 2
        is_low = (function(middle) > 0) == is_positive[cell]
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    # A root that the user wrote as 0.3 should be that very number.
    rounded = np.round(high, 11 - int(np.log10(np.ptp(bounds))))
    return np.where(abs(rounded - high) <= 2 * np.spacing(abs(bounds).max()), rounded, high)


def _kinks(call: Any, axis: int, geometry: Geometry) -> Array:
    """Return where a known function has a jump, and where it has a kink if those are few."""
    low, high = geometry.box[axis]
    count = len(call.args) // 2
    function = _along(Known(call.args[0], *[0] * count, *call.args[-count:]), geometry)
    _, before, after = breaks(lambda _, s: function(low + s * (high - low)), 1, BLIND_POINTS)
    before, after = low + before * (high - low), low + after * (high - low)
    if len(before) > MAX_KINKS:
        is_jump = abs(function(after) - function(before)) > 1e-9 * abs(function(before)).max()
        before, after = before[is_jump], after[is_jump]
    return (before + after) / 2


def jump_conditions(reader: Reader, source: Any) -> Iterator[Any]:
    """Yield what must vanish across a switch for an equation to hold there too.

    Across a surface with normal n, the derivative of F along x has a spike of n_x times the jump
    in F. The spikes of an equation must cancel, and so must those within each F.
    """
    expression = difference(source)
    outer = {node: sp.Dummy(real=True) for node in _outermost_derivatives(expression)}
    body = reader.read(expression.xreplace(outer))
    values = {dummy: reader.read(node) for node, dummy in outer.items()}
    spikes = sp.S.Zero
    for node, dummy in outer.items():
        factor = body.diff(dummy).xreplace(values)
        variables = [v for v in dict.fromkeys(node.variables) if v in reader.variables]
        for variable in variables:
            lower = [(v, count - (v == variable)) for v, count in node.variable_count]
            inner = sp.Derivative(node.expr, *lower)
            flux = reader.read(inner)
            across = component(reader.variables.index(variable)) * (_ahead(flux, reader) - flux)
            spikes += (factor + _ahead(factor, reader)) / 2 * across / len(variables)
            yield from jump_conditions(reader, inner)
    if spikes != 0:
        yield spikes


def _outermost_derivatives(node: Any) -> Iterator[Any]:
    if isinstance(node, sp.Derivative):
        yield node
    elif not isinstance(node, sp.Subs):
        for argument in node.args:
            yield from _outermost_derivatives(argument)


def _ahead(expression: Any, reader: Reader) -> Any:
    """Return an expression as it is on the far side of a surface."""
    changes = {coordinate(axis): coordinate(axis, AHEAD) for axis in axes_of(expression)}
    for term in terms_in(expression):
        if term.function < reader.count and set(term.place) == {None}:
            changes[term.symbol] = term._replace(side=AHEAD).symbol
    return expression.xreplace(changes)


def unlocated_switches(reader: Reader, source: Any) -> Iterator[tuple[Any, Any, Any, int]]:
    """Yield switches under a derivative that get no cut, since only the solution shows their place.

    Each comes with what must not jump there, and with the derivative as the user wrote it.
    """
    for node in difference(source).atoms(sp.Derivative):
        if node.expr in reader.functions and not reader.trial:
            continue
        for variable in {*node.variables} & {*reader.variables}:
            for count in range(node.variables.count(variable)):
                flux = reader.read(sp.Derivative(node.expr, (variable, count)))
                for switch in flux.atoms(Sign, Known):
                    if terms_in(switch) or (isinstance(switch, Known) and axes_of(switch)[1:]):
                        yield switch, flux, node, reader.variables.index(variable)


def refuse_impulses(reader: Reader, conditions: list[Any], geometry: Geometry) -> None:
    """Refuse a condition that differentiates a jump: the spike would be lost without a word."""
    for source in conditions:
        for node in _outermost_derivatives(difference(source)):
            if node.expr.has(*(function.func for function in reader.functions), *reader.unknowns):
                continue
            values = partial(geometry.values, reader.read(node.expr))
            axes = [axis for axis, v in enumerate(reader.variables) if v in node.variables]
            if any(jump_of(values, values, geometry.box, axis) > 1e-6 for axis in axes):
                raise ValueError(f"The condition {source} holds an impulse. Write a narrow pulse.")


def warn_of_lost_flux(reader: Reader, sources: list[Any], geometry: Geometry) -> None:
    """Warn where a leading coefficient jumps outside a derivative, as a dropped flux does."""
    for source in sources:
        for node in dict.fromkeys(_outermost_derivatives(difference(source))):
            dummy = sp.Dummy(real=True)
            factor = reader.read(difference(source).xreplace({node: dummy})).diff(dummy)
            if node.derivative_count < 2 or dummy in factor.free_symbols or not levels(factor):
                continue
            alone = factor.xreplace({term.symbol: sp.S.One for term in terms_in(factor)})
            values = partial(geometry.values, alone)
            for variable in {*node.variables}:
                if jump_of(values, values, geometry.box, reader.variables.index(variable)) > 1e-6:
                    return warnings.warn(
                        f"The coefficient of {node} jumps, and the derivative below it is kept "
                        "continuous there. SymPy drops a jump when it evaluates (k * u_x).diff(x):"
                        " to keep that flux continuous instead, write Derivative(k * u_x, x).",
                        stacklevel=4,
                    )


def jump_of(
    quantity: Callable[[Array], Array], switch: Callable[[Array], Array], box: Array, axis: int
) -> float:
    """Return the largest jump of a quantity where a switch breaks, as a share of its size."""
    before, after = _round_breaks(switch, box, axis)
    if not before.size:
        return 0.0
    anywhere = random_points(box, 100, seed=1)
    size = np.nanmax(abs(quantity(np.hstack([before, after, anywhere]))), initial=1e-300)
    return float(np.nanmax(abs(quantity(after) - quantity(before)), initial=0) / size)


def _round_breaks(function: Callable[[Array], Array], box: Array, axis: int) -> tuple[Array, Array]:
    """Return points just before and after a function's kinks and jumps along an axis."""
    lines = 32 if len(box) > 1 else 1
    starts = random_points(box, lines)

    def at(line: Array, share: Array) -> Array:
        points = starts[:, line]
        points[axis] = box[axis, 0] + share * np.ptp(box[axis])
        return points

    line, before, after = breaks(lambda *where: function(at(*where)), lines, BLIND_POINTS // lines)
    return at(line, (before - 1e-10).clip(0)), at(line, (after + 1e-10).clip(max=1))
