"""The energy distance D = 2E‖X−Y‖ − E‖X−X′‖ − E‖Y−Y′‖, and its scale-free form H = D/(2E‖X−Y‖).

D is estimated by the U-statistic, which is unbiased and may be negative. The V-statistic has a
floor that shrinks with the spread of the runs, and would fake a trend in n.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.statistics.estimates import (
    MIN_RUNS,
    Estimate,
    fixed_generator,
    resampling_counts,
)

RESAMPLES = 400
PERMUTATIONS = 999


def distances_from_products(products: Array) -> Array:
    """‖f_i − f_j‖ from the matrix of inner products, which is overwritten."""
    squared_norms = products.diagonal().copy()
    products *= -2
    products += squared_norms
    products += squared_norms[:, None]
    # Below this, a squared distance is the rounding of the inner products.
    products[products < 1e-14 * squared_norms.max(initial=0)] = 0
    return np.sqrt(products, out=products)


def _mean_within(distances: Array, counts: Array) -> Array:
    """Over pairs of different runs: a resample never compares a run with its own copy."""
    pairs = counts.sum(axis=1) ** 2 - np.vecdot(counts, counts)
    return np.vecdot(counts @ distances, counts) / np.where(pairs > 0, pairs, np.nan)


def _counts(runs: int, rng: np.random.Generator) -> Array:
    """The sample itself, followed by its resamples."""
    return np.vstack([np.ones(runs), resampling_counts(runs, RESAMPLES, rng)])


def _scale_free(distance: Array, between: Array) -> Array:
    """Zero where all runs coincide, as they do at t = 0."""
    return distance / np.where(between > 0, 2 * between, 1)


class Resampled(NamedTuple):
    """A statistic at each time, with its bootstrap replicates in the rows of `replicates`."""

    value: Array
    replicates: Array
    runs: int

    @classmethod
    def stack(cls, columns: list[Array], runs: int) -> "Resampled":
        table = np.column_stack(columns)
        usable = ~np.isnan(table[1:]).any(axis=1)  # a resample of one run has no pairs
        return cls(table[0], table[1:][usable] if usable.any() else table[1:], runs)

    @property
    def deviation(self) -> Array:
        return self.replicates.std(axis=0)

    def simultaneous_band(self) -> tuple[Array, Array]:
        """Bounds that hold at all times together with 95% confidence."""
        scores = np.abs(self.replicates - self.value) / np.maximum(self.deviation, 1e-300)
        margin = np.quantile(scores.max(axis=1), 0.95) * self.deviation
        return self.value - margin, self.value + margin

    def maximum(self) -> Estimate:
        low, high = self.simultaneous_band()
        return Estimate(self.value.max(), low.max(), high.max(), self.runs >= MIN_RUNS)


class EnergyPath(NamedTuple):
    distance: Resampled
    scale_free: Resampled
    p_value: Array  # of a permutation test at each time, adjusted for testing at all times


def energy_path(
    matrices: Iterable[Array], first: int, second: int, *, permutations: int = PERMUTATIONS
) -> EnergyPath:
    """Compare two sets of runs, given each time's distances between all `first + second` runs.

    One matrix is in memory at a time. Every time sees the same resamples and permutations, so
    whole paths are resampled.
    """
    rng = fixed_generator()
    left, right = _counts(first, rng), _counts(second, rng)
    labels = np.arange(first + second) < first
    shuffled = np.array([labels, *(rng.permutation(labels) for _ in range(permutations))], float)

    distance, scale_free, permuted = [], [], []
    for matrix in matrices:
        between = np.vecdot(left @ matrix[:first, first:], right) / (first * second)
        within = _mean_within(matrix[:first, :first], left)
        distance.append(2 * between - within - _mean_within(matrix[first:, first:], right))
        scale_free.append(_scale_free(distance[-1], between))
        permuted.append(_relabelled(matrix, shuffled, first, second))
    runs = min(first, second)
    return EnergyPath(
        Resampled.stack(distance, runs),
        Resampled.stack(scale_free, runs),
        _adjusted_p_values(np.column_stack(permuted)),
    )


def _relabelled(matrix: Array, members: Array, first: int, second: int) -> Array:
    to_members = members @ matrix
    inside = np.vecdot(to_members, members)
    across = to_members.sum(axis=1) - inside
    outside = matrix.sum() - inside - 2 * across
    within = inside / max(first * (first - 1), 1) + outside / max(second * (second - 1), 1)
    return 2 * across / (first * second) - within


def _adjusted_p_values(statistics: Array) -> Array:
    """Westfall and Young's single-step max-T, on statistics scaled to a common spread."""
    scores = statistics / np.maximum(statistics.std(axis=0), 1e-300)
    return np.mean(scores.max(axis=1, keepdims=True) >= scores[0] - 1e-12, axis=0)


def distance_to_zero(products: Iterable[Array], runs: int) -> Resampled:
    """D between a law and the zero function, given each time's inner products."""
    counts, distance = _counts(runs, fixed_generator()), []
    for matrix in products:
        mean_norm = counts @ np.sqrt(np.maximum(matrix.diagonal(), 0)) / runs
        distance.append(2 * mean_norm - _mean_within(distances_from_products(matrix), counts))
    return Resampled.stack(distance, runs)
