"""The cases that time `solve` against set limits, an earlier release and published errors."""

from benchmarks.cases import CASES
from benchmarks.problems import GALLERY
from benchmarks.solves import accuracy, ours, reaches, times, true_error
from benchmarks.timing import duration, row, versus

# The case, its tol, and the seconds within which it should be solved.
TEXTBOOK = [
    ("textbook/quenched rod", 1e-4, 1),
    ("textbook/quenched rod", 1e-6, 4),
    ("textbook/hot plate", 1e-4, 1),
    ("textbook/hot plate", 1e-6, 4),
    ("textbook/rod from a triangle", 1e-4, 1),
    ("textbook/steel wall", 1e-4, 1),
    ("textbook/channel", 1e-4, 1),
    ("textbook/helmholtz", 1e-4, 1.5),
    ("textbook/allen-cahn", 1e-4, 1.5),
    ("shapes/burgers", 1e-6, 2),
    ("shapes/burgers", 1e-9, 20),
    ("shapes/driven cavity", 1e-4, 5),
    ("shapes/striped plate", 1e-4, 15),
    ("textbook/quenched square", 1e-3, 15),
    ("textbook/plucked string", 1e-3, 10),
]
SHAPES = [
    ("shapes/four holes", 1e-4, 1),
    ("shapes/four holes", 1e-6, 4),
    ("shapes/uneven holes", 1e-4, 1),
    ("shapes/uneven holes", 1e-6, 4),
    ("shapes/l-shaped drum", 1e-6, 10),
    ("shapes/cylinder", 1e-3, 20),
    ("shapes/breather", 1e-4, 10),
    ("shapes/scattering", 1e-4, 10),
]
# The least error of about twelve neural methods in PINNacle (Hao and others, NeurIPS 2024), from
# readers' notes of its Table 3. Those errors are against the solution's norm, which is never less
# than the variation that ours are against.
PUBLISHED = {
    "burgers": 1.5e-2,
    "two-mode wave": 9.8e-2,
    "four holes": 1.2e-2,
    "uneven holes": 1.4e-2,
    "driven cavity": 3.6e-2,
    "striped plate": 6.2e-2,
    "heat exchanger": 2.4e-2,
    "five variables": 4.7e-4,
    "heat in a 5-ball": 1.2e-4,
    "kuramoto-sivashinsky": 0.96,
}
# Where a hundredth is refused, these values of tol show what can be had, and in what time.
WITHIN_REACH = {"heat exchanger": [1e-2, 2e-3]}
TIMES_BELOW, PUBLISHED_SECONDS, CHAOTIC_SECONDS = 100, 60, 240
MOST_SLOWING, LEEWAY = 1.5, 0.02  # against the release: a factor, and seconds on top
PATIENCE = 10  # seconds that each side gets at least, however short the target


def title(name: str, tol: float) -> str:
    return f"{name.partition('/')[2].capitalize()}, tol={tol:.2g}"


def beside(job: str, run: dict, released: dict | None, target: str, met: bool) -> dict:
    """Return the row of one of our runs, with the release's if there is one."""
    cells = row(job, times(run), target=target, met=met, note=accuracy(run))
    if released:
        cells["Peer"] = f"Released: {times(released)}"
        cells["Note"] += f" The release's: {released['error']:.1e}."
    if released and not run["refusal"] and not released["refusal"]:
        cells["Ratio"] = versus(job, run["seconds"], "", released["seconds"])["Ratio"]
    return cells


def within_limits(limits: list, options, checkout: str | None) -> list[dict]:
    rows = []
    for name, tol, seconds in limits:
        case, wait = CASES[name](), max(PATIENCE, seconds)
        run = ours(case, options, tol=tol, max_time=2 * wait)
        released = checkout and ours(case, options, true_error, checkout, tol=tol, max_time=wait)
        met = reaches(run, 2 * tol) and run["seconds"] <= seconds
        rows.append(beside(title(name, tol), run, released, duration(seconds), met))
    return rows


def textbook(options) -> dict:
    """Time the textbook's problems and the gallery, beside the release if its path is given."""
    some = slice(2 if options.quick else None)
    rows = within_limits(TEXTBOOK[some], options, options.released)
    for name in ["textbook/moving front", *(f"gallery/{name}" for name in GALLERY)][some]:
        case = CASES[name]()
        run = ours(case, options, max_time=2 * PATIENCE)
        released, target, met = None, "solved", reaches(run, 2 * case.tol)
        if options.released:
            released = ours(case, options, true_error, options.released, max_time=2 * PATIENCE)
            limit = MOST_SLOWING * released["seconds"] + LEEWAY
            target, met = duration(limit), met and run["seconds"] <= limit
        job = title(name, case.tol) + " (gallery)" * name.startswith("gallery")
        rows.append(beside(job, run, released, target, met))
    return {"rows": rows}


def shapes(options) -> dict:
    """Time the problems on shapes, then ask for a hundredth of each published error."""
    rows = within_limits(SHAPES, options, None)
    for name, published in PUBLISHED.items():
        case, goal = CASES[f"shapes/{name}"](), published / TIMES_BELOW
        seconds = CHAOTIC_SECONDS if name == "kuramoto-sivashinsky" else PUBLISHED_SECONDS
        for tol in [goal, *WITHIN_REACH.get(name, [])]:
            run = ours(case, options, tol=tol, max_time=seconds if tol == goal else CHAOTIC_SECONDS)
            rows.append(
                row(
                    title(f"shapes/{name}", tol),
                    f"{run['error']:.1e} ({times(run)})",
                    f"PINNacle's best: {published:.1e}",
                    f"{published / run['error']:,.0f} times smaller",
                    f"{TIMES_BELOW}x in {seconds} s",
                    reaches(run, goal) and run["seconds"] <= seconds,
                    accuracy(run),
                )
            )
    return {"rows": rows}
