"""The cases against the solvers that people would pick: py-pde, NGSolve and SciPy."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from benchmarks import scipy_peer
from benchmarks.cases import CASES
from benchmarks.solves import accuracy, ours, race, reaches, times, true_error
from benchmarks.timing import ROOT, fresh, row, versus

GOAL = 1e-4
# The case, its title, the error to reach, and the least ratio of the peer's time to ours.
PY_PDE = [
    ("textbook/quenched rod", "Quenched rod", GOAL, 20),
    ("shapes/burgers", "Burgers", GOAL, 20),
]
NGSOLVE = [
    ("textbook/hot plate", "Hot plate", GOAL, 1 / 5),
    ("shapes/four holes", "Four holes", GOAL, 1 / 10),
    ("shapes/driven cavity", "Driven cavity", GOAL, 1 / 10),
    ("shapes/cylinder", "Cylinder's pressure drop and drag", 1e-3, 1 / 10),
]
PDE_FITS = ["several constants", "reaction"]
WITHOUT_PEER = [
    "forced lorenz",
    "unknown source, 1% noise",
    "unknown rate, 1% noise",
    "unknown conductivity",
]
MOST_FORWARD_SOLVES, MOST_SECONDS = 5, 60
by_peer = partial(fresh, python=ROOT / ".venv-peers/bin/python")


def our_side(name: str, options, measure=true_error):
    """Return a function of `tol` that times a case, once for each value."""
    case = CASES[name]()
    return cache(lambda tol: ours(case, options, measure, tol=tol, max_time=MOST_SECONDS))


def their_accuracy(run: dict, goal: float) -> str:
    return f"Peer's: {run['error']:.1e}{'' if run['error'] <= goal else ', which misses the goal'}."


def loosest(call: tuple, ladder: list[float]) -> tuple:
    """Return SciPy's run at the first tolerance that reaches the goal, or the last, and a note."""
    function = getattr(scipy_peer, call[0])
    tol = next((tol for tol in ladder if function(*call[1:], tol)["error"] <= GOAL), ladder[-1])
    run = fresh(f"scipy_peer.{call[0]}", *call[1:], tol)
    return run, f"{their_accuracy(run, GOAL)} Its tolerance: {tol:g}."


def py_pde(options) -> dict:
    rows = []
    for name, title, goal, target in PY_PDE[: 1 if options.quick else None]:
        case, solve = CASES[name](), our_side(name, options)
        theirs = by_peer("pypde_peer.run", name, case.points)
        theirs["error"] = case.error(theirs["values"])
        job = f"{title}, to {goal:.0e}"
        note = f"{their_accuracy(theirs, goal)} Version {theirs['version']}."
        rows += race(job, solve, goal, "py-pde", theirs, target, note)
        if reaches(solve(goal), goal):
            again = min(solve(goal)["seconds"], solve(goal)["repeated"])
            rows.append(versus(f"{job}, repeated", again, "py-pde, compiled", theirs["repeated"]))
    return {"rows": rows}


def sampled_error(case, values) -> float:
    """Return the error of NGSolve's values at the case's points, or of its numbers."""
    if case.exact is None:
        return float(abs(values / [check.right for check in case.checks] - 1).max())
    # The few points between a curved edge and its elements count as right.
    is_missing = np.isnan(values)
    filled = np.where(is_missing, case.reference[2], values)
    return case.error(filled) if is_missing.mean() < 1e-3 else np.inf


def ngsolve(options) -> dict:
    """Race the quickest of NGSolve's settings that meets the goal, found with the truth in hand."""
    rows = []
    for name, title, goal, target in NGSOLVE:
        case = CASES[name]()
        points = None if case.exact is None else case.points
        survey = by_peer("ngsolve_peer.survey", name, points, options.quick)
        runs = [run | {"error": sampled_error(case, run["values"])} for run in survey["runs"]]
        best = min(runs, key=lambda run: (max(run["error"], goal), run["cpu"]))
        theirs = by_peer("ngsolve_peer.run", name, best["setting"])
        note = f"{their_accuracy(best, goal)} Version {survey['version']}."
        note += f" Its order, element size and grading: {best['setting']}."
        job = f"{title}, to {goal:.0e}"
        rows += race(job, our_side(name, options), goal, "NGSolve", theirs, target, note)
    return {"rows": rows}


def fins(options) -> dict:
    def worst_fin(case, solution):
        return scipy_peer.worst_fin(solution(x=scipy_peer.ALONG, m=scipy_peer.FINS))

    solve = our_side("shapes/family of fins", options, worst_fin)
    theirs, note = loosest(("fins",), [1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4])
    job = f"50 fins, each to {GOAL:.0e}"
    return {"rows": race(job, solve, GOAL, "50 calls of solve_bvp", theirs, 2, note)}


def measurements(options) -> dict:
    """Compare fits with SciPy's, and with forward solves of the same equations."""
    name, job = "measurements/error bars and gaps", f"A to B to C, constants to {GOAL:.0e}"
    theirs, note = loosest(("fit", name), [1e-3, 1e-4, 1e-5, 1e-6, 1e-8])
    rows = race(job, our_side(name, options), GOAL, "SciPy around solve_ivp", theirs, 1, note)
    for name in PDE_FITS:
        case = CASES[f"measurements/{name}"]()
        given = [e.subs(case.constants) for e in case.equation_list]
        forward = replace(case, equations=given, options={}, constants={})
        fit, solve = (ours(c, options, max_time=MOST_SECONDS) for c in (case, forward))
        ratio, valid = fit["seconds"] / solve["seconds"], reaches(fit, 2 * case.tol)
        rows.append(
            row(
                f"Fit of a PDE: {name}",
                times(fit),
                f"Our forward solve: {times(solve)}",
                f"{ratio:.1f}x the time",
                f"at most {MOST_FORWARD_SOLVES}x",
                valid and reaches(solve, 2 * case.tol) and ratio <= MOST_FORWARD_SOLVES,
                accuracy(fit),
            )
        )
    for name in WITHOUT_PEER:
        case = CASES[f"measurements/{name}"]()
        run = ours(case, options, max_time=MOST_SECONDS)
        limit = case.limit or 2 * case.tol
        target, met = f"error {limit:g}", reaches(run, limit)
        rows.append(row(name.capitalize(), times(run), target=target, met=met, note=accuracy(run)))
    return {"rows": rows}
