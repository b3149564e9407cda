import pickle

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm, hilbert
from scipy.sparse import diags_array, eye_array
from scipy.sparse.csgraph import laplacian

from helpers import Adam, NotConverged, eigenpairs
from helpers.eigen.flow import Flow, Tolerance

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
        np.testing.assert_allclose(dense @ pairs.vectors, pairs.vectors * pairs.values, 0, margin)
        np.testing.assert_allclose(pairs.vectors.T @ pairs.vectors, np.eye(k), 0, 1e-13)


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


def graded(n, orders, signs=1, seed=0):
    """Return D H D, with H well conditioned: its entries fix each eigenvalue to full precision."""
    rng = np.random.default_rng(seed)
    sizes = rng.permutation(np.logspace(0, orders / 2, n))
    core = rotated(signs * rng.uniform(0.5, 2, n), seed)
    return (core + core.T) * np.outer(sizes, sizes)


GRADED = {
    "diagonal": np.diag([1e13, 3, 2, 1]),
    "beyond the norm's rounding": np.diag([3, 1e25, 2, 1]),
    "both signs": np.diag([1e13, -1e13, 2, 1]),
    "dense": graded(5, 24),
    "indefinite": graded(4, 14, np.array([1, -1, 1, -1])),
    "penalty": np.diag([1e18, 2, 2, 2]) - np.eye(4, k=1) - np.eye(4, k=-1),
}


@pytest.mark.parametrize("tol", [1e-4, 1e-12])
@pytest.mark.parametrize("name", GRADED)
def test_each_value_of_a_graded_matrix_meets_tol(name, tol):
    matrix = GRADED[name]
    with mpmath.workdps(60):
        exact = sorted(map(float, mpmath.eigsy(mpmath.matrix(matrix.tolist()), eigvals_only=True)))
    for which, values in ("smallest", exact), ("largest", exact[::-1]):
        pairs = eigenpairs(matrix, len(matrix), which, tol=tol, random_state=0)
        np.testing.assert_allclose(pairs.values, values, rtol=tol)


def test_a_small_residual_is_relative_to_its_own_value():
    matrix = rotated([1e6, 3, 2, 1])
    pairs = eigenpairs(matrix, 3, tol=1e-6, random_state=0)
    residuals = np.linalg.norm(matrix @ pairs.vectors - pairs.vectors * pairs.values, axis=0)
    assert (residuals < 1e-6 * pairs.values).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_laplacian_has_a_zero_for_each_part_of_its_graph(seed):
    edges = np.triu(np.random.default_rng(seed).random((45, 45)) < 0.05, 1)  # some nodes are alone
    check(laplacian(1.0 * (edges | edges.T)), k=4)


@pytest.mark.parametrize("seed", range(3))
def test_a_laplacian_with_very_unequal_weights(seed):
    weights = np.triu(10 ** np.random.default_rng(seed).uniform(-20, 10, (8, 8)), 1)
    check(laplacian(weights + weights.T), k=2)


@pytest.mark.parametrize("matrix", [np.ones((4, 4)), np.diag([1e13, 3, 0, 1]), np.eye(3)[[1]].T])
def test_a_singular_matrix_gives_its_zeros(matrix):
    check(matrix @ matrix.T, k=len(matrix))


def test_a_value_out_of_reach_is_refused():
    with pytest.raises(NotConverged, match="pair 1 did not rest"):
        eigenpairs(np.diag([1e100, 3, 2, 1]), which="smallest", random_state=0)


def test_a_rule_cannot_pass_off_a_value_that_earlier_errors_hide():
    with pytest.raises(NotConverged, match="hide a later") as failure:
        eigenpairs(np.diag([1e13, 1]), 2, tol=1e-2, optimizer=Adam(0.01), random_state=0)
    assert failure.value.best.values[0] == pytest.approx(1e13, rel=1e-2)


@pytest.mark.parametrize("start", [[0, 1, 0], [0, 1, 1], [0, 0, -2]])
def test_a_start_that_misses_the_top_is_caught(start):
    pairs = eigenpairs(np.diag([3.0, 2.0, 1.0]), start=start, random_state=0)
    assert pairs.values[0] == pytest.approx(3, abs=1e-12)
    assert pairs.restarts == 1
    assert abs(pairs.flow(pairs.end_time)[0, 0]) < 1e-9  # the first flow never saw the top


@pytest.mark.parametrize("start", [[1, 0, 0], [0, 0, -2], [3, 0, 4]])
def test_the_flow_begins_at_the_start(start):
    pairs = eigenpairs(np.diag([1, 2, 3]), start=start, random_state=0)
    np.testing.assert_allclose(pairs.flow([0])[0], start / np.linalg.norm(start), atol=1e-7)


def test_the_networks_follow_the_closed_form():
    start, times = np.ones(6) / 6**0.5, np.linspace(0, 10, 30)
    pairs = pickle.loads(pickle.dumps(eigenpairs(A, which="smallest", start=start, random_state=0)))
    exact = np.array([expm(-time * A) @ start for time in times])
    exact /= np.linalg.norm(exact, axis=1, keepdims=True)
    np.testing.assert_allclose(pairs.flow(times), exact, atol=1e-3)


def test_adam_reaches_a_loose_tolerance():
    pairs = eigenpairs(A, tol=1e-3, optimizer=Adam(0.01), random_state=0)
    assert pairs.values[0] == pytest.approx(2.83515253, rel=1e-3)
    assert 1e-9 < pairs.error_estimate <= 1e-3


def test_a_flow_that_cannot_settle_keeps_its_last_state(monkeypatch):
    monkeypatch.setattr(Flow, "_is_at_rest", lambda _: False)
    with pytest.raises(NotConverged, match="did not rest") as failure:
        eigenpairs(A, tol=1e-6, random_state=0)
    assert failure.value.best.values[0] == pytest.approx(2.83515253)


def test_an_interrupt_stops_and_keeps_the_state(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Tolerance, "is_top", interrupt)
    with pytest.raises(KeyboardInterrupt) as failure:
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
