"""`solve`: from an equation in SymPy to a solution whose error has been checked."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from helpers.checks import check_count, check_layers, check_number, check_optimizer, check_seed
from helpers.equations.problems import listed, pose
from helpers.equations.read import Reader
from helpers.equations.refining import Run
from helpers.equations.search import Search
from helpers.equations.solution import Solution
from helpers.levenberg import MAX_PARAMETERS, LevenbergMarquardt
from helpers.network import Network
from helpers.rules import Rule
from helpers.runtime import numerics, progress_bar


def solve(
    equation: Any,
    conditions: Any = None,
    domain: Mapping[Any, Any] | None = None,
    *,
    tol: float = 1e-4,
    unknowns: Mapping[Any, float] | None = None,
    data: Any = None,
    guess: Any = None,
    trial: Any = None,
    hidden: Any = None,
    optimizer: Rule | LevenbergMarquardt | None = None,
    iterations: int | None = None,
    max_time: float = 240.0,
    random_state: Any = None,
    callback: Callable[[Solution], Any] | None = None,
    progress: bool = True,
) -> Solution:
    """Solve a differential equation, or a system of them, with a network.

    Parameters
    ----------
    equation, conditions : sympy.Eq, or lists of them
        A condition fixes a variable, as ``Eq(u(0, t), 1)`` and ``u(x).diff(x).subs(x, 1)`` do.
    domain : dict
        ``(low, high)`` for each of up to four symbols.
    tol : float
        The relative L2 error that the estimate must meet.
    unknowns : dict, optional
        A guess for each unknown constant, which `data` or an extra condition must determine.
    data : DataFrame or dict, optional
        Measurements, in columns named after the variables and the measured functions.
    guess : expression, or dict of them by function, optional
        Where a nonlinear solve starts. It decides between several solutions.
    trial : expression, or dict of them by function, optional
        A form for the solution, in which a function such as ``N(x, t)`` stands for the network.
    hidden, optimizer, iterations : optional
        The layers, the optimizer and its most steps. Given any of them, every weight of one
        network trains on the whole domain. By default `solve` chooses.
    max_time : float
        The seconds after which to give up.
    random_state : int, optional
    callback : callable, optional
        Gets the best solution so far, after each round of training.
    progress : bool
        Whether a long solve shows a progress bar.

    Raises
    ------
    NotConverged
        If `tol` is not met, or on an interrupt. Its ``best`` is the best solution so far.
    """
    check_number("tol", tol, low=1e-12, high=1, strict=False)
    check_number("max_time", max_time)
    if iterations is not None:
        check_count("iterations", iterations)
    check_optimizer(optimizer, Rule | LevenbergMarquardt | None)
    if not isinstance(unknowns, Mapping | None):
        raise ValueError(f"unknowns must map each symbol to a guess, and is {unknowns!r}.")
    equations, conditions = listed("equation", equation), listed("A condition", conditions)
    reader = Reader(domain, equations, list(unknowns or {}), trial)
    if hidden is not None:
        hidden = check_layers(hidden)
        check_count("The number of layers in hidden", len(hidden))
        size = Network((len(reader.variables), *hidden, len(reader.functions))).size
        check_count("The number of weights that hidden gives", size, high=MAX_PARAMETERS)
    run = Run(np.random.default_rng(check_seed(random_state)), hidden, optimizer, iterations)
    system = pose(reader, equations, conditions, unknowns or {}, data, guess, not run.fixed)
    blank = Solution(reader, equations, conditions, [], system.time, np.inf)
    with numerics(), progress_bar(None, "solve", progress) as bar:

        def show(solution: Solution) -> None:
            error, end = solution.error_estimate, solution.fields[-1].edges[system.time or 0][-1]
            status = f"error {error:.0e}" if error < np.inf else f"up to {end:.3g}"
            bar.set_postfix_str(status, refresh=False)
            bar.update()
            if callback:
                callback(solution)

        search = Search(system, run, blank, tol, max_time, show)
        try:
            return search.solve()
        except KeyboardInterrupt:
            search.fail("interrupt")
