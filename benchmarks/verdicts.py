"""How often the verdicts of `race` find a real gap, and how often they invent one.

Each trial draws a table and races on it. The same folds' models then predict many more rows of
the same kind, which gives the true differences that the intervals should hold.
"""

import argparse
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


# Each gives the target from standard normal columns. The first five have no gap to find.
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
    rng, folds, train = (
        np.random.default_rng([seed, rows, list(TARGETS).index(kind)]),
        [],
        racing.train,
    )
    frame, fresh = draw(kind, rows, rng), draw(kind, FRESH_ROWS, rng)

    def recorded(*arguments):
        folds.append(train(*arguments))
        return folds[-1]

    with patch.object(racing, "train", recorded):
        results = race(frame, "y", random_state=seed, verbose=False)
    table, task = results.set_index("optimizer").dropna(subset="low"), results.attrs["task"]
    predictions = [{name: m.predict(fresh[COLUMNS]) for name, (m, _) in f.items()} for f in folds]
    truth = pd.concat(row_scores(fresh["y"], each, task) for each in predictions).mean()
    gap = (truth - truth[LINEAR])[table.index]
    beats, margin = table["low"] > 0, results.attrs["margin"]
    level = table["note"] == "no difference that matters"
    return {
        "table": kind,
        "rows": rows,
        "best true gap": gap.max(),
        "any beats": beats.any(),
        "wrong sign": (beats & (gap <= 0) | (table["high"] < 0) & (gap >= 0)).any(),
        "wrongly level": (level & (gap.abs() > margin)).any(),
        "intervals right": gap.between(table["low"], table["high"]).mean(),
        "winner's loss": truth.max() - truth[results.attrs["winner"]],
    }


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.verdicts", description=__doc__)
    parser.add_argument("--tables", nargs="+", default=list(TARGETS), choices=list(TARGETS))
    parser.add_argument("--rows", nargs="+", type=int, default=[60, 300])
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.trials)
    cases = [(kind, n, seed) for kind in options.tables for n in options.rows for seed in seeds]
    trials = pd.DataFrame(trial(*case) for case in tqdm(cases, leave=False))
    print(trials.groupby(["table", "rows"], sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
