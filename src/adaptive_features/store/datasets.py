"""A whole grid of runs as one xarray dataset."""

import itertools
import json
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
import xarray as xr
from pydantic import Field

from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Model, Settings, start_afresh
from adaptive_features.core.simulation import Cell, resolve_time
from adaptive_features.core.validation import validate
from adaptive_features.models import built_in_modules
from adaptive_features.store.blocks import SEED, TIME, block_dataset
from adaptive_features.training import TrainerSweep, dimension

_FILLERS: dict[str, Any] = {"f": np.nan, "b": False, "U": "absent", "O": "absent"}
_SHARED_ATTRIBUTES = ("model", "parameters", "root_seed", "replicate", "random_truth", "euclidean")


def assemble(
    blocks: Sequence[tuple[Mapping[str, Any], xr.Dataset]],
    grid: Mapping[str, Sequence[Any]],
    runs: int,
) -> xr.Dataset:
    """Lay blocks, each with its place in `grid`, into one dataset. Gaps are NaN and "absent"."""
    sizes = {axis: len(values) for axis, values in grid.items()} | {"seed": runs}
    for _, block in blocks:
        for axis, size in block.sizes.items():
            sizes[str(axis)] = max(size, sizes.get(str(axis), 0))
    places = [tuple(list(grid[axis]).index(at[axis]) for axis in grid) for at, _ in blocks]

    first, variables = blocks[0][1], {}
    examples = {key: each for _, block in blocks for key, each in block.data_vars.items()}
    for key, example in examples.items():
        dims = (*grid, *map(str, example.dims))
        kind = object if example.dtype.kind == "U" else example.dtype
        values = np.full([sizes[axis] for axis in dims], _FILLERS[example.dtype.kind], dtype=kind)
        for place, (_, block) in zip(places, blocks, strict=True):
            if key not in block.variables:  # a user's loop that failed named no numbers
                continue
            part, start = block.variables[key].values, int(block.variables["seed"].values[0])
            values[place][start:][tuple(slice(size) for size in part.shape)] = part
        variables[key] = (
            dims,
            values.astype(str) if values.dtype == object else values,
            example.attrs,
        )

    times = np.full([sizes[axis] for axis in (*grid, "step")], np.nan)
    for place, (_, block) in zip(places, blocks, strict=True):
        times[place][: block.sizes["step"]] = block.variables["time"].values
    coordinates = {axis: list(values) for axis, values in grid.items()} | {
        "seed": ("seed", np.arange(runs), SEED),
        "time": _without_constant_axes(xr.Variable((*grid, "step"), times, TIME)),
    }
    attributes = {key: first.attrs[key] for key in _SHARED_ATTRIBUTES}
    parameters = json.loads(attributes["parameters"])
    attributes["parameters"] = json.dumps({k: v for k, v in parameters.items() if k not in grid})
    attributes["coupled"] = max(block.attrs.get("coupled", 0) for _, block in blocks)
    trainings = [
        json.loads(block.attrs.get("training", '{"method": "flow"}')) for _, block in blocks
    ]
    given = {k: v for each in trainings for k, v in each.items() if dimension(k) not in grid}
    # Swept methods have their own defaults, so a key on which they differ is given for each.
    settings = {
        key: value
        if all(each.get(key) == value for each in trainings)
        else {each["method"]: each[key] for each in trainings if key in each}
        for key, value in given.items()
    }
    return xr.Dataset(variables, coordinates, attributes | {"training": json.dumps(settings)})


def _without_constant_axes(times: xr.Variable) -> xr.Variable:
    for axis in map(str, times.dims[:-1]):
        common = times.reduce(np.fmax.reduce, axis, keep_attrs=True)
        if ((times == common) | times.isnull()).all():
            times = common
    return times


class _Arguments(Settings):
    losses: tuple[str, ...] = Field(min_length=1)
    n: tuple[Annotated[int, Field(ge=1)], ...] = Field(min_length=1)
    runs: int = Field(ge=1)
    seed: int = Field(ge=0)
    replicate: int = Field(ge=0)
    tolerance: float | None = Field(gt=0, lt=1)
    coupled: bool
    training: dict[str, Any]


def simulate(
    model: Model,
    *,
    loss: str | Sequence[str] | None = None,
    n: int | Sequence[int],
    runs: int = 20,
    time: Mapping[str, float] | None = None,
    save: Sequence[str] = (),
    seed: int = 0,
    replicate: int = 0,
    tolerance: float | None = None,
    training: Mapping[str, Any] | None = None,
    coupled: bool = False,
) -> xr.Dataset:
    """Train `model` in this process. The numbers are those that the pipeline would store.

    The arguments mean what they do in a configuration. The result has the dimensions `seed` and
    `step`, and `loss`, `n` or a key of `training` where those are given as lists. A model
    with only one loss, such as one with a data set, needs no `loss`.

    >>> from adaptive_features import Diagonal
    >>> runs = simulate(Diagonal(), loss="sequence", n=[250, 1000], runs=3)
    >>> dict(runs.fem.sizes)
    {'n': 2, 'seed': 3, 'step': 41}
    """
    start_afresh(model)
    if not isinstance(time, Mapping | None):
        raise UserError('give `time` as in {"start": 0.5, "stop": 100, "points": 40}')
    if not isinstance(training, Mapping | None):
        raise UserError('give `training` as in {"method": "adam", "step": 0.01}')
    if loss is None:
        loss, *others = model.offered_losses()
        if others:
            raise UserError(f"give `loss`: choose from {', '.join(model.offered_losses())}")
    given = {
        "losses": np.ravel(loss).tolist(),
        "n": np.ravel(n).tolist(),
        "runs": runs,
        "seed": seed,
    }
    given |= {"replicate": replicate, "tolerance": tolerance or None, "coupled": coupled}
    asked = validate(_Arguments, given | {"training": dict(training or {})})
    losses, sizes, runs = list(dict.fromkeys(asked.losses)), sorted(set(asked.n)), asked.runs
    sweep = TrainerSweep(asked.training, "training")
    shared = (
        tolerance or model.tolerance,
        asked.seed,
        asked.replicate,
        tuple(np.ravel(save).tolist()),
    )
    cells = []
    for each, size, (at, trainer) in itertools.product(losses, sizes, sweep.trainers):
        times = resolve_time(model, size, time or {}, trainer)
        cell = Cell(model, each, size, times, *shared, coupled, trainer)
        cell.check()
        cells.append(({"loss": each, "n": size} | at, cell))
    built_in = {module: name for name, module in built_in_modules().items()}
    name = built_in.get(type(model).__module__, type(model).__name__)
    blocks = [(at, block_dataset(cell, range(runs), name)) for at, cell in cells]
    reasons = Counter(
        str(r) for _, b in blocks for r in b.stop_reason.values[b.status.values != "ok"]
    )
    if reasons:
        causes = "; ".join(f"{count} {reason}" for reason, count in reasons.items())
        total = runs * len(blocks)
        warnings.warn(f"{reasons.total()} of {total} runs failed: {causes}", stacklevel=2)
    single = [axis for axis, given in (("loss", loss), ("n", n)) if np.ndim(given) == 0]
    grid: dict[str, list[Any]] = {"loss": losses, "n": sizes, **sweep.axes}
    return assemble(blocks, grid, runs).squeeze(single)
