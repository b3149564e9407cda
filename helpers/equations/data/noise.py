"""How much each measurement counts, what the data determine, and when a fit misses them."""

import numpy as np
from scipy.spatial import KDTree

from helpers.checks import Array
from helpers.equations.weights.collocation import Block
from helpers.equations.weights.newton import Fitted
from helpers.equations.weights.scaling import sizes_at
from helpers.uncertainty import covariance

RESOLUTION = 1e-5  # as a share of a function's variation: no data are taken to be finer than this
GROSS_MISFIT = 0.05  # as a share of the data's spread: a smaller misfit is never refused
BEYOND_SCATTER, BEYOND_SIGMA = 2.5, 5.0  # nor one within these multiples of the noise


def weigh_data(fitted: Fitted, goal: float) -> None:
    """Divide each measurement by its error bar, or else by the scatter of its column."""
    collocation, scatter = fitted.collocation, _scatter(fitted, goal)
    for block in collocation.measured:
        ones = np.ones((block.formula.rows, 1, 1))
        if block.role == "data":
            given = collocation.problem.columns[block.column].sigma
            sigma = scatter[block.column] if given is None else given[block.index]
            block.weights = ones * block.is_real / sigma
        else:  # a condition on the unknowns alone is a measurement, and a precise one
            block.weights = ones * np.sqrt(block.share) / (goal * _size(fitted, block))


def _scatter(fitted: Fitted, goal: float) -> dict[int, float]:
    """Estimate the noise of each column that has no error bars, from its misfit."""
    problem = fitted.collocation.problem
    data = [block for block in fitted.collocation.measured if block.role == "data"]
    bare = [block for block in data if problem.columns[block.column].sigma is None]
    if not bare:
        return {}
    sizes = np.array([_size(fitted, block) for block in bare])
    squares = np.array([(b.unweighted(fitted.x) ** 2 * b.is_real).sum() for b in bare]) / sizes**2
    counts = np.array([block.is_real.sum() * block.formula.rows for block in bare])
    total = sum(len(column.values) for column in problem.columns) * problem.reader.parts
    freedom = max(1 - len(problem.unknowns) / total, 1e-9)
    # One more row at the pooled scatter keeps a short column from claiming to be exact.
    shares = (squares + squares.sum() / counts.sum()) / (counts + 1) / freedom
    noises = sizes * np.maximum(np.sqrt(shares), 1e-3 * goal)
    return {block.column: noise for block, noise in zip(bare, noises, strict=True)}


def has_no_freedom(fitted: Fitted) -> bool:
    """Return whether the noise must come from the scatter, and the fit leaves none to see."""
    problem = fitted.collocation.problem
    rows = sum(len(column.values) for column in problem.columns)
    return rows <= len(problem.unknowns) and any(c.sigma is None for c in problem.columns)


def undetermined(fitted: Fitted, J: Array) -> list[str]:
    """Name the unknowns whose standard errors exceed their own size and their relevant size."""
    collocation, blurred, start = fitted.collocation, J.copy(), 0
    for block in collocation.measured:
        shares = np.ones(block.weights.shape)
        if block.role == "data":
            shares = np.minimum(1 / (block.weights * RESOLUTION * _size(fitted, block)), 1)
        rows = shares.swapaxes(0, 1).ravel()
        blurred[start : start + len(rows)] *= rows[:, None]
        start += len(rows)
    errors = np.sqrt(covariance(blurred, 1e-9).diagonal())
    sizes = sizes_at(collocation, fitted.x)
    limits = np.maximum(sizes.variation, sizes.relevant)[collocation.shape[1] :]
    pairs = zip(collocation.problem.unknowns, limits, strict=True)
    return [u.name for u, limit in pairs if not np.linalg.norm(errors[u.span]) < (limit or np.inf)]


def _size(fitted: Fitted, block: Block) -> float:
    """Return how much what a block measures is expected to vary."""
    size = block.sizes(block.slopes(fitted.x), fitted.scales, fitted.collocation.box)
    return float(size.mean()) or 1.0


def misfit_message(fitted: Fitted, tol: float) -> str | None:
    """Name the column that the fit misses by far more than its noise, if there is one."""
    problem, missed = fitted.collocation.problem, []
    has_function = any(unknown.axes for unknown in problem.unknowns)
    least = 10 * tol if has_function else GROSS_MISFIT  # a function should follow any trend
    for block in fitted.collocation.measured:
        if block.role != "data" or len((column := problem.columns[block.column]).values) < 3:
            continue
        misfit = block.unweighted(fitted.x)[:, block.is_real]
        size, spread = (
            np.sqrt((misfit**2).sum(axis=0).mean()),
            max(column.values.std(), 0.1 * _size(fitted, block)),
        )
        if column.sigma is not None:
            ratio = np.sqrt(np.mean((misfit / column.sigma[block.index][block.is_real]) ** 2))
            is_missed, noise = (
                ratio > BEYOND_SIGMA and size > 10 * tol * spread,
                "error bars",
            )
        else:  # noise differs from one point to its neighbour, and a wrong model does not
            points = block.exact[:, block.is_real].T / np.ptp(problem.geometry.box, axis=1)
            neighbour = KDTree(points).query(points, k=2)[1]
            scatter = np.sqrt(
                ((misfit[:, neighbour[:, 0]] - misfit[:, neighbour[:, 1]]) ** 2).sum(axis=0).mean()
                / 2
            )
            ratio, noise = size / (scatter + 1e-300), "scatter"
            is_missed = ratio > BEYOND_SCATTER and size > least * spread
        if is_missed:
            missed.append((ratio, str(column.expression), noise))
    if not missed:
        return None
    ratio, name, noise = max(missed)
    return (
        f"The best fit misses the data for {name} by {min(ratio, 1e6):.3g} times their {noise}. "
        f"The model, the guess or the {noise} may be wrong."
    ) + " Or the unknown function has finer detail than its network can show." * has_function
