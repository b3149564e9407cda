"""Go through time in windows, and carry each window's error along through the later ones.

A problem without time is one window. So is one in time, unless `refine` finds it too long.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from helpers.checks import Array
from helpers.equations.accuracy.estimate import reference_sizes
from helpers.equations.accuracy.pacing import WINDOW_PATCHES, handed_on, next_length, within_budget
from helpers.equations.accuracy.progress import MAX_PATCHES, Progress
from helpers.equations.accuracy.refine import refine
from helpers.equations.accuracy.window import Round, Window
from helpers.equations.layout.patches import Patchwork, Resolution, Tree
from helpers.equations.reading.problem import Problem
from helpers.equations.weights.scaling import ROUNDING, Sizes, norms
from helpers.equations.weights.start import Guess

PASSES, AIM = 4, 0.7  # each further pass through time aims at this share of tol
GROWN = 10  # times tol: after a pass with a larger error, we no longer hope that errors fade
TIGHTEST = 1e-13  # the smallest goal that rounding lets a window meet
PATIENCE = 15.0  # seconds after which the pace so far is taken to show whether max_time will do
Result = Callable[[list[Patchwork], float], object]


@dataclass
class Passage:
    """The windows so far. `carried` guesses the last one's error, with all that it inherited.

    Networks damp the finest detail, in the error too. Where the equations do not, the size of what
    is `lost` in this way is added up.
    """

    fields: list[Patchwork] = field(default_factory=list)
    carried: Patchwork | None = None
    shares: list[float] = field(default_factory=list)
    sizes: list[Sizes] = field(default_factory=list)
    errors: list[Array] = field(default_factory=list)
    last_error: float = np.inf
    lost: Array | float = 0.0

    def then(self, last: Round, share: float) -> Passage:
        """Return the passage with one more window, which is this share of the interval."""
        collocation, estimate = last.fitted.collocation, last.estimate
        error = estimate.difference + inherited(last, self.carried)
        size, lost = norms(collocation, error), np.zeros_like(estimate.final)
        if last.window.keeps_errors:
            size = np.maximum(size, np.hypot(self.lost, norms(collocation, estimate.difference)))
            lost = np.hypot(self.lost, estimate.final)
        return Passage(
            fields=[*self.fields, last.field],
            carried=collocation.field(error),
            shares=[*self.shares, share],
            sizes=[*self.sizes, estimate.sizes],
            errors=[*self.errors, np.hypot(size, estimate.absolute)],
            last_error=last.error,
            lost=lost,
        )

    def variation(self, mean: Array) -> Array:
        """Return how much the functions so far vary about a mean, over the whole interval."""
        parts = [
            np.sqrt(s) * np.hypot(z.variation, z.mean - mean)
            for s, z in zip(self.shares, self.sizes, strict=True)
        ]
        return np.hypot.reduce([0 * mean, *parts])

    def has_gone_astray(self, expected: Array | float) -> bool:
        """Return whether the errors exceed the variation so far, and that which is `expected`."""
        latest = np.sqrt(self.shares[-1]) * self.errors[-1]
        return self.error > 1 and bool((latest > expected).any())

    @property
    def error(self) -> float:
        """The relative error over all the windows so far."""
        if len(self.fields) == 1:
            return self.last_error
        shares = np.array(self.shares) / sum(self.shares)
        mean, relevant = (
            shares @ [getattr(z, name) for z in self.sizes] for name in ("mean", "relevant")
        )
        sizes = Sizes(mean, self.variation(mean) / np.sqrt(sum(self.shares)), relevant)
        errors = np.asarray(np.hypot.reduce(np.sqrt(shares)[:, None] * self.errors))
        return float(np.nan_to_num((errors / reference_sizes(sizes, errors)).max(), nan=np.inf))


def inherited(last: Round, carried: Patchwork | None) -> Array:
    """Return how a window's solution answers to the error at its start, and to rounding there.

    Both networks answer, and the smaller answer counts. Growth that is real shows in both, while
    one alone may keep or amplify wiggles that the other damps.
    """
    fitted, collocation = last.fitted, last.fitted.collocation
    if carried is None or collocation.earlier is None:
        return np.zeros_like(fitted.x)
    signs = np.where(carried.weights < 0, -1, 1)
    carried = replace(
        carried, weights=carried.weights + ROUNDING * signs * abs(collocation.earlier.weights)
    )
    changes = []
    for block in collocation.active:
        change = np.zeros((block.formula.rows, *block.share.shape))
        if 0 not in block.moving:
            values = block.values(np.zeros_like(fitted.x), carried)
            for row, k, slope in block.slopes(fitted.x):
                change[row] += slope * values[k]
        changes.append(block.flat(change))
    factors = fitted.factor, last.estimate.narrow
    answers = [factor.least_squares(np.concatenate(changes)) for factor in factors]
    return collocation.unit * min(answers, key=lambda answer: norms(collocation, answer).max())


def solve_on_patches(
    problem: Problem, guess: Guess, tol: float, progress: Progress, result: Result
) -> Passage:
    """Solve to `tol`. If errors add up or grow, go through time again with tighter windows."""
    goal, error, hopeful = tol, np.inf, True
    for attempt in range(PASSES):
        passage = march(problem, guess, goal, progress, result, hopeful)
        if passage.error <= tol or len(passage.fields) == 1:
            return passage
        if goal <= TIGHTEST or (attempt > 1 and passage.error > error / 2):
            break
        error = passage.error
        hopeful = attempt == 0 and error < GROWN * tol
        goal = max(goal * max(AIM * tol / error, 1e-6 if attempt else 1e-3), TIGHTEST)
    pairs = zip(passage.errors, passage.sizes, strict=True)
    is_wrong = [(errors > tol * sizes.variation).any() for errors, sizes in pairs]
    progress.reached = np.inf
    progress.fail("growth", passage.fields[int(np.argmax(is_wrong))].edges.mean(axis=1))


def march(
    problem: Problem,
    guess: Guess,
    goal: float,
    progress: Progress,
    result: Result,
    hopeful: bool,
) -> Passage:
    """Solve window after window. Unless `hopeful`, no error is trusted to stay small or to fade."""
    time = None if problem.unknowns else problem.time
    start, stop = problem.geometry.box[time or 0]
    passage, now, length, resolution = Passage(), start, np.inf, problem.resolution
    clock = [(progress.seconds, start)]

    def extended(last: Round) -> Passage:
        return passage.then(last, np.ptp(last.window.span) / (stop - start))

    def report(last: Round) -> None:
        is_whole = last.window.span[1] == stop and last.error < np.inf
        error = extended(last).error if is_whole else np.inf
        progress.report(result([*passage.fields, last.field], error))

    whole = Tree.over(problem.geometry.box, problem.cuts)
    window = Window(problem, whole, goal, guess, time, hopeful=hopeful)
    while now < stop:
        end = _end(problem, time, now, length)
        window = replace(
            window,
            tree=_tree(problem, time, now, end, resolution),
            earlier=passage.fields[-1] if passage.fields else None,
            floor=passage.variation if hopeful else window.floor,
            number=len(passage.fields) + 1,
        )
        last = refine(within_budget(window), progress, report)
        passage, reached = extended(last), last.window.span[1]
        if time is None or reached == stop or passage.has_gone_astray(last.window.expected):
            break
        if reached < end or end >= now + length:  # a window that a cut ended tells us nothing
            length = next_length(last, was_shortened=reached < end)
        parts = [problem.resolution, handed_on(last, window.tree)]
        window, now, resolution = last.window, reached, Resolution.joined(parts, len(problem.cuts))
        clock.append((progress.seconds, now))
        _check_pace(clock, window, progress)
        del last  # or two factors would be in memory at once
    return passage


def _end(problem: Problem, time: int | None, now: float, length: float) -> float:
    """Return where a window ends: at a cut or at the end if one is near, and before many cuts."""
    if time is None:
        return problem.geometry.box[0, 1]
    cuts = problem.cuts[time]
    stops = np.append(cuts[cuts > now], problem.geometry.box[time, 1])[: WINDOW_PATCHES[0]]
    near = stops[stops <= now + 1.3 * length]
    is_close = len(near) and (near[-1] > now + 0.7 * length or near[-1] == stops[-1])
    return near[-1] if is_close else now + length


def _tree(
    problem: Problem, time: int | None, start: float, end: float, resolution: Resolution
) -> Tree:
    box = problem.geometry.box.copy()
    box[time or 0] = start, end
    return Tree.over(box, problem.cuts).resolving(resolution, MAX_PATCHES)


def _check_pace(clock: list[tuple[float, float]], window: Window, progress: Progress) -> None:
    """Give up if the later half of the windows so far shows that the end is far out of reach."""
    (then, before), (seconds, now) = clock[len(clock) // 2], clock[-1]
    if seconds > PATIENCE and len(clock) > 10:
        start, stop = window.interval
        moments = np.array([before, now, stop]) - start
        done, left = np.diff(np.log(moments) if window.forgets_errors else moments)
        needed = seconds + (seconds - then) * left / done
        if needed > 2 * progress.max_time:
            progress.reached = progress.tol * (needed / progress.max_time) ** 2
            progress.fail("slow")
