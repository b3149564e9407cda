"""Step through a long time interval in windows, each starting where the last one ended."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from helpers.checks import Array
from helpers.equations.field import Field
from helpers.equations.residuals import Residual, System, Term, matching, moved


@dataclass
class Fit:
    """A field with its estimated error, and by what factor the next window should grow.

    A factor below 1 says that this window was too long, and must be tried again.
    """

    field: Field
    error: float
    growth: float = 1.0


def march(system: System, fit: Callable[[System], Fit], length: float = np.inf) -> Iterator[Fit]:
    """Yield ``fit(window)`` for each window. The first is tried with this `length`."""
    if system.time is None:
        yield fit(system)
        return
    now, *stops = system.edges[system.time]
    previous = None
    for stop in stops:  # no window reaches across a jump in a coefficient
        while now < stop:
            end = stop if now + 1.3 * length >= stop else now + length
            result = fit(_window(system, system.time, now, end, previous))
            if result.growth < 1:
                length = (end - now) * result.growth
                continue
            yield result
            length = max(length, (end - now) * result.growth)
            now, previous = end, result.field


def _window(system: System, axis: int, start: float, end: float, previous: Field | None) -> System:
    """Return the problem on one window. After the first, its initial state is handed over."""
    edges = (*system.edges[:axis], np.array([start, end]), *system.edges[axis + 1 :])
    if previous is None:
        return replace(system, edges=edges)
    residuals = [residual for residual in system.residuals if axis in residual.free]
    place = tuple(start if i == axis else None for i in range(len(edges)))
    for count in range(system.orders[:, axis].max()):
        order = tuple(count * (i == axis) for i in range(len(edges)))
        residuals.append(_handover(previous, Term(place, order), system.orders[:, axis] > count))
    return replace(system, edges=edges, residuals=residuals)


def _handover(previous: Field, term: Term, functions: Array) -> Residual:
    def state(points: Array) -> Array:
        return previous.derivatives(moved(points, term.place), [term.order])[term.order][
            :, functions
        ]

    return matching(term, functions, state)
