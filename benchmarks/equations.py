"""The cases for the three equations and the eigenpair."""

from functools import cache

from benchmarks.timing import duration, fresh, in_turns, middle, row, versus

SOONER = {"heat": 100, "poisson": 50, "burgers": 50}
WITHIN = {"heat": 1e-9, "poisson": 1e-10, "burgers": 1e-6}
CLASSICAL = {
    "heat": ["Forward Euler", "Forward Euler, dt = dx²/6", "Crank-Nicolson", "Chebyshev"],
    "poisson": ["Chebyshev"],
    "burgers": ["Finite differences"],
}
# The most steps of Adam, and of L-BFGS. Uncut, DeepXDE's runs take hours in all: see --full.
UNCUT = 10**6
MOST_STEPS = {
    "tuned": {"heat": 2000, "poisson": 2000, "burgers": 4000},
    "documented": {"heat": UNCUT, "poisson": 3000, "burgers": UNCUT},
}
LADDER = [10.0**-k for k in range(1, 12)]
ADAM_RATES = [0.003, 0.01, 0.03]


def deepxde(name: str, options) -> dict:
    """Return DeepXDE's runs by recipe."""
    runs = {}
    for recipe, limits in MOST_STEPS.items():
        steps = 30 if options.quick else UNCUT if options.full else limits[name]
        seeds = options.seeds if options.full or recipe == "tuned" else options.seeds[:1]
        runs[recipe] = [fresh("deepxde_peer.train", name, recipe, seed, steps) for seed in seeds]
    return runs


def equation(name: str, options, peers: dict | None = None) -> dict:
    """Compare `solve` with DeepXDE's better recipe, and with the classical methods."""
    peers, title, points = peers or deepxde(name, options), name.capitalize(), []

    @cache
    def ours(tol: float, max_time: float | None = None) -> list[dict]:
        limit = {"max_time": max_time} if max_time else {}
        runs = [fresh("solvers.network", name, tol, seed, limit) for seed in options.seeds]
        points.append((middle(runs), middle(runs, "error")))
        return runs

    def compare(job: str, goal: float, peer: str, seconds: float, target, note: str) -> list[dict]:
        """Return the row for tol = goal and, beside a target, the row for the loosest tol."""
        runs = ours(goal)
        valid = _worst(runs) <= goal
        rows = [versus(job, middle(runs), peer, seconds, target, valid, f"{_say(runs)} {note}")]
        loose = (tol for tol in LADDER if tol > goal and _worst(ours(tol)) <= goal)
        if target and (tol := next(loose, None)):
            job = f"{job}, at the loosest tol that reaches it"
            note = f"tol={tol:g}, chosen with the exact solution in hand. {_say(ours(tol))}"
            rows.append(versus(job, middle(ours(tol)), peer, seconds, note=note))
        return rows

    best = min(peers, key=lambda recipe: middle(peers[recipe], "error"))
    goal, reached, whole = (middle(peers[best], key) for key in ("error", "reached", "seconds"))
    recipes = " ".join(
        f"{recipe.capitalize()} recipe ({runs[0]['steps']}, seeds: {len(runs)}): "
        f"{middle(runs, 'error'):.1e} in a run of {duration(middle(runs))}."
        for recipe, runs in peers.items()
    )
    job, goal = f"{title}, to DeepXDE's {goal:.1e}", min(goal, 0.5)
    rows = compare(job, goal, f"DeepXDE, {best}", reached, SOONER[name], recipes)

    runs, target = ours(WITHIN[name], whole), WITHIN[name]
    error, peer_error = middle(runs, "error"), middle(peers[best], "error")
    rows.append(
        row(
            f"{title}, error within DeepXDE's {duration(whole)}",
            f"{error:.1e} in {duration(middle(runs))}",
            f"DeepXDE, {best}: {peer_error:.1e}",
            f"{peer_error / error:.1e} times smaller",
            f"{target:.0e}",
            error <= target and middle(runs) <= whole,
            _say(runs),
        )
    )

    curves = {f"DeepXDE, {recipe}": [run["trace"] for run in peers[recipe]] for recipe in peers}
    if name == "heat":
        goal = 1e-4 if options.quick else 1e-6
    for method in CLASSICAL[name]:
        found = fresh("solvers.coarsest", name, method, goal)
        runs = [fresh("solvers.classical", name, method, found["n"]) for _ in options.seeds]
        target, note = 3 if method == "Forward Euler" else None, f"Peer's size: {found['n']}."
        rows += compare(f"{title}, to {goal:.1e}", goal, method, middle(runs), target, note)
        curves[method] = [found["trace"]]
    return {"rows": rows, "curves": {"Network": [sorted(points)]} | curves, "peers": peers}


def eigen(options) -> dict:
    """Compare `eigenpairs` with the same networks trained by Adam, and with LAPACK."""
    tol, job = 1e-5, "Largest eigenpair, 6 x 6, to 1e-5"
    rates = ADAM_RATES[1:2] if options.quick else ADAM_RATES
    calls = {method: ("solvers.eigenpair", method, tol) for method in ["default", "LAPACK", *rates]}
    runs = in_turns(calls, options.seeds)
    rate = min(rates, key=lambda rate: (middle(runs[rate], "error") > tol, middle(runs[rate])))
    ours, worst = middle(runs["default"]), _worst(runs["default"])
    note = f"Worst true error {worst:.1e}, and Adam's {_worst(runs[rate]):.1e}. Rates: {rates}."
    adam = versus(job, ours, f"Adam({rate})", middle(runs[rate]), 50, worst <= tol, note)
    return {"rows": [adam, versus(job, ours, "LAPACK", middle(runs["LAPACK"]))]}


def _worst(runs: list[dict]) -> float:
    return max(run["error"] for run in runs)


def _say(runs: list[dict]) -> str:
    failed = sum(not run["converged"] for run in runs)
    raised = f" {failed} of {len(runs)} raised NotConverged, whose best is used." if failed else ""
    return f"Our worst true error: {_worst(runs):.1e}.{raised}"
