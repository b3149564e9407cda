import numpy as np
import pytest
from sklearn.metrics import log_loss

from helpers.losses import CROSS_ENTROPY, SQUARED_ERROR, probabilities

RNG = np.random.default_rng(0)
LABELS = np.arange(12) % 3
CASES = {
    "one target": (SQUARED_ERROR, RNG.normal(size=(1, 12)), RNG.normal(size=(1, 12))),
    "three targets": (SQUARED_ERROR, RNG.normal(size=(3, 12)), RNG.normal(size=(3, 12))),
    "two classes": (CROSS_ENTROPY, RNG.normal(size=(1, 12)), 1.0 * (LABELS[None] == 0)),
    "three classes": (CROSS_ENTROPY, RNG.normal(size=(3, 12)), np.eye(3)[LABELS].T),
}


def differences(f, z):
    """The derivatives of f by each output, on the last axis but one."""
    shifts = 1e-6 * np.eye(len(z))[..., None]
    return np.stack([(f(z + h) - f(z - h)) / 2e-6 for h in shifts], axis=-2)


@pytest.mark.parametrize(("loss", "z", "y"), CASES.values(), ids=CASES)
def test_slopes_and_residuals_belong_to_the_value(loss, z, y):
    expected = differences(lambda z: loss.value(z, y).sum(axis=0), z)
    np.testing.assert_allclose(loss.slope(z, y), expected, atol=1e-8)
    residuals, slopes = loss.residual(z, y)
    np.testing.assert_allclose(residuals**2, loss.value(z, y))
    expected = differences(lambda z: loss.residual(z, y)[0], z)
    np.testing.assert_allclose(np.broadcast_to(slopes, expected.shape), expected, atol=1e-8)


@pytest.mark.parametrize("case", ["two classes", "three classes"])
def test_cross_entropy_is_scikit_learns_log_loss(case):
    loss, z, y = CASES[case]
    assert loss.value(z, y).mean() == pytest.approx(log_loss(y.T, probabilities(z).T))


def test_cross_entropy_is_exact_for_huge_outputs():
    assert CROSS_ENTROPY.value(np.array([[1e4, 1e4]]), np.array([[0, 1]])).tolist() == [[1e4, 0]]
    z = np.array([[1e4], [0.0], [-1e4]])
    assert CROSS_ENTROPY.value(z, np.array([[0], [0], [1]])).tolist() == [[2e4]]
