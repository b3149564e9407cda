"""Our side of each comparison: whole calls of `solve`, with their true errors."""

import pickle
from math import inf, isnan, nan

from benchmarks.timing import duration, fresh, middle, versus

QUICK_SECONDS = 1
LADDER = [100, 10, 1, 0.1]  # times the goal: the values of tol to try with the truth in hand


def true_error(case, solution) -> float:
    """Return the error of a case's fields and constants, or else of its published numbers."""
    if case.exact is None and case.checks:
        return max(abs(float(check.read(solution)) / check.right - 1) for check in case.checks)
    return case.error_of(solution)


def ours(case, options, measure=true_error, checkout=None, memory=False, **keywords) -> dict:
    """Time a case in a fresh process for each seed. Returns median times and the worst error."""
    keywords = {"tol": case.tol, "progress": False} | case.options | keywords
    if options.quick:
        keywords["max_time"] = QUICK_SECONDS
    runs = []
    for seed in options.seeds:
        problem = (case.equations, case.conditions, case.domain), keywords | {"random_state": seed}
        run = fresh("first_call.solve", pickle.dumps(problem), checkout, memory)
        solution = pickle.loads(run["solution"])
        try:
            error = inf if solution is None else measure(case, solution)
        except ValueError, IndexError:
            if not run["refusal"]:
                raise
            error = inf  # what a refusal kept may end early in time
        runs.append({"repeated": nan} | run | {"solution": solution, "error": float(error)})
    worst = max(runs, key=lambda run: (bool(run["refusal"]), run["error"]))
    return worst | {key: middle(runs, key) for key in ("seconds", "repeated")}


def reaches(run: dict, goal: float) -> bool:
    return not run["refusal"] and run["error"] <= goal


def times(run: dict) -> str:
    """Describe a first call, and a repeated one if there was one."""
    if run.get("refusal"):
        return f"refused after {duration(run['seconds'])}"
    again = run.get("repeated", nan)
    return duration(run["seconds"]) + ("" if isnan(again) else f", then {duration(again)}")


def accuracy(run: dict) -> str:
    return f"Our true error: {run['error']:.1e}. {' '.join(run['refusal'].split())[:100]}".strip()


def race(job: str, solve, goal: float, peer: str, theirs: dict, target=None, note="") -> list[dict]:
    """Compare first calls at an error of `goal`, where `solve(tol)` runs our side.

    Peers are tuned with the truth in hand. So where there is a target, a further row has our
    loosest `tol` that reaches the goal.
    """

    def compared(job, run, target, note):
        valid, note = reaches(run, goal), f"{accuracy(run)} {note}".strip()
        cells = versus(job, run["seconds"], peer, theirs["seconds"], target, valid, note)
        cells |= {"Ours": times(run), "Peer": f"{peer}: {times(theirs)}"}
        return cells | ({"Ratio": ""} if run["refusal"] else {})

    rows = [compared(job, solve(goal), target, note)]
    ladder = [goal * factor for factor in LADDER if goal * factor < 1]
    if target and not solve(goal)["refusal"]:
        tol = next((tol for tol in ladder if reaches(solve(tol), goal)), goal)
        if tol != goal:
            rows.append(compared(f"{job}, at the loosest tol", solve(tol), None, f"tol={tol:.1g}."))
    return rows
