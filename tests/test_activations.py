import math

import numpy as np
import pytest
from scipy.special import expit

from helpers.activations import ACTIVATIONS

DEFINITIONS = {
    "sigmoid": expit,
    "tanh": np.tanh,
    "relu": lambda z: np.where(z > 0, z, 0),
    "leaky_relu": lambda z: np.where(z > 0, z, z / 100),
}
Z = np.linspace(-6, 6, 40)  # without 0, where the rectifiers have a kink


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_value_and_slope_follow_the_definition(name):
    (apply, slope), f, z = ACTIVATIONS[name], DEFINITIONS[name], Z.copy()
    assert apply(z) is z
    np.testing.assert_allclose(z, f(Z), rtol=1e-14)
    np.testing.assert_allclose(slope(z), (f(Z + 1e-6) - f(Z - 1e-6)) / 2e-6, atol=1e-8)


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_huge_inputs_keep_their_limits_and_type(name, dtype):
    z = np.array([-1e30, -1e3, 1e3, 1e30], dtype)
    with np.errstate(over="ignore"):
        a = ACTIVATIONS[name].apply(z.copy())
    np.testing.assert_allclose(a, DEFINITIONS[name](z), rtol=1e-6)
    assert (a * ACTIVATIONS[name].slope(a)).dtype == dtype


@pytest.mark.parametrize("avx512", [False, True])
def test_both_forms_of_tanh_work_in_place(avx512, monkeypatch):
    monkeypatch.setattr("helpers.activations.AVX512", avx512)
    z = np.array([-1e4, -3, -1e-9, 0, 0.5, 20, 1e4])
    expected = [math.tanh(value) for value in z]
    with np.errstate(over="ignore"):
        ACTIVATIONS["tanh"].apply(z)
    np.testing.assert_allclose(z, expected, rtol=0, atol=5e-16)


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("avx512", [False, True])
def test_float32_is_right_to_rounding_at_any_size(name, avx512, monkeypatch):
    monkeypatch.setattr("helpers.activations.AVX512", avx512)
    z = np.outer([-1, 1], np.geomspace(1e-30, 10, 63)).astype(np.float32)
    expected = DEFINITIONS[name](z.astype(float))
    np.testing.assert_allclose(ACTIVATIONS[name].apply(z), expected, rtol=4e-7)
