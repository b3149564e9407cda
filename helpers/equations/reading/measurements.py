"""From tables of measurements to residuals, and the unknowns that those should determine."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from helpers.checks import Array
from helpers.equations.layout import basis
from helpers.equations.layout.regions import moved
from helpers.equations.layout.selection import Selection, width
from helpers.equations.layout.shapes import Geometry
from helpers.equations.reading.formulas import Formula, Points, axes_of, terms_in
from helpers.equations.reading.notation import number
from helpers.equations.reading.read import Reader
from helpers.taylor import Order

UNKNOWN_DEGREES = (0, 24, 14, 8)  # by the number of variables: more than noisy data can determine


class Unknown(NamedTuple):
    """An unknown function of some `axes`, or of none. Its weights are a `span` of the constants."""

    name: str
    axes: list[int]
    span: slice

    @property
    def degree(self) -> int:
        """The degree of its network, which has one patch."""
        return UNKNOWN_DEGREES[len(self.axes)]

    def table(self, points: Array, order: Order, box: Array) -> Array:
        """Return a derivative of its products, (weights, ...), at points (variables, ...)."""
        low, widths = box[self.axes, :1], np.ptp(box, axis=1)[self.axes, None]
        local = 2 * (points.reshape(len(points), -1)[self.axes] - low) / widths - 1
        own = tuple(order[axis] for axis in self.axes)
        selection = Selection.up_to(len(self.axes), self.degree)
        table = basis.Products(local[:, None], selection).derivative(own)
        return table.reshape(-1, *points.shape[1:]) * np.prod((2 / widths[:, 0]) ** own)


def unknowns_of(reader: Reader) -> list[Unknown]:
    """Return the problem's unknowns, each with its place among the constants."""
    found, start = [], 0
    for i, unknown in enumerate(reader.unknowns):
        axes = list(reader.axes(reader.count + i))
        if len(axes) >= len(UNKNOWN_DEGREES):
            raise ValueError(f"{unknown} may have at most {len(UNKNOWN_DEGREES) - 1} variables.")
        stop = start + width(len(axes), UNKNOWN_DEGREES[len(axes)])
        found.append(Unknown(str(unknown), axes, slice(start, stop)))
        start = stop
    return found


def evaluate(
    formula: Formula,
    reader: Reader,
    derivatives: Callable[..., Any],
    constants: Array,
    points: Array,
    normals: Array | None = None,
) -> Array:
    """Return a formula's rows at points (variables, count), from the functions' `derivatives`."""
    found, values = {}, []
    for place in {term.place for term in formula.terms if term.function < reader.count}:
        orders = list({term.order for term in formula.terms if term.place == place})
        found[place] = derivatives(moved(points, place).T, orders)
    for term in formula.terms:
        if term.function < reader.count:
            values.append(found[term.place][term.order][:, term.function])
        else:
            unknown = unknowns_of(reader)[term.function - reader.count]
            table = unknown.table(moved(points, term.place), term.order, reader.box)
            values.append(constants[unknown.span] @ table)
    return formula.residuals(Points(points, None, normals), values)


class Column(NamedTuple):
    """The measured `values` of one expression at `points`, with error bars if they are given."""

    expression: Any
    points: Array
    values: Array
    sigma: Array | None

    def formula(self, reader: Reader) -> Formula:
        """Return the formula of what was measured."""
        return reader.formula([reader.read(self.expression)])


def read_data(
    reader: Reader, geometry: Geometry, data: Any, sigma: Any
) -> tuple[list[Column], list[str]]:
    """Return the measured columns of one table or several, and the names of the unused ones."""
    if data is None and sigma is not None:
        raise ValueError("sigma gives the error bars of data, and there is no data.")
    tables = data if isinstance(data, list | tuple) else [] if data is None else [data]
    columns, unused = [], []
    for table in tables:
        if not hasattr(table, "keys"):
            raise ValueError(f"data must be DataFrames or dicts, not {type(table).__name__}.")
        cells = {str(key).strip(): table[key] for key in table}
        if len(cells) < len(list(table)):
            raise ValueError(f"data has two columns with one name: {list(table)}.")
        measured = {
            str(key).strip(): found for key in table if (found := _meaning(reader, key)) is not None
        }
        bars = {name: _sigma_for(reader, sigma, meaning) for name, meaning in measured.items()}
        if not measured:
            raise ValueError(_needs(reader, cells))
        columns += [
            column
            for name, meaning in measured.items()
            for column in _column(reader, geometry, cells, name, meaning, bars[name])
        ]
        used = {
            *measured,
            *map(str, reader.variables),
            *(b for b in bars.values() if isinstance(b, str)),
        }
        unused += [name for name in cells if name not in used]
    if tables and not columns:
        raise ValueError("data holds no measurement: every value is missing.")
    for key in sigma if isinstance(sigma, Mapping) else ():
        if _meaning(reader, key) not in [column.expression for column in columns]:
            raise ValueError(f"sigma lists {key}, which is not measured in data.")
    return columns, unused


def _meaning(reader: Reader, key: Any) -> Any:
    """Return the expression that a column's name stands for, or None."""
    for call in [*reader.functions, *(u for u in reader.unknowns if u.args)]:
        if str(key).strip() in (str(call.func), str(call)):
            return call
    return key if isinstance(key, sp.Expr) and terms_in(reader.read(key)) else None


def _sigma_for(reader: Reader, sigma: Any, meaning: Any) -> Any:
    if not isinstance(sigma, Mapping):
        return sigma
    return next((bar for key, bar in sigma.items() if _meaning(reader, key) == meaning), None)


def _needs(reader: Reader, cells: dict[str, Any]) -> str:
    variables, functions = [*map(str, reader.variables)], [str(f.func) for f in reader.functions]
    return f"data needs the columns {variables} and one of {functions}, but has {list(cells)}."


def _column(
    reader: Reader, geometry: Geometry, cells: dict[str, Any], name: str, meaning: Any, bar: Any
) -> Iterator[Column]:
    """Yield one column without its gaps, unless it has nothing else."""
    expression, values = reader.read(meaning), _numbers(cells, name, reader.parts == 2)
    rows = ~np.isnan(values)

    def beside(other: str) -> Array:
        if other not in cells:
            raise ValueError(f"data has no column {other!r}. {_needs(reader, cells)}")
        found = _numbers(cells, other)
        if found.shape != values.shape:
            raise ValueError(f"The columns {other} and {name} of data must be equally long.")
        if np.isnan(found[rows]).any():
            row = np.flatnonzero(rows & np.isnan(found))[0]
            raise ValueError(
                f"Column {other} of data is NaN at position {row}, where {name} is measured."
            )
        return found[rows]

    needed = {*axes_of(expression)} | {
        axis
        for term in terms_in(expression)
        for axis in reader.axes(term.function)
        if term.place[axis] is None
    }
    points = reader.box.mean(axis=1, keepdims=True).repeat(rows.sum(), axis=1)
    for axis in sorted(needed):
        points[axis] = beside(str(reader.variables[axis]))
    points = reader.inside(points, "data")
    if len(needed) == len(points) and not (inside := geometry.contains(points)).all():
        raise ValueError(f"data has the point {points[:, ~inside][:, 0]}, outside the region.")
    if bar is not None:
        if np.ndim(bar):  # the error bars themselves, in place of their column's name
            cells, bar = cells | {"sigma": bar}, "sigma"
        bar = beside(bar) if isinstance(bar, str) else np.full(rows.sum(), number("sigma", bar))
        if not (bar > 0).all():
            raise ValueError(f"sigma must be above 0, and is {bar.min():g} for {name}.")
    if rows.any():
        yield Column(meaning, points, values[rows], bar)


def _numbers(cells: dict[str, Any], name: str, may_be_complex: bool = False) -> Array:
    """Return a column as numbers, with NaN where it has none. Text is never guessed at."""
    if np.ndim(cells[name]) != 1:
        raise ValueError(f"Column {name} of data must be a flat list of numbers.")
    kinds: Any = (int, float, np.integer, np.floating) + (complex,) * may_be_complex
    values = np.empty(len(cells[name]), complex)
    for position, cell in enumerate(cells[name]):
        cell = np.nan if cell is None or str(cell) == "<NA>" else cell  # pandas's missing value
        if not isinstance(cell, kinds) or isinstance(cell, np.timedelta64) or np.isinf(cell):
            raise ValueError(
                f"Column {name} of data has {cell!r} at position {position}, and needs finite "
                "numbers, with NaN for a gap. Check read_csv's decimal= and na_values=, or convert "
                "dates and units."
            )
        values[position] = cell
    return values if may_be_complex else values.real
