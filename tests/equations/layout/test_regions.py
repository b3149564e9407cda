"""The points of a region, against its known area and the divergence theorem."""

import numpy as np
import pytest
import sympy as sp
from sympy import Derivative, Piecewise

from benchmarks.problems import u, x, y, z
from helpers import on
from helpers.equations.layout.regions import Regions, rule
from helpers.equations.layout.selection import Selection

BOX, FIELD = {x: (-1, 1), y: (-1, 1)}, u(x, y)
DISC = x**2 + y**2 < 0.81
SHAPES = {  # each with its area
    "disc": (DISC, 0.81 * np.pi),
    "ring": (DISC & ((x - 0.2) ** 2 + y**2 > 0.09), 0.72 * np.pi),
    "ellipse": (sp.Ellipse((0.1, 0), 0.8, 0.3), 0.24 * np.pi),
    "triangle": (sp.Polygon((-0.9, -0.8), (0.7, -0.6), (0.1, 0.9)), 1.26),
    "L": ((x < 0.3) | (y < 0.1), 4 - 0.7 * 0.9),
}


def laid_out(steps, name, fresh):
    region = SHAPES[name][0]
    faces = [FIELD.subs(s, end) for s in BOX for end in BOX[s] if name == "L"]
    problem = steps.problem(FIELD.diff(x, 2), [on(region, FIELD), *faces], BOX, region)
    return Regions(steps.patches(problem, 2), Selection.up_to(2, 10), fresh)


def area_of(regions):
    sizes = np.prod(regions.patches.high - regions.patches.low, axis=1)
    return sum(sample.share @ sizes[sample.patches[0]] for sample in regions.interior)


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize("name", SHAPES)
def test_the_interior_has_the_shapes_area(steps, name, fresh):
    assert area_of(laid_out(steps, name, fresh)) == pytest.approx(SHAPES[name][1], rel=3e-3)


@pytest.mark.parametrize("name", SHAPES)
def test_normals_have_length_one_and_point_outwards(steps, name):
    regions = laid_out(steps, name, False)
    points = np.hstack([sample.points for sample in regions.edge])
    normals = np.hstack([sample.normal for sample in regions.edge])
    contains = regions.patches.geometry.contains
    np.testing.assert_allclose(np.linalg.norm(normals, axis=0), 1)
    assert contains(points - 1e-5 * normals).all()
    assert not contains(points + 1e-5 * normals).any()


def test_the_edge_of_a_ball_is_exact_and_its_normals_radial(steps):
    ball, f = x**2 + y**2 + z**2 < 0.81, u(x, y, z)
    problem = steps.problem(f.diff(x, 2), on(ball, f), BOX | {z: (-1, 1)}, ball)
    regions = Regions(steps.patches(problem, 1), Selection.up_to(3, 6))
    (edge,) = regions.edge
    np.testing.assert_allclose(edge.points, 0.9 * edge.normal, atol=1e-12)
    assert area_of(regions) == pytest.approx(4 / 3 * np.pi * 0.9**3, rel=1e-2)


def test_an_interface_has_a_patch_on_either_side(steps):
    flux = Piecewise((10, DISC), (1, True)) * FIELD.diff(x)
    problem = steps.problem(Derivative(flux, x), [u(-1, y), u(1, y)], BOX)
    regions = Regions(steps.patches(problem, 2), Selection.up_to(2, 8))
    (sample,) = regions.interfaces()
    np.testing.assert_allclose(np.hypot(*sample.points), 0.9)
    for side, patch in zip((-1, 1), sample.patches, strict=True):
        beside = sample.points + side * 1e-9 * sample.normal
        np.testing.assert_array_equal(regions.patches.locate(beside), patch)
    assert area_of(regions) == pytest.approx(4, rel=1e-3)


@pytest.mark.parametrize("fresh", [False, True])
def test_a_rule_integrates_the_square_of_its_degree(fresh):
    (xs, ys), weights = rule((5, 3), fresh)
    assert weights @ (xs**10 * ys**6) == pytest.approx(1 / 77, rel=1e-5)
