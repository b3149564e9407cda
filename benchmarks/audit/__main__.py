"""Solve seeded random problems, and count the answers that are wrong or missing."""

import argparse
import sys
from dataclasses import asdict
from functools import partial

import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks.audit import FAMILIES, family_of, ill_posed, problem
from benchmarks.outcomes import attempt

REPORTED = "600000:600592"  # develop on other seeds, so that these stay a fair test


def run(seed, max_time):
    with threadpool_limits(1):
        return attempt(partial(problem, seed), max_time=max_time, random_state=seed)


def tally(runs):
    """Return a Markdown table of the outcomes by family, and of them all."""
    lines = [
        "| Family | Problems | Returned above 2 tol | Crashed | Well-posed, solved "
        "| Ill-posed, refused for the right cause | Median estimate / error | Median seconds |",
        "|---" * 8 + "|",
    ]
    for family, group in [*runs.groupby("family", sort=False), ("All", runs)]:
        is_ill_posed, solved = group.family.isin(ill_posed.FAMILIES), group[group.kind == "solved"]
        shares = [
            f"{part.sum()} of {len(part)} ({part.mean():.1%})" if len(part) else ""
            for part in (group.passed[~is_ill_posed], group.passed[is_ill_posed])
        ]
        ratio = f"{(solved.estimate / solved.error).median():.1f}" if len(solved) else ""
        counts = [len(group), (group.kind == "wrong").sum(), (group.kind == "crashed").sum()]
        cells = [family, *counts, *shares, ratio, f"{group.seconds.median():.2f}"]
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines)


def seed_range(text):
    first, _, last = text.partition(":")
    return range(int(first), int(last) if last else int(first) + 1)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.audit", description=__doc__)
    add = parser.add_argument
    add("--seeds", type=seed_range, default=REPORTED, help="A:B or one seed (default: %(default)s)")
    add("--family", nargs="+", choices=FAMILIES, default=FAMILIES, help="only the seeds of these")
    add("--jobs", type=int, default=1, help="processes (default: 1)")
    add("--max-time", type=float, default=60, help="seconds for each problem (default: 60)")
    add("--show", action="store_true", help="print the problems, and solve none")
    options = parser.parse_args()
    seeds = [seed for seed in options.seeds if family_of(seed) in options.family]
    if not seeds:
        parser.error("none of those seeds belongs to those families.")
    if options.show:
        for seed in seeds:
            case = problem(seed)
            parts = case.equations, case.conditions, case.domain, case.options, f"tol={case.tol}"
            print(f"{seed} {family_of(seed)}", *parts, sep="\n  ")
        return 0
    calls, rows = (delayed(run)(seed, options.max_time) for seed in seeds), []
    outcomes = Parallel(options.jobs, return_as="generator", batch_size=1)(calls)
    for seed, outcome in zip(seeds, outcomes, strict=True):
        print(outcome.line(f"{seed} {family_of(seed)}"), flush=True)
        rows.append(asdict(outcome) | {"family": family_of(seed)})
    runs = pd.DataFrame(rows)
    print(f"\n{tally(runs)}\n\nEach problem had {options.max_time:g} s. Seconds are CPU time.")
    return int(runs.kind.isin(["wrong", "crashed"]).any())


if __name__ == "__main__":
    sys.exit(main())
