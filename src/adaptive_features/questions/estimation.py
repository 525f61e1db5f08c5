"""Any function of the runs, with an interval from resampling whole seeds.

`benchmarks/estimate_coverage.py` measures how often each of its rules covers a known truth.
"""

import warnings
from collections.abc import Callable, Mapping
from contextvars import copy_context
from typing import Any

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError, brief
from adaptive_features.questions import spoiling
from adaptive_features.questions.choices import CHOICES, Choices
from adaptive_features.questions.scaling import SKIPS_INTERVAL, Slope
from adaptive_features.questions.selection import require_runs
from adaptive_features.statistics import estimates

RESAMPLES = 400
_CONFIRMING = 30  # resamples on which a function must equal a plain mean, to be taken for one
Experiments = dict[str, xr.Dataset]


def estimate(
    runs: xr.Dataset | Mapping[str, xr.Dataset], function: Callable[..., Any]
) -> xr.Dataset:
    """`function(runs)` with its 95% interval, as a Dataset of `value`, `low` and `high`.

    `function` returns a number, a NumPy array or a DataArray. It is called again on resamples of
    whole seeds, each time with a copy of its own. The interval allows for the choices of `best`,
    and that of a share is Clopper and Pearson's. Given a dict of experiments, a resample takes the
    same seeds from all, so their differences are paired.

    An estimate that the runs leave open is NaN: one that is infinite, as the mean time of a
    crossing that some runs never make, or one that passes over runs that are NaN or absent.

    >>> from adaptive_features import Diagonal, simulate
    >>> runs = simulate(Diagonal(), loss="sequence", n=250, runs=20, time=[10])
    >>> found = estimate(runs, lambda runs: runs.risk.isel(step=-1).median("seed"))
    >>> bool(found.low < found.value < found.high)
    True
    """
    with np.errstate(all="ignore"):
        statistic = _Statistic(runs, function)
        with warnings.catch_warnings(action="ignore"):  # the first call has given them
            statistic.skip_inner_intervals()
            skips_absent, skips_gaps = statistic.skips_absent_runs(), statistic.skips_gaps()
            low, high = _interval(statistic) if statistic.seeds > 1 else (np.nan, np.nan)
    if skips_absent.any():
        warnings.warn(
            "the function passes over runs that are absent, so the estimate is unknown until they "
            "are made. Or select the cells that are finished",
            stacklevel=2,
        )
    if (skips_gaps & ~skips_absent).any():
        warnings.warn(
            "the function passes over runs whose number is NaN, and the others are a biased "
            "sample. So the estimate is unknown. Say what those runs count as, as in "
            "`.fillna(np.inf)`",
            stacklevel=2,
        )
    result, value = statistic.result, statistic.value
    is_known = np.isfinite(value) & ~skips_absent & ~skips_gaps
    parts = {"value": value, "low": np.minimum(low, value), "high": np.maximum(high, value)}
    return xr.Dataset(  # adding zero takes its sign away
        {
            name: (result.dims, np.where(is_known, part + 0.0, np.nan))
            for name, part in parts.items()
        },
        result.indexes,
    )


class _Statistic:
    """A user's function, to be called on variations of the runs."""

    def __init__(self, runs: Any, function: Callable[..., Any]) -> None:
        self.is_one = isinstance(runs, xr.Dataset) or not (isinstance(runs, Mapping) and runs)
        self.experiments: Experiments = {"": runs} if self.is_one else dict(runs)
        for each in self.experiments.values():
            require_runs(each)
            if "seed" not in each.dims:
                raise UserError("an interval comes from the seeds, so keep the dimension `seed`")
        seeds = {name: each.seed.values.tolist() for name, each in self.experiments.items()}
        if len({tuple(each) for each in seeds.values()}) > 1:
            counts = ", ".join(f"{name} has {len(each)}" for name, each in seeds.items())
            raise UserError(
                f"experiments are paired by seed, so give them the same `runs`: {counts}"
            )
        self.seeds, self.function, self.context = (
            len(next(iter(seeds.values()))),
            function,
            copy_context(),
        )
        self.choices = Choices()
        self.result = _checked(self._call(self.experiments, self.choices))
        self.value = self.result.values

    def _call(self, experiments: Experiments, choices: Choices | None) -> Any:
        copies = {name: each.copy(deep=True) for name, each in experiments.items()}
        self.context.run(CHOICES.set, choices)
        return self.context.run(self.function, copies[""] if self.is_one else copies)

    def of(self, experiments: Experiments, choices: Choices | None = None) -> Array:
        """NaN where it has no value, such as a slope of numbers that are no longer positive."""
        like = self.result
        try:
            found = _checked(self._call(experiments, choices))
            if found.dims != like.dims or not all(
                index.equals(found.indexes.get(axis)) for axis, index in like.indexes.items()
            ):
                found = found.reindex_like(like).transpose(*like.dims)
            return found.values.reshape(like.shape)
        except (ValueError, ArithmeticError, LookupError):
            return np.full(like.shape, np.nan)

    def resample(self, chosen: Array) -> Experiments:
        """The runs at these places, under the original numbers of the seeds."""
        return {
            name: each.drop_vars("seed", errors="ignore")
            .isel(seed=chosen)
            .assign_coords(seed=each.seed.variable[: len(chosen)])
            for name, each in self.experiments.items()
        }

    def given_choices(self, experiments: Experiments) -> Array:
        """With `best` held to what it has chosen on all seeds."""
        return self.of(experiments, self.choices.again())

    def only(self, seed: int) -> Experiments:
        """As if all runs were that one. A function may rely on their number, so it stays."""
        return self.resample(np.full(self.seeds if self.seeds <= RESAMPLES else 2, seed))

    def skip_inner_intervals(self) -> None:
        """Unless the function's result depends on the interval of a slope."""
        self.context.run(SKIPS_INTERVAL.set, True)
        is_same = np.array_equal(self.of(self.experiments), self.value, equal_nan=True)
        self.context.run(SKIPS_INTERVAL.set, is_same)

    def skips_absent_runs(self) -> Array:
        """Where the result would change once they are made."""
        found = np.zeros(self.value.shape, dtype=bool)
        if any((each.status == "absent").any() for each in self.experiments.values()):
            for extreme in (-1e30, 1e30):
                made = {k: spoiling.made_up(v, extreme) for k, v in self.experiments.items()}
                found |= self.of(made) != self.value
        return found & np.isfinite(self.value)

    def skips_gaps(self) -> Array:
        """Where the function skips NaN, as xarray's means do.

        Its result is then the same as neither that with −∞ nor that with +∞ in the gaps.
        """
        if not any(map(spoiling.gaps_in, self.experiments.values())):
            return np.zeros(self.value.shape, dtype=bool)
        least, most = (
            self.of({k: spoiling.with_gaps_filled(v, extreme) for k, v in self.experiments.items()})
            for extreme in (-np.inf, np.inf)
        )
        value = self.value
        return (least != value) & (most != value) & (least != most) & np.isfinite(value)


def _interval(statistic: _Statistic) -> tuple[Array, Array]:
    seeds, value = statistic.seeds, statistic.value
    resamples = estimates.fixed_generator().integers(seeds, size=(RESAMPLES, seeds))
    is_mean, of_mean = _interval_of_mean(statistic, resamples[:_CONFIRMING])
    if is_mean.all() and not statistic.choices.made:
        return of_mean.low, of_mean.high
    replicates, out_of_bag = [], []
    for chosen in resamples:
        replicates.append(statistic.of(statistic.resample(chosen), choices := Choices()))
        # The seeds that a resample leaves out had no say in its choice, and so do not flatter it.
        if choices.made and len(left_out := np.setdiff1d(np.arange(seeds), chosen)):
            others = statistic.resample(np.resize(left_out, seeds))
            out_of_bag.append(statistic.of(others, choices.again()))
    # A resample without a value may lie on either side.
    low = estimates.from_replicates(value, _filled(replicates, -np.inf), seeds).low
    high = estimates.from_replicates(value, _filled(replicates, np.inf), seeds).high
    if out_of_bag:
        lower = np.quantile(_filled(out_of_bag, -np.inf), 0.05, axis=0, method="lower")
        higher = np.quantile(_filled(out_of_bag, np.inf), 0.95, axis=0, method="higher")
        low, high = np.fmin(low, lower), np.fmax(high, higher)
        low, high = np.fmin(low, of_mean.low), np.fmax(high, of_mean.high)
    else:
        low, high = np.where(is_mean, of_mean.low, low), np.where(is_mean, of_mean.high, high)
    return np.clip(low, *of_mean.possible), np.clip(high, *of_mean.possible)


def _interval_of_mean(statistic: _Statistic, resamples: Array) -> tuple[Array, spoiling.Interval]:
    """Where the function is a plain mean over the seeds, a better interval is known."""
    alone = np.stack(
        [statistic.given_choices(statistic.only(i)) for i in range(statistic.seeds)], -1
    )
    is_mean = np.isfinite(alone).all(axis=-1)
    size = np.abs(alone).max(axis=-1)
    for chosen in (np.arange(statistic.seeds), *resamples) if is_mean.any() else ():
        found = statistic.given_choices(statistic.resample(chosen))
        is_mean &= np.abs(found - alone[..., chosen].mean(axis=-1)) <= 1e-6 * size
    alone = np.where(is_mean[..., None], alone, np.nan)
    spoilt = map(statistic.given_choices, spoiling.spoilt(statistic.only(0)))
    return is_mean, spoiling.interval_of_mean(alone, spoilt)


def _checked(returned: Any) -> xr.DataArray:
    given = returned.slope if isinstance(returned, Slope) else returned
    if not isinstance(given, xr.DataArray | xr.Dataset | Mapping):
        array = np.asarray(given)
        given = xr.DataArray(array, dims=["entry"] if array.ndim == 1 else None)
    if not isinstance(given, xr.DataArray) or given.dtype.kind not in "fiub":
        raise UserError(
            f"the function must return a real number or an array, but returned {brief(returned)}"
        )
    if "seed" in given.dims:
        raise UserError("the function must reduce the dimension `seed`, as `.mean('seed')` does")
    return given.astype(float)


def _filled(values: list[Array], filler: float) -> Array:
    return np.where(np.isnan(values), filler, values)
