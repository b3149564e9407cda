import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from helpers import prepare

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "mass": RNG.integers(500, 3000, 30),
        "species": ["Gentoo", "Adelie"] * 15,
        "y": RNG.normal(size=30),
    }
)


def fitted(frame):
    table = prepare(frame, "y")
    return pickle.loads(pickle.dumps(clone(table.transformer).fit(table.X[:9])))


@pytest.mark.filterwarnings("error")
def test_new_rows_are_filled_from_the_training_rows_alone():
    new = pd.DataFrame({"species": [" GENTOO", "adelie"], "mass": ["?", "7"]}, [3, 3])
    assert fitted(FRAME).transform(new).tolist() == [[FRAME.mass[:9].median(), 0, 1], [7, 1, 0]]
    with pytest.raises(ValueError, match="with the columns 'mass'"):
        fitted(FRAME).transform(new.drop(columns="mass"))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([900, "Gento"], r"'species' has 'Gento', never seen in training, in 1 row \(index 'b'\)"),
        ([900, None], "'species' has (None|nan), never seen"),
        ([None, None], r"Nothing to predict from in 1 row \(index 'b'\)"),
        (["?", " "], "Nothing to predict from"),
    ],
)
def test_a_row_that_can_only_be_guessed_at_is_named(row, message):
    new = pd.DataFrame([[800, "Adelie"], row], ["a", "b"], ["mass", "species"])
    with pytest.warns(UserWarning, match=message) as caught:
        fitted(FRAME).transform(new)
    assert len(caught) == 1


@pytest.mark.parametrize("names", [["mass", "species"], [2020, "species"], [0.5, 1]])
def test_features_go_by_their_columns_names(names):
    frame = FRAME.set_axis([*names, "y"], axis=1)
    features = fitted(frame).set_output(transform="pandas").transform(frame[5:])
    assert list(features) == [f"{names[0]}", f"{names[1]}_adelie", f"{names[1]}_gentoo"]
    assert features[f"{names[0]}"].equals(FRAME.mass[5:].astype(float))


@pytest.mark.parametrize("engine", ["c", "pyarrow"])
@pytest.mark.parametrize("target", ["y", "species", "tagged"])
def test_arrow_columns_are_read_as_any_others(engine, target):
    seen = ["9999-12-31", *(f"2024-01-{day:02}" for day in range(1, 30))]
    frame = FRAME.assign(seen=seen, tagged=FRAME.mass % 3 == 0, blank=None)
    text = frame.astype(object).mask(np.eye(30, 6, dtype=bool)[::-1]).to_csv(index=False)
    usual = prepare(pd.read_csv(io.StringIO(text)), target)
    frame = pd.read_csv(io.StringIO(text), dtype_backend="pyarrow", engine=engine)
    arrow = prepare(frame, target)
    assert (arrow.notes, arrow.y.tolist()) == (usual.notes, usual.y.tolist())
    features = arrow.transformer.fit(arrow.X).transform(frame.loc[arrow.X.index])
    assert_array_equal(features, usual.transformer.fit_transform(usual.X))
