"""A solve that is stopped, and one that is watched."""

import io
from itertools import count

import numpy as np
import pytest
from tqdm import tqdm

from benchmarks.cases import CASES
from benchmarks.outcomes import solved
from benchmarks.problems import GALLERY
from helpers import NotConverged, runtime
from helpers.equations.accuracy import progress, refine
from helpers.equations.accuracy.progress import Progress
from helpers.equations.accuracy.window import Window
from helpers.equations.weights.start import Guess

HEAT = GALLERY["heat"]


@pytest.fixture
def clock(monkeypatch):
    """A clock that goes on by 10 ms whenever it is read."""
    readings = count()
    monkeypatch.setattr(progress, "perf_counter", lambda: next(readings) / 100)
    return progress.perf_counter


def test_running_out_of_time_keeps_the_best_result(clock):
    with pytest.raises(NotConverged, match=r"max_time.*`best`") as failure:
        solved(HEAT, max_time=1e-9)
    assert HEAT.error_of(failure.value.best) < 0.5


@pytest.mark.parametrize("options", [{}, {"hidden": 8}])
def test_a_solve_stops_when_its_time_is_up(clock, options):
    with pytest.raises(NotConverged, match="max_time"):
        solved(GALLERY["burgers"], max_time=3, **options)
    assert 3 < clock() < 4.2


@pytest.mark.parametrize("options", [{}, {"hidden": 12}])
def test_an_interrupt_keeps_the_best_result(options):
    def interrupt(solution):
        if solution.error_estimate < 1e-1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as failure:
        solved(HEAT, callback=interrupt, **options)
    assert HEAT.error_of(failure.value.best) < 1e-1


def test_the_callback_gets_ever_better_solutions():
    seen = []
    solution = solved(GALLERY["boundary layer"], callback=seen.append)
    estimates = np.array([best.error_estimate for best in seen])
    assert estimates[0] > estimates[-1] == solution.error_estimate
    assert (estimates[1:] <= estimates[:-1]).all()


def test_the_bar_shows_the_error_beside_tol_and_the_time_beside_max_time(clock, monkeypatch):
    screen = io.StringIO()

    def prompt_bar(total, description, delay):
        return tqdm(total=total, desc=description, file=screen, mininterval=0)

    monkeypatch.setattr(runtime, "progress_bar", prompt_bar)
    monkeypatch.setattr(runtime, "BAR_DELAY", 0)
    solved(HEAT, tol=1e-8, max_time=200, progress=False)
    assert not screen.getvalue()
    solved(HEAT, tol=1e-8, max_time=200, progress=True)
    assert all(part in screen.getvalue() for part in ("error ", "tol 1e-08", " s of 200 s"))


def test_patches_that_cannot_fit_are_refused_before_their_points_are_laid_out(steps, monkeypatch):
    case = CASES["shapes/five variables"]()
    problem = steps.problem(case.equations, case.conditions, case.domain)
    window = Window(problem, steps.patches(problem, 2).tree, 1e-6, Guess(np.zeros(0), {}))
    monkeypatch.setattr(progress, "MAX_BYTES", 1e8)
    monkeypatch.setattr(refine, "Collocation", None)
    with pytest.raises(NotConverged, match="memory"):
        refine.refine(window, Progress(1e-6, 60), print)
