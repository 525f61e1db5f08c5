"""The number of samples that a target risk needs."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.statistics import estimates
from adaptive_features.statistics.crossings import last_drop


class SampleComplexity(NamedTuple):
    """`n` is infinite if the target is not reached, and 0 if it is met at every measured n."""

    n: float
    low: float  # the 95% interval, from resampling whole seeds
    high: float
    status: str  # reached, unreachable, beyond the largest n, or below the smallest n


def samples_needed(n: Array, risk: Array, target: Array | float) -> Array:
    """The last crossing of the target by the mean of `risk`, which has the shape (…, n, runs)."""
    ratio = risk.mean(axis=-1) / np.asarray(target)[..., None]
    return np.maximum(last_drop(n, np.log(np.maximum(ratio, 1e-300)), 0), 0)


def estimate_samples(n: Array, risk: Array, plateau: Array, target: float) -> SampleComplexity:
    value, low, high, _ = estimates.bootstrap(lambda r: samples_needed(n, r, target), risk)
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
    runs = runs.squeeze(
        [
            axis
            for axis in runs.risk.dims
            if axis not in ("n", "seed", "step") and runs.sizes[axis] == 1
        ]
    )
    if set(runs.risk.dims) != {"n", "seed", "step"}:
        raise UserError(
            f"select one loss and parameter point, at several n; risk has {runs.risk.dims}"
        )
    if not target > 0:
        raise UserError(f"the target must be positive, but got {target}")
    if relative and "teacher_variance" not in runs:
        raise UserError("only quadratic networks record the Var f* that `relative` needs")
    runs = runs.sel(n=(runs.status != "absent").any("seed")).transpose("n", "seed", ...)
    if failed := int((runs.status != "ok").sum()):
        raise UserError(f"{failed} runs failed or are absent, so the mean risk is unknown")
    scale = runs.teacher_variance.values if relative else 1
    plateau = runs.plateau.values / scale if "plateau" in runs else np.zeros(1)
    risk = runs.risk.isel(step=-1).values / scale
    return estimate_samples(runs.n.values.astype(float), risk, plateau, target)
