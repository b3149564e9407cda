"""The result of `least_squares`."""

from typing import NamedTuple

import numpy as np

from helpers.checks import Array
from helpers.uncertainty import with_error


class _Values(NamedTuple):
    x: Array
    cost: float
    residuals: Array
    iterations: int


class Fit(_Values):
    """The parameters `x`, the `residuals` there, and their sum of squares, `cost`.

    It unpacks as ``x, cost, residuals, iterations``.
    """

    _covariance: Array | None = None
    _at_bounds: tuple[int, ...] = ()

    def with_covariance(self, covariance: Array, at_bounds: Array) -> Fit:
        """Return the same fit with its covariance, and a mask of the parameters on a bound."""
        fit = Fit(*self)
        fit._covariance, fit._at_bounds = covariance, tuple(np.flatnonzero(at_bounds).tolist())
        return fit

    @property
    def covariance(self) -> Array:
        """The parameters' covariance, s^2 (J'J)^-1, where s is the scatter of the residuals."""
        if self._covariance is None:
            raise AttributeError(
                "This fit has no covariance: it is unfinished, or release 0.1.0 stored it. "
                "Call least_squares again, with x0=fit.x."
            )
        return self._covariance

    @property
    def standard_errors(self) -> Array:
        """One for each parameter, and infinite where the data do not determine it."""
        return np.sqrt(self.covariance.diagonal())

    def _rows(self) -> list[tuple[str, str]]:
        """Return each parameter's name, and its value as text."""
        rows = []
        for j, value in enumerate(self.x):
            if self._covariance is None:
                text = f"{value:.6g}, with no standard error"
            else:
                error = np.sqrt(self._covariance[j, j])
                text = with_error(value, error)
                text += " (not determined)" if error == np.inf else ""
                text += " (at a bound)" if j in self._at_bounds else ""
            rows.append((f"x[{j}]", text))
        return rows

    def _summary(self) -> str:
        return f"Sum of squares {self.cost:.4g}, from {len(self.residuals):,} residuals"

    def __repr__(self) -> str:
        return "\n".join([*(f"{name} = {text}" for name, text in self._rows()), self._summary()])

    def _repr_markdown_(self) -> str:
        head = ["| Parameter | Value ± standard error |", "|:--|:--|"]
        body = [f"| `{name}` | {text} |" for name, text in self._rows()]
        return "\n".join([*head, *body, "", self._summary()])
