"""A stretch of time that is solved at once, and how much its error counts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from helpers.checks import Array
from helpers.equations.accuracy.estimate import Estimate
from helpers.equations.accuracy.unseen import lifetimes
from helpers.equations.layout.patches import Patchwork, Tree
from helpers.equations.reading.problem import Problem
from helpers.equations.weights.collocation import Collocation
from helpers.equations.weights.newton import Fitted
from helpers.equations.weights.scaling import NOISE, sizes_at
from helpers.equations.weights.start import Guess
from helpers.equations.weights.tables import Mass

WINDOW_SHARE = 0.4  # of the goal, for each of several windows, since their errors add up
EARLY = 0.1  # the share of the interval that counts as its beginning
FADING_WINDOWS = 1.5  # times its share of the interval: how much a window counts if errors fade
LOSSES = 0.4  # times its number: how much a window's end counts if errors stay


@dataclass(frozen=True)
class Window:
    """A part of the problem to solve to `goal`: all of it, or with `time` a stretch of that axis.

    `floor` gives the least variation that errors are relative to, for functions of given means.
    Fits show whether fine detail `fades`, as it does by diffusion, and what variation is `expected`
    over the whole interval. A `hopeful` window counts on both, and `march` checks the outcome.
    """

    problem: Problem
    tree: Tree
    goal: float
    guess: Guess
    time: int | None = None
    earlier: Patchwork | None = None
    floor: Callable[[Array], Array | float] = lambda mean: 0.0
    number: int = 1
    hopeful: bool = False
    fades: bool = False
    expected: Array | float = 0.0

    def until(self, end: float) -> Window:
        """Return the window, ending sooner."""
        return replace(self, tree=self.tree.until(self.time or 0, end))

    def after(self, fitted: Fitted) -> Window:
        """Return the window with the patches of a fit on it, and with what that has shown."""
        collocation = fitted.collocation
        window = replace(self, tree=collocation.patches.tree)
        if not (self._varies_in_space and fitted.converged):
            return window
        if window.is_whole:
            window = replace(window, expected=sizes_at(collocation, fitted.x).variation)
        return replace(window, fades=lifetimes(fitted).min() < EARLY * np.ptp(self.interval))

    @property
    def interval(self) -> tuple[float, float]:
        """The start and the end of all windows together."""
        return tuple(self.problem.geometry.box[self.time or 0])

    @property
    def span(self) -> tuple[float, float]:
        """Its own start and end."""
        return self.tree.low[0, self.time or 0], self.tree.high[0, self.time or 0]

    @property
    def is_whole(self) -> bool:
        """Whether it covers the whole problem, so that there are no other windows."""
        return self.span == self.interval

    @property
    def forgets_errors(self) -> bool:
        """Whether we count on its errors to fade."""
        return self.hopeful and self.fades

    @property
    def keeps_errors(self) -> bool:
        """Whether the equations keep fine detail, as waves do, which the networks lose for good."""
        return self._varies_in_space and not self.fades

    @property
    def _varies_in_space(self) -> bool:
        return self.time is not None and int(self.problem.orders.any(axis=0).sum()) > 1

    @property
    def target(self) -> float:
        """The error to reach: the goal, or a share of it if there are other windows."""
        return self.goal if self.is_whole else WINDOW_SHARE * self.goal

    def least_variation(self, mean: Array) -> Array | float:
        """Return the `floor`. Whether rounding matters is for all windows together to say."""
        if self.is_whole:
            return self.floor(mean)
        least = np.maximum(self.floor(mean), NOISE * abs(mean) / self.target)
        return np.maximum(least, self.expected) if self.forgets_errors else least


class Round(NamedTuple):
    """A fit on a window with its estimate, as one round of the loop leaves them."""

    fitted: Fitted
    estimate: Estimate
    window: Window

    @property
    def field(self) -> Patchwork:
        """The functions that were fitted."""
        return self.fitted.collocation.field(self.fitted.x)

    @property
    def error(self) -> float:
        """The estimate, if it can be trusted."""
        return self.estimate.error if self.estimate.weakest.is_resolved else np.inf


def masses(window: Window, fitted: Fitted) -> list[tuple[float, Mass]]:
    """Return the means by which a window's error is measured, each with its weight.

    One is over the window, and one over its end, which it hands on. The first counts by the
    window's share of the interval. The n-th window gets 1 / n^2 of the allowance, so that all of
    them together stay within it. If errors fade, the windows grow fast, and only a few matter.
    """
    collocation, time = fitted.collocation, window.time
    if time is None or window.is_whole:
        return [(1.0, collocation.mass)]
    share, end = np.ptp(window.span) / np.ptp(window.interval), window.span[1]
    own = min(share * (FADING_WINDOWS if window.forgets_errors else window.number**2), 1.0)
    if end == window.interval[1]:
        return [(own if window.forgets_errors else 1.0, collocation.mass)]
    patches, weights = collocation.patches, handed_on_weights(window, fitted)
    areas = final_areas(window, collocation)
    place = tuple(end if axis == time else None for axis in range(patches.low.shape[1]))
    final = collocation.mass_at(collocation.regions.at([place]), areas * weights)
    return [(own, collocation.mass), (float(areas @ weights), final)]


def final_areas(window: Window, collocation: Collocation) -> Array:
    """Return each patch's share of the window's end."""
    low, high = collocation.patches.low[:, window.time], collocation.patches.high[:, window.time]
    areas = (high == window.span[1]) * collocation.volumes / (high - low)
    return areas / areas.sum()


def handed_on_weights(window: Window, fitted: Fitted) -> Array:
    """Return how much each patch's error counts at the window's end: in full, as a rule.

    An error that fades counts by the share of the interval for which it lasts. Errors that stay add
    up, so each window gets less of the allowance than the one before.
    """
    weights = np.ones(len(fitted.collocation.patches))
    if window.forgets_errors:
        elapsed = window.span[1] - window.interval[0]
        return np.minimum((elapsed + lifetimes(fitted)) / np.ptp(window.interval), weights)
    return LOSSES * window.number * weights if window.keeps_errors else weights
