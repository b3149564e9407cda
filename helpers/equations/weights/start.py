"""Where a nonlinear fit starts: from a guess, from the smoothest functions, or at a level."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigs

from helpers.checks import Array
from helpers.equations.reading.formulas import Term, linear_formula
from helpers.equations.reading.problem import Problem
from helpers.equations.weights import newton
from helpers.equations.weights.blocks import Factor
from helpers.equations.weights.collocation import Block, Collocation
from helpers.equations.weights.scaling import norms, weigh

BEND_EMPHASIS, SLOPE_EMPHASIS = 0.03, 0.001  # beside a condition, in the smoothest functions
LEVELS = 5  # how many eigenvalues round the guess are compared


@dataclass(frozen=True)
class Guess:
    """The `constants` to start from, and functions of points for some of the real functions."""

    constants: Array
    functions: dict[int, Callable[[Array], Array]]


def first_guess(collocation: Collocation, guess: Guess) -> Array:
    """Return the x to start from when nothing has been solved yet."""
    problem, count = collocation.problem, collocation.shape[1]
    x = np.append(np.zeros(collocation.shape), guess.constants)
    if problem.is_linear(constants_too=True):
        return x
    if len(guess.functions) < count:
        smooth = Collocation(
            _smoothest(problem), collocation.patches, collocation.selection, collocation.tick
        )
        x = newton.fit(smooth, x, 0.01, False, 1, data_weight=10.0).x
    if guess.functions:

        def given(points: Array) -> Array:
            zero = np.zeros(len(points))
            return np.column_stack(
                [guess.functions[i](points) if i in guess.functions else zero for i in range(count)]
            )

        guessed = collocation.split(collocation.projected(given, guess.constants))[0]
        x = x.copy()
        collocation.split(x)[0][:, list(guess.functions)] = guessed[:, list(guess.functions)]
    return x


def _smoothest(problem: Problem) -> Problem:
    """Return the problem of bending least between the linear conditions, and of standing still."""
    count, dimensions = problem.orders.shape
    orders, unit = problem.orders.max(axis=0).clip(1, 2), np.eye(dimensions, dtype=int)
    if problem.time is not None and not problem.columns:
        orders[problem.time] = 1
    emphasis = {tuple(row): SLOPE_EMPHASIS for row in unit.tolist()}
    emphasis |= {tuple(row): BEND_EMPHASIS for row in (orders * unit).tolist()}
    rows = [{Term(f, order, (None,) * dimensions): 1.0} for f in range(count) for order in emphasis]
    equations = replace(linear_formula(rows), emphasis=tuple(emphasis.values()) * count)
    conditions = [c for c in problem.conditions if c.formula.is_linear(count)]
    columns = [c for c in problem.columns if c.formula(problem.reader).is_linear(count)]
    orders = np.tile(orders, (count, 1))
    return replace(
        problem,
        equations=equations,
        conditions=conditions,
        columns=columns,
        jumps=None,
        orders=orders,
    )


def amplitude_condition(collocation: Collocation, constants: Array) -> Block | None:
    """Return the one condition that keeps an eigenvalue problem's solution from being zero."""
    problem = collocation.problem
    if (
        collocation.constants != 1
        or problem.columns
        or not problem.equations.is_linear(collocation.shape[1])
    ):
        return None
    zero = np.append(np.zeros(collocation.shape), constants)
    blocks = [block for block in collocation.laws if block.unweighted(zero).any()]
    return blocks[0] if len(blocks) == 1 and blocks[0].share.size == 1 else None


def nearest_level(collocation: Collocation, amplitude: Block, guess: float) -> Array | None:
    """Return the eigenfunction and eigenvalue nearest a guess, by Arnoldi's inverse iteration.

    If (A + c B) v = 0, then -(A + shift B)^-1 B v = v / (c - shift): near levels stand out.
    """
    blocks = [block for block in collocation.laws if block is not amplitude]
    size, nudge = int(np.prod(collocation.shape)), 1e-6 * (abs(guess) or 1.0)
    shift = guess + 1e4 * nudge  # never on a level, which least squares would then pass over
    zero = np.append(np.zeros(size), shift)
    weigh(collocation, zero, np.ones(collocation.shape[1] + 1))
    factor = Factor(collocation.jacobian(zero, blocks), free=False)

    def residual_and_slope(v: Array, level: float) -> tuple[Array, Array]:
        r = collocation.residual(np.append(v, level), blocks)
        return r, (collocation.residual(np.append(v, level + nudge), blocks) - r) / nudge

    operator = LinearOperator(
        (size, size),
        lambda v: factor.least_squares(residual_and_slope(v, shift)[1])[:-1],
        dtype=float,
    )
    try:
        vectors = eigs(
            operator,
            LEVELS,
            v0=np.random.default_rng(0).random(size),
            ncv=min(14, size),
            tol=1e-3,
            maxiter=20,
        )[1]
    except ArpackNoConvergence as partly:
        vectors = partly.eigenvectors
    candidates, missing = [], amplitude.unweighted(zero).ravel()
    for v in vectors.real.T:
        v, level = v / norms(collocation, np.append(v, 0.0)).max(), shift
        for _ in range(4):
            r, slope = residual_and_slope(v, level)
            level -= (r @ slope) / (slope @ slope)
        effect = missing - amplitude.unweighted(np.append(v, level)).ravel()
        candidates.append(
            (np.linalg.norm(effect), np.append(v * (effect @ missing) / (effect @ effect), level))
        )
    # A level whose function vanishes where the amplitude is fixed does not solve the problem.
    usable = [
        x for effect, x in candidates if effect > 1e-3 * max(effect for effect, _ in candidates)
    ]
    return min(usable, key=lambda x: abs(x[-1] - guess), default=None)
