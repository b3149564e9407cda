"""`least_squares`: descents from the caller's start and from further ones, and their best end."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

import numpy as np

from helpers.checks import Array, NotConverged, check_array, check_count, interrupted
from helpers.curves import starts
from helpers.curves.descent import End, descend, fault
from helpers.curves.fit import Fit
from helpers.curves.residuals import Function, Residuals, check_bounds
from helpers.levenberg import MAX_ENTRIES, MAX_PARAMETERS
from helpers.runtime import numerics

# Three ways to descend: the usual one, with timid steps, and with one damping for all parameters.
DAMPINGS = [(1e-3, True), (1e3, True), (1e-3, False)]
MAX_STARTS = 60  # random ones, while the best end is in doubt
MAX_CHANGES = 400  # further starts times parameters: among many parameters, guessing finds nothing
DECADES = 1.0, 4.0  # the most by which the first and the last random start scale a parameter
TRIAL_ITERATIONS = 40  # in which a further start must get below the best cost
STALLED = (
    1e-5  # a fall in the cost by a smaller share ends such a trial, unless it is heavily damped
)
SAME_COST = 1e-3  # costs that differ by a smaller share count as one minimum


def least_squares(
    residual: Function,
    x0: Any,
    jacobian: Function | None = None,
    *,
    bounds: Any = None,
    max_iterations: int = 2000,
) -> Fit:
    """Minimise ``sum(residual(x) ** 2)``, and give the parameters with their standard errors.

    Parameters
    ----------
    residual : function
        Takes a vector of parameters. Where error bars are known, divide by them.
    x0 : array
        The start. If it leads to a doubtful minimum, further starts look for a lower one.
    jacobian : function, optional
        Returns the derivatives, (residuals, parameters). By default they are estimated.
    bounds : (lower, upper), optional
        Each is a number, or one for each parameter, with ``np.inf`` for no bound.
    max_iterations : int
        The most from any one start.

    Raises
    ------
    NotConverged
        If the search ends where the cost still falls, or where a parameter has no effect.
    KeyboardInterrupt
        On Ctrl-C. Either has the best fit so far as ``best``.
    """
    x = np.atleast_1d(check_array("x0", x0))
    if x.ndim > 1:
        raise ValueError(f"x0 must be a vector, but has shape {x.shape}.")
    check_count("The number of parameters in x0", len(x), high=MAX_PARAMETERS)
    check_count("max_iterations", max_iterations)
    if not callable(residual) or not (jacobian is None or callable(jacobian)):
        raise TypeError(
            "residual and jacobian must be functions of the parameters. Give bounds by name."
        )
    lower, upper = check_bounds(bounds, x)

    with numerics():
        r = check_array("residual(x0)", residual(x.copy())).ravel()
        check_count("The number of residuals times parameters", len(r) * len(x), high=MAX_ENTRIES)
        f = Residuals(residual, jacobian, len(r), lower, upper)
        search = Search(f, Fit(x, float(r @ r), r, 0), max_iterations)
        try:
            fit, _, cause = search.run()
            if not cause:
                covariance = search.probe.covariance(fit.x, fit.cost)
                return fit.with_covariance(covariance, f.at_bounds(fit.x))
        except KeyboardInterrupt:
            raise interrupted(search.lowest) from None
    advice = "Check jacobian, or try" if jacobian else "Try"
    raise NotConverged(f"No minimum was found: {cause}. {advice} another x0.", fit)


class Search:
    """The descents of one call. `best` is the best end so far, and `lowest` the lowest fit."""

    best: End

    def __init__(self, f: Residuals, start: Fit, max_iterations: int) -> None:
        self.f, self.x0, self.max_iterations = f, start.x, max_iterations
        self.probe = replace(f, is_probing=True)
        self.rng = np.random.default_rng(0)  # so that a call always gives the same answer
        self.lowest = start
        self.known_costs: list[float] = []

    def run(self) -> End:
        """Return the best end of all the descents."""
        self._from_x0()
        for start in starts.nudged(self.x0, self.best, self.rng):
            if not self.best.is_exact and (end := self._attempt(start, *DAMPINGS[0])):
                self.best = min(self.best, end, key=lambda end: end.fit.cost)  # fault or not
        doubted = None
        further = islice(self._further_starts(), MAX_CHANGES // len(self.x0))
        for start, (damping, rescale) in zip(further, cycle(DAMPINGS)):
            if self.best is not doubted and not starts.is_in_doubt(self.probe, self.x0, self.best):
                break
            doubted = self.best
            if end := self._attempt(start, damping, rescale):
                self.best = min(self.best, end, key=lambda end: end.score)
        return self.best._replace(fit=self._with_signs_of_x0(self.best.fit))

    def _from_x0(self) -> None:
        ends = []
        for damping, rescale in DAMPINGS:
            ends.append(self._finish(self.f, self.x0, 0, damping, rescale))
            if not ends[-1].fault:
                break
        self.best = min(ends, key=lambda end: end.score)

    def _further_starts(self) -> Iterator[Array]:
        for j in range(len(self.x0)):
            yield starts.negated(self.best.fit.x, j)
        for i, decades in enumerate(np.linspace(*DECADES, MAX_STARTS)):
            # A degenerate end says little of where to look. Most constants of nature are positive.
            centres = self.x0, abs(self.x0) if self.best.is_degenerate else self.best.fit.x
            yield starts.scattered(self.f, centres[i % 2], decades, self.rng)

    def _attempt(self, x: Array, damping: float, rescale: bool) -> End | None:
        """Descend briefly from a further start, and in full if it may beat the best end."""
        x, cost, done = self.f.clip(x), np.inf, 0
        steps = descend(self.probe, x, damping, rescale)
        for step in islice(steps, min(TRIAL_ITERATIONS, self.max_iterations)):
            has_stalled = step.cost > (1 - STALLED) * cost and step.damping < 1
            x, cost, done = step.x, step.cost, done + 1
            if has_stalled:
                break
        if cost < self.best.score and not any(_is_same(cost, known) for known in self.known_costs):
            return self._finish(self.probe, x, done, *DAMPINGS[0])
        return None

    def _finish(self, f: Residuals, x: Array, done: int, damping: float, rescale: bool) -> End:
        """Descend from `x`, which took `done` iterations, until no step lowers the cost."""
        steps = descend(f, x, damping, rescale)
        try:
            for step in islice(steps, self.max_iterations - done):
                x, done = step.x, done + 1
        finally:  # Ctrl-C keeps the steps so far
            r = self.probe(x)
            fit = Fit(x, float(r @ r), r, done)
            self.lowest = min(self.lowest, fit, key=lambda fit: fit.cost)
        self.known_costs.append(fit.cost)
        J = self.probe.differences(x)
        cause = "max_iterations was reached" if next(steps, None) else fault(self.probe, fit, J)
        return End(fit, J, cause)

    def _with_signs_of_x0(self, fit: Fit) -> Fit:
        """Give x0's sign to each parameter whose sign makes no difference, such as a width."""
        for j in np.flatnonzero(fit.x * self.x0 < 0):
            x = self.f.clip(starts.negated(fit.x, int(j)))
            if np.array_equal(self.probe(x), fit.residuals):
                fit = fit._replace(x=x)
        return fit


def _is_same(cost: float, other: float) -> bool:
    return abs(cost - other) <= SAME_COST * other < np.inf
