"""Paper B's race on any table: every optimizer, each tuned, beside two baselines."""

from collections.abc import Collection
from contextlib import suppress
from operator import itemgetter
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from pandas.api.indexers import FixedForwardWindowIndexer
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from helpers.checks import Array, Diverged, check_count, check_layers, check_seed
from helpers.levenberg import LevenbergMarquardt, check_size
from helpers.network import Network
from helpers.rules import SGD, AdaGrad, Adam, RMSprop, Rule
from helpers.runtime import numerics, progress_bar
from helpers.tables.prepare import MIN_CLASS, prepare
from helpers.training.estimators import NetworkClassifier, NetworkRegressor
from helpers.training.stacking import stack_key
from helpers.training.sweeps import sweep
from helpers.verdicts import paired_difference

RATES = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0]
ENTRANTS = {
    "Gradient descent": [SGD(rate) for rate in RATES[3:]],
    "Momentum": [SGD(rate, 0.9) for rate in RATES[2:7]],
    "Nesterov": [SGD(rate, 0.9, nesterov=True) for rate in RATES[2:7]],
    "AdaGrad": [AdaGrad(rate) for rate in RATES[2:7]],
    "RMSprop": [RMSprop(rate) for rate in RATES[:5]],
    "Adam": [Adam(rate) for rate in RATES[1:6]],
    "Levenberg-Marquardt": [LevenbergMarquardt(damping) for damping in (1.0, 1000.0)],
}
MIN_ROWS = 20
MAX_FEATURES = 2000
MAX_WORK = 3e9  # multiplications in one iteration of Levenberg-Marquardt


def race(
    frame: pd.DataFrame,
    target: Any,
    task: str | None = None,
    *,
    keep: Collection[Any] = (),
    hidden: Any = (16,),
    l2: float = 1e-4,
    epochs: int = 200,
    cv: int = 5,
    max_rows: int | None = 2000,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: bool = True,
) -> pd.DataFrame:
    """Train one network with every optimizer, and score each on held-out rows.

    In each of `cv` folds, a quarter of the training rows chooses the rate and the number of
    full-batch iterations. All optimizers then train on all of them, from the same weights.

    Parameters
    ----------
    frame, target, task, keep
        As for `prepare`.
    hidden, l2, epochs
        The network, and the most iterations. Levenberg-Marquardt gets a tenth as many.
    max_rows : int or None
        A longer table is sampled. None takes every row, and runs Levenberg-Marquardt however slow.
    verbose : bool
        Whether to print the notes and show progress.

    Returns
    -------
    DataFrame
        A row per optimizer and baseline. "score" is the mean accuracy or R², and "spread" its
        standard deviation over folds. "iterations", "seconds", "learning_rate" and "damping" are
        medians for the tuned fit. ``attrs["notes"]`` says what was filled in or left out.
    """
    check_count("cv", cv, low=2, high=100)
    check_count("max_rows", MIN_ROWS if max_rows is None else max_rows, low=MIN_ROWS)
    seed = check_seed(random_state)
    X, y, task, transformer, notes = prepare(frame, target, task, keep)
    classes = task == "classification"
    network = (NetworkClassifier if classes else NetworkRegressor)(hidden, l2=l2, epochs=epochs)
    stack_key(network)
    # Classes take turns to fill the folds, so that each fold gets its share of each.
    strata = pd.factorize(y, sort=True)[0] if classes else np.zeros(len(y), dtype=int)
    order = np.random.default_rng(seed).permutation(len(y))
    order = order[np.argsort(strata[order], kind="stable")]
    if max_rows and len(y) > max_rows:
        parts = np.split(order, np.cumsum(np.bincount(strata))[:-1])
        order = np.concatenate([p[: max(MIN_CLASS, len(p) * max_rows // len(y))] for p in parts])
        notes.append(f"Raced on a sample of {len(order):,} of {len(y):,} rows. See max_rows.")
    # Reading the cells learns nothing from them, so it is done once for all the folds.
    X, y, transformer = transformer[0].transform(X.iloc[order]), y.to_numpy()[order], transformer[1]
    if len(y) < (needed := max(MIN_ROWS, 2 * cv)):
        raise ValueError(f"A race needs {needed} rows, but has {len(y)}. {' '.join(notes)}")
    width = clone(transformer).fit(X).transform(X[:1]).shape[1]
    check_count("The number of features that frame gives", width, high=MAX_FEATURES)
    outputs = count if (count := strata.max() + 1) > 2 else 1
    size = Network((width, *check_layers(hidden), int(outputs))).size
    excuse = _excuse(len(y) - len(y) // cv, size, hurried=max_rows is not None)
    names = [name for name in ENTRANTS if not (excuse and name == "Levenberg-Marquardt")]
    metric = "accuracy" if classes else "R-squared"
    notes.insert(0, f"{task.capitalize()} of {len(y):,} rows, scored by held-out {metric}.")
    if verbose:
        print(*notes, sep="\n")

    network.set_params(batch_size=None)
    jobs = (
        delayed(_fold)(network, names, transformer, X, y, np.arange(len(y)) % cv == k, seed + k)
        for k in range(cv)
    )
    runs = []
    with progress_bar(cv, "race", verbose) as bar:
        for rows in Parallel(n_jobs, return_as="generator")(jobs):
            runs += rows
            bar.update()
    table = _summary(pd.DataFrame(runs), cv)
    if excuse:
        table.loc[table["optimizer"] == "Levenberg-Marquardt", "note"] = excuse
    table.attrs = {"notes": notes, "task": task}
    return table


def _excuse(rows: int, parameters: int, hurried: bool) -> str | None:
    """Say why Levenberg-Marquardt cannot take part, if it cannot."""
    try:
        check_size(rows, parameters)
    except ValueError:
        return f"does not fit in memory with {parameters:,} parameters"
    if hurried and rows * parameters * min(rows, parameters) > MAX_WORK:
        return f"too slow with {parameters:,} parameters, unless max_rows=None"
    return None


def _fold(
    network: Any, names: list[str], transformer: Any, X: Any, y: Array, held: Array, seed: int
) -> list[dict[str, Any]]:
    """Tune, train and score everything on one fold. Only the score sees the `held` rows."""
    classes, network = is_classifier(network), clone(network).set_params(random_state=seed)
    outer, tuning = clone(transformer).fit(X[~held]).transform(X), np.arange(sum(~held)) % 4 == 0
    if classes:  # a class's only row has to train
        tuning &= pd.Series(y[~held]).duplicated(keep=False).to_numpy()
    inner = clone(transformer).fit(X[~held][~tuning]).transform(X[~held]), y[~held], tuning
    rows = []
    with numerics():
        entrants = {name: _tuned(network, ENTRANTS[name], *inner) for name in names}
        entrants["Linear model"] = [_linear(classes, *inner)]
        entrants["Constant guess"] = [DummyClassifier() if classes else DummyRegressor()]
        for name, candidates in entrants.items():
            rows.append(row := {"optimizer": name, "score": np.nan})
            for model in candidates:  # a rate near its limit can diverge on other rows
                with suppress(Diverged):
                    start = perf_counter()
                    model.fit(outer[~held], y[~held])
                    row["seconds"] = perf_counter() - start
                    row["score"] = model.score(outer[held], y[held])
                    if name in ENTRANTS:
                        row |= {"iterations": model.n_iter_} | model.optimizer.get_params()
                    break
    return rows


def _tuned(network: Any, optimizers: Any, X: Array, y: Array, held: Array) -> list[Any]:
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
        if classes:
            return log_loss(y[held], model.predict_proba(X[held]), labels=model.classes_)
        return np.mean((model.predict(X[held]) - y[held]) ** 2)

    models = [
        LogisticRegression(C=1 / penalty, max_iter=5000) if classes else Ridge(penalty)
        for penalty in (1000, 100, 10, 1, 0.1, 0.01)
    ]
    return min((make_pipeline(StandardScaler(), model) for model in models), key=loss)


def _summary(runs: pd.DataFrame, cv: int) -> pd.DataFrame:
    """Return one row for each entrant, from its rows for the folds."""
    medians = ["iterations", "seconds", "learning_rate", "damping"]
    runs, rows = runs.reindex(columns=["optimizer", "score", *medians]), []
    linear = runs["score"][runs["optimizer"] == "Linear model"]
    for name in [*ENTRANTS, "Linear model", "Constant guess"]:
        own = runs[runs["optimizer"] == name]
        row = {"optimizer": name, "score": own["score"].mean(skipna=False)}
        row |= {"spread": own["score"].std(skipna=False)}
        row |= own[medians].quantile(0.5, interpolation="lower").to_dict()
        if own["score"].isna().any():
            row["note"] = "diverged at every setting"
        elif len(own) and name != "Linear model":
            gap = paired_difference(own["score"], linear, test_size=1 / cv)
            verdict = "beats" if gap.low > 0 else "loses to" if gap.high < 0 else "level with"
            row["note"] = f"{verdict} the linear model"
        rows.append(row)
    return pd.DataFrame(rows).fillna({"note": ""})
