"""Walk through a dataset of runs, and say which part of it is at hand."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.questions.selection import Values, stored_model
from adaptive_features.questions.selection import final as final
from adaptive_features.store import reading
from adaptive_features.studies.common.labels import Label, equation, join, value_text

# Coordinates that no parameter's name can clash with.
RUN, TRAINED_BY, IS_BOUND = "run id", "trained by", "fem_is_bound"
RESOLVED_TIMES = 8  # fewer recorded times say nothing about the path between them


def dimensions(runs: xr.Dataset) -> list[str]:
    """The dimensions that tell one setting from another, with the loss and n last."""
    found = [str(axis) for axis in runs.variables["status"].dims if axis != "seed"]
    if "layer" in runs.dims and "layer" not in found:
        found.append("layer")
    return sorted(found, key=lambda axis: {"loss": 1, "n": 2, "n_ratio": 2}.get(axis, 0))


def each(
    experiments: Mapping[str, xr.Dataset] | xr.Dataset,
    keep: str | Sequence[str] = (),
    loss: str | Sequence[str] = (),
) -> Iterator[xr.Dataset]:
    """A dataset for each combination of the dimensions, apart from those to `keep`.

    Each of those is then a dimension, even if it was not swept or was swept as a ratio. With
    `loss`, other losses are passed over.
    """
    keep, losses = ([names] if isinstance(names, str) else names for names in (keep, loss))
    for runs in [experiments] if isinstance(experiments, xr.Dataset) else experiments.values():
        split = [axis for axis in dimensions(runs) if axis.removesuffix("_ratio") not in keep]
        for part in parts(runs, split):
            if not losses or part.loss.item() in losses:
                for name in keep:
                    part = _along(part, name)
                yield part


def parts(runs: xr.Dataset, split: Sequence[str]) -> Iterator[xr.Dataset]:
    """The part of the runs for each combination of these dimensions."""
    for place in itertools.product(*(range(runs.sizes[axis]) for axis in split)):
        part = runs.isel(dict(zip(split, place, strict=True)))
        time = part.variables["time"]
        if "step" in time.dims and np.isnan(time.values).any():  # some trainers record more times
            is_used = time.notnull().any([axis for axis in time.dims if axis != "step"])
            part = part.isel(step=is_used.values)
        yield part


def _along(runs: xr.Dataset, name: str) -> xr.Dataset:
    if name in runs.dims:
        return runs
    if name in runs.coords and runs[name].dims == (f"{name}_ratio",):
        # Two ratios that round to one value are the same runs.
        return runs.swap_dims({f"{name}_ratio": name}).drop_duplicates(name)
    if name in runs.coords and runs[name].ndim:
        return runs  # it follows another dimension that is kept
    if name not in runs.coords:
        value = trainer_of(runs) if name == "trainer" else getattr(model_of(runs), name)
        runs = runs.assign_coords({name: value})
    tags = ["status", "stuck", RUN]
    return runs.reset_coords(tags).expand_dims(name).set_coords(tags)


def like(runs: xr.Dataset, others: xr.Dataset, **changes: Any) -> xr.Dataset | None:
    """The part of `others`, if any, that has the settings of `runs` apart from `changes`."""
    wanted = {name: runs[name].item() for name in runs.attrs["swept"] if not runs[name].ndim}
    wanted |= {"loss": runs.loss.item()} | changes
    for part in each(others, keep="n"):
        if all(name in part.coords and part[name].item() == wanted[name] for name in wanted):
            return part
    return None


def initial(values: Values) -> Values:
    return values.isel(step=0)


def resolves_time(runs: xr.Dataset) -> bool:
    return runs.sizes["step"] > RESOLVED_TIMES


def finished(runs: xr.Dataset | xr.DataArray) -> Array:
    return runs.status.values == "ok"


def counted(runs: xr.Dataset | xr.DataArray) -> Array:
    """The runs that estimates count: all but those whose corrected loss is indefinite, which never
    train.
    """
    return runs.status.values != "indefinite"


def model_of(runs: xr.Dataset) -> Any:
    """The runs' model, with the first value of any parameter that is still a dimension."""
    _, record = runs.attrs["stored"]
    swept = {*record.grid, *record.files[0].following} - {"loss", "n", *record.training_axes}
    return stored_model(runs, swept)


def trainer_of(runs: xr.Dataset) -> str:
    """The theorems are about the flow without weight decay, so only that is called "flow"."""
    method, training = runs[TRAINED_BY].item(), json.loads(runs.attrs["training"])
    decay = runs.coords.get("weight_decay", training.get("weight_decay", 0))
    if isinstance(decay, dict):  # swept methods have one each
        decay = decay.get(method, 0)
    return "flow with weight decay" if method == "flow" and np.any(decay) else method


def coefficient_steps(cell: xr.Dataset) -> Iterator[Array]:
    """The counted runs' predictors at each time. They are too large to be in the dataset."""
    store, record = cell.attrs["stored"]
    files = reading.files_at(record, {axis: cell[axis].item() for axis in record.grid})
    for step in reading.coefficient_steps(store, replace(record, files=files)):
        yield step[counted(cell)].astype(float)


def label(runs: xr.Dataset, *without: str) -> Label:
    """The values that have been picked from the swept dimensions, apart from the loss and n."""
    picked = (name for name in runs.attrs["swept"] if not runs[name].ndim and name not in without)
    return join(*(equation(name, runs[name]) for name in picked))


def title(runs: xr.Dataset, *without: str) -> Label:
    return join(runs.attrs["title"], label(runs, *without))


def loss_label(runs: xr.Dataset) -> str:
    return f"{runs.loss.item()} loss"


def n_label(cell: xr.Dataset | xr.DataArray) -> Label:
    return equation("n", cell.n)


def setting(runs: xr.Dataset) -> str:
    """Where a claim was measured, with the range of each dimension that is left."""

    def span(name: str) -> str:
        first, *others = runs[name].values.ravel().tolist()
        text = equation(name, first)
        return f"{text}…{value_text(others[-1])}" if others else text

    loss = "" if runs.loss.ndim else loss_label(runs)
    name = runs.experiment.item().replace("_", " ")
    return str(join(name, *map(span, runs.attrs["swept"]), loss, span("n")))
