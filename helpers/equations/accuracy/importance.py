"""Which products matter, so that a network in many variables can drop the others and grow."""

import numpy as np
from scipy.linalg import lapack

from helpers.checks import Array
from helpers.equations.accuracy.weakest import USUAL_GAIN, Weakest
from helpers.equations.weights.blocks import RIDGES
from helpers.equations.weights.newton import Fitted

SIGNIFICANT = 2.8  # standard errors: chance makes few weights larger than this


def importance(fitted: Fitted, weakest: Weakest) -> Array:
    """Return the size of each product's weights, such that those above 1 are significant.

    On scattered points, the residual acts as noise and gives every weight a standard error. If
    errors grow strongly in the `weakest` direction, its weights count as well as the solution's.
    """
    collocation, J = fitted.collocation, fitted.factor.J
    rows = sum(block.is_real.sum() * block.formula.rows for block in collocation.active)
    variances = np.array([_variances(own) for own in J.gram.own]).reshape(collocation.shape)
    fits = [(fitted.x / collocation.unit, collocation.residual(fitted.x))]
    if weakest.gain > USUAL_GAIN:
        fits.append((weakest.direction, J @ weakest.direction))
    squares = sum(collocation.split(x)[0] ** 2 / (r @ r / rows + 1e-300) for x, r in fits)
    return np.sqrt((squares / variances).mean(axis=(0, 1))) / SIGNIFICANT


def _variances(gram: Array) -> Array:
    """Return the diagonal of the inverse of a patch's J'J, from its lower triangle."""
    ridge = RIDGES[-1] * gram.diagonal().max() + 1e-100
    factor = lapack.dpotrf(gram + ridge * np.eye(len(gram)), lower=True)[0]
    return (lapack.dtrtri(factor, lower=True)[0] ** 2).sum(axis=0)
