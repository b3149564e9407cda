"""How long a window should be, and how fine the next one starts."""

import numpy as np

from helpers.checks import Array
from helpers.equations.accuracy.progress import Progress
from helpers.equations.accuracy.split import SMOOTH
from helpers.equations.accuracy.unseen import lifetimes
from helpers.equations.accuracy.window import Round, Window, final_areas, handed_on_weights
from helpers.equations.layout.patches import Resolution, Tree

ASTRAY = 0.2  # a fit with a larger error may have missed the solution
WINDOW_GAIN = 1e3  # growth beyond this is left to the error that windows carry along
WINDOW_PATCHES = (32, 120, 40)  # by the number of variables: with more, two windows are faster
WAVE_PATCHES = 20  # the same for waves, whose detail moves on from the patches that were split
SHORTER = 0.25  # the share that is left of a window that was too long
LONGER, FADING_LONGER = 2.0, 4.0  # the growth of a window after an easy one, and if errors fade
MARGIN = 10  # about the factor by which the error grows in a window of twice the length
OPENING = 1 / 8  # the share of a window that counts as its start, which a shorter one would keep
LATE_PATCHES = 0.4  # with a smaller share of the patches after that, halving would shed too few
MOSTLY = 0.7  # the share of the blame that lies at the start, if a layer forms there
IN_TIME = 0.3  # with this share of the blame, time is better served by a shorter window
MERGING_LOSS = 0.3  # the share of the goal that merging patches may cost
SAME_WIDTH = 1.4  # halves are asked for by this factor, since patches need not come from halving


def is_too_long(last: Round, trouble: Array | None, is_patient: bool) -> bool:
    """Return whether the fit went astray in time, or errors grow too much within the window.

    Trouble at the very start, as where conditions clash, is split while we are patient.
    """
    if (window := last.window).time is None:
        return False
    estimate, (start, end) = last.estimate, window.span
    if not last.fitted.converged or (estimate.weakest.gain > WINDOW_GAIN and _grows(window, last)):
        return True
    if estimate.error < ASTRAY or trouble is None:
        return False
    if len(trouble) == 1:
        return not is_patient or trouble[0] > start + SHORTER * (end - start)
    is_late = last.fitted.collocation.patches.low[:, window.time] > start
    return estimate.blame[is_late].sum() > estimate.blame.sum() / 2


def _grows(window: Window, last: Round) -> bool:
    """Return whether the weakest direction is far larger at the window's end than at its start."""
    collocation, (start, end) = last.fitted.collocation, window.span
    patches, time = collocation.patches, window.time or 0
    points = np.tile((patches.low + patches.high) / 2, (2, 1))
    points[:, time] = np.repeat([start, end], len(patches))
    first, final = np.split(
        abs(collocation.field(last.estimate.weakest.direction).values(points)), 2
    )
    return bool(final.max() > np.sqrt(WINDOW_GAIN) * first.max())


def shortened(window: Window, progress: Progress, cause: str, point: Array | None = None) -> Window:
    """Return a window that ends sooner, or give up for this cause if there is none."""
    start, end = window.span
    if window.time is None or not window.tree.can_split(np.zeros(1, int))[0, window.time]:
        progress.fail(cause, point)
    return window.until(start + SHORTER * (end - start))


def most_patches(window: Window) -> int:
    """Return how many patches a window should have at most."""
    most = WINDOW_PATCHES[min(len(window.problem.cuts), len(WINDOW_PATCHES)) - 1]
    return min(most, WAVE_PATCHES) if window.keeps_errors else most


def within_budget(window: Window) -> Window:
    """Shorten a window that has many patches, unless they crowd at its start."""
    opening = 0 if window.forgets_errors else OPENING
    while window.time is not None and len(window.tree.leaves) > most_patches(window):
        start, end = window.span
        if _late_share(window, start + opening * (end - start)) < LATE_PATCHES:
            break
        window = window.until((start + end) / 2)
    return window


def _late_share(window: Window, moment: float) -> float:
    """Return the share of the patches that start after a moment."""
    return float((window.tree.low[window.tree.leaves, window.time] > moment).mean())


def split_or_cut_short(last: Round, finer: Tree) -> Tree:
    """Return the finer tree, or the old one for a shorter time, if that does as much for less.

    A layer that forms at the start is at first too thin for any patch, but its errors fade. So the
    first window need only be short. Once it is as short as they last, only finer patches help.
    A later window is halved if it grew too fast for the networks to follow.
    """
    window, blame = last.window, last.estimate.blame
    if not window.forgets_errors or len(finer.leaves) <= most_patches(window):
        return finer
    start, end = window.span
    if window.earlier:
        is_too_fast = _blame_in_time(last) > IN_TIME * blame.sum()
        return window.until((start + end) / 2).tree if is_too_fast else finer
    is_early = last.fitted.collocation.patches.low[:, window.time] == start
    is_layer = blame[is_early & (last.estimate.decay > SMOOTH)].sum() > MOSTLY * blame.sum()
    lifetime = np.average(lifetimes(last.fitted), weights=blame + 1e-300)
    # The error of such a layer falls about as the cube root of the window's length.
    length = max((end - start) * (window.target / last.estimate.error) ** 3, lifetime)
    if is_layer and window.problem.is_linear(True) and length < SHORTER * (end - start):
        return window.until(start + length).tree
    return finer


def _blame_in_time(last: Round) -> float:
    """Return the part of the squared error that comes from changes in time."""
    roughness = last.estimate.roughness
    return last.estimate.blame @ (roughness[:, last.window.time] / (roughness.sum(axis=1) + 1e-300))


def next_length(last: Round, was_shortened: bool) -> float:
    """Return how long a window should be, after the last one."""
    window = last.window
    start, end = window.span
    if window.forgets_errors and start - window.interval[0] < end - start:  # a layer is spreading
        is_one_layer = _late_share(window, start) < LATE_PATCHES / 2
        growth = LONGER if was_shortened else FADING_LONGER
        return (end - start) * (growth if is_one_layer else 1)
    has_margin = MARGIN * np.sqrt(_blame_in_time(last)) < window.target
    # A wave that few patches follow may be lost altogether in twice the time.
    has_room = LONGER * len(window.tree.leaves) < most_patches(window) and not window.keeps_errors
    return (end - start) * (LONGER if (has_margin or has_room) and not was_shortened else 1)


def handed_on(last: Round, first_tree: Tree) -> Resolution:
    """Return how fine the next window must start: as this one ends, but coarser where it may be.

    After the first window, those that had to be split off its `first_tree` stay.
    """
    window, collocation = last.window, last.fitted.collocation
    areas, patches = final_areas(window, collocation), collocation.patches
    final = np.flatnonzero(areas)
    leaf, reference = patches.leaf[final], last.estimate.reference[: collocation.shape[1], None]

    # Merging along an axis about doubles each product's degree along it, and some then drop out.
    drops_out = ~collocation.selection.has_double
    squares = ((collocation.split(last.fitted.x)[0][final] / reference) ** 2).sum(axis=1)
    counts = len(final) * (areas * handed_on_weights(window, last.fitted))[final, None]
    may_merge = np.sqrt(counts * squares @ drops_out) < MERGING_LOSS * window.goal
    if window.earlier:
        may_merge[leaf >= len(first_tree.axis)] = False

    low, high = patches.tree.low[leaf], patches.tree.high[leaf]
    widths = SAME_WIDTH * (high - low) * np.where(may_merge, 2, 1)
    if window.earlier and window.keeps_errors and not window.problem.is_linear(True):
        # Each round of a nonlinear wave takes several factors, so keep the splits in time too.
        widths[widths[:, window.time] > np.ptp(window.span), window.time] = np.inf
        high[:, window.time] = np.inf
    else:
        widths[:, window.time], high[:, window.time] = np.inf, np.nextafter(window.span[1], np.inf)
    return Resolution(low, high, widths)
