from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.linalg import aslinearoperator

from helpers import LevenbergMarquardt
from helpers.levenberg import Problem, check_size
from helpers.linear import Blocks, cholesky, qr

SOLVERS = st.sampled_from([cholesky, qr])


def curved(seed, rows, size):
    """The residuals tanh(A x) - b, their Jacobian, a penalty and a start."""
    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(rows, size)), rng.uniform(-1, 1, rows)
    problem = Problem(
        lambda x: np.tanh(A @ x) - b,
        lambda x: A / np.cosh(A @ x)[:, None] ** 2,
        rng.uniform(0, 0.1, size) * (np.arange(size) > 0),
    )
    return problem, rng.normal(0, 0.2, size)


def with_solver(problem, solver):
    if solver == "blocks":
        whole = problem.jacobian
        return problem._replace(jacobian=lambda x: Blocks(lambda: np.array_split(whole(x), 3)))
    return problem._replace(solver=qr if solver == "qr" else cholesky)


@pytest.mark.parametrize("solver", ["cholesky", "qr", "blocks"])
@pytest.mark.parametrize("rows", [20, 4])  # with fewer rows than parameters, Cholesky is on JJ'
def test_every_solver_takes_the_step_of_the_equation(solver, rows):
    problem, x = curved(0, rows, 6)
    J, r, penalty = problem.jacobian(x), problem.residual(x), problem.penalty
    expected = x - np.linalg.solve(J.T @ J + np.diag(penalty + 2), J.T @ r + penalty * x)
    optimizer = LevenbergMarquardt(2, 0.1, 10, geodesic=False)
    step = next(optimizer.steps(with_solver(problem, solver), x))
    np.testing.assert_allclose(step.x, expected, rtol=1e-11)
    assert step.damping == pytest.approx(0.2)


@pytest.mark.parametrize("solver", ["qr", "blocks"])
@pytest.mark.parametrize("rows", [20, 4])
def test_solvers_agree_along_a_geodesic_path(solver, rows):
    problem, x = curved(1, rows, 6)
    paths = [
        [step.x for step in islice(LevenbergMarquardt().steps(one, x), 4)]
        for one in (problem, with_solver(problem, solver))
    ]
    assert len(paths[0]) == 4
    np.testing.assert_allclose(*paths, atol=1e-9)


def test_the_geodesic_step_adds_half_the_acceleration():
    # r = x^2 - 4 at x = 2.2: v = -r / J, and the second derivative along v is 2 v^2.
    problem = Problem(lambda x: x**2 - 4, lambda x: 2 * x[None])
    v = -0.84 / 4.4
    step = next(LevenbergMarquardt(1e-12).steps(problem, np.array([2.2])))
    assert step.x[0] == pytest.approx(2.2 + v - v**2 / 4.4, rel=1e-10)


@pytest.mark.parametrize("solver", ["cholesky", "qr", "blocks"])
def test_corrections_are_the_chord_method(solver):
    problem = Problem(lambda x: x**2 - 4, lambda x: 2 * x[None])
    expected = 3.0
    for _ in range(4):  # the step and three corrections, all with the slope at the start
        expected -= (expected**2 - 4) / 6
    optimizer = LevenbergMarquardt(1e-13, geodesic=False, corrections=3)
    step = next(optimizer.steps(with_solver(problem, solver), np.array([3.0])))
    assert step.x[0] == pytest.approx(expected, rel=1e-10)


def test_corrections_leave_the_damped_step_of_a_linear_problem_alone():
    (_, jacobian, penalty, *_), x = curved(3, 20, 6)
    A = jacobian(x)
    problem = Problem(lambda x: A @ x - 1, lambda x: A, penalty)
    plain, corrected = (
        next(LevenbergMarquardt(5.0, corrections=count).steps(problem, x)) for count in (0, 5)
    )
    np.testing.assert_allclose(corrected.x, plain.x, atol=1e-10)


def test_a_rejected_step_raises_the_damping_until_the_cost_falls():
    # From x = 2, Newton's step for arctan(x) = 0 overshoots. J = 0.2, so J'J = 0.04.
    problem = Problem(np.arctan, lambda x: 1 / (1 + x[None] ** 2))
    step = next(LevenbergMarquardt(1e-3, 0.5, 10, geodesic=False).steps(problem, np.array([2.0])))
    assert step.x[0] == pytest.approx(2 - 0.2 * np.arctan(2) / (0.04 + 0.1))
    assert step.cost == pytest.approx(np.arctan(step.x[0]) ** 2)
    assert step.damping == pytest.approx(0.05)


@pytest.mark.parametrize(("rescale", "limit"), [(False, 1), (True, 0.25)])
@pytest.mark.parametrize("share", [0.95, 1.05])
def test_a_step_that_bends_too_much_is_rejected(rescale, limit, share):
    # For r = x + c x^2 + 1 at 0, J = 1. A damping of 9 gives a step of -0.1, bent by -c / 1000.
    c = 100 * share * limit
    problem = Problem(lambda x: x + c * x**2 + 1, lambda x: 1 + 2 * c * x[None], rescale=rescale)
    visited = []
    watched = problem._replace(residual=lambda x: visited.append(x[0]) or problem.residual(x))
    next(LevenbergMarquardt(9.0).steps(watched, np.zeros(1)))
    assert np.isclose(visited, -0.1 - c / 1000).any() == (share < 1)


def test_a_solver_of_ones_own_gets_its_jacobian_and_may_refuse_a_damping():
    problem, x = curved(4, 20, 6)
    tried = []

    def solver(J):
        def factorise(diagonal):
            tried.append(diagonal[0])  # the first parameter has no penalty
            if diagonal[0] < 0.5:
                raise np.linalg.LinAlgError
            return cholesky(J.matmat(np.eye(6)))(diagonal)

        return factorise

    whole = problem.jacobian
    operator = problem._replace(jacobian=lambda x: aslinearoperator(whole(x)), solver=solver)
    step = next(LevenbergMarquardt(0.01).steps(operator, x))
    assert tried == pytest.approx([0.01, 0.1, 1])
    np.testing.assert_allclose(step.x, next(LevenbergMarquardt(1.0).steps(problem, x)).x)


def test_rescaling_makes_the_path_independent_of_units():
    (residual, jacobian, *_), x = curved(2, 20, 3)
    paths = []
    for unit in (np.ones(3), np.array([1e-6, 1, 1e6])):
        problem = Problem(
            lambda x, u=unit: residual(x * u), lambda x, u=unit: jacobian(x * u) * u, rescale=True
        )
        paths.append([s.x * unit for s in islice(LevenbergMarquardt().steps(problem, x / unit), 3)])
    assert len(paths[0]) == 3
    np.testing.assert_allclose(*paths, rtol=1e-8)


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 8), st.booleans(), SOLVERS)
def test_an_accepted_step_never_raises_the_cost(seed, rows, size, geodesic, solver):
    problem, x = curved(seed, rows, size)
    steps = LevenbergMarquardt(geodesic=geodesic).steps(problem._replace(solver=solver), x)
    with np.errstate(over="ignore"):
        points = [x, *(step.x for step in islice(steps, 8))]
    costs = [np.sum(problem.residual(p) ** 2) + problem.penalty @ p**2 for p in points]
    assert costs[-1] < costs[0]
    assert np.diff(costs).max() < 1e-14


@pytest.mark.parametrize(
    "bad", [{"damping": 0}, {"decrease": 1}, {"increase": 1}, {"geodesic": 2}, {"corrections": -1}]
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        LevenbergMarquardt(**bad)


def test_only_many_rows_with_many_parameters_are_refused():
    check_size(10**9, 5000)
    check_size(100, 250_000)
    with pytest.raises(ValueError, match="does not fit in memory with 5,001 parameters"):
        check_size(5001, 5001)
