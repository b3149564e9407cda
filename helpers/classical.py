"""The classical methods that the networks are compared with.

The diffusion solvers treat u_t = u_xx on [0, 1], with u = `initial`(x) at t = 0 and zero ends. Each
returns ``(x, u)``, where ``u[i, j]`` is the solution at ``times[i]`` and ``x[j]``.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.chebyshev import chebder, chebpts2, chebval, chebvander
from numpy.typing import ArrayLike
from scipy.linalg import expm
from scipy.linalg.lapack import dpttrf, dpttrs

from helpers.checks import Array, check_array, check_count, check_number, check_symmetric

Initial = Callable[[Array], ArrayLike]

MAX_CELLS = 10**6
MAX_STEPS = 10**7
MAX_UPDATES = 10**10  # Steps times values.
MAX_KEPT = 10**8  # Times times values.
SLACK = 1 + 1e-9  # Lets rounding pass where a step is exactly at a limit.


def forward_euler(
    initial: Initial,
    times: ArrayLike,
    dx: float,
    dt: float | None = None,
    allow_unstable: bool = False,
) -> tuple[Array, Array]:
    """Solve the diffusion equation by explicit steps, with an error of O(dt + dx^2).

    `dt` defaults to the stability limit dx^2 / 2, and a larger one needs `allow_unstable`. Steps
    are shortened to land on `times`. The limits are 10^6 cells, 10^7 steps and 10^10 updates.
    """
    cells = _cells(dx)
    limit = dx**2 / 2
    dt = limit if dt is None else dt
    plan = _plan(times, dt, cells + 1)
    if dt > limit * SLACK and not allow_unstable:
        raise _unstable(dt, limit)
    x = np.linspace(0, 1, cells + 1)
    u, kept = _start(initial, x), np.empty((len(plan), cells + 1))
    inside = u[1:-1]
    for row, (steps, h) in zip(kept, plan, strict=True):
        r = h * cells**2  # dt / dx^2
        stencil = np.array([r, 1 - 2 * r, r])  # u[j] <- r u[j - 1] + (1 - 2r) u[j] + r u[j + 1]
        for _ in range(steps):
            inside[:] = np.correlate(u, stencil)  # adding slices of u takes three times as long
        row[:] = u
    return x, kept


def crank_nicolson(
    initial: Initial, times: ArrayLike, dx: float, dt: float | None = None
) -> tuple[Array, Array]:
    """Solve the diffusion equation by the trapezoidal rule, with an error of O(dt^2 + dx^2).

    Every `dt` is stable, and the default is `dx`. The limits are those of `forward_euler`.
    """
    cells = _cells(dx)
    plan = _plan(times, dx if dt is None else dt, cells + 1)
    x = np.linspace(0, 1, cells + 1)
    u, kept = _start(initial, x), np.empty((len(plan), cells + 1))
    for row, (steps, h) in zip(kept, plan, strict=True):
        # With M = (I - h D / 2) / 2, a step is u <- M^-1 u - u. The ends are uncoupled, so stay 0.
        r = h * cells**2
        coupling = np.full(cells, -r / 4)
        coupling[[0, -1]] = 0
        d, e, _ = dpttrf(np.full(cells + 1, (1 + r) / 2), coupling)
        for _ in range(steps):
            np.subtract(dpttrs(d, e, u)[0], u, out=u)
        row[:] = u
    return x, kept


def chebyshev(
    initial: Initial, times: ArrayLike, degree: int = 16, x: ArrayLike | None = None
) -> tuple[Array, Array]:
    """Solve the diffusion equation by Chebyshev collocation and a matrix exponential.

    For smooth data the error falls exponentially with `degree` (at most 256), and there is no time
    step. The result is given at `x`, which defaults to the collocation points.
    """
    check_count("degree", degree, low=2, high=256)
    nodes = chebpts2(degree + 1)  # On [-1, 1], so d/dx is twice the derivative there.
    x = (nodes + 1) / 2 if x is None else check_array("x", x)
    if x.ndim != 1 or x.min() < 0 or x.max() > 1:
        raise ValueError("x must be a list of points in [0, 1]")
    times = _times(times, max(len(x), degree))
    series = np.linalg.inv(chebvander(nodes, degree))[:, 1:-1]  # From inner values to coefficients.
    second = chebval(nodes[1:-1], chebder(series, 2, scl=2)).T
    start = _start(initial, (nodes + 1) / 2)[1:-1]
    inside = np.array([expm(t * second) @ start for t in times])
    return x, chebval(2 * x - 1, series @ inside.T)


def euler_flow(
    A: ArrayLike, start: ArrayLike, times: ArrayLike, dt: float, allow_unstable: bool = False
) -> Array:
    """Follow x' = (x'x) A x - (x'A x) x by forward Euler, and return x, one row for each time.

    The flow ends in the top eigenspace of the symmetric `A` that `start` touches. A step is stable
    there if dt x'x (largest - smallest eigenvalue) <= 2, and any other needs `allow_unstable`.
    Euler's steps lengthen x a little, so each is checked. The spectrum serves that check alone.
    """
    A, x = check_symmetric("A", A), check_array("start", start)
    if x.shape != (len(A),):
        raise ValueError(f"start must match A, but their shapes are {x.shape} and {A.shape}")
    if not x.any():
        raise ValueError("start must not be zero, where the flow is at rest")
    plan = _plan(times, dt, len(x))
    width = 0 if allow_unstable else np.ptp(np.linalg.eigvalsh(A))
    kept = np.empty((len(plan), len(x)))
    for row, (steps, h) in zip(kept, plan, strict=True):
        for _ in range(steps):
            xx, Ax = x @ x, A @ x
            if dt * xx * width > 2 * SLACK:
                raise _unstable(dt, 2 / (xx * width))
            x = x + h * (xx * Ax - (x @ Ax) * x)
        row[:] = x
    return kept


def _unstable(dt: float, limit: float) -> ValueError:
    return ValueError(
        f"dt = {dt:.4g} is unstable: the limit is {limit:.4g}. Pass allow_unstable=True to see it."
    )


def _cells(dx: float) -> int:
    check_number("dx", dx)
    if dx * MAX_CELLS * SLACK < 1:
        raise ValueError(f"dx = {dx:g} needs more than the limit of {MAX_CELLS:,} cells")
    cells = round(1 / dx)
    if cells < 2 or abs(cells * dx - 1) > SLACK - 1:
        raise ValueError(f"dx must be 1/n for a whole n of at least 2, not {dx:g}")
    return cells


def _start(initial: Initial, x: Array) -> Array:
    """The initial values on `x`, with the ends set to zero."""
    if not callable(initial):
        raise TypeError("initial must be a function of x, such as lambda x: np.sin(np.pi * x)")
    values = check_array("initial(x)", initial(x.copy()))
    if values.shape not in ((), x.shape):
        raise ValueError(f"initial(x) must have the shape of x, {x.shape}, not {values.shape}")
    return np.pad(np.broadcast_to(values, x.shape)[1:-1], 1)


def _times(times: ArrayLike, size: int) -> Array:
    times = np.atleast_1d(check_array("times", times))
    if times.ndim != 1 or (np.diff(times, prepend=0) < 0).any():
        raise ValueError("times must be a list in increasing order, with none below 0")
    if len(times) * size > MAX_KEPT:
        raise ValueError(f"times asks for {len(times) * size:,} values: the limit is {MAX_KEPT:,}")
    return times


def _plan(times: ArrayLike, dt: float, size: int) -> list[tuple[int, float]]:
    """The number and length of the equal steps, none above `dt`, that lead to each of `times`."""
    check_number("dt", dt)
    spans = np.diff(_times(times, size), prepend=0)
    steps = np.ceil(spans / (dt * SLACK))
    if steps.sum() > (limit := min(MAX_STEPS, MAX_UPDATES // size)):
        raise ValueError(f"dt = {dt:g} needs {steps.sum():.3g} steps: the limit here is {limit:,}")
    return [(int(n), span / max(n, 1)) for n, span in zip(steps, spans, strict=True)]
