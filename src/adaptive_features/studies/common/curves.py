"""Curves that several figures draw."""

from collections.abc import Callable, Iterator

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import join, with_slope
from adaptive_features.core.study import RESOLVED_TIMES
from adaptive_features.statistics import estimates
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.statistics.verdicts import Judgement, at_most
from adaptive_features.store.experiments import Experiment, Runs, Series
from adaptive_features.studies.common.findings import Panel, stacked


def resolves_time(series: Series) -> bool:
    return len(series.runs[0].time) > RESOLVED_TIMES


def empirical_first(experiments: list[Experiment]) -> Iterator[Series]:
    """Point by point, so that the empirical loss stands to the left, as in the paper."""
    for experiment in experiments:
        points = [series.label() for series in experiment.series()]
        yield from sorted(
            experiment.series(), key=lambda s: (points.index(s.label()), s.loss != "empirical")
        )


def add_mean(panel: Panel, runs: Runs, name: str, series: str, line: str = "") -> None:
    panel.add(runs.time, estimates.mean(runs.curves(name)), series, line, origin=runs)


def add_rate(
    panel: Panel,
    series: Series,
    values: Array,
    label: str,
    *,
    robust: bool = False,
    line: str = "",
) -> Estimate:
    """Draw the mean, or with `robust` the median, of `values` against n. Return its slope."""
    slope = estimates.exponent(series.n, values, np.median if robust else np.mean)
    estimator: Callable[[Array], Estimate] = estimates.median if robust else estimates.mean
    panel.against_n(series, values, estimator, with_slope(label, slope), line)
    return slope


def add_bound(panel: Panel, x: Array, bound: Array, first: Array, series: str, line: str) -> None:
    """A rate has no constant, so it is drawn through the median of the `first` point's runs."""
    anchor = np.median(np.atleast_1d(first))
    panel.add(x, bound * anchor / bound[0], series, line)


def slope_of(x: Array, bound: Array) -> float:
    """The exponent that a bound, logarithms and all, shows over this grid."""
    return float(estimates.fit_line(np.log(x), np.log(bound))[0]) if len(x) > 1 else np.nan


def rate_at_most(
    x: Array, bound: Array, tolerance: float, summary: Callable[..., Array] = np.mean
) -> Callable[[Array], Judgement]:
    """The rule for values ≲ bound, on values of the shape (x, runs)."""
    return lambda v: at_most(estimates.exponent(x, v, summary), slope_of(x, bound), tolerance)


def slowest(x: Array, *terms: Array) -> Array:
    """Each term of a bound has its own unknown constant, so the one with the top slope decides."""
    return max(terms, key=lambda term: slope_of(x, term))


def add_oracle_risk(
    panel: Panel, series: Series, label: str, *, name: str = "risk", mark: str = "points"
) -> tuple[str, Estimate, Estimate]:
    """The least mean over the recorded times. Returns its label, its values and their slope."""
    risks = np.array([runs[name].T for runs in series.runs])

    def least_mean(values: Array, axis: int = -1) -> Array:
        return values.mean(axis=axis).min(axis=-1)

    slope = estimates.exponent(series.n, risks, least_mean)
    curve = stacked(estimates.bootstrap(least_mean, each) for each in risks)
    # The best time may lie beyond the last recorded one, and then this is only an upper bound.
    unbracketed = np.any(risks.mean(axis=-1).argmin(axis=-1) == risks.shape[1] - 1)
    label = join(with_slope(label, slope), "still falling" * bool(unbracketed))
    panel.add(series.n, curve, label, mark=mark, origin=series.runs)
    return label, curve, slope
