"""The papers' three data sets. Nothing is downloaded."""

from pathlib import Path

import numpy as np
import pandas as pd
import sklearn.datasets
from numpy.typing import ArrayLike

from helpers.checks import Array, check_count, check_number, check_seed

# data/ and notebooks/ lie inside the package in a wheel, and beside it in a checkout.
_PACKAGE = Path(__file__).parent
ROOT = _PACKAGE if (_PACKAGE / "data").is_dir() else _PACKAGE.parent

MAX_POINTS = 10**8
FERTILITY_COLUMNS = [
    "season",
    "age",
    "childhood disease",
    "accident",
    "surgery",
    "recent fever",
    "alcohol",
    "smoking",
    "hours sitting",
    "diagnosis",
]


def franke(x: ArrayLike, y: ArrayLike) -> Array:
    """Franke's function: two peaks and a dip on the unit square. `x` and `y` broadcast."""
    x, y = 9 * np.asarray(x, dtype=float), 9 * np.asarray(y, dtype=float)
    return (
        0.75 * np.exp(-((x - 2) ** 2) / 4 - (y - 2) ** 2 / 4)
        + 0.75 * np.exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
        + 0.5 * np.exp(-((x - 7) ** 2) / 4 - (y - 3) ** 2 / 4)
        - 0.2 * np.exp(-((x - 4) ** 2) - (y - 7) ** 2)
    )


def franke_data(
    n_points: int = 1000, noise: float = 0.1, random_state: int | None = None
) -> tuple[Array, Array]:
    """Sample Franke's function at uniform random points (at most 10^8) of the unit square.

    Returns
    -------
    X : array of shape (n_points, 2)
    z : array of shape (n_points,)
        The function plus Gaussian noise of standard deviation `noise`.
    """
    check_count("n_points", n_points, high=MAX_POINTS)
    check_number("noise", noise, strict=False)
    rng = np.random.default_rng(check_seed(random_state))
    X = rng.random((n_points, 2))
    return X, franke(X[:, 0], X[:, 1]) + rng.normal(0, noise, n_points)


def load_breast_cancer() -> pd.DataFrame:
    """Wisconsin Diagnostic data: 569 rows, 30 features, "diagnosis" (malignant or benign)."""
    bunch = sklearn.datasets.load_breast_cancer(as_frame=True)
    return bunch.data.assign(diagnosis=bunch.target_names[bunch.target])


def load_fertility() -> pd.DataFrame:
    """Gil and Girela's data: 100 rows, 9 features, "diagnosis" (N is normal, O is altered)."""
    return pd.read_csv(ROOT / "data" / "fertility_Diagnosis.txt", names=FERTILITY_COLUMNS)
