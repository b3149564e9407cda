"""A whole problem: its equations, conditions and data as residuals, checked for slips."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from helpers.checks import check_array
from helpers.equations.read import Reader, Slot, number, symbolic
from helpers.equations.residuals import Residual, System, Term, matching

MAX_CELLS = 27


def listed(name: str, items: Any) -> list[Any]:
    """Return one equation, several, or a dict of values as for ``dsolve``, as a list."""
    if isinstance(items, Mapping):
        items = [sp.Eq(symbolic(name, a), symbolic(name, b)) for a, b in items.items()]
    items = items if isinstance(items, list | tuple | set) else [] if items is None else [items]
    return [symbolic(name, item) for item in items]


def pose(
    reader: Reader,
    equations: list[Any],
    conditions: list[Any],
    unknowns: Any,
    data: Any,
    guess: Any,
    windows: bool,
) -> System:
    """Return the problem as the numerics see it. With `windows`, look for an axis of time."""
    interior = [reader.read(equation) for equation in equations]
    count, variables = len(reader.functions), reader.variables
    if len(interior) < count:
        raise ValueError(
            f"Too few equations for the unknown functions {reader.functions}. Give one for each, "
            "or replace a known function by its formula."
        )
    for source, expression in zip(equations, interior, strict=True):
        if not expression.has(Slot):
            raise ValueError(f"The equation {source} holds no unknown function.")
        if expression.has(sp.DiracDelta):
            raise ValueError(
                f"{source} holds a DiracDelta. For a coefficient k that jumps, leave the flux "
                "unevaluated, as in Derivative(k * u(x).diff(x), x)."
            )
    faces = [face for source in conditions if (face := _condition(reader, source)) is not None]
    for unknown in reader.unknowns:
        if not any(expression.has(unknown) for expression in interior + faces):
            raise ValueError(f"unknowns lists {unknown}, which appears nowhere in the problem.")
    orders = np.zeros((count, len(variables)), int)
    for slot in set().union(*(expression.atoms(Slot) for expression in interior)):
        orders[slot.function] = np.maximum(orders[slot.function], slot.order)
    edges = tuple(
        _edges(interior + faces, *axis) for axis in zip(variables, reader.box, strict=True)
    )
    on_faces = [reader.residual([face]) for face in faces]
    residuals = [reader.residual(interior), *on_faces, *_measurements(reader, data)]
    time = None
    if data is None and not reader.trial:
        _count_conditions(reader, interior, on_faces, orders)
        time = _time_axis(reader, on_faces, orders) if windows and not unknowns else None
    cells = np.prod([len(cuts) - 1 for axis, cuts in enumerate(edges) if axis != time])
    if cells > MAX_CELLS:
        raise ValueError(f"The coefficients' jumps make {cells} cells. The limit is {MAX_CELLS}.")
    for axis in set(range(len(edges))) - {time}:
        residuals += _joins(reader, equations, axis, edges[axis], orders[:, axis])
    constants = np.array([number(f"The guess for {k}", v) for k, v in unknowns.items()])
    output = reader.residual([reader.read(function) for function in reader.functions])
    return System(
        residuals, edges, orders, constants, time, _guesses(reader, guess, orders), output
    )


def _condition(reader: Reader, source: Any) -> Any:
    """Return a condition in terms of slots, or None if the trial function already meets it."""
    slots = reader.read(source, with_trial=False).atoms(Slot)
    free = {argument for slot in slots for argument in slot.arguments} & {*reader.variables}
    expression = reader.read(source)
    if not slots or len(free) == len(reader.variables):
        raise ValueError(f"The condition {source} must fix a variable, as u(0, t) does.")
    if loose := expression.free_symbols & {*reader.variables} - free:
        raise ValueError(f"The condition {source} fixes {loose.pop()}, but also uses it.")
    if expression.has(Slot):
        return expression
    if not expression.equals(0):
        raise ValueError(f"trial contradicts the condition {source}.")
    return None


def _count_conditions(reader: Reader, interior: Any, faces: list[Residual], orders: Any) -> None:
    """Refuse a single equation that plainly lacks conditions. Subtler cases show numerically."""
    for axis, variable in enumerate(reader.variables if len(interior) == 1 else ()):
        needed, given = orders[0, axis], sum(axis not in face.free for face in faces)
        top = Slot(0, *needed * np.eye(orders.shape[1], dtype=int)[axis], *reader.variables)
        # Where the leading coefficient varies it may vanish on a face, which then needs none.
        leading = interior[0].diff(top)
        if given < needed and leading != 0 and not leading.has(*reader.variables):
            raise ValueError(
                f"Too few conditions: the equation is of order {needed} in {variable}, so it needs "
                f"{needed} initial or boundary condition(s) that fix {variable}, and has {given}."
            )


def _time_axis(reader: Reader, faces: list[Residual], orders: Any) -> int | None:
    """Return an axis whose conditions are all initial ones, so that windows can follow it."""
    axes = range(len(reader.variables))
    for axis in sorted(axes, key=lambda i: (str(reader.variables[i]) == "t", i), reverse=True):
        fixing = [f for f in faces if any(term.place[axis] is not None for term in f.terms)]
        start = tuple(reader.box[axis, 0] if i == axis else None for i in axes)
        initial = all(term.place == start for face in fixing for term in face.terms)
        if initial and len(fixing) == orders[:, axis].sum() > 0:
            return axis
    return None


def _edges(expressions: list[Any], variable: Any, bounds: Any) -> Any:
    """Return an axis's ends, and between them the values at which a formula switches."""
    switches = set()
    for expression in expressions:
        switches |= {
            test.lhs - test.rhs for test in expression.atoms(sp.core.relational.Relational)
        }
        switches |= {f.args[0] for f in expression.atoms(sp.Heaviside, sp.Abs, sp.sign)}
        switches |= {f.args[0] - f.args[1] for f in expression.atoms(sp.Max, sp.Min)}
    cuts, (low, high), real = set(), bounds, sp.Dummy(real=True)
    for switch in switches:
        if switch.free_symbols == {variable} and not switch.has(Slot):
            roots = sp.solveset(switch.xreplace({variable: real}), real, sp.Interval(low, high))
            cuts |= {float(root) for root in roots} if isinstance(roots, sp.FiniteSet) else set()
    edges = np.array([low, *sorted(cuts), high])
    inner = (np.diff(edges)[:-1] > 1e-9 * (high - low)) & (high - edges[1:-1] > 1e-9 * (high - low))
    return edges[np.r_[True, inner, True]]


def _joins(reader: Reader, equations: Any, axis: int, edges: Any, orders: Any) -> list[Residual]:
    """Return what is continuous across each cut: fluxes, or else the derivatives below the top."""
    if len(edges) == 2:
        return []
    variable, joins = reader.variables[axis], []
    outer = {d for e in equations for d in e.atoms(sp.Derivative) if variable in d.variables}
    fluxes = [
        reader.read(d.expr.diff(variable, k))
        for d in sorted(outer, key=sp.default_sort_key)
        for k in range(d.variables.count(variable))
        if d.expr not in reader.functions
    ]
    smooth = []
    for i, function in enumerate(reader.functions):
        slots = [slot for flux in fluxes for slot in flux.atoms(Slot) if slot.function == i]
        below = min((slot.order[axis] for slot in slots if slot.order[axis]), default=orders[i])
        smooth += [reader.read(function.diff(variable, k)) for k in range(below)]
    if not fluxes and any(_top_jumps(reader.read(e), variable, axis) for e in equations):
        warnings.warn(
            f"The leading coefficient switches with {variable}, and the derivative is kept "
            "continuous there. SymPy drops a jump when it evaluates (k * u_x).diff(x): to keep "
            "that flux continuous instead, write Derivative(k * u_x, x).",
            stacklevel=5,
        )
    gap = 1e-13 * abs(edges).max()
    for cut in edges[1:-1] if fluxes + smooth else ():
        left, right = ({variable: sp.Float(cut + side * gap, 17)} for side in (-1, 1))
        joins.append(
            reader.residual([f.xreplace(left) - f.xreplace(right) for f in fluxes + smooth])
        )
    return joins


def _top_jumps(expression: Any, variable: Any, axis: int) -> bool:
    tops = [expression.diff(slot) for slot in expression.atoms(Slot) if slot.order[axis] > 1]
    return any(part.has(variable) for top in tops for part in top.atoms(sp.Piecewise, sp.Heaviside))


def _measurements(reader: Reader, data: Any) -> list[Residual]:
    """Return one residual for each function that `data` has a column for."""
    if data is None:
        return []
    names, measured = [*map(str, reader.variables)], [str(f.func) for f in reader.functions]
    if not hasattr(data, "keys") or {*names} - {*data} or not {*measured} & {*data}:
        found = list(data) if hasattr(data, "keys") else type(data).__name__
        raise ValueError(f"data needs the columns {names} and one of {measured}, but is {found}.")
    columns = {
        n: check_array(f"Column {n} of data", data[n]) for n in names + measured if n in data
    }
    if len({column.shape for column in columns.values()}) > 1 or columns[names[0]].ndim != 1:
        raise ValueError("The columns of data must be flat and equally long.")
    points = reader.inside(np.column_stack([columns[name] for name in names]), "data")
    return [
        replace(
            reader.residual([reader.read(f)]),
            points=points,
            target=columns[name][:, None],
            weight=10.0,
        )
        for f, name in zip(reader.functions, measured, strict=True)
        if name in columns
    ]


def _guesses(reader: Reader, guess: Any, orders: Any) -> list[Residual]:
    """Return what a nonlinear solve starts from: the guess, or else the smoothest functions."""
    forms = {} if guess is None else reader.by_function("guess", guess)
    residuals = [reader.residual([reader.read(reader.functions[i] - f)]) for i, f in forms.items()]
    others = ~np.isin(np.arange(len(reader.functions)), list(forms))
    anywhere = (None,) * len(reader.variables)
    for order in np.diag(orders.max(axis=0).clip(1, 2)).tolist() if others.any() else ():
        residuals.append(matching(Term(anywhere, tuple(order)), others, weight=0.03))
    return residuals
