"""Optimizers, networks and equation solvers in NumPy, for the neural-numerics notebooks.

The papers' methods come first. Read them in this order:

- ``rules``: SGD, momentum, AdaGrad, RMSprop and Adam
- ``activations``, ``losses`` and ``network``: the forward and the backward pass
- ``levenberg``: Levenberg-Marquardt
- ``classical``: forward Euler, and the other methods that the networks are compared with

The folders hold the machinery for your own problems, and each says what is in it.

Each name loads its module on first use, so that fitting a network never waits for SymPy, nor
solving an equation for scikit-learn.
"""

from helpers.migration import register_removed_modules
lazy from helpers import plots as plots
lazy from helpers.checks import Diverged, NotConverged
lazy from helpers.classical import chebyshev, crank_nicolson, euler_flow, forward_euler
lazy from helpers.curves.search import least_squares
lazy from helpers.datasets import franke, franke_data, load_breast_cancer, load_fertility
lazy from helpers.eigen.pairs import eigenpairs
lazy from helpers.equations.reading.notation import normal, on
lazy from helpers.equations.solving import solve
lazy from helpers.levenberg import LevenbergMarquardt
lazy from helpers.rules import SGD, AdaGrad, Adam, RMSprop
lazy from helpers.tables.prepare import prepare
lazy from helpers.tables.race import race
lazy from helpers.training.estimators import NetworkClassifier, NetworkRegressor
lazy from helpers.training.sweeps import sweep
lazy from helpers.verdicts import Verdicts, paired_difference, spread

__all__ = [
    "AdaGrad",
    "Adam",
    "Diverged",
    "LevenbergMarquardt",
    "NetworkClassifier",
    "NetworkRegressor",
    "NotConverged",
    "RMSprop",
    "SGD",
    "Verdicts",
    "chebyshev",
    "crank_nicolson",
    "eigenpairs",
    "euler_flow",
    "forward_euler",
    "franke",
    "franke_data",
    "least_squares",
    "load_breast_cancer",
    "load_fertility",
    "normal",
    "on",
    "paired_difference",
    "prepare",
    "race",
    "solve",
    "spread",
    "sweep",
]

register_removed_modules()
