"""The front door: from what the user wrote to expressions in coordinates and terms.

Every symbol becomes real, and derivatives are taken here, branch by branch. What a jump adds to a
derivative is the business of ``switches``.
"""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from helpers.checks import Array
from helpers.equations.reading.formulas import (
    Floor,
    Formula,
    Known,
    Sign,
    Term,
    Where,
    compiled,
    component,
    coordinate,
    terms_in,
)
from helpers.equations.reading.known import KnownFunction
from helpers.equations.reading.notation import difference, normal, number, symbolic

MAX_VARIABLES = 10
MAX_ORDER = 4
EDGE = 1e-9  # the share of an interval by which a point may miss it, for the user's rounding

JUMPS = {
    sp.sign: Sign,
    sp.Abs: lambda a: a * Sign(a),
    sp.Heaviside: lambda a, at_0: (1 + Sign(a)) / 2 + (at_0 - sp.S.Half) * (1 - Sign(a) ** 2),
    sp.floor: Floor,
    sp.ceiling: lambda a: -Floor(-a),
    sp.frac: lambda a: a - Floor(a),
    sp.Mod: lambda a, b: a - b * Floor(a / b),
    sp.Max: lambda *all_: reduce(lambda a, b: Where(_is_positive(a - b), a, b), all_),
    sp.Min: lambda *all_: reduce(lambda a, b: Where(_is_positive(b - a), a, b), all_),
}
OF_REAL_NUMBERS = {sp.re: lambda a: a, sp.im: lambda a: sp.S.Zero, sp.conjugate: lambda a: a}
UNSUPPORTED = {
    sp.Integral: "Integrals are not supported. For one from the start to t, add a function w "
    "with w' = the integrand and w(start) = 0. For one over the whole interval, also make it an "
    "unknown constant that equals w(end).",
    sp.DiracDelta: "It holds a DiracDelta. For a coefficient k that jumps, leave the flux "
    "unevaluated, as in Derivative(k * u(x).diff(x), x). For a source at x = a, write "
    "Derivative(Heaviside(x - a), x).",
    sp.Order: "Drop a series' remainder with .removeO().",
    sp.KroneckerDelta: "Write a KroneckerDelta with Piecewise.",
    sp.MatrixSymbol: "Give a MatrixSymbol's entries as numbers.",
    sp.Sum: "Write the Sum out with .doit().",
}


class Reader:
    """Knows a problem's variables, functions and unknowns, and translates expressions in them.

    A complex function is two real ones, its `parts`. The `unknowns` are numbered after all those.
    """

    known: dict[Any, KnownFunction] = {}
    parts = 1
    not_space: frozenset[int] = frozenset()

    def __init__(
        self, domain: Any, stated: list[Any], equations: list[Any], unknowns: Any, known: Any
    ) -> None:
        if not isinstance(domain, Mapping) or not 1 <= len(domain) <= MAX_VARIABLES:
            raise ValueError(f"domain must map 1 to {MAX_VARIABLES} symbols to (low, high).")
        self.variables, self.unknowns = tuple(domain), tuple(unknowns)
        self._check_names()
        self.box = np.array([_bounds(*item) for item in domain.items()])
        self.parts = 2 if any(expression.has(sp.I) for expression in stated) else 1
        everywhere = set().union(*(expression.atoms(AppliedUndef) for expression in stated))
        self.known = dict(self._known(key, given, everywhere) for key, given in known.items())
        others = {*self.known, *(unknown.func for unknown in self.unknowns)}
        calls = sorted(set().union(*(e.atoms(AppliedUndef) for e in equations)), key=str)
        whole = {c.func: c for c in calls if self._takes_all(c) and c.func not in others}
        if not whole:
            raise ValueError(f"The equation has no unknown function of exactly {self.variables}.")
        self.functions = list(whole.values())
        self.trial: dict[int, Any] = {}
        self.not_space = self._time_and_parameters(equations)

    @property
    def count(self) -> int:
        """The number of real functions."""
        return self.parts * len(self.functions)

    @property
    def callables(self) -> tuple[KnownFunction, ...]:
        """The known functions, in the order in which expressions number them."""
        return tuple(self.known.values())

    def axes(self, function: int) -> tuple[int, ...]:
        """Return the axes on which a function or an unknown depends."""
        if function < self.count:
            return tuple(range(len(self.variables)))
        return tuple(sorted(map(self.variables.index, self.unknowns[function - self.count].args)))

    def set_trial(self, trial: Any) -> None:
        """Take the forms in which, from now on, some function stands for the network."""
        for index, form in self.by_function("trial", trial).items():
            networks = [c for c in form.atoms(AppliedUndef) if c.func not in self.known]
            if len(networks) != 1 or not self._takes_all(networks[0]):
                raise ValueError(f"trial must hold one function of {self.variables}: {form}.")
            self.trial[index] = form.xreplace({networks[0]: self.functions[index]})

    def by_function(self, name: str, forms: Any) -> dict[int, Any]:
        """Return expressions by function number, from a dict or a lone expression."""
        if not isinstance(forms, Mapping):
            if len(self.functions) > 1:
                raise ValueError(
                    f"For a system, {name} must be a dict from function to expression."
                )
            forms = {self.functions[0]: forms}
        return {self.index(key): symbolic(name, form) for key, form in forms.items()}

    def index(self, function: Any) -> int:
        """Return the number of a function, given as ``u`` or ``u(x, t)``."""
        for i, call in enumerate(self.functions):
            if function in (call, call.func):
                return i
        raise ValueError(
            f"{function} is not one of the unknown functions, {self.functions}. Write its "
            "formula, or list it in known or unknowns."
        )

    def inside(self, points: Array, name: str, box: Array | None = None) -> Array:
        """Return points (variables, ...) clipped to the box, unless one lies clearly outside."""
        box = self.box if box is None else box
        for variable, values, (low, high) in zip(self.variables, points, box, strict=True):
            outside = abs(values - (low + high) / 2) > (high - low) * (0.5 + EDGE)
            if outside.any():
                raise ValueError(
                    f"{name} has {variable} = {values[outside][0]:.10g}, outside the domain, in "
                    f"which {variable} runs from {low:g} to {high:g}."
                )
        return points.T.clip(*box.T).T

    def read(self, source: Any, with_trial: bool = True) -> Any:
        """Return an expression, or an equation's left side minus its right, in our symbols."""
        expression = difference(source)
        for kind, advice in UNSUPPORTED.items():
            if expression.has(kind):
                raise ValueError(f"Cannot take {source}. {advice}")
        if loose := {s for s in expression.free_symbols if s.is_Dummy and not s.is_real} - {
            *self.variables,
            *self.unknowns,
        }:
            raise ValueError(f"{loose.pop()} has no value in {source}.")
        return self._convert(expression, with_trial)

    def formula(self, expressions: list[Any]) -> Formula:
        """Compile expressions that `read` returned."""
        is_complex = self.parts == 2 or any(e.has(sp.I) for e in expressions)
        return compiled(tuple(expressions), self.callables, is_complex)

    def derivative(self, expression: Any, axis: int) -> Any:
        """Return the derivative along an axis, by the chain rule through every term."""
        total = expression.diff(coordinate(axis))
        for term in terms_in(expression):
            if term.place[axis] is None and axis in self.axes(term.function):
                if sum(term.order) == MAX_ORDER:
                    raise ValueError(
                        f"A derivative is of order {MAX_ORDER + 1} or more. The limit is "
                        f"{MAX_ORDER}: give a lower derivative a function of its own."
                    )
                order = _with(term.order, axis, term.order[axis] + 1)
                total += expression.diff(term.symbol) * term._replace(order=order).symbol
        return total

    def _convert(self, node: Any, trial: bool) -> Any:
        if node.is_Atom:
            return self._atom(node)
        if isinstance(node, AppliedUndef):
            return self._call(node, trial)
        if isinstance(node, sp.Derivative):
            return self._differentiated(node, trial)
        if isinstance(node, sp.Subs):
            return self._substituted(node, trial)
        if isinstance(node, sp.Piecewise):
            result = sp.nan
            for value, test in reversed(node.args):
                result = Where(self._indicator(test, trial), self._convert(value, trial), result)
            return result
        if isinstance(node, sp.SingularityFunction):
            return self.read(node.rewrite(sp.Heaviside), trial)
        arguments = [self._convert(argument, trial) for argument in node.args]
        if isinstance(node, normal):
            axes = {*range(len(self.variables))} - self.not_space
            length = sp.sqrt(sum(component(a) ** 2 for a in axes)) if self.not_space else 1
            return sum(component(a) * self.derivative(arguments[0], a) for a in axes) / length
        if node.func in OF_REAL_NUMBERS and self.parts == 1 and not node.has(sp.I):
            return OF_REAL_NUMBERS[node.func](*arguments)
        if isinstance(node, sp.core.relational.Relational):  # SymPy would try to decide it, slowly
            return node.func(*arguments, evaluate=False)
        result = node.func(*arguments)
        # SymPy may write new jumps as it simplifies: the root of x**2 is Abs(x).
        return result.replace(self._is_jump, self._plain_jump) if result.has(*JUMPS) else result

    def _indicator(self, test: Any, trial: bool) -> Any:
        """Return what is 1 where a test of Piecewise holds, and 0 elsewhere."""
        if isinstance(test, sp.core.relational.Relational):
            level = self._convert(test.lhs, trial) - self._convert(test.rhs, trial)
            above, below = _is_positive(level), _is_positive(-level)
            outcomes = {">": above, "<": below, ">=": 1 - below, "<=": 1 - above}
            return (outcomes | {"!=": above + below, "==": 1 - above - below})[test.rel_op]
        if not isinstance(test, sp.And | sp.Or):
            if test in (sp.true, sp.false):
                return sp.Integer(bool(test))
            if not isinstance(test, sp.Not | sp.Xor | sp.ITE) or test.to_nnf() == test:
                raise ValueError(f"Write the test {test} as inequalities, joined by &, | and ~.")
            return self._indicator(test.to_nnf(), trial)
        parts = [self._indicator(part, trial) for part in test.args]
        return sp.Mul(*parts) if isinstance(test, sp.And) else 1 - sp.Mul(*(1 - p for p in parts))

    def _is_jump(self, node: Any) -> bool:
        return node.func in JUMPS and not node.has(sp.I)

    def _plain_jump(self, node: Any) -> Any:
        rewrite: Any = JUMPS[node.func]
        return rewrite(*node.args)

    def _atom(self, atom: Any) -> Any:
        if atom in self.variables:
            return coordinate(self.variables.index(atom))
        if atom in self.unknowns:
            return self._term(self.count + self.unknowns.index(atom))
        if atom.is_Dummy or not isinstance(atom, sp.Expr) or (atom.is_number and atom.is_finite):
            return atom
        if atom.is_Symbol:
            raise ValueError(
                f"{atom} has no value. Substitute a number, or list it in domain or unknowns."
            )
        raise ValueError(f"Write plain, finite numbers in one system of units, and not {atom}.")

    def _term(self, function: int) -> Any:
        dimensions = len(self.variables)
        return Term(function, (0,) * dimensions, (None,) * dimensions).symbol

    def _call(self, call: Any, trial: bool) -> Any:
        """Translate ``u(x, 0)`` and the like."""
        if call.func in self.known:
            arguments = [self._convert(argument, trial) for argument in call.args]
            return Known(list(self.known).index(call.func), *[0] * len(arguments), *arguments)
        declared = self.declared(call.func)
        if len(call.args) != len(declared.args):
            raise ValueError(f"{call} must have the arguments of {declared}.")
        if declared in self.unknowns:
            result = self._term(self.count + self.unknowns.index(declared))
        elif trial and self.index(declared) in self.trial:
            result = self.read(self.trial[self.index(declared)], with_trial=False)
        else:
            first = self.parts * self.index(declared)
            result = sum(sp.I**part * self._term(first + part) for part in range(self.parts))
        for variable, given in zip(declared.args, call.args, strict=True):
            if given != variable:
                result = self._fixed(result, variable, given, call)
        return result

    def declared(self, function: Any) -> Any:
        """Return a function or an unknown with its own arguments: ``u(x, t)`` for ``u``."""
        found = [unknown for unknown in self.unknowns if unknown.func == function]
        return found[0] if found else self.functions[self.index(function)]

    def _fixed(self, expression: Any, variable: Any, value: Any, source: Any) -> Any:
        """Return an expression with one variable held at a number."""
        axis, point = self.variables.index(variable), self.box[:, :1].copy()
        if sp.sympify(value).free_symbols:
            raise ValueError(
                f"In {source}, the argument in place of {variable} must be a number. Delays and "
                "reflections are not supported."
            )
        point[axis] = number(f"In {source}, the argument in place of {variable}", value)
        at = float(self.inside(point, str(source))[axis, 0])
        changes = {coordinate(axis): sp.sympify(value)}
        for term in terms_in(expression):
            if term.place[axis] is None and axis in self.axes(term.function):
                changes[term.symbol] = term._replace(place=_with(term.place, axis, at)).symbol
        return expression.xreplace(changes)

    def _differentiated(self, node: Any, trial: bool) -> Any:
        # By the chain rule, SymPy may differentiate a known function by u(x) itself.
        others = {variable for variable, _ in node.variable_count} - {*self.variables}
        held = {other: sp.Dummy(real=True) for other in others}
        result = self._convert(node.expr.xreplace(held), trial)
        for variable, count in node.variable_count:
            if not (count.is_Integer and count >= 0):
                raise ValueError(f"Fractional orders are not supported: {node}.")
            for _ in range(count):
                if variable in held:
                    result = result.diff(held[variable])
                else:
                    result = self.derivative(result, self.variables.index(variable))
        return result.xreplace({dummy: self._convert(v, trial) for v, dummy in held.items()})

    def _substituted(self, node: Any, trial: bool) -> Any:
        """Translate a ``Subs``, whose variables SymPy may have renamed."""
        names = {
            given: variable
            for call in node.expr.atoms(AppliedUndef)
            if call.func not in self.known
            for given, variable in zip(call.args, self.declared(call.func).args, strict=False)
            if given in node.variables
        }
        result = self._convert(node.expr.xreplace(names), trial)
        for variable, value in zip(node.variables, node.point, strict=True):
            variable = names.get(variable, variable)
            if variable not in self.variables:
                result = result.xreplace({variable: self._convert(value, trial)})
            elif value != variable:
                result = self._fixed(result, variable, value, node)
        return result

    def _time_and_parameters(self, equations: list[Any]) -> frozenset[int]:
        """Return the axes along which `normal` has no component, even where an edge moves."""
        derivatives = set().union(*(equation.atoms(sp.Derivative) for equation in equations))
        varied = {variable for node in derivatives for variable, _ in node.variable_count}
        return frozenset(
            i for i, v in enumerate(self.variables) if str(v) == "t" or v not in varied
        )

    def _takes_all(self, call: Any) -> bool:
        return len(call.args) == len(self.variables) and {*call.args} == {*self.variables}

    def _check_names(self) -> None:
        constants = [u for u in self.unknowns if not isinstance(u, AppliedUndef)]
        symbols = [*self.variables, *constants]
        distinct = len({*map(str, symbols)}) == len(symbols)
        if not distinct or not all(isinstance(symbol, sp.Symbol) for symbol in symbols):
            raise ValueError(
                f"The keys of domain and unknowns must be distinct symbols: {symbols}."
            )
        for unknown in self.unknowns:
            if not {*unknown.args} <= {*self.variables}:
                raise ValueError(f"The unknown {unknown} may depend only on {self.variables}.")

    def _known(self, key: Any, function: Any, calls: set[Any]) -> tuple[Any, KnownFunction]:
        name = key.func if isinstance(key, AppliedUndef) else key
        uses = [call.args for call in calls if call.func == name]
        if not callable(function) or isinstance(function, sp.Basic):
            raise TypeError(f"known must map {name} to a function of arrays, not {function!r}.")
        if len({*map(len, uses)}) != 1:
            raise ValueError(f"known lists {name}, which must appear, always with equal arguments.")
        ranges = {v: tuple(bounds) for v, bounds in zip(self.variables, self.box, strict=True)}
        given = [{a for a in column if not a.is_number} for column in zip(*uses, strict=True)]
        bounds = tuple(ranges.get(a.pop()) if len(a) == 1 else None for a in given)
        return name, KnownFunction(str(name), function, bounds)


def _is_positive(level: Any) -> Any:
    """Return what is 1 where a level is above 0, and 0 elsewhere."""
    sign = -Sign(-level) if level.could_extract_minus_sign() else Sign(level)
    return sign * (sign + 1) / 2


def _with(values: tuple[Any, ...], axis: int, value: Any) -> tuple[Any, ...]:
    return (*values[:axis], value, *values[axis + 1 :])


def _bounds(variable: Any, bounds: Any) -> tuple[float, float]:
    if not isinstance(bounds, tuple | list | np.ndarray | sp.Tuple) or len(bounds) != 2:
        raise ValueError(f"domain must give {variable} as (low, high), not {bounds!r}.")
    low, high = (number(f"A bound of {variable} in domain", bound) for bound in bounds)
    if not low < high:
        raise ValueError(f"The bounds of {variable} in domain are reversed or equal: {bounds}.")
    contradicted = {
        "an integer": variable.is_integer,
        "positive": variable.is_nonnegative and low < 0,
        "negative": variable.is_nonpositive and high > 0,
        "not real": variable.is_real is False,
    }
    for assumption, is_contradicted in contradicted.items():
        if is_contradicted:
            raise ValueError(
                f"{variable} is declared {assumption}, but runs from {low:g} to {high:g}. SymPy "
                "simplifies by such an assumption, so remove it."
            )
    return low, high
