"""Watch over a solve: its time and memory, its best result, and its reasons to give up."""

from collections.abc import Callable
from time import perf_counter
from typing import Any, NoReturn

import numpy as np

from helpers.checks import Array, NotConverged
from helpers.equations.weights.collocation import Collocation

MAX_BYTES = 2e9  # of the tables and the factor together. The peak is over twice that.
MAX_PATCHES = 4000  # in one window: neighbours are found by comparing all pairs
ROUGH = 0.1  # an error from which on it says nothing of the tol that is within reach
REDRAW = 0.2  # seconds between updates of the bar, since ticks come far more often
HOW_TO_GET_BEST = "The best so far is this exception's `best`: `sys.last_value.best` in a notebook."
CAUSES = {
    "time": "max_time ran out while the networks were being improved{near}.",
    "slow": "At this rate of progress, max_time would run out: the solution has fine detail, or "
    "goes through many changes.",
    "memory": "The patches would outgrow their memory before they resolve the fine detail, kink or "
    "jump{near}.",
    "detail": "More patches no longer help. The solution seems to have a jump or a "
    "singularity{near}.",
    "missed": "Wider networks and more patches no longer help{near}. In more than three variables, "
    "the solution must be smooth, with no thin layer or clashing corner.",
    "data": "More patches no longer help. A source, coefficient or condition is rough, noisy or "
    "singular{near}, or the equation switches with the solution there.",
    "lasting": "A residual remains{near}, whatever the patches. The conditions contradict each "
    "other or the equation, or there is no solution, or a nonlinear problem needs a better guess.",
    "newton": "The nonlinear iteration did not settle{near}. There may be no solution, or it needs "
    "a better guess.",
    "rounding": "Rounding limits the accuracy: the solution varies little beside its mean, or "
    "errors grow strongly.",
    "underdetermined": "The conditions do not determine one solution{of}: there are too few "
    "conditions, or the problem is at a resonance, where it has no solution or is not unique, or "
    "it is too sensitive to compute.",
    "growth": "Small errors grow along the way{near}, as they do in a chaotic or unstable system, "
    "or before a solution blows up. Try a shorter interval.",
    "blow-up": "The windows shrank to nothing{near}. The solution may blow up there, form a shock, "
    "or leave the range in which the equation is defined.",
    "chosen": "The chosen network and optimizer got no further. Try more iterations or another "
    "learning rate, or leave the choice to solve.",
    "undefined": "The residual is not finite{near}. The equation is undefined there, or at the "
    "functions from which the solve starts (give a guess).",
}


class Progress:
    """Keeps the best solution so far, shows it, and stops a solve whose time is up.

    `due_bar` returns the progress bar, or None while there is none to show.
    """

    def __init__(
        self,
        tol: float,
        max_time: float,
        due_bar: Callable[[], Any] = lambda: None,
        callback: Callable[[Any], Any] | None = None,
    ) -> None:
        self.tol, self.max_time, self.due_bar, self.callback = tol, max_time, due_bar, callback
        self.began = perf_counter()
        self.where: Callable[[Array], str] = str  # names a point
        self.best: Any = None
        self.state = "first fit"  # what the bar says
        self.reached = np.inf  # the error within the window at work, or in the whole
        self.trouble: Array | None = None  # where the patch with the most blame lies

    def quietly(self, tol: float) -> Progress:
        """Return a watch for a solve within this one, which shows nothing."""
        inner = Progress(tol, self.max_time - self.seconds)
        inner.where = self.where
        return inner

    @property
    def seconds(self) -> float:
        """The time used so far."""
        return perf_counter() - self.began

    def report(self, solution: Any) -> None:
        """Take note of a solution. It becomes the best if it is closer, or no other is whole."""
        if self.best is None or solution.error_estimate <= self.best.error_estimate:
            self.best = solution
        if self.best.error_estimate < np.inf or solution.time is None:
            self.state = f"error {self.best.error_estimate:.0e}"
        else:
            self.state = f"up to {solution.fields[-1].edges[solution.time][-1]:.3g}"
        if self.callback:
            self.callback(self.best)

    def tick(self) -> None:
        """Give up if the time is up, though not before there is something to show for it."""
        if (bar := self.due_bar()) is not None and self.seconds > bar.n + REDRAW:
            self._show(bar)
        if self.seconds > self.max_time + (self.best is None):
            self.fail("time")

    def _show(self, bar: Any) -> None:
        bar.bar_format = "{desc} {bar} {n:.0f} s of {total:.0f} s"
        bar.set_description_str(f"solve: {self.state}, tol {self.tol:g}", refresh=False)
        bar.update(min(self.seconds, self.max_time) - bar.n)

    def check_size(self, patches: int, weights: int) -> None:
        """Give up before any points are laid out, if the patches' own blocks would not fit."""
        if patches > MAX_PATCHES or 2 * 8.0 * patches * weights**2 > MAX_BYTES:
            self.fail("memory")

    def check_memory(self, collocation: Collocation) -> None:
        """Give up before a factorisation that would not fit."""
        if memory(collocation) > MAX_BYTES:
            self.fail("memory")

    def fail(self, cause: str, point: Array | None = None, of: str = "") -> NoReturn:
        """Raise `NotConverged` with one of the causes, or with a message of its own."""
        point = self.trouble if point is None else point
        near = "" if point is None else f" near {self.where(point)}"
        parts = [CAUSES[cause].format(near=near, of=of) if cause in CAUSES else cause]
        whole = np.inf if self.best is None else self.best.error_estimate
        reached = whole if whole < ROUGH else self.reached
        if (
            self.tol < reached < ROUGH
            and cause in CAUSES
            and cause not in ("underdetermined", "undefined", "blow-up", "lasting", "newton")
        ):
            digit = 10.0 ** np.floor(np.log10(reached))
            looser = np.ceil(reached / digit + 0.5) * digit
            parts.append(f"You asked for tol={self.tol:g}, and tol={looser:.0e} is within reach.")
        if self.best is not None:
            parts.append(HOW_TO_GET_BEST)
        raise NotConverged(" ".join(parts), self.best) from None


def memory(collocation: Collocation) -> float:
    """Return the bytes that the tables, J'J and its factor take."""
    size, laws = collocation.shape[1] * collocation.shape[2], collocation.laws
    tables = sum(t.entries(own) for b in laws for t, own in zip(b.tables, b.orders, strict=True))
    written_out = size * max(block.share.shape[1] * block.formula.rows for block in laws)
    own, factor = len(collocation.patches) * size**2, collocation.ordering.plan(size).entries
    return 8.0 * (tables + written_out + own + factor)
