"""The losses of a quadratic network as functions of V, where A = VVᵀ."""

import math

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.compiled import add_scaled, kernel
from adaptive_features.core.problem import Factor
from adaptive_features.models.quadratic.strips import (
    ROWS,
    aligned_zeros,
    in_strips,
    prefetch_part,
    row,
    rows_of_product,
    set_row,
    spread,
    vector_width,
)

LARGEST_TILE = 128  # samples in one product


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
    The samples are stored for each of the two: with a sample in each column, and in tiles with a
    sample in each row. Vᵀx_i has the first layout. Samples and ranks are padded with zeros.
    """

    def __init__(self, v: Array, x: Array, y: Array, precision: type) -> None:
        self.v, self.precision, self.scale = v, precision, 1 / math.sqrt(len(y))
        width, tiles = vector_width(precision), math.ceil(len(y) / LARGEST_TILE)
        padding = 0, -len(y) % (width * tiles)
        padded: Array = np.pad(x.astype(precision), (padding, (0, 0)))
        self.columns, self.tiles = in_strips(padded.T), in_strips(padded.reshape(tiles, -1, len(v)))
        self.y, rank = np.pad(y, padding), ROWS * math.ceil(v.shape[1] / ROWS)
        self.rows: Array = np.zeros((rank, len(v)), precision)
        self.hidden = aligned_zeros((len(self.columns), rank, width), precision)
        self.changes = aligned_zeros(self.hidden.shape, precision)

    def renew(self) -> Array:
        """Compute the residuals from V alone, as one step from zero to V."""
        v, self.v, self.residuals = self.v, np.zeros(self.v.shape), -self.scale * self.y
        self.hidden[:] = 0
        self.aim(v)
        return self.move(1)

    def aim(self, direction: Array) -> tuple[Array, Array]:
        self.rows[: direction.shape[1]] = direction.T
        crosses, squares = _aim(self.rows, self.columns, self.hidden, self.changes)
        self.direction = direction
        self.linear = 2 * self.scale * crosses.ravel().astype(float)
        self.quadratic = self.scale * squares.ravel().astype(float)
        return self.linear, self.quadratic

    def move(self, step: float) -> Array:
        self.v = self.v + step * self.direction
        self.residuals = self.residuals + step * (self.linear + step * self.quadratic)
        weights: Array = self.residuals.astype(self.precision).reshape(len(self.hidden), -1)
        total = _move(self.precision(step), self.tiles, self.hidden, self.changes, weights)
        d, rank = self.v.shape
        return 2 * self.scale * total.mT.reshape(-1, len(self.rows))[:d, :rank]


@kernel
def _aim(rows: Array, columns: Array, hidden: Array, changes: Array) -> tuple[Array, Array]:
    """Fill `changes` with Dᵀx_i. Return its inner products with Vᵀx_i and with itself."""
    (rank, d), blocks = rows.shape, len(rows) // ROWS
    crosses, squares = np.zeros_like(hidden[:, 0]), np.zeros_like(hidden[:, 0])
    for strip in range(len(columns)):
        cross = square = row(crosses, strip)
        for block in range(blocks):
            prefetch_part(columns, (strip + 1) * d, d, block, blocks)
            prefetch_part(hidden, (strip + 1) * rank, rank, block, blocks)
            prefetch_part(changes, (strip + 1) * rank, rank, block, blocks)
            place = strip * rank + block * ROWS
            for change in rows_of_product(rows, block * ROWS, columns, strip * d):
                set_row(changes, place, change)
                cross += row(hidden, place) * change
                square += change * change
                place += 1
        set_row(crosses, strip, cross)
        set_row(squares, strip, square)
    return crosses, squares


@kernel
def _move(step: float, tiles: Array, hidden: Array, changes: Array, weights: Array) -> Array:
    """Advance each Vᵀx_i. Return Σ weight_i (Vᵀx_i) x_iᵀ in strips, summed in double precision."""
    (count, strips, samples, width), rank = tiles.shape, hidden.shape[1]
    blocks, per_tile = rank // ROWS, samples // width  # strips of `hidden` in a tile
    total, part = np.zeros((strips, rank, width)), np.empty((strips, rank, width), tiles.dtype)
    weighted, size = np.empty((rank, samples), tiles.dtype), per_tile * rank
    for tile in range(count):
        for within in range(per_tile):
            strip = tile * per_tile + within
            for j in range(rank):
                place = strip * rank + j
                moved = row(hidden, place) + spread(step) * row(changes, place)
                set_row(hidden, place, moved)
                set_row(weighted, j * per_tile + within, moved * row(weights, strip))
        for strip in range(strips):
            start = (tile * strips + strip) * samples
            for block in range(blocks):
                prefetch_part(tiles, start + samples, samples, block, blocks)
                for coming in (hidden, changes):
                    prefetch_part(
                        coming, (tile + 1) * size, size, strip * blocks + block, strips * blocks
                    )
                for j, sums in enumerate(rows_of_product(weighted, block * ROWS, tiles, start)):
                    set_row(part, strip * rank + block * ROWS + j, sums)
        add_scaled(total.reshape(-1), 1.0, part.reshape(-1))
    return total
