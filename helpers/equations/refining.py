"""Choose, train and grow the network on one box until its estimated error is small enough.

Smooth solutions need only one wide layer of random units, with LM on the output weights: for a
linear equation that is a single step. Fronts and kinks need a deep network with every weight
trained, on points that gather where the residual is large.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from helpers.checks import Array
from helpers.equations.collocation import Collocation
from helpers.equations.field import Field, blank
from helpers.equations.judging import Judge
from helpers.equations.residuals import Residual, System, rms
from helpers.equations.sampling import Walkers, draw
from helpers.equations.windows import Fit
from helpers.levenberg import LevenbergMarquardt
from helpers.rules import Rule, State

MAX_OUTPUT_WEIGHTS = 2400
FIRST_WIDTH = (12, 50, 150, 300)  # by the number of variables
STEEPNESS = 0.06  # of random units, for each unit that lies along an axis
DEEP = [(width,) * 5 for width in (5, 8, 12, 16, 21)]
DEEP_OPTIMIZER = LevenbergMarquardt(decrease=0.6, geodesic=False, corrections=15)
ROWS = 3  # residuals for each parameter of a deep network


@dataclass
class Run:
    """The choices that hold for a whole solve."""

    rng: np.random.Generator
    hidden: tuple[int, ...] | None = None
    optimizer: Rule | LevenbergMarquardt | None = None
    iterations: int | None = None

    @property
    def fixed(self) -> bool:
        """Whether the user chose the network or its training."""
        return bool(self.hidden or self.optimizer or self.iterations)


class Refinement:
    """The search for a field that solves `system` to `tol`. `best` holds the best fit so far.

    `report` gets that fit after each round of training, and may raise to stop the search.
    `earlier` holds the fields of the windows before this one.
    """

    def __init__(
        self,
        system: System,
        tol: float,
        run: Run,
        earlier: list[Field],
        report: Callable[[Fit], None],
    ) -> None:
        self.system, self.tol, self.run, self.rng, self.report = system, tol, run, run.rng, report
        self.residuals, self.dimensions = system.residuals, len(system.edges)
        scales, boost = (earlier[-1].scales, 1.0) if earlier else guess_scales(system, self.rng)
        floor = np.maximum(1e-6 * scales, 1e-280)
        if earlier and self.dimensions > 1:
            # What is left of a field that has died away is rough noise, and not worth resolving.
            floor = 0.3 * np.max([field.scales for field in earlier], axis=0)
        self.field = blank(system.edges, boost * scales, system.constants)
        self.widest = MAX_OUTPUT_WEIGHTS // self.field.network.sizes[-1]
        self.judge = Judge(system, self.field, floor, self.rng)
        self.best = Fit(self.field, np.inf)
        self.walkers = [Walkers(self.rng) for _ in self.residuals]

    def shallow(self, rungs: int) -> int:
        """Double one layer of random units. Return the rung that sufficed, or 0 if none did."""
        width = max(1, min(FIRST_WIDTH[self.dimensions - 1], self.widest // 4))
        self._start((width,), self._steepness(width))
        return self._ladder(width, rungs)

    def deep(self) -> None:
        """Train every weight by LM, and grow when progress slows. Polish large networks."""
        self.judge.records = []
        self._start(DEEP[0], 1.0, penalty=3e-3)  # large output weights would stall the rest
        reached, state = [], State()
        for stage, hidden in enumerate(DEEP):
            self.field = self.field.grown(hidden, self.rng, 1.0)
            since, fall = len(self.judge.residuals), 1.3 if hidden == DEEP[-1] else 3
            # The smallest network only has to find the solution's outline.
            for met in islice(self._rounds(DEEP_OPTIMIZER, state, 4 + stage), None if stage else 7):
                if met:
                    return
                recent = self.judge.residuals[since:]
                if not min(recent[-4:]) < min(recent[:-4], default=np.inf) / fall:
                    break
            reached.append(min(recent))
            if stage < 3:
                continue
            if not reached[-1] < reached[-3] / 1.2:
                return
            trained, records = self.field, self.judge.records
            if recent[-1] < 1e-3 and self._ladder(max(hidden[-1], self.widest // 4), 3):
                return
            self.field, self.judge.records = trained, records

    def chosen(self) -> None:
        """Train the network that the user chose, with their optimizer, for their iterations."""
        optimizer = self.run.optimizer or LevenbergMarquardt()
        each, total = (200, 10_000) if isinstance(optimizer, Rule) else (15, 1500)
        self._start(self.run.hidden or (16, 16), 1.0)
        any(self._rounds(optimizer, State(), each, self.run.iterations or total))

    def hurried(self, limit: float = 15) -> bool:
        """Return whether the best field changes so fast that a shorter window should help."""
        if self.system.time is None:
            return False
        zero = (0,) * self.dimensions
        step = tuple(int(axis == self.system.time) for axis in range(self.dimensions))
        found = self.best.field.derivatives(self.judge.points[:500], [zero, step])
        length = np.ptp(self.system.edges[self.system.time])
        return bool(np.any(length * abs(found[step]).sum(0) > limit * abs(found[zero]).sum(0)))

    def _steepness(self, width: int) -> float:
        """Return how steep new units should be. More of them can afford finer detail."""
        return STEEPNESS * width ** (1 / self.dimensions)

    def _start(self, hidden: tuple[int, ...], steepness: float, penalty: float = 1e-7) -> None:
        """Begin a new network. For a nonlinear problem, fit it to the conditions and the guess."""
        field = blank(self.system.edges, self.field.scales, self.system.constants)
        self.field = field = field.grown(hidden, self.rng, steepness)
        if not self.system.linear:
            easy = [r for r in self.residuals if r.linear and not r.interior] + self.system.guesses
            samples = self._drawn(easy, 100 * self.dimensions)
            fitted = Collocation(field, samples, output_only=True).linear_fit(penalty)
            self.field = replace(fitted, constants=self.system.constants)

    def _ladder(self, width: int, rungs: int) -> int:
        """Keep doubling the last hidden layer and fitting the output weights, while that pays."""
        *before, _, outputs = self.field.network.sizes[1:]
        linear, left = self.system.linear, self.judge.residuals
        for rung in range(1, rungs + 1):
            steepness, size = self._steepness(width), width * outputs
            count = 4 * width + 500 if before else 3 * width + 20
            if rung > 1 and not linear and not before and left[-1] > 0.01:
                # A fit that coarse may sit in a false minimum, so start anew, at times larger.
                self._start((width,), steepness)
                self.field = replace(self.field, scales=self.field.scales * rung ** (rung % 2))
            field = self.field.grown((*before, width), self.rng, steepness)
            samples = self._gathered(count) if before else self._drawn(self.residuals, count)
            problem = Collocation(field, samples, output_only=True, lenient=bool(before))
            iterations = 25 if size < 200 else 6 if size < 500 else 3
            fitted = problem.linear_fit() if linear else problem.newton(iterations)
            if self._accept(fitted, cautious=True):
                return rung
            width *= 2
            costly = size > (500 if linear else 150) and rung > (1 if before else 2)
            slow = costly and not left[-1] < left[-2] / (2 if linear or size < 300 else 5)
            if width > self.widest or slow or (costly and self.hurried()):
                break
        return 0

    def _rounds(
        self, optimizer: Rule | LevenbergMarquardt, state: State, each: int, total: int = 10**6
    ) -> Iterator[bool]:
        """Take `each` steps on new points, again and again, and yield whether `tol` is met."""
        network = self.field.network
        count = min(ROWS * network.size, 8000) // network.sizes[-1] + 50
        for done in range(0, total, each):
            problem = Collocation(self.field, self._gathered(count), lenient=not self.run.fixed)
            last = deque(islice(problem.steps(optimizer, state), min(each, total - done)), maxlen=1)
            yield self._accept(problem.result(last[0] if last else problem.start), cautious=False)
            if self.judge.residuals[-1] == np.inf:
                return

    def _drawn(self, residuals: list[Residual], count: int) -> list[tuple[Residual, Array]]:
        return [(r, draw(r, self.field, count, self.rng)) for r in residuals]

    def _gathered(self, count: int) -> list[tuple[Residual, Array]]:
        pairs = zip(self.residuals, self.walkers, strict=True)
        return [(r, walkers.gather(r, self.field, count)) for r, walkers in pairs]

    def _accept(self, field: Field, cautious: bool) -> bool:
        """Judge a new field, adapt the scales to it, and say whether it meets the tolerance."""
        size = abs(field.values(self.judge.points[:1000])).max(axis=0)
        usable = np.isfinite(size) & (size > 0)
        scales = np.where(usable, np.maximum(size, self.judge.floor), field.scales)
        self.field = field.rescaled(scales)
        error, left = self.judge(self.field, cautious), self.judge.residuals
        # An estimate that rose while the residual fell has found a gain that the old one missed.
        if error <= self.best.error or left[-1] <= min(left):
            self.best = Fit(self.field, error)
        self.report(self.best)
        self.residuals = [r if r.points is None else self._reweighed(r) for r in self.residuals]
        return error <= self.tol

    def _reweighed(self, data: Residual) -> Residual:
        """Measurements lead until they are roughly met. Then noise must not bend the equations."""
        left, missed = self.judge.residuals, misfit(data, self.field)
        if missed > 0.05 and len(left) < 4:
            return replace(data, weight=data.weight / 2)
        return replace(data, weight=float(np.clip(0.1 * (left[-1] / missed) ** 0.5, 1e-6, 1)))


def guess_scales(system: System, rng: np.random.Generator) -> tuple[Array, float]:
    """Guess each function's size from the conditions, or else from the equations.

    Also return the factor by which the sources outweigh functions of that size.
    """
    scales, found = np.zeros(len(system.orders)), []
    field = blank(system.edges, scales + 1, system.constants)
    for residual in system.guesses + system.residuals:
        points = draw(residual, field, 100, rng)
        values = residual.values(field, points)
        source = rms(np.nan_to_num(residual.misfit(field, points, values), posinf=0, neginf=0))
        found.append(
            (residual.interior, source, residual.sizes(field, points, values).mean(axis=0))
        )
    for equations_too in [False, *[True] * len(scales)]:
        guesses = [
            np.where(sizes > 0, (source + sizes @ scales)[:, None] / sizes, 0).max(axis=0)
            for interior, source, sizes in found
            if equations_too or not interior
        ]
        scales = np.where(scales > 0, scales, np.max([0 * scales, *guesses], axis=0))
    scales[scales == 0] = 1
    excess = np.concatenate([source / (sizes @ scales) for _, source, sizes in found])
    return scales, excess[np.isfinite(excess)].max(initial=1.0)


def misfit(measurements: Residual, field: Field) -> float:
    """Return how far a field is from measurements, relative to their size."""
    points = np.asarray(measurements.points)
    errors = measurements.misfit(field, points, measurements.values(field, points))
    return float(rms(errors)[0] / (rms(measurements.wanted(points))[0] + 1e-300) + 1e-300)
