"""Steady problems in a plane, by fundamental solutions, Bessel series and Galerkin's method."""

import numpy as np
import sympy as sp
from numpy.polynomial import legendre
from scipy.linalg import lstsq
from scipy.special import jv

DRUM_LEVEL = 9.6397238440219  # Trefethen and Betcke, "Computed eigenmodes of planar regions"


def square_with_holes(half, edge, holes, kernel, particular=lambda z: 0):
    """Fit fundamental solutions, kernel(distance), to the values on a square and round its holes.

    The square has the value `edge` and reaches `half` from the origin. A hole is (centre, radius,
    value). Places are complex numbers. Returns a function of x and y.
    """

    def sides(count, gap):
        """Points round the square, crowded towards its corners, and `gap` outside it."""
        along = np.tanh(np.linspace(-5, 5, count))
        side = along + 1j + gap * (1 - along**2) * (along + 1j)
        return half * np.outer([1, 1j, -1, -1j], side).ravel()

    def circle(count):
        return np.exp(2j * np.pi * np.arange(count) / count)

    sources, places = [sides(200, 0.25), 3 * half * circle(16)], [sides(600, 0)]
    values = [np.full(len(places[0]), edge)]
    for centre, radius, value in holes:
        sources.append(centre + 0.6 * radius * circle(50))
        places.append(centre + radius * circle(150))
        values.append(np.full(150, value))
    sources, places, values = map(np.concatenate, (sources, places, values))
    strengths = lstsq(kernel(abs(places[:, None] - sources)), values - particular(places))[0]

    def field(xs, ys):
        z = xs + 1j * ys
        waves = (s * kernel(abs(z - source)) for s, source in zip(strengths, sources, strict=True))
        return particular(z) + sum(waves)

    return field


def drum_mode(xs, ys):
    """The first mode of [-1, 1]^2 without x, y > 0, equal to 1 at (-1/2, -1/2)."""
    # These orders vanish on the two inner edges, and have the mode's symmetry.
    orders = 2 / 3 * np.array([n for n in range(1, 60, 2) if n % 3])

    def waves(z):
        angle = np.angle(z * np.exp(0.75j * np.pi)) + 0.75 * np.pi
        sizes = jv(orders, np.sqrt(DRUM_LEVEL) * abs(z)[:, None]) / jv(orders, 4.2)
        return sizes * np.sin(orders * angle[:, None])

    along = np.linspace(0, 1, 100)
    places = np.concatenate([1j - along, -1 + 1j * (2 * along - 1), [-0.5 - 0.5j]])
    return waves(xs + 1j * ys) @ lstsq(waves(places), 1.0 * (places == places[-1]))[0]


def lid_stream():
    """A stream function that meets the cavity's conditions, and its derivatives by their orders.

    In each upper corner it is the Stokes flow there, which no polynomial can follow.
    """
    x, y = sp.symbols("x y")
    depth = 1 - y
    corner = sp.pi * depth**2 - 2 * (x**2 + depth**2) * sp.atan2(depth, x) - 2 * x * depth
    left = corner * (1 - x) ** 2 * y**2
    stream = left + left.subs(x, 1 - x)
    orders = [(1, 0), (0, 1), (2, 0), (0, 2)]
    return {(i, j): sp.lambdify([x, y], stream.diff(x, i, y, j)) for i, j in orders}


def driven_cavity(viscosity, size=32):
    """Return (u, v) in the unit square under a lid that moves at 4x(1 - x).

    The stream function is `lid_stream` plus polynomials that are zero and flat at the walls.
    """
    n, series, lid = np.arange(size), np.zeros((size + 4, size)), lid_stream()
    series[n, n] = 1
    series[n + 2, n] = -2 * (2 * n + 5) / (2 * n + 7)
    series[n + 4, n] = (2 * n + 3) / (2 * n + 7)

    def basis(s, order=0):
        return legendre.legval(2 * s - 1, legendre.legder(series, order, scl=2)).T

    nodes, weights = legendre.leggauss(2 * size)
    nodes, weights = (nodes + 1) / 2, weights / 2
    trials = [basis(nodes, order) for order in range(3)]
    tests = [weights[:, None] * values for values in trials]

    def tested(values, i, j):
        """Integrate values times a derivative of each test function."""
        return tests[i].T @ values @ tests[j]

    def form(factor, test, trial):
        """Integrate a factor times derivatives of each test function and each trial function."""
        in_x, in_y = (
            (tests[i][:, :, None] * trials[j][:, None, :]).reshape(len(nodes), -1)
            for i, j in zip(test, trial, strict=True)
        )
        return (in_x.T @ factor @ in_y).reshape([size] * 4).swapaxes(1, 2).reshape(size**2, -1)

    def slope(i, j):
        return lid[i, j](nodes[:, None], nodes) + trials[i] @ amounts @ trials[j].T

    seconds, amounts = [(2, 0), (0, 2)], np.zeros((size, size))
    everywhere = np.full((len(nodes), len(nodes)), viscosity)
    viscous = sum(form(everywhere, test, trial) for test in seconds for trial in seconds)
    for _ in range(20):  # Newton's method on the equation of vorticity
        u, v, spin = slope(0, 1), -slope(1, 0), slope(2, 0) + slope(0, 2)
        residual = viscosity * (tested(spin, 2, 0) + tested(spin, 0, 2))
        residual += tested(u * spin, 1, 0) + tested(v * spin, 0, 1)
        matrix = viscous + sum(form(u, (1, 0), s) + form(v, (0, 1), s) for s in seconds)
        matrix += form(spin, (1, 0), (0, 1)) - form(spin, (0, 1), (1, 0))
        step = np.linalg.solve(matrix, residual.ravel())
        amounts -= step.reshape(size, size)
        if abs(step).max() < 1e-8:
            break

    def velocity(xs, ys):
        u = lid[0, 1](xs, ys) + (basis(xs) @ amounts * basis(ys, 1)).sum(axis=1)
        v = -lid[1, 0](xs, ys) - (basis(xs, 1) @ amounts * basis(ys)).sum(axis=1)
        return np.array([u, v])

    return velocity


def polygon(corners, data, poles=50, degree=30):
    """Solve Laplace's equation in a polygon, with u = data(x, y) on its edge.

    This is Gopal and Trefethen's lightning method: u is the real part of a rational function whose
    poles crowd towards the corners, which are complex and run anticlockwise. By the maximum
    principle, the error is nowhere larger than on the edge, where it is checked.
    """
    corners = np.array(corners)
    ahead, behind = np.roll(corners, -1) - corners, np.roll(corners, 1) - corners
    angles = np.angle(behind / ahead) % (2 * np.pi)
    outwards = -ahead / abs(ahead) * np.exp(0.5j * angles)
    distances = np.exp(-3.5 * (np.sqrt(poles) - np.sqrt(np.linspace(0.5, poles, poles))))
    offsets = np.outer(outwards, distances).ravel()
    places = np.repeat(corners, poles) + offsets

    def waves(z):
        powers = (z[:, None] / abs(corners).max()) ** np.arange(degree)
        return np.hstack([offsets / (z[:, None] - places), powers])

    def edge(count):
        near = np.concatenate([np.geomspace(1e-11, 0.1, 3 * count), np.linspace(0.1, 0.5, count)])
        return (corners + np.outer(np.concatenate([near, 1 - near]), ahead)).ravel()

    z = edge(poles)
    matrix = np.hstack([waves(z).real, -waves(z).imag])
    real, imaginary = np.split(lstsq(matrix, data(z.real, z.imag), lapack_driver="gelsy")[0], 2)

    def field(xs, ys):
        blocks = np.array_split(xs + 1j * ys, 1 + len(xs) // 1000)
        return np.concatenate([(waves(z) @ (real + 1j * imaginary)).real for z in blocks])

    z = edge(poles + 7)
    if (misfit := abs(field(z.real, z.imag) - data(z.real, z.imag)).max()) > 1e-6:
        raise RuntimeError(f"The reference misses its values on the edge by {misfit:.0e}.")
    return field
