"""Problems on [0, 1] with a condition at each end."""

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.integrate import solve_bvp
from scipy.interpolate import PPoly


def boundary_value(slopes, ends):
    """Return the first component of SciPy's solution of a system of two equations."""
    mesh = np.linspace(0, 1, 200)
    found = solve_bvp(slopes, ends, mesh, np.zeros((2, len(mesh))), tol=1e-8, max_nodes=10**5)
    if not found.success:
        raise RuntimeError(found.message)
    return lambda xs: found.sol(xs)[0]


def layered_wall(edges, conductivities, source, left, right):
    """Solve -(k u')' = source, where an end's (a, b, c) means a u + b k u' = c."""
    resistances = 1 / np.array(conductivities)
    resistance = PPoly([resistances], edges).antiderivative()
    moment = PPoly([resistances, resistances * edges[:-1]], edges).antiderivative()
    # With the flux k u' = flux - source x, u is first + flux resistance(x) - source moment(x).
    (a, b, c), total = right, float(resistance(1))
    loads = [left[2], c + source * (a * float(moment(1)) + b)]
    first, flux = np.linalg.solve([left[:2], [a, a * total + b]], loads)
    return lambda xs: first + flux * resistance(xs) - source * moment(xs)


def levels(potential, degree=80):
    """Solve -u'' + potential(x) u = E u with zero ends, by Chebyshev collocation.

    Returns the levels, and a function that gives the nth mode with u'(0) = 1.
    """
    chebyshev = np.polynomial.chebyshev
    nodes = chebyshev.chebpts2(degree + 1)
    series = np.linalg.inv(chebyshev.chebvander(nodes, degree))[:, 1:-1]
    second = chebyshev.chebval(nodes[1:-1], chebyshev.chebder(series, 2, scl=2)).T
    values, vectors = np.linalg.eig(np.eye(degree - 1) * potential((nodes[1:-1] + 1) / 2) - second)
    order = np.argsort(values.real)

    def mode(n):
        shape = Chebyshev(series @ vectors[:, order[n]].real, domain=(0, 1))
        return shape / shape.deriv()(0)

    return values.real[order], mode
