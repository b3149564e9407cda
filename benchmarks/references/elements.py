"""Heat in a plate with holes, by quadratic finite elements."""

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.sparse.linalg import splu
from scipy.spatial import Delaunay, KDTree

EDGES = [(0, 1), (1, 2), (2, 0)]
EDGE_MASS = np.array([[4, -1, 2], [-1, 4, 2], [2, 2, 16]]) / 30  # the two ends, then the middle


def shape_functions(parts):
    """Return the six quadratics of a triangle, from barycentric coordinates in the first axis."""
    return np.array([*(parts * (2 * parts - 1)), *(4 * parts[i] * parts[j] for i, j in EDGES)])


def vertices(width, height, holes, spacing):
    """Return a grid, with rings of points that grow finer towards each hole."""
    axes = [np.linspace(0, side, round(side / spacing) + 1) for side in (width, height)]
    grid, rings = np.add.outer(axes[0], 1j * axes[1]).ravel(), []
    count = 4 * round(8 / spacing)
    turn = 2 * np.pi / count
    for a, b, radius, _ in holes:
        # The first ring is a little wide, so that its polygon has the circle's area.
        radii = radius * (1 + turn**2 / 12) * np.exp(1.5 * turn * np.arange(round(0.4 / turn)))
        rings.append(a + 1j * b + np.outer(radii, np.exp(1j * turn * np.arange(count))).ravel())
        grid = grid[abs(grid - a - 1j * b) > radii[-1] + spacing / 3]
    points = np.concatenate([grid, *rings])
    points = np.column_stack([points.real, points.imag]).round(12)
    return points[(points >= 0).all(axis=1)]


def assemble(blocks, nodes, size):
    rows, columns = np.broadcast_arrays(nodes[:, :, None], nodes[:, None, :])
    return sparse.csc_array((blocks.ravel(), (rows.ravel(), columns.ravel())), (size, size))


def warmed_plate(width, height, outer, holes, spacing=0.1):
    """Solve u_t = lap u from 0, on the quarter x, y > 0 of a symmetric plate.

    The edges have du/dn = g - u, with g = `outer` outside. A hole is (x, y, radius, g). Returns a
    function of x, y and t.
    """
    points = vertices(width, height, holes, spacing)
    mesh = Delaunay(points)
    centres = points[mesh.simplices].mean(axis=1)
    solid = np.all([np.hypot(*(centres - (a, b)).T) > r for a, b, r, _ in holes], axis=0)
    corners, maps = mesh.simplices[solid], mesh.transform[solid]
    pairs = np.sort(corners[:, EDGES]).reshape(-1, 2)
    edges, middles, uses = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    nodes = np.hstack([corners, len(points) + middles.reshape(-1, 3)])
    size = len(points) + len(edges)

    # Gauss points on a square that is collapsed to the triangle.
    gauss, weights = np.polynomial.legendre.leggauss(3)
    s, r = np.reshape(np.meshgrid((gauss + 1) / 2, (gauss + 1) / 2), (2, -1))
    parts = np.array([s, r * (1 - s), (1 - r) * (1 - s)])
    weights = np.outer(weights, weights).ravel() * (1 - s) / 4
    shapes, moves = shape_functions(parts), np.array([[1, 0, -1], [0, 1, -1]])[:, :, None]
    slopes = np.array([shape_functions(parts + m) - shape_functions(parts - m) for m in moves]) / 2
    gradients = np.einsum("eab,aiq->ebiq", maps[:, :2], slopes)
    areas = 1 / abs(np.linalg.det(maps[:, :2]))[:, None, None]
    mass = assemble(areas * (shapes * weights @ shapes.T), nodes, size)
    blocks = np.einsum("ebiq,ebjq->eij", gradients * weights, gradients)
    stiffness = assemble(areas * blocks, nodes, size)

    ends = points[edges]
    exposed = np.flatnonzero((uses == 1) & (ends.mean(axis=1) > 0).all(axis=1))
    lengths = np.linalg.norm(ends[exposed, 0] - ends[exposed, 1], axis=1)[:, None, None]
    rim = np.column_stack([edges[exposed], len(points) + exposed])
    exchange, ambient = assemble(lengths * EDGE_MASS, rim, size), np.full(size, float(outer))
    places = np.vstack([points, ends.mean(axis=1)])
    for a, b, radius, g in holes:
        ambient[np.hypot(*(places - (a, b)).T) < 1.1 * radius] = g
    modes, rates, loads = _modes(stiffness + exchange, mass, exchange @ ambient)
    number, nearest = np.where(solid, np.cumsum(solid) - 1, -1), KDTree(centres[solid])

    def field(xs, ys, ts):
        places = np.column_stack([xs, ys])
        cell = number[mesh.find_simplex(places)]
        cell[cell < 0] = nearest.query(places[cell < 0])[1]  # between a circle and its polygon
        parts = np.einsum("pab,pb->ap", maps[cell, :2], places - maps[cell, 2])
        shapes = shape_functions(np.array([*parts, 1 - parts.sum(axis=0)]))
        amounts = -np.expm1(-np.outer(ts, rates)) * loads / rates
        return np.einsum("ip,pim,pm->p", shapes, modes[nodes[cell]], amounts)

    return field


def _modes(stiffness, mass, load):
    """Reduce M u' + K u = load to a few modes that span its response at all rates."""
    responses = []
    for shift in np.geomspace(0.3, 3e4, 6):
        factor, response = splu(stiffness + shift * mass, "MMD_AT_PLUS_A"), load
        for _ in range(5):
            responses.append(factor.solve(response))
            response = mass @ responses[-1]
    basis = np.linalg.qr(np.transpose(responses))[0]
    rates, vectors = eigh(basis.T @ (stiffness @ basis), basis.T @ (mass @ basis))
    return basis @ vectors, rates, load @ basis @ vectors
