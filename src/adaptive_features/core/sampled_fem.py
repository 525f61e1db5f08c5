"""FEM of features that are known only on N inputs: a discrete law, or a sample from any law."""

from typing import NamedTuple

import numpy as np
import scipy  # its parts load on first use, so planning does not wait for them

from adaptive_features.core.arrays import Array
from adaptive_features.core.fem import TIE_TOLERANCE, Spectrum, merge_ties
from adaptive_features.core.groups import are_singletons, sums_by_group

DOUBLE = float(np.finfo(float).eps)
_WIDEST_TIE = 2.0**-8  # rounding averages out over the rows, and wider ties would chain up
# Eigenvectors of a Gram matrix lose half their digits at this share of its largest eigenvalue.
_WEAK = 1e-8
MOST_LEAK = 0.02  # of FEM


class Eigenfunctions(NamedTuple):
    weights: Array  # descending, and equal where only rounding tells them apart
    values: Array  # on the sample: N×m, with orthonormal columns


def eigenfunctions(features: Array, precision: float, *, centred: bool) -> Eigenfunctions:
    """Decompose the features' covariance, or their second moments if they are not `centred`."""
    matrix = features.astype(float, copy=False)
    # An entry is rounded in proportion to its size before centring.
    sizes = _column_norms(matrix)
    if centred:
        matrix = matrix - matrix[0]  # so that a constant column becomes exactly zero
        matrix -= matrix.mean(axis=0)
    is_wide = matrix.shape[1] > len(matrix)
    gram = matrix @ matrix.T if is_wide else matrix.T @ matrix
    weights, vectors = scipy.linalg.eigh(gram, driver="evd", overwrite_a=True)

    # Below this, an eigenvalue is rounding: of the Gram matrix, or of the features themselves.
    noise = max(len(weights) * DOUBLE * weights[-1], precision**2 * np.sum(sizes**2))
    spreads = _column_norms(matrix)
    if weights[0] <= 100 * noise and np.any((spreads > 0) & (spreads**2 < 100 * noise)):
        weights, values = _of_graded_columns(matrix, np.where(spreads > 0, sizes, 0), precision)
    else:
        real = np.flatnonzero(weights > noise)[::-1]
        weights, vectors = weights[real], vectors[:, real]
        values = vectors if is_wide else _orthonormal(matrix @ (vectors / weights**0.5), weights)
    return Eigenfunctions(merge_ties(weights / len(matrix), tie_tolerance(precision)), values)


def _column_norms(matrix: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->j", matrix, matrix))


def _orthonormal(values: Array, weights: Array) -> Array:
    """Apply Gram-Schmidt to the columns of small eigenvalues.

    The others are orthonormal already.
    """
    first_weak = int(np.sum(weights > _WEAK * weights.max(initial=0)))
    strong, weak = values[:, :first_weak], values[:, first_weak:]
    if weak.size:
        weak[:] = np.linalg.qr(weak - strong @ (strong.T @ weak)).Q
    return values


def _of_graded_columns(matrix: Array, sizes: Array, precision: float) -> tuple[Array, Array]:
    """Decompose features that have a huge column, such as a Unix time.

    Beside it, the others would look like rounding. So rounding is judged on columns of one size.
    With the largest columns first, the last SVD keeps its small values accurate.
    """
    order = np.argsort(-sizes)[: np.count_nonzero(sizes)]
    left, values, right = np.linalg.svd(matrix[:, order] / sizes[order], full_matrices=False)
    is_real = values > max(precision, max(matrix.shape) * DOUBLE) * np.sqrt(len(order))
    factor = sizes[order, None] * right[is_real].T * values[is_real]
    factor = factor[np.argsort(-np.linalg.norm(factor, axis=1))]
    _, values, rotation = scipy.linalg.svd(factor, full_matrices=False, lapack_driver="gesvd")
    return values**2, left[:, is_real] @ rotation.T


def precision_of(matrix: Array, stated: float = 0) -> float:
    """The precision in which the values were computed. They may have been converted since.

    `stated` is the precision of a shorter type that they are known to come from.
    """
    if stated:
        return stated
    if matrix.dtype == np.float16:
        return float(np.finfo(np.float16).eps)
    with np.errstate(over="ignore"):
        single = np.array_equal(matrix, matrix.astype(np.float32))
    return float(np.finfo(np.float32).eps) if single else DOUBLE


def tie_tolerance(precision: float) -> float:
    return float(np.clip(4 * precision, TIE_TOLERANCE, _WIDEST_TIE))


def without_rounding(matrix: Array, precision: float) -> Array:
    """Drop the directions that rounding each entry could have made. Columns may differ in size."""
    sizes = _column_norms(matrix)
    left, values, right = np.linalg.svd(matrix / np.where(sizes > 0, sizes, 1), full_matrices=False)
    return left * np.where(values > precision * np.linalg.norm(values), values, 0) @ right * sizes


def leak_share(spectrum: Spectrum, rows: int, eps2: float) -> float:
    """The share by which FEM on this many random inputs is expected to exceed that of their law.

    Sampling mixes the eigenfunctions i and j by λᵢλⱼ/(N(λᵢ − λⱼ)²), and at most by half. So some
    energy of those that are kept leaks into those that are dropped. The weights must descend.
    """
    count = np.count_nonzero(spectrum.weights)
    weights, energy = spectrum.weights[:count], spectrum.energy[:count]
    left = spectrum.projection + np.cumulative_sum(energy[::-1], include_initial=True)[::-1]
    scaled = weights / weights.max(initial=0)
    products, gaps = np.outer(scaled, scaled), np.subtract.outer(scaled, scaled)
    # Tied eigenfunctions enter together, so mixing them changes nothing.
    mixing = np.divide(products, rows * gaps**2 + 2 * products, out=0 * gaps, where=gaps**2 > 0)
    beyond_cut = np.cumulative_sum(mixing[:, ::-1], axis=1, include_initial=True)[:, ::-1]
    leaked = np.maximum(energy, 0) @ np.triu(beyond_cut, 1)
    is_cut = np.diff(weights, prepend=np.inf, append=0) < 0
    variance = np.where(is_cut, eps2 * spectrum.outputs * np.arange(count + 1), np.inf)
    fem, at_best = (np.min(variance + each) for each in (left, np.maximum(left - leaked, left[-1])))
    return float(1 - at_best / fem) if fem > 0 else 0.0


class GrowingSample:
    """The exact spectrum on more and more inputs, of which only the second moments are kept."""

    def __init__(self, features: Array, target: Array) -> None:
        both = np.column_stack([features, target])
        self.width, self.rows = features.shape[1], len(both)
        # Moments would lose a weak direction to rounding, unless it is first scaled up.
        _, sizes, directions = np.linalg.svd(np.linalg.qr(both, mode="r"))
        sizes = np.maximum(sizes, 1e-9 * sizes[0])
        self.whitening, self.colouring = directions.T / sizes, sizes[:, None] * directions
        self.moments = (white := both @ self.whitening).T @ white

    def add(self, features: Array, target: Array) -> None:
        white = features @ self.whitening[: self.width] + np.outer(target, self.whitening[-1])
        self.moments, self.rows = self.moments + white.T @ white, self.rows + len(white)

    def spectrum(self) -> Spectrum:
        """From k + 1 rows that have the same moments as all."""
        sizes, directions = np.linalg.eigh(self.moments * len(self.moments) / self.rows)
        rows = (directions * np.sqrt(np.maximum(sizes, 0))).T @ self.colouring
        return exact_spectrum(rows[:, :-1], rows[:, -1], rows=self.rows)


def exact_spectrum(
    features: Array, target: Array, ties: float = TIE_TOLERANCE, rows: int = 0
) -> Spectrum:
    """The form (2) by an SVD, where the N inputs are the input law and the target has no noise."""
    scale = np.sqrt(len(target))
    outputs = target.reshape(len(target), -1) / scale
    basis, singular_values, _ = np.linalg.svd(features / scale, full_matrices=False)
    # Directions below numpy's rank tolerance are rounding noise, not features.
    in_span = singular_values > singular_values[0] * max(*features.shape, rows) * DOUBLE
    coefficients = in_span[:, None] * (basis.T @ outputs)
    return Spectrum(
        merge_ties(in_span * singular_values**2, ties),
        np.sum(coefficients**2, axis=1),
        np.sum((outputs - basis @ coefficients) ** 2),
        np.full(len(in_span), float(outputs.shape[1])),
    )


class NestedFits(NamedTuple):
    """Least squares on the first m eigenfunctions, for each m that the sample can judge."""

    spectrum: Spectrum
    all_weights: Array  # also of the eigenfunctions that it cannot judge
    basis: Array  # the judged ones, on the sample
    labels: Array  # less their mean, if there is an intercept
    spare_rows: Array  # N less the degrees of freedom, for each m

    def squared_residuals(self, m: int) -> Array:
        """One for each row."""
        return np.sum(_residuals(self.basis[:, :m], self.labels) ** 2, axis=1)


def nested_fits(
    features: Array,
    labels: Array,
    precision: float,
    *,
    intercept: bool,
    groups: Array | None = None,
) -> NestedFits:
    """An estimate of the spectrum that stays honest with noisy labels, and at any width.

    The eigenfunctions use no labels, so all N rows give them. With RSS_m the residual sum of
    squares on the first m, L_m = RSS_m/(N − m) estimates what those leave of the labels: dividing
    by N would credit each with the noise that it fits. An intercept counts as one more, and
    eigenfunctions count until half of the rows are spent.
    """
    count, labels = len(labels), labels.reshape(len(labels), -1).astype(float)
    if intercept:
        labels = labels - labels.mean(axis=0)
    weights, basis = eigenfunctions(features, precision, centred=intercept)
    spent = np.arange(len(weights) + 1.0) + intercept
    if groups is not None and not are_singletons(groups):
        spent = _spent_within_groups(basis, labels, groups, intercept=intercept)

    # A cut keeps tied eigenfunctions together.
    cuts = np.append(0, 1 + np.flatnonzero(np.diff(weights, append=0)))
    is_judged = spent[cuts] - spent[0] <= count / 2 * (1 + 1e-9)
    is_judged[1:] &= spent[cuts[1:]] < count - 0.5
    most, basis = cuts[is_judged][-1], basis[:, : cuts[is_judged][-1]]

    # Summing from the last residual keeps a tiny one exact.
    gains = np.append(
        np.sum((basis.T @ labels) ** 2, axis=1), np.sum(_residuals(basis, labels) ** 2)
    )
    spare_rows = count - spent[: most + 1]
    left = np.cumsum(gains[::-1])[::-1] / spare_rows
    outputs = float(labels.shape[1])
    spectrum = Spectrum(
        # One entry of weight zero, so that features that all vanish have a spectrum too.
        weights=np.append(weights[:most], 0),
        energy=np.append(-np.diff(left), 0),
        projection=left[-1],
        counts=np.full(most + 1, outputs),
        has_intercept=intercept,
        first_unjudged=outputs * np.min(cuts[~is_judged].astype(float), initial=np.inf),
    )
    return NestedFits(spectrum, weights, basis, labels, spare_rows)


def _residuals(basis: Array, labels: Array) -> Array:
    return labels - basis @ (basis.T @ labels)


def _spent_within_groups(basis: Array, labels: Array, groups: Array, *, intercept: bool) -> Array:
    """The degrees of freedom of each fit, where residuals in a group have the correlation ρ.

    With Z the groups' indicators, a unit vector u fits 1 − ρ + ρ‖Zᵀu‖² times the noise that it
    would fit of independent rows. For exact copies, this is the estimate from the distinct rows.
    """
    sizes = np.bincount(groups).astype(float)
    by_group = sums_by_group(basis, groups)
    if intercept:
        by_group = np.column_stack([sizes / np.sqrt(len(groups)), by_group])
    if_copies = np.cumulative_sum(np.sum(by_group**2, axis=0), include_initial=True)
    # ρ is estimated at the largest fit that would be judged even if ρ were 1.
    columns = max(int(np.sum(if_copies <= len(groups) / 2)) - 1, intercept)
    residuals = _residuals(basis[:, : columns - intercept], labels)
    rho = _correlation_within_groups(residuals, by_group[:, :columns], groups)
    return ((1 - rho) * np.arange(len(if_copies)) + rho * if_copies)[int(intercept) :]


def _correlation_within_groups(residuals: Array, by_group: Array, groups: Array) -> float:
    """Match ‖r‖² and ‖Zᵀr‖² to their expectations under the covariance aI + bZZᵀ (Rao's MINQUE).

    `by_group` is ZᵀU, for the orthonormal U that was fitted. With M = I − UUᵀ and A = ZZᵀ, those
    expectations are a tr M + b tr MA and a tr MA + b tr MAMA.
    """
    sizes, fitted = np.bincount(groups).astype(float), np.sum(by_group**2, axis=1)
    trace_m, trace_ma = len(groups) - by_group.shape[1], len(groups) - fitted.sum()
    trace_mama = sizes @ sizes - 2 * sizes @ fitted + np.sum((by_group.T @ by_group) ** 2)
    observed = np.sum(residuals**2), np.sum(sums_by_group(residuals, groups) ** 2)
    own, shared = np.linalg.lstsq([[trace_m, trace_ma], [trace_ma, trace_mama]], observed)[0]
    return float(np.clip(shared / (own + shared), 0, 1)) if own + shared > 0 else 1.0
