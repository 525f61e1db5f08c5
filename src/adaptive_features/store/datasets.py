"""A whole grid of runs as one xarray dataset."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Model, start_afresh
from adaptive_features.core.simulation import Cell, resolve_time
from adaptive_features.models import built_in_modules
from adaptive_features.store.blocks import SEED, TIME, block_dataset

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
    for key, example in first.data_vars.items():
        dims = (*grid, *map(str, example.dims))
        kind = object if example.dtype.kind == "U" else example.dtype
        values = np.full([sizes[axis] for axis in dims], _FILLERS[example.dtype.kind], dtype=kind)
        for place, (_, block) in zip(places, blocks, strict=True):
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
    return xr.Dataset(variables, coordinates, attributes)


def _without_constant_axes(times: xr.Variable) -> xr.Variable:
    for axis in map(str, times.dims[:-1]):
        common = times.reduce(np.fmax.reduce, axis, keep_attrs=True)
        if ((times == common) | times.isnull()).all():
            times = common
    return times


def simulate(
    model: Model,
    *,
    loss: str | Sequence[str],
    n: int | Sequence[int],
    runs: int = 20,
    time: Mapping[str, float] | None = None,
    save: Sequence[str] = (),
    seed: int = 0,
    replicate: int = 0,
    tolerance: float | None = None,
) -> xr.Dataset:
    """Train `model` in this process. The numbers are those that the pipeline would store.

    The arguments mean what they do in a configuration. The result has the dimensions `seed` and
    `step`, and `loss` or `n` where those are given as lists.

    >>> from adaptive_features import Diagonal
    >>> runs = simulate(Diagonal(), loss="sequence", n=[250, 1000], runs=3)
    >>> dict(runs.fem.sizes)
    {'n': 2, 'seed': 3, 'step': 41}
    """
    start_afresh(model)
    if not isinstance(time, Mapping | None):
        raise UserError('give `time` as in {"start": 0.5, "stop": 100, "points": 40}')
    losses, sizes = np.atleast_1d(loss).tolist(), np.atleast_1d(n).tolist()
    if not (losses and sizes and all(count >= 1 and count % 1 == 0 for count in [runs, *sizes])):
        raise UserError(f"n and runs must be positive whole numbers, but got {n} and {runs}")
    sizes, runs = sorted({int(size) for size in sizes}), int(runs)
    shared = (tolerance or model.tolerance, seed, replicate, tuple(np.atleast_1d(save).tolist()))
    cells = [
        Cell(model, name, size, resolve_time(model, size, time or {}), *shared)
        for name in losses
        for size in sizes
    ]
    for cell in cells:
        cell.check()
    built_in = {module: name for name, module in built_in_modules().items()}
    name = built_in.get(type(model).__module__, type(model).__name__)
    blocks = [({"loss": c.loss, "n": c.n}, block_dataset(c, range(runs), name)) for c in cells]
    single = [axis for axis, given in (("loss", loss), ("n", n)) if np.ndim(given) == 0]
    return assemble(blocks, {"loss": losses, "n": sizes}, runs).squeeze(single)
