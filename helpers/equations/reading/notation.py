"""What a problem is written with besides SymPy, `on` and `normal`, and the first checks of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import sympy as sp


class normal(sp.Function):
    """The outward normal derivative of an expression, for a condition inside `on`.

    ``normal(x)`` is the normal's own component along x.
    """

    nargs = 1

    def _latex(self, printer: Any) -> str:
        return rf"\frac{{\partial}}{{\partial n}}\left({printer._print(self.args[0])}\right)"


class On(NamedTuple):
    """Conditions, and the shape on whose edge they hold."""

    shape: Any
    conditions: list[Any]


def on(shape: Any, condition: Any) -> On:
    """State a condition that holds where a shape's edge bounds the region.

    Parameters
    ----------
    shape : inequality, equation, or SymPy Polygon, Circle or Ellipse
        Such as ``x**2 + y**2 < 1``, or ``Eq(y, 0) & (x < 0.5)`` for part of a face or a curve.
    condition : sympy.Eq, or a list of them
        In terms of ``u(x, y)`` itself and of `normal`.
    """
    return On(shape, listed("The condition of on", condition))


def listed(name: str, items: Any) -> list[Any]:
    """Return one equation, several, a matrix of them, or a dict as for ``dsolve``, as a list."""
    if isinstance(items, On):
        return [items]
    if isinstance(items, Mapping):
        return [sp.Eq(symbolic(name, a), symbolic(name, b)) for a, b in items.items()]
    if isinstance(items, sp.Eq) and items.lhs.is_Matrix:
        return listed(name, items.lhs.doit().as_explicit() - items.rhs.doit().as_explicit())
    if isinstance(items, list | tuple | set | sp.MatrixBase):
        return [equation for item in items for equation in listed(name, item)]
    return [] if items is None else [symbolic(name, items)]


def without_shapes(sources: list[Any]) -> list[Any]:
    """Return equations and conditions without the shapes on which they hold."""
    return [e for s in sources for e in (s.conditions if isinstance(s, On) else [s])]


def symbolic(name: str, value: Any) -> Any:
    """Return a number or SymPy object as SymPy. Text is refused, since SymPy would evaluate it."""
    if isinstance(value, bool | sp.logic.boolalg.BooleanAtom):
        raise ValueError(
            f"{name} is plain {value}. Write Eq(left, right), and a derivative on a face as "
            "u(x, t).diff(x).subs(x, 1)."
        )
    if not isinstance(value, sp.Expr | sp.Eq | int | float | complex | np.number):
        advice = " Pass a Python function in known=, or use Piecewise." if callable(value) else ""
        raise TypeError(f"{name} must be a number or a SymPy expression, not {value!r}.{advice}")
    value = sp.sympify(value, strict=True)
    if value.has(sp.nan, sp.zoo):
        raise ValueError(f"{name} must be finite, not {value}.")
    return value


def number(name: str, value: Any) -> float:
    """Return a real, finite number."""
    value = symbolic(name, value)
    if value.is_infinite:
        raise ValueError(
            f"{name} must be finite. Cut an infinite domain off where the solution has settled, "
            "and check that a longer one gives the same answer."
        )
    if not (value.is_number and value.is_real):
        raise ValueError(f"{name} must be a real number without units, not {value}.")
    return float(value)


def difference(source: Any) -> Any:
    """Return an equation's left side minus its right. A bare expression is returned as it is."""
    return source.lhs - source.rhs if isinstance(source, sp.Eq) else source
