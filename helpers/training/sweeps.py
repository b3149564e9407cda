"""Cross-validate a grid of settings, training as many of them together as possible."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from copy import copy
from itertools import islice, pairwise
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.utils import _safe_indexing, indexable

from helpers.checks import check_count, check_layers, check_seed, interrupted
from helpers.runtime import progress_bar
from helpers.training.estimators import NetworkEstimator
from helpers.training.stacking import fit_together, stack_key

Rows = dict[tuple[int, int], dict[str, Any]]  # by grid point and fold

MAX_GRID = 100_000
CHUNK = 2**17  # parameters and signals in one stack: more would only leave the cache
MIN_NUMBERS = 2048  # a member counts as at least this many, so that no stack is without bound
JOBS_PER_WORKER = 4  # where results come in groups: enough that workers seldom wait for each other


def sweep(
    estimator: NetworkEstimator,
    grid: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    n_jobs: int | None = None,
    *,
    scoring: Any = None,
    groups: Any = None,
    transformer: Any = None,
    curves: bool = False,
    return_estimator: bool = False,
    progress: bool = True,
) -> pd.DataFrame:
    """Fit and score every point of a grid on every fold.

    Parameters
    ----------
    estimator : NetworkRegressor or NetworkClassifier
    grid : dict, or list of dicts
        Lists of values by parameter, as for scikit-learn's ``GridSearchCV``.
    X, y, cv, n_jobs, scoring, groups
        As for scikit-learn's ``cross_val_score``.
    transformer : scikit-learn transformer, optional
        Prepares `X`. It is fitted on each fold's training rows.
    curves : bool
        Whether to add the columns "loss_curve" and "validation_curve": the training cost, and the
        loss on the fold's held-out rows, by epoch.
    return_estimator : bool
        Whether to add the fitted estimators, in the column "estimator". They take `X` as the
        `transformer` gives it.
    progress : bool
        Whether a long sweep shows a progress bar.

    Returns
    -------
    DataFrame
        One row per grid point and fold: the grid's keys, "fold", "score" and "diverged". A run
        that diverged scores NaN.

    Raises
    ------
    KeyboardInterrupt
        After Ctrl-C. Its ``best`` is the table of the rows that were finished.
    """
    if not isinstance(estimator, NetworkEstimator):
        raise TypeError(f"estimator must be a NetworkRegressor or NetworkClassifier: {estimator!r}")
    points: Any = ParameterGrid(grid)
    check_count("The number of points in grid", len(points), high=MAX_GRID)
    points, seed = list(points), check_seed(estimator.random_state)
    unfitted = clone(estimator)
    models = [copy(unfitted).set_params(**point) for point in points]
    for model, point in zip(models, points, strict=True):  # one seed, so that points are paired
        model.random_state = check_seed(point.get("random_state", seed))
    if X is None or y is None:
        raise ValueError("X and y must both be given, and not None.")
    X, y, groups = indexable(X, y, groups)
    folds = list(check_cv(cv, y, classifier=is_classifier(estimator)).split(X, y, groups))
    check_count("The number of folds in cv", len(folds))
    if isinstance(scoring, list | tuple | set | dict):
        raise ValueError(f"scoring must be one name or one function, not {scoring!r}.")
    scorer, stacks = check_scoring(estimator, scoring), defaultdict(list)
    for i, model in enumerate(models):
        stacks[stack_key(model)].append(i)
    parts = (_parts(X, y, split, transformer) for split in folds)
    jobs = (
        delayed(_run)(chunk, fold, train, test, scorer, curves, return_estimator)
        for fold, (train, test) in enumerate(parts)
        for stack in stacks.values()
        for chunk in _chunks({i: models[i] for i in stack}, np.shape(train[0]))
    )
    rows: Rows = {}
    results = _in_parallel(jobs, n_jobs)
    try:
        # Closing the results cancels the jobs that are left.
        with progress_bar(len(points) * len(folds), "sweep", progress) as bar, closing(results):
            for finished in results:
                rows |= finished
                bar.update(len(finished))
    except KeyboardInterrupt:
        raise interrupted(_table(points, models, rows)) from None
    return _table(points, models, rows)


def _in_parallel(jobs: Iterator[Any], n_jobs: int | None) -> Generator[Rows]:
    """Yield the jobs' results as soon as joblib's backend can hand them over."""
    backend, _ = get_active_backend()
    if backend.supports_return_generator:
        yield from Parallel(n_jobs, return_as="generator_unordered")(jobs)
        return
    with Parallel(n_jobs) as parallel:
        while group := list(islice(jobs, JOBS_PER_WORKER * effective_n_jobs(parallel.n_jobs))):
            yield from parallel(group)


def _table(points: list[dict[str, Any]], models: list[Any], rows: Rows) -> pd.DataFrame:
    """Return the finished rows in order, each after the settings of its grid point."""
    keys = dict.fromkeys(key for point in points for key in point)
    if not rows:
        return pd.DataFrame(columns=[*keys, "fold", "score", "diverged"])
    settings = [{key: p.get(key) for key in keys} for p in (m.get_params() for m in models)]
    return pd.DataFrame([settings[i] | points[i] | rows[i, fold] for i, fold in sorted(rows)])


def _parts(X: Any, y: Any, split: Any, transformer: Any) -> tuple[list[Any], list[Any]]:
    """Return a fold's training and held-out rows, each as [X, y]."""
    train, test = ([_safe_indexing(data, part) for data in (X, y)] for part in split)
    if transformer is not None:
        transformer = clone(transformer)
        train[0], test[0] = transformer.fit_transform(*train), transformer.transform(test[0])
    return train, test


def _chunks(stack: dict[int, Any], shape: tuple[int, ...]) -> Iterator[dict[int, Any]]:
    """Split models that can train together into stacks of bounded size."""
    lead, rows, seeds = next(iter(stack.values())), shape[0], defaultdict(list)
    sizes, batch = (shape[-1], *check_layers(lead.hidden), 1), min(lead.batch_size or rows, rows)
    numbers = max(MIN_NUMBERS, sum(a * b for a, b in pairwise(sizes)) + batch * sum(sizes[1:]))
    for i, model in stack.items():
        seeds[model.random_state].append(i)
    # Members with one seed share their batches, which pays once there are several of them, and
    # sooner if the rows do not fit the cache.
    shared = batch < rows and len(stack) >= (8 if rows < 100_000 else 4) * len(seeds)
    if len(seeds) > 1 and not shared:  # each seed then holds an order of all the rows
        numbers = max(numbers, rows // 64)
    for part in seeds.values() if shared else [list(stack)]:
        for chunk in np.array_split(part, min(len(part), ceil(len(part) * numbers / CHUNK))):
            yield {i: stack[i] for i in chunk.tolist()}


def _run(
    models: dict[int, Any],
    fold: int,
    train: Any,
    test: Any,
    scorer: Any,
    curves: bool,
    return_estimator: bool,
) -> Rows:
    """Fit one stack on one fold, and return its rows by grid point and fold."""
    models = {i: copy(model) for i, model in models.items()}
    fit_together(list(models.values()), train[0], train[1], watch=test if curves else None)
    rows = {}
    for i, model in models.items():
        score = np.nan if model.diverged_ else scorer(model, *test)
        row = rows[i, fold] = {"fold": fold, "score": score, "diverged": model.diverged_}
        if curves:
            row |= {"loss_curve": model.loss_curve_, "validation_curve": model.validation_curve_}
        if return_estimator:
            row["estimator"] = model
    return rows
