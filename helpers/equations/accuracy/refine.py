"""The loop at the heart of `solve`: fit, estimate, split, on one window of the domain."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from helpers.checks import Array
from helpers.equations.accuracy.estimate import Estimate, estimate_error
from helpers.equations.accuracy.history import History
from helpers.equations.accuracy.pacing import (
    ASTRAY,
    is_too_long,
    shortened,
    split_or_cut_short,
    within_budget,
)
from helpers.equations.accuracy.progress import MAX_PATCHES, Progress
from helpers.equations.accuracy.split import cheaply_widened, improved, working_degree
from helpers.equations.accuracy.unseen import demands, own_rates
from helpers.equations.accuracy.window import Round, Window, masses
from helpers.equations.layout.patches import Patches, Patchwork
from helpers.equations.layout.selection import Selection
from helpers.equations.weights import newton
from helpers.equations.weights.collocation import Collocation
from helpers.equations.weights.newton import Fitted, Undefined
from helpers.equations.weights.start import amplitude_condition, first_guess, nearest_level

ITERATIONS, ITERATIONS_IN_TIME = 40, 12  # of LM: in time, a shorter window helps more than patience
# A round starts from the last one if that was not astray. Without time there is no shorter window,
# so a rougher one will do. An eigenfunction must be close, or it may belong to another level.
STEADY_START, SAME_LEVEL = 0.4, 2e-3
Fit = Callable[[Window, Collocation, Array], Fitted]


def fit_laws(window: Window, collocation: Collocation, x: Array) -> Fitted:
    """Fit the equations and conditions, which determine any constants too."""
    iterations = ITERATIONS if window.time is None else ITERATIONS_IN_TIME
    return newton.fit(collocation, x, window.target, True, iterations)


def refine(
    window: Window, progress: Progress, report: Callable[[Round], None], fit: Fit = fit_laws
) -> Round:
    """Improve the networks on a window until they meet its goal. The window may get shorter."""
    selection, history = _first_selection(window), History(progress)
    before: tuple[Patchwork, float] | None = None  # the last round's functions, and their error
    while True:
        # Fit.
        try:
            fitted = fit(window, *_prepare(window, selection, before, progress))
        except Undefined as undefined:
            window, before = shortened(window, progress, "undefined", undefined.point), None
            continue
        window = window.after(fitted)

        # Estimate.
        last = Round(fitted, _estimate(window, fitted, history), window)
        history.locate(last)
        if is_too_long(last, progress.trouble, history.is_patient):
            history.shorten(last)
            window, before = shortened(window, progress, "blow-up"), None
            continue
        history.check_determined(last, report)
        report(last)
        is_met = last.error <= window.target
        wanted = demands(fitted, window.target, is_met)
        if is_met and (wanted.high - wanted.low <= wanted.widths).all():
            return last
        history.add(last)

        # Split, or widen.
        tree, span = window.tree, window.span
        selection = fitted.collocation.selection
        if not is_met:
            tree, selection = improved(fitted, last.estimate, window.target)
            tree = split_or_cut_short(last, tree)
        window = within_budget(replace(window, tree=tree.resolving(wanted, MAX_PATCHES)))
        if window.span != span:
            history.forget()
        before = last.field, last.estimate.error
        del last, fitted  # or two factors would be in memory at once


def _first_selection(window: Window) -> Selection:
    """Return the products to start with. Patches that a window hands on suit its own."""
    dimensions = len(window.problem.cuts)
    if window.earlier and dimensions > 1:
        return window.earlier.selection
    return Selection.up_to(dimensions, working_degree(window.problem, window.goal))


def _estimate(window: Window, fitted: Fitted, history: History) -> Estimate:
    means = masses(window, fitted)
    is_wave = window.keeps_errors and window.is_whole  # several windows count their losses anyway
    return estimate_error(
        fitted, window.target, window.least_variation, means, history.harmless_gain, is_wave
    )


def _prepare(
    window: Window, selection: Selection, before: tuple[Patchwork, float] | None, progress: Progress
) -> tuple[Collocation, Array]:
    """Lay out the points on patches that follow the equations' own rates, and choose a start."""
    problem, guess, tree = window.problem, window.guess, window.tree
    while True:
        weights = problem.reader.count * len(selection)
        progress.check_size(len(tree.leaves), weights)
        collocation = Collocation(
            problem, Patches.of(tree, problem.geometry), selection, progress.tick, window.earlier
        )
        progress.check_memory(collocation)
        amplitude = None if guess.functions else amplitude_condition(collocation, guess.constants)
        roughest = STEADY_START if window.time is None else ASTRAY
        if before and before[1] < (SAME_LEVEL if amplitude else roughest):
            return collocation, collocation.carried_over(before[0])
        if window.earlier:
            x = collocation.projected(_held(window.earlier, window.time or 0), guess.constants)
        elif amplitude:
            x = np.append(np.zeros(collocation.shape), guess.constants)
        else:
            x = first_guess(collocation, guess)
        if problem.equations.is_linear(collocation.shape[1]) and not problem.columns:
            finer = tree.resolving(own_rates(collocation, x), MAX_PATCHES)
            if finer is not tree:
                if wider := cheaply_widened(selection):
                    selection = wider
                else:
                    tree = within_budget(replace(window, tree=finer)).tree
                continue
        level = nearest_level(collocation, amplitude, guess.constants[0]) if amplitude else None
        return collocation, x if level is None else level


def _held(earlier: Patchwork, time: int) -> Callable[[Array], Array]:
    """Return the functions that stay as an earlier window left them."""

    def values(points: Array) -> Array:
        points = points.copy()
        points[:, time] = earlier.edges[time, 1]
        return earlier.values(points)

    return values
