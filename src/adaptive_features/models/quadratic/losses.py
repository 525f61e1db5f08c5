"""The losses of a quadratic network, as functions of its symmetric matrix A."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.models.quadratic.theory import flatten, triangle

# Up to this many multiplications, OpenBLAS multiplies without first copying both matrices.
SMALL_PRODUCT = 1_000_000


class MatrixLoss(ABC):
    samples = 0

    @abstractmethod
    def value(self, matrix: Array) -> float: ...

    @abstractmethod
    def gradient(self, matrix: Array) -> Array:
        """S = ∂L/∂A."""

    def gradient_times(self, w: Array, mixing: Array) -> Array:
        """SWM at A = WMWᵀ."""
        mixed = w @ mixing
        return self.gradient(mixed @ w.T) @ mixed

    def at_factor(self, factor: Array, batch: Array | None) -> tuple[float, Array]:
        """The loss and SV, at A = VVᵀ."""
        matrix = factor @ factor.T
        return self.value(matrix), self.gradient(matrix) @ factor

    @abstractmethod
    def curvature(self, changes: Array) -> Array:
        """The Hessian applied to flattened changes of A, one in each column."""


class SequenceLoss(MatrixLoss):
    """‖A − Z‖² + ½(tr A − z₀)². With Z = A* and z₀ = tr A* it is half the risk."""

    def __init__(self, z: Array, z0: float) -> None:
        self.z, self.z0, self.identity = z, z0, np.eye(len(z))

    def value(self, matrix: Array) -> float:
        return float(np.sum((matrix - self.z) ** 2) + 0.5 * (matrix.trace() - self.z0) ** 2)

    def gradient(self, matrix: Array) -> Array:
        return 2 * (matrix - self.z) + (matrix.trace() - self.z0) * self.identity

    def curvature(self, changes: Array) -> Array:
        trace = flatten(self.identity)
        return 2 * changes + np.outer(trace, trace @ changes)


class SampleLoss(MatrixLoss):
    """(1/2n) Σ (x_iᵀAx_i − y_i)²."""

    def __init__(self, x: Array, y: Array, precision: type = np.float64) -> None:
        self.x, self.y, self.samples = x, y, len(y)
        self.rounded: Array = x.astype(precision, copy=False)

    @cached_property
    def x_over_n(self) -> Array:
        return np.ascontiguousarray(self.x.T / len(self.y))

    def at_factor(self, factor: Array, batch: Array | None) -> tuple[float, Array]:
        """Two matrix products, in the precision that was asked for."""
        x, y = (self.rounded, self.y) if batch is None else (self.rounded[batch], self.y[batch])
        squares, total, factor = 0.0, np.zeros(factor.shape), factor.astype(x.dtype)
        # A few samples at once, so that the second product finds them in the cache.
        size = SMALL_PRODUCT // factor.size if 96 * factor.size < SMALL_PRODUCT else 1024
        for first in range(0, len(y), size):
            tile = x[first : first + size]
            hidden = tile @ factor
            residuals = np.einsum("ij,ij->i", hidden, hidden) - y[first : first + size]
            hidden *= residuals.astype(x.dtype)[:, None]
            squares, total = squares + residuals @ residuals, total + tile.T @ hidden
        return squares / (2 * len(y)), total / len(y)

    def residuals(self, matrix: Array) -> Array:
        return np.vecdot(self.x @ matrix, self.x) - self.y

    def value(self, matrix: Array) -> float:
        return float(0.5 * np.mean(self.residuals(matrix) ** 2))

    def gradient(self, matrix: Array) -> Array:
        return (self.x_over_n * self.residuals(matrix)) @ self.x

    def gradient_times(self, w: Array, mixing: Array) -> Array:
        """In O(ndr), without forming a d×d matrix."""
        hidden = self.x @ w
        mixed = hidden @ mixing
        return self.x_over_n @ ((np.vecdot(hidden, mixed) - self.y)[:, None] * mixed)

    @cached_property
    def hessian(self) -> Array:
        rows, columns, scales = triangle(self.x.shape[1])
        design = self.x[:, rows] * self.x[:, columns] * scales
        return design.T @ design / len(self.y)

    def curvature(self, changes: Array) -> Array:
        return self.hessian @ changes
