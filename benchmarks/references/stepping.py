"""Equations in time, by SciPy's integrators, finite differences and Fourier series."""

from itertools import pairwise

import numpy as np
from scipy.integrate import OdeSolution, odeint, solve_ivp
from scipy.interpolate import RectBivariateSpline, make_interp_spline


def trajectory(rate, start, times, method="DOP853"):
    """Integrate u' = rate(t, u) over `times`, afresh from each, and return u as a function."""
    pieces = []
    for span in pairwise(times):
        # A rate that jumps at an end of the span is read just inside it.
        first, last = span[0] + 8 * np.spacing(span[0]), span[1] - 8 * np.spacing(span[1])

        def inside(time, state, first=first, last=last):
            return rate(min(max(time, first), last), state)

        run = solve_ivp(inside, span, start, method, dense_output=True, rtol=1e-13, atol=1e-15)
        if not run.success:
            raise RuntimeError(run.message)
        pieces.append(run.sol)
        start = run.y[:, -1]
    return OdeSolution(times, pieces)


def method_of_lines(rate, start, ends, duration, cells=1000):
    """Solve u_t = rate(x, t, u, u_x, u_xx), where the ends keep their first values.

    `u` and `start(x)` have a row for each function. Central differences on two grids are
    extrapolated to fourth order. Returns a function of x and t.
    """
    times = duration * np.linspace(0, 1, 301) ** 2

    def on_grid(cells):
        x, step = np.linspace(*ends, cells + 1, retstep=True)
        first = np.atleast_2d(start(x))
        count = len(first)

        def slopes(state, time):
            u, change = state.reshape(-1, count).T, np.zeros_like(first)
            slope, curvature = (u[:, 2:] - u[:, :-2]) / (2 * step), np.diff(u, 2) / step**2
            change[:, 1:-1] = rate(x[1:-1], time, u[:, 1:-1], slope, curvature)
            return change.T.ravel()

        band = 2 * count - 1
        states = odeint(slopes, first.T.ravel(), times, ml=band, mu=band, rtol=1e-11, atol=1e-12)
        return x, states.reshape(len(times), -1, count).T

    (x, coarse), (_, fine) = on_grid(cells), on_grid(2 * cells)
    fields = (4 * fine[:, ::2] - coarse) / 3
    splines = [RectBivariateSpline(x, times, field, kx=5, ky=5) for field in fields]
    return lambda xs, ts: np.array([spline.ev(xs, ts) for spline in splines])


def fourier(linear, nonlinear, start, ends, duration, modes, steps):
    """Solve a periodic u_t = L u + nonlinear(u, u_x), where L multiplies a wave by linear(k).

    The steps are Cox and Matthews' exponential Runge-Kutta. Returns a complex function of x and t.
    """
    x, spacing = np.linspace(*ends, modes, endpoint=False, retstep=True)
    k, h = 2 * np.pi * np.fft.fftfreq(modes, spacing), duration / steps
    # A mean round a circle avoids the cancellation in these formulas near z = 0.
    z = h * linear(k) + np.exp(2j * np.pi * (np.arange(32)[:, None] + 0.5) / 32)
    half_step = h * np.mean((np.exp(z / 2) - 1) / z, axis=0)
    first = h * np.mean((np.exp(z) * (4 - 3 * z + z**2) - 4 - z) / z**3, axis=0)
    middle = h * np.mean((np.exp(z) * (z - 2) + 2 + z) / z**3, axis=0)
    last = h * np.mean((np.exp(z) * (4 - z) - 4 - 3 * z - z**2) / z**3, axis=0)
    decay, is_real = np.exp(h * linear(k) / 2), np.isrealobj(start(x))

    def force(v):
        return np.fft.fft(nonlinear(*np.fft.ifft([v, 1j * k * v])))

    states = [np.fft.fft(start(x))]
    for _ in range(steps):
        v = states[-1]
        a = force(v)
        midway = decay * v + half_step * a
        b = force(midway)
        c = force(decay * v + half_step * b)
        d = force(decay * midway + half_step * (2 * c - a))
        v = decay**2 * v + first * a + 2 * middle * (b + c) + last * d
        states.append(np.fft.fft(np.fft.ifft(v).real) if is_real else v)
    spectrum = make_interp_spline(np.linspace(0, duration, steps + 1), np.array(states) / modes)

    def values(xs, ts):
        blocks = np.array_split(np.column_stack([xs - ends[0], ts]), 1 + len(xs) // 1000)
        sums = [(spectrum(b[:, 1]) * np.exp(1j * b[:, :1] * k)).sum(axis=1) for b in blocks]
        return np.concatenate(sums).real if is_real else np.concatenate(sums)

    return values
