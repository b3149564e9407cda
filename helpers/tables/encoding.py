"""Turn a table's columns into numbers, and warn of new rows that a model can only guess at."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from helpers.checks import Array
from helpers.tables.cells import read, some, some_rows, without_arrow

MAX_LEVELS = 30  # each label costs a column, and the rare ones teach little


def make_transformer(kinds: dict[Any, str]) -> Pipeline:
    """Return two unfitted steps: one reads the cells, and one fills gaps and encodes labels."""
    numbers = SimpleImputer(strategy="median", keep_empty_features=True)
    levels = OneHotEncoder(handle_unknown="ignore", max_categories=MAX_LEVELS, sparse_output=False)
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (levels, make_column_selector(dtype_exclude="number")),
        verbose_feature_names_out=False,
    )
    return make_pipeline(Reader(kinds), encoder)


def read_columns(frame: pd.DataFrame, kinds: dict[Any, str]) -> pd.DataFrame:
    """Return the columns in `kinds`, each read as its kind, under the names x0, x1, ..."""
    if absent := [name for name in kinds if name not in getattr(frame, "columns", ())]:
        raise ValueError(f"X must be a DataFrame with the columns {some(absent)}.")
    frame = without_arrow(frame)
    columns = [read(frame[name], kind) for name, kind in kinds.items()]
    return pd.concat(columns, axis=1, keys=[f"x{i}" for i in range(len(kinds))])


class Reader(TransformerMixin, BaseEstimator):
    """Read the columns in `kinds`. Warn of empty rows, and of labels that `fit` did not see."""

    def __init__(self, kinds: dict[Any, str]) -> None:
        self.kinds = kinds

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.feature_names_in_ = np.array([str(name) for name in self.kinds], dtype=object)
        columns = read_columns(X, self.kinds).set_axis(list(self.kinds), axis=1)
        self.labels_ = {n: columns[n].unique() for n in self.kinds if self.kinds[n] == "label"}
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        columns = read_columns(X, self.kinds).set_axis(self.feature_names_in_, axis=1)
        empty = columns.isna().all(axis=1).to_numpy()
        doubts = [f"Nothing to predict from in {some_rows(X.index[empty])}"] if empty.any() else []
        for name, seen in self.labels_.items():
            if (new := ~columns[str(name)].isin(seen).to_numpy() & ~empty).any():
                cells, rows = some(X[name][new].unique().tolist()), some_rows(X.index[new])
                doubts.append(f"Column {name!r} has {cells}, never seen in training, in {rows}")
        for doubt in doubts:
            warnings.warn(f"{doubt}. Do not trust the predictions there.", stacklevel=2)
        return columns

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return self.feature_names_in_
