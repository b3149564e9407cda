"""The loop at the heart of `solve`: fit, estimate, split, on one window of the domain."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from helpers.checks import Array
from helpers.equations.accuracy.estimate import Estimate, estimate_error
from helpers.equations.accuracy.progress import MAX_BYTES, Progress, memory
from helpers.equations.accuracy.split import centres, improved, working_degree
from helpers.equations.accuracy.unseen import demands, own_rates
from helpers.equations.layout.patches import Patches, Patchwork, Tree
from helpers.equations.reading.problem import Problem
from helpers.equations.weights import newton
from helpers.equations.weights.collocation import Collocation, Mass
from helpers.equations.weights.newton import Fitted, Undefined
from helpers.equations.weights.scaling import NOISE, norms
from helpers.equations.weights.start import Guess, amplitude_condition, first_guess, nearest_level

MAX_GAIN = 2e6  # from residual to error: its square is all that a Cholesky factor can bear
ASTRAY = 0.2  # a fit with a larger error may have missed the solution, and is nothing to build on
STALLED_ROUNDS, STALLED_GROWTH = 25, 30  # that may pass, or in size, without the error halving
PATIENT_ROUNDS = 4  # for trouble at a window's start, or for growth that returns in shorter ones
MAX_PATCHES = 4000
ITERATIONS, ITERATIONS_IN_TIME = 40, 12  # of LM: in time, a shorter window helps more than patience
WINDOW_GAIN = 1e3  # growth beyond this is left to the error that windows carry along
WINDOW_PATCHES = (32, 120, 40)  # by the number of variables: with more, two windows are faster
WINDOW_SHARE = 0.4  # of the goal, for each of several windows, since their errors add up
SHORTER = 0.25  # the share that is left of a window that was too long


@dataclass(frozen=True)
class Window:
    """A part of the problem to solve to `goal`: all of it, or with `time` a stretch of that axis.

    `floor` gives the least variation that errors are relative to, for functions of given means.
    """

    problem: Problem
    tree: Tree
    goal: float
    guess: Guess
    time: int | None = None
    earlier: Patchwork | None = None
    floor: Callable[[Array], Array | float] = lambda mean: 0.0
    number: int = 1

    def until(self, end: float) -> "Window":
        """Return the window, ending sooner."""
        return replace(self, tree=self.tree.until(self.time or 0, end))

    @property
    def target(self) -> float:
        """The error to reach: the goal, or a share of it if there are other windows."""
        is_whole = self.span == tuple(self.problem.geometry.box[self.time or 0])
        return self.goal if is_whole else WINDOW_SHARE * self.goal

    def least_variation(self, mean: Array) -> Array | float:
        """Return the `floor`. Whether rounding matters is for all windows together to say."""
        is_whole = self.target == self.goal
        return np.maximum(self.floor(mean), 0 if is_whole else NOISE * abs(mean) / self.target)

    @property
    def span(self) -> tuple[float, float]:
        """Its start and its end."""
        return self.tree.low[0, self.time or 0], self.tree.high[0, self.time or 0]


class Round(NamedTuple):
    """A fit with its estimate, and the degree of the networks."""

    fitted: Fitted
    estimate: Estimate

    @property
    def field(self) -> Patchwork:
        """The functions that were fitted."""
        return self.fitted.collocation.field(self.fitted.x)

    @property
    def error(self) -> float:
        """The estimate, if it can be trusted."""
        return self.estimate.error if self.estimate.weakest.is_resolved else np.inf


Fit = Callable[[Window, Collocation, Array], Fitted]


def fit_laws(window: Window, collocation: Collocation, x: Array) -> Fitted:
    """Fit the equations and conditions, which determine any constants too."""
    iterations = ITERATIONS if window.time is None else ITERATIONS_IN_TIME
    return newton.fit(collocation, x, window.target, True, iterations)


def refine(
    window: Window, progress: Progress, report: Callable[[Round], None], fit: Fit = fit_laws
) -> Round:
    """Improve the networks on a window until they meet its goal. The window may get shorter."""
    degree = working_degree(window.problem, window.goal)
    if (
        window.earlier and len(window.problem.cuts) > 1
    ):  # the patches that it hands on suit its degree
        degree = window.earlier.degree
    history: list[tuple[float, float]] = []
    relapses = unsettled = 0
    harmless_gain = 0.0
    before: tuple[Patchwork, float] | None = None  # the last round's functions, and their error
    while True:
        try:
            collocation, x = _prepare(window, degree, before, progress)
            fitted = fit(window, collocation, x)
        except Undefined as undefined:
            window, before = _shortened(window, progress, "undefined", undefined.point), None
            continue
        window = replace(window, tree=collocation.patches.tree)
        estimate = estimate_error(
            fitted,
            window.target,
            window.least_variation,
            _masses(window, collocation),
            harmless_gain,
        )
        last = Round(fitted, estimate)
        progress.reached = min(progress.reached if history else np.inf, last.error)
        progress.trouble = (
            centres(collocation, estimate)[estimate.blame.argmax()]
            if last.error > window.target
            else None
        )

        if _is_too_long(window, last, progress.trouble, history):
            # Growth that comes back with each finer scale marks a problem that is ill-posed.
            relapses += bool(history) and estimate.weakest.gain > WINDOW_GAIN and fitted.converged
            if relapses > PATIENT_ROUNDS:
                progress.fail("underdetermined")
            window, before, history = _shortened(window, progress, "blow-up"), None, []
            continue
        if estimate.weakest.gain > MAX_GAIN and fitted.converged:
            report(Round(fitted, replace(estimate, error=np.inf)))
            progress.fail("underdetermined", of=_least_determined(last))
        report(last)
        wanted = demands(fitted, window.target, last.error <= window.target)
        is_fine = (wanted.high - wanted.low <= wanted.widths).all()
        if last.error <= window.target and is_fine:
            return last

        # If the patches now follow a weak direction and its gain stays, it hides nothing worse.
        is_doubted = estimate.error <= window.target and estimate.weakest.gain < WINDOW_GAIN
        harmless_gain = 1.3 * estimate.weakest.gain if is_doubted else 0.0
        unsettled = 0 if fitted.converged else unsettled + 1
        if unsettled > PATIENT_ROUNDS:
            progress.fail("newton")
        used = max(memory(collocation) / MAX_BYTES, len(collocation.patches) / MAX_PATCHES)
        history.append((used, estimate.error))
        _check_progress(history, window, estimate, progress)
        tree, span = window.tree, window.span
        if last.error > window.target:
            tree, degree = improved(collocation, estimate, window.target)
        window = within_budget(replace(window, tree=tree.resolving(wanted, MAX_PATCHES)))
        history, before = history if window.span == span else [], (last.field, estimate.error)
        del last, fitted, estimate, collocation  # or two factors would be in memory at once


def _prepare(
    window: Window, degree: int, before: tuple[Patchwork, float] | None, progress: Progress
) -> tuple[Collocation, Array]:
    """Lay out the points on patches that follow the equations' own rates, and choose a start."""
    problem, guess, tree = window.problem, window.guess, window.tree
    while True:
        if len(tree.leaves) > MAX_PATCHES:
            progress.fail("memory")
        collocation = Collocation(
            problem, Patches.of(tree, problem.geometry), degree, progress.tick, window.earlier
        )
        progress.check_memory(collocation)
        amplitude = None if guess.functions else amplitude_condition(collocation, guess.constants)
        if before and before[1] < (0.01 * ASTRAY if amplitude else ASTRAY):
            return collocation, collocation.carried_over(before[0])
        if window.earlier:
            x = collocation.projected(_held(window.earlier, window.time or 0), guess.constants)
        elif amplitude:
            x = np.append(np.zeros(collocation.shape), guess.constants)
        else:
            x = first_guess(collocation, guess)
        if problem.equations.is_linear(collocation.shape[1]) and not problem.columns:
            finer = tree.resolving(own_rates(collocation, x), MAX_PATCHES)
            if finer is not tree:
                tree = within_budget(replace(window, tree=finer)).tree
                continue
        level = nearest_level(collocation, amplitude, guess.constants[0]) if amplitude else None
        return collocation, x if level is None else level


def _held(earlier: Patchwork, time: int) -> Callable[[Array], Array]:
    """Return the functions that stay as an earlier window left them."""

    def values(points: Array) -> Array:
        points = points.copy()
        points[:, time] = earlier.edges[time, 1]
        return earlier.values(points)

    return values


def _masses(window: Window, collocation: Collocation) -> list[tuple[float, Mass]]:
    """Return the means by which a window's error is measured, each with its weight.

    What a window hands on counts in full. Its own error counts by its share of the interval, and
    the n-th window gets 1 / n^2 of the allowance, so that all of them together stay within it.
    """
    time, patches, (start, end) = window.time, collocation.patches, window.span
    if time is None or end == window.problem.geometry.box[time, 1]:
        return [(1.0, collocation.mass)]
    share = (end - start) / np.ptp(window.problem.geometry.box[time])
    place = tuple(end if axis == time else None for axis in range(len(collocation.box)))
    areas = collocation.volumes / (patches.high - patches.low)[:, time]
    final = collocation.mass_at(collocation.regions.at([place]), areas)
    return [(min(share * window.number**2, 1.0), collocation.mass), (1.0, final)]


def _is_too_long(
    window: Window, last: Round, trouble: Array | None, history: list[tuple[float, float]]
) -> bool:
    """Return whether the fit went astray in time, or errors grow too much within the window.

    Trouble at the very start, as where conditions clash, gets a few rounds of splitting first.
    """
    if window.time is None:
        return False
    estimate, (start, end) = last.estimate, window.span
    if not last.fitted.converged or (estimate.weakest.gain > WINDOW_GAIN and _grows(window, last)):
        return True
    if estimate.error < ASTRAY or trouble is None:
        return False
    if len(trouble) == 1:
        return len(history) > PATIENT_ROUNDS or trouble[0] > start + SHORTER * (end - start)
    is_late = last.fitted.collocation.patches.low[:, window.time] > start
    return estimate.blame[is_late].sum() > estimate.blame.sum() / 2


def _grows(window: Window, last: Round) -> bool:
    """Return whether the weakest direction is far larger at the window's end than at its start."""
    collocation, (start, end) = last.fitted.collocation, window.span
    patches, time = collocation.patches, window.time or 0
    points = np.tile((patches.low + patches.high) / 2, (2, 1))
    points[:, time] = np.repeat([start, end], len(patches))
    first, final = np.split(
        abs(collocation.field(last.estimate.weakest.direction).values(points)), 2
    )
    return bool(final.max() > np.sqrt(WINDOW_GAIN) * first.max())


def _shortened(
    window: Window, progress: Progress, cause: str, point: Array | None = None
) -> Window:
    """Return a window that ends sooner, or give up for this cause if there is none."""
    start, end = window.span
    if window.time is None or not window.tree.can_split(np.zeros(1, int))[0, window.time]:
        progress.fail(cause, point)
    return window.until(start + SHORTER * (end - start))


def within_budget(window: Window) -> Window:
    """Shorten a window that has many patches, unless they crowd at its start."""
    most = WINDOW_PATCHES[min(len(window.problem.cuts), len(WINDOW_PATCHES)) - 1]
    while window.time is not None and len(leaves := window.tree.leaves) > most:
        (start, end), starts = window.span, window.tree.low[leaves, window.time]
        if (starts > start + (end - start) / 8).mean() < 0.4:
            break
        window = window.until((start + end) / 2)
    return window


def _least_determined(last: Round) -> str:
    """Name the unknowns that the weakest direction moves."""
    collocation = last.fitted.collocation
    moves = norms(collocation, last.estimate.weakest.direction)[collocation.shape[1] :]
    names = [
        unknown.name
        for unknown, move in zip(collocation.problem.unknowns, moves, strict=True)
        if move > 0.1
    ]
    return f", nor {' and '.join(names)}" if names else ""


def _check_progress(
    history: list[tuple[float, float]], window: Window, estimate: Estimate, progress: Progress
) -> None:
    """Give up if the error has stopped falling, or falls too slowly to meet the goal in memory."""
    (sizes, errors), goal = np.array(history).T, window.target
    stalled = int(np.argmax(errors < 2 * errors.min()))  # the round since which it has not halved
    rounds, growth = len(errors) - 1 - stalled, sizes[-1] / sizes[stalled]
    is_noise = estimate.cause == "rounding" and rounds > 1 and estimate.error > goal
    is_costly = sizes[-1] > 0.05 and growth > STALLED_GROWTH and rounds > 3
    if is_noise or is_costly or rounds > STALLED_ROUNDS:
        interval = np.ptp(window.problem.geometry.box[window.time or 0])
        if window.earlier and np.ptp(window.span) < 1e-6 * interval:
            progress.fail("blow-up")
        progress.fail(
            estimate.cause
            if estimate.weakest.is_resolved or errors[-1] > goal
            else "underdetermined"
        )
    if sizes[-1] > 0.25 and len(errors) > 3 and errors[-1] > goal:
        rate = np.log(errors[-4] / errors[-1]) / np.log(max(sizes[-1] / sizes[-4], 1.01))
        if errors[-1] * sizes[-1] ** max(rate, 0) > 10 * goal:
            progress.fail("memory" if estimate.cause == "detail" else estimate.cause)
