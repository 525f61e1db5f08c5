"""The losses of a quadratic network as functions of V, where A = VVᵀ."""

import math
from collections.abc import Iterator

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.factor import Factor

TILE = 1024  # samples whose products stay in the cache from one operation to the next


class SequenceFactor(Factor):
    """‖A − Z‖² + ½(tr A − z₀)²."""

    def __init__(self, v: Array, z: Array, z0: float) -> None:
        self.v, self.z, self.z0 = v, z, z0

    def renew(self) -> Array:
        misfit, trace_misfit = self.v @ self.v.T - self.z, np.vdot(self.v, self.v) - self.z0
        self.residuals = np.append(math.sqrt(2) * misfit, trace_misfit)
        return 4 * misfit @ self.v + 2 * trace_misfit * self.v

    def aim(self, direction: Array) -> tuple[Array, Array]:
        self.direction, cross = direction, self.v @ direction.T
        linear, quadratic = cross + cross.T, direction @ direction.T
        return (
            np.append(math.sqrt(2) * linear, linear.trace()),
            np.append(math.sqrt(2) * quadratic, quadratic.trace()),
        )

    def move(self, step: float) -> Array:
        self.v = self.v + step * self.direction
        return self.renew()


class SampleFactor(Factor):
    """(1/2n) Σ (‖Vᵀx_i‖² − y_i)².

    The Vᵀx_i are kept, so a step costs two products of n×d×r: one to aim, and one for the gradient.
    Each tile has a sample in each column, which is the faster layout at a low rank.
    """

    def __init__(self, v: Array, x: Array, y: Array, precision: type) -> None:
        self.v, self.y, self.precision, self.scale = v, y, precision, 1 / math.sqrt(len(y))
        self.cuts = list(range(TILE, len(y), TILE))
        self.x: list[Array] = [
            np.ascontiguousarray(tile.T, dtype=precision) for tile in np.split(x, self.cuts)
        ]

    def _times_samples(self, matrix: Array) -> Iterator[Array]:
        rows: Array = np.ascontiguousarray(matrix.T, dtype=self.precision)
        return (rows @ x for x in self.x)

    def renew(self) -> Array:
        self.hidden = list(self._times_samples(self.v))
        outputs = np.concatenate([_column_dots(hidden, hidden) for hidden in self.hidden])
        self.residuals = self.scale * (outputs - self.y)
        return self._gradient()

    def aim(self, direction: Array) -> tuple[Array, Array]:
        self.direction, self.changes, crosses, squares = direction, [], [], []
        for hidden, change in zip(self.hidden, self._times_samples(direction), strict=True):
            self.changes.append(change)
            crosses.append(_column_dots(hidden, change))
            squares.append(_column_dots(change, change))
        self.linear = 2 * self.scale * np.concatenate(crosses, dtype=float)
        self.quadratic = self.scale * np.concatenate(squares, dtype=float)
        return self.linear, self.quadratic

    def move(self, step: float) -> Array:
        self.v = self.v + step * self.direction
        self.residuals = self.residuals + step * self.linear + step**2 * self.quadratic
        for hidden, change in zip(self.hidden, self.changes, strict=True):
            hidden += step * change
        return self._gradient()

    def _gradient(self) -> Array:
        weights: list[Array] = np.split(self.residuals.astype(self.precision), self.cuts)
        total = np.zeros(self.v.shape[::-1])
        for x, hidden, weight in zip(self.x, self.hidden, weights, strict=True):
            total += (hidden * weight) @ x.T
        return 2 * self.scale * np.ascontiguousarray(total.T)


def _column_dots(left: Array, right: Array) -> Array:
    return np.einsum("ji,ji->i", left, right)
