"""From the guesses that the user gives to where a fit starts."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from helpers.checks import (
    Array,
)
from helpers.equations.layout.regions import rule
from helpers.equations.reading.formulas import terms_in
from helpers.equations.reading.measurements import Unknown
from helpers.equations.reading.notation import symbolic
from helpers.equations.reading.problem import Problem
from helpers.equations.reading.read import Reader
from helpers.equations.solution import Solution
from helpers.equations.weights.start import Guess

Function = Callable[[Array], Array]  # of points (count, variables)


def read_guess(problem: Problem, unknowns: Mapping[Any, Any], guess: Any) -> Guess:
    """Return the guesses for the unknowns and for the real functions."""
    reader = problem.reader
    pairs = zip(unknowns.values(), problem.unknowns, strict=True)
    constants = [_weights(problem, unknown, value) for value, unknown in pairs]
    forms: dict[int, Function] = {}
    if isinstance(guess, Solution):
        names = [function.func for function in guess.functions]
        shared = {i: f for i, f in enumerate(reader.functions) if f.func in names}
        forms = {i: _earlier(reader, guess, function) for i, function in shared.items()}
    elif guess is not None:
        given = reader.by_function("guess", guess)
        forms = {i: _formula(problem, "guess", form) for i, form in given.items()}
    functions = {
        reader.parts * i + k: _part_of(form, part)
        for i, form in forms.items()
        if i not in reader.trial
        for k, part in enumerate([np.real, np.imag][: reader.parts])
    }
    return Guess(np.concatenate([np.zeros(0), *constants]), functions)


def _part_of(function: Function, part: Any) -> Function:
    return lambda points: part(function(points))


def _formula(problem: Problem, name: str, form: Any) -> Function:
    expression = problem.reader.read(symbolic(name, form))
    if terms_in(expression):
        raise ValueError(f"{name} may depend only on the variables, and is {form}.")
    return lambda points: problem.geometry.values(expression, points.T)


def _earlier(reader: Reader, solution: Solution, function: Any) -> Function:
    """Return a function of an earlier solution, held constant beyond its domain."""
    variables = solution.reader.variables
    if {*variables} != {*reader.variables}:
        raise ValueError(f"guess is a solution in {variables}, not in {reader.variables}.")
    order = [reader.variables.index(variable) for variable in variables]
    low, high = np.array(list(solution.domain.values())).T
    expression = solution.reader.read(solution.reader.declared(function.func))
    return lambda points: solution.evaluate([expression], points[:, order].clip(low, high).T)[0]


def _weights(problem: Problem, unknown: Unknown, value: Any) -> Array:
    """Return the constants that make an unknown equal to its guess."""
    box, name = problem.geometry.box, f"The guess for {unknown.name}"
    unit, shares = rule((unknown.degree,) * len(unknown.axes))
    points = box[:, :1].repeat(len(shares), axis=1)
    points[unknown.axes] += np.ptp(box, axis=1)[unknown.axes, None] * unit
    values = _formula(problem, name, value)(points.T)
    if np.iscomplexobj(values) or not np.isfinite(values).all():
        raise ValueError(f"{name} must be real and finite, not {value}.")
    return unknown.table(points, (0,) * len(box), box) @ (values * shares)
