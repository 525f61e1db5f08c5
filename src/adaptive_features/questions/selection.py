"""Take checked numbers out of a user's dataset of runs."""

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError, unknown


def variable(runs: xr.Dataset, name: str) -> xr.DataArray:
    if not (isinstance(runs, xr.Dataset) and "status" in runs):
        raise UserError("expected runs as `simulate` or `load` gives them, with their `status`")
    numbers = [str(key) for key, each in runs.data_vars.items() if each.dtype.kind in "fiub"]
    if name not in numbers:
        raise UserError(unknown("real-valued variable", name, numbers))
    return runs[name]


def require_finite(name: str, *arrays: Array) -> None:
    if not all(np.isfinite(each).all() for each in arrays):
        raise UserError(
            f"{name} is NaN or infinite in a run whose status is ok: leave that run out"
        )


def final_values(runs: xr.Dataset, name: str, along: str) -> xr.DataArray:
    """A variable at the last time, with the dimensions `along` (ascending) and `seed`."""
    values = variable(runs, name)
    if set(values.dims) - {"step"} != {along, "seed"}:
        raise UserError(
            f"select one loss and parameter point, at several {along}; {name} has {values.dims}"
        )
    if not runs.get_index(along).is_unique:
        raise UserError(f"a value of {along} occurs twice")
    runs = runs.isel({along: (runs.status != "absent").any("seed").values}).sortby(along)
    if failed := int((runs.status != "ok").sum()):
        raise UserError(f"{failed} runs failed or are absent, so the mean {name} is unknown")
    values = runs[name]
    if "step" in values.dims:
        values = values.isel(step=runs.time.argmax("step") if "time" in runs.coords else -1)
    require_finite(name, values.values)
    return values.transpose(along, "seed").astype(float)
