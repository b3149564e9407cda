import numpy as np
import pytest
from numpy.polynomial import legendre

from benchmarks.cases import CASES
from benchmarks.outcomes import attempt
from helpers.equations.layout import basis
from helpers.equations.layout.selection import Selection


@pytest.mark.parametrize(("degree", "within"), [(12, 1e-9), (basis.MAX_DEGREE, 1e-4)])
def test_the_functions_are_orthonormal(degree, within):
    nodes, weights = legendre.leggauss(200)
    table = basis.functions(nodes, 0, degree)
    np.testing.assert_allclose(table * weights / 2 @ table.T, np.eye(degree + 1), atol=within)


@pytest.mark.parametrize("count", [9, 200])
@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_derivatives_agree_with_finite_differences(order, count):
    xs, step = np.linspace(-1, 1, count), 1e-4
    below = [basis.functions(xs + k * step, order - 1, 16) for k in (-2, -1, 1, 2)]
    expected = np.tensordot([1, -8, 8, -1], below, 1) / (12 * step)
    found = basis.functions(xs, order, 16)
    np.testing.assert_allclose(found, expected, atol=1e-7 * abs(expected).max())


@pytest.mark.parametrize("order", [(0,), (2, 1), (0, 1, 2), (1, 0, 0, 0, 1)])
@pytest.mark.parametrize("share", [1, 0.4], ids=["all", "some"])
def test_products_are_those_of_legendres_polynomials(order, share):
    every = Selection.up_to(len(order), 5).degrees
    degrees = np.random.default_rng(2).permutation(every)[: round(share * len(every))]
    points = np.random.default_rng(0).uniform(-1, 1, (len(order), 20))
    expected = [
        np.prod(
            [
                np.sqrt(2 * n + 1) * legendre.Legendre.basis(n).deriv(k)(xs)
                for n, k, xs in zip(row, order, points, strict=True)
            ],
            axis=0,
        )
        for row in degrees
    ]
    products = basis.Products(points[:, None], Selection(0, degrees, 1, 1))
    rng = np.random.default_rng(1)
    weights, values = rng.standard_normal((2, len(expected))), rng.standard_normal((2, 20))
    np.testing.assert_allclose(products.derivative(order)[0], expected, atol=1e-6)
    np.testing.assert_allclose(
        products.values(weights[None], order)[0], weights @ expected, atol=1e-5
    )
    moments = values @ np.transpose(expected)
    np.testing.assert_allclose(products.moments(values[None], order)[0], moments, atol=1e-5)


def test_the_units_are_tanh():
    xs = np.linspace(-1.2, 1.2, 50)
    expected = np.tanh(basis.STEEPNESS * (xs - basis.CENTRES[:, None]))
    np.testing.assert_allclose(basis.units(xs, 0)[2:], expected, atol=1e-14)


@pytest.mark.parametrize("name", ["gallery/poisson", "gallery/bratu", "textbook/hot plate"])
def test_plain_polynomials_do_as_well_as_the_units(name, monkeypatch):
    def polynomials(x, order, degree):
        series = np.diag(np.sqrt(2 * np.arange(degree + 1) + 1))
        return np.polynomial.legendre.legval(x, np.polynomial.legendre.legder(series, order))

    with_units = attempt(CASES[name])
    monkeypatch.setattr(basis, "functions", polynomials)
    plain = attempt(CASES[name])
    assert plain.passed
    assert plain.error < 2 * with_units.error + 1e-12
    assert with_units.error < 2 * plain.error + 1e-12
