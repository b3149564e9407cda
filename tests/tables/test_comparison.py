import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import accuracy_score, r2_score

from helpers.tables.comparison import LINEAR, compare


def regression(rows, linear_noise, other_noise, seed=0):
    y, first, second = np.random.default_rng(seed).normal(size=(3, rows))
    return y, {LINEAR: y + linear_noise * first, "other": y + other_noise * second}


def test_scores_and_intervals_agree_with_scikit_learn_and_the_normal_limit():
    y, predictions = regression(3000, 0.5, 0.3)
    row = compare(y, predictions, "regression").loc["other"]
    linear, other = (r2_score(y, each) for each in predictions.values())
    assert [row["score"], row["difference"]] == pytest.approx([other, other - linear])
    gains = ((predictions[LINEAR] - y) ** 2 - (predictions["other"] - y) ** 2) / y.var()
    influence = gains - gains.mean() * (y - y.mean()) ** 2 / y.var()  # the delta method
    interval = norm.interval(0.95, gains.mean(), influence.std() / np.sqrt(len(y)))
    assert [row["low"], row["high"]] == pytest.approx(interval, abs=0.001)
    labels = {name: np.where(each > 0, "p", "q") for name, each in predictions.items()}
    scores = compare(truth := np.where(y > 0, "p", "q"), labels, "classification")["score"]
    assert scores["other"] == pytest.approx(accuracy_score(truth, labels["other"]))


@pytest.mark.parametrize(
    ("rows", "noises", "note", "winner"),
    [
        (300, (0.33, 0.2), "beats the linear model", "other"),
        (300, (0.2, 0.33), "loses to the linear model", LINEAR),
        (2000, (0.2, 0.2), "no difference that matters", LINEAR),
        (25, (0.2, 0.2), "too little data to tell", LINEAR),
    ],
)
def test_verdicts(rows, noises, note, winner):
    table = compare(*regression(rows, *noises), "regression")
    assert (table["note"].tolist(), table.attrs["winner"]) == (["", note], winner)


def test_one_huge_error_does_not_hide_a_gap_or_make_one():
    for noise, note in [(0.33, "beats the linear model"), (0.1, "too little data to tell")]:
        y, predictions = regression(500, noise, 0.2)
        predictions[LINEAR][0] = 100
        assert compare(y, predictions, "regression")["note"]["other"] == note


@pytest.mark.parametrize(
    ("y", "note"),
    [
        ([0, 1] * 15, "too little data to tell"),
        ([0, 1] * 500, "no difference that matters"),
        ([0] * 995 + [1] * 5, "too little data to tell"),
    ],
)
def test_equal_predictions_are_level_only_on_enough_rows_of_each_class(y, note):
    assert compare(y, {LINEAR: y, "other": y}, "classification")["note"]["other"] == note


def test_equally_good_models_seldom_get_a_verdict():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(60):
        guesses = dict(zip([LINEAR, *"abcdefgh"], rng.integers(2, size=(9, 50)), strict=True))
        notes = compare(rng.integers(2, size=50), guesses, "classification")["note"]
        alarms += notes.str.contains("beats|loses").any()
    assert alarms <= 6  # 3 are expected at 5%
