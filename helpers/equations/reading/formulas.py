"""Where SymPy stops: expressions in plain real symbols, compiled into functions of arrays.

Three kinds of symbol occur: the coordinates, the components of an edge's normal, and the terms.
A term is one derivative of one unknown, and its symbol's name says which.
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy.printing.numpy import SciPyPrinter

from helpers.checks import Array
from helpers.taylor import Order

Place = tuple[float | None, ...]  # a value for each variable that is fixed, None for a free one
BEHIND, AHEAD = 0, 1  # the two sides of a face, along its normal. Elsewhere there is only BEHIND.
# What lambdify would choose, except that sorting the terms would take half of its time.
PRINTING = {
    "fully_qualified_modules": False,
    "inline": True,
    "allow_unknown_functions": True,
    "order": "none",
}


class Term(NamedTuple):
    """One derivative of one unknown at one place. Constants are numbered after the functions."""

    function: int
    order: Order
    place: Place
    side: int = BEHIND

    @property
    def symbol(self) -> Any:
        """The symbol that stands for this term."""
        place = "x".join("" if a is None else struct.pack(">d", a + 0.0).hex() for a in self.place)
        order = "x".join(map(str, self.order))
        return sp.Symbol(f"u_{self.function}_{order}_{place}_{self.side}", real=True)


@lru_cache(maxsize=4096)
def _term(name: str) -> Term:
    _, function, order, place, side = name.split("_")
    values = (struct.unpack(">d", bytes.fromhex(a))[0] if a else None for a in place.split("x"))
    return Term(int(function), tuple(map(int, order.split("x"))), tuple(values), int(side))


def terms_in(*expressions: Any) -> list[Term]:
    """Return the terms whose symbols occur in the expressions."""
    names = {symbol.name for e in expressions for symbol in e.free_symbols}
    return [_term(name) for name in sorted(names) if name.startswith("u_")]


@cache
def coordinate(axis: int, side: int = BEHIND) -> Any:
    """Return the symbol for one variable."""
    return sp.Symbol(f"x_{axis}_{side}", real=True)


@cache
def component(axis: int) -> Any:
    """Return the symbol for one component of the unit normal."""
    return sp.Symbol(f"n_{axis}", real=True)


@lru_cache(maxsize=4096)
def axes_of(expression: Any) -> tuple[int, ...]:
    """Return the axes whose coordinates an expression mentions."""
    names = (symbol.name.split("_") for symbol in expression.free_symbols)
    return tuple(sorted({int(name[1]) for name in names if name[0] == "x"}))


class Sign(sp.Function):
    """The sign, with slope 0. All jumps are written with it, or with `Floor`."""

    @classmethod
    def eval(cls, argument: Any) -> Any:
        return sp.sign(argument) if argument.is_Number else None

    def fdiff(self, argindex: int = 1) -> Any:
        return sp.S.Zero

    def _eval_is_real(self) -> bool:
        return True


class Floor(Sign):
    """The floor, with slope 0."""

    @classmethod
    def eval(cls, argument: Any) -> Any:
        return sp.floor(argument) if argument.is_Number else None


class Where(sp.Function):
    """``Where(test, a, b)``: a where the test is 1, and b where it is 0."""

    @classmethod
    def eval(cls, test: Any, a: Any, b: Any) -> Any:
        return a if a == b or test == 1 else b if test == 0 else None

    def _eval_derivative(self, symbol: Any) -> Any:
        test, a, b = self.args
        return Where(test, a.diff(symbol), b.diff(symbol))


class Known(sp.Function):
    """``Known(index, *orders, *arguments)``: a derivative of one of the user's own functions."""

    def fdiff(self, argindex: int = 1) -> Any:
        raised = list(self.args)
        raised[argindex - 1 - len(raised) // 2] += 1
        return Known(*raised)


class Points(NamedTuple):
    """Where a formula is evaluated. Each array has the variables along its first axis."""

    behind: Array
    ahead: Array | None = None
    normal: Array | None = None


Slopes = list[tuple[int, int, Any]]  # a row, a term's index, and the row's derivative by that term


@dataclass(frozen=True)
class Formula:
    """Real residuals, `rows` of them at each point, as functions of the `terms`' values.

    `nonlinear` holds the pairs of unknowns by which a second derivative does not vanish.
    `emphasis` is how much each row counts, once its units are divided out.
    """

    terms: list[Term]
    rows: int
    residuals: Callable[[Points, Sequence[Array]], Array]
    slopes: Callable[[Points, Sequence[Array]], Slopes]
    nonlinear: frozenset[tuple[int, int]] = frozenset()
    emphasis: tuple[float, ...] = (1.0,)

    def is_linear(self, count: float = np.inf) -> bool:
        """Return whether the formula is linear in the first `count` unknowns."""
        return all(max(pair) >= count for pair in self.nonlinear)


def linear_formula(rows: list[dict[Term, float]]) -> Formula:
    """Return the formula whose rows are sums of terms with these coefficients."""
    terms = list(dict.fromkeys(term for row in rows for term in row))
    slopes = [(i, terms.index(term), a) for i, row in enumerate(rows) for term, a in row.items()]

    def residuals(points: Points, values: Sequence[Array]) -> Array:
        result = np.zeros((len(rows), *values[0].shape))
        for row, term, coefficient in slopes:
            result[row] += coefficient * values[term]
        return result

    return Formula(terms, len(rows), residuals, lambda *_: slopes)


@lru_cache(maxsize=256)
def compiled(expressions: tuple[Any, ...], known: tuple[Any, ...], is_complex: bool) -> Formula:
    """Compile expressions and their derivatives. A complex one gives two rows, real part first."""
    terms, parts = terms_in(*expressions), 1 + is_complex
    derivatives = {
        (i, k): expression.diff(term.symbol)
        for i, expression in enumerate(expressions)
        for k, term in enumerate(terms)
        if term.symbol in expression.free_symbols
    }
    evaluate = numeric(expressions, terms, known)
    evaluate_slopes = numeric(list(derivatives.values()), terms, known)

    def residuals(points: Points, values: Sequence[Array]) -> Array:
        result = np.empty((len(expressions), parts, *points.behind.shape[1:]))
        for rows, value in zip(result, evaluate(points, values), strict=True):
            for row, part in enumerate(_real_parts(value, is_complex)):
                rows[row] = part
        return result.reshape(len(expressions) * parts, *result.shape[2:])

    def slopes(points: Points, values: Sequence[Array]) -> Slopes:
        found = zip(derivatives, evaluate_slopes(points, values), strict=True)
        return [
            (i * parts + row, k, part)
            for (i, k), slope in found
            for row, part in enumerate(_real_parts(slope, is_complex))
        ]

    nonlinear = {
        (terms[k].function, other.function)
        for (_, k), slope in derivatives.items()
        for other in terms_in(slope)
    }
    switches = [switch for expression in expressions for switch in expression.atoms(Sign)]
    nonlinear |= {(term.function, term.function) for term in terms_in(*switches)}
    return Formula(terms, parts * len(expressions), residuals, slopes, frozenset(nonlinear))


def numeric(
    expressions: Sequence[Any], terms: list[Term], known: tuple[Any, ...]
) -> Callable[[Points, Sequence[Array]], list[Any]]:
    """Return what evaluates the expressions, each to a number or an array."""
    if all(expression.is_Number for expression in expressions):
        numbers = [float(expression) for expression in expressions]
        return lambda *_: numbers
    symbols = set().union(*(expression.free_symbols for expression in expressions))
    names = sorted(symbol.name for symbol in symbols if not symbol.name.startswith("u_"))
    sources = [_source(name) for name in names]
    arguments = [*(sp.Symbol(name, real=True) for name in names), *(t.symbol for t in terms)]
    ours = {
        "Sign": np.sign,
        "Floor": np.floor,
        "Where": np.where,
        "Known": lambda i, *rest: known[i](*rest),
    }
    modules, printer = [ours, "scipy", "numpy"], SciPyPrinter(PRINTING)
    function = sp.lambdify(
        arguments, list(expressions), modules, printer, use_imps=False, docstring_limit=0
    )

    def evaluate(points: Points, values: Sequence[Array]) -> list[Any]:
        everything: Any = points
        try:
            return function(*(everything[kind][axis] for kind, axis in sources), *values)
        except NameError as error:
            raise ValueError(f"NumPy and SciPy cannot evaluate {error.name}.") from None

    return evaluate


@lru_cache(maxsize=1024)
def of_points(expression: Any, known: tuple[Any, ...] = ()) -> Callable[[Array], Array]:
    """Return an expression in the coordinates alone as a function of points (variables, ...)."""
    evaluate = numeric([expression], [], known)
    return lambda points: evaluate(Points(points), [])[0] + np.zeros(points.shape[1:])


def finite(values: Array) -> Array:
    """Return the values, with 0 in place of those that are not finite."""
    return np.where(np.isfinite(values), values, 0)


def _source(name: str) -> tuple[int, int]:
    """Return where in `Points` a coordinate or a component of the normal is found."""
    kind, axis, *side = name.split("_")
    return (int(side[0]) if kind == "x" else 2), int(axis)


def _real_parts(value: Any, is_complex: bool) -> tuple[Any, ...]:
    if is_complex:
        return np.real(value), np.imag(value)
    if np.iscomplexobj(value):  # some of SciPy's functions always return complex numbers
        return (np.where(np.imag(value) == 0, np.real(value), np.nan),)
    return (value,)
