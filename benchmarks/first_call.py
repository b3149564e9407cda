"""Time `solve` in a process that has done nothing but import it.

The problem arrives pickled, and the solution leaves pickled, so that nothing which builds a case or
measures its error has run here to warm a cache.
"""

import pickle
import sys
import tracemalloc
from pathlib import Path

from benchmarks.timing import timed

MOST_REPEATED = 3  # seconds: a longer call gains nothing to speak of from warm caches


def solve(problem: bytes, checkout: str | None, with_memory: bool) -> dict:
    """Time a first call and a repeated one, with the `helpers` of this or another checkout."""
    if checkout:
        sys.path.insert(0, checkout)
    import sympy

    import helpers

    if checkout and not Path(helpers.__file__).is_relative_to(checkout):
        raise FileNotFoundError(f"{checkout} has no package named helpers.")
    public_solve = helpers.solve  # this imports the solver
    arguments, options = pickle.loads(problem)
    sympy.core.cache.clear_cache()

    def call():
        try:
            return public_solve(*arguments, **options), ""
        except Exception as failure:  # it costs one row, and not the whole table
            return getattr(failure, "best", None), f"{type(failure).__name__}: {failure}"

    (solution, refusal), run = timed(call)
    if not refusal and (run["seconds"] < MOST_REPEATED or with_memory):
        run["repeated"] = timed(call)[1]["seconds"]
    if with_memory:
        tracemalloc.start()
        call()
        run["peak"] = tracemalloc.get_traced_memory()[1] / 1e6
    return run | {"solution": pickle.dumps(solution), "refusal": refusal}
