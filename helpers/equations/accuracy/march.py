"""Go through time in windows, and carry each window's error along through the later ones.

A problem without time is one window. So is one in time, unless `refine` finds it too long.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from helpers.checks import Array
from helpers.equations.accuracy.estimate import reference_sizes
from helpers.equations.accuracy.progress import MAX_PATCHES, Progress
from helpers.equations.accuracy.refine import refine
from helpers.equations.accuracy.window import WINDOW_PATCHES, Round, Window, within_budget
from helpers.equations.layout.patches import Patchwork, Resolution, Tree
from helpers.equations.reading.problem import Problem
from helpers.equations.weights.scaling import ROUNDING, Sizes, norms
from helpers.equations.weights.start import Guess

PASSES, AIM = 4, 0.7  # each further pass through time aims at this share of tol
TIGHTEST = 1e-13  # the smallest goal that rounding lets a window meet
LONGER = 2.0  # the growth of a window after one that was easy
PATIENCE = 15.0  # seconds after which the pace so far is taken to show whether max_time will do
Result = Callable[[list[Patchwork], float], object]


@dataclass
class Passage:
    """The windows so far. `carried` guesses the last one's error, with all that it inherited."""

    fields: list[Patchwork] = field(default_factory=list)
    carried: Patchwork | None = None
    shares: list[float] = field(default_factory=list)
    sizes: list[Sizes] = field(default_factory=list)
    errors: list[Array] = field(default_factory=list)
    last_error: float = np.inf

    def then(self, last: Round, share: float) -> "Passage":
        """Return the passage with one more window, which is this share of the interval."""
        collocation, estimate = last.fitted.collocation, last.estimate
        error = estimate.difference + inherited(last, self.carried)
        size = np.hypot(norms(collocation, error), estimate.absolute)
        return Passage(
            [*self.fields, last.field], collocation.field(error), [*self.shares, share],
            [*self.sizes, estimate.sizes], [*self.errors, size], last.error,
        )  # fmt: skip

    def variation(self, mean: Array) -> Array:
        """Return how much the functions so far vary about a mean, over the whole interval."""
        parts = [
            np.sqrt(s) * np.hypot(z.variation, z.mean - mean)
            for s, z in zip(self.shares, self.sizes, strict=True)
        ]
        return np.hypot.reduce([0 * mean, *parts])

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
        errors = np.hypot.reduce(np.sqrt(shares)[:, None] * self.errors)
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
    goal, error = tol, np.inf
    for attempt in range(PASSES):
        passage = march(problem, guess, goal, progress, result, keep_relative=attempt > 0)
        if passage.error <= tol or len(passage.fields) == 1:
            return passage
        if goal <= TIGHTEST or (attempt > 1 and passage.error > error / 2):
            break
        error = passage.error
        goal = max(goal * max(AIM * tol / error, 1e-6 if attempt else 1e-3), TIGHTEST)
    worst = passage.fields[
        int(
            np.argmax(
                [
                    (e / (z.variation + 1e-300)).max() > tol
                    for e, z in zip(passage.errors, passage.sizes, strict=True)
                ]
            )
        )
    ]
    progress.reached = np.inf
    progress.fail("growth", worst.edges.mean(axis=1))


def march(
    problem: Problem,
    guess: Guess,
    goal: float,
    progress: Progress,
    result: Result,
    keep_relative: bool,
) -> Passage:
    """Solve window after window. With `keep_relative`, a field that decays keeps its digits."""
    time = None if problem.unknowns else problem.time
    start, stop = problem.geometry.box[time or 0]
    passage, now, length, resolution = Passage(), start, np.inf, problem.resolution
    clock = [(progress.seconds, start)]

    def extended(last: Round) -> Passage:
        return passage.then(last, np.ptp(last.fitted.collocation.box[time or 0]) / (stop - start))

    def report(last: Round) -> None:
        is_whole = last.fitted.collocation.box[time or 0, 1] == stop and last.error < np.inf
        error = extended(last).error if is_whole else np.inf
        progress.report(result([*passage.fields, last.field], error))

    while now < stop:
        end = _end(problem, time, now, length)
        earlier = passage.fields[-1] if passage.fields else None
        window = Window(
            problem, _tree(problem, time, now, end, resolution), goal, guess, time, earlier
        )
        window = replace(window, number=len(passage.fields) + 1)
        window = window if keep_relative else replace(window, floor=passage.variation)
        last = refine(within_budget(window), progress, report)
        passage, reached = extended(last), last.fitted.collocation.box[time or 0, 1]
        if time is None or (passage.error > 1 and reached < stop):
            break
        length = (
            (reached - now) * (LONGER if reached == end else 1)
            if reached < end or end - now >= length
            else length
        )
        resolution = Resolution.joined(
            [problem.resolution, _handed_on(last, time, goal)], len(problem.cuts)
        )
        now = reached
        clock.append((progress.seconds, now))
        _check_pace(clock, stop, progress)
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


def _handed_on(last: Round, time: int, goal: float) -> Resolution:
    """Return how fine the next window must start: as this one ends, but coarser where it may be."""
    collocation = last.fitted.collocation
    patches, end = collocation.patches, collocation.box[time, 1]
    final = patches.leaf[patches.high[:, time] == end]
    blame = last.estimate.blame[patches.high[:, time] == end]
    low, high = patches.tree.low[final], patches.tree.high[final]
    # Merging two patches raises their error by about 2^degree.
    may_merge = np.sqrt(blame * len(final)) * 2.0 ** (collocation.degree / 2) < goal
    widths = (high - low) * np.where(may_merge, 2.8, 1.4)[:, None]
    widths[:, time], high[:, time] = np.inf, np.nextafter(end, np.inf)
    return Resolution(low, high, widths)


def _check_pace(clock: list[tuple[float, float]], stop: float, progress: Progress) -> None:
    """Give up if the later half of the windows so far shows that the end is far out of reach."""
    (then, before), (seconds, now) = clock[len(clock) // 2], clock[-1]
    if seconds > PATIENCE and len(clock) > 10:
        needed = seconds + (stop - now) * (seconds - then) / (now - before)
        if needed > 2 * progress.max_time:
            progress.reached = progress.tol * (needed / progress.max_time) ** 2
            progress.fail("slow")
