"""Paper B's race on any table: every optimizer, each tuned, beside three baselines."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

from helpers.checks import (
    Array,
    Diverged,
    check_choice,
    check_count,
    check_layers,
    check_seed,
    interrupted,
)
from helpers.levenberg import check_size
from helpers.network import Network
from helpers.runtime import progress_bar
from helpers.tables.comparison import compare, row_scores
from helpers.tables.encoding import read_columns
from helpers.tables.entrants import ENTRANTS, OPTIMIZERS, train
from helpers.tables.prepare import MIN_CLASS, Table, prepare
from helpers.training.estimators import NetworkClassifier, NetworkRegressor
from helpers.training.stacking import stack_key

FACTS = ["iterations", "seconds", "learning_rate", "damping"]
COLUMNS = ["score", "spread", *FACTS, "note", "difference", "low", "high"]
NEARLY_PERFECT = 0.999  # measured data seldom score more, unless the answer is among the columns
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
        A row per optimizer and baseline, with the columns of `compare`. "spread" is the score's
        standard deviation over folds. "iterations", "seconds", "learning_rate" and "damping" are
        medians for the tuned fit. ``attrs`` holds the "winner", and "notes" on the table.
    """
    check_count("cv", cv, low=2, high=100)
    check_count("max_rows", MIN_ROWS if max_rows is None else max_rows, low=MIN_ROWS)
    seed = check_seed(random_state)
    X, y, task, (reader, encoder), notes = prepare(frame, target, task, keep)
    network, order = _network(task, hidden, l2, epochs), _shuffled(y, task, seed, max_rows)
    if len(order) < len(y):
        notes.append(f"Raced on a sample of {len(order):,} of {len(y):,} rows. See max_rows.")
    # Reading the cells learns nothing from them, so it is done once for all the folds.
    X, y = read_columns(X.iloc[order], reader.kinds), y.to_numpy()[order]
    if len(y) < (needed := max(MIN_ROWS, 2 * cv)):
        raise ValueError(f"A race needs {needed} rows, but has {len(y)}. {' '.join(notes)}")
    width = clone(encoder).fit(X).transform(X[:1]).shape[1]
    check_count("The number of features that frame gives", width, high=MAX_FEATURES)
    classes = task == "classification"
    outputs = len(set(y)) if classes and len(set(y)) > 2 else 1
    size = Network((width, *check_layers(hidden), outputs)).size
    excuse = _excuse(len(y) - len(y) // cv, size, hurried=max_rows is not None)
    names = [name for name in ENTRANTS if not (excuse and name == "Levenberg-Marquardt")]
    metric = "accuracy" if classes else "R-squared"
    notes.insert(0, f"{task.capitalize()} of {len(y):,} rows, scored by held-out {metric}.")
    if verbose:
        print(*notes, sep="\n")

    fold = np.arange(len(y)) % cv
    jobs = (delayed(_fold)(names, network, encoder, X, y, fold == k, seed + k) for k in range(cv))
    folds: list[tuple[pd.DataFrame, pd.DataFrame]] = []
    with progress_bar(cv, "race", verbose) as bar:
        try:
            for finished in Parallel(n_jobs, return_as="generator")(jobs):
                folds.append(finished)
                bar.update()
        except KeyboardInterrupt:
            raise interrupted(_summary(folds, y, task, excuse) if folds else None) from None
    table = _summary(folds, y, task, excuse)
    table.attrs |= {"notes": notes, "task": task}
    if table["score"].max() > NEARLY_PERFECT:
        notes.append("A score is nearly perfect: check that no column derives from the target.")
        if verbose:
            print(notes[-1])
    return table


def fit_entrant(
    name: str,
    table: Table,
    *,
    hidden: Any = (16,),
    l2: float = 1e-4,
    epochs: int = 200,
    random_state: Any = 0,
) -> Pipeline:
    """Tune one entrant as `race` does, and fit it to all the rows of a table from `prepare`.

    `name` is that of a row of the race, such as its ``attrs["winner"]``. The result is a
    scikit-learn pipeline, which takes rows as they are in the frame.
    """
    check_choice("name", name, ENTRANTS)
    X, y, task, (reader, encoder), _ = table
    seed = check_seed(random_state)
    network = _network(task, hidden, l2, epochs).set_params(random_state=seed)
    reader, order = clone(reader), _shuffled(y, task, seed)
    columns = reader.fit_transform(X).iloc[order]
    if not (fitted := train([name], network, encoder, columns, y.to_numpy()[order])):
        raise Diverged(f"{name} diverged at every setting.")
    (encoder, model), _ = fitted[name]
    return make_pipeline(make_pipeline(reader, encoder), model)


def _network(task: str, hidden: Any, l2: float, epochs: int) -> Any:
    Estimator = NetworkClassifier if task == "classification" else NetworkRegressor
    network = Estimator(hidden, l2=l2, epochs=epochs, batch_size=None)
    stack_key(network)  # checks the settings
    return network


def _shuffled(y: pd.Series, task: str, seed: int, max_rows: int | None = None) -> Array:
    """Return the rows shuffled within each class, so that every k-th row is a fair sample."""
    strata = pd.factorize(y, sort=True)[0] if task == "classification" else np.zeros(len(y), int)
    order = np.random.default_rng(seed).permutation(len(y))
    parts = [order[strata[order] == stratum] for stratum in range(strata.max() + 1)]
    size = max_rows or len(y)
    return np.concatenate([part[: max(MIN_CLASS, len(part) * size // len(y))] for part in parts])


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
    names: list[str], network: Any, encoder: Any, X: Any, y: Array, held: Array, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Train on the other rows. Return the predictions for the `held` ones, and each fit's facts."""
    network = clone(network).set_params(random_state=seed)
    predictions, facts = {}, {}
    for name, (model, seconds) in train(names, network, encoder, X[~held], y[~held]).items():
        predictions[name], facts[name] = model.predict(X[held]), {"seconds": seconds}
        if name in OPTIMIZERS:
            facts[name] |= {"iterations": model[-1].n_iter_} | model[-1].optimizer.get_params()
    return pd.DataFrame(predictions, np.flatnonzero(held)), pd.DataFrame(facts, FACTS, dtype=float)


def _summary(folds: list[Any], y: Array, task: str, excuse: str | None) -> pd.DataFrame:
    """Return one row for each entrant, from what `_fold` returned for each fold."""
    predictions = pd.concat(dict(enumerate(part for part, _ in folds)), join="inner")
    y = y[predictions.index.get_level_values(1)]
    table = compare(y, predictions, task)
    table["spread"] = row_scores(y, predictions, task).groupby(level=0).mean().std()
    table[FACTS] = pd.concat(facts.T for _, facts in folds).groupby(level=0).quantile(0.5, "lower")
    table = table.reindex(ENTRANTS, columns=COLUMNS).fillna({"note": "diverged at every setting"})
    if excuse:
        table.loc["Levenberg-Marquardt", "note"] = excuse
    return table.reset_index(names="optimizer")
