"""The cases against DeepXDE and the classical methods, and the case of the eigenpair."""

from functools import cache
from math import inf

from benchmarks.cases import CASES
from benchmarks.solves import accuracy, ours, race, reaches, times
from benchmarks.timing import duration, fresh, in_turns, middle, row, versus

# The case, its title, how much sooner we should reach DeepXDE's best error, and its recipes.
PROBLEMS = {
    "heat": ("gallery/heat", "Heat", 500, ["tuned"]),
    "poisson": ("gallery/poisson", "Poisson", 500, ["tuned"]),
    "burgers": ("shapes/burgers", "Burgers", 200, ["tuned"]),
    "holes": ("shapes/four holes", "Four holes", 500, ["tuned", "penalised"]),
    "cavity": ("shapes/driven cavity", "Driven cavity", 500, ["tuned", "penalised"]),
    "five": ("shapes/five variables", "Five variables", 100, ["penalised"]),
}
WITHIN = {"heat": 1e-9, "poisson": 1e-10, "burgers": 1e-6}  # our error within DeepXDE's time
CLASSICAL = {
    "heat": ["Forward Euler", "Forward Euler, dt = dx²/6", "Crank-Nicolson", "Chebyshev"],
    "poisson": ["Chebyshev"],
    "burgers": ["Finite differences"],
}
# Seconds of DeepXDE's training for one recipe, or for each of two. Uncut, it takes hours in all.
MOST_SECONDS = {1: 60, 2: 45}
ADAM_RATES = [0.003, 0.01, 0.03]


def deepxde(name: str, options) -> dict:
    """Return DeepXDE's runs by recipe. The documented ones lose, so only --full has them."""
    case, _, _, recipes = PROBLEMS[name]
    seconds = 0 if options.quick else inf if options.full else MOST_SECONDS[len(recipes)]
    return {
        recipe: [
            fresh("deepxde_peer.train", name, case, recipe, seed, seconds) for seed in options.seeds
        ]
        for recipe in recipes + ["documented"] * (options.full and name in CLASSICAL)
    }


def equation(name: str, options, peers: dict | None = None) -> dict:
    """Compare `solve` with DeepXDE's better recipe, and with the classical methods."""
    case_name, title, sooner, _ = PROBLEMS[name]
    peers, case, points = peers or deepxde(name, options), CASES[case_name](), []
    best = min(peers, key=lambda recipe: middle(peers[recipe], "error"))
    error, reached, whole = (middle(peers[best], key) for key in ("error", "reached", "seconds"))

    @cache
    def solve(tol: float) -> dict:
        run = ours(case, options, tol=tol, max_time=whole)
        points.append((run["seconds"], run["error"]))
        return run

    recipes = " ".join(
        f"{recipe.capitalize()} recipe ({runs[0]['steps']}): "
        f"{middle(runs, 'error'):.1e} in a run of {duration(middle(runs))}."
        for recipe, runs in peers.items()
    )
    job, goal, peer = f"{title}, to DeepXDE's {error:.1e}", min(error, 0.5), f"DeepXDE, {best}"
    rows = race(job, solve, goal, peer, {"seconds": reached}, sooner, recipes)
    if target := WITHIN.get(name):
        run = solve(target)
        rows.append(
            row(
                f"{title}, error within DeepXDE's {duration(whole)}",
                f"{run['error']:.1e} ({times(run)})",
                f"{peer}: {error:.1e}",
                f"{error / run['error']:.1e} times smaller",
                f"{target:.0e}",
                reaches(run, target) and run["seconds"] <= whole,
                accuracy(run),
            )
        )

    curves = {f"DeepXDE, {recipe}": [run["trace"] for run in peers[recipe]] for recipe in peers}
    if name == "heat":
        goal = 1e-3 if options.quick else 1e-6
    for method in CLASSICAL.get(name, []):
        found = fresh("solvers.coarsest", name, method, goal)
        runs = [fresh("solvers.classical", name, method, found["n"]) for _ in options.seeds]
        target, note = 3 if method == "Forward Euler" else None, f"Peer's size: {found['n']}."
        theirs = {"seconds": middle(runs)}
        rows += race(f"{title}, to {goal:.1e}", solve, goal, method, theirs, target, note)
        curves[method] = [found["trace"]]
    curves = {"Network": [sorted(points)]} | curves
    return {"rows": rows, "title": title, "curves": curves, "peers": peers}


def eigen(options) -> dict:
    """Compare `eigenpairs` with the same networks trained by Adam, and with LAPACK."""
    tol, job = 1e-5, "Largest eigenpair, 6 x 6, to 1e-5"
    rates = ADAM_RATES[1:2] if options.quick else ADAM_RATES
    calls = {method: ("solvers.eigenpair", method, tol) for method in ["default", "LAPACK", *rates]}
    runs = in_turns(calls, options.seeds)
    rate = min(rates, key=lambda rate: (middle(runs[rate], "error") > tol, middle(runs[rate])))
    seconds, worst = middle(runs["default"]), _worst(runs["default"])
    note = f"Worst true error {worst:.1e}, and Adam's {_worst(runs[rate]):.1e}. Rates: {rates}."
    adam = versus(job, seconds, f"Adam({rate})", middle(runs[rate]), 50, worst <= tol, note)
    return {"rows": [adam, versus(job, seconds, "LAPACK", middle(runs["LAPACK"]))]}


def _worst(runs: list[dict]) -> float:
    return max(run["error"] for run in runs)
