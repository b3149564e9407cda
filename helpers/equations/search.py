"""The course of one solve: its windows, its passes through them, and when it gives up."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import NoReturn

import numpy as np

from helpers.checks import Array, NotConverged
from helpers.equations.judging import sensitivity
from helpers.equations.refining import Refinement, Run, misfit
from helpers.equations.residuals import System, rms
from helpers.equations.sampling import uniform
from helpers.equations.solution import Solution
from helpers.equations.windows import Fit, march

MAX_SENSITIVITY = 1e5
MAX_MISFIT = 0.3
SHORTEST_WINDOW = 1e-10  # as a share of the interval
CAUSES = {
    "interrupt": "The solve was interrupted.",
    "time": "max_time ran out. The solution may have fine detail, a kink or a jump.",
    "stall": "Training stalled. The conditions may contradict each other or the equation, the "
    "solution may have a kink or a jump, or a nonlinear problem may need a better guess.",
    "chosen": "The chosen network and optimizer got no further. Try more iterations or "
    "another learning rate, or leave the choice to solve.",
    "loose": "The conditions do not determine one solution: there are too few conditions, or "
    "there is no solution, or it is too sensitive to compute.",
    "data": "The best fit misses the data by {:.0%}: the model or the guess may be wrong.",
    "drift": "Two passes through time drift apart, so small errors grow along the way, as they do "
    "in a chaotic or unstable system. Try a shorter interval.",
    "shrink": "The windows shrank to nothing at {:.6g}. The solution may blow up there, or the "
    "equation be undefined.",
    "nan": "The residual is not finite. The equation may be undefined in part of the domain, or "
    "where the solve starts (give a guess), or the optimizer diverged.",
}


class Search:
    """One solve. `blank` is its solution without the fields, and `show` gets the best so far."""

    def __init__(
        self,
        system: System,
        run: Run,
        blank: Solution,
        tol: float,
        max_time: float,
        show: Callable[[Solution], None],
    ) -> None:
        self.system, self.run, self.blank, self.tol, self.show = system, run, blank, tol, show
        self.deadline = perf_counter() + max_time
        self.done: list[Fit] = []  # the finished windows of the current pass
        self.best = blank
        self.first_pass = True

    def solve(self) -> Solution:
        """Return a solution that meets the tolerance, or fail with a cause."""
        # Ordinary equations are cheap, and their errors add up over many windows.
        ordinary = len(self.system.edges) == 1 and self.system.time is not None
        local = max(self.tol / 100, 1e-12) if ordinary else self.tol
        fits = self._pass(local, np.inf)
        if len(fits) > 1:
            return self._compare_passes(fits, local)
        self.best = self._solution(fits, fits[0].error)
        if not fits[0].error <= self.tol:
            self.fail("chosen" if self.run.fixed else "stall")
        if (self.best.data_misfit or 0) > MAX_MISFIT:
            self.fail("data", self.best.data_misfit)
        return self.best

    def fail(self, cause: str, *details: object) -> NoReturn:
        """Raise `NotConverged`, with the best solution so far."""
        error = self.best.error_estimate
        reached = f"the best estimate is {error:.1e}" if error < np.inf else "the error is unknown"
        message = f"{CAUSES[cause].format(*details)} With tol={self.tol:g}, {reached}."
        raise NotConverged(message, self.best if self.best.fields else None) from None

    def _compare_passes(self, fits: list[Fit], local: float) -> Solution:
        """Go through time again, with other networks and windows, until two passes agree.

        Each window hands its error on to the next, where it may grow. No local estimate sees that.
        """
        self.best, self.first_pass = self._solution(fits, np.inf), False
        points = uniform(self.system.edges, 4000, self.run.rng)
        coordinates = dict(zip(map(str, self.blank.reader.variables), points.T, strict=True))
        functions = tuple(self.blank.functions)

        def values(fits: list[Fit]) -> Array:
            return np.atleast_2d(self._solution(fits, np.inf)[functions](**coordinates)).T

        later = values(fits)
        for _ in range(3):
            earlier, first = later, fits[0].field.edges[self.system.time or 0]
            fits = self._pass(local, 0.7 * np.ptp(first))
            later, floor = values(fits), 1e-6 * fits[0].field.scales
            error = 3 * float(np.max(rms(later - earlier) / np.maximum(rms(later), floor)))
            error = max(error, float(np.linalg.norm([fit.error for fit in fits])) / 3)
            hopeless = error > 0.1 and self.best.error_estimate < np.inf
            if error < self.best.error_estimate:
                self.best = self._solution(fits, error)
            if error <= self.tol:
                return self.best
            if hopeless or max(fit.error for fit in fits) > local:
                break
            local = max(local * min(0.2, self.tol / error), 1e-12)
        self.fail("stall" if max(fit.error for fit in fits) > self.tol else "drift")

    def _solution(self, fits: list[Fit], error: float) -> Solution:
        fields = [fit.field for fit in fits]
        misfits = [misfit(r, fields[0]) for r in self.system.residuals if r.points is not None]
        worst = max(misfits, default=None)
        return replace(self.blank, fields=fields, error_estimate=error, data_misfit=worst)

    def _report(self, fit: Fit, whole: bool) -> None:
        """Note the best fit of the current window, and stop if the time is up."""
        if self.first_pass:
            self.best = self._solution([*self.done, fit], fit.error if whole else np.inf)
        self.show(self.best)
        if perf_counter() > self.deadline and not (whole and fit.error <= self.tol):
            self.fail("time")

    def _pass(self, tol: float, length: float) -> list[Fit]:
        """Solve window after window, to `tol` in each."""
        self.done = []
        for fit in march(self.system, partial(self._fit, tol), length):
            self.done.append(fit)
        return self.done

    def _fit(self, tol: float, window: System) -> Fit:
        """Fit one window, or ask for a shorter one."""
        axis, marching = window.time or 0, window.time is not None
        share = np.ptp(window.edges[axis]) / np.ptp(self.system.edges[axis])
        ordinary = marching and len(window.edges) == 1
        earlier = [fit.field for fit in self.done]
        search = Refinement(window, tol, self.run, earlier, lambda f: self._report(f, share == 1))

        def loose() -> bool:
            if earlier or not self.first_pass:
                return False
            return sensitivity(window.residuals, search.best.field, self.run.rng) > MAX_SENSITIVITY

        rung = 0 if self.run.fixed else search.shallow(3 if ordinary else 8)
        shorter = Fit(search.best.field, np.inf, growth=0.25 if ordinary else 0.4)
        if marching and not rung and (ordinary or (share > 1e-3 and search.hurried())):
            if share < SHORTEST_WINDOW:
                self.best = self._solution(self.done, np.inf) if self.done else self.blank
                self.fail("shrink", window.edges[axis][0])
            return shorter
        # Deep training would be wasted on a linear problem that is loose.
        hopeless = not (rung or self.run.fixed) and window.linear and loose()
        if self.run.fixed:
            search.chosen()
        elif not rung and not hopeless:
            search.deep()
        if min(search.judge.residuals) == np.inf:
            self.fail("nan")
        if hopeless or loose():
            if share > 0.01 and (ordinary or search.hurried(5)):
                return shorter  # growth over a long window looks the same
            self.best = self._solution([search.best], np.inf)
            self.fail("loose")
        return replace(search.best, growth=2.0 if 0 < rung <= 2 else 1.2)
