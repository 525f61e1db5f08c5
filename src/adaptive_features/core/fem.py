"""The feature error measure (FEM): Definition 1 and (4) of Li and Lin."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from adaptive_features.core.arrays import Array

# Computed eigenvalues closer than this, relative to their size, are one weight.
TIE_TOLERANCE = 1e-9


class FeatureError(NamedTuple):
    """E*(ε²) and its parts at the best threshold: total = projection + variance + bias."""

    total: Array
    projection: Array
    variance: Array
    bias: Array
    threshold: Array  # δ*: the smallest weight kept, and infinite when none is
    selected: Array  # how many features are kept; the fewest, if several cuts are best
    # Whether the sample is too small: to judge a larger cut, or to tell eigenfunctions apart.
    is_bound: Array = np.asarray(False)
    # In the order of the weights, the least k whose dropped energy is at most kε².
    span_dimension: Array = np.asarray(np.nan)


@dataclass(frozen=True)
class Spectrum:
    """A feature map in the form (2), and the truth's place in it. Leading axes broadcast."""

    weights: Array  # λ_j, shape (..., k)
    energy: Array  # (f*_j)², shape (..., k)
    projection: Array | float = 0.0  # what the features cannot represent, shape (...)
    counts: Array | None = None  # how many features share each entry; one by default
    ranking: Array | None = None  # orders as the weights do, where rounding would tie them
    has_intercept: bool = False  # then the features are centred, and a constant is always fitted
    first_unjudged: Array | float = np.inf  # the features in the first cut that a sample leaves out
    is_blurred: Array | bool = False  # whether a sample has mixed its eigenfunctions too much

    @classmethod
    def stack(cls, each: Sequence["Spectrum"]) -> "Spectrum":
        """Stack spectra along a new first axis.

        Narrower ones are padded with features of weight zero.
        """
        widest = max(each, key=lambda spectrum: len(spectrum.weights))
        weights, energy = np.zeros((2, len(each), len(widest.weights)))
        for row, spectrum in enumerate(each):
            weights[row, : len(spectrum.weights)] = spectrum.weights
            energy[row, : len(spectrum.energy)] = spectrum.energy
        return replace(
            widest,
            weights=weights,
            energy=energy,
            projection=np.array([spectrum.projection for spectrum in each]),
            first_unjudged=np.array([spectrum.first_unjudged for spectrum in each]),
            is_blurred=np.array([spectrum.is_blurred for spectrum in each]),
        )

    def error(self, eps2: float) -> FeatureError:
        """Minimise (3) over δ > 0. Tied features enter together, and the empty set is allowed."""
        return self._best_cut(lambda bias, selected: eps2 * selected, lambda fem: eps2)

    def error_from_samples(self, n: float) -> FeatureError:
        """FEM where what the fit leaves acts as its noise: ε² = FEM/(C·n) for C outputs.

        With k features that leave L, this solves to L/(1 − k/n), where an intercept counts among
        the k. It is ours, not the paper's.
        """

        def variance(bias: Array, selected: Array) -> Array:
            left = bias + np.asarray(self.projection)[..., None]
            k = selected / self.outputs + self.has_intercept
            share = np.minimum(k, n) / np.maximum(n - k, 1e-9)
            return np.where(k < n, np.maximum(left, 0) * share, np.inf)

        return self._best_cut(variance, lambda fem: fem[..., None] / (self.outputs * n))

    def errors_from_samples(self, sizes: Array) -> FeatureError:
        """Each part has the shape of `sizes`."""
        parts = zip(*(self.error_from_samples(n) for n in sizes.ravel()), strict=True)
        return FeatureError(*(np.reshape(part, sizes.shape)[()] for part in parts))

    @property
    def outputs(self) -> float:
        """The number of outputs. Each sampled feature serves all of them."""
        return 1 if self.counts is None else float(self.counts.max())

    def _best_cut(
        self,
        variance_of: Callable[[Array, Array], Array],
        eps2_of: Callable[[Array], Array | float],
    ) -> FeatureError:
        """Minimise over the cuts. `variance_of` is given each cut's bias and number of features."""
        ranking = self.weights if self.ranking is None else self.ranking
        order = np.argsort(ranking, axis=-1)
        ranking = _reorder(ranking, order)
        weights = ranking if self.ranking is None else _reorder(self.weights, order)
        counts = np.ones(order.shape[-1]) if self.counts is None else _reorder(self.counts, order)

        # Cut i drops the i lightest features. Summing from that end keeps a tiny bias exact.
        bias = _running_total(_reorder(self.energy, order))
        selected = _running_total(counts[..., ::-1])[..., ::-1]
        allowed = np.ones((*order.shape[:-1], order.shape[-1] + 1), dtype=bool)
        allowed[..., :-1] = weights > 0
        allowed[..., 1:-1] &= ranking[..., 1:] > ranking[..., :-1]
        variance = variance_of(bias, selected)
        errors = np.where(allowed, bias + variance, np.inf)
        best = errors.shape[-1] - 1 - np.argmin(errors[..., ::-1], axis=-1, keepdims=True)

        def at_best(values: Array) -> Array:
            return _reorder(values, best)[..., 0]

        thresholds = np.append(weights, np.full((*weights.shape[:-1], 1), np.inf), axis=-1)
        total = at_best(errors) + self.projection
        projection = np.asarray(self.projection + np.zeros_like(total))
        kept = at_best(selected)
        # Estimated energies can sum to less than 0, where the dropped features hold no signal.
        dropped, shortfall = np.maximum(at_best(bias), 0), np.minimum(at_best(bias), 0)
        parts: tuple[Array, ...] = (total, projection + shortfall, at_best(variance), dropped)
        # At best, the first cut that the sample cannot judge would leave nothing of the target.
        nothing_left, unjudged = -projection[..., None], np.asarray(self.first_unjudged)[..., None]
        is_bound = (variance_of(nothing_left, unjudged)[..., 0] < total) | self.is_blurred
        # Tied features enter together, so a k between two cuts drops what the smaller one does.
        needed = (bias + projection[..., None]) / np.maximum(eps2_of(total), 1e-300)
        span = np.where(allowed, np.maximum(selected, needed), np.inf).min(axis=-1)
        parts += (at_best(thresholds), kept, is_bound, np.ceil(span * (1 - 1e-12)))
        return FeatureError(*(np.asarray(part)[()] for part in parts))

    def best_frozen_risk(self, eps2: Array | float) -> Array:
        """The least expected risk (5) that training on fresh data reaches with these features."""
        weights = np.atleast_2d(self.weights)
        counts = 1.0 if self.counts is None else self.counts
        best = np.sum(self.energy, axis=-1) + np.zeros(len(weights))
        positive = np.log10(weights[weights > 0])
        if positive.size:
            first, last = -positive.max() - 2, min(-positive.min() + 1, -positive.max() + 18)
            # The minimum is flat: six times a decade find it to about 1%.
            for time in np.logspace(first, last, int(6 * (last - first))):
                unlearned = np.exp(-time * weights)
                risk = eps2 * counts * (1 - unlearned) ** 2 + unlearned**2 * self.energy
                best = np.minimum(best, risk.sum(axis=-1))
        intercept = self.has_intercept * self.outputs * np.reshape(eps2, -1)
        return best + self.projection + intercept


def _reorder(values: Array, order: Array) -> Array:
    if values.ndim == 1:
        return values[order]
    if order.ndim == 1:
        return values[..., order]
    return np.take_along_axis(values, order, axis=-1)


def _running_total(values: Array) -> Array:
    return np.cumulative_sum(values, axis=-1, include_initial=True)


def merge_ties(weights: Array, tolerance: float = TIE_TOLERANCE) -> Array:
    """Give one value to computed eigenvalues that differ only by rounding."""
    order = np.argsort(weights)
    ascending = weights[order]
    is_new = np.diff(ascending, prepend=-np.inf) > tolerance * np.abs(ascending)
    merged = np.empty_like(weights)
    merged[order] = ascending[is_new][np.cumsum(is_new) - 1]
    return merged
