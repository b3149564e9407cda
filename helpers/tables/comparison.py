"""Compare models with the linear one on the same held-out rows, a pair of predictions at a time."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import bootstrap

from helpers.checks import check_choice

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


def compare(y: Any, predictions: Any, task: str, random_state: int = 0) -> pd.DataFrame:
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
    scores = row_scores(y, predictions, task)
    gaps = scores.drop(columns=LINEAR).sub(scores[LINEAR], axis=0)
    table = pd.DataFrame({"score": scores.mean(), "difference": gaps.mean()}, scores.columns)
    if task == "classification":
        # With a rare class, all that there is to gain can be less than MARGIN.
        margin = min(MARGIN, (1 - pd.Series(y).value_counts(normalize=True).max()) / 10)
        one_error = 1.0
    else:
        margin, one_error = MARGIN, 1 - scores[LINEAR].median()
    # A win and a loss are added, or models that agree on a few rows would seem to agree on all.
    rows = np.pad(gaps.to_numpy(), [(1, 1), (0, 0)], constant_values=(-one_error, one_error))
    # Unlike Student's interval, the bootstrap's is not widened on both sides by one huge error.
    interval = bootstrap(
        (rows.T,),
        np.mean,
        axis=-1,
        n_resamples=RESAMPLES,
        batch=20,
        confidence_level=1 - FALSE_ALARMS / gaps.shape[1],
        method="percentile",
        rng=random_state,
    ).confidence_interval
    table = table.join(pd.DataFrame(interval._asdict(), gaps.columns))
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
