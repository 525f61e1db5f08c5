"""Take checked numbers out of a user's dataset of runs."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError, unknown
from adaptive_features.models.own.stand_in import stand_in

Values = TypeVar("Values", xr.Dataset, xr.DataArray)


def require_runs(runs: xr.Dataset) -> None:
    if not (isinstance(runs, xr.Dataset) and "status" in runs):
        raise UserError("expected runs as `simulate` or `load` gives them, with their `status`")


def variable(runs: xr.Dataset, name: str) -> xr.DataArray:
    require_runs(runs)
    numbers = [str(key) for key, each in runs.data_vars.items() if each.dtype.kind in "fiub"]
    if name not in numbers:
        raise UserError(unknown("real-valued variable", name, numbers))
    return runs[name]


def without_single_values(runs: xr.Dataset, *kept: str) -> xr.Dataset:
    """A swept dimension with one value leaves nothing to select."""
    swept = (axis for axis in runs.status.dims if axis not in ("seed", *kept))
    return runs.squeeze([axis for axis in swept if runs.sizes[axis] == 1])


def final(values: Values) -> Values:
    """At the last recorded time, which may differ from setting to setting."""
    if "step" not in values.dims:
        return values
    if "time" not in values.coords:
        return values.isel(step=-1)
    last = values.time.variable.fillna(-1).argmax("step")
    is_shared = (last == values.sizes["step"] - 1).all()
    return values.isel(step=-1 if is_shared else last)


def place_of(runs: xr.Dataset, place: Mapping[Any, int] | xr.Variable) -> str:
    """For a message: the settings at these indices, or at the first true entry."""
    if isinstance(place, xr.Variable):
        place = dict(zip(place.dims, np.argwhere(place.values)[0], strict=True))
    chosen = {axis: runs[axis].values.tolist()[index] for axis, index in place.items()}
    single = {key: runs[key].item() for key in runs.status.coords if not runs[key].ndim}
    return "".join(f", {key}={value!r}" for key, value in (single | chosen).items())


def require_finite(name: str, *arrays: Array) -> None:
    if not all(np.isfinite(each).all() for each in arrays):
        raise UserError(
            f"{name} is NaN or infinite in a run whose status is ok, so its mean is unknown. "
            "Record a number that every run has"
        )


def final_values(runs: xr.Dataset, name: str, along: str) -> xr.DataArray:
    """A variable at the last time, with the dimensions `along` (ascending) and `seed`."""
    variable(runs, name)
    runs = without_single_values(runs, along)
    values = runs[name]
    if set(values.dims) - {"step"} != {along, "seed"}:
        raise UserError(
            f"select one loss and parameter point, at several {along}; {name} has {values.dims}"
        )
    if not runs.get_index(along).is_unique:
        raise UserError(f"a value of {along} occurs twice")
    runs = runs.isel({along: (runs.status != "absent").any("seed").values}).sortby(along)
    if failed := int((runs.status != "ok").sum()):
        where = [f"{key}={runs[key].item()!r}" for key in runs.status.coords if not runs[key].ndim]
        where.append(f"{along}={runs[along].values[(runs.status != 'ok').any('seed')].tolist()}")
        raise UserError(
            f"{failed} runs failed or are absent at {', '.join(where)}, so the mean {name} is "
            "unknown"
        )
    values = final(runs[name])
    require_finite(name, values.values)
    return values.transpose(along, "seed").astype(float)


def stored_model(runs: xr.Dataset, swept: Iterable[str]) -> Any:
    """A stand-in for the runs' model, with the first value of each of these `swept` parameters."""
    parameters = json.loads(runs.attrs["parameters"])
    for name in (name for name in swept if name in runs.coords):
        parameters[name] = runs.variables[name].values.ravel()[:1].tolist()[0]
    return stand_in(runs.attrs["ancestor"], parameters)
