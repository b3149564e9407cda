"""Series and closed forms. Unless stated, x and y run over [0, 1] and the diffusivity is 1."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import erf, erfc, erfcx, h1vp, h2vp, hankel1, hankel2, j0, j1, jn_zeros, jv

EARLY = 0.005  # before this time, one end of a rod affects the other by under 1e-20


def cole_hopf(xs, ts, viscosity=0.01 / np.pi):
    """Burgers' equation from -sin(pi x)."""
    nodes, weights = np.polynomial.hermite.hermgauss(200)
    shifted = np.pi * (xs[:, None] - np.sqrt(4 * viscosity * ts)[:, None] * nodes)
    kernel = weights * np.exp(-np.cos(shifted) / (2 * np.pi * viscosity))
    return -(np.sin(shifted) * kernel).sum(axis=1) / kernel.sum(axis=1)


def decaying(wave, numbers, coefficients, xs, ts):
    """Sum the modes wave(k x) exp(-k^2 t), leaving each out where it is below rounding."""
    total = np.zeros(len(xs))
    for k, coefficient in zip(numbers, coefficients, strict=True):
        alive = np.flatnonzero(k**2 * ts < 40)
        total[alive] += coefficient * wave(k * xs[alive]) * np.exp(-(k**2) * ts[alive])
    return total


def cold_rod(coefficient, xs, ts):
    """A rod with zero ends, which starts as the sum of coefficient(k) sin(k x) over k = n pi."""
    k = np.pi * np.arange(1, 1001)
    return decaying(np.sin, k, coefficient(k), xs, ts)


def quenched_rod(xs, ts):
    """A rod with zero ends that starts at 1."""
    k, width = np.pi * np.arange(1, 40, 2), 2 * np.sqrt(ts)
    early = erf(xs / width) + erf((1 - xs) / width) - 1
    return np.where(ts < EARLY, early, decaying(np.sin, k, 4 / k, xs, ts))


def particle_in_a_box(coefficient, xs, ts):
    """i u_t = -u_xx with zero ends, from the sum of coefficient(k) sin(k x) over k = n pi."""
    waves = np.pi * np.arange(1, 501)
    return sum(coefficient(k) * np.sin(k * xs) * np.exp(-1j * k**2 * ts) for k in waves)


def cooling_disc(rs, ts, biot):
    """A disc of radius 1 that starts at 1, with du/dr = -biot u on its edge."""
    brackets = zip(np.append(0, jn_zeros(1, 399)), jn_zeros(0, 400), strict=True)
    k = np.array([brentq(lambda k: k * j1(k) - biot * j0(k), *b) for b in brackets])
    return decaying(j0, k, 2 * biot / ((k**2 + biot**2) * j0(k)), rs, ts)


def stepped_rod(xs, ts, left, right, before, cut):
    """A rod with ends at `left` and `right`, which starts at `before` up to `cut` and then at 0."""
    width, total = 2 * np.sqrt(ts), 0
    for shift in range(0, 24, 2):  # enough images up to t = 3
        for value, s in [(left, xs), (right, 1 - xs)]:
            total += value * (erfc((shift + s) / width) - erfc((shift + 2 - s) / width))
        for s in (xs + shift, xs - shift - 2):
            total += before * (
                erf(s / width) - (erf((s - cut) / width) + erf((s + cut) / width)) / 2
            )
    return total


def robin_numbers(biot, count):
    """The first roots of k tan k = biot."""
    brackets = [(n * np.pi, (n + 0.5) * np.pi) for n in range(count)]
    return np.array(
        [brentq(lambda k: k * np.sin(k) - biot * np.cos(k), *b, xtol=1e-15) for b in brackets]
    )


def cooling_slab(xs, ts, biot=2):
    """A slab that starts at 1, with u_x = 0 at x = 0 and u_x = -biot u at x = 1."""
    k, depth = robin_numbers(biot, 40), (1 - xs) / (2 * np.sqrt(ts))
    early = 1 - erfc(depth) + np.exp(-(depth**2)) * erfcx(depth + biot * np.sqrt(ts))
    late = decaying(np.cos, k, 4 * np.sin(k) / (2 * k + np.sin(2 * k)), xs, ts)
    return np.where(ts < EARLY, early, late)


def heated_slab(xs, ts, biot):
    """A slab that starts at 0, with u_x = -1 at x = 0 and u_x = -biot u at x = 1."""
    k = robin_numbers(biot, 1000)
    return 1 / biot + 1 - xs - decaying(np.cos, k, 4 / (k * (2 * k + np.sin(2 * k))), xs, ts)


def hot_plate(xs, ys, height=1):
    """Laplace's equation with 1 on the top and 0 elsewhere: images of an endless strip."""

    def strip(depth):
        return 2 / np.pi * np.arctan2(np.sin(np.pi * xs), np.sinh(np.pi * depth))

    tops = height * np.arange(1, 3 + 12 / height, 2)
    return sum(strip(top - ys) - strip(top + ys) for top in tops)


def travelling(shape):
    """D'Alembert's solution with zero ends, from rest."""

    def odd(s):
        s = (s + 1) % 2 - 1
        return np.sign(s) * shape(abs(s))

    return lambda xs, ts: (odd(xs + ts) + odd(xs - ts)) / 2


def scattered(xs, ys, k, inner, outer):
    """The wave in a ring that is -exp(i k x) on its inner edge, with u_r = i k u on its outer."""
    radius, angle, total = np.hypot(xs, ys), np.arctan2(ys, xs), 0
    for n in range(int(k * inner) + 16):
        outgoing = h1vp(n, k * outer) - 1j * hankel1(n, k * outer)
        incoming = h2vp(n, k * outer) - 1j * hankel2(n, k * outer)
        at_edge = incoming * hankel1(n, k * inner) - outgoing * hankel2(n, k * inner)
        wave = hankel1(n, k * radius)
        mode = (incoming * wave - outgoing * wave.conj()) / at_edge
        total -= (2 if n else 1) * 1j**n * jv(n, k * inner) * mode * np.cos(n * angle)
    return total
