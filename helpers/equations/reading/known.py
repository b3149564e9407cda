"""The user's own functions of arrays, such as splines: their values, slopes, kinks and jumps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from helpers.checks import Array

LONGEST_STEP, STEP_RATIO, STEPS = 1e-3, 6.0, 8  # as a share of the argument, for a first derivative
STANDS_OUT = 8  # how many times its neighbours' a second difference is at a kink
ZOOM = 16  # the cells into which a bracket round a kink is divided at each step


@dataclass(frozen=True, eq=False)
class KnownFunction:
    """A function from ``known=``. `bounds` holds each argument's range, if it is a variable."""

    name: str
    function: Callable[..., Any]
    bounds: tuple[tuple[float, float] | None, ...]

    def __call__(self, *orders_and_arguments: Any) -> Array:
        count = len(self.bounds)
        orders = list(orders_and_arguments[:count])
        given = np.broadcast_arrays(*orders_and_arguments[count:])
        arguments, order = [a.astype(float) for a in given], sum(orders)
        if not order:
            return self._values(arguments)
        # Long steps suffer from curvature and short ones from rounding: take where two agree best.
        shares = LONGEST_STEP ** (1 / order**0.5) / STEP_RATIO ** np.arange(STEPS)
        found = np.array([self._derivative(orders, arguments, share) for share in shares])
        changes = np.nan_to_num(abs(np.diff(found, axis=0)), nan=np.inf)
        lengths = [self._length(i, arguments) ** count for i, count in enumerate(orders)]
        size = np.nanmax(abs(self._values(arguments)), initial=0) / np.prod(lengths)
        rounding = np.finfo(float).eps * size * (2 / shares[1:]) ** order
        errors = (changes.T / STEP_RATIO**2 + rounding).T
        return np.choose(errors.argmin(axis=0), found[1:])

    def _length(self, i: int, arguments: list[Array]) -> float:
        """Return the size of an argument, of which a step is a share."""
        bounds = self.bounds[i]
        return bounds[1] - bounds[0] if bounds else abs(arguments[i]).max() or 1.0

    def _derivative(self, orders: list[int], arguments: list[Array], share: float) -> Array:
        """Differentiate by the smoothest stencil, so that none reaches over a kink or an end."""
        if not any(orders):
            return self._values(arguments)
        i = int(np.argmax(orders))
        order, others = orders[i], [*orders[:i], 0, *orders[i + 1 :]]
        low, high = self.bounds[i] or (-np.inf, np.inf)
        step = share * self._length(i, arguments)
        shifts, values = np.arange(-order - 1, order + 2), []
        for shift in shifts:
            moved = arguments[i] + shift * step
            inside = [*arguments[:i], moved.clip(low, high), *arguments[i + 1 :]]
            values.append(
                np.where(moved == inside[i], self._derivative(others, inside, share), np.nan)
            )
        differences, next_ones = (np.diff(values, count, axis=0) for count in (order, order + 1))
        middles = (shifts[: order + 2] + order / 2).reshape(-1, *[1] * arguments[i].ndim)
        stencils = differences[:-1] - middles * next_ones  # each corrected from its middle to ours
        smoothest = np.nan_to_num(abs(next_ones), nan=np.inf).argmin(axis=0)
        return np.choose(smoothest, stencils) / step**order

    def _values(self, arguments: list[Array]) -> Array:
        shape = arguments[0].shape
        try:
            values = np.asarray(self.function(*(a.ravel() for a in arguments))) * 1.0
            return values.reshape(shape) if values.ndim else np.full(shape, values)
        except (TypeError, ValueError, AttributeError, LookupError) as error:
            raise ValueError(
                f"The known function {self.name} must take {len(arguments)} array(s) over the "
                "whole domain, and return one value for each point. In place of a Python `if`, "
                "use numpy.where, and wrap a table as in lambda x, y: table((x, y)). "
                f"It raised: {error}"
            ) from None


def breaks(along: Callable[[Array, Array], Array], lines: int, cells: int) -> tuple[Array, ...]:
    """Find where ``along(line, s)`` has a kink or a jump, for s in [0, 1].

    Returns the line of each, and two values of s that enclose it to within rounding.
    """
    grid = np.linspace(0, 1 - 0.618 / cells, cells + 1)  # so that no node is a round number
    values = along(*np.meshgrid(np.arange(lines), grid, indexing="ij"))
    bends = np.nan_to_num(abs(np.diff(values, 2)))
    noise = 1e3 * np.finfo(float).eps * np.nanmax(abs(values), initial=0)
    padded = np.pad(bends, ((0, 0), (2, 2)))
    is_peak = (bends > padded[:, 1:-3]) & (bends >= padded[:, 3:-1])
    stands_out = bends > STANDS_OUT * np.maximum(padded[:, :-4], padded[:, 4:]) + noise
    line, cell = np.nonzero(is_peak & stands_out)
    centre, step = grid[cell + 1], grid[1]
    while len(line) and step > np.finfo(float).eps:
        step /= ZOOM / 4
        near = (centre[:, None] + step * np.arange(-ZOOM // 2, ZOOM // 2 + 1)).clip(0, 1)
        bends = abs(np.diff(along(line[:, None] + 0 * near.astype(int), near), 2))
        centre = near[np.arange(len(line)), 1 + bends.argmax(axis=1)]
    return line, (centre - 4 * step).clip(0, 1), (centre + 4 * step).clip(0, 1)
