import numpy as np
import pytest
from sympy import Eq, Heaviside, I, pi, sin

from benchmarks.problems import ENDS, HEAT, SQUARE, T, U, laplacian, t, u, x, y, z
from helpers import normal, on, solve

DISC, HOLE, PLATE = x**2 + y**2 < 1, x**2 + y**2 < 0.25, u(x, y)
DECAYED = np.exp(-0.1 * np.pi**2)


@pytest.fixture(scope="module")
def rod():
    return solve(HEAT, [u(x, 0) - sin(pi * x), *ENDS], SQUARE, tol=1e-6)


@pytest.fixture(scope="module")
def ring():
    """The solution is 1 - x^2 - y^2."""
    conditions = [on(DISC, PLATE), on(HOLE, PLATE - 0.75)]
    box = {x: (-1, 1), y: (-1, 1)}
    return solve(laplacian(PLATE) + 4, conditions, box, region=DISC & ~HOLE)


@pytest.mark.parametrize(
    ("expression", "where", "right"),
    [
        (u, {}, 2 / np.pi**3 * (1 - np.exp(-(np.pi**2)))),
        (U**2, {"t": 0.1}, DECAYED**2 / 2),
        (U, {"t": 0}, 2 / np.pi),
        (U, {"t": 0.1, "x": 0.5}, DECAYED),
        (U * Heaviside(x - 1 / 3), {"t": 0.1}, DECAYED * 1.5 / np.pi),
        (U.diff(x), {"x": 1}, (np.exp(-(np.pi**2)) - 1) / np.pi),
        (normal(U), {"on": Eq(x, 0)}, (np.exp(-(np.pi**2)) - 1) / np.pi),
        (normal(U), {"on": Eq(x, 0) | Eq(x, 1), "t": 0.1}, -2 * np.pi * DECAYED),
    ],
)
def test_integrals_over_a_box(rod, expression, where, right):
    assert rod.integrate(expression, **where) == pytest.approx(right, rel=1e-5)


@pytest.mark.parametrize(
    ("expression", "where", "right"),
    [
        (1, {}, 0.75 * np.pi),
        (PLATE, {}, 9 / 32 * np.pi),
        (PLATE, {"y": 0}, 5 / 12),
        (1, {"on": DISC}, 2 * np.pi),
        (normal(PLATE), {"on": HOLE}, np.pi),
        (x * normal(x), {"on": DISC & ~HOLE}, 0.75 * np.pi),
        (y, {"on": Eq(x**2 + y**2, 1) & (y > 0)}, 2),
    ],
)
def test_integrals_over_a_shape(ring, expression, where, right):
    assert ring.integrate(expression, **where) == pytest.approx(right, rel=1e-4)


def test_a_complex_integral_over_several_windows():
    solution = solve(T.diff(t) - I * T, [u(0) - 1], {t: (0, 700)}, tol=1e-6)
    assert solution.integrate(T) == pytest.approx((np.exp(700j) - 1) / 1j, abs=1e-3)
    assert solution.integrate(abs(T) ** 2) == pytest.approx(700, rel=1e-5)


@pytest.mark.parametrize(
    ("expression", "where", "message"),
    [
        (normal(U), {}, "only on an edge"),
        (U, {"on": x > 3}, "touches no edge"),
        (U, {"t": 2}, "outside the domain"),
        (U, {"s": 0}, "variable to hold fixed"),
        ("u", {}, "SymPy expression"),
    ],
)
def test_slips_are_named(rod, expression, where, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rod.integrate(expression, **where)


def test_the_flux_out_of_a_ball():
    ball, g = x**2 + y**2 + z**2 < 1, u(x, y, z)
    box = dict.fromkeys((x, y, z), (-1, 1))
    solution = solve(laplacian(g) + 6, on(ball, g), box, region=ball, tol=1e-3)
    assert solution.integrate(normal(g), on=ball) == pytest.approx(-8 * np.pi, rel=1e-3)
