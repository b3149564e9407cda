import distributed
import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import GridSearchCV, GroupKFold, ParameterGrid, cross_val_score
from sklearn.pipeline import make_pipeline

from helpers import (
    SGD,
    AdaGrad,
    Adam,
    LevenbergMarquardt,
    NetworkClassifier,
    NetworkRegressor,
    RMSprop,
    sweep,
)
from helpers.training import sweeps

RNG = np.random.default_rng(0)
X = RNG.normal(size=(45, 3))
Y = np.sin(X[:, 0]) + X[:, 1] + 0.1 * RNG.normal(size=45)
LABELS = np.array(["a", "b", "c"])[np.digitize(Y, [-0.5, 0.5])]
MODEL = NetworkRegressor((4,), optimizer=SGD(0.05), epochs=5, batch_size=8, random_state=0)
GRID = {"optimizer__learning_rate": [0.01, 0.1], "l2": [0, 0.1], "hidden": [(), (3,)]}
SPLIT = [(np.arange(30), np.arange(30, 45))]


@settings(max_examples=15)
@given(
    st.sampled_from([SGD(1), SGD(1, 0.5, True), AdaGrad(1, 0.5), RMSprop(1), Adam(1)]),
    st.sampled_from([(NetworkRegressor, Y), (NetworkClassifier, LABELS)]),
    st.lists(st.integers(1, 5), max_size=2),
    st.sampled_from(["tanh", "sigmoid", "relu", "leaky_relu"]),
    st.none() | st.integers(1, 40),
    st.booleans(),
)
def test_each_member_equals_its_single_fit(rule, task, hidden, activation, batch, early):
    (kind, y), grid = task, {"optimizer__learning_rate": [0.002, 0.02], "random_state": [0, 1]}
    model = kind(hidden, activation, rule, 0, 4, batch, early_stopping=early, patience=1)
    table = sweep(model, grid | {"l2": [0, 0.1]}, X, y, SPLIT, return_estimator=True)
    for point, member in zip(ParameterGrid(grid | {"l2": [0, 0.1]}), table.estimator, strict=True):
        single = clone(model).set_params(**point).fit(X[:30], y[:30])
        assert_allclose(member.member_.params, single.member_.params, atol=1e-12)
        assert_allclose(member.loss_curve_, single.loss_curve_)


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_scores_equal_grid_search(scoring):
    model = NetworkClassifier((3,), epochs=5, random_state=0)
    grid = [GRID, {"optimizer": [LevenbergMarquardt()], "activation": ["relu", "tanh"]}]
    data = pd.DataFrame(X, range(45, 0, -1), ["$a", "<b", "_c"]), pd.Series(LABELS)
    table = sweep(model, grid, *data, cv=2, scoring=scoring)
    results = GridSearchCV(model, grid, cv=2, scoring=scoring).fit(*data).cv_results_
    assert_allclose(table["score"][table["fold"] == 1], results["split1_test_score"])
    assert list(table) == [*sorted(GRID), "activation", "optimizer", "fold", "score", "diverged"]


def test_a_transformer_sees_training_rows_only_and_groups_stay_together():
    options = {"cv": GroupKFold(3), "groups": np.arange(45) % 5}
    table = sweep(MODEL, {}, X, Y, transformer=PCA(2), **options)
    assert_allclose(table["score"], cross_val_score(make_pipeline(PCA(2), MODEL), X, Y, **options))


@pytest.mark.parametrize("y", [Y, np.column_stack([1e3 * X[:, 0], np.sin(9 * Y)])])
def test_the_validation_curve_is_the_held_out_loss_after_each_epoch(y):
    (curve,) = sweep(MODEL, {}, X, y, SPLIT, curves=True)["validation_curve"]
    fits = [clone(MODEL).set_params(epochs=i).fit(X[:30], y[:30]) for i in range(1, 6)]
    errors = [mean_squared_error(y[30:], f.predict(X[30:]), multioutput="raw_values") for f in fits]
    assert_allclose(curve, np.sum(errors, axis=1))


@pytest.mark.filterwarnings("error")
def test_a_member_that_diverges_is_marked_and_harms_no_other():
    model = clone(MODEL).set_params(epochs=40)
    table = sweep(model, {"optimizer__learning_rate": [1e3, 0.05]}, X, Y, SPLIT)
    assert table["diverged"].tolist() == [True, False]
    assert_allclose(table["score"], [np.nan, model.fit(X[:30], Y[:30]).score(X[30:], Y[30:])])


def test_results_do_not_depend_on_chunks_or_jobs(monkeypatch):
    expected = sweep(MODEL, GRID, X, Y, 2)
    pd.testing.assert_frame_equal(sweep(MODEL, GRID, X, Y, 2, n_jobs=2), expected, check_exact=True)
    monkeypatch.setattr(sweeps, "CHUNK", 1)
    pd.testing.assert_frame_equal(sweep(MODEL, GRID, X, Y, 2), expected, rtol=1e-12)


@pytest.mark.parametrize("backend", ["multiprocessing", "threading", "sequential"])
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_every_joblib_backend_gives_the_same_table(backend, n_jobs):
    expected = sweep(MODEL, GRID, X, Y, 5)
    with joblib.parallel_config(backend=backend):
        table = sweep(MODEL, GRID, X, Y, 5, n_jobs)
    pd.testing.assert_frame_equal(table, expected, check_exact=True)


def test_a_dask_cluster_does_the_work_and_gives_the_same_table():
    expected = sweep(MODEL, GRID, X, Y, 2)
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        table = sweep(MODEL, GRID, X, Y, 2, n_jobs=-1)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    pd.testing.assert_frame_equal(table, expected, check_exact=True)


@pytest.mark.parametrize("finished", [0, 8])
def test_an_interrupt_stops_and_carries_the_finished_rows(finished):
    calls = iter(range(99))

    def scoring(model, X, y):
        if next(calls) == finished + 1:
            raise KeyboardInterrupt
        return model.score(X, y)

    with pytest.raises(KeyboardInterrupt) as caught:
        sweep(MODEL, GRID, X, Y, 2, scoring=scoring)
    expected = sweep(MODEL, GRID, X, Y, 2).query("fold == 0")[:finished].reset_index(drop=True)
    pd.testing.assert_frame_equal(caught.value.best, expected, check_dtype=bool(finished))


def test_without_a_seed_the_points_still_share_one():
    model = clone(MODEL).set_params(random_state=None)
    assert sweep(model, {"patience": [1, 2]}, X, Y, SPLIT)["score"].nunique() == 1
    assert model.random_state is None and not hasattr(model, "network_")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"estimator": PCA()}, "estimator must be"),
        ({"grid": {"l2": []}}, "l2.*non-empty"),
        ({"grid": {"l2": 0.1}}, "l2.*list"),
        ({"grid": {"l2": [0, -1]}}, "l2 must be"),
        ({"grid": {"rate": [1]}}, "Invalid parameter 'rate'"),
        ({"grid": {"optimizer__rate": [1]}}, "learning_rate.*not 'rate'"),
        ({"grid": {"optimizer": ["adam"], "optimizer__learning_rate": [1]}}, "optimizer must be"),
        ({"grid": dict.fromkeys(["epochs", "batch_size"], range(1, 10**6))}, "points in grid"),
        ({"X": X * np.nan}, "X contains NaN"),
        ({"X": X[:, 0]}, "Expected 2D"),
        ({"y": Y[1:]}, "inconsistent numbers"),
        ({"y": None}, "X and y"),
        ({"cv": 1}, "n_splits"),
        ({"cv": []}, "folds in cv"),
        ({"scoring": "r3"}, "scoring"),
        ({"scoring": ["r2"]}, "scoring must be one"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input_is_named(bad, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sweep(**{"estimator": MODEL, "grid": GRID, "X": X, "y": Y} | bad)
