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

from importlib import import_module
from typing import TYPE_CHECKING, Any

from helpers.migration import register_removed_modules

_MODULES = {
    "checks": ["Diverged", "NotConverged"],
    "classical": ["chebyshev", "crank_nicolson", "euler_flow", "forward_euler"],
    "curves.search": ["least_squares"],
    "datasets": ["franke", "franke_data", "load_breast_cancer", "load_fertility"],
    "eigen.pairs": ["eigenpairs"],
    "equations.reading.notation": ["normal", "on"],
    "equations.solving": ["solve"],
    "levenberg": ["LevenbergMarquardt"],
    "rules": ["SGD", "AdaGrad", "Adam", "RMSprop"],
    "tables.prepare": ["prepare"],
    "tables.race": ["race"],
    "training.estimators": ["NetworkClassifier", "NetworkRegressor"],
    "training.sweeps": ["sweep"],
    "verdicts": ["Verdicts", "paired_difference", "spread"],
}

if TYPE_CHECKING:  # the same names, for editors and mypy
    from helpers import plots as plots
    from helpers.checks import Diverged as Diverged
    from helpers.checks import NotConverged as NotConverged
    from helpers.classical import chebyshev as chebyshev
    from helpers.classical import crank_nicolson as crank_nicolson
    from helpers.classical import euler_flow as euler_flow
    from helpers.classical import forward_euler as forward_euler
    from helpers.curves.search import least_squares as least_squares
    from helpers.datasets import franke as franke
    from helpers.datasets import franke_data as franke_data
    from helpers.datasets import load_breast_cancer as load_breast_cancer
    from helpers.datasets import load_fertility as load_fertility
    from helpers.eigen.pairs import eigenpairs as eigenpairs
    from helpers.equations.reading.notation import normal as normal
    from helpers.equations.reading.notation import on as on
    from helpers.equations.solving import solve as solve
    from helpers.levenberg import LevenbergMarquardt as LevenbergMarquardt
    from helpers.rules import SGD as SGD
    from helpers.rules import AdaGrad as AdaGrad
    from helpers.rules import Adam as Adam
    from helpers.rules import RMSprop as RMSprop
    from helpers.tables.prepare import prepare as prepare
    from helpers.tables.race import race as race
    from helpers.training.estimators import NetworkClassifier as NetworkClassifier
    from helpers.training.estimators import NetworkRegressor as NetworkRegressor
    from helpers.training.sweeps import sweep as sweep
    from helpers.verdicts import Verdicts as Verdicts
    from helpers.verdicts import paired_difference as paired_difference
    from helpers.verdicts import spread as spread
else:
    __all__ = [name for names in _MODULES.values() for name in names]

    def __getattr__(name: str) -> Any:
        if name == "plots":
            return import_module("helpers.plots")
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"helpers.{module}"), name)
        raise AttributeError(f"module 'helpers' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "plots"]


register_removed_modules()
