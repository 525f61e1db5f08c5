"""A 95% interval for FEM from one sample. `benchmarks/features.py` measures its coverage.

FEM is the least L_m/(1 − (m + 1)/n), where L_m is what m eigenfunctions leave of the labels.
The estimate of L_m has three errors, and the interval covers each:

- L_m is a mean over rows, which has a standard error. Squared errors are skewed, and all the more
  so under skewed noise, which raises the upper end.
- The sample's eigenfunctions are not the law's, and so leave more. This lowers the lower end.
- A fit takes most from the rows that stand out, whose noise may be the largest. This raises the
  upper end.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from adaptive_features.core.arrays import Array
from adaptive_features.core.fem import FeatureError, Spectrum
from adaptive_features.core.groups import halves, sums_by_group
from adaptive_features.core.sampled_fem import NestedFits
from adaptive_features.questions.feature_error import FeatureSample

_LARGEST_LEAK = 1.5  # times the energy that an eigenfunction has kept


class FemWithInterval(NamedTuple):
    spectrum: Spectrum
    error: FeatureError
    low: Array
    high: Array


def fem_with_interval(sample: FeatureSample, sizes: Array) -> FemWithInterval:
    """The rows must be in random order, and have their groups."""
    assert sample.groups is not None
    of_halves = [sample.rows(half).fits(intercept=True).spectrum for half in halves(sample.groups)]
    fits = sample.fits(intercept=True)
    error = fits.spectrum.errors_from_samples(sizes)
    cuts = np.rint(error.selected / fits.spectrum.outputs).astype(int)
    down, up = np.exp([_half_widths(fits, m, sample.groups) for m in cuts]).T
    left = np.minimum(_extrapolated(fits.spectrum, of_halves), _without_leaks(fits, sample.groups))
    at_best = replace(fits.spectrum, energy=np.append(-np.diff(left), 0), projection=left[-1])
    least = at_best.errors_from_samples(sizes).total
    most = error.total * [_leverage_factor(fits, m) for m in cuts]
    low = np.where(error.is_bound, 0, least / down)
    return FemWithInterval(fits.spectrum, error, low, most * up)


def _left(spectrum: Spectrum) -> Array:
    """L_m, from m = 0 on."""
    return np.maximum(spectrum.projection + np.cumsum(spectrum.energy[::-1])[::-1], 0)


def _extrapolated(spectrum: Spectrum, of_halves: list[Spectrum]) -> Array:
    """Extrapolate each log L_m from N/2 and N rows to infinitely many.

    If its error shrinks at least as 1/√N does, what remains is at most that step over √2 − 1.
    """
    left, each = _left(spectrum), [_left(half) for half in of_halves]
    shared = min(map(len, [left, *each]))
    coarse = np.mean([values[:shared] for values in each], axis=0)
    step = np.divide(left[:shared], coarse, out=np.ones(shared), where=coarse > left[:shared])
    return left * np.pad(step, (0, len(left) - shared), "edge") ** (1 / (np.sqrt(2) - 1))


def _without_leaks(fits: NestedFits, groups: Array) -> Array:
    """Each L_m, less what perturbation theory expects the first m eigenfunctions to have lost.

    From N rows, the j-th leaks λ_i²/(N(λ_j − λ_i)²) of its energy to each later one. This also
    serves the cuts that are too deep for half of the rows to judge.
    """
    weights, energy, left = fits.all_weights, fits.spectrum.energy[:-1], _left(fits.spectrum)
    gaps = weights[: len(energy), None] - weights
    leaks = weights**2 / ((groups.max() + 1) * gaps**2 + weights**2)
    beyond_cut = np.cumsum(leaks[:, ::-1], axis=1)[:, ::-1][:, 1 : len(energy) + 1]
    # Column m − 1 is for the cut after m. The theory holds for small leaks only.
    lost = energy @ np.triu(np.minimum(beyond_cut, _LARGEST_LEAK))
    return np.maximum(left - np.pad(lost, (1, len(energy) - len(lost))), 0)


def _leverage_factor(fits: NestedFits, m: int) -> float:
    """How much larger L_m is if each row's residual is scaled by its own leverage (HC2)."""
    squares, basis = fits.squared_residuals(m), fits.basis[:, :m]
    kept = np.maximum(1 - np.einsum("ij,ij->i", basis, basis) - 1 / len(basis), 1e-6)
    return max(np.mean(squares / kept) * kept.sum() / squares.sum(), 1) if squares.any() else 1


def _half_widths(fits: NestedFits, m: int, groups: Array) -> tuple[float, float]:
    """How far down and up log L_m may lie. L_m is a sum over independent groups."""
    squares = fits.squared_residuals(m)
    if not squares.any():
        return 0, 0
    deviations = sums_by_group(squares - squares.mean(), groups) / squares.sum()
    # The residuals of a fit are not independent: only the spare rows count.
    independent = len(deviations) * fits.spare_rows[m] / len(groups)
    variance = np.sum(deviations**2) * len(deviations) / independent
    score, error = stdtrit(max(independent, 1), 0.975), np.sqrt(variance)
    # A sample that has missed the rare large squares is too low, and has too little spread as well.
    # Hall's cubic ("On the removal of skewness by transformation") allows for that.
    skew = (
        max(np.sum(deviations**3), 1e-12 * error**3) / np.sum(deviations**2) ** 1.5 if error else 1
    )
    skewed = 3 * (1 - np.cbrt(1 - skew * (score + skew / 6))) / skew
    # Classes of exactly equal size leave no spread, though L_0 is then off by one row's share.
    down, up = score * error, max(score * error, np.log1p(skewed * error))
    return down + 2 / independent, up + 2 / independent
