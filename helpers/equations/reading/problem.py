"""A whole problem as the numerics see it, and the checks for slips in stating it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from helpers.checks import Array
from helpers.equations.layout.patches import Patches, Resolution, Tree
from helpers.equations.layout.regions import Regions
from helpers.equations.layout.selection import Selection
from helpers.equations.layout.shapes import Geometry, read_shape
from helpers.equations.reading import switches
from helpers.equations.reading.features import DataResolution, shape_resolution, state_arguments
from helpers.equations.reading.formulas import Formula, Place, Term, axes_of, terms_in
from helpers.equations.reading.measurements import Column, Unknown, unknowns_of
from helpers.equations.reading.notation import On, normal, without_shapes
from helpers.equations.reading.read import Reader

MAX_CELLS = 2000  # that cuts may make, not counting those in time
MAX_INTERFACES = 40  # a label has one bit for each


class Condition(NamedTuple):
    """A formula that holds at its terms' places, or else on a `shape`'s edge."""

    formula: Formula
    shape: Any = None


@dataclass(frozen=True)
class Problem:
    """Equations, conditions and measurements over a geometry.

    `orders` holds each real function's highest derivative along each axis. Every tree is split at
    the `cuts`, and is at least as fine as `resolution`. If the equations switch, `jumps` must
    vanish across cuts and interfaces. `time` is an axis whose conditions are all initial ones.
    `arguments` lists a formula, what depends on the solution in one of its functions, and its kind.
    """

    reader: Reader
    geometry: Geometry
    equations: Formula
    conditions: list[Condition]
    jumps: Formula | None
    orders: Array
    cuts: list[Array]
    resolution: Resolution
    time: int | None
    unknowns: list[Unknown]
    columns: list[Column]
    arguments: list[tuple[Formula, Formula, str]]

    @property
    def formulas(self) -> list[Formula]:
        """The equations and the conditions."""
        return [self.equations, *(condition.formula for condition in self.conditions)]

    @property
    def parameters(self) -> Array:
        """The axes along which nothing is differentiated, so that the solutions form a family."""
        return np.flatnonzero(~self.orders.any(axis=0) & self.orders.any())

    def places(self, formula: Formula) -> list[Place]:
        """Return the places of a formula's terms. A constant has none."""
        varying = (term for term in formula.terms if self.reader.axes(term.function))
        return list(dict.fromkeys(term.place for term in varying))

    def is_linear(self, constants_too: bool) -> bool:
        """Return whether all formulas are linear in the functions, and perhaps in the constants."""
        count = np.inf if constants_too else self.reader.count
        measured = [column.formula(self.reader) for column in self.columns]
        return all(formula.is_linear(count) for formula in self.formulas + measured)

    def where(self, point: Array) -> str:
        """Return a point in the user's names."""
        pairs = zip(self.reader.variables, point, np.ptp(self.geometry.box, axis=1), strict=True)
        return ", ".join(f"{v} = {round(a, 4 - int(np.log10(w))) + 0:.10g}" for v, a, w in pairs)


def read_geometry(reader: Reader, equations: list[Any], region: Any) -> Geometry:
    """Return the region, with its flat edges and the curves along which the equations switch."""
    shape = sp.true if region is None else read_shape(reader, "region", region)
    switching = switches.with_fluxes(reader, equations)
    interfaces = tuple(level for level in switches.levels(*switching) if axes_of(level)[1:])
    if len(interfaces) > MAX_INTERFACES:
        raise ValueError(f"The equations switch along more than {MAX_INTERFACES} curves.")
    geometry = Geometry(tuple(reader.box), shape, interfaces, reader.callables)
    candidates = switches.cuts_of([shape], geometry)
    planes = tuple(
        np.r_[low, _bounding(geometry, candidates, axis), high]
        for axis, (low, high) in enumerate(reader.box)
    )
    return Geometry(planes, shape, interfaces, reader.callables)


def _bounding(geometry: Geometry, candidates: list[Array], axis: int) -> list[float]:
    """Return the candidate planes across an axis that are, somewhere, an edge of the region."""
    rng, count = np.random.default_rng(0), 4096
    points = np.empty((len(candidates), count))
    for row, values, (low, high) in zip(points, candidates, geometry.box, strict=True):
        ends, cell = np.r_[low, values, high], rng.integers(len(values) + 1, size=count)
        row[:] = rng.uniform(ends[cell], ends[cell + 1])
    normal, found = np.eye(len(points))[:, [axis]], []
    for value in candidates[axis]:
        points[axis] = value
        if geometry.on_edge(geometry.region, points, normal).any():
            found.append(value)
    return found


def pose(
    reader: Reader,
    geometry: Geometry,
    equations: list[Any],
    conditions: list[Any],
    columns: list[Column],
    tol: float,
) -> Problem:
    """Return the problem, or raise a ValueError that names what is wrong with its statement."""
    interior = [_equation(reader, source) for source in equations]
    if len(interior) < len(reader.functions):
        raise ValueError(
            f"Too few equations for the unknown functions {reader.functions}. Give one for each, "
            "or list a function in known or unknowns."
        )
    stated = [found for source in conditions for found in _conditions(reader, source)]
    expressions = interior + [expression for expression, _ in stated]
    measured = [reader.read(column.expression) for column in columns]
    mentioned = {term.function for term in terms_in(*expressions, *measured)}
    for i, unknown in enumerate(reader.unknowns, start=reader.count):
        if i not in mentioned:
            raise ValueError(f"unknowns lists {unknown}, which appears nowhere in the problem.")
        if unknown.args and not columns:
            raise ValueError(f"The unknown function {unknown} needs data to determine it.")
    _refuse_moving_switches(reader, equations)
    switches.refuse_impulses(reader, without_shapes(conditions), geometry)
    orders = np.zeros((reader.count, len(reader.variables)), int)
    for term in terms_in(*interior):
        if term.function < reader.count and set(term.place) == {None}:
            orders[term.function] = np.maximum(orders[term.function], term.order)
    orders = (
        orders.reshape(len(reader.functions), reader.parts, -1).max(axis=1).repeat(reader.parts, 0)
    )

    inner = switches.cuts_of(switches.with_fluxes(reader, equations), geometry)
    outer = switches.cuts_of([e for pair in stated for e in pair if e is not None], geometry)
    everything = zip(geometry.planes, inner, outer, reader.box, strict=True)
    cuts = [switches.distinct(np.concatenate(parts), bounds) for *parts, bounds in everything]
    jumps = None
    if geometry.interfaces or any(map(len, inner)):
        rows = [row for source in equations for row in switches.jump_conditions(reader, source)]
        jumps = reader.formula(list(dict.fromkeys(rows))) if rows else None
        switches.warn_of_lost_flux(reader, equations, geometry)

    time = _time_axis(reader, geometry, interior, stated, orders)
    cells = np.prod([len(values) + 1.0 for axis, values in enumerate(cuts) if axis != time])
    if cells > MAX_CELLS:
        raise ValueError(
            f"The switches cut the box into {cells:.0f} cells. The limit is {MAX_CELLS}."
        )
    for_data = DataResolution(geometry, cuts, tol / 10)
    resolutions = [_beside_its_face(reader, e, for_data(e)) for e in expressions]
    resolution = Resolution.joined([shape_resolution(geometry), *resolutions], len(cuts))
    compiled = [Condition(reader.formula([expression]), shape) for expression, shape in stated]
    arguments = [
        (reader.formula(rows), reader.formula([part]), kind)
        for rows in [interior, *([expression] for expression, shape in stated if shape is None)]
        for part, kind in state_arguments(sp.Tuple(*rows)).items()
    ]
    problem = Problem(
        reader, geometry, reader.formula(interior), compiled, jumps, orders, cuts, resolution, time,
        unknowns_of(reader), columns, arguments,
    )  # fmt: skip
    may_lack_conditions = bool(columns or reader.trial)
    if not geometry.is_box or any(isinstance(source, On) for source in conditions):
        _check_edges(problem, interior, conditions, may_lack_conditions)
    elif not may_lack_conditions:
        _count_conditions(problem, interior)
    return problem


def _refuse_moving_switches(reader: Reader, equations: list[Any]) -> None:
    """Refuse an unknown that decides where a formula jumps: the fit sees no slope to follow."""
    jumping = sp.Heaviside, sp.sign, sp.floor, sp.ceiling, sp.Mod
    for equation in equations:
        tests = [pair.cond for node in equation.atoms(sp.Piecewise) for pair in node.args]
        for switch in [*equation.atoms(*jumping), *tests]:
            if reader.unknowns and switch.has(*reader.unknowns):
                raise ValueError(
                    f"An unknown decides where {switch} switches, and cannot be fitted there. "
                    "Smooth a jump with tanh, or write a kink with Abs or Max."
                )


def _equation(reader: Reader, source: Any) -> Any:
    if isinstance(source, On) or source.has(normal):
        raise ValueError("on and normal belong in the conditions, and not in the equation.")
    expression = reader.read(source)
    if not any(term.function < reader.count for term in terms_in(expression)):
        raise ValueError(f"The equation {source} holds no unknown function.")
    return expression


def _conditions(reader: Reader, source: Any) -> list[tuple[Any, Any]]:
    """Return a condition's expressions, each with its shape. A trial function may leave none."""
    if isinstance(source, On):
        shape = read_shape(reader, "The shape of on", source.shape)
        expressions = [reader.read(condition) for condition in source.conditions]
        for expression in expressions:
            if {at for term in terms_in(expression) for at in term.place} != {None}:
                raise ValueError(f"Inside on, write {reader.functions} with all the variables.")
        return [(expression, shape) for expression in expressions]
    if source.has(normal):
        raise ValueError(f"{source} uses normal, which has a meaning only inside on(shape, ...).")
    terms, expression = terms_in(reader.read(source, with_trial=False)), reader.read(source)
    free = {a for term in terms for a in reader.axes(term.function) if term.place[a] is None}
    if not terms or len(free) == len(reader.variables):
        raise ValueError(f"The condition {source} must fix a variable, as u(0, t) does.")
    if fixed := {*axes_of(expression)} - free:
        raise ValueError(
            f"The condition {source} fixes {reader.variables[fixed.pop()]}, but also uses it."
        )
    if not terms_in(expression) and not expression.equals(0):
        raise ValueError(f"trial contradicts the condition {source}.")
    return [(expression, None)] if terms_in(expression) else []


def _beside_its_face(reader: Reader, expression: Any, needed: Resolution) -> Resolution:
    """Return what an expression's data need: only next to its face, if it has one."""
    low, high, widths = needed
    places = {term.place for term in terms_in(expression) if term.function < reader.count}
    for axis, at in enumerate(places.pop() if len(places) == 1 else ()):
        if at is not None:
            low[:, axis], high[:, axis] = np.nextafter(at, -np.inf), np.nextafter(at, np.inf)
    return Resolution(low, high, widths)


def _time_axis(
    reader: Reader,
    geometry: Geometry,
    interior: list[Any],
    stated: list[tuple[Any, Any]],
    orders: Array,
) -> int | None:
    """Return an axis whose conditions are all initial ones, so that windows can follow it."""
    shapes = [geometry.region, *(shape for _, shape in stated if shape is not None)]
    axes = {*range(len(reader.variables))} - {axis for shape in shapes for axis in axes_of(shape)}
    for axis in sorted(axes, key=lambda i: (str(reader.variables[i]) == "t", i), reverse=True):

        def places(expression: Any, axis: int = axis) -> set[float | None]:
            return {t.place[axis] for t in terms_in(expression) if t.function < reader.count}

        fixing = [found for expression, _ in stated if (found := places(expression)) - {None}]
        is_initial = all(found == {reader.box[axis, 0]} for found in fixing)
        is_local = all(places(expression) == {None} for expression in interior)
        if is_initial and is_local and reader.parts * len(fixing) == orders[:, axis].sum() > 0:
            return axis
    return None


def _needs_conditions(problem: Problem, interior: list[Any], axis: int) -> int:
    """Return how many conditions a single equation plainly needs along an axis.

    Where the leading coefficient varies, it may vanish on a face, which then needs none.
    """
    order = np.eye(len(problem.cuts), dtype=int)[axis] * problem.orders[0, axis]
    top = Term(0, tuple(order.tolist()), (None,) * len(order))
    leading = interior[0].diff(top.symbol)
    is_plain = len(interior) == 1 and leading != 0 and not axes_of(leading)
    return int(problem.orders[0, axis]) if is_plain else 0


def _count_conditions(problem: Problem, interior: list[Any]) -> None:
    """Refuse a single equation on a box that lacks conditions. Subtler cases show numerically."""
    places = [problem.places(condition.formula) for condition in problem.conditions]
    for axis, variable in enumerate(problem.reader.variables):
        given = sum(all(place[axis] is not None for place in some) for some in places if some)
        if given < (needed := _needs_conditions(problem, interior, axis)):
            raise ValueError(
                f"Too few conditions: the equation is of order {needed} in {variable}, so it needs "
                f"{needed} initial or boundary condition(s) that fix {variable}, and has {given}."
            )


def _check_edges(
    problem: Problem, interior: list[Any], conditions: list[Any], may_lack: bool
) -> None:
    """Refuse an empty region, an `on` that touches nothing, and an edge without a condition."""
    geometry = problem.geometry
    tree = Tree.over(geometry.box, problem.cuts).resolving(problem.resolution)
    patches = Patches.of(tree, geometry)
    if not len(patches):
        raise ValueError("region is empty: no point of the domain meets its inequalities.")
    edge = Regions(patches, Selection.up_to(patches.low.shape[1], 4)).edge
    points, normals = np.hstack([s.points for s in edge]), np.hstack([s.normal for s in edge])
    covered = np.zeros(points.shape[1], bool)
    for source in conditions:
        if isinstance(source, On):
            touched = geometry.on_edge(
                read_shape(problem.reader, "on", source.shape), points, normals
            )
            if not touched.any():
                raise ValueError(f"on({source.shape}, ...) touches no edge of the region.")
            covered |= touched
    for condition in problem.conditions:
        for place in problem.places(condition.formula):
            if len(fixed := [axis for axis, at in enumerate(place) if at is not None]) == 1:
                covered |= points[fixed[0]] == place[fixed[0]]
    is_flat = abs(normals).max(axis=0) == 1
    needs = np.array(
        [_needs_conditions(problem, interior, axis) > 1 for axis in range(len(points))]
    )
    is_spatial = (problem.orders.max(axis=0) > 1) & [
        str(v) != "t" for v in problem.reader.variables
    ]
    if problem.time is not None:
        is_spatial[problem.time] = False
    required = ((normals == 0) | (is_spatial[:, None] & (needs[:, None] | ~is_flat))).all(axis=0)
    if not may_lack and (bare := required & ~covered).any():
        near = problem.where(points[:, bare][:, bare.sum() // 2])
        raise ValueError(
            f"An edge of the region lacks a condition, near {near}. "
            "Add one with on(shape, ...). An insulated edge has Eq(normal(u), 0)."
        )
