"""Timed training by us and by scikit-learn, on data that every side gets in the same form.

A job is a dict: "data", "activation", "rule", "epochs", "rates" and "penalties". Each side trains
one network for every pair of rate and penalty, and reports the median and best held-out score.
"""

import warnings
from itertools import product
from math import ceil

import numpy as np
from scipy.ndimage import zoom
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import scale

from benchmarks.timing import timed
from helpers import SGD, Adam, NetworkClassifier, NetworkRegressor, franke_data, sweep


class Task:
    """Standardised float64 data in a seeded order, whose first `rows` are for training."""

    def __init__(self, job: dict, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.rows, self.width, self.batch, self.outputs = 455, 50, 32, 1
        if job["data"] == "30-50-1":
            X, y = load_breast_cancer(return_X_y=True)
        elif job["data"] == "2-50-1":
            X, y = franke_data(1000, random_state=seed)
            y, self.rows = scale(y), 800
        else:  # 8 x 8 digits, enlarged to 28 x 28, with noise so that no pixel is constant
            X, y = load_digits(return_X_y=True)
            X = zoom(X.reshape(-1, 8, 8), (1, 3.5, 3.5), order=1).reshape(-1, 784)
            X += rng.standard_normal(X.shape)
            self.rows, self.width, self.batch, self.outputs = 1408, 128, 128, 10
        order = rng.permutation(len(y))
        self.X, self.y, self.classes = scale(X)[order], y[order], y.dtype.kind == "i"
        self.train = self.X[: self.rows], self.y[: self.rows]
        self.test = self.X[self.rows :], self.y[self.rows :]
        self.points = list(product(job["rates"], job["penalties"]))
        self.steps = job["epochs"] * ceil(self.rows / self.batch)

    def summary(self, times: dict, scores) -> dict:
        """A run that diverged scores NaN, and so makes both scores NaN."""
        scores = np.asarray(scores)
        facts = {"score": float(np.median(scores)), "best": float(scores.max())}
        return times | facts | {"steps": self.steps}


def ours(job: dict, seed: int) -> dict:
    task = Task(job, seed)
    rule = {"adam": Adam, "sgd": SGD}[job["rule"]](job["rates"][0])
    model = (NetworkClassifier if task.classes else NetworkRegressor)(
        (task.width,), job["activation"], rule, job["penalties"][0], job["epochs"], task.batch
    ).set_params(random_state=seed)
    if len(task.points) == 1:
        _, times = timed(model.fit, *task.train)
        return task.summary(times, model.score(*task.test))
    grid = {"optimizer__learning_rate": job["rates"], "l2": job["penalties"]}
    split = np.split(np.arange(len(task.y)), [task.rows])
    table, times = timed(sweep, model, grid, task.X, task.y, cv=[split])
    return task.summary(times, table["score"])


def scikit_learn(job: dict, seed: int) -> dict:
    task = Task(job, seed)
    warnings.simplefilter("ignore", ConvergenceWarning)
    models = [
        (MLPClassifier if task.classes else MLPRegressor)(
            hidden_layer_sizes=(task.width,),
            activation=job["activation"],
            solver=job["rule"],
            alpha=2 * task.batch * l2,  # its penalty is alpha / (2 batch) times the squared weights
            batch_size=task.batch,
            learning_rate_init=rate,
            momentum=0.0,
            nesterovs_momentum=False,
            max_iter=job["epochs"],
            n_iter_no_change=job["epochs"],
            random_state=seed,
        )
        for rate, l2 in task.points
    ]
    _, times = timed(lambda: [model.fit(*task.train) for model in models])
    return task.summary(times, [model.score(*task.test) for model in models])


def products(job: dict, seed: int) -> dict:
    """Time the five matrix products of each step, and nothing else."""
    task, rng = Task(job, seed), np.random.default_rng(seed)
    n, d, h, k = task.batch, task.X.shape[1], task.width, task.outputs
    X, W, H, V, Z = (rng.random(shape) for shape in [(n, d), (d, h), (n, h), (h, k), (n, k)])
    factors = [(a, b, a @ b) for a, b in [(X, W), (H, V), (H.T, Z), (Z, V.T), (X.T, H)]]

    def run() -> None:
        for _ in range(task.steps):
            for a, b, out in factors:
                np.matmul(a, b, out=out)

    return timed(run)[1]
