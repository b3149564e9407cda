"""`solve`: from an equation in SymPy to a solution whose error has been checked."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from helpers.checks import (
    Array,
    NotConverged,
    check_count,
    check_layers,
    check_number,
    check_optimizer,
    check_seed,
    interrupted,
)
from helpers.equations.accuracy.march import solve_on_patches
from helpers.equations.accuracy.progress import Progress
from helpers.equations.data.inverse import solve_with_data
from helpers.equations.examiner import solve_by_training
from helpers.equations.guesses import read_guess
from helpers.equations.reading import switches
from helpers.equations.reading.measurements import read_data
from helpers.equations.reading.notation import listed, without_shapes
from helpers.equations.reading.problem import Problem, pose, read_geometry
from helpers.equations.reading.read import Reader
from helpers.equations.solution import Measured, Solution
from helpers.equations.trained import Training
from helpers.equations.weights.start import Guess
from helpers.levenberg import LevenbergMarquardt
from helpers.rules import Rule
from helpers.runtime import bar_when_due, numerics


def solve(
    equation: Any,
    conditions: Any = None,
    domain: Mapping[Any, Any] | None = None,
    *,
    tol: float = 1e-4,
    region: Any = None,
    known: Mapping[Any, Callable[..., Any]] | None = None,
    unknowns: Mapping[Any, Any] | None = None,
    data: Any = None,
    sigma: Any = None,
    guess: Any = None,
    trial: Any = None,
    hidden: Any = None,
    optimizer: Rule | LevenbergMarquardt | None = None,
    iterations: int | None = None,
    max_time: float = 240.0,
    random_state: Any = None,
    callback: Callable[[Solution], Any] | None = None,
    progress: bool = True,
) -> Solution:
    """Solve a differential equation, or a system of them, with networks.

    Parameters
    ----------
    equation, conditions : sympy.Eq, or lists of them
        A condition fixes a variable, as ``Eq(u(0, t), 1)`` does, or is stated with `on`.
    domain : dict
        ``(low, high)`` for each of up to ten symbols.
    tol : float
        The L2 error allowed in each function, relative to its variation about its mean.
    region : inequalities, or a SymPy Polygon, Circle or Ellipse, optional
        The part of the domain on which to solve.
    known : dict, optional
        A function of arrays for each SymPy function that is given, such as ``{f: spline}``.
    unknowns : dict, optional
        A guess for each unknown constant or function, which `data` or a condition must determine.
    data : DataFrame or dict, or a list of them, optional
        Measurements, in columns named after the variables and the functions. NaN is a gap.
    sigma : dict, optional
        For each measured function, its error bars: the name of a column, or a number.
    guess : expression, dict of them by function, or Solution, optional
        Where a nonlinear solve starts. It decides between several solutions.
    trial : expression, or dict of them by function, optional
        A form for the solution, in which a function such as ``N(x, t)`` stands for the network.
    hidden, optimizer, iterations : optional
        The layers, the optimizer and its most steps. Given any of them or `trial`, one network
        trains all its weights on the whole domain. By default, each patch has a network.
    max_time : float
        The seconds after which to give up.
    random_state : int, optional
        Fixes the start of a network that trains all its weights. Patches involve no chance.
    callback : callable, optional
        Gets the best solution so far, after each round.
    progress : bool
        Whether a long solve shows a progress bar.

    Raises
    ------
    NotConverged
        If `tol` is not met. Its ``best`` is the best solution so far, as is an interrupt's.
    """
    check_number("tol", tol, low=1e-12, high=1, strict=False)
    check_number("max_time", max_time)
    check_optimizer(optimizer, Rule | LevenbergMarquardt | None)
    if iterations is not None:
        check_count("iterations", iterations)
    if hidden is not None:
        hidden = check_layers(hidden)
        check_count("The number of layers in hidden", len(hidden))
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function of the solution, not {callback!r}.")
    for name, value in {"unknowns": unknowns, "known": known}.items():
        if not isinstance(value, Mapping | None):
            raise ValueError(f"{name} must be a dict, and is {value!r}.")
    rng = np.random.default_rng(check_seed(random_state))
    training = Training(hidden, optimizer, iterations)
    equations, conditions = listed("equation", equation), listed("A condition", conditions)
    unknowns = unknowns or {}

    with numerics(), bar_when_due(max_time, "solve", progress) as due_bar:
        watch = Progress(tol, max_time, due_bar, callback)
        try:
            reader = Reader(
                domain,
                without_shapes(equations + conditions),
                without_shapes(equations),
                unknowns,
                known or {},
            )
            if trial is not None:
                reader.set_trial(trial)
            geometry = read_geometry(reader, without_shapes(equations), region)
            columns, unused = read_data(reader, geometry, data, sigma)
            problem = pose(reader, geometry, equations, conditions, columns, tol)
            watch.where = problem.where

            blank = Solution(
                reader, equations, conditions, [], problem.time, np.inf, shape=geometry
            )
            blank = replace(blank, measured=Measured(columns, unused) if columns else None)
            on_patches = partial(_on_patches, problem, blank, read_guess(problem, unknowns, guess))
            if trial is None and training == (None, None, None):
                return on_patches(watch)
            return solve_by_training(problem, on_patches, watch, training, rng)
        except KeyboardInterrupt:
            raise interrupted(watch.best) from None


def _on_patches(problem: Problem, blank: Solution, guess: Guess, progress: Progress) -> Solution:
    def result(fields: list[Any], error: float) -> Solution:
        solution = replace(blank, fields=fields, error_estimate=error)
        return replace(solution, data_misfit=_misfit(solution)) if problem.columns else solution

    try:
        if blank.measured:
            last = solve_with_data(problem, guess, progress.tol, progress, result)
            measured = blank.measured._replace(covariance=last.fitted.covariance)
            solution = replace(result([last.field], last.error), measured=measured)
        else:
            passage = solve_on_patches(problem, guess, progress.tol, progress, result)
            solution = result(passage.fields, passage.error)
    except NotConverged:
        _refuse_unlocated_jumps(progress.best, progress)
        raise
    _refuse_unlocated_jumps(solution, progress)
    return solution


def _misfit(solution: Solution) -> float:
    """Return the largest distance from a measured column, relative to that column's size."""
    columns, norm = solution.measured.columns if solution.measured else [], np.linalg.norm
    return float(max(norm(solution.misfit(c)) / (norm(c.values) + 1e-300) for c in columns))


def _refuse_unlocated_jumps(solution: Solution | None, progress: Progress) -> None:
    """Give up if something under a derivative jumps at a place that got no cut."""
    if solution is None:
        return
    box = np.array(list(solution.domain.values()))

    def values(expression: Any, points: Array) -> Array:
        flat = points.reshape(len(box), -1)
        (found,) = solution.evaluate([expression], flat)
        found = np.where(solution.geometry.label(flat) >= 0, found.real + found.imag, np.nan)
        return found.reshape(points.shape[1:])

    for equation in solution.equations:
        unlocated = switches.unlocated_switches(solution.reader, equation)
        for switch, flux, derivative, axis in unlocated:
            jump = switches.jump_of(partial(values, flux), partial(values, switch), box, axis)
            if jump > 3 * progress.tol:
                progress.best = replace(solution, error_estimate=np.inf)
                progress.fail(
                    f"In {derivative}, a switch makes the flux jump at a place that depends on the "
                    "solution, or that only a known function knows. Write that place with "
                    "Piecewise in the variables, or smooth the jump with tanh."
                )
