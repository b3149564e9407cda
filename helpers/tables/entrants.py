"""The race's entrants: a network for each optimizer, and three baselines. Each is tuned alike."""

from contextlib import suppress
from operator import itemgetter
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.indexers import FixedForwardWindowIndexer
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from helpers.checks import Array, Diverged
from helpers.levenberg import LevenbergMarquardt
from helpers.rules import SGD, AdaGrad, Adam, RMSprop, Rule
from helpers.runtime import numerics
from helpers.tables.comparison import LINEAR
from helpers.training.sweeps import sweep

RATES = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0]
OPTIMIZERS = {
    "Gradient descent": [SGD(rate) for rate in RATES[3:]],
    "Momentum": [SGD(rate, 0.9) for rate in RATES[2:7]],
    "Nesterov": [SGD(rate, 0.9, nesterov=True) for rate in RATES[2:7]],
    "AdaGrad": [AdaGrad(rate) for rate in RATES[2:7]],
    "RMSprop": [RMSprop(rate) for rate in RATES[:5]],
    "Adam": [Adam(rate) for rate in RATES[1:6]],
    "Levenberg-Marquardt": [LevenbergMarquardt(damping) for damping in (1.0, 1000.0)],
}
ENTRANTS = [*OPTIMIZERS, "Gradient boosting", LINEAR, "Constant guess"]


def train(
    names: list[str], network: Any, encoder: Any, X: pd.DataFrame, y: Array
) -> dict[str, tuple[Any, float]]:
    """Tune each entrant on every fourth row, and then fit it to all of them.

    Return the fitted pipelines by name, each with its seconds. One that always diverges is absent.
    """
    classes, held = is_classifier(network), np.arange(len(y)) % 4 == 0
    if classes:  # a class's only row has to train
        held &= pd.Series(y).duplicated(keep=False).to_numpy()
    tuning = clone(encoder).fit(X[~held]).transform(X), y, held
    encoder, fitted = clone(encoder), {}
    features = encoder.fit_transform(X)
    with numerics(), threadpool_limits(1, "openmp"):  # boosting's threads would mostly wait
        for name in names:
            if name in OPTIMIZERS:
                candidates = _networks(network, OPTIMIZERS[name], *tuning)
            elif name == "Constant guess":
                candidates = [DummyClassifier() if classes else DummyRegressor()]
            else:
                candidates = [(_linear if name == LINEAR else _boosting)(classes, *tuning)]
            for model in candidates:  # a rate near its limit can diverge on other rows
                with suppress(Diverged):
                    start = perf_counter()
                    model.fit(features, y)
                    fitted[name] = make_pipeline(encoder, model), perf_counter() - start
                    break
    return fitted


def _networks(network: Any, optimizers: Any, X: Array, y: Array, held: Array) -> list[Any]:
    """Return a model for each optimizer, best first, that stops within 2% of its lowest loss."""
    epochs = network.epochs if isinstance(optimizers[0], Rule) else -(-network.epochs // 10)
    grid = {"optimizer": optimizers, "epochs": [epochs]}
    split = [(~held, held)]
    runs = sweep(network, grid, X, y, split, scoring=lambda *_: 0, curves=True, progress=False)
    ranked, window = [], FixedForwardWindowIndexer(window_size=2 + epochs // 50)
    for run in runs[~runs["diverged"]].itertuples():
        # The worst of the next few losses: a lucky dip in an oscillation would not come again.
        curve = pd.Series(run.validation_curve).rolling(window, min_periods=1).max()
        stop = 1 + int(np.argmax(curve <= 1.02 * curve.min()))
        ranked.append((curve.min(), {"optimizer": run.optimizer, "epochs": stop}))
    return [clone(network).set_params(**best) for _, best in sorted(ranked, key=itemgetter(0))]


def _linear(classes: bool, X: Array, y: Array, held: Array) -> Any:
    """Return ridge or logistic regression, with the penalty that does best on the `held` rows."""

    def loss(model: Any) -> float:
        model.fit(X[~held], y[~held])
        return _loss((model.predict_proba if classes else model.predict)(X[held]), y, held)

    models = [
        LogisticRegression(alpha=penalty, max_iter=5000) if classes else Ridge(penalty)
        for penalty in (1000, 100, 10, 1, 0.1, 0.01)
    ]
    return min((make_pipeline(StandardScaler(), model) for model in models), key=loss)


def _boosting(classes: bool, X: Array, y: Array, held: Array) -> Any:
    """Return gradient boosting, with the number of rounds that does best on the `held` rows."""
    Boosting = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    leaf = int(np.clip(len(y) // 20, 2, 20))  # with the default of 20, a small table has no split
    model = Boosting(min_samples_leaf=leaf, early_stopping=False, random_state=0)
    model.fit(X[~held], y[~held])
    rounds = (model.staged_predict_proba if classes else model.staged_predict)(X[held])
    best = np.argmin([_loss(predictions, y, held) for predictions in rounds])
    return clone(model).set_params(max_iter=1 + int(best))


def _loss(predictions: Array, y: Array, held: Array) -> float:
    """Return the squared error on the `held` rows, or for probabilities the cross-entropy."""
    if predictions.ndim == 1:
        return np.mean((predictions - y[held]) ** 2)
    right = predictions[y[held, None] == np.unique(y)]  # log_loss's checks outlast the training
    return -np.mean(np.log(right))
