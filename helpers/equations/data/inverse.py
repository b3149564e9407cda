"""Fit unknown constants and functions to measurements.

At first the data lead: weights and constants are fitted to laws and data together, which works
from far off. But noise bends such a fit. So in the end the laws alone decide the weights, and LM
moves the constants along the solutions, until the misfit is least.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from helpers import levenberg
from helpers.checks import Array, NotConverged
from helpers.equations.accuracy.history import MAX_GAIN
from helpers.equations.accuracy.march import Result
from helpers.equations.accuracy.progress import MAX_PATCHES, Progress
from helpers.equations.accuracy.refine import ITERATIONS, refine
from helpers.equations.accuracy.weakest import weakest_direction
from helpers.equations.accuracy.window import Round, Window
from helpers.equations.data import noise
from helpers.equations.data.smoothing import smoothing_rows
from helpers.equations.layout.patches import Tree
from helpers.equations.layout.selection import MAX_DEGREE
from helpers.equations.reading.problem import Problem
from helpers.equations.weights import newton
from helpers.equations.weights.blocks import Jacobian
from helpers.equations.weights.collocation import Collocation
from helpers.equations.weights.newton import NEGLIGIBLE, Fitted
from helpers.equations.weights.scaling import norms
from helpers.equations.weights.start import Guess
from helpers.linear import qr
from helpers.uncertainty import covariance

LEAD_GOAL, LEAD_ROUNDS = 0.03, 4  # while the data lead, a rough solution will do
LEAD_WEIGHT = 10.0  # of a measured column then, beside a condition
STATISTICAL_NOISE = 0.02  # standard errors: a smaller step, if LM cannot take it, does not matter
DOUBTFUL = 0.2  # a larger standard error, as a share of its constant, is put to the test
MAX_TRIALS = 8  # of the equations for one step in the constants
OUTER = levenberg.LevenbergMarquardt(decrease=0.1, increase=10, geodesic=False)


class _Enough(Exception):
    """The data have led for long enough."""


def solve_with_data(
    problem: Problem, guess: Guess, tol: float, progress: Progress, result: Result
) -> Round:
    """Return the solution of the equations that fits the measurements best."""
    tree = Tree.over(problem.geometry.box, problem.cuts).resolving(problem.resolution, MAX_PATCHES)
    window = Window(problem, _following_data(problem, tree), tol, guess)
    if not problem.is_linear(constants_too=True) and not any(u.axes for u in problem.unknowns):
        window = _led_by_data(window, progress)

    def report(last: Round) -> None:
        progress.report(result([last.field], last.error))

    fitter = _Fitter(progress, result)
    last = refine(window, progress, report, fitter)
    fitter.refuse_misfit(last.fitted)
    if (goal := _goal_for_error_bars(last)) < last.error:
        finer = replace(_starting_from(window, last), goal=goal)
        with suppress(NotConverged):  # tol is met already, and the standard errors will say so
            last = refine(finer, progress, report, fitter)
    return last


def _goal_for_error_bars(last: Round) -> float:
    """Return the error that is negligible beside what the given error bars allow the constants."""
    variances, problem = last.fitted.covariance, last.fitted.collocation.problem
    if variances is None or any(column.sigma is None for column in problem.columns):
        return np.inf
    shares = np.sqrt(variances.diagonal()) / abs(last.field.constants)
    return float(max(STATISTICAL_NOISE * shares.min(), 1e-11))


def _starting_from(window: Window, last: Round) -> Window:
    found = last.field
    functions: dict[int, Any] = {
        i: lambda p, i=i: found.values(p)[:, i] for i in range(found.weights.shape[1])
    }
    return replace(window, tree=found.patches.tree, guess=Guess(found.constants, functions))


def _following_data(problem: Problem, tree: Tree) -> Tree:
    """In one variable, split until the networks could pass through the data, up to a point."""
    points = max((column.points for column in problem.columns), key=np.size)
    for _ in range(LEAD_ROUNDS if len(points) == 1 else 0):
        crowded = np.flatnonzero(np.bincount(tree.locate(points)) > MAX_DEGREE)
        tree = tree.halved(crowded, np.ones((len(crowded), 1), bool))[0]
    return tree


def _led_by_data(window: Window, progress: Progress) -> Window:
    """Return the window with a better guess and tree, from a fit to laws and data together."""
    rounds: list[Round] = []

    def fit(window: Window, collocation: Collocation, x: Array) -> Fitted:
        if not rounds:  # what was not measured starts as the guessed constants would have it
            x = newton.fit(collocation, x, window.goal, False, 2, LEAD_WEIGHT).x
        return newton.fit(collocation, x, window.goal, True, ITERATIONS, LEAD_WEIGHT)

    def report(last: Round) -> None:
        rounds.append(last)
        if len(rounds) == LEAD_ROUNDS:
            raise _Enough

    with suppress(_Enough, NotConverged):  # the fit that follows names any cause better
        refine(replace(window, goal=LEAD_GOAL), progress, report, fit)
    return _starting_from(window, rounds[-1]) if rounds else window


class _Model(NamedTuple):
    """The weighted misfit `r`, with the rows of a smoothing `prior` below it, and its slopes.

    `J` is by the constants, along the solutions, and `step` is Gauss-Newton's, as a vector like x.
    """

    r: Array
    J: Array
    inverse: Array
    step: Array
    prior: Array
    by_weights: Jacobian


def _linearised(fitted: Fitted, prior: Array | None) -> _Model:
    """Linearise the misfit. Without a `prior`, the data choose one."""
    collocation, sensitivities = fitted.collocation, fitted.factor.sensitivities
    constants, unit = collocation.split(fitted.x)[1], collocation.split(collocation.unit)[1]
    misfit = collocation.residual(fitted.x, collocation.measured)
    by_weights = collocation.jacobian(fitted.x, collocation.measured)
    slopes = by_weights @ sensitivities / unit
    if prior is None:
        observed = slopes @ constants - misfit
        prior = smoothing_rows(collocation.problem.unknowns, slopes, observed, unit)
    J, r = np.vstack([slopes, prior]), np.append(misfit, prior @ constants)
    lengths = np.linalg.norm(J, axis=0) + 1e-300
    inverse = np.linalg.pinv(J / lengths, 1e-9) / lengths[:, None]
    step = collocation.unit * (sensitivities @ (-inverse @ r / unit))
    return _Model(r, J, inverse, step, prior, by_weights)


def _lacks_conditions(fitted: Fitted) -> bool:
    return weakest_direction(fitted.collocation, fitted.factor, fitted.factor).gain > MAX_GAIN / 10


@dataclass
class _Fitter:
    """Fits the constants on given patches, and remembers what holds from round to round.

    `data_weight` is 0 unless the data must stand in for missing conditions.
    """

    progress: Progress
    result: Result
    data_weight: float = 0.0
    damping: float = 1e-6

    def __call__(self, window: Window, collocation: Collocation, x: Array) -> Fitted:
        solve = partial(self._solve, window.goal)
        fitted = solve(collocation, x)
        if not self.data_weight and _lacks_conditions(fitted):
            self.data_weight = 0.3 * np.sqrt(window.goal)
            fitted = solve(collocation, x)
        if not collocation.constants:
            return fitted
        prior = None
        for iteration in range(ITERATIONS):
            noise.weigh_data(fitted, window.goal)
            # After a while the smoothing stays, so that LM has one cost to lower.
            model = _linearised(fitted, prior if iteration >= ITERATIONS // 3 else None)
            converged = newton.is_negligible(fitted.collocation, fitted.x, model.step, window.goal)
            prior, moved = model.prior, None if converged else self._step(fitted, model, solve)
            if moved is None:
                break
            fitted = moved
        return self._finished(fitted, model, converged, solve)

    def _finished(
        self, fitted: Fitted, model: _Model, converged: bool, solve: partial[Fitted]
    ) -> Fitted:
        """Return the fit with its covariance, unless it misses the data or leaves one open."""
        collocation = fitted.collocation
        if not converged:
            change = model.J @ (model.inverse @ model.r)
            converged = bool(np.linalg.norm(change) < STATISTICAL_NOISE)
            rough = norms(collocation, newton.top_weights(collocation, fitted.x)) / fitted.scales
            if rough.max() < noise.GROSS_MISFIT**2:  # a large misfit is what slows LM down
                self.refuse_misfit(fitted)
        if names := noise.undetermined(fitted, model.J):
            self._refuse(fitted, names)
        variances, rows = covariance(model.J), len(model.r) - len(model.prior)
        self._check_bounded(fitted, variances, model.r[:rows], solve)
        newton.include_data(collocation, fitted.x, self.data_weight)  # as the factor has them
        unit = collocation.split(collocation.unit)[1]
        return replace(
            fitted,
            x=fitted.x + converged * model.step,
            remainder=fitted.remainder + (NEGLIGIBLE if converged else 1) * model.step,
            response=-model.by_weights.transposed_times(model.inverse[:, :rows].T).T
            / unit[:, None],
            covariance=np.full_like(variances, np.inf)
            if noise.has_no_freedom(fitted)
            else variances,
        )

    def _solve(self, goal: float, collocation: Collocation, x: Array) -> Fitted:
        """Solve the equations for the constants in x. Any pull of the data counts as an error."""
        for _ in range(3):
            fitted = newton.fit(collocation, x, goal, False, ITERATIONS, self.data_weight)
            if not self.data_weight:
                return fitted
            data = collocation.active[len(collocation.laws) :]
            pull = collocation.jacobian(fitted.x, data).transposed_times(
                collocation.residual(fitted.x, data)
            )
            bend = fitted.factor.solve(pull)
            excess = norms(collocation, bend).max() / (goal / 3)
            if excess < 1 or self.data_weight < 10 / MAX_GAIN:
                break
            self.data_weight, x = (
                max(self.data_weight / np.sqrt(2 * excess), 5 / MAX_GAIN),
                fitted.x,
            )
        return replace(fitted, remainder=fitted.remainder + collocation.unit * bend)

    def _step(self, fitted: Fitted, model: _Model, solve: partial[Fitted]) -> Fitted | None:
        """Take one step of LM in the constants, and solve the equations there."""
        J, r, prior = model.J, model.r, model.prior
        trials: list[Fitted | None] = []

        def residual(change: Array) -> Array:
            if not change.any() or len(trials) == MAX_TRIALS:
                return r
            trial, misfit = _misfit_at(fitted, change, solve)
            trials.append(trial)
            return np.append(misfit, prior @ (fitted.collocation.split(fitted.x)[1] + change))

        problem = levenberg.Problem(residual, lambda _: J, rescale=True, solver=qr)
        step = next(OUTER.steps(problem, np.zeros(J.shape[1]), self.damping), None)
        if step is None:
            return None
        self.damping = max(step.damping, 1e-9)
        return trials[-1]

    def _check_bounded(
        self, fitted: Fitted, variances: Array, misfit: Array, solve: partial[Fitted]
    ) -> None:
        """Refuse a doubtful constant if three standard errors away the data fit about as well."""
        collocation = fitted.collocation
        for unknown in collocation.problem.unknowns:
            i = unknown.span.start
            value, error = collocation.split(fitted.x)[1][i], np.sqrt(variances[i, i])
            if unknown.axes or error < DOUBTFUL * abs(value):
                continue
            for side in -3, 3:
                moved = _misfit_at(fitted, side * variances[i] / error, solve)[1]
                if abs(moved @ moved - misfit @ misfit) < 3:  # where a linear model gives 9
                    self._refuse(fitted, [unknown.name])

    def refuse_misfit(self, fitted: Fitted) -> None:
        """Give up if the fit misses the data, and keep it, so that the user can see how."""
        if message := noise.misfit_message(fitted, self.progress.tol):
            self.progress.report(self.result([fitted.collocation.field(fitted.x)], np.inf))
            self.progress.fail(message)

    def _refuse(self, fitted: Fitted, names: list[str]) -> None:
        self.refuse_misfit(fitted)
        alone = "it" if len(names) == 1 else "them, or only on a combination such as a product"
        self.progress.fail(
            f"The data do not determine {' and '.join(names)}: what was measured hardly depends "
            f"on {alone}. Fix a value, or measure at other places or times."
        )


def _misfit_at(
    fitted: Fitted, change: Array, solve: partial[Fitted]
) -> tuple[Fitted | None, Array]:
    """Solve the equations with other constants. Return that fit, and its weighted misfit."""
    here = fitted.collocation
    direction = here.unit[:, None] * fitted.factor.sensitivities / here.split(here.unit)[1]
    with suppress(newton.Undefined):
        trial = solve(here.copy(), fitted.x + direction @ change)
        if trial.converged:
            return trial, here.residual(trial.x, here.measured)
    return None, here.residual(fitted.x, here.measured) + np.inf
