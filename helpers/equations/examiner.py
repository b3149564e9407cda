"""Train one network until it is close to what the patches find for the same problem."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from helpers.checks import (
    NotConverged,
    check_count,
)
from helpers.equations.accuracy.progress import HOW_TO_GET_BEST, Progress
from helpers.equations.layout.regions import Regions
from helpers.equations.layout.selection import Selection
from helpers.equations.reading.problem import Problem
from helpers.equations.solution import Solution
from helpers.equations.trained import Training, network_for, train
from helpers.equations.weights.scaling import NOISE
from helpers.levenberg import MAX_PARAMETERS

FIRST_EXAMINER = 1e-6  # the patches' tol, until a trained network comes close to them


def solve_by_training(
    problem: Problem,
    on_patches: Callable[[Progress], Solution],
    progress: Progress,
    training: Training,
    rng: np.random.Generator,
) -> Solution:
    """Return the network once its distance from the patches, plus their error, is within tol."""
    size = network_for(problem, training.hidden).size
    check_count("The number of weights that hidden gives", size, high=MAX_PARAMETERS)
    if problem.geometry.interfaces:
        raise ValueError(
            "A single network cannot follow a switch along a curve. Leave the choice to solve."
        )

    def examine(tol: float) -> Solution:
        try:
            return on_patches(progress.quietly(tol))
        except NotConverged as failure:
            if failure.best is None or not failure.best.error_estimate < 0.1:
                raise NotConverged(str(failure).removesuffix(f" {HOW_TO_GET_BEST}")) from None
            return failure.best

    tightest = progress.tol / 10
    asked = max(tightest, FIRST_EXAMINER)
    examiner = examine(asked)
    for field in train(problem, examiner, training, rng, progress.tick):
        solution = replace(examiner, fields=[field], time=None)
        distance = _distance(solution, examiner)
        can_tighten = asked > tightest and examiner.error_estimate <= asked
        if can_tighten and distance < 10 * examiner.error_estimate:
            asked = max(tightest, 1e-3 * asked)
            examiner = examine(asked)
            distance = _distance(solution, examiner)
        solution = replace(solution, error_estimate=distance + examiner.error_estimate)
        progress.report(solution)
        if solution.error_estimate <= progress.tol:
            return solution
    progress.fail("chosen")


def _distance(solution: Solution, examiner: Solution) -> float:
    """Return the L2 distance between two solutions, relative to the examiner's variation."""
    points, weights = [], []
    for field in examiner.fields:
        volumes = np.prod(field.patches.high - field.patches.low, axis=1)
        degree = max(
            field.selection.degree, 20 // len(field.edges) * 2
        )  # for the network's own ripples
        for sample in Regions(field.patches, Selection.up_to(len(field.edges), degree)).interior:
            points.append(sample.points)
            weights.append(sample.share * volumes[sample.patches[0]])
    shares = np.concatenate(weights) / np.concatenate(weights).sum()
    functions = [examiner.reader.read(function) for function in examiner.functions]
    ours, theirs = (s.evaluate(functions, np.hstack(points)) for s in (solution, examiner))
    mean = theirs @ shares
    variation = np.sqrt(abs(theirs - mean[:, None]) ** 2 @ shares)
    size = np.where(variation > NOISE * abs(mean), variation, np.where(mean == 0, 1.0, abs(mean)))
    distances = np.sqrt(abs(ours - theirs) ** 2 @ shares) / size
    return float(np.nan_to_num(distances, nan=np.inf).max())
