"""The losses of a quadratic network, as functions of its symmetric matrix A."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.problem import Factor
from adaptive_features.models.quadratic.factors import (
    SampleFactor,
    SequenceFactor,
)
from adaptive_features.models.quadratic.theory import flatten, triangle

# Up to this many multiplications, OpenBLAS multiplies without first copying both matrices.
SMALL_PRODUCT = 1_000_000
THIN_TILE = 64  # samples in such a product
AT_ONCE = 1024  # samples that the second product still finds in the cache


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

    @abstractmethod
    def factor(self, v: Array) -> Factor:
        """The same loss as a function of V, starting from `v`."""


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

    def factor(self, v: Array) -> Factor:
        return SequenceFactor(v, self.z, self.z0)


class SampleLoss(MatrixLoss):
    """(1/2n) Σ (x_iᵀAx_i − y_i)²."""

    def __init__(self, x: Array, y: Array, precision: type | None = None) -> None:
        self.x, self.y, self.samples = x, y, len(y)
        # Single precision is enough for a factor, whose line search compares no two losses.
        self.precision, self.factor_precision = precision or np.float64, precision or np.float32
        self.tiled: dict[int, list[tuple[Array, Array]]] = {}

    @cached_property
    def x_over_n(self) -> Array:
        return np.ascontiguousarray(self.x.T / len(self.y))

    def at_factor(self, factor: Array, batch: Array | None) -> tuple[float, Array]:
        """Two matrix products, in the precision that was asked for."""
        if batch is None:
            tile = THIN_TILE if THIN_TILE * factor.size < SMALL_PRODUCT else AT_ONCE
            pieces, count = self._pieces(min(tile, self.samples)), self.samples
        else:
            columns: Array = self.x[batch].T.astype(self.precision)
            pieces, count = [(columns[None], self.y[batch])], len(batch)
        squares, total = 0.0, np.zeros(factor.shape)
        rows: Array = np.ascontiguousarray(factor.T, dtype=self.precision)
        for tiles, y in pieces:
            hidden = rows @ tiles
            residuals = np.einsum("tji,tji->ti", hidden, hidden) - y
            hidden *= residuals.astype(self.precision)[:, None]
            squares += np.vdot(residuals, residuals)
            total += (tiles @ hidden.mT).sum(axis=0)
        return squares / (2 * count), total / count

    def _pieces(self, tile: int) -> list[tuple[Array, Array]]:
        """Stacks of tiles with a sample in each column, so that vectors are full at any rank."""
        if tile not in self.tiled:
            padding, stack = (0, -self.samples % tile), AT_ONCE // tile  # zeros add nothing
            x: Array = np.pad(self.x.astype(self.precision, copy=False), (padding, (0, 0)))
            tiles = np.ascontiguousarray(x.reshape(-1, tile, x.shape[1]).mT)
            y = np.pad(self.y, padding).reshape(-1, tile)
            self.tiled[tile] = [
                (tiles[first : first + stack], y[first : first + stack])
                for first in range(0, len(y), stack)
            ]
        return self.tiled[tile]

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

    def factor(self, v: Array) -> Factor:
        return SampleFactor(v, self.x, self.y, self.factor_precision)
