"""The energy distance D = 2E‖X−Y‖ − E‖X−X′‖ − E‖Y−Y′‖, and its scale-free form H = D/(2E‖X−Y‖).

D is estimated by the U-statistic, which is unbiased and may be negative. The V-statistic has a
floor that shrinks with the spread of the runs, and would fake a trend in n.
"""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.statistics.estimates import (
    MIN_RUNS,
    Estimate,
    fixed_generator,
    from_replicates,
    in_batches,
    resampling_counts,
)

RESAMPLES = 400
PERMUTATIONS = 999


class Distances(Protocol):
    """Between all pooled runs at one time, as weighted sums of them."""

    most_weights: int  # that `sums` should be given at once

    def sums(self, weights: Array, among: slice) -> Array:
        """Σ_i w_i·distance(i, j) over the runs i of `among`, for each row w and every run j."""

    def across(self, offset: int) -> Array:
        """distance(i, i + offset)."""


class OfFunctions:
    """‖f_i − f_j‖, from the matrix of inner products, which is overwritten."""

    most_weights = 2**21  # since a product of large matrices is quickest

    def __init__(self, products: Array) -> None:
        squared_norms = products.diagonal().copy()
        products *= -2
        products += squared_norms
        products += squared_norms[:, None]
        # Below this, a squared distance is the rounding of the inner products.
        products[products < 1e-14 * squared_norms.max(initial=0)] = 0
        self.matrix = np.sqrt(products, out=products)

    def sums(self, weights: Array, among: slice) -> Array:
        return weights @ self.matrix[among]

    def across(self, offset: int) -> Array:
        return self.matrix.diagonal(offset)


class OfNumbers:
    """|x_i − x_j|. Sorted, the sums are running totals, so no matrix of all pairs is needed."""

    most_weights = 2**16  # which stay in the processor's cache

    def __init__(self, values: Array) -> None:
        self.values, order = values, np.argsort(values)
        self.ranks, self.gaps = np.argsort(order), np.diff(values[order])

    def sums(self, weights: Array, among: slice) -> Array:
        below = np.zeros((len(weights), len(self.values)))
        below[:, self.ranks[among]] = weights
        np.cumsum(below, axis=1, out=below)
        total, below = below[:, -1:], below[:, :-1]
        # Moving up across a gap moves away from the weight below it, and towards the rest.
        sums = np.empty((len(weights), len(self.values)))
        sums[:, 0] = total[:, 0] * self.gaps.sum() - below @ self.gaps
        np.multiply(below - total / 2, 2 * self.gaps, out=sums[:, 1:])
        return np.cumsum(sums, axis=1, out=sums).take(self.ranks, axis=1)

    def across(self, offset: int) -> Array:
        return np.abs(self.values[offset:] - self.values[:-offset])


class Resampled(NamedTuple):
    """A statistic at each time, with its bootstrap replicates in the rows of `replicates`."""

    value: Array
    replicates: Array
    runs: int

    @classmethod
    def stack(cls, columns: Iterable[Array], runs: int) -> "Resampled":
        table = np.column_stack(list(columns))
        return cls(table[0], table[1:], runs)

    @property
    def deviation(self) -> Array:
        return self.replicates.std(axis=0)

    def estimate(self) -> Estimate:
        return from_replicates(self.value, self.replicates, self.runs)

    def time_average(self) -> "Resampled":
        return Resampled(self.value.mean(), self.replicates.mean(axis=1), self.runs)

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
    squared_gap: Resampled | None = None  # E‖X_i − Y_i‖², of paired runs

    def only_where(self, is_known: Array) -> "EnergyPath":
        """NaN at the other times."""
        blank = np.where(is_known, 0, np.nan)

        def masked(each: Resampled) -> Resampled:
            return Resampled(each.value + blank, each.replicates + blank, each.runs)

        gap = self.squared_gap and masked(self.squared_gap)
        return EnergyPath(masked(self.distance), masked(self.scale_free), self.p_value + blank, gap)


def counts_of(runs: int, rng: np.random.Generator) -> Array:
    """The sample itself, followed by its resamples. Each has at least two different runs."""
    counts = np.vstack([np.ones(runs, np.uint8), resampling_counts(runs, RESAMPLES, rng)])
    return np.where(counts.max(axis=1, keepdims=True) < runs, counts, 1)


def _pairs(counts: Array) -> Array:
    """The number of pairs of different runs. A resample never compares a run with its own copy."""
    return counts.sum(axis=1) ** 2 - np.vecdot(counts, counts)


def energy_path(
    steps: Iterable[Distances],
    first: int,
    second: int,
    *,
    paired: bool = False,
    permutations: int = PERMUTATIONS,
    stream: int = 0,
) -> EnergyPath:
    """Compare two sets of runs, given each time's distances between all `first + second` runs.

    Every time sees the same resamples and permutations, so whole paths are resampled. Another
    `stream` gives independent ones. `paired` runs are resampled as pairs, a run never meets its
    partner, and no permutation test applies.
    """
    rng = np.random.default_rng(stream)
    left = counts_of(first, rng)
    counts = np.hstack([left, left if paired else counts_of(second, rng)])
    labels = np.arange(first + second) < first
    shuffles = (rng.permutation(labels) for _ in range(0 if paired else permutations))
    shuffled = np.array([labels, *shuffles])

    distance, scale_free, permuted, gaps = [], [], [], []
    for step in steps:
        batches = in_batches(counts, step.most_weights)
        within, between, gap = np.hstack([_means(step, each, first, paired) for each in batches])
        distance.append(2 * between - within)
        # H is zero where all runs coincide, as they do at t = 0.
        scale_free.append(distance[-1] / np.where(between > 0, 2 * between, 1))
        gaps.append(gap)
        batches = in_batches(shuffled, step.most_weights)
        permuted.append(np.hstack([_relabelled(step, each, first, second) for each in batches]))
    runs, p_value = min(first, second), _adjusted_p_values(np.column_stack(permuted))
    return EnergyPath(
        Resampled.stack(distance, runs),
        Resampled.stack(scale_free, runs),
        np.nan * p_value if paired else p_value,
        Resampled.stack(gaps, runs) if paired else None,
    )


def _means(step: Distances, counts: Array, first: int, paired: bool) -> Array:
    """E‖X−X′‖ + E‖Y−Y′‖, E‖X−Y‖ and the partners' E‖X_i − Y_i‖², for each row of `counts`."""
    ours, theirs = slice(first), slice(first, None)
    left, right = counts[:, ours], counts[:, theirs]
    to_left = step.sums(left, ours)
    within = np.vecdot(to_left[:, ours], left) / _pairs(left)
    within += np.vecdot(step.sums(right, theirs)[:, theirs], right) / _pairs(right)
    between = np.vecdot(to_left[:, theirs], right)
    if not paired:
        return np.array([within, between / (first * right.shape[1]), np.nan * within])
    partners = step.across(first)
    between = (between - left**2 @ partners) / _pairs(left)
    return np.array([within, between, left @ partners**2 / first])


def _relabelled(step: Distances, members: Array, first: int, second: int) -> Array:
    to_members = step.sums(members, slice(None))
    inside = np.vecdot(to_members, members)
    across = to_members.sum(axis=1) - inside
    outside = step.sums(np.ones((1, first + second)), slice(None)).sum() - inside - 2 * across
    within = inside / max(first * (first - 1), 1) + outside / max(second * (second - 1), 1)
    return 2 * across / (first * second) - within


def _adjusted_p_values(statistics: Array) -> Array:
    """Westfall and Young's single-step max-T, on statistics scaled to a common spread."""
    spread = statistics.std(axis=0)
    scores = statistics / np.where(spread > 0, spread, np.inf)
    return np.mean(scores.max(axis=1, keepdims=True) >= scores[0] - 1e-12, axis=0)


def distance_to_zero(products: Iterable[Array], runs: int) -> Resampled:
    """D between a law and the zero function, given each time's inner products."""
    counts, distance = counts_of(runs, fixed_generator()).astype(float), []
    for matrix in products:
        mean_norm = counts @ np.sqrt(np.maximum(matrix.diagonal(), 0)) / runs
        within = np.vecdot(OfFunctions(matrix).sums(counts, slice(None)), counts) / _pairs(counts)
        distance.append(2 * mean_norm - within)
    return Resampled.stack(distance, runs)
