"""A stretch of time that is solved at once: how its error counts, and when it is too long."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from helpers.checks import Array
from helpers.equations.accuracy.estimate import Estimate
from helpers.equations.accuracy.progress import Progress
from helpers.equations.layout.patches import Patchwork, Tree
from helpers.equations.reading.problem import Problem
from helpers.equations.weights.collocation import Collocation
from helpers.equations.weights.newton import Fitted
from helpers.equations.weights.scaling import NOISE
from helpers.equations.weights.start import Guess
from helpers.equations.weights.tables import Mass

ASTRAY = 0.2  # a fit with a larger error may have missed the solution, and is nothing to build on
WINDOW_GAIN = 1e3  # growth beyond this is left to the error that windows carry along
WINDOW_PATCHES = (32, 120, 40)  # by the number of variables: with more, two windows are faster
WINDOW_SHARE = 0.4  # of the goal, for each of several windows, since their errors add up
SHORTER = 0.25  # the share that is left of a window that was too long
OPENING = 1 / 8  # the share of a window that counts as its start, which a shorter one would keep
LATE_PATCHES = 0.4  # with a smaller share of the patches after that, halving would shed too few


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
    def is_whole(self) -> bool:
        """Whether it covers the whole problem, so that there are no other windows."""
        return self.span == tuple(self.problem.geometry.box[self.time or 0])

    @property
    def target(self) -> float:
        """The error to reach: the goal, or a share of it if there are other windows."""
        return self.goal if self.is_whole else WINDOW_SHARE * self.goal

    def least_variation(self, mean: Array) -> Array | float:
        """Return the `floor`. Whether rounding matters is for all windows together to say."""
        rounding = 0 if self.is_whole else NOISE * abs(mean) / self.target
        return np.maximum(self.floor(mean), rounding)

    @property
    def span(self) -> tuple[float, float]:
        """Its start and its end."""
        return self.tree.low[0, self.time or 0], self.tree.high[0, self.time or 0]


class Round(NamedTuple):
    """A fit with its estimate, as one round of the loop leaves them."""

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


def masses(window: Window, collocation: Collocation) -> list[tuple[float, Mass]]:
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


def is_too_long(window: Window, last: Round, trouble: Array | None, is_patient: bool) -> bool:
    """Return whether the fit went astray in time, or errors grow too much within the window.

    Trouble at the very start, as where conditions clash, is split while we are patient.
    """
    if window.time is None:
        return False
    estimate, (start, end) = last.estimate, window.span
    if not last.fitted.converged or (estimate.weakest.gain > WINDOW_GAIN and _grows(window, last)):
        return True
    if estimate.error < ASTRAY or trouble is None:
        return False
    if len(trouble) == 1:
        return not is_patient or trouble[0] > start + SHORTER * (end - start)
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


def shortened(window: Window, progress: Progress, cause: str, point: Array | None = None) -> Window:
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
        if (starts > start + OPENING * (end - start)).mean() < LATE_PATCHES:
            break
        window = window.until((start + end) / 2)
    return window
