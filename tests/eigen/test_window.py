import numpy as np
from scipy.optimize import approx_fprime

from helpers.eigen.window import START_WEIGHT, Window, velocity, velocity_jacobian

RNG = np.random.default_rng(0)
Q, X = RNG.standard_normal((4, 4)), RNG.standard_normal(4)
A = Q + Q.T


def test_the_jacobian_matches_differences():
    differences = approx_fprime(X, lambda x: velocity(A, x[None])[0])
    np.testing.assert_allclose(velocity_jacobian(A, X[None])[0], differences, atol=1e-5)


def test_the_gradient_matches_differences():
    window = Window(A, X, 1.0, 3.0, np.random.default_rng(0))
    times = 2 + window.inputs[(0,)]
    params = window.params + 0.1 * np.random.default_rng(1).standard_normal(len(window.params))

    def loss(params):
        window.params = params
        x, rate = window.field().derivatives(times, [(0,), (1,)]).values()
        residuals = window.weights * (rate - velocity(A, x))[1:]
        return (residuals**2).sum(axis=1).mean() + START_WEIGHT * ((x[0] - X) ** 2).sum()

    differences = approx_fprime(params, loss)
    window.params = params
    np.testing.assert_allclose(window.gradient(), differences, atol=1e-5)
