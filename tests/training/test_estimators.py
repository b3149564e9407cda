import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, ShuffleSplit, cross_val_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from helpers import (
    SGD,
    AdaGrad,
    Adam,
    Diverged,
    LevenbergMarquardt,
    NetworkClassifier,
    NetworkRegressor,
    RMSprop,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3))
Y = X @ [1, -2, 0.5] + 0.3 * RNG.normal(size=60)
LABELS = np.array(["N", "O", "P"])[np.digitize(Y + RNG.normal(size=60), [-1, 1])]
X.flags.writeable = Y.flags.writeable = False  # so any test fails if a fit writes to them
RULES = [SGD(0.02), SGD(0.02, 0.5, True), AdaGrad(0.1, 0.5), RMSprop(0.01), Adam(0.01)]
OPTIMIZERS = [*RULES, LevenbergMarquardt()]


def small(kind=NetworkRegressor, **settings):
    return kind(**{"hidden": (4,), "epochs": 8, "random_state": 0} | settings)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [NetworkRegressor, NetworkClassifier])
def test_scikit_learns_own_checks(kind):
    check_estimator(kind())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "diabetes"])
def test_defaults_keep_up_with_scikit_learns_network(name):
    data, cv = getattr(datasets, f"load_{name}")(), ShuffleSplit(3, test_size=0.3, random_state=0)
    y = data.target if name != "diabetes" else data.target / data.target.std()
    kinds = (NetworkRegressor, MLPRegressor) if name == "diabetes" else ()
    ours, theirs = (
        cross_val_score(make_pipeline(StandardScaler(), kind(random_state=0)), data.data, y, cv=cv)
        for kind in kinds or (NetworkClassifier, MLPClassifier)
    )
    assert ours.mean() > theirs.mean() - 0.02  # one row of iris in each split


@pytest.mark.parametrize("optimizer", [None, SGD(0.1, 0.5)])
def test_linear_regression_is_ridge(optimizer):
    y, weights = np.column_stack([Y, X[:, 0] ** 2]), np.linspace(1, 3, 60)
    ours = NetworkRegressor((), "tanh", optimizer, 0.1, 200, None, False).fit(X, y, weights)
    theirs = Ridge(0.1 * weights.sum()).fit(X, y, weights)
    assert_allclose(ours.coefs_[0].T, theirs.coef_, atol=1e-7)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-7)


@pytest.mark.parametrize("optimizer", [SGD(0.5, 0.8), LevenbergMarquardt()], ids=repr)
@pytest.mark.parametrize("labels", [LABELS, LABELS == "N"], ids=["three", "two"])
def test_logistic_regression_is_scikit_learns(optimizer, labels):
    ours = NetworkClassifier((), "tanh", optimizer, 0.02, 400, None, False, 0).fit(X, labels)
    theirs = LogisticRegression(alpha=2 * 0.02 * 60, tol=1e-10).fit(X, labels)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_coefs_act_on_unscaled_data():
    features = np.column_stack([100 * X + 7, np.ones(60)])
    model = small().fit(features, 50 * Y + 3)
    (W, V), (b, c) = model.coefs_, model.intercepts_
    assert_allclose((np.tanh(features @ W + b) @ V + c)[:, 0], model.predict(features))
    assert model.loss_ == pytest.approx(np.mean((model.predict(features) - 50 * Y - 3) ** 2))


def test_grid_search_tunes_the_rate_in_a_pipeline_and_leaves_the_optimizer_alone():
    optimizer, key = Adam(0.5), "networkregressor__optimizer__learning_rate"
    for model in (small(), small(optimizer=optimizer)):
        search = GridSearchCV(make_pipeline(StandardScaler(), model), {key: [1e-6, 0.1]}, cv=2)
        assert search.fit(X, Y).best_params_ == {key: 0.1}
        model.set_params(optimizer__learning_rate=0.2)
    assert optimizer == Adam(0.5)


@pytest.mark.parametrize(
    ("features", "y"),
    [
        (X, Y[:, None]),
        (1e-15 * X, Y),
        (1e200 * X, Y),
        (np.insert(X, 1, 0.1, axis=1), Y),
        (np.asfortranarray(X), Y.tolist()),
        (np.repeat(X, 2, axis=0)[::2], Y),
        (pd.DataFrame(X, range(60, 0, -1), ["$a", "<b", "_c"]), pd.Series(Y)),
    ],
    ids=["column", "tiny", "huge", "constant", "fortran", "strided", "pandas"],
)
def test_the_form_of_the_data_does_not_matter(features, y):
    assert_allclose(small().fit(features, y).predict(features), small().fit(X, Y).predict(X))


@given(
    st.permutations(range(60)),
    st.lists(st.integers(-30, 30), min_size=3, max_size=3),
    st.sampled_from(OPTIMIZERS),
)
def test_row_order_and_feature_scale_do_not_matter(order, powers, optimizer):
    model, moved = small(optimizer=optimizer, batch_size=None), (X + 3) * 10.0 ** np.array(powers)
    expected = model.fit(X, Y).predict(X)
    assert_allclose(model.fit(moved[order], Y[order]).predict(moved), expected, atol=1e-7)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_labels_come_back(dtype):
    model = small(NetworkClassifier, optimizer=LevenbergMarquardt(), epochs=30)
    labels = pd.Series(["O", "N", "P"], dtype=dtype)[np.digitize(X[:, 0], [-0.5, 0.5])]
    assert model.fit(X, labels).predict(X).tolist() == labels.tolist()


@pytest.mark.parametrize("activation", ["tanh", "relu", "sigmoid"])
@pytest.mark.parametrize("hidden", [(), (10,)])
@pytest.mark.parametrize("rule", [SGD, AdaGrad, RMSprop, Adam])
@pytest.mark.parametrize(("kind", "y"), [(NetworkRegressor, Y), (NetworkClassifier, LABELS)])
def test_a_huge_rate_diverges_and_is_named(kind, y, rule, hidden, activation):
    model = kind(hidden, activation, rule(1e3), epochs=60, random_state=0)
    try:
        model.fit(X, y)
    except Diverged as error:
        assert "learning_rate=1000" in str(error)
        assert not hasattr(model, "network_")
    else:  # AdaGrad shrinks its own steps, and can come back
        assert rule is AdaGrad and model.score(X, y) > 0.95


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
def test_warm_fits_of_one_epoch_equal_one_long_fit(optimizer):
    epochs = 100 if optimizer in RULES else 10
    model = small(optimizer=optimizer, epochs=epochs, schedule="inverse", l2=0.01)
    warm = clone(model).set_params(epochs=1, warm_start=True)
    for _ in range(epochs):
        warm.fit(X, Y)
    assert_array_equal(warm.predict(X), model.fit(X, Y).predict(X))
    assert_allclose(warm.loss_curve_, model.loss_curve_)


def test_a_warm_fit_that_fails_leaves_the_model_as_it_was():
    model = small(warm_start=True).fit(X, Y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="y has 3 columns"):
        model.fit(X, X)
    with pytest.raises(Diverged):
        model.set_params(optimizer=SGD(1e3)).fit(X, Y)
    with pytest.raises(ValueError, match="warm_start needs the same hidden"):
        model.set_params(hidden=(5,)).fit(X, Y)
    assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
def test_a_weight_is_a_number_of_copies(optimizer):
    model, counts = small(optimizer=optimizer, batch_size=None, l2=0.01), np.arange(60) % 3
    expected = model.fit(X.repeat(counts, axis=0), Y.repeat(counts)).predict(X)
    assert_allclose(model.fit(X, Y, counts).predict(X), expected, atol=1e-8)


@pytest.mark.parametrize("class_weight", ["balanced", {"O": 5}])
def test_class_weights_are_sample_weights(class_weight):
    counts = pd.Series(LABELS).map(pd.Series(LABELS).value_counts())
    weights = 1 / counts if class_weight == "balanced" else np.where(LABELS == "O", 5, 1)
    model = small(NetworkClassifier, class_weight=class_weight).fit(X, LABELS)
    expected = small(NetworkClassifier).fit(X, LABELS, weights).predict_proba(X)
    assert_allclose(model.predict_proba(X), expected)


@pytest.mark.parametrize("optimizer", [Adam(0.1), LevenbergMarquardt()], ids=repr)
def test_early_stopping_keeps_the_best_epoch(optimizer):
    model = small(hidden=(20,), optimizer=optimizer, epochs=500, early_stopping=True, patience=5)
    best = model.fit(X, Y).validation_curve_.argmin() + 1
    assert model.n_iter_ == best + 5 < 500
    assert_array_equal(clone(model).set_params(epochs=best).fit(X, Y).predict(X), model.predict(X))


@pytest.mark.parametrize("optimizer", [Adam(0.1), LevenbergMarquardt()], ids=repr)
def test_a_warm_start_stops_early_again(optimizer):
    model = small(hidden=(20,), optimizer=optimizer, epochs=500, early_stopping=True, patience=5)
    done = model.set_params(warm_start=True).fit(X, Y).n_iter_
    best = model.fit(X, Y).validation_curve_.argmin() + 1
    assert model.n_iter_ == max(best, done) + 5


def test_a_warm_start_with_early_stopping_learns_harder_data():
    model = small(optimizer=Adam(0.03), epochs=200, early_stopping=True, warm_start=True)
    lowest = model.fit(X, X[:, 0]).validation_curve_.min()
    done, noisy = model.n_iter_, X[:, 1] + 0.2 * np.sin(99 * Y)
    assert model.fit(X, noisy).score(X, noisy) > 0.9
    assert model.validation_curve_[done:].min() > lowest


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("epochs", [0, 3])
def test_an_interrupt_carries_the_training_so_far(warm, epochs, monkeypatch):
    model = small(optimizer=SGD(0.02), batch_size=None, warm_start=warm).fit(X, Y)
    before, steps, direction = model.predict(X), iter(range(99)), SGD.direction

    def stopping(*arguments):
        if next(steps) == epochs:
            raise KeyboardInterrupt
        return direction(*arguments)

    monkeypatch.setattr(SGD, "direction", stopping)
    with pytest.raises(KeyboardInterrupt) as caught:
        model.fit(X, Y)
    assert_array_equal(model.predict(X), before)
    best, done = caught.value.best, 8 * warm + epochs
    assert best.n_iter_ == len(best.loss_curve_) == done
    whole = clone(model).set_params(epochs=done + 1).fit(X, Y)
    assert np.mean((best.predict(X) - Y) ** 2) == pytest.approx(whole.loss_curve_[-1])


@pytest.mark.parametrize(
    ("name", "factors"), [("inverse", [1, 1 / 2, 1 / 3]), ("cosine", [1, 3 / 4, 1 / 4])]
)
def test_schedules_scale_the_rate(name, factors):
    named = small(epochs=3, optimizer=SGD(0.1), schedule=name).fit(X, Y)
    listed = small(epochs=3, optimizer=SGD(0.2), schedule=lambda i: factors[i] / 2).fit(X, Y)
    assert_allclose(named.predict(X), listed.predict(X))


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
def test_float32_stays_float32(optimizer):
    model, single = small(optimizer=optimizer, l2=0.01), X.astype(np.float32)
    predictions = model.fit(single, Y.astype(np.float32)).predict(single)
    assert predictions.dtype == np.float32
    assert_allclose(predictions, model.fit(X, Y).predict(X), atol=1e-3)


@pytest.mark.parametrize(
    "y", [1.7e9 + Y, 1_700_000_000 + (10 * Y).astype(int), 1e50 * Y], ids=["offset", "int", "huge"]
)
def test_float32_features_do_not_round_the_targets(y):
    single = X.astype(np.float32)
    expected = LinearRegression().fit(X, y).predict(X)
    predictions = NetworkRegressor(()).fit(single, y).predict(single)
    assert_allclose(predictions, expected, rtol=0, atol=1e-5 * y.std())


@pytest.mark.parametrize("optimizer", [SGD(0.05), LevenbergMarquardt()], ids=repr)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_losses_are_in_the_units_of_each_target(optimizer, dtype):
    y = np.column_stack([1e3 * X[:, 0], np.sin(9 * Y), np.full(60, 7.0)])
    features, weights = X.astype(dtype), np.linspace(1, 2, 60)
    model = small(optimizer=optimizer, batch_size=None, epochs=1, warm_start=True)
    errors = []
    for _ in range(4):
        squares = (model.fit(features, y, weights).predict(features) - y) ** 2
        errors.append(np.average(squares.sum(axis=1), weights=weights))
    assert model.loss_ == pytest.approx(errors[-1], rel=1e-4)
    assert_allclose(model.loss_curve_[1:], errors[:-1], rtol=1e-4)


@pytest.mark.parametrize(("features", "y"), [(X[:1], [2.5]), (X, [2.5] * 60), (0 * X, [2, 3] * 30)])
def test_data_with_nothing_to_learn_give_the_mean(features, y):
    assert_allclose(NetworkRegressor(()).fit(features, y).predict(X), 2.5)


def test_another_process_gets_the_same_fit_and_opens_the_pickle():
    model = small().fit(X, Y)
    code = (
        "import pickle, sys; m, X, y = pickle.load(sys.stdin.buffer);"
        "pickle.dump([m.predict(X), m.fit(X, y).predict(X)], sys.stdout.buffer)"
    )
    answer = subprocess.check_output(
        [sys.executable, "-c", code], input=pickle.dumps((model, X, Y))
    )
    assert_array_equal(pickle.loads(answer), [model.predict(X)] * 2)


def test_the_global_random_state_is_left_alone():
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    first, second = (small(random_state=None).fit(X, Y).predict(X) for _ in range(2))
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002
    assert not np.allclose(first, second)


BAD_SETTINGS = {
    "hidden": [(0,), (-1,), (2.5,), "50", None],
    "activation": ["tahn", None],
    "optimizer": ["adam", Adam],
    "l2": [-1, np.nan],
    "epochs": [0, 1.5, 10**9],
    "batch_size": [0, -1, "auto"],
    "standardize": ["yes"],
    "random_state": [-1, "seed"],
    "init_scale": [0],
    "schedule": ["cosin", lambda epoch: -1],
    "patience": [0],
    "class_weight": ["balance", {"N": -1}, {"N": np.inf}, {"Q": 1}],
}


@pytest.mark.parametrize(("name", "value"), [(k, v) for k in BAD_SETTINGS for v in BAD_SETTINGS[k]])
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        small(NetworkClassifier, **{name: value}).fit(X, LABELS)


@pytest.mark.parametrize(
    ("kind", "data", "message"),
    [
        (NetworkRegressor, (X[:0], Y[:0]), "0 sample"),
        (NetworkRegressor, (X * np.nan, Y), "X contains NaN"),
        (NetworkRegressor, (X, Y * np.inf), "y contains infinity"),
        (NetworkRegressor, (X[:, 0], Y), "Expected 2D"),
        (NetworkRegressor, (X, Y[1:]), "inconsistent numbers"),
        (NetworkRegressor, (X, LABELS), "y must be an array of numbers"),
        (NetworkRegressor, (X, Y, Y), "sample_weight must not be negative"),
        (NetworkRegressor, (X, Y, [1, 2]), "sample_weight has shape"),
        (NetworkClassifier, (X, ["N"] * 60), "only one class"),
        (NetworkClassifier, (X, Y), "continuous"),
        (NetworkClassifier, (X, ["N", "O", None] * 20), "y contains NaN or None"),
        (NetworkClassifier, (X, ["N", "O", np.nan] * 20), "y contains NaN or None"),
    ],
)
def test_bad_data_is_named(kind, data, message):
    with pytest.raises(ValueError, match=message):
        small(kind).fit(*data)


def test_predictions_are_never_nan():
    with pytest.raises(ValueError, match="overflow"):
        small(activation="relu").fit(X / 100, Y).predict([[1e308, -1e308, 1e308]])


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize(
    ("settings", "classes", "message"),
    [
        ({"hidden": (10**5, 10**5)}, 2, "number of weights"),
        ({"hidden": (10**5,), "batch_size": None}, 2, "batch_size times the number of units"),
        ({"hidden": (4000, 4000), "optimizer": LevenbergMarquardt()}, 2, "does not fit in memory"),
        ({}, 20_000, "Rows times classes"),
    ],
)
def test_limits_refuse_before_allocating(settings, classes, message):
    rows = np.arange(20_000)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            small(NetworkClassifier, **settings).fit(rows[:, None], rows % classes)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
