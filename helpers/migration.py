"""Open what earlier releases pickled.

A pickle names each class by its module. Format 1 is release 0.1.0, whose modules all lay at the
top of the package.
"""

import sys
from collections.abc import Callable
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

MOVED = {
    "helpers.eigen.Eigenpairs": "helpers.eigen.pairs:Eigenpairs",
    "helpers.equations.Reader": "helpers.equations.reading.read:Reader",
    "helpers.estimators.NetworkClassifier": "helpers.training.estimators:NetworkClassifier",
    "helpers.estimators.NetworkRegressor": "helpers.training.estimators:NetworkRegressor",
    "helpers.field.Field": "helpers.equations.field:Field",
    "helpers.fitting.Fit": "helpers.curves.fit:Fit",
    "helpers.scaling.Scaling": "helpers.training.scaling:Scaling",
    "helpers.solution.Solution": "helpers.equations.solution:Solution",
    "helpers.tables.Table": "helpers.tables.prepare:Table",
    "helpers.tables._columns": "helpers.tables.encoding:read_columns",
    "helpers.training.Member": "helpers.training.loop:Member",
}
REMOVED_MODULES = ["estimators", "field", "fitting", "scaling", "solution"]


def moved_from(module: str) -> Callable[[str], Any]:
    """Return a module's ``__getattr__``, which finds what pickles expect in that module."""

    def find(name: str) -> Any:
        if f"{module}.{name}" not in MOVED:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return resolve_name(MOVED[f"{module}.{name}"])

    return find


def upgraded_estimator(state: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's attributes in today's form. Only format 1 has ``loss_unit_``."""
    if "loss_unit_" not in state:
        return state
    member = state["member_"]
    if "damping" in vars(member):  # shallow copies of an estimator share their member
        member.state.damping = vars(member).pop("damping")
        member.loss_curve = state["loss_curve_"].tolist()
        member.validation_curve = state["validation_curve_"].tolist()
        member.final_loss = state["loss_"]
        del member.held_out
    if "target_scaling_" in state:
        state["target_dtype_"] = member.params.dtype
    del state["loss_unit_"]
    return state


def register_removed_modules() -> None:
    """Give pickle an empty module to look in, for each one that no longer exists."""
    for name in REMOVED_MODULES:
        module = sys.modules[f"helpers.{name}"] = ModuleType(f"helpers.{name}")
        vars(module)["__getattr__"] = moved_from(module.__name__)
