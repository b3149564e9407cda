"""The front door: from a problem in SymPy to residuals that see arrays only."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from helpers.checks import Array
from helpers.equations.residuals import Residual, Term

MAX_VARIABLES = 4
MAX_ORDER = 4


class Slot(sp.Function):
    """``Slot(function, *orders, *arguments)``: one derivative of one unknown function.

    It stands in for each of the ways in which SymPy can write such a derivative. An argument is
    the variable itself, or the number that it is fixed at.
    """

    _diff_wrt = True

    @property
    def function(self) -> int:
        """The number of the function."""
        return int(self.args[0])

    @property
    def order(self) -> tuple[int, ...]:
        """The count of derivatives by each variable."""
        return tuple(map(int, self.args[1 : len(self.args) // 2 + 1]))

    @property
    def arguments(self) -> tuple[Any, ...]:
        """The variables, or their fixed values."""
        return self.args[len(self.args) // 2 + 1 :]

    @property
    def term(self) -> Term:
        """The same derivative, without SymPy."""
        return Term(tuple(None if a.is_Symbol else float(a) for a in self.arguments), self.order)


def symbolic(name: str, value: Any) -> Any:
    """Return a number or SymPy object as SymPy. Text is refused, since SymPy would evaluate it."""
    if isinstance(value, bool | sp.logic.boolalg.BooleanAtom):
        raise ValueError(
            f"{name} is plain {value}. Write Eq(left, right), and a derivative on a face as "
            "u(x, t).diff(x).subs(x, 1)."
        )
    if not isinstance(value, sp.Expr | sp.Eq | int | float | np.number):
        raise TypeError(f"{name} must be a number or a SymPy expression, not {value!r}.")
    value = sp.sympify(value, strict=True)
    if value.has(sp.I, sp.nan, sp.zoo, sp.oo, -sp.oo):
        raise ValueError(f"{name} must be real and finite, not {value}.")
    return value


def number(name: str, value: Any) -> float:
    """Return a real, finite number."""
    value = symbolic(name, value)
    if not (value.is_number and value.is_real):
        raise ValueError(f"{name} must be a real number, not {value}.")
    return float(value)


class Reader:
    """Knows a problem's variables, functions and constants, and translates expressions in them."""

    def __init__(self, domain: Any, equations: list[Any], unknowns: list[Any], trial: Any) -> None:
        if not isinstance(domain, Mapping) or not 1 <= len(domain) <= MAX_VARIABLES:
            raise ValueError(f"domain must map 1 to {MAX_VARIABLES} symbols to (low, high).")
        self.variables, self.unknowns = tuple(domain), tuple(unknowns)
        symbols = [*self.variables, *self.unknowns]
        if not all(isinstance(s, sp.Symbol) for s in symbols) or len({*map(str, symbols)}) < len(
            symbols
        ):
            raise ValueError(
                f"The keys of domain and unknowns must be distinct symbols: {symbols}."
            )
        self.box = np.array([_bounds(*item) for item in domain.items()])
        calls = sorted(set().union(*(e.atoms(AppliedUndef) for e in equations)), key=str)
        whole = {c.func: c for c in calls if len(c.args) == len(domain) and {*c.args} == {*domain}}
        if not whole:
            raise ValueError(f"The equation has no unknown function of exactly {self.variables}.")
        self.functions = list(whole.values())
        self.trial: dict[int, Any] = {}
        if trial is not None:
            for index, form in self.by_function("trial", trial).items():
                # Whichever function the trial holds stands for the network.
                if len(networks := form.atoms(AppliedUndef)) != 1 or {
                    *next(iter(networks)).args
                } != {*domain}:
                    raise ValueError(f"trial must hold one function of {self.variables}: {form}.")
                self.trial[index] = form.xreplace({networks.pop(): self.functions[index]})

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
        for i, known in enumerate(self.functions):
            if function in (known, known.func):
                return i
        raise ValueError(f"{function} is not one of the unknown functions, {self.functions}.")

    def inside(self, points: Array, name: str, box: Array | None = None) -> Array:
        """Return the points, unless one lies outside the domain by more than rounding."""
        box = self.box if box is None else box
        for variable, values, (low, high) in zip(self.variables, points.T, box, strict=True):
            outside = abs(values - (low + high) / 2) > (high - low) * (0.5 + 1e-9)
            if outside.any():
                raise ValueError(
                    f"{name} has {variable} = {values[outside][0]:.10g}, outside the domain, in "
                    f"which {variable} runs from {low:g} to {high:g}."
                )
        return points

    def read(self, source: Any, with_trial: bool = True) -> Any:
        """Return an expression, or an equation's left side minus its right, in terms of slots."""
        expression = source.lhs - source.rhs if isinstance(source, sp.Eq) else source
        if expression.has(sp.Integral):
            raise ValueError(f"Integrals are not supported: {source}.")
        expression = expression.doit() if expression.has(sp.Derivative, sp.Subs) else expression
        leaves, walk = {}, sp.preorder_traversal(expression)
        for node in walk:
            if slot := self._slot(node):
                leaves[node] = self._checked(slot, node, with_trial)
                walk.skip()
        result = expression.xreplace(leaves)
        if loose := result.free_symbols - {*self.variables, *self.unknowns}:
            raise ValueError(
                f"{', '.join(sorted(map(str, loose)))} has no value in {source}. Substitute a "
                "number, or list it in domain or unknowns."
            )
        return result

    def _slot(self, node: Any) -> Any:
        """Return the slot that a node stands for, or None."""
        if isinstance(node, AppliedUndef):
            i = self.index(node.func)
            if len(node.args) != len(self.variables):
                raise ValueError(f"{node} must have the arguments of {self.functions[i]}.")
            given = dict(zip(self.functions[i].args, node.args, strict=True))
            return Slot(i, *[0] * len(given), *(given[v] for v in self.variables))
        if not isinstance(node, sp.Subs | sp.Derivative) or not (inner := self._slot(node.expr)):
            return None
        if isinstance(node, sp.Subs):
            return inner.xreplace(dict(zip(node.variables, node.point, strict=True)))
        order = [
            n + node.variables.count(a) for n, a in zip(inner.order, inner.arguments, strict=True)
        ]
        return Slot(inner.function, *order, *inner.arguments)

    def _checked(self, slot: Slot, node: Any, with_trial: bool) -> Any:
        """Check a slot's place and order, and put the trial function in its stead."""
        if sum(slot.order) > MAX_ORDER:
            raise ValueError(f"{node} is of order {sum(slot.order)}. The limit is {MAX_ORDER}.")
        point = [
            low if a == v else number(f"In {node}, the argument in place of {v}", a)
            for v, a, low in zip(self.variables, slot.arguments, self.box[:, 0], strict=True)
        ]
        self.inside(np.array([point]), str(node))
        if not with_trial or slot.function not in self.trial:
            return slot
        form = self.trial[slot.function].diff(*zip(self.variables, slot.order, strict=True))
        fixed = dict(zip(self.variables, slot.arguments, strict=True))
        return self.read(form, with_trial=False).xreplace(fixed)

    def residual(self, expressions: list[Any]) -> Residual:
        """Compile expressions that `read` returned, with their linearisation."""
        return _compile(tuple(expressions), self.variables, self.unknowns, len(self.functions))


def _bounds(variable: Any, bounds: Any) -> tuple[float, float]:
    if not isinstance(bounds, tuple | list | np.ndarray | sp.Tuple) or len(bounds) != 2:
        raise ValueError(f"domain must give {variable} as (low, high), not {bounds!r}.")
    low, high = (number(f"A bound of {variable} in domain", bound) for bound in bounds)
    if not low < high:
        raise ValueError(f"The bounds of {variable} in domain are reversed or equal: {bounds}.")
    return low, high


@lru_cache(maxsize=64)
def _compile(expressions: Any, variables: Any, unknowns: Any, functions: int) -> Residual:
    slots = sorted(set().union(*(e.atoms(Slot) for e in expressions)), key=sp.default_sort_key)
    terms = list(dict.fromkeys(slot.term for slot in slots))
    columns = [(terms.index(slot.term), slot.function) for slot in slots]
    # Fresh names keep the user's own out of the code that lambdify writes.
    names = {
        old: sp.Symbol(f"_{i}", real=True) for i, old in enumerate([*variables, *slots, *unknowns])
    }
    plain = [e.xreplace(names).doit() for e in expressions]
    linearised = [
        e.diff(name).replace(sp.DiracDelta, lambda *_: 0)
        for name in list(names.values())[len(variables) :]
        for e in plain
    ]

    def numeric(outputs: list[Any]) -> Callable[[Array, list[Array], Array], Array]:
        compiled = sp.lambdify(list(names.values()), outputs, ["scipy", "numpy"], docstring_limit=0)

        def evaluate(points: Array, values: list[Array], constants: Array) -> Array:
            table = np.empty((len(outputs), len(points)))
            try:
                results = compiled(*points.T, *(values[i][:, f] for i, f in columns), *constants)
            except NameError as error:
                raise ValueError(f"NumPy and SciPy cannot evaluate {error.name}.") from None
            for row, result in zip(table, results, strict=True):
                row[:] = np.real(result)
                if np.iscomplexobj(result):  # some of SciPy's functions always return complex
                    row[np.imag(result) != 0] = np.nan
            return table.T

        return evaluate

    all_slopes = numeric(linearised)

    def slopes(points: Array, values: list[Array], constants: Array) -> list[Array]:
        flat = all_slopes(points, values, constants).reshape(len(points), -1, len(plain)).mT
        result = np.zeros((len(terms), len(points), len(plain), functions))
        for k, (i, f) in enumerate(columns):
            result[i, ..., f] += flat[..., k]
        return [*result, flat[..., len(slots) :]]

    varying = list(names.values())[len(variables) :]
    linear = not any(slope.has(*varying) for slope in linearised) and not any(
        part.has(*varying) for e in plain for part in e.atoms(sp.Function)
    )
    varies = any(e.has(*(names[v] for v in variables)) for e in plain)
    return Residual(terms, numeric(plain), slopes, linear=linear, varies=varies)
