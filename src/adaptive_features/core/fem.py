"""The feature error measure (FEM): Definition 1 and (4) of Li and Lin."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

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


@dataclass(frozen=True)
class Spectrum:
    """A feature map in the form (2), and the truth's place in it. Leading axes broadcast."""

    weights: Array  # λ_j, shape (..., k)
    energy: Array  # (f*_j)², shape (..., k)
    projection: Array | float = 0.0  # what the features cannot represent, shape (...)
    counts: Array | None = None  # how many features share each entry; one by default
    ranking: Array | None = None  # orders as the weights do, where rounding would tie them

    def error(self, eps2: float) -> FeatureError:
        """Minimise (3) over δ > 0. Tied features enter together, and the empty set is allowed."""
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
        errors = np.where(allowed, bias + eps2 * selected, np.inf)
        best = errors.shape[-1] - 1 - np.argmin(errors[..., ::-1], axis=-1, keepdims=True)

        def at_best(values: Array) -> Array:
            return _reorder(values, best)[..., 0]

        thresholds = np.append(weights, np.full((*weights.shape[:-1], 1), np.inf), axis=-1)
        total = at_best(errors) + self.projection
        projection = self.projection + np.zeros_like(total)
        kept = at_best(selected)
        parts = (total, projection, eps2 * kept, at_best(bias), at_best(thresholds), kept)
        return FeatureError(*(np.asarray(part)[()] for part in parts))

    def best_frozen_risk(self, eps2: float) -> Array:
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
        return best + self.projection


def _reorder(values: Array, order: Array) -> Array:
    if values.ndim == 1:
        return values[order]
    if order.ndim == 1:
        return values[..., order]
    return np.take_along_axis(values, order, axis=-1)


def _running_total(values: Array) -> Array:
    return np.cumulative_sum(values, axis=-1, include_initial=True)


def merge_ties(weights: Array) -> Array:
    """Give one value to computed eigenvalues that differ only by rounding."""
    order = np.argsort(weights)
    ascending = weights[order]
    is_new = np.diff(ascending, prepend=-np.inf) > TIE_TOLERANCE * np.abs(ascending)
    merged = np.empty_like(weights)
    merged[order] = ascending[is_new][np.cumsum(is_new) - 1]
    return merged


def sampled_spectrum(features: Array, target: Array) -> Spectrum:
    """Bring features, known on N equally likely inputs, to the form (2) by an SVD."""
    scale = np.sqrt(len(target))
    basis, singular_values, _ = np.linalg.svd(features / scale, full_matrices=False)
    # Directions below numpy's rank tolerance are rounding noise, not features.
    in_span = singular_values > singular_values[0] * max(features.shape) * np.finfo(float).eps
    coefficients = in_span * (target / scale @ basis)
    outside = target / scale - basis @ coefficients
    return Spectrum(merge_ties(in_span * singular_values**2), coefficients**2, outside @ outside)


def feature_error(features: ArrayLike, target: ArrayLike, *, eps2: float) -> FeatureError:
    """FEM of any features, from their values on N inputs drawn from the input law.

    `features` is N×k and `target` holds f* on the same inputs, without noise. `eps2` is the
    noise level ε², usually σ²/n. The weights are the eigenvalues of the features' uncentred
    covariance; equal ones are ties. A sample understates the projection error by a share of
    about k/N, so N ≤ k is an error and N < 10k a warning.

    >>> x = np.linspace(-1, 1, 2001)
    >>> error = feature_error(np.stack([x, x**2], axis=1), 3 * x, eps2=0.01)
    >>> print(error.selected, error.total.round(6))
    1.0 0.01
    """
    matrix, values = np.asarray(features, dtype=float), np.asarray(target, dtype=float)
    if values.shape[1:] == (1,):
        values = values[:, 0]
    if matrix.ndim != 2 or matrix.size == 0 or values.shape != matrix.shape[:1]:
        raise ValueError(
            f"expected N×k features and N target values, got {matrix.shape} and {values.shape}"
        )
    if not (np.isfinite(matrix).all() and np.isfinite(values).all()):
        raise ValueError("the features or the target hold NaN or infinite values")
    if not 0 < eps2 < np.inf:
        raise ValueError(f"eps2 must be positive, got {eps2}")
    inputs, width = matrix.shape
    advice = f"N={inputs} inputs are too few for k={width} features: use at least {10 * width}"
    if inputs <= width:
        raise ValueError(advice)
    if inputs < 10 * width:
        understated = f"the projection error is about {width / inputs:.0%} too low"
        warnings.warn(f"{advice}; {understated}", stacklevel=2)
    return sampled_spectrum(matrix, values).error(eps2)
