"""Run `solve` on a case, and judge what comes back."""

import re
import traceback
import warnings
from dataclasses import dataclass
from math import nan
from pathlib import Path
from time import process_time

import helpers
from benchmarks.problems import MUST_REFUSE, SOLVED


@dataclass
class Outcome:
    """What happened: "solved", "wrong", "refused" or "crashed", and whether the case allows it."""

    kind: str
    passed: bool = False
    seconds: float = nan
    tol: float = nan
    estimate: float = nan
    error: float = nan
    message: str = ""

    def line(self, name):
        return (
            f"{'ok' if self.passed else 'FAIL':4} {name:44} {self.kind:7} {self.seconds:6.2f} s  "
            f"tol {self.tol:5.0e}  estimate {self.estimate:7.1e}  error {self.error:7.1e}  "
            f"{' '.join(self.message.split())}"
        ).rstrip()


def solved(case, **options):
    """Call `solve` on a case. The options override the case's own."""
    options = {"tol": case.tol, "random_state": 0, "progress": False} | case.options | options
    return helpers.solve(case.equations, case.conditions, case.domain, **options)


def attempt(build, **options):
    """Return the outcome of the case that `build()` returns. Any exception is an outcome too."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            outcome = judge(build(), **options)
    except Exception as failure:
        place = traceback.extract_tb(failure.__traceback__)[-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        return Outcome("crashed", message=f"{type(failure).__name__} at {where}: {failure}")
    for text in dict.fromkeys(str(warning.message) for warning in caught):
        outcome.message += f" Warned: {text}"
    return outcome


def judge(case, **options):
    """Solve a case, and compare the answer or the refusal with what the case expects."""
    tol, began = options.get("tol", case.tol), process_time()
    try:
        solution = solved(case, **options)
    except (helpers.NotConverged, ValueError) as refusal:
        seconds = process_time() - began
        if not is_deliberate(refusal):
            raise
        passed = case.expect != SOLVED and bool(re.search(case.cause, str(refusal)))
        best = getattr(refusal, "best", None)
        return Outcome("refused", passed, seconds, tol, *accuracy(case, best), str(refusal))
    seconds, estimate = process_time() - began, solution.error_estimate
    if case.expect == MUST_REFUSE:
        return Outcome("wrong", False, seconds, tol, estimate, message="It has no one solution.")
    error, misses = case.error_of(solution), case.misses(solution)
    wrong = bool(misses) or error > (case.limit or 2 * tol)
    kind = "wrong" if wrong else "solved"
    return Outcome(kind, not wrong, seconds, tol, estimate, error, "; ".join(misses))


def is_deliberate(failure):
    """Tell a refusal that `helpers` raised from an error that a library let through."""
    place = traceback.extract_tb(failure.__traceback__)[-1]
    is_ours = Path(place.filename).is_relative_to(Path(helpers.__file__).parent)
    return is_ours and place.line.startswith("raise")


def accuracy(case, best):
    """Return the estimate and the true error of what a refusal kept, if it covers the domain."""
    if best is None or case.expect == MUST_REFUSE:
        return nan, nan
    try:
        return best.error_estimate, case.error_of(best)
    except ValueError, IndexError:  # it ends early in time, or before its first window
        return best.error_estimate, nan
