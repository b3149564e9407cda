"""The package's exceptions, and the checks that every public call makes of its arguments."""

from collections.abc import Collection
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Diverged(ArithmeticError):
    """Training blew up, nearly always because the learning rate is too high."""


class NotConverged(RuntimeError):
    """The accuracy asked for was not reached. ``best`` holds the best result so far."""

    def __init__(self, message: str, best: Any = None) -> None:
        super().__init__(message)
        self.best = best


def interrupted(best: Any) -> KeyboardInterrupt:
    """Return what to raise after Ctrl-C: a plain interrupt, with the work so far as ``best``."""
    interrupt = KeyboardInterrupt("Stopped. The work so far is in this exception's `best`.")
    vars(interrupt)["best"] = best
    return interrupt


def check_number(
    name: str, value: Any, low: float = 0, high: float = inf, strict: bool = True
) -> float:
    """Return a finite number that is below `high`, and above `low` (or equal, unless `strict`)."""
    real = isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)
    if not (real and (value > low if strict else value >= low) and value < high):
        wanted = f"above {low:g}" if strict else f"of at least {low:g}"
        wanted += f" and below {high:g}" if high < inf else ""
        raise ValueError(f"{name} must be a finite number {wanted}, not {value!r}.")
    return float(value)


def check_count(name: str, value: Any, low: int = 1, high: float = inf) -> int:
    """Return a whole number from `low` to `high`."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (whole and low <= value <= high):
        wanted = f"from {low:,} to {high:,}" if high < inf else f"of at least {low}"
        raise ValueError(f"{name} must be a whole number {wanted}, not {value!r}.")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a value that is not among the choices."""
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_array(name: str, value: Any) -> Array:
    """Return a float64 copy of an array that is real, finite and not empty."""
    try:
        value = np.asarray(value)
        is_complex = np.iscomplexobj(value)
        array = value.real.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    if is_complex:
        raise ValueError(f"{name} is complex, and only real numbers are supported.")
    if array.size == 0:
        raise ValueError(f"{name} is empty.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return array


def check_symmetric(name: str, value: Any) -> Array:
    """Return a float64 copy of a square matrix that is symmetric up to its own rounding."""
    A = check_array(name, value)
    if A.ndim != 2 or A.shape[0] != A.shape[1]:
        raise ValueError(f"{name} must be a square matrix, but has shape {A.shape}.")
    rounding = 1e-6 if np.asarray(value).dtype == np.float32 else 1e-12
    unit = A / (abs(A).max() or 1.0)  # so that nothing below overflows
    gaps = abs(unit - unit.T)
    if gaps.max() > rounding * np.linalg.norm(unit, axis=0).max():
        i, j = np.unravel_index(gaps.argmax(), A.shape)
        entries = f"{name}[{i}, {j}] = {A[i, j]}, {name}[{j}, {i}] = {A[j, i]}"
        raise ValueError(f"{name} is not symmetric: {entries}.")
    return A


def check_optimizer(optimizer: Any, kinds: Any) -> None:
    """Refuse an optimizer that is none of `kinds`, such as ``Rule | None``."""
    if not isinstance(optimizer, kinds):
        default = "None or " if isinstance(None, kinds) else ""
        raise ValueError(
            f"optimizer must be {default}an object like Adam(0.01), not {optimizer!r}."
        )


def check_layers(hidden: Any) -> tuple[int, ...]:
    """Return the widths of the hidden layers. A lone number means one layer."""
    widths = hidden if np.iterable(hidden) and not isinstance(hidden, str) else [hidden]
    return tuple(check_count("Each width in hidden", width) for width in widths)


def check_seed(random_state: Any) -> int:
    """Return an integer seed. None gives a new one, and leaves NumPy's global state alone."""
    if random_state is None or isinstance(
        random_state, np.random.RandomState | np.random.Generator
    ):
        return int.from_bytes((random_state or np.random.default_rng()).bytes(4))
    return check_count("random_state", random_state, low=0)
