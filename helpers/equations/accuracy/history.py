"""What the rounds on one window have shown so far, and when that is a reason to give up."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from helpers.equations.accuracy.estimate import Estimate
from helpers.equations.accuracy.pacing import WINDOW_GAIN
from helpers.equations.accuracy.progress import MAX_BYTES, MAX_PATCHES, Progress, memory
from helpers.equations.accuracy.split import centres
from helpers.equations.accuracy.window import Round
from helpers.equations.weights.scaling import norms

MAX_GAIN = 2e6  # from residual to error: its square is all that a Cholesky factor can bear
STALLED_ROUNDS, STALLED_GROWTH = 25, 30  # that may pass, or in size, without the error halving
PATIENT_ROUNDS = 4  # for trouble at a window's start, for LM to settle, or for growth to go away


@dataclass
class History:
    """The `errors` of the rounds since the window last changed, and their `sizes`, of the limit.

    `harmless_gain` is one that stayed when the patches followed its direction, so hides nothing.
    """

    progress: Progress
    sizes: list[float] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    harmless_gain: float = 0.0
    unsettled: int = 0
    relapses: int = 0

    @property
    def is_patient(self) -> bool:
        """Whether only a few rounds have passed."""
        return len(self.errors) <= PATIENT_ROUNDS

    def locate(self, last: Round) -> None:
        """Tell the progress how far this window has come, and where its trouble lies."""
        as_a_goal = last.error * last.window.goal / last.window.target
        self.progress.reached = min(self.progress.reached if self.errors else np.inf, as_a_goal)
        self.progress.trouble = None
        if last.error > last.window.target:
            worst = last.estimate.blame.argmax()
            self.progress.trouble = centres(last.fitted.collocation, last.estimate)[worst]

    def shorten(self, last: Round) -> None:
        """Start anew. Growth that comes back with each finer scale marks an ill-posed problem."""
        has_grown = last.estimate.weakest.gain > WINDOW_GAIN and last.fitted.converged
        self.relapses += bool(self.errors) and has_grown
        if self.relapses > PATIENT_ROUNDS:
            self.progress.fail("underdetermined")
        self.forget()

    def forget(self) -> None:
        """Drop the rounds so far, since they were on a longer window."""
        self.sizes, self.errors = [], []

    def check_determined(self, last: Round, report: Callable[[Round], None]) -> None:
        """Give up if some change of the solution goes all but unnoticed by the residuals."""
        collocation, weakest = last.fitted.collocation, last.estimate.weakest
        if weakest.gain > MAX_GAIN and last.fitted.converged:
            report(last._replace(estimate=replace(last.estimate, error=np.inf)))
            moves = norms(collocation, weakest.direction)[collocation.shape[1] :]
            pairs = zip(collocation.problem.unknowns, moves, strict=True)
            names = " and ".join(unknown.name for unknown, move in pairs if move > 0.1)
            self.progress.fail("underdetermined", of=f", nor {names}" if names else "")

    def add(self, last: Round) -> None:
        """Take note of a round that fell short, and give up if further ones will not help."""
        collocation, estimate, window = last.fitted.collocation, last.estimate, last.window
        is_doubted = estimate.error <= window.target and estimate.weakest.gain < WINDOW_GAIN
        self.harmless_gain = 1.3 * estimate.weakest.gain if is_doubted else 0.0
        self.unsettled = 0 if last.fitted.converged else self.unsettled + 1
        if self.unsettled > PATIENT_ROUNDS:
            self.progress.fail("newton")
        patches = len(collocation.patches)
        self.sizes.append(max(memory(collocation) / MAX_BYTES, patches / MAX_PATCHES))
        self.errors.append(estimate.error)
        if self._has_stalled(estimate, window.target):
            if window.earlier and np.ptp(window.span) < 1e-6 * np.ptp(window.interval):
                self.progress.fail("blow-up")
            is_elusive = not estimate.weakest.is_resolved and estimate.error <= window.target
            self.progress.fail("underdetermined" if is_elusive else estimate.cause)
        if self._error_at_the_limit() > 10 * window.target:
            self.progress.fail("memory" if estimate.cause == "detail" else estimate.cause)

    def _has_stalled(self, estimate: Estimate, goal: float) -> bool:
        errors = np.array(self.errors)
        since = int(np.argmax(errors < 2 * errors.min()))  # the error has not halved since then
        rounds, growth = len(errors) - 1 - since, self.sizes[-1] / self.sizes[since]
        is_noise = estimate.cause == "rounding" and rounds > 1 and estimate.error > goal
        is_costly = self.sizes[-1] > 0.05 and growth > STALLED_GROWTH and rounds >= PATIENT_ROUNDS
        return is_noise or is_costly or rounds > STALLED_ROUNDS

    def _error_at_the_limit(self) -> float:
        """Extrapolate the last rounds to the limit in size, once that is near. Until then, 0."""
        sizes, errors = self.sizes, self.errors
        if sizes[-1] <= 0.25 or len(errors) < 4:
            return 0.0
        rate = np.log(errors[-4] / errors[-1]) / np.log(max(sizes[-1] / sizes[-4], 1.01))
        return errors[-1] * sizes[-1] ** max(rate, 0)
