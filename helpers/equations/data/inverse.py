"""Fit unknown constants and functions to measurements.

At first the data lead: weights and constants are fitted to laws and data together, which works
from far off. But noise bends such a fit. So in the end the laws alone decide the weights, and LM
moves the constants along the solutions, until the misfit is least.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from helpers import levenberg
from helpers.checks import Array, NotConverged
from helpers.equations.accuracy.history import MAX_GAIN
from helpers.equations.accuracy.march import Result
from helpers.equations.accuracy.progress import MAX_PATCHES, Progress
from helpers.equations.accuracy.refine import ITERATIONS, refine
from helpers.equations.accuracy.weakest import weakest_direction
from helpers.equations.accuracy.window import Round, Window
from helpers.equations.data.smoothing import smoothing_rows
from helpers.equations.layout import basis
from helpers.equations.layout.patches import Tree
from helpers.equations.reading.problem import Problem
from helpers.equations.weights import newton
from helpers.equations.weights.collocation import Block, Collocation
from helpers.equations.weights.newton import NEGLIGIBLE, Fitted
from helpers.equations.weights.scaling import norms, sizes_at
from helpers.equations.weights.start import Guess
from helpers.linear import qr
from helpers.uncertainty import covariance

LEAD_GOAL, LEAD_ROUNDS = 0.03, 4  # while the data lead, a rough solution will do
LEAD_WEIGHT = 10.0  # of a measured column then, beside a condition
RESOLUTION = 1e-5  # as a share of a function's variation: no data are taken to be finer than this
GROSS_MISFIT = 0.05  # as a share of the data's spread: a smaller misfit is never refused
BEYOND_SCATTER, BEYOND_SIGMA = 2.5, 5.0  # nor one within these multiples of the noise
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
        crowded = np.flatnonzero(np.bincount(tree.locate(points)) > basis.MAX_DEGREE)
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


@dataclass
class _Fitter:
    """Fits the constants on given patches, and remembers what holds from round to round.

    `data_weight` is 0 unless the data must stand in for missing conditions. `noise` holds the
    scatter of each column that has no error bars.
    """

    progress: Progress
    result: Result
    data_weight: float = 0.0
    damping: float = 1e-6
    noise: dict[int, float] = field(default_factory=dict)

    def __call__(self, window: Window, collocation: Collocation, x: Array) -> Fitted:
        solve = partial(self._solve, window.goal)
        fitted = solve(collocation, x)
        if (
            not self.data_weight
            and weakest_direction(collocation, fitted.factor, fitted.factor).gain > MAX_GAIN / 10
        ):
            self.data_weight = 0.3 * np.sqrt(window.goal)
            fitted = solve(collocation, x)
        if not collocation.constants:
            return fitted
        prior = np.zeros((0, collocation.constants))
        for iteration in range(ITERATIONS):
            self._weigh_data(fitted, window.goal)
            measured, unit = collocation.measured, collocation.split(collocation.unit)[1]
            D = collocation.jacobian(fitted.x, measured)
            constants = collocation.split(fitted.x)[1]
            slopes, misfit = (
                D @ fitted.factor.sensitivities / unit,
                collocation.residual(fitted.x, measured),
            )
            if iteration < ITERATIONS // 3:  # then it stays, so that LM has one cost to lower
                prior = smoothing_rows(
                    collocation.problem.unknowns, slopes, slopes @ constants - misfit, unit
                )
            J, r = np.vstack([slopes, prior]), np.append(misfit, prior @ constants)
            lengths = np.linalg.norm(J, axis=0) + 1e-300
            inverse = np.linalg.pinv(J / lengths, 1e-9) / lengths[:, None]
            step = collocation.unit * (fitted.factor.sensitivities @ (-inverse @ r / unit))
            converged = newton.is_negligible(collocation, fitted.x, step, window.goal)
            moved = None if converged else self._step(fitted, J, r, prior, solve)
            if moved is None:
                break
            fitted, collocation = moved, moved.collocation
        if not converged:
            converged = bool(np.linalg.norm(J @ inverse @ r) < STATISTICAL_NOISE)
            rough = norms(collocation, newton.top_weights(collocation, fitted.x)) / fitted.scales
            if rough.max() < GROSS_MISFIT**2:  # a large misfit is what slows LM down
                self.refuse_misfit(fitted)
        variances = self._variances(fitted, J)
        self._check_bounded(fitted, variances, r[: len(misfit)], solve)
        response = -D.transposed_times(inverse[:, : len(misfit)].T).T / unit[:, None]
        if converged:
            fitted = replace(fitted, x=fitted.x + step)
        rows = sum(len(column.values) for column in collocation.problem.columns)
        if self.noise and rows <= len(collocation.problem.unknowns):  # no scatter is left to see
            variances = np.full_like(variances, np.inf)
        newton.include_data(collocation, fitted.x, self.data_weight)  # as the factor has them
        remainder = fitted.remainder + (NEGLIGIBLE if converged else 1) * step
        return replace(fitted, remainder=remainder, response=response, covariance=variances)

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

    def _step(
        self, fitted: Fitted, J: Array, r: Array, prior: Array, solve: partial[Fitted]
    ) -> Fitted | None:
        """Take one step of LM in the constants, and solve the equations there."""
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

    def _weigh_data(self, fitted: Fitted, goal: float) -> None:
        """Divide each measurement by its error bar, or else by the scatter of its column."""
        collocation, columns = fitted.collocation, fitted.collocation.problem.columns
        bare = [
            b for b in collocation.measured if b.role == "data" and columns[b.column].sigma is None
        ]
        sizes = np.array([_size(fitted, block) for block in bare])
        squares = (
            np.array([(block.unweighted(fitted.x) ** 2 * block.is_real).sum() for block in bare])
            / sizes**2
        )
        counts = np.array([block.is_real.sum() * block.formula.rows for block in bare])
        total = sum(len(column.values) for column in columns) * collocation.problem.reader.parts
        freedom = max(1 - len(collocation.problem.unknowns) / total, 1e-9)
        # One more row at the pooled scatter keeps a short column from claiming to be exact.
        shares = (
            (squares + squares.sum() / counts.sum()) / (counts + 1) / freedom if bare else squares
        )
        noises = sizes * np.maximum(np.sqrt(shares), 1e-3 * goal)
        self.noise = {block.column: noise for block, noise in zip(bare, noises, strict=True)}
        for block in collocation.measured:
            ones = np.ones((block.formula.rows, 1, 1))
            if block.role == "data":
                block.weights = ones * block.is_real / self._sigma(block)
            else:  # a condition on the unknowns alone is a measurement, and a precise one
                block.weights = ones * np.sqrt(block.share) / (goal * _size(fitted, block))

    def _sigma(self, block: Block) -> Array | float:
        given = block.owner.problem.columns[block.column].sigma
        return self.noise[block.column] if given is None else given[block.index]

    def _variances(self, fitted: Fitted, J: Array) -> Array:
        """Return the constants' covariance, unless the data leave some of them open."""
        collocation, blurred, start = fitted.collocation, J.copy(), 0
        for block in collocation.measured:
            share = (
                np.minimum(self._sigma(block) / (RESOLUTION * _size(fitted, block)), 1)
                if block.role == "data"
                else 1
            )
            rows = (
                (share * np.ones((block.formula.rows, *block.share.shape))).swapaxes(0, 1).ravel()
            )
            blurred[start : start + len(rows)] *= rows[:, None]
            start += len(rows)
        sizes, errors = (
            sizes_at(collocation, fitted.x),
            np.sqrt(covariance(blurred, 1e-9).diagonal()),
        )
        limits = np.maximum(sizes.variation, sizes.relevant)[collocation.shape[1] :]
        pairs = zip(collocation.problem.unknowns, limits, strict=True)
        if names := [
            u.name for u, limit in pairs if not np.linalg.norm(errors[u.span]) < (limit or np.inf)
        ]:
            self._refuse(fitted, names)
        return covariance(J)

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
        if message := _misfit_message(fitted, self.progress.tol):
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


def _size(fitted: Fitted, block: Block) -> float:
    """Return how much what a block measures is expected to vary."""
    size = block.sizes(block.slopes(fitted.x), fitted.scales, fitted.collocation.box)
    return float(size.mean()) or 1.0


def _misfit_message(fitted: Fitted, tol: float) -> str | None:
    """Name the column that the fit misses by far more than its noise, if there is one."""
    problem, missed = fitted.collocation.problem, []
    has_function = any(unknown.axes for unknown in problem.unknowns)
    least = 10 * tol if has_function else GROSS_MISFIT  # a function should follow any trend
    for block in fitted.collocation.measured:
        if block.role != "data" or len((column := problem.columns[block.column]).values) < 3:
            continue
        misfit = block.unweighted(fitted.x)[:, block.is_real]
        size, spread = (
            np.sqrt((misfit**2).sum(axis=0).mean()),
            max(column.values.std(), 0.1 * _size(fitted, block)),
        )
        if column.sigma is not None:
            ratio = np.sqrt(np.mean((misfit / column.sigma[block.index][block.is_real]) ** 2))
            is_missed, noise = (
                ratio > BEYOND_SIGMA and size > 10 * tol * spread,
                "error bars",
            )
        else:  # noise differs from one point to its neighbour, and a wrong model does not
            points = block.exact[:, block.is_real].T / np.ptp(problem.geometry.box, axis=1)
            neighbour = KDTree(points).query(points, k=2)[1]
            scatter = np.sqrt(
                ((misfit[:, neighbour[:, 0]] - misfit[:, neighbour[:, 1]]) ** 2).sum(axis=0).mean()
                / 2
            )
            ratio, noise = size / (scatter + 1e-300), "scatter"
            is_missed = ratio > BEYOND_SCATTER and size > least * spread
        if is_missed:
            missed.append((ratio, str(column.expression), noise))
    if not missed:
        return None
    ratio, name, noise = max(missed)
    return (
        f"The best fit misses the data for {name} by {min(ratio, 1e6):.3g} times their {noise}. "
        f"The model, the guess or the {noise} may be wrong."
    ) + " Or the unknown function has finer detail than its network can show." * has_function
