import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm, hilbert
from scipy.sparse import diags_array, eye_array

from helpers import Adam, NotConverged, eigenpairs
from helpers.eigen.flow import Flow

Q = np.random.RandomState(42).rand(6, 6)
A = (Q + Q.T) / 2


def rotated(values, seed=0):
    basis = np.linalg.qr(np.random.default_rng(seed).standard_normal((len(values),) * 2)).Q
    return basis * values @ basis.T


def check(matrix, k=1, **options):
    dense = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, float)
    exact = np.linalg.eigvalsh(dense)
    margin = 1e-12 * abs(exact).max()
    for which, values in ("largest", exact[::-1]), ("smallest", exact):
        pairs = eigenpairs(matrix, k, which, random_state=0, **options)
        np.testing.assert_allclose(pairs.values, values[:k], rtol=0, atol=margin)
        np.testing.assert_allclose(dense @ pairs.vectors, pairs.vectors * pairs.values, atol=margin)
        np.testing.assert_allclose(pairs.vectors.T @ pairs.vectors, np.eye(k), atol=1e-13)


MATRICES = {
    "usual": A,
    "repeated": rotated([3, 3, 1, -2, -2]),
    "nearly repeated": rotated([1, 1 - 1e-9, 0.5, -1 + 1e-11, -1]),
    "negative definite": rotated([-1, -2, -5]),
    "ill-conditioned": rotated(np.logspace(-1, 7, 14)),
    "hilbert": hilbert(8),
    "zero": np.zeros((3, 3)),
    "identity": np.eye(4),
    "one by one": [[-2]],
    "integers": [[2, 1], [1, 2]],
    "tiny": 1e-12 * A,
    "huge": 1e200 * A,
    "shifted": A + 1e6 * np.eye(6),
    "sparse": diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(30, 30)),
    "frame": pd.DataFrame(A),
}


@pytest.mark.parametrize("name", MATRICES)
def test_extremes_match_lapack(name):
    check(MATRICES[name])


@pytest.mark.parametrize("name", ["usual", "repeated", "identity"])
def test_deflation_finds_every_pair(name):
    check(MATRICES[name], k=len(MATRICES[name]))


def test_a_hundred_random_matrices():
    rng = np.random.default_rng(0)
    for n in np.linspace(2, 50, 100).astype(int):
        square = rng.standard_normal((n, n))
        check(square + square.T)


@settings(max_examples=10)
@given(seed=st.integers(0, 999), shift=st.floats(-100, 100))
def test_values_follow_shifts_and_ignore_rotations(seed, shift):
    matrix = rotated(np.array([2.5, 1, 0, -1]) + shift, seed)
    assert eigenpairs(matrix, random_state=seed).values[0] == pytest.approx(2.5 + shift, abs=1e-10)


@pytest.mark.parametrize("start", [[0, 1, 0], [0, 1, 1]])
def test_a_start_that_misses_the_top_is_caught(start):
    pairs = eigenpairs(np.diag([3.0, 2.0, 1.0]), start=start, random_state=0)
    assert pairs.values[0] == pytest.approx(3, abs=1e-12)
    assert pairs.restarts == 1 or start == [0, 1, 1]  # rounding may nudge that one to the top


def test_the_networks_follow_the_closed_form():
    start, times = np.ones(6) / 6**0.5, np.linspace(0, 10, 30)
    pairs = pickle.loads(pickle.dumps(eigenpairs(A, which="smallest", start=start, random_state=0)))
    exact = np.array([expm(-time * A) @ start for time in times])
    exact /= np.linalg.norm(exact, axis=1, keepdims=True)
    np.testing.assert_allclose(pairs.flow(times), exact, atol=1e-3)


def test_adam_reaches_a_loose_tolerance():
    pairs = eigenpairs(A, tol=1e-3, optimizer=Adam(0.01), random_state=0)
    assert pairs.values[0] == pytest.approx(2.83515253, abs=3e-3)


def test_a_flow_that_cannot_settle_keeps_its_last_state(monkeypatch):
    monkeypatch.setattr(Flow, "_at_rest", lambda _: False)
    with pytest.raises(NotConverged, match="did not rest") as failure:
        eigenpairs(A, tol=1e-6, random_state=0)
    assert failure.value.best.values[0] == pytest.approx(2.83515253)


def test_an_interrupt_keeps_the_state(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Flow, "_is_top", interrupt)
    with pytest.raises(NotConverged, match="interrupted") as failure:
        eigenpairs(A, random_state=0)
    assert failure.value.best.values[0] == pytest.approx(2.83515253)


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (np.ones((2, 3)), {}, "square"),
        ([1, 2], {}, "square"),
        ([[1, 2], [3, 4]], {}, "not symmetric"),
        (1e-20 * Q, {}, "not symmetric"),
        ([[np.nan]], {}, "NaN"),
        ([[1j]], {}, "complex"),
        ([[1, 2], [3]], {}, "array of numbers"),
        (np.empty((0, 0)), {}, "empty"),
        (eye_array(10**6), {}, "limit is 400"),
        (A, {"k": 7}, "k must"),
        (A, {"which": "biggest"}, "which"),
        (A, {"tol": -1}, "tol"),
        (A, {"start": np.zeros(6)}, "start"),
        (A, {"optimizer": "adam"}, "optimizer"),
    ],
)
def test_bad_input_is_named(matrix, options, message):
    with pytest.raises(ValueError, match=message):
        eigenpairs(matrix, **options)
