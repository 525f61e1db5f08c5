"""Estimates with 95% intervals. Runs lie along the last axis, and none is ever left out.

A failed run is infinite or NaN. A median survives the first, and any other estimate is unknown.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy  # its parts load on first use, so planning does not wait for them

from adaptive_features.core.arrays import Array

RESAMPLES = 1000
MIN_RUNS = 10
MIN_POINTS = 4  # of a fitted exponent
MIN_RANGE = 2.5  # the largest of those points over the smallest


class Estimate(NamedTuple):
    value: Any
    low: Any
    high: Any
    decisive: bool = True  # whether there were enough runs and grid points for a verdict
    # Those that the estimate rests on, if the caller keeps track of them.
    runs: tuple[Any, ...] = ()
    is_bound: Any = False  # whether what some run recorded is only an upper bound

    def only_if(self, decisive: Any) -> "Estimate":
        return self._replace(decisive=bool(self.decisive and decisive))

    def positive(self) -> "Estimate":
        """The estimate with its interval cut at 0, for a quantity that cannot be negative."""
        return self._replace(low=np.maximum(self.low, 0))

    def on_grid(self, grid: Array) -> "Estimate":
        """The estimate of a crossing.

        A value of 0 or infinity only says that it lies off that end of the grid.
        """
        return self._replace(
            low=np.clip(self.low, 0, grid[-1]), high=np.maximum(self.high, grid[0])
        )

    def over(self, divisor: float) -> "Estimate":
        return self._replace(
            value=self.value / divisor, low=self.low / divisor, high=self.high / divisor
        )


def stacked(estimates: Iterable[Estimate]) -> Estimate:
    """Along a new first axis."""
    value, low, high, decisive, *_ = zip(*estimates, strict=True)
    return Estimate(np.array(value), np.array(low), np.array(high), all(decisive))


def fixed_generator() -> np.random.Generator:
    """Resampling is seeded, so that tables are the same on every run."""
    return np.random.default_rng(0)


def from_replicates(value: Any, replicates: Array, runs: int) -> Estimate:
    """The percentile interval, widened. Replicates lie along the first axis and may be infinite.

    Plain percentiles cover only 82 to 90% at 10 runs. Each side is stretched as Student's t
    stretches the normal law, on the logarithmic scale if the quantity is always positive. The
    side away from the bootstrap's bias also gets twice that bias.
    """
    positive = np.all(replicates > 0, axis=0) & (value > 0)
    with np.errstate(all="ignore"):
        plain, logarithmic = (
            _widened(value, replicates, runs),
            np.exp(_widened(np.log(value), np.log(replicates), runs)),
        )
    if runs < MIN_RUNS:  # so few runs may all be positive by chance
        logarithmic = np.array([np.fmin(logarithmic, plain)[0], np.fmax(logarithmic, plain)[1]])
    low, high = np.where(positive, logarithmic, plain)
    return Estimate(value, low, high, runs >= MIN_RUNS)


def _stretch(runs: int) -> float:
    freedom = max(runs - 1, 1)
    return (
        scipy.special.stdtrit(freedom, 0.975)
        / scipy.special.ndtri(0.975)
        * np.sqrt(1 + 1 / freedom)
    )


def _widened(value: Any, replicates: Array, runs: int) -> tuple[Array, Array]:
    low = np.quantile(replicates, 0.025, axis=0, method="lower")
    high = np.quantile(replicates, 0.975, axis=0, method="higher")
    stretch = _stretch(runs)
    middle = np.quantile(replicates, 0.5, axis=0, method="nearest")
    gaps = (middle - value, middle - low, high - middle)
    bias, down, up = (np.nan_to_num(gap, posinf=0, neginf=0) for gap in gaps)
    low = low - (stretch - 1) * down - 2 * np.maximum(bias, 0)
    high = high + (stretch - 1) * up - 2 * np.minimum(bias, 0)
    return low, high


def bootstrap(
    statistic: Callable[..., Any], *samples: Array, paired: bool = True, crossing: bool = False
) -> Estimate:
    """Resample whole runs. `statistic` must work under an extra leading axis.

    One that interpolates a `crossing` takes the keyword `rng`, with which a replicate places it
    anywhere between its two grid points: the curve's shape there is unknown.
    """
    with np.errstate(all="ignore"):
        replicates = _replicates(statistic, samples, paired=paired, crossing=crossing)
        return from_replicates(statistic(*samples), replicates, min(s.shape[-1] for s in samples))


def worst_factor(log_ratios: Callable[..., Array], *samples: Array) -> Estimate:
    """The largest factor, up or down, among the ratios along the statistic's last axis.

    Noise raises a maximum. So the lower end comes from bounds that hold for all ratios together.
    """
    runs = samples[0].shape[-1]
    with np.errstate(all="ignore"):
        value, replicates = log_ratios(*samples), _replicates(log_ratios, samples)
        _, low, high, decisive, *_ = from_replicates(value, replicates, runs)
        # A ratio that only rounding moves must not set the score, or the processor would.
        spread = np.maximum(replicates.std(axis=0), 1e-8)
        score = np.quantile(np.abs((replicates - value) / spread).max(axis=-1), 0.95)
        least = np.maximum(np.abs(value) - _stretch(runs) * score * spread, 0)
        ends = (np.abs(value), least, np.maximum(high, -low))
        return Estimate(*(np.exp(each.max()) for each in ends))._replace(decisive=decisive)


def _replicates(
    statistic: Callable[..., Any],
    samples: tuple[Array, ...],
    *,
    paired: bool = True,
    crossing: bool = False,
) -> Array:
    rng, runs = fixed_generator(), samples[0].shape[-1]
    batches = min(RESAMPLES, 1 + sum(sample.size for sample in samples) * RESAMPLES // 5_000_000)
    replicates, options = [], {"rng": rng} if crossing else {}
    for batch in np.array_split(np.arange(RESAMPLES), batches):
        chosen, resampled = rng.integers(runs, size=(len(batch), runs)), []
        for sample in samples:
            if not paired:
                chosen = rng.integers(sample.shape[-1], size=(len(batch), sample.shape[-1]))
            resampled.append(np.moveaxis(sample[..., chosen], -2, 0))
        replicates.append(statistic(*resampled, **options))
    return np.concatenate(replicates)


def resampling_counts(runs: int, resamples: int, rng: np.random.Generator) -> Array:
    """How often each run is drawn, with a row for each bootstrap resample. A byte holds that."""
    chances = np.full(runs, 1 / runs)
    return np.array([rng.multinomial(runs, chances).astype(np.uint8) for _ in range(resamples)])


def in_batches(rows: Array, most_entries: int = 2**18) -> Iterator[Array]:
    """As floats, a few rows at a time, so that memory does not grow with resamples times runs."""
    size = max(1, most_entries // rows.shape[1])
    return (rows[first : first + size].astype(float) for first in range(0, len(rows), size))


@lru_cache(maxsize=2)
def _fixed_counts(runs: int) -> Array:
    """The counts of the seeded resamples.

    They are cached, since drawing them takes longer than using them.
    """
    return resampling_counts(runs, RESAMPLES, fixed_generator())


def _extreme_scores(standardised: Array) -> Array:
    """For each row of runs, the 2.5% and 97.5% quantiles of a resample's mean over its spread."""
    runs, powers = standardised.shape[1], np.stack([standardised, standardised**2])
    sums = [powers @ weights.T for weights in in_batches(_fixed_counts(runs))]
    shifts, squares = np.concatenate(sums, axis=-1) / runs
    # The floor keeps a resample of equal values from making the interval infinite.
    scores = shifts / np.sqrt(np.maximum(squares - shifts**2, 0.05))
    return np.quantile(scores, [0.025, 0.975], axis=-1)


def mean(values: Array) -> Estimate:
    """The mean, with Student's interval.

    Where the runs are skewed, it extends to the bootstrap-t interval.
    """
    runs = values.shape[-1]
    if runs < 2:
        unknown = np.full(values.shape[:-1], np.nan)
        return Estimate(values[..., 0] if runs else unknown, unknown, unknown, False)
    centre = values.mean(axis=-1)
    with np.errstate(invalid="ignore"):
        spread = values.std(axis=-1)
        scaled = (values - centre[..., None]) / np.where(spread > 0, spread, 1)[..., None]
        scores = [
            _extreme_scores(each) for each in in_batches(scaled.reshape(-1, runs), 128 * runs)
        ]
        lowest, highest = np.hstack([np.zeros((2, 0)), *scores]).reshape(2, *spread.shape)
        student = scipy.special.stdtrit(runs - 1, 0.975) / np.sqrt(runs - 1)
        down, up = np.maximum(highest, student), np.maximum(-lowest, student)
        centre = np.where(np.isfinite(centre), centre, np.nan)[()]
        high = centre + up * spread
        if runs < MIN_RUNS:  # so few positive runs may have missed a long tail
            is_positive = np.all(values > 0, axis=-1)
            on_logarithms = centre * np.exp(
                student * spread / np.where(is_positive, centre, np.inf)
            )
            high = np.maximum(high, on_logarithms)
    return Estimate(centre, centre - down * spread, high, runs >= MIN_RUNS)


def with_deviation(value: Array, deviation: Array | float) -> Estimate:
    """The mean, with a band of one standard deviation as the paper draws it.

    It decides no claim.
    """
    return Estimate(value, value - deviation, value + deviation, False)


def median(values: Array) -> Estimate:
    """The median, with the distribution-free interval between two order statistics."""
    runs = values.shape[-1]
    if runs == 0:
        return mean(values)
    outside = int(np.sum(scipy.special.bdtr(np.arange(1, runs), runs, 0.5) <= 0.025))
    ordered, middle = np.sort(values, axis=-1), np.median(values, axis=-1)
    is_open = np.isnan(middle) | (runs < 5)  # the range of four runs covers in 87.5% of trials
    low, high = (np.where(is_open, np.nan, ordered[..., i]) for i in (outside, ~outside))
    return Estimate(middle, low, high, runs >= MIN_RUNS)


def share(successes: Array) -> Estimate:
    """The share of true values, with the Clopper–Pearson interval."""
    runs, count = successes.shape[-1], successes.sum(axis=-1)
    low = np.where(count > 0, scipy.special.betaincinv(count, runs - count + 1, 0.025), 0)
    high = np.where(count < runs, scipy.special.betaincinv(count + 1, runs - count, 0.975), 1)
    low, high = (np.where(np.isnan(count), np.nan, end)[()] for end in (low, high))
    return Estimate(count / runs, low, high, runs >= MIN_RUNS)


def fit_line(x: Array, y: Array) -> tuple[Any, Any]:
    """Least-squares slope and intercept, along the last axis."""
    centred = x - x.mean(axis=-1, keepdims=True)
    slope = np.vecdot(y, centred) / np.vecdot(centred, centred)
    return slope, y.mean(axis=-1) - slope * x.mean(axis=-1)


def log_slope(x: Any, y: Any) -> Any:
    """The slope of log y against log x, along the last axis. Every exponent is this."""
    return fit_line(np.log(np.asarray(x)), np.log(np.asarray(y)))[0]


def exponent(x: Array, values: Array, summary: Callable[..., Array] = np.mean) -> Estimate:
    """The `log_slope` of summary(values), for `values` of the shape (x, …, runs)."""
    slope = bootstrap(lambda v: log_slope(x, summary(v, axis=-1)), values)
    return widen_for_fit(slope, x, summary(values, axis=-1))


def widen_for_fit(slope: Estimate, x: Array, y: Array) -> Estimate:
    """Let a log–log slope's interval also cover the points' scatter about the line, by Student's t.

    So a deterministic curve gets an honest interval too.
    """
    if len(x) < 3 or not np.isfinite(slope.value):
        return slope._replace(decisive=False)
    residuals = np.log(y) - slope.value * np.log(x)
    variance = residuals.var() / (len(x) - 2) / np.log(x).var()
    margin = scipy.special.stdtrit(len(x) - 2, 0.975) * np.sqrt(variance)
    return Estimate(
        slope.value,
        np.minimum(slope.low, slope.value - margin),
        np.maximum(slope.high, slope.value + margin),
        slope.decisive and len(x) >= MIN_POINTS and x.max() >= MIN_RANGE * x.min(),
    )
