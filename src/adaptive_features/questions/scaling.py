"""The exponent with which a recorded number scales, and the samples that a target risk needs."""

from contextvars import ContextVar
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError, unknown
from adaptive_features.questions.selection import (
    final,
    final_values,
    place_of,
    require_finite,
    variable,
)
from adaptive_features.statistics import estimates
from adaptive_features.statistics.crossings import Generator, last_drop

# `estimate` resamples a slope itself, and would spend most of its time on the slope's own interval.
SKIPS_INTERVAL = ContextVar("skips_interval", default=False)


class Slope(NamedTuple):
    """Numbers, or arrays over the runs' other dimensions."""

    slope: Any
    low: Any
    high: Any


def slope(
    runs: xr.Dataset,
    name: str,
    *,
    against: str = "n",
    between: tuple[float, float] | None = None,
    statistic: Literal["mean", "median"] = "mean",
) -> Slope:
    """The log–log slope of the mean of `name` against a dimension, the time or a recorded number.

    Against a swept dimension it takes the final values. Against the time, or a number that changes
    with it, it follows training until the first run stops. `between` keeps the points at which
    `against` lies in that range. A "median" survives runs that are infinite, and the slope is NaN
    where they are most.

    The 95% interval comes from resampling whole seeds. With three or more points it also covers
    their scatter about the line. Any other dimension, such as `loss`, gets a slope for each value.

    >>> from adaptive_features import Sparse, simulate
    >>> runs = simulate(Sparse(), loss="sequence", n=[400, 800, 1600], runs=10)
    >>> round(slope(runs, "fem", against="n").slope, 6)
    -1.0
    """
    if statistic not in ("mean", "median"):
        raise UserError(unknown("statistic", statistic, ["mean", "median"]))
    if between is not None and (np.shape(between) != (2,) or not between[0] < between[1]):
        raise UserError(f"`between` must be a lower and a higher number, but got {between!r}")
    y, along = variable(runs, name), _dimension_along(runs, against)
    x = runs[against]
    if along not in y.dims:
        raise UserError(f"{name} does not change along {against}")
    if along != "step":
        x, y = final(x), final(y)
    if along in runs.indexes and not runs.get_index(along).is_unique:
        raise UserError(f"a value of {along} occurs twice")
    others = [axis for axis in y.dims if axis not in (along, "seed")]
    shape = {axis: y.sizes[axis] for axis in (*others, along, "seed") if axis in y.dims}
    if "seed" not in shape or shape["seed"] < 2:
        raise UserError("an interval needs at least two runs")
    xs, ys, statuses = (each.variable.set_dims(shape).values for each in (x, y, runs.status))

    is_repeated = np.zeros(ys.shape, dtype=bool)
    if along == "step" and "stop_time" in runs and "time" in runs.coords:
        after_stop = (runs.time.variable > runs.stop_time.variable) & (runs.status.variable == "ok")
        is_repeated = after_stop.set_dims(shape).values
    found = np.empty((*ys.shape[:-2], 3))
    for at in np.ndindex(found.shape[:-1]):
        where = place_of(runs, dict(zip(others, at, strict=True)))
        points = _Points(
            xs[at].astype(float), ys[at].astype(float), statuses[at], is_repeated[at], where
        )
        found[at] = _one_slope(points, name, against, between, statistic)
    if not others:
        return Slope(*found.tolist())
    coordinates = {axis: runs[axis] for axis in others}
    return Slope(*(xr.DataArray(found[..., i], coordinates, others) for i in range(3)))


def _dimension_along(runs: xr.Dataset, against: str) -> str:
    """The dimension along which `against` changes. If training is one of several, it is that."""
    numbers = [str(k) for k, v in runs.variables.items() if v.dtype.kind in "fiu" and v.ndim]
    if against not in runs.variables or against == "seed":
        raise UserError(
            unknown("dimension or number", against, set(numbers) - {"seed"} or ["none"])
        )
    if against not in numbers:
        given = runs[against].values
        raise UserError(f"a slope needs two or more positive values of {against}, but got {given}")
    if against in runs.dims:
        return against
    values = runs.variables[against]
    changing = [
        str(axis)
        for axis in values.dims
        if axis != "seed" and (values.max([axis]) > values.min([axis])).any()
    ]
    if "step" in changing or len(changing) == 1:
        return "step" if "step" in changing else changing[0]
    raise UserError(
        f"{against} must change along training or along one dimension, but does along "
        f"{changing or 'none'}. Select one value of the others"
    )


class _Points(NamedTuple):
    """The points of a fit. Each array has a row for each point, and a column for each seed."""

    x: Array
    y: Array
    status: Array
    is_repeated: Array  # from an earlier time, at which the run has stopped
    where: str


def _one_slope(
    points: _Points, name: str, against: str, between: tuple[float, float] | None, statistic: str
) -> tuple[float, float, float]:
    summary, (least, most) = getattr(np, statistic), between or (-np.inf, np.inf)
    places = summary(points.x, axis=-1)
    # What no run has recorded is no point, and neither is the start of training.
    is_unrecorded = (np.isnan(points.x + points.y) & (points.status == "ok")).all(axis=-1)
    is_kept = ~(is_unrecorded | (points.status == "absent").all(axis=-1))
    is_kept &= ~((places < least * (1 - 1e-9)) | (places > most * (1 + 1e-9)) | (places == 0))
    is_measured = is_kept & ~points.is_repeated.any(axis=-1)
    if is_measured.sum() < min(2, is_kept.sum()):
        raise UserError(f"a run stops before two values of {against} are measured{points.where}")
    is_kept = is_measured
    x, y, places = points.x[is_kept], points.y[is_kept], places[is_kept]

    has_failed = (points.status[is_kept] != "ok") & ~np.isfinite(x + y)
    if has_failed.any() and (statistic == "mean" or np.isnan(x + y).any()):
        at = f"{against}={places[has_failed.any(axis=-1)].tolist()[:5]}".replace(".0,", ",")
        raise UserError(
            f"{has_failed.any(axis=0).sum()} runs failed or are absent at {at.replace('.0]', ']')}"
            f"{points.where}, so the {statistic} {name} is unknown"
        )
    require_finite(against, x)
    require_finite(name, y if statistic == "mean" else np.where(np.isinf(y), 1, y))
    if len(set(places)) < 2 or not np.all(places > 0):
        raise UserError(f"a slope needs two or more positive values of {against}, but got {places}")
    if not np.all((heights := summary(y, axis=-1)) > 0):
        raise UserError(f"the {statistic} {name} is not positive at every {against}: it has no log")
    if np.isinf(heights).any():
        return np.nan, np.nan, np.nan

    def fitted(x: Array, y: Array) -> Array:
        return estimates.log_slope(summary(x, axis=-1), summary(y, axis=-1))

    if SKIPS_INTERVAL.get():
        return float(fitted(x, y)), np.nan, np.nan
    found = estimates.widen_for_fit(estimates.bootstrap(fitted, x, y), places, heights)
    # A resample that is not positive, or is infinite, leaves the slope unbounded.
    low, high = (-np.inf, np.inf) if np.isnan(found.low + found.high) else (found.low, found.high)
    return float(found.value), float(low), float(high)


class SampleComplexity(NamedTuple):
    """`n` is infinite if the target is not reached, and 0 if it is met at every measured n."""

    n: float
    low: float  # the 95% interval, from resampling whole seeds
    high: float
    status: str  # reached, unreachable, beyond the largest n, or below the smallest n


def samples_needed(n: Array, risk: Array, target: Array | float, rng: Generator = None) -> Array:
    """The last crossing of the target by the mean of `risk`, which has the shape (…, n, runs)."""
    ratio = risk.mean(axis=-1) / np.asarray(target)[..., None]
    return np.maximum(last_drop(n, np.log(np.maximum(ratio, 1e-300)), 0, rng), 0)


def estimate_samples(n: Array, risk: Array, plateau: Array, target: float) -> SampleComplexity:
    needed = partial(samples_needed, n, target=target)
    value, low, high = estimates.bootstrap(needed, risk, crossing=True).on_grid(n)[:3]
    status = {np.inf: "beyond the largest n", 0: "below the smallest n"}.get(
        float(value), "reached"
    )
    status = "unreachable" if target <= plateau.mean() else status
    return SampleComplexity(float(value), float(low), float(high), status)


def sample_complexity(
    runs: xr.Dataset, target: float, *, relative: bool = False
) -> SampleComplexity:
    """The n from which the mean final risk stays at or below `target`, with its 95% interval.

    `runs` comes from `simulate` or `load`, and has the dimensions `n`, `seed` and `step`. With
    `relative`, a quadratic network's risk is taken over Var f*. A target at or below the rank's
    plateau is "unreachable": no n would do. Between measured n, log risk is interpolated.
    """
    dims = variable(runs, "risk").dims
    runs = runs.squeeze([a for a in dims if a not in ("n", "seed", "step") and runs.sizes[a] == 1])
    if np.ndim(target) or not 0 < target < np.inf:
        raise UserError(f"the target must be positive and finite, but got {target}")
    if relative and "teacher_variance" not in runs:
        raise UserError("only quadratic networks record the Var f* that `relative` needs")
    risk = final_values(runs, "risk", "n")
    scale = final_values(runs, "teacher_variance", "n").values if relative else 1
    plateau = (
        final_values(runs, "plateau", "n").values / scale if "plateau" in runs else np.zeros(1)
    )
    return estimate_samples(risk.n.values.astype(float), risk.values / scale, plateau, target)
