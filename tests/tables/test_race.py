import pickle

import numpy as np
import pandas as pd
import pytest

from helpers import prepare, race
from helpers.network import Network
from helpers.tables import race as racing
from helpers.tables.race import fit_entrant
from helpers.training import sweeps

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.uniform(-1, 1, (120, 2)), columns=["a", "b"])
CURVED = FRAME.assign(y=FRAME.a * FRAME.b)
QUICK = {"hidden": (3,), "epochs": 5, "cv": 2, "verbose": False}


def test_networks_beat_the_linear_model_on_a_product(capsys):
    frame = CURVED.assign(id=range(120))
    table = race(frame, target="y", hidden=(8,), cv=3).set_index("optimizer")
    assert list(table.index[7:]) == ["Gradient boosting", "Linear model", "Constant guess"]
    assert table["score"]["Levenberg-Marquardt"] > 0.99
    assert (table["score"][:7] > 0.8).all() and (table["score"][8:] < 0.05).all()
    assert (table["note"][:8] == "beats the linear model").all()
    assert table.attrs["winner"] == "Levenberg-Marquardt"
    assert table["iterations"][:7].between(1, 200).all()
    assert capsys.readouterr().out.splitlines() == table.attrs["notes"]
    assert "Left out column 'id'" in table.attrs["notes"][1]


def test_boosting_wins_on_steps_and_its_model_can_be_fitted_and_stored():
    frame = FRAME.assign(y=np.floor(3 * FRAME.a) % 2 + RNG.normal(0, 0.05, 120))
    winner = race(frame, "y", **QUICK).attrs["winner"]
    assert winner == "Gradient boosting"
    model = pickle.loads(pickle.dumps(fit_entrant(winner, prepare(frame, "y"))))
    new = pd.DataFrame({"b": 0, "a": [-0.5, -0.17, 0.17, 0.5]})
    assert model.predict(new) == pytest.approx([0, 1, 0, 1], abs=0.15)


@pytest.mark.parametrize("name", racing.ENTRANTS[:-1])
def test_every_entrant_can_be_fitted_to_classes_under_their_own_names(name):
    frame = FRAME.assign(y=np.where(FRAME.a > 0, "Up", "Down"))
    model = fit_entrant(name, prepare(frame, "y"), hidden=(3,), epochs=30)
    assert model.predict(pd.DataFrame({"a": [-0.9, 0.9], "b": 0})).tolist() == ["Down", "Up"]
    assert model[:-1].get_feature_names_out().tolist() == ["a", "b"]


def test_a_target_that_columns_add_up_to_is_noted():
    notes = race(FRAME.assign(y=FRAME.a + FRAME.b), "y", **QUICK).attrs["notes"]
    assert "nearly perfect" in notes[-1]


@pytest.mark.parametrize(("stacks", "folds_done"), [(0, False), (7, False), (15, True)])
def test_ctrl_c_stops_the_race(monkeypatch, stacks, folds_done):
    calls, fit = iter(range(100)), sweeps.fit_together

    def interrupt(*arguments, **options):
        if next(calls) == stacks:  # a fold tunes eight stacks, the last two in one sweep
            raise KeyboardInterrupt
        return fit(*arguments, **options)

    monkeypatch.setattr(sweeps, "fit_together", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        race(CURVED, "y", **QUICK)
    assert next(calls) == stacks + 1
    best = caught.value.best
    assert best["score"].notna().all() if folds_done else best is None


def test_an_entrant_that_diverges_in_one_fold_gets_no_score(monkeypatch):
    train = racing.train

    def without_adam(names, network, *data):
        return train([n for n in names if n != "Adam" or network.random_state], network, *data)

    monkeypatch.setattr(racing, "train", without_adam)
    table = race(CURVED, "y", **QUICK).set_index("optimizer")
    assert table.index[table["score"].isna()].tolist() == ["Adam"]
    assert table["note"]["Adam"] == "diverged at every setting"


def test_nothing_scores_on_labels_that_are_noise():
    frame = pd.DataFrame(RNG.normal(size=(200, 40))).assign(y=["p", "q"] * 100)
    scores = race(frame, "y", **QUICK | {"epochs": 30})["score"]
    assert scores.between(0.38, 0.62).all()  # on its training rows a network would score 1


def test_tuning_never_sees_the_rows_that_score_it():
    table, held = racing.prepare(CURVED, "y"), np.arange(120) % 3 == 0
    network, X, y = racing.NetworkRegressor((3,), epochs=20), table.X.copy(), table.y.to_numpy()
    X.iloc[1::7, 0] = np.nan
    names = ["Adam", "Gradient boosting", "Linear model"]
    first, second = (
        racing._fold(names, network, table.transformer, *data, held, 0)
        for data in [(X, y), (X.mask(X.index.to_series() == 0, 9, axis=0), y + 9 * held)]
    )
    assert first[0].drop(0).equals(second[0].drop(0))
    assert first[1].drop("seconds").equals(second[1].drop("seconds"))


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
        ({"frame": FRAME.assign(y=[0.5] + [0] * 118 + [1]), "max_rows": 20}, "the same in all"),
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
