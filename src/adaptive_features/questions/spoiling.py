"""Learn what a user's function does by giving it runs that are made up."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.statistics import estimates

_SIZES = (1e100, 1e3, 30, 3, 1, 0.3, 0.03, 1e-3)


class Interval(NamedTuple):
    low: Array
    high: Array
    possible: tuple[Array, Array]  # the least and the largest value that the number can have


def _numbers(runs: xr.Dataset) -> dict[str, xr.DataArray]:
    return {str(k): v for k, v in runs.items() if v.dtype.kind == "f" and "seed" in v.dims}


def gaps_in(runs: xr.Dataset) -> dict[str, xr.DataArray]:
    """Where some runs have a number, and others do not."""
    gaps = {
        name: each.isnull() & each.notnull().any("seed") for name, each in _numbers(runs).items()
    }
    return {name: gap for name, gap in gaps.items() if gap.any()}


def with_gaps_filled(runs: xr.Dataset, filler: float) -> xr.Dataset:
    return runs.assign({k: runs[k].where(~gap, filler) for k, gap in gaps_in(runs).items()})


def made_up(runs: xr.Dataset, filler: float) -> xr.Dataset:
    """As if the absent runs had been made, and had recorded this."""
    is_made = runs.status != "absent"
    made = {name: each.where(is_made, filler) for name, each in _numbers(runs).items()}
    made |= {str(k): v.where(is_made, filler > 0) for k, v in runs.items() if v.dtype == bool}
    return runs.assign(made | {"status": runs.status.where(is_made, "ok")})


def spoilt(experiments: dict[str, xr.Dataset]) -> Iterator[dict[str, xr.Dataset]]:
    """Runs with wild numbers of either sign, and with any booleans, but alike in all seeds."""
    rng = estimates.fixed_generator()

    def changed(values: xr.DataArray, pattern: str, size: float) -> xr.DataArray:
        shape = [1 if axis == "seed" else length for axis, length in values.sizes.items()]
        signs = rng.choice([-1.0, 1.0], shape if pattern == "each" else [1] * len(shape))
        if pattern in ("up", "down", "rising", "falling"):
            signs = np.full(shape, -1.0 if pattern in ("down", "falling") else 1.0)
        if pattern in ("rising", "falling") and "step" in values.dims:
            np.moveaxis(signs, values.dims.index("step"), 0)[0] *= -1
        if values.dtype.kind in "UO":
            new = np.where(signs > 0, "ok", "failed") if values.name == "status" else values.values
        elif values.dtype == bool or values.attrs.get("is_boolean") or values.name == "accuracy":
            new = (signs > 0).astype(values.dtype)
        else:
            new = signs * size
        return values.copy(data=np.broadcast_to(new, values.shape))

    trials = [(pattern, _SIZES[0]) for pattern in ("each", "rising", "falling", *["whole"] * 6)]
    for pattern, size in [*((p, size) for size in _SIZES for p in ("up", "down")), *trials]:
        yield {
            name: runs.assign(
                {k: changed(v, pattern, size) for k, v in runs.items() if "seed" in v.dims}
            )
            for name, runs in experiments.items()
        }


def interval_of_mean(alone: Array, spoilt: Iterable[Array]) -> Interval:
    """`alone` has each seed's own value along its last axis, and `spoilt` those of made-up runs.

    A number is a share, a percentage or a difference of two, if no run can take it further.
    """
    least, most = alone.min(axis=-1), alone.max(axis=-1)
    for values in spoilt:
        if not np.any((least >= -100) & (most <= 100)):
            break
        least, most = np.fmin(least, values + 0 * least), np.fmax(most, values + 0 * most)
    scale = np.where((most == 100) | (least == -100), 100, 1)
    reaches_an_end = np.isin(least / scale, (-1, 0)) | (most == scale)
    is_share = (-scale <= least) & (least < most) & (most <= scale) & reaches_an_end
    is_signed, shares = least < 0, alone / scale[..., None]
    low, high = estimates.mean(alone)[1:3]
    # Where most runs give 0 or 1, a mean's interval misses the outcome that none has shown yet.
    is_counted = is_share & (np.mean(shares % 1 == 0, axis=-1) > 0.5)
    gains, losses = (estimates.share(np.clip(sign * shares, 0, 1)) for sign in (1, -1))
    low = np.where(is_counted, scale * (gains.low - is_signed * losses.high), low)
    high = np.where(is_counted, scale * (gains.high - is_signed * losses.low), high)
    possible = np.where(is_share, -scale * is_signed, -np.inf), np.where(is_share, scale, np.inf)
    return Interval(np.clip(low, *possible), np.clip(high, *possible), possible)
