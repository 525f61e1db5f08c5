"""The exponent with which a recorded number scales."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.questions.selection import final_values, variable
from adaptive_features.statistics import estimates


class Slope(NamedTuple):
    """Numbers, or arrays over the runs' other dimensions."""

    slope: Any
    low: Any
    high: Any


def slope(runs: xr.Dataset, name: str, *, against: str = "n") -> Slope:
    """The log–log slope of the mean final value of `name` against a dimension.

    The 95% interval comes from resampling whole seeds. With three or more points it also covers
    their scatter about the line. Any other dimension, such as `loss`, gets a slope for each value.

    >>> from adaptive_features import Sparse, simulate
    >>> runs = simulate(Sparse(), loss="sequence", n=[400, 800, 1600], runs=10)
    >>> round(slope(runs, "fem", against="n").slope, 6)
    -1.0
    """
    dims = variable(runs, name).dims
    swept = [str(axis) for axis in dims if axis in runs.status.dims and axis != "seed"]
    if against not in swept:
        raise UserError(unknown("dimension", against, swept or ["none: sweep one first"]))
    others = [axis for axis in swept if axis != against]
    if not others:
        return _one_slope(final_values(runs, name, against), against)
    shape = [runs.sizes[axis] for axis in others]
    cells = (runs.isel(dict(zip(others, at, strict=True))) for at in np.ndindex(*shape))
    found = np.array([_one_slope(final_values(cell, name, against), against) for cell in cells])
    coordinates = {axis: runs[axis].values for axis in others}
    return Slope(*(xr.DataArray(each.reshape(shape), coordinates, others) for each in found.T))


def _one_slope(values: xr.DataArray, against: str) -> Slope:
    x = values[against].values
    if x.dtype.kind not in "fiu" or len(x) < 2 or not np.all(x > 0):
        raise UserError(f"a slope needs two or more positive values of {against}, but got {x}")
    if not np.all(values.mean("seed") > 0):
        raise UserError(f"the mean {values.name} is not positive at every {against}: it has no log")
    if values.sizes["seed"] < 2:
        raise UserError("an interval needs at least two runs")
    found = estimates.exponent(x.astype(float), values.values)
    # A resampled mean that is not positive leaves the slope unbounded.
    low, high = (-np.inf, np.inf) if np.isnan(found.low) else (found.low, found.high)
    return Slope(float(found.value), float(low), float(high))
