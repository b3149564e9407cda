"""How often the verdicts of `race` find a real gap, and how often they invent one.

Each trial draws a table and races on it. The same folds' models then predict many more rows of
the same kind, which gives the true differences that the intervals should hold.
"""

import argparse
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit
from tqdm import tqdm

from helpers import race
from helpers.tables import race as racing
from helpers.tables.comparison import LINEAR, row_scores

FRESH_ROWS = 20_000
COLUMNS = [f"x{i}" for i in range(5)]  # the names that `race` gives its columns


def _line(X):
    return X[:, 0] - 0.7 * X[:, 1] + 0.5 * X[:, 2]


def _coin(rng, logit):
    return np.where(rng.random(len(logit)) < expit(logit), "yes", "no")


# Each gives the target from standard normal columns. In the first five, the linear model is right.
TARGETS = {
    "noise, classes": lambda rng, X: _coin(rng, np.zeros(len(X))),
    "noise, numbers": lambda rng, X: rng.normal(size=len(X)),
    "linear, classes": lambda rng, X: _coin(rng, 2 * _line(X)),
    "linear, numbers": lambda rng, X: _line(X) + rng.normal(0, 0.5, len(X)),
    "linear, heavy tails": lambda rng, X: _line(X) + 0.5 * rng.standard_t(3, len(X)),
    "curved, classes": lambda rng, X: _coin(rng, 2 * _line(X) + 3 * X[:, 0] * X[:, 3]),
    "curved, numbers": lambda rng, X: (
        _line(X) + 0.4 * X[:, 0] * X[:, 3] + rng.normal(0, 0.3, len(X))
    ),
    "step, numbers": lambda rng, X: _line(X) + 2 * (X[:, 3] > 0) + rng.normal(0, 0.3, len(X)),
}


def draw(kind, rows, rng):
    X = rng.normal(size=(rows, len(COLUMNS)))
    return pd.DataFrame(X, columns=COLUMNS).assign(y=TARGETS[kind](rng, X))


def trial(kind, rows, seed):
    """Race on one table, and judge its verdicts by the true differences."""
    rng = np.random.default_rng([seed, rows, list(TARGETS).index(kind)])
    frame, fresh = draw(kind, rows, rng), draw(kind, FRESH_ROWS, rng)
    scores, train = [], racing.train
    task = "classification" if "classes" in kind else "regression"

    def train_and_score(*arguments):
        fitted = train(*arguments)
        predictions = {name: model.predict(fresh[COLUMNS]) for name, (model, _) in fitted.items()}
        scores.append(row_scores(fresh["y"], predictions, task))
        return fitted

    with patch.object(racing, "train", train_and_score):
        results = race(frame, "y", random_state=seed, verbose=False)
    table = results.set_index("optimizer").dropna(subset="low")
    truth = sum(scores) / len(scores)
    gaps = truth[table.index].sub(truth[LINEAR], axis=0)
    gap, doubt = gaps.mean(), 2 * gaps.sem()  # a gap within the doubt counts as none
    beats, loses = table["low"] > 0, table["high"] < 0
    level = table["note"] == "no difference that matters"
    return {
        "best true gap": gap.max(),
        "any beats": beats.any(),
        "any invented": (beats & (gap <= doubt) | loses & (gap >= -doubt)).any(),
        "any wrongly level": (level & (gap.abs() > results.attrs["margin"])).any(),
        "intervals right": gap.between(table["low"], table["high"]).mean(),
        "winner's shortfall": truth.mean().max() - truth[results.attrs["winner"]].mean(),
    }


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.verdicts", description=__doc__)
    parser.add_argument("--tables", nargs="+", default=list(TARGETS), choices=list(TARGETS))
    parser.add_argument("--rows", nargs="+", type=int, default=[60, 300])
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.trials)
    for kind, rows in product(options.tables, options.rows):
        means = pd.DataFrame(trial(kind, rows, seed) for seed in tqdm(seeds, leave=False)).mean()
        figures = ", ".join(f"{name} {mean:.3f}" for name, mean in means.items())
        print(f"{kind}, {rows} rows: {figures}", flush=True)


if __name__ == "__main__":
    main()
