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
from helpers.equations.accuracy.progress import HOW_TO_GET_BEST, Progress
from helpers.equations.data.inverse import solve_with_data
from helpers.equations.layout.regions import Regions, rule
from helpers.equations.reading import switches
from helpers.equations.reading.formulas import terms_in
from helpers.equations.reading.measurements import read_data
from helpers.equations.reading.notation import On, listed, symbolic
from helpers.equations.reading.problem import Problem, pose, read_geometry
from helpers.equations.reading.read import Reader
from helpers.equations.solution import Measured, Solution
from helpers.equations.trained import Training, network_for, train
from helpers.equations.weights.scaling import NOISE
from helpers.equations.weights.start import Guess
from helpers.levenberg import MAX_PARAMETERS, LevenbergMarquardt
from helpers.rules import Rule
from helpers.runtime import numerics, progress_bar

FIRST_EXAMINER = 1e-6  # the patches' tol, until a trained network comes close to them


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
    rng, training = (
        np.random.default_rng(check_seed(random_state)),
        Training(hidden, optimizer, iterations),
    )
    equations, conditions = listed("equation", equation), listed("A condition", conditions)
    stated = [
        e for s in equations + conditions for e in (s.conditions if isinstance(s, On) else [s])
    ]

    with numerics(), progress_bar(max_time, "solve", progress) as bar:
        watch = Progress(tol, max_time, bar, callback)
        try:
            reader = Reader(domain, stated, stated[: len(equations)], unknowns or {}, known or {})
            if trial is not None:
                reader.set_trial(trial)
            geometry = read_geometry(reader, stated[: len(equations)], region)
            measured = (
                None
                if data is None and sigma is None
                else Measured(*read_data(reader, geometry, data, sigma))
            )
            problem = pose(
                reader, geometry, equations, conditions, measured.columns if measured else [], tol
            )
            blank = Solution(
                reader,
                equations,
                conditions,
                [],
                problem.time,
                np.inf,
                shape=geometry,
                measured=measured,
            )
            start, watch.where = _read_guess(problem, unknowns or {}, guess), problem.where
            if trial is None and training == (None, None, None):
                return _on_patches(problem, blank, start, watch)
            return _by_training(problem, blank, start, watch, training, rng)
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
        return np.where(
            solution.geometry.label(points.reshape(len(box), -1)) < 0,
            np.nan,
            abs(solution.evaluate([expression], points.reshape(len(box), -1))[0])
            if solution.reader.parts == 2
            else solution.evaluate([expression], points.reshape(len(box), -1))[0],
        ).reshape(points.shape[1:])

    for equation in solution.equations:
        for switch, flux, derivative, axis in switches.unlocated_switches(
            solution.reader, equation
        ):
            if (
                switches.jump_of(partial(values, flux), partial(values, switch), box, axis)
                > 3 * progress.tol
            ):
                progress.best = replace(solution, error_estimate=np.inf)
                progress.fail(
                    f"In {derivative}, a switch makes the flux jump at a place that depends on the "
                    "solution, or that only a known function knows. Write that place with "
                    "Piecewise in the variables, or smooth the jump with tanh."
                )


def _by_training(
    problem: Problem,
    blank: Solution,
    guess: Guess,
    progress: Progress,
    training: Training,
    rng: np.random.Generator,
) -> Solution:
    """Train one network until it is close enough to the patches' solution."""
    size = network_for(problem, training.hidden).size
    check_count("The number of weights that hidden gives", size, high=MAX_PARAMETERS)
    if problem.geometry.interfaces:
        raise ValueError(
            "A single network cannot follow a switch along a curve. Leave the choice to solve."
        )

    def examine(tol: float) -> Solution:
        try:
            return _on_patches(problem, blank, guess, progress.quietly(tol))
        except NotConverged as failure:
            if failure.best is None or not failure.best.error_estimate < 0.1:
                raise NotConverged(str(failure).removesuffix(f" {HOW_TO_GET_BEST}")) from None
            return failure.best

    asked = max(progress.tol / 10, FIRST_EXAMINER)
    examiner = examine(asked)
    for field in train(problem, examiner, training, rng, progress.tick):
        solution = replace(examiner, fields=[field], time=None)
        distance = _distance(solution, examiner)
        if (
            distance < 10 * examiner.error_estimate
            and asked > progress.tol / 10
            and examiner.error_estimate <= asked
        ):
            asked = max(progress.tol / 10, 1e-3 * asked)
            examiner = examine(asked)
            distance = _distance(solution, examiner)
        solution = replace(solution, error_estimate=distance + examiner.error_estimate)
        progress.report(solution)
        if solution.error_estimate <= progress.tol:
            return solution
    progress.fail("chosen")


def _distance(solution: Solution, examiner: Solution) -> float:
    """Return the L2 distance between two solutions, relative to the examiner's variation."""
    points, weights = [], []
    for field in examiner.fields:
        volumes = np.prod(field.patches.high - field.patches.low, axis=1)
        for sample in Regions(
            field.patches, max(field.degree, 20 // len(field.edges) * 2)
        ).interior:
            points.append(sample.points)
            weights.append(sample.share * volumes[sample.patches[0]])
    shares = np.concatenate(weights) / np.concatenate(weights).sum()
    functions = [examiner.reader.read(function) for function in examiner.functions]
    ours, theirs = (s.evaluate(functions, np.hstack(points)) for s in (solution, examiner))
    mean = theirs @ shares
    variation = np.sqrt(abs(theirs - mean[:, None]) ** 2 @ shares)
    variation = np.where(
        variation > NOISE * abs(mean), variation, np.where(mean == 0, 1.0, abs(mean))
    )
    return float(
        np.nan_to_num(np.sqrt(abs(ours - theirs) ** 2 @ shares) / variation, nan=np.inf).max()
    )


def _read_guess(problem: Problem, unknowns: Mapping[Any, Any], guess: Any) -> Guess:
    """Return the guesses for the unknowns and for the functions."""
    reader, box = problem.reader, problem.geometry.box

    def formula(name: str, form: Any) -> Callable[[Array], Array]:
        expression = reader.read(symbolic(name, form))
        if terms_in(expression):
            raise ValueError(f"{name} may depend only on the variables, and is {form}.")
        return lambda points: problem.geometry.values(expression, points.T)

    def earlier(function: Any) -> Callable[[Array], Array]:
        if {*guess.reader.variables} != {*reader.variables}:
            raise ValueError(
                f"guess is a solution in {guess.reader.variables}, not in {reader.variables}."
            )
        order, bounds = (
            [reader.variables.index(v) for v in guess.domain],
            np.array(list(guess.domain.values())),
        )
        expression = guess.reader.read(guess.reader.declared(function.func))
        return lambda points: guess.evaluate([expression], points[:, order].clip(*bounds.T).T)[0]

    constants = [np.zeros(0)]
    for (key, value), unknown in zip(unknowns.items(), problem.unknowns, strict=True):
        unit, shares = rule((unknown.degree,) * len(unknown.axes))
        points = box[:, :1].repeat(len(shares), axis=1)
        points[unknown.axes] += np.ptp(box, axis=1)[unknown.axes, None] * unit
        values = formula(f"The guess for {key}", value)(points.T)
        if np.iscomplexobj(values) or not np.isfinite(values).all():
            raise ValueError(f"The guess for {key} must be real and finite, not {value}.")
        constants.append(unknown.table(points, (0,) * len(box), box) @ (values * shares))
    if isinstance(guess, Solution):
        forms = {
            i: earlier(f)
            for i, f in enumerate(reader.functions)
            if f.func in [g.func for g in guess.functions]
        }
    else:
        forms = (
            {}
            if guess is None
            else {i: formula("guess", f) for i, f in reader.by_function("guess", guess).items()}
        )
    parts = (np.real, np.imag)[: reader.parts]
    functions: dict[int, Any] = {
        reader.parts * i + k: lambda points, form=form, part=part: part(form(points))
        for i, form in forms.items()
        if i not in reader.trial
        for k, part in enumerate(parts)
    }
    return Guess(np.concatenate(constants), functions)
