"""Compare models with the linear one on the same held-out rows, a pair of predictions at a time."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import bootstrap, zscore

from helpers.checks import Array, check_choice

LINEAR = "Linear model"
FALSE_ALARMS = 0.05  # the chance that any interval of one table misses its true difference
MARGIN = 0.02  # a smaller difference of accuracy or R² seldom changes the choice of a model
RESAMPLES = 4000  # enough to leave ten beyond each end of an interval


def row_scores(y: Any, predictions: Any, task: str) -> pd.DataFrame:
    """Return each model's score on each row. A column's mean is its accuracy or R²."""
    y, predictions = np.asarray(y), pd.DataFrame(predictions)
    if task == "classification":
        return predictions.eq(y, axis=0).astype(float)
    return 1 - (predictions.sub(y, axis=0) / y.std()) ** 2


def compare(y: Any, predictions: Any, task: str) -> pd.DataFrame:
    """Score models on the same rows, and give each one's difference from the linear model.

    Parameters
    ----------
    y : array
        The right answers, for rows that the models did not train on.
    predictions : dict
        Each model's predictions by its name. One name must be "Linear model".
    task : {"classification", "regression"}

    Returns
    -------
    DataFrame
        By name: "score", "difference", the ends "low" and "high" of its interval, and the verdict
        as "note". ``attrs["winner"]`` is the best of the models that beat the linear one or lead
        it by more than ``attrs["margin"]``, or else the linear model.
    """
    check_choice("task", task, ["classification", "regression"])
    if task == "regression" and np.ptp(y) == 0:
        raise ValueError("The target is the same in all the rows to score, so R² has no meaning.")
    scores = row_scores(y, predictions, task)
    gaps = scores.drop(columns=LINEAR).sub(scores[LINEAR], axis=0)
    table = pd.DataFrame({"score": scores.mean(), "difference": gaps.mean()}, scores.columns)
    if task == "classification":
        # With a rare class, all that there is to gain can be less than MARGIN.
        margin = min(MARGIN, (1 - pd.Series(y).value_counts(normalize=True).max()) / 10)
        table = table.join(_intervals(gaps, np.ones(len(y)), one_error=1))
    else:
        margin, one_error = MARGIN, 1 - scores[LINEAR].median()
        table = table.join(_intervals(gaps, zscore(np.asarray(y, float)) ** 2, one_error))
    verdicts = {
        "": table.index == LINEAR,
        "beats the linear model": table["low"] > 0,
        "loses to the linear model": table["high"] < 0,
        "no difference that matters": (table["low"] > -margin) & (table["high"] < margin),
    }
    table["note"] = np.select(list(verdicts.values()), list(verdicts), "too little data to tell")
    ahead = (table["low"] > 0) | (table["difference"] > margin) | (table.index == LINEAR)
    table.attrs = {"winner": table["score"][ahead].idxmax(), "margin": float(margin)}
    return table


def _intervals(gaps: pd.DataFrame, variances: Array, one_error: float) -> pd.DataFrame:
    """Return an interval for each column's sum, divided by that of the target's `variances`."""
    # A win and a loss are added, or models that agree on a few rows would seem to agree on all.
    gains = np.pad(gaps.T, [(0, 0), (1, 1)], constant_values=(-one_error, one_error))
    # Unlike Student's interval, the bootstrap's is not widened on both sides by one huge error.
    interval = bootstrap(
        (np.vstack([gains, np.pad(variances, 1, constant_values=1)]),),
        lambda rows, axis: rows[:-1].sum(axis) / rows[-1].sum(axis),
        axis=-1,
        n_resamples=RESAMPLES,
        batch=20,
        confidence_level=1 - FALSE_ALARMS / len(gains),
        method="percentile",
        rng=0,
    ).confidence_interval
    return pd.DataFrame(interval._asdict(), gaps.columns)
