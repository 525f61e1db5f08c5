"""The losses of a quadratic network, as functions of its symmetric matrix A."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.models.quadratic.theory import flatten, triangle


class MatrixLoss(ABC):
    @abstractmethod
    def value(self, matrix: Array) -> float: ...

    @abstractmethod
    def gradient(self, matrix: Array) -> Array:
        """S = ∂L/∂A."""

    def gradient_times(self, w: Array, mixing: Array) -> Array:
        """SWM at A = WMWᵀ."""
        mixed = w @ mixing
        return self.gradient(mixed @ w.T) @ mixed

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

    def __init__(self, x: Array, y: Array) -> None:
        self.x, self.y = x, y
        self.x_over_n = np.ascontiguousarray(x.T / len(y))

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
