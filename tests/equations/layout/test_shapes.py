"""Solves on regions that are no box."""

import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import assume, given
from hypothesis import strategies as st
from sympy import Eq, cos, exp, sin

from benchmarks.outcomes import solved
from benchmarks.problems import UNIT, Case, U, laplacian, t, u, x, y
from helpers import normal, on, solve
from helpers.equations.layout.patches import Tree
from helpers.equations.layout.shapes import Geometry, Lines
from helpers.equations.reading.formulas import coordinate
from helpers.runtime import numerics

BOX, PLATE, HARMONIC = {x: (-1, 1), y: (-1, 1)}, u(x, y), exp(x) * cos(y)
DISC, HOLE = x**2 + y**2 < 1, (x - 0.2) ** 2 + y**2 < 0.09
FACES = [PLATE.subs(s, end) for s in BOX for end in BOX[s]]
FIGURES = {
    "circle": sp.Circle((0.1, -0.2), 0.7),
    "ellipse": sp.Ellipse((0, 0.1), 0.9, 0.4),
    "triangle": sp.Polygon((-0.9, -0.8), (0.7, -0.6), (0.1, 0.9)),
    "dart": sp.Polygon((-1, -1), (0, -0.3), (1, -1), (0, 1)),
    "hexagon": sp.RegularPolygon((0, 0), 1, 6),
}


@pytest.mark.parametrize("name", FIGURES)
@pytest.mark.parametrize("exchange", [0, 1])
def test_a_figure_is_a_region_and_an_edge(name, exchange):
    miss, figure = PLATE - HARMONIC, FIGURES[name]
    condition = on(figure, miss + exchange * normal(miss))
    solution = solve(laplacian(PLATE), condition, BOX, region=figure, tol=1e-5)
    case = Case(laplacian(PLATE), [], BOX, HARMONIC, options={"region": figure})
    assert case.error_of(solution) < 2e-5
    if not exchange:
        assert solution.integrate(1) == pytest.approx(abs(float(figure.area)), rel=1e-5)


def test_parts_of_one_edge_take_different_conditions():
    rim = Eq(x**2 + y**2, 1)
    conditions = [on(rim & (y > 0), PLATE - HARMONIC), on(rim & (y < 0), normal(PLATE - HARMONIC))]
    solution = solve(laplacian(PLATE), conditions, BOX, region=DISC)
    assert solution(x=0.3, y=-0.8) == pytest.approx(np.exp(0.3) * np.cos(0.8), abs=2e-4)


@pytest.fixture(scope="module")
def ring():
    conditions = [on(DISC, PLATE - HARMONIC), on(HOLE, normal(PLATE - HARMONIC))]
    return solve(laplacian(PLATE), conditions, BOX, region=DISC & ~HOLE)


def test_a_solution_on_a_shape_pickles_and_reaches_its_edge(ring):
    xs, ys = np.cos(np.arange(20)), np.sin(np.arange(20))
    again = pickle.loads(pickle.dumps(ring))
    np.testing.assert_allclose(again(x=xs, y=ys), np.exp(xs) * np.cos(ys), atol=1e-3)
    assert again.contains(x=[0.2, 0.7, 0.9], y=[0, 0, 0.9]).tolist() == [False, True, False]


@pytest.mark.parametrize("point", [{"x": 0.2, "y": 0}, {"x": [0, 0.9], "y": 0.9}])
def test_a_point_outside_is_an_error(ring, point):
    with pytest.raises(ValueError, match="outside the region"):
        ring(**point)


def test_a_plot_leaves_the_outside_blank(ring):
    drawn = ring.plot(patches=True)[0].collections[0].get_array()
    assert drawn.count() / drawn.size == pytest.approx(0.91 * np.pi / 4, rel=0.02)


@pytest.mark.parametrize(
    ("region", "conditions", "message"),
    [
        (DISC & ~HOLE, [on(DISC, PLATE)], "lacks a condition"),
        (~HOLE, FACES, "lacks a condition"),
        (~HOLE, [on(HOLE, PLATE), *FACES[1:]], "lacks a condition, near x = -1"),
        (DISC, [on(Eq(x**2 + y**2, 1) & (y > 0), PLATE)], "lacks a condition"),
        (DISC, [on(DISC, PLATE), on(HOLE, PLATE)], "touches no edge"),
        (None, [*FACES, on(x > 5, PLATE)], "touches no edge"),
        (x**2 + y**2 > 9, FACES, "region is empty"),
        (HOLE & ~DISC, FACES, "region is empty"),
        (PLATE > 0, FACES, "only on the variables"),
        (lambda a, b: a < b, FACES, "region must be inequalities"),
        (DISC, [on(DISC, u(0, y))], "Inside on"),
        (DISC, [normal(PLATE)], "only inside on"),
    ],
)
def test_slips_are_named(region, conditions, message):
    with pytest.raises((ValueError, TypeError), match=message):
        solve(laplacian(PLATE) - 1, conditions, BOX, region=region)


def test_the_normal_of_a_moving_end_is_in_space():
    conditions = [u(x, 0) - sin(x), u(0, t), on(x < 1 + t, normal(U) - exp(-t) * cos(x))]
    rod = solve(U.diff(t) - U.diff(x, 2), conditions, {x: (0, 2), t: UNIT}, region=x < 1 + t)
    assert rod(x=1.5, t=0.8) == pytest.approx(np.exp(-0.8) * np.sin(1.5), abs=2e-4)


@pytest.mark.parametrize("slope", [0.03, 0.1])
@pytest.mark.parametrize("degrees", [25, 48, 53, 134])
def test_a_thin_slanted_wedge_with_insulated_sides(degrees, slope):
    c, s = np.cos(np.radians(degrees)).round(3), np.sin(np.radians(degrees)).round(3)
    along, across, miss = c * x + s * y, c * y - s * x, PLATE - HARMONIC
    sides, end = [across > 0, across < slope * (along + 0.9)], along < 0.9
    conditions = [on(end, miss), *(on(side, normal(miss)) for side in sides)]
    case = Case(laplacian(PLATE), conditions, BOX, HARMONIC, 1e-5, {"region": sp.And(end, *sides)})
    assert case.error_of(solved(case)) < 2e-5


@given(st.floats(-0.9, 0.9), st.floats(1e-6, 1.5), st.floats(-0.99, 0.99), st.sampled_from([1, 2]))
def test_lines_cross_a_circle_where_pythagoras_says(centre, radius, height, power):
    """With the power 2, the level is no parabola along the line, and is scanned."""
    assume(power == 1 or (radius > 0.2 and abs(height) < 0.9))
    level = ((coordinate(0) - centre) ** 2 + coordinate(1) ** 2) ** power - radius ** (2 * power)
    geometry = Geometry((np.array([-3.0, 3.0]),) * 2, sp.Lt(level, 0, evaluate=False))
    with numerics():
        found = Lines(np.array([[-3.0], [height * radius]]), 0, np.array([3.0])).crossings(geometry)
    half = radius * np.sqrt(1 - height**2)
    np.testing.assert_allclose(np.sort(found.position) - centre, [-half, half], rtol=1e-5)


def test_a_long_box_needs_no_more_patches_for_each_hole(steps):
    def patches(length):
        holes = [(x - a - 0.5) ** 2 + (y - 0.5) ** 2 > 0.04 for a in range(length)]
        box = {x: (0, length), y: UNIT}
        conditions = [PLATE.subs(s, end) for s in box for end in box[s]]
        conditions += [on(hole, PLATE - 1) for hole in holes]
        problem = steps.problem(laplacian(PLATE), conditions, box, sp.And(*holes))
        tree = Tree.over(problem.geometry.box, problem.cuts)
        return len(tree.resolving(problem.resolution).leaves)

    assert patches(16) == 16 * patches(1)
