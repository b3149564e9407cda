"""What `solve` returns: functions that evaluate, differentiate, plot and describe themselves."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import sympy as sp

from helpers.checks import Array, check_array
from helpers.equations.field import Field
from helpers.equations.read import Reader, Slot, symbolic
from helpers.network import BLOCK
from helpers.runtime import numerics


@dataclass(frozen=True)
class Solution:
    """The solution of an equation. Call it with arrays by name: ``solution(x=xs, t=ts)``.

    Index it by any expression in the unknown functions to evaluate that instead: ``solution[v]``
    for one function of a system, or ``solution[u(x, t).diff(x)]`` for a derivative.

    Attributes
    ----------
    error_estimate : float
        The estimated relative L2 error: the largest among the functions and the constants.
    data_misfit : float or None
        The relative distance from the measurements, which `error_estimate` does not include.
    fields : list
        One network for each window of time.
    """

    reader: Reader
    equations: list[Any]
    conditions: list[Any]
    fields: list[Field]
    time: int | None
    error_estimate: float
    data_misfit: float | None = None
    selected: tuple[Any, ...] = ()

    @property
    def functions(self) -> list[Any]:
        """The unknown functions."""
        return self.reader.functions

    @property
    def unknowns(self) -> dict[Any, float]:
        """The value found for each unknown constant."""
        return dict(zip(self.reader.unknowns, self.fields[0].constants.tolist(), strict=True))

    @property
    def domain(self) -> dict[Any, tuple[float, float]]:
        """Each variable's bounds. A solve that failed may have stopped short in time."""
        ends = zip(self.reader.variables, self.fields[0].edges, self.fields[-1].edges, strict=True)
        return {variable: (float(first[0]), float(last[-1])) for variable, first, last in ends}

    @property
    def residual(self) -> Self:
        """The equations' left sides minus their right, to evaluate or plot as the solution is."""
        return replace(self, selected=tuple(self.equations))

    def __getitem__(self, index: Any) -> Self:
        selected = []
        for item in index if isinstance(index, tuple) else [index]:
            if isinstance(item, sp.FunctionClass):
                item = self.functions[self.reader.index(item)]
            selected.append(symbolic("The index of a solution", item))
            if not self.reader.read(selected[-1]).has(Slot):
                raise ValueError(f"Index a solution by {self.functions} or the like, not {item}.")
        return replace(self, selected=tuple(selected))

    def diff(self, *variables: Any) -> Self:
        """Return a derivative, with SymPy's arguments: ``solution.diff(x, 2)(x=xs, t=ts)``."""
        if stray := [v for v in variables if isinstance(v, sp.Symbol) and v not in self.domain]:
            raise ValueError(f"{stray[0]} is not one of the variables, {list(self.domain)}.")
        return self[tuple(expression.diff(*variables) for expression in self._chosen())]

    def _chosen(self) -> list[Any]:
        """Return `shown`, but make the user name a system's functions, so that none are swapped."""
        if not self.selected and len(self.functions) > 1:
            names = [str(function.func) for function in self.functions]
            raise ValueError(
                f"Choose from the system: solution[{names[0]}] or solution[{', '.join(names)}]."
            )
        return self.shown

    @property
    def shown(self) -> list[Any]:
        """The expressions that a call evaluates."""
        return [
            e.lhs - e.rhs if isinstance(e, sp.Eq) else e for e in self.selected or self.functions
        ]

    def __call__(self, /, *unnamed: Any, **coordinates: Any) -> Array:
        """Evaluate at coordinates that broadcast. Several expressions add an axis in front."""
        names = [*map(str, self.reader.variables)]
        if unnamed or {*coordinates} != {*names}:
            raise ValueError(f"The solution needs {names} by name, and got {[*coordinates]}.")
        arrays = np.broadcast_arrays(*(check_array(name, coordinates[name]) for name in names))
        expressions = [self.reader.read(expression) for expression in self._chosen()]
        compiled, axis = self.reader.residual(expressions), self.time or 0
        starts = [field.edges[axis][0] for field in self.fields[1:]]
        result = np.empty((len(expressions), arrays[0].size))
        for start in range(0, arrays[0].size, BLOCK):
            points = np.column_stack([array.flat[start : start + BLOCK] for array in arrays])
            self.reader.inside(points, "A point", np.array(list(self.domain.values())))
            window = np.searchsorted(starts, points[:, axis], side="right")
            for i in np.unique(window):
                field, rows = self.fields[i], np.flatnonzero(window == i)
                with numerics():
                    values = compiled.values(field, points[rows])
                result[:, start + rows] = compiled.misfit(field, points[rows], values).T
        result = result.reshape(-1, *arrays[0].shape)
        return result[0] if len(result) == 1 else result

    def plot(self, **fixed: float) -> Any:
        """Draw the functions and the residuals of the equations, and return the axes.

        With more than two variables, the later ones are held at `fixed` values, or else midway.
        """
        from helpers.equations.solution_plot import solution_figure

        return solution_figure(self, fixed)

    def _facts(self) -> list[str]:
        hidden = max((field.network.sizes for field in self.fields), key=sum)
        windows = f" at most, on each of {len(self.fields)} windows" if self.fields[1:] else ""
        return [
            "domain: " + ", ".join(f"{v} from {a:g} to {b:g}" for v, (a, b) in self.domain.items()),
            *(f"{name} = {value:.10g}" for name, value in self.unknowns.items()),
            f"estimated relative L2 error: {self.error_estimate:.1e}",
            *([] if self.data_misfit is None else [f"misfit to the data: {self.data_misfit:.1e}"]),
            f"network: {'-'.join(map(str, hidden))}{windows}",
        ]

    def __repr__(self) -> str:
        return "\n  ".join(
            [
                f"Solution for {', '.join(map(str, self.functions))}",
                *[f"showing {e}" for e in self.selected],
                *self._facts(),
            ]
        )

    def _repr_markdown_(self) -> str:
        stated = [
            e if isinstance(e, sp.Eq) else sp.Eq(e, 0) for e in self.equations + self.conditions
        ]
        lines = [
            sp.latex(e).replace("<", r"\lt ").replace(">", r"\gt ").replace("$", r"\$")
            for e in stated
        ]
        count = len(self.equations)
        text = "\n\n".join(f"$${line}$$" for line in lines[:count])
        text += (
            "\n\nwith " + ", ".join(f"${line}$" for line in lines[count:]) if lines[count:] else ""
        )
        return text + "\n\n" + "\n".join(f"    {line}" for line in repr(self).splitlines())
