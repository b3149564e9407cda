"""Time us beside the peers, save each case as it ends, and report on all that is saved."""

import argparse
import json
import os
import sys

from benchmarks import equations, growth, peers, report, scaling, targets, training
from benchmarks.timing import LOADS, ROOT, timed

OTHERS = {
    "py-pde": peers.py_pde,
    "ngsolve": peers.ngsolve,
    "fins": peers.fins,
    "measurements": peers.measurements,
    "textbook": targets.textbook,
    "shapes": targets.shapes,
    "growth": growth.growth,
    "grid": training.grid,
    "fit": training.fit,
    "eigen": equations.eigen,
    "scaling": scaling.scaling,
}
CASES = [*equations.PROBLEMS, *OTHERS]
# A slow spell can last a whole run of a short case, so those take more seeds than one.
SEEDS = {"grid": 9, "fit": 9, "eigen": 9, "scaling": 3}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", help=f"any of {', '.join(CASES)} (default: all), or report for none")
    add("--quick", action="store_true", help="one seed and few steps: a check, not a measurement")
    add("--full", action="store_true", help="all of DeepXDE's recipes, uncut: hours")
    add("--reuse", action="store_true", help="take DeepXDE's runs from the saved results")
    add("--seeds", type=int, dest="count", help="how many, in place of each case's own number")
    add("--released", type=os.path.realpath, help="a checkout to time beside ours in textbook")
    options = parser.parse_args()
    if unknown := set(options.cases) - {*CASES, "report"}:
        parser.error(f"no case is named {', '.join(unknown)}. Choose from {', '.join(CASES)}.")
    folder = ROOT / "build" / ("benchmarks-quick" if options.quick else "benchmarks")
    folder.mkdir(parents=True, exist_ok=True)

    def saved() -> dict:
        paths = {case: folder / f"{case}.json" for case in CASES}
        return {case: json.loads(p.read_text()) for case, p in paths.items() if p.exists()}

    for case in [case for case in CASES if case in (options.cases or CASES)]:
        LOADS.clear()
        options.seeds = range(1 if options.quick else options.count or SEEDS.get(case, 1))
        earlier = saved().get(case, {}).get("peers") if options.reuse else None
        if case in OTHERS:
            result, times = timed(OTHERS[case], options)
        else:
            result, times = timed(equations.equation, case, options, earlier)
        result |= {"machine": report.machine(), "seeds": len(options.seeds), "loads": LOADS}
        result |= {"seconds": times["seconds"], "reused": bool(earlier)}
        (folder / f"{case}.json").write_text(json.dumps(result))

    if not (results := saved()):
        parser.error("no results are saved yet.")
    print(report.table(results))
    if curves := {case: result for case, result in results.items() if "curves" in result}:
        path = (folder if options.quick else ROOT / "docs") / "error_against_time.png"
        report.draw(curves, path)
        print(f"Drew {path.relative_to(ROOT)}", file=sys.stderr)


if __name__ == "__main__":
    main()
