"""What release 0.1.0 pickled still opens, and gives the numbers that it gave then."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

FOLDER = Path(__file__).parent / "stored" / "format1"


@pytest.fixture(params=["as stored", "stored again"])
def load(request):
    def load(name):
        record = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
        return record if request.param == "as stored" else pickle.loads(pickle.dumps(record))

    return load


@pytest.mark.parametrize("name", ["plain", "windowed", "cut", "trial", "inverse"])
def test_solutions(load, name):
    record = load(name)
    solution, points = record["stored"], record["points"]
    whole = solution[tuple(solution.functions)]
    assert_allclose(whole(**points), record["values"], atol=1e-7)
    assert_allclose(whole.diff(next(iter(solution.domain)))(**points), record["slopes"], atol=1e-6)
    assert_allclose(solution.residual(**points), record["residual"], atol=1e-6)
    assert solution.error_estimate == record["estimate"]
    assert solution.unknowns == record["unknowns"]
    assert solution.domain == record["domain"]
    assert solution.data_misfit == record["misfit"]
    assert f"{record['estimate']:.1e}" in solution._repr_markdown_()
    assert len(solution.plot()) == 2 * len(solution.functions)


@pytest.mark.parametrize("name", ["regressor", "regressor_lm", "regressor_momentum", "classifier"])
def test_estimators_predict_and_resume(load, name):
    record = load(name)
    model, X = record["stored"], record["X"]
    predict = model.predict_proba if name == "classifier" else model.predict
    assert_allclose(predict(X), record["before"], atol=1e-12)
    assert list(model.loss_curve_) == record["curve"]
    model.fit(X, record["y"])
    assert_allclose(predict(X), record["after"], atol=1e-9)


def test_a_pipeline(load):
    record = load("pipeline")
    predictions = record["stored"].predict(pd.DataFrame(record["columns"]))
    assert_allclose(predictions, record["predictions"], atol=1e-12)


def test_eigenpairs(load):
    record = load("eigenpairs")
    pairs = record["stored"]
    assert np.array_equal(pairs.values, record["values"])
    assert np.array_equal(pairs.vectors, record["vectors"])
    assert pairs.end_time == record["end_time"]
    assert_allclose(pairs.flow(record["times"]), record["flow"], atol=1e-9)


def test_a_fit(load):
    record = load("fit")
    x, cost, residuals, iterations = record["stored"]
    assert np.array_equal(x, record["x"])
    assert np.array_equal(residuals, record["residuals"])
    assert (cost, iterations) == (record["cost"], record["iterations"])
    assert record["stored"].cost == cost


def test_a_pickle_opens_before_anything_is_imported():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)['stored'](x=0.0, t=0).round(3))"
    stored = (FOLDER / "trial.pickle").read_bytes()
    run = subprocess.run([sys.executable, "-c", code], input=stored, capture_output=True)
    assert float(run.stdout) == 0, run.stderr
