"""First-order update rules. A rule sees parameters, their gradient and its own state.

Settings are numbers, or columns with one value for each member of a stack.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from helpers.checks import Array, check_choice, check_number


@dataclass
class Optimizer:
    """Settings that scikit-learn can clone and search, as in ``optimizer__learning_rate``."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings by name."""
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def set_params(self, **settings: Any) -> Self:
        """Change settings by name."""
        for name in settings:
            check_choice(f"A setting of {type(self).__name__}", name, self.get_params())
        vars(self).update(vars(replace(self, **settings)))  # the copy checks the new values
        return self


@dataclass
class State:
    """What an optimizer remembers: its steps, arrays shaped like the parameters, LM's damping."""

    steps: int = 0
    arrays: dict[str, Array] = field(default_factory=dict)
    damping: float | None = None

    def accumulate(self, name: str, decay: Any, value: Array) -> Array:
        """Update and return the running sum s <- decay * s + value, which starts at zero."""
        if name not in self.arrays:
            self.arrays[name] = np.zeros_like(value)
        total = self.arrays[name]
        total *= decay
        total += value
        return total


@dataclass
class Rule(Optimizer):
    """An update rule, which moves the parameters by -learning_rate * direction."""

    learning_rate: Any

    def __post_init__(self) -> None:
        for name, value in self.get_params().items():
            if name in ("learning_rate", "epsilon"):
                check_number(name, value)
            elif name == "nesterov":
                check_choice(name, value, (False, True))
            else:
                check_number(name, value, high=1, strict=False)

    def direction(self, gradient: Array, state: State) -> tuple[Array, Any]:
        """Return the direction as an array and a factor. `gradient` may be overwritten."""
        raise NotImplementedError

    def step(self, params: Array, gradient: Array, state: State, slowdown: float = 1.0) -> None:
        """Update `params` in place at `slowdown` times the rate, using up `gradient`."""
        state.steps += 1
        direction, factor = self.direction(gradient, state)
        params -= self.learning_rate * (slowdown * factor) * direction


@dataclass
class SGD(Rule):
    """Gradient descent: v <- momentum * v + g, then a step of -rate * v (Polyak, 1964).

    With `nesterov` the step is -rate * (g + momentum * v), which is paper B's Eq. 3.
    """

    momentum: Any = 0.0
    nesterov: bool = False

    def direction(self, gradient: Array, state: State) -> tuple[Array, Any]:
        """Return the velocity, or Nesterov's look ahead along it."""
        v = _velocity(gradient, self.momentum, state)
        if self.nesterov:
            return gradient + self.momentum * v, 1.0
        return v, 1.0


@dataclass
class AdaGrad(Rule):
    """AdaGrad: s <- s + g^2, then a step of -rate * g / (sqrt(s) + epsilon) (Duchi et al., 2011).

    With `momentum`, the scaled gradients add up to a velocity as in `SGD`.
    """

    momentum: Any = 0.0
    epsilon: Any = 1e-8

    def direction(self, gradient: Array, state: State) -> tuple[Array, Any]:
        """Return the gradient over the root of its summed squares."""
        s = state.accumulate("squares", 1.0, gradient**2)
        return _velocity(gradient / (np.sqrt(s) + self.epsilon), self.momentum, state), 1.0


@dataclass
class RMSprop(Rule):
    """RMSprop: s <- decay * s + (1 - decay) g^2, then -rate * g / (sqrt(s) + epsilon) (Hinton)."""

    decay: Any = 0.9
    epsilon: Any = 1e-8

    def direction(self, gradient: Array, state: State) -> tuple[Array, Any]:
        """Return the gradient over the root of its recent mean square."""
        s = state.accumulate("squares", self.decay, (1 - self.decay) * gradient**2)
        return gradient / (np.sqrt(s) + self.epsilon), 1.0


@dataclass
class Adam(Rule):
    """Adam (Kingma and Ba, 2015). At step t, with m and s starting at zero::

        m <- beta1 * m + (1 - beta1) * g        m_hat = m / (1 - beta1^t)
        s <- beta2 * s + (1 - beta2) * g^2      s_hat = s / (1 - beta2^t)

    The step is -rate * m_hat / (sqrt(s_hat) + epsilon).
    """

    beta1: Any = 0.9
    beta2: Any = 0.999
    epsilon: Any = 1e-8

    def direction(self, gradient: Array, state: State) -> tuple[Array, Any]:
        """Return m_hat / (sqrt(s_hat) + epsilon). The factors 1 - beta join the corrections."""
        t = state.steps
        m = state.accumulate("gradients", self.beta1, gradient)
        s = state.accumulate("squares", self.beta2, np.square(gradient))
        m_correction = (1 - self.beta1) / (1 - self.beta1**t)  # m_hat = m_correction * m
        s_correction = (1 - self.beta2) / (1 - self.beta2**t)  # s_hat = s_correction * s
        return _corrected_ratio(m, m_correction, s, s_correction, self.epsilon)


def _corrected_ratio(m: Array, a: Any, s: Array, b: Any, epsilon: Any) -> tuple[Array, Any]:
    """Return a * m / (sqrt(b * s) + epsilon), as an array and a factor.

    Only numbers are scaled. Scaling the arrays, as Adam is written, makes a small fit 14% slower.
    """
    denominator = np.sqrt(s)
    denominator += epsilon / b**0.5
    return np.divide(m, denominator, out=denominator), a / b**0.5


def _velocity(gradient: Array, momentum: Any, state: State) -> Array:
    """Return v <- momentum * v + g, which without momentum is g and needs no state."""
    if isinstance(momentum, np.ndarray) or momentum:
        return state.accumulate("velocity", momentum, gradient)
    return gradient


def stacked(rules: Sequence[Rule], dtype: Any = float) -> Rule:
    """Merge rules of one kind into one, in which each setting that differs is a column."""
    merged = replace(rules[0])
    for name in merged.get_params():
        values = [getattr(rule, name) for rule in rules]
        if len(set(values)) > 1:
            setattr(merged, name, np.array(values, dtype)[:, None])
    return merged
