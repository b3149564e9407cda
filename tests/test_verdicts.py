import html
import json
import re

import numpy as np
import pytest
from scipy import stats

from helpers import Verdicts, paired_difference, spread
from helpers.verdicts import MIME_TYPE, MORE_SEEDS, NOT_TESTED, cells, every, some

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([3, 1, 10], "3.0 (1.0 to 10.0)"),
        ([1, np.nan, 2], "1.5 (1.0 to 2.0; no value in 1 of 3 runs)"),
        ([1, np.inf, np.inf], "inf (1.0 to inf)"),
        ([np.nan], "no value in 1 of 1 runs"),
    ],
)
def test_spread(values, text):
    assert spread(values, ".1f") == text


def test_interval_is_that_of_the_paired_t_test():
    a, b = np.random.default_rng(0).normal(size=(2, 20))
    gap = paired_difference(a, b)
    assert (gap.low, gap.high) == pytest.approx(stats.ttest_rel(a, b).confidence_interval())
    wide = paired_difference(a, b, test_size=0.2)
    assert wide.mean == gap.mean
    assert (wide.high - wide.low) / (gap.high - gap.low) == pytest.approx(np.sqrt(1 + 20 / 4))


def test_pairs_that_are_not_finite_are_left_out_and_counted():
    gap = paired_difference([2, 3, np.inf, np.nan], [1, 2, np.inf, 0])
    assert f"{gap:.1f}" == "1.0 (95% interval 1.0 to 1.0; 2 of 4 pairs not finite)"


@pytest.mark.parametrize("a", [[1, np.nan], [np.nan, np.inf]])
def test_too_few_pairs_decide_nothing(a):
    gap = paired_difference(a, [0, 0])
    assert not gap.low > 0 and not gap.high < 0
    assert str(gap).startswith("undecided")


@pytest.mark.parametrize(
    ("gaps", "margin", "outcome"),
    [
        ([-1.0, -1.1, -0.9], 0, True),
        ([1.0, 1.1, 0.9], 0, False),
        ([0.0, 0.0, 0.0], 0, False),
        ([-0.1, 0.0, 0.1], 0, MORE_SEEDS),
        ([-0.1, 0.0, 0.1], 0.5, False),
        ([-1.0], 0.5, MORE_SEEDS),
    ],
)
def test_an_interval_decides_only_what_it_can(gaps, margin, outcome):
    limits = np.full(len(gaps), 2.0)
    assert paired_difference(limits + gaps, 0 * limits).below(2, margin) is outcome
    assert paired_difference(limits - gaps, 0 * limits).above(2, margin) is outcome


@pytest.mark.parametrize("known", [[True], [False], [np.True_, np.False_], []])
@pytest.mark.parametrize(("combine", "builtin"), [(every, all), (some, any)])
def test_an_open_outcome_stays_open_only_if_it_matters(known, combine, builtin):
    ends = {builtin([*known, guess]) for guess in (True, False)}
    assert combine([MORE_SEEDS, *known]) is (MORE_SEEDS if len(ends) == 2 else ends.pop())
    assert combine(iter(known)) is (builtin(known) if known else NOT_TESTED)


def test_an_open_outcome_is_not_taken_for_true_or_false():
    with pytest.raises(TypeError, match="every or some"):
        all([NOT_TESTED])


@pytest.mark.parametrize(
    ("outcomes", "verdict"),
    [
        ([NOT_TESTED], "not tested"),
        ([True, MORE_SEEDS], "needs more seeds"),
        ([False, NOT_TESTED], "not tested"),
        ([True, False, MORE_SEEDS], "partly holds"),
    ],
)
def test_an_open_check_counts_for_neither_side(outcomes, verdict):
    verdicts = Verdicts()
    verdicts.add("A1", "", "", dict(zip("cba", outcomes[::-1], strict=False)))
    (row,) = json.loads(json.dumps(verdicts._repr_mimebundle_()[MIME_TYPE]))["rows"]
    assert row["verdict"] == verdict
    assert cells(row)[3].startswith(f"? c ({outcomes[-1].value})")


def test_paired_difference_names_a_bad_argument():
    with pytest.raises(ValueError, match="shapes"):
        paired_difference([1, 2], [1])
    with pytest.raises(ValueError, match="test_size"):
        paired_difference([1, 2], [1, 3], test_size=1)


def test_verdict_follows_from_the_checks_and_a_rerun_replaces_the_row():
    verdicts = Verdicts()
    verdicts.add("A1", "", "", {"a": False})
    verdicts.add("A2", "", "", {"a": np.True_, "b": False})
    verdicts.add("A3", "", "", {"a": False, "b": False})
    verdicts.add("A4", "", "", {"a": False}, impossible=np.True_)
    verdicts.add("A1", "", "", {"a": True, "b": True})
    assert verdicts.summary() == "A1: holds\nA2: partly holds\nA3: does not hold\nA4: impossible"


@pytest.mark.parametrize("checks", [{}, {"a": np.nan}, {"a": "no"}, {"a": np.array([True])}])
def test_a_criterion_must_be_made_of_truth_values(checks):
    with pytest.raises((TypeError, ValueError), match="A1"):
        Verdicts().add("A1", "", "", checks)


def test_table_shows_text_as_typed_and_carries_its_rows():
    verdicts = Verdicts()
    verdicts.add("B1", "<b>$1 & $2</b>", "3", {"x < 1": np.True_, "y": False})
    bundle = verdicts._repr_mimebundle_()
    shown = re.findall("<td.*?>(.*?)</td>", bundle["text/html"])
    shown = [html.unescape(re.sub("<.*?>", "", cell)) for cell in shown]
    assert shown == ["B1", "<b>$1 & $2</b>", "3", "✓ x < 1✗ y", "partly holds"]
    (row,) = json.loads(json.dumps(bundle[MIME_TYPE]))["rows"]
    assert row["checks"] == [["x < 1", True], ["y", False]]
