"""FEM of any features, from arrays, which it first checks and tidies."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adaptive_features.core import groups as grouping
from adaptive_features.core.arrays import Array, real_array, stated_precision, without_unit_axes
from adaptive_features.core.errors import UserError
from adaptive_features.core.fem import FeatureError, Spectrum
from adaptive_features.core.labels import class_codes
from adaptive_features.core.sampled_fem import (
    DOUBLE,
    NestedFits,
    exact_spectrum,
    nested_fits,
    precision_of,
    tie_tolerance,
    without_rounding,
)

FEWEST_ROWS = 4


class FeatureSample(NamedTuple):
    features: Array  # N×k, in their own precision
    labels: Array  # N×C
    precision: float
    groups: Array | None  # those that the caller gave

    def rows(self, chosen: Array) -> "FeatureSample":
        groups = None if self.groups is None else grouping.renumbered(self.groups[chosen])
        return FeatureSample(self.features[chosen], self.labels[chosen], self.precision, groups)

    def shuffled(self) -> "FeatureSample":
        """The rows in a random order that does not depend on the order in which they came."""
        weights = np.random.default_rng(0).standard_normal(self.features.shape[1])
        tie_break = np.einsum("ij,j->i", self.features, weights)
        order = np.lexsort((tie_break, np.abs(self.features).max(axis=1), *self.labels.T))
        return self.rows(order[np.random.default_rng(1).permutation(len(order))])

    def with_copies_grouped(self) -> "FeatureSample":
        """Group identical rows, unless the caller has said which rows belong together."""
        if self.groups is not None:
            return self
        identical = grouping.identical_rows(self.features, self.labels)
        return self._replace(groups=grouping.copies_among(identical))

    def fits(self, *, intercept: bool) -> NestedFits:
        return nested_fits(
            self.features, self.labels, self.precision, intercept=intercept, groups=self.groups
        )


def checked_sample(
    features: ArrayLike, target: ArrayLike, groups: Any, *, classes: bool, what: str
) -> FeatureSample:
    """The checked arrays, without the rows that have no class."""
    matrix = without_unit_axes(real_array(features, what))
    if classes:
        names, codes = class_codes(target)
        labels, is_kept = codes[:, None] == np.arange(len(names)), codes >= 0
    else:
        labels = real_array(target, "the target")
        is_kept = np.ones(labels.shape[:1], dtype=bool)
    if (
        matrix.ndim != 2
        or labels.ndim not in (1, 2)
        or len(labels) != len(matrix)
        or not (matrix.size and labels.size)
    ):
        raise UserError(
            f"expected {what} as N×k, and N target values, but got {matrix.shape} and "
            f"{labels.shape}"
        )
    sample = FeatureSample(
        matrix,
        labels.reshape(len(labels), -1).astype(float),
        precision_of(matrix, stated_precision(features)),
        None if groups is None else grouping.given_groups(len(labels), groups),
    )
    return sample if is_kept.all() else sample.rows(np.flatnonzero(is_kept))


def require_independent_rows(sample: FeatureSample) -> None:
    if len(sample.labels) < FEWEST_ROWS:
        raise UserError(f"N={len(sample.labels)} inputs are too few: give at least {FEWEST_ROWS}")
    if sample.groups is not None and sample.groups.max() + 1 < FEWEST_ROWS:
        raise UserError(
            f"`groups` names {sample.groups.max() + 1} groups, which are too few to judge features "
            f"on other groups: give at least {FEWEST_ROWS}"
        )


def checked_sizes(n: ArrayLike) -> Array:
    sizes = real_array(n, "n")
    if sizes.ndim > 1 or not sizes.size or np.any(sizes < 1):
        raise UserError(f"n must be a positive number of samples, or a list of them, got {n!r}")
    return sizes


def warn_if_copies_decide(sample: FeatureSample, fem_of: Any, fem: Array) -> None:
    """Identical rows are copies, or values of a discrete law. Only the caller knows which.

    `fem` takes them for what they seem, and `fem_of(sample)` gives FEM for another reading.
    """
    identical = grouping.identical_rows(sample.features, sample.labels)
    copies, count = grouping.copies_among(identical), len(identical)
    if sample.groups is not None or grouping.are_singletons(identical):
        return
    seem_copies = 2 * (count - copies.max() - 1) > count - identical.max() - 1
    rival = np.arange(count) if seem_copies else identical
    # With so few distinct rows, nobody would take them for a sample of that size.
    if rival.max() < 2 * grouping.MOST_COPIES:
        return
    other = fem_of(sample._replace(groups=rival))
    if np.allclose(other, fem, rtol=0.1, atol=1e-9 * np.mean(sample.labels**2)):
        return
    grouping.require_few_frequent_rows(identical)
    readings = ["copies", "independent draws from a discrete law"]
    taken, rejected = readings if seem_copies else readings[::-1]
    warnings.warn(
        f"{count - identical.max() - 1} of {count} rows repeat another, and are taken for {taken}. "
        f"As {rejected} they would give another FEM. Say which they are with `groups`: one name "
        "for all copies of an example, or `groups=range(N)` if all rows are independent.",
        stacklevel=3,
    )


def feature_error(
    features: ArrayLike,
    target: ArrayLike,
    *,
    eps2: float | None = None,
    n: ArrayLike | None = None,
    classes: bool = False,
    groups: Any = None,
    split: bool = True,
) -> FeatureError:
    """FEM of any features, from their values on N inputs drawn from the input law.

    `features` is N×k. `target` holds the labels of the same inputs, with a column for each output
    if it has several. With `classes` it holds a class for each, as a name or a number, and FEM is
    that of the one-hot labels. `groups` names a group for each row, such as its patient, if the
    rows are not independent.

    Give either the noise level `eps2`, usually σ²/n, or the number of training samples `n`.
    With `eps2` this is the paper's definition: the weights are the eigenvalues of the features'
    uncentred covariance. With `n` the noise level is derived from what the features leave
    unexplained, and the fit has an intercept. A list of n gives an entry for each.

    The estimate gives useless features no credit, for any k, and counts label noise as projection
    error. Where `is_bound` is true, the rows are too few to judge all the features that could
    help, and the number is only an upper bound. The order of the rows does not matter.
    `split=False` is for rows that are the input law itself, such as a grid, with a target without
    noise: it is exact there, has no intercept, and needs N > k.

    >>> x = np.linspace(-1, 1, 2001)
    >>> error = feature_error(np.stack([x, x**2], axis=1), 3 * x, eps2=0.01)
    >>> print(error.selected, error.total.round(6))
    1.0 0.01
    """
    sample = checked_sample(features, target, groups, classes=classes, what="the features")
    if (eps2 is None) == (n is None):
        raise UserError("give either the noise level `eps2` or the number of training samples `n`")
    if eps2 is not None and (np.ndim(eps2) or not 0 < eps2 < np.inf):
        raise UserError(f"eps2 must be one positive number, got {eps2}")
    sizes = checked_sizes(1 if n is None else n)

    def error_of(spectrum: Spectrum) -> FeatureError:
        return spectrum.errors_from_samples(sizes) if eps2 is None else spectrum.error(eps2)

    def estimated(rows: FeatureSample) -> FeatureError:
        return error_of(rows.with_copies_grouped().fits(intercept=eps2 is None).spectrum)

    if not split:
        return error_of(_exact(sample))
    require_independent_rows(sample)
    sample = sample.shuffled()  # so that even the rounding is the same for any order
    error = estimated(sample)
    warn_if_copies_decide(sample, lambda rows: estimated(rows).total, error.total)
    return error


def _exact(sample: FeatureSample) -> Spectrum:
    inputs, width = sample.features.shape
    if inputs <= width:
        raise UserError(f"N={inputs} inputs are too few for k={width} features")
    if sample.groups is not None:
        raise UserError("`groups` has no meaning with `split=False`, whose rows are no sample")
    features = sample.features.astype(float, copy=False)
    if sample.precision > DOUBLE:
        features = without_rounding(features, sample.precision)
    return exact_spectrum(features, sample.labels, tie_tolerance(sample.precision))
