"""Measured rates, and the bounds that they are held against."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.statistics import estimates
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.statistics.verdicts import Judgement, at_most
from adaptive_features.studies.common.estimators import bootstrap, exponent, mean, median
from adaptive_features.studies.common.findings import Panel
from adaptive_features.studies.common.labels import Label, join, with_slope
from adaptive_features.studies.common.runs import finished


def sizes(runs: xr.Dataset | xr.DataArray) -> Array:
    return runs.n.values.astype(float)


def add_rate(panel: Panel, values: xr.DataArray, label: str, *, robust: bool = False) -> Label:
    """Draw the mean, or with `robust` the median, against n. Returns the label with its slope."""
    label = with_slope(label, exponent(values, "n", np.median if robust else np.mean))
    panel.add(values.n, median(values) if robust else mean(values), label, mark="points")
    return label


def add_bound(panel: Panel, x: Any, bound: Array, measured: Any, label: str, line: str) -> None:
    """A bound has no constant, so it starts at the first `measured` point."""
    ratios = np.asarray(measured, dtype=float) / bound
    panel.add(x, bound * next(iter(ratios[np.isfinite(ratios)]), np.nan), label, line)


def slope_of(x: Array, bound: Array) -> float:
    """The exponent that a bound, logarithms and all, shows over this grid."""
    return float(estimates.log_slope(x, bound)) if len(x) > 1 else np.nan


def rate_at_most(
    values: xr.DataArray,
    against: str,
    bound: Array,
    tolerance: float,
    summary: Callable[..., Array] = np.mean,
) -> Judgement:
    """The rule for values ≲ bound."""
    limit = slope_of(values[against].values.astype(float), bound)
    return at_most(exponent(values, against, summary), limit, tolerance)


def slowest(x: Array, *terms: Array) -> Array:
    """Each term of a bound has its own unknown constant, so the one with the top slope decides."""
    return max(terms, key=lambda term: slope_of(x, term))


def growth_of_crossing(
    d: Array,
    crossing: Callable[[Array, Array], Array],
    curves: list[xr.DataArray],
    transform: Callable[[Array], Array] = np.asarray,
) -> tuple[list[Estimate], Estimate]:
    """The n at which each d's curve passes a level, and the exponent of d in transform(n).

    `crossing` gets the grid of n, and the curve's values with the shape (…, n, runs).
    """
    grids = [sizes(curve) for curve in curves]
    points = [bootstrap(partial(crossing, n), c) for n, c in zip(grids, curves, strict=True)]

    def slope(*resampled: Array) -> Array:
        found = [crossing(n, values) for n, values in zip(grids, resampled, strict=True)]
        return estimates.log_slope(d, transform(np.stack(found, axis=-1)))

    values = np.array([point.value for point in points])
    found = estimates.widen_for_fit(bootstrap(slope, *curves), d, transform(values))
    on_grids = all(n[0] <= value <= n[-1] for n, value in zip(grids, values, strict=True))
    return points, found.only_if(on_grids and all(finished(curve).all() for curve in curves))


def add_best_in_time(
    panel: Panel, values: xr.DataArray, label: str, mark: str = "points"
) -> tuple[Label, list[Estimate]]:
    """The least mean over the recorded times, against n. Returns its label and its points."""

    def least_mean(paths: Array, axis: int = -1) -> Array:
        return paths.mean(axis=axis).min(axis=-1)

    label = with_slope(label, exponent(values, "n", least_mean))
    # The best time may lie beyond the last recorded one, and then this is only an upper bound.
    best_steps = values.transpose("n", "step", "seed").values.mean(axis=-1).argmin(axis=-1)
    if values.sizes["step"] - 1 in best_steps:
        label = join(label, "still falling")
    points = [bootstrap(least_mean, at_n) for at_n in values.transpose("n", ...)]
    for n, point in zip(values.n.values, points, strict=True):
        panel.add(n, point, label, mark=mark)
    return label, points
