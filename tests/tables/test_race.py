import numpy as np
import pandas as pd
import pytest

from helpers import race
from helpers.network import Network
from helpers.tables import race as racing

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.uniform(-1, 1, (120, 2)), columns=["a", "b"])
CURVED = FRAME.assign(y=FRAME.a * FRAME.b)
QUICK = {"hidden": (3,), "epochs": 5, "cv": 2, "verbose": False}


def test_networks_beat_the_linear_model_on_a_product(capsys):
    frame = CURVED.assign(id=range(120))
    table = race(frame, target="y", hidden=(8,), cv=3).set_index("optimizer")
    assert list(table.index) == [*racing.ENTRANTS, "Linear model", "Constant guess"]
    assert table["score"]["Levenberg-Marquardt"] > 0.99
    assert (table["score"][:7] > 0.8).all() and (table["score"][7:] < 0.05).all()
    assert (table["note"][:7] == "beats the linear model").all()
    assert table["iterations"][:7].between(1, 200).all()
    assert capsys.readouterr().out.splitlines() == table.attrs["notes"]
    assert "Left out column 'id'" in table.attrs["notes"][1]


def test_nothing_scores_on_labels_that_are_noise():
    frame = pd.DataFrame(RNG.normal(size=(200, 40))).assign(y=["p", "q"] * 100)
    scores = race(frame, "y", **QUICK | {"epochs": 30})["score"]
    assert scores.between(0.38, 0.62).all()  # on its training rows a network would score 1


def test_tuning_never_sees_the_rows_that_score_it():
    table, held = racing.prepare(CURVED, "y"), np.arange(120) % 3 == 0
    network, X, y = racing.NetworkRegressor((3,), epochs=20), table.X.copy(), table.y.to_numpy()
    X.iloc[1::7, 0] = np.nan
    first, second = (
        pd.DataFrame(racing._fold(network, ["Adam"], table.transformer, *data, held, 0))
        for data in [(X, y), (X + 9 * held[:, None], y + 9 * held)]
    )
    assert first[["iterations", "learning_rate"]].equals(second[["iterations", "learning_rate"]])
    assert (second["score"] < first["score"]).all()


def test_all_optimizers_start_from_equal_weights_in_each_fold(monkeypatch):
    starts, initial = set(), Network.initial

    def recorded(*arguments):
        starts.add((params := initial(*arguments)).tobytes())
        return params

    monkeypatch.setattr(Network, "initial", recorded)
    race(CURVED, "y", **QUICK)
    assert len(starts) == QUICK["cv"]


def test_a_long_table_is_sampled_and_keeps_its_rare_class():
    frame = FRAME.assign(y=["rare"] * 3 + ["p"] * 78 + ["q"] * 39)
    first, second = (race(frame, "y", max_rows=40, n_jobs=n, **QUICK) for n in (1, 2))
    assert "Raced on a sample of 42 of 120 rows. See max_rows." in first.attrs["notes"]
    assert first["score"].iloc[-1] == pytest.approx(26 / 42) and first["score"].notna().all()
    assert first.drop(columns="seconds").equals(second.drop(columns="seconds"))


@pytest.mark.parametrize(("limit", "note"), [(10, "does not fit in memory"), (1000, "too slow")])
def test_the_row_of_a_levenberg_marquardt_that_cannot_run_says_why(monkeypatch, limit, note):
    monkeypatch.setattr(racing, "MAX_WORK", 100)
    monkeypatch.setattr("helpers.levenberg.MAX_PARAMETERS", limit)
    monkeypatch.setattr("helpers.levenberg.MAX_ENTRIES", limit**2)
    table = race(CURVED, "y", **QUICK).set_index("optimizer")
    assert note in table["note"]["Levenberg-Marquardt"]
    assert table.index[table["score"].isna()].tolist() == ["Levenberg-Marquardt"]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"frame": CURVED[:19]}, "needs 20 rows"),
        ({"cv": 1}, "cv"),
        ({"max_rows": 0}, "max_rows"),
        ({"hidden": (0,)}, "hidden"),
        ({"epochs": 0}, "epochs"),
        ({"l2": -1}, "l2"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_bad_input_is_named(bad, message):
    with pytest.raises(ValueError, match=message):
        race(**{"frame": CURVED, "target": "y"} | QUICK | bad)
