"""The named cases and a slice of the audit, each against its independent reference."""

from functools import partial

import pytest

from benchmarks import audit
from benchmarks.cases import CASES
from benchmarks.outcomes import attempt

SLOW = (
    "plucked string",
    "quenched square",
    "striped plate",
    "heat exchanger",
    "5-ball",
    "kuramoto",
    "breather",
    "cylinder",
    "cavity",
)
SEEDS = range(len(audit.FAMILIES))  # one for each family


@pytest.mark.parametrize("name", [n for n in CASES if not any(slow in n.lower() for slow in SLOW)])
def test_a_named_case(name):
    outcome = attempt(CASES[name])
    assert outcome.passed, outcome.line(name)
    if outcome.kind == "solved":
        assert outcome.estimate <= outcome.tol
    if name.startswith("gallery"):
        assert outcome.error <= min(outcome.tol, 10 * outcome.estimate)


@pytest.mark.parametrize("seed", SEEDS, ids=audit.family_of)
def test_a_random_problem(seed):
    outcome = attempt(partial(audit.problem, seed))
    assert outcome.passed, outcome.line(audit.family_of(seed))
