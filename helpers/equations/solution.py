"""What `solve` returns: functions that evaluate, differentiate, plot and describe themselves."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import sympy as sp

from helpers.checks import Array, check_array, check_choice
from helpers.equations import integrate
from helpers.equations.field import Field
from helpers.equations.layout.patches import Patchwork, Tree
from helpers.equations.layout.shapes import Geometry, read_shape
from helpers.equations.reading.formulas import axes_of, terms_in
from helpers.equations.reading.measurements import Column, evaluate, unknowns_of
from helpers.equations.reading.notation import On, difference, normal, number, symbolic
from helpers.equations.reading.read import Reader
from helpers.network import BLOCK
from helpers.runtime import numerics
from helpers.taylor import Order
from helpers.uncertainty import with_error
lazy from helpers.equations.plot import solution_figure


class Measured(NamedTuple):
    """The `columns` that were fitted, the names of the `unused`, and the constants' covariance."""

    columns: list[Column]
    unused: list[str]
    covariance: Array | None = None


@dataclass(frozen=True)
class Solution:
    """The solution of an equation. Call it with arrays by name: ``solution(x=xs, t=ts)``.

    Index it by any expression in the unknown functions to evaluate that instead: ``solution[v]``
    for one function of a system, or ``solution[u(x, t).diff(x)]`` for a derivative.

    Attributes
    ----------
    error_estimate : float
        The estimated L2 error, relative to the variation: the largest among functions and unknowns.
    data_misfit : float or None
        The relative distance from the measurements, which `error_estimate` does not include.
    fields : list
        The networks of each window of time.
    """

    reader: Reader
    equations: list[Any]
    conditions: list[Any]
    fields: list[Any]
    time: int | None
    error_estimate: float
    data_misfit: float | None = None
    selected: tuple[Any, ...] = ()
    shape: Geometry | None = None
    measured: Measured | None = None

    @property
    def functions(self) -> list[Any]:
        """The unknown functions."""
        return self.reader.functions

    @property
    def unknowns(self) -> dict[Any, float]:
        """The value found for each unknown constant."""
        pairs = zip(self.reader.unknowns, unknowns_of(self.reader), strict=True)
        return {
            key: float(self.fields[0].constants[u.span.start]) for key, u in pairs if not u.axes
        }

    @property
    def standard_errors(self) -> dict[Any, float]:
        """Those of the unknowns that were fitted to data. For a function, its root mean square."""
        if self.measured is None or self.measured.covariance is None:
            raise AttributeError("There are standard errors only for unknowns just fitted to data.")
        variances = self.measured.covariance.diagonal()
        pairs = zip(self.reader.unknowns, unknowns_of(self.reader), strict=True)
        variances = variances + (self.error_estimate * self.fields[0].constants) ** 2
        return {key: float(np.sqrt(variances[unknown.span].sum())) for key, unknown in pairs}

    @property
    def domain(self) -> dict[Any, tuple[float, float]]:
        """Each variable's bounds. A solve that failed may have stopped short in time."""
        ends = zip(self.reader.variables, self.fields[0].edges, self.fields[-1].edges, strict=True)
        return {variable: (float(first[0]), float(last[-1])) for variable, first, last in ends}

    @property
    def geometry(self) -> Geometry:
        """The region in its box."""
        return self.shape or Geometry(tuple(self.reader.box))

    @property
    def patches(self) -> Array:
        """The bounds of each patch, (patches, variables, 2). A single network has its cells."""
        low, high = self._boxes(inside_only=True)
        return np.stack([low, high], axis=-1)

    @property
    def residual(self) -> Self:
        """The equations' left sides minus their right, to evaluate or plot as the solution is."""
        return replace(self, selected=tuple(self.equations))

    @property
    def shown(self) -> list[Any]:
        """The expressions that a call evaluates."""
        return [difference(e) for e in self.selected or self.functions]

    def __getitem__(self, index: Any) -> Self:
        selected = [
            self._expression(item) for item in (index if isinstance(index, tuple) else [index])
        ]
        for item in selected:
            if item.has(normal) or not terms_in(self.reader.read(item)):
                raise ValueError(f"Index a solution by {self.functions} or the like, not {item}.")
        return replace(self, selected=tuple(selected))

    def diff(self, *variables: Any) -> Self:
        """Return a derivative, with SymPy's arguments: ``solution.diff(x, 2)(x=xs, t=ts)``."""
        if stray := [v for v in variables if isinstance(v, sp.Symbol) and v not in self.domain]:
            raise ValueError(f"{stray[0]} is not one of the variables, {list(self.domain)}.")
        variables = variables or (tuple(self.domain) if len(self.domain) == 1 else ())
        return replace(self, selected=tuple(sp.Derivative(e, *variables) for e in self._chosen()))

    def __call__(self, /, *unnamed: Any, **coordinates: Any) -> Array:
        """Evaluate at coordinates that broadcast. Several expressions add an axis in front."""
        names = [*map(str, self.reader.variables)]
        if len(unnamed) == len(names) == 1 and not coordinates:
            return self(**dict(zip(names, unnamed, strict=True)))
        expressions = [self.reader.read(expression) for expression in self._chosen()]
        needed = {names[axis] for axis in self._axes(expressions)}
        if unnamed or not needed <= {*coordinates} <= {*names}:
            raise ValueError(f"The solution needs {names} by name, and got {[*coordinates]}.")
        given = {str(v): low for v, (low, _) in self.domain.items()} | coordinates
        arrays = np.broadcast_arrays(*(check_array(name, given[name]) for name in names))
        box, parts = np.array(list(self.domain.values())), []
        for start in range(0, arrays[0].size, BLOCK):
            points = np.array([array.flat[start : start + BLOCK] for array in arrays])
            points = self.reader.inside(points, "A point", box)
            if (
                len(needed) == len(names)
                and not self.geometry.is_box
                and not (inside := self.geometry.contains(points)).all()
            ):
                place = ", ".join(
                    f"{n} = {a:.10g}" for n, a in zip(names, points[:, ~inside][:, 0], strict=True)
                )
                raise ValueError(f"A point has {place}, outside the region: see solution.contains.")
            parts.append(self.evaluate(expressions, points))
        result = np.hstack(parts).reshape(-1, *arrays[0].shape)
        return result[0] if len(result) == 1 else result

    def contains(self, /, **coordinates: Any) -> Array:
        """Return which points lie in the region, for coordinates as in a call."""
        names = [*map(str, self.reader.variables)]
        if {*coordinates} != {*names}:
            raise ValueError(f"contains needs {names} by name, and got {[*coordinates]}.")
        points = np.array(
            np.broadcast_arrays(*(check_array(name, coordinates[name]) for name in names))
        )
        with numerics():
            return self.geometry.contains(points.reshape(len(names), -1)).reshape(points.shape[1:])

    def integrate(self, expression: Any, on: Any = None, **fixed: float) -> Any:
        """Integrate an expression over the region, or over the edge of a shape, as for `on`.

        Variables that are `fixed`, as in ``integrate(u(x, t), t=0.3)``, are not integrated over.
        """
        expression, names = self._expression(expression), [*map(str, self.reader.variables)]
        if on is None and expression.has(normal):
            raise ValueError("normal has a meaning only on an edge: give on=.")
        expressions = [self.reader.read(expression)]
        edges = [] if on is None else [read_shape(self.reader, "on", on)]
        with numerics():
            geometry, low, high = integrate.seeing(
                expressions + edges, self.geometry, *self._boxes(inside_only=False)
            )
        for name, value in fixed.items():
            check_choice("A variable to hold fixed", name, names)
            axis, point = names.index(name), low[:1].T.copy()
            point[axis] = number(name, value)
            at = self.reader.inside(point, "The integral", np.array(list(self.domain.values())))[
                axis, 0
            ]
            kept = (low[:, axis] <= at) & (
                (at < high[:, axis]) | (high[:, axis] == high[:, axis].max())
            )
            low, high = low[kept], high[kept]
            low[:, axis] = high[:, axis] = at
        free = [axis for axis, name in enumerate(names) if name not in fixed]
        where = low, high, free, float(np.clip(self.error_estimate, 1e-8, 1e-4))

        def integrand(points: Array, normals: Array | None) -> Array:
            return self.evaluate(expressions, points, normals)[0]

        with numerics():
            if on is None:
                total = integrate.over_region(integrand, geometry, *where)
            else:
                total = integrate.over_edge(integrand, geometry, edges[0], *where)
        return complex(total) if self._is_complex(expressions) else float(total.real)

    def plot(self, patches: bool = False, **fixed: float) -> Any:
        """Draw the functions, any measurements and the equations' residuals, and return the axes.

        With more than two variables, the later ones are held at `fixed` values, or else midway.
        With `patches`, their outlines are drawn too.
        """
        return solution_figure(self, fixed, patches)

    def evaluate(
        self, expressions: list[Any], points: Array, normals: Array | None = None
    ) -> Array:
        """Return expressions that the reader gave, at points (variables, count), without checks."""
        formula, constants = self.reader.formula(expressions), self.fields[0].constants
        with numerics():
            rows = evaluate(formula, self.reader, self.derivatives, constants, points, normals)
        if formula.rows == len(expressions):
            return rows
        return rows[::2] + 1j * rows[1::2] if self._is_complex(expressions) else rows[::2]

    def derivatives(self, points: Array, orders: list[Order]) -> dict[Order, Array]:
        """Return the networks' derivatives at points (count, variables), window by window."""
        axis = self.time or 0
        starts = [field.edges[axis][0] for field in self.fields[1:]]
        window = np.searchsorted(starts, points[:, axis], side="right")
        result = {order: np.empty((len(points), self.reader.count)) for order in orders}
        for i in np.unique(window):
            rows = np.flatnonzero(window == i)
            for order, values in self.fields[i].derivatives(points[rows], orders).items():
                result[order][rows] = values
        return result

    def misfit(self, column: Column) -> Array:
        """Return the solution minus a column's measurements."""
        return (
            self.evaluate([self.reader.read(column.expression)], column.points)[0] - column.values
        )

    def is_complex(self, expression: Any) -> bool:
        """Return whether an expression of the user's has complex values."""
        return self._is_complex([self.reader.read(expression)])

    def _is_complex(self, expressions: list[Any]) -> bool:
        return any(e.has(sp.I) and not e.is_real for e in expressions)

    def _expression(self, item: Any) -> Any:
        if isinstance(item, sp.FunctionClass):
            item = self.reader.declared(item)
        return symbolic("The index of a solution", item)

    def _axes(self, expressions: list[Any]) -> set[int]:
        """Return the axes on which expressions depend."""
        terms = terms_in(*expressions)
        found = {a for t in terms for a in self.reader.axes(t.function) if t.place[a] is None}
        return found.union(*map(axes_of, expressions))

    def _boxes(self, inside_only: bool) -> tuple[Array, Array]:
        """Return the corners of the leaves that make up the domain, or of those with a patch."""
        corners = []
        for field in self.fields:
            if isinstance(field, Patchwork):
                tree = field.patches.tree
                leaves = field.patches.leaf if inside_only else tree.leaves
            else:
                tree = Tree.over(
                    np.array([e[[0, -1]] for e in field.edges]), [e[1:-1] for e in field.edges]
                )
                leaves = tree.leaves
            corners.append((tree.low[leaves], tree.high[leaves]))
        low, high = map(np.vstack, zip(*corners, strict=True))
        return low, high

    def _chosen(self) -> list[Any]:
        """Return `shown`, but make the user name a system's functions, so that none are swapped."""
        if not self.selected and len(self.functions) > 1:
            names = [str(function.func) for function in self.functions]
            raise ValueError(
                f"Choose from the system: solution[{names[0]}] or solution[{', '.join(names)}]."
            )
        return self.shown

    def _facts(self) -> list[str]:
        facts = [
            "domain: " + ", ".join(f"{v} from {a:g} to {b:g}" for v, (a, b) in self.domain.items())
        ]
        errors = getattr(self, "standard_errors", {})
        for name, value in self.unknowns.items():
            if name in errors:
                facts.append(f"{name} = {with_error(value, errors[name])}")
            else:
                digits = int(np.clip(1 - np.log10(self.error_estimate + 1e-300), 2, 12))
                facts.append(f"{name} = {value:.{digits}g}")
        facts += [
            f"{name} has a mean standard error of {e:.2g}"
            for name, e in errors.items()
            if name.args
        ]
        facts.append(f"estimated relative L2 error: {self.error_estimate:.1e}")
        if self.data_misfit is not None:
            facts.append(
                f"misfit to the data: {self.data_misfit:.1e} of their size{self._in_error_bars()}"
            )
        if self.measured and self.measured.unused:
            facts.append(
                f"columns of data that were not used: {', '.join(map(repr, self.measured.unused))}"
            )
        if isinstance(self.fields[0], Field):
            network = "-".join(
                map(str, max((field.network.sizes for field in self.fields), key=sum))
            )
        else:
            weights = sum(field.weights.size for field in self.fields)
            network = f"{weights:,} weights on {len(self.patches)} patch(es)"
        return [
            *facts,
            f"network: {network}" + (f", in {len(self.fields)} windows" if self.fields[1:] else ""),
        ]

    def _in_error_bars(self) -> str:
        """Describe the root mean square misfit of the columns that have error bars."""
        columns: list[Any] = (
            [c for c in self.measured.columns if c.sigma is not None] if self.measured else []
        )
        if not columns:
            return ""
        misfits = np.concatenate([abs(self.misfit(column)) / column.sigma for column in columns])
        return f", and {np.sqrt(np.mean(misfits**2)):.2f} error bars (a good fit has about 1)"

    def __repr__(self) -> str:
        title = f"Solution for {', '.join(map(str, self.functions))}"
        return "\n  ".join([title, *[f"showing {e}" for e in self.selected], *self._facts()])

    def _repr_markdown_(self) -> str:
        text = "\n\n".join(f"$${_latex(equation)}$$" for equation in self.equations)
        if self.conditions:
            text += "\n\nwith " + ", ".join(
                f"${_latex(condition)}$" for condition in self.conditions
            )
        return text + "\n\n" + "\n".join(f"    {line}" for line in repr(self).splitlines())


def _latex(stated: Any) -> str:
    """Return an equation or a condition as TeX, in which no name can act as markup."""
    if isinstance(stated, On):
        return (
            r",\ ".join(map(_latex, stated.conditions))
            + r"\text{ on the edge of }"
            + _escaped(stated.shape)
        )
    return _escaped(stated if isinstance(stated, sp.Eq) else sp.Eq(stated, 0, evaluate=False))


def _escaped(expression: Any) -> str:
    return sp.latex(expression).replace("<", r"\lt ").replace(">", r"\gt ").replace("$", r"\$")
