"""Standard scaling that neither a column's units nor a constant column can disturb."""

from typing import NamedTuple, Self

import numpy as np

from helpers.checks import Array


class Scaling(NamedTuple):
    """The map ``(values - mean) / deviation`` on the columns that `varies` marks."""

    mean: Array
    deviation: Array
    varies: Array

    @classmethod
    def of(cls, values: Array, weights: Array, active: bool = True) -> Self:
        """Measure the columns of `values`. Unless `active`, return the map that does nothing."""
        ones = np.ones(values.shape[1])
        if not active:
            return cls(0 * ones, ones, ones > 0)
        low, high = values.min(axis=0).astype(float), values.max(axis=0).astype(float)
        size = np.maximum(abs(low), abs(high))
        varies = high - low > 4 * np.finfo(values.dtype).eps * size
        size[size == 0] = 1
        unit, shares = values / size, weights / weights.sum(dtype=float)  # squares cannot overflow
        mean = shares @ unit
        unit -= mean
        deviation = np.sqrt(shares @ np.square(unit, unit))
        return cls(mean * size, np.where(varies, deviation * size, 1.0), varies)

    def inputs(self, values: Array, dtype: np.dtype) -> Array:
        """Return the scaled columns that vary, and a column of ones for the bias."""
        keep = slice(None) if self.varies.all() else self.varies
        result = np.ones((len(values), self.varies.sum() + 1), dtype)
        if self.mean.any() or (self.deviation != 1).any():
            np.divide(values[:, keep] - self.mean[keep], self.deviation[keep], result[:, :-1])
        else:
            result[:, :-1] = values[:, keep]
        return result
