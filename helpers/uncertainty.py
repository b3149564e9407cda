"""How well a least-squares fit determines its parameters, and how many digits they deserve."""

from math import inf, isfinite

import numpy as np
from numpy.linalg import norm

from helpers.checks import Array

MAX_LEAK = 0.01  # a parameter with a larger share in a direction without effect is undetermined
MAX_DIGITS = 12  # of a printed value: further ones are rounding
PLAIN_EXPONENTS = range(-3, 6)  # numbers from 0.001 to 999,999 read best without a power of ten


def covariance(J: Array, precision: Array | float = 1e-14) -> Array:
    """Return the inverse of J'J: the parameters' covariance, if each residual has variance 1.

    A parameter that J does not determine, alone or in a combination such as a product, gets
    infinite variance, and NaN for its covariances. The others keep their right, finite ones.

    Parameters
    ----------
    J : array, (residuals, parameters)
        The derivatives of the residuals. The parameters may have any units.
    precision : float or array
        The error of J's columns as a share of their lengths: one number, or one for each.
    """
    rows, n = J.shape
    errors = _column_errors(J, precision)
    noise = np.sqrt(n)  # of the singular values, once each column is off by 1 at most
    _, singular_values, directions = np.linalg.svd(J / errors, full_matrices=rows < n)
    kept = np.count_nonzero(singular_values > noise)
    root = directions[:kept].T / singular_values[:kept]
    # The noise tilts a direction without effect towards a parameter by up to noise * |root|.
    leak = np.minimum(noise * norm(root, axis=1), MAX_LEAK)
    undetermined = norm(directions[kept:], axis=0) > leak
    root /= errors[:, None]
    result = root @ root.T
    result[undetermined] = result[:, undetermined] = np.nan
    result[undetermined, undetermined] = inf
    return result


def rank(J: Array, precision: Array | float = 1e-14) -> int:
    """Return how many combinations of the parameters J determines, as `covariance` counts them."""
    return int(np.linalg.matrix_rank(J / _column_errors(J, precision), tol=np.sqrt(J.shape[1])))


def _column_errors(J: Array, precision: Array | float) -> Array:
    errors = np.hypot.reduce(J, axis=0, initial=0.0) * precision
    return np.where(errors > 0, errors, 1.0)


def with_error(value: float, standard_error: float) -> str:
    """Return text such as "212.7 ± 6.9": the error to two digits, and the value to that place."""
    if not (isfinite(value) and isfinite(standard_error)):
        return f"{value:.4g} ± {standard_error:.2g}"
    if standard_error <= 10.0**-MAX_DIGITS * abs(value):
        return f"{value:.{MAX_DIGITS}g} ± {standard_error:.2g}"
    place = _exponent(standard_error) - 1
    value, error = round(float(value), -place) + 0.0, round(float(standard_error), -place)
    power = _exponent(max(abs(value), error))
    if power in PLAIN_EXPONENTS and place <= 0:
        return f"{value:.{-place}f} ± {error:.{-place}f}"
    unit, decimals = 10.0**power, power - place
    return f"({value / unit:.{decimals}f} ± {error / unit:.{decimals}f})e{power:+03d}"


def _exponent(number: float) -> int:
    """Return the power of ten of a number that is rounded to two digits, so 2 for 99.7."""
    return int(f"{number:.1e}".partition("e")[2])
