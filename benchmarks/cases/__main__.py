"""Solve named cases, and print each one's outcome, CPU seconds, estimate and true error."""

import argparse
import sys
from collections import Counter

from threadpoolctl import threadpool_limits

from benchmarks.cases import CASES, TABLES
from benchmarks.outcomes import attempt


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.cases", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help=f"a table ({', '.join(TABLES)}), or any part of table/name")
    add("--tol", type=float, help="in place of each case's own")
    add("--max-time", type=float, help="seconds for each case")
    add("--seed", type=int, dest="random_state", help="the random_state of solve (default: 0)")
    add("--list", action="store_true", help="only print the names")
    options = {key: value for key, value in vars(parser.parse_args()).items() if value is not None}
    parts, only_list = options.pop("names"), options.pop("list")
    if unknown := [part for part in parts if not any(part in name for name in CASES)]:
        parser.error(f"no case's name contains {unknown[0]!r}. See --list.")
    names = [name for name in CASES if any(part in name for part in parts or [""])]
    if only_list:
        print("\n".join(names))
        return 0
    outcomes = []
    for name in names:
        with threadpool_limits(1):
            outcomes.append(attempt(CASES[name], **options))
        print(outcomes[-1].line(name), flush=True)
    passed, kinds = sum(o.passed for o in outcomes), Counter(o.kind for o in outcomes)
    tally = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
    print(f"\n{passed} of {len(names)} as expected: {tally}.")
    return int(passed < len(names))


if __name__ == "__main__":
    sys.exit(main())
