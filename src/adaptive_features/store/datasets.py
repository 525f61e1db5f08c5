"""Lay blocks of runs into one xarray dataset, with a dimension for each axis of their grid."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.settings import hashable
from adaptive_features.simulation.recording import ERRORS
from adaptive_features.store.blocks import SEED, TIME, Block
from adaptive_features.training import dimension

_FILLERS: dict[str, Any] = {"f": np.nan, "b": False, "U": "absent", "O": "absent"}
_SHARED_ATTRIBUTES = (
    "model",
    "ancestor",
    "root_seed",
    "replicate",
    "random_truth",
    "random_reference",
    "euclidean",
)
Axes = Mapping[str, Sequence[Any]]


class PlacedBlock(NamedTuple):
    at: Mapping[str, Any]
    following: Mapping[str, Any]  # the numbers that were given as ratios
    block: xr.Dataset


def assemble(blocks: Sequence[PlacedBlock], grid: Axes, runs: int) -> xr.Dataset:
    """Lay the blocks into one dataset. Missing runs are NaN, and have the status "absent"."""
    grid = {axis: hashable(values) for axis, values in grid.items()}
    sizes = {axis: len(values) for axis, values in grid.items()} | {"seed": runs}
    labels: dict[str, dict[Any, int]] = {}  # of layers and the like, each with its position
    examples: dict[str, xr.Variable] = {}
    for block in (each.block for each in blocks):
        for axis, size in (
            (str(axis), size) for axis, size in block.sizes.items() if axis != "seed"
        ):
            sizes[axis] = max(size, sizes.get(axis, 0))
            for label in block.variables[axis].values.tolist() if axis in block.variables else ():
                known = labels.setdefault(axis, {})
                sizes[axis] = max(sizes[axis], 1 + known.setdefault(label, len(known)))
        for name in map(str, block.data_vars):
            examples[name] = max(
                examples.get(name, block.variables[name]), block.variables[name], key=np.ndim
            )
    places = [tuple(grid[axis].index(hashable(each.at[axis])) for axis in grid) for each in blocks]

    variables = {}
    for name, example in examples.items():
        if name in sizes or name in blocks[0].following:
            raise UserError(f"rename the number {name!r}: a dimension of these runs has that name")
        dims = (*grid, *map(str, example.dims))
        kind = object if example.dtype.kind == "U" else example.dtype
        values = np.full([sizes[axis] for axis in dims], _FILLERS[example.dtype.kind], dtype=kind)
        for place, (_, _, block) in zip(places, blocks, strict=True):
            if name in block.variables:  # a user's loop that failed named no numbers
                _insert(values[place], block, name, example.dims, labels)
        values = values.astype(str) if values.dtype == object else values
        variables[name] = xr.Variable(dims, values, example.attrs)

    coordinates: dict[str, Any] = {
        axis: _labels(list(each)) for axis, each in (grid | labels).items()
    }
    coordinates["seed"] = ("seed", np.arange(runs), SEED)
    coordinates |= _times_and_ratios(blocks, places, {axis: sizes[axis] for axis in grid}, sizes)
    has_failed = variables["status"] == "failed"
    if has_failed.any():  # a run that failed at once never named its features
        is_after = has_failed & (coordinates["time"] >= variables["stop_time"])
        for name in variables.keys() & ERRORS:
            variables[name].values[is_after.set_dims(variables[name].sizes).values] = np.inf
    return xr.Dataset(variables, coordinates, _attributes(blocks, set(coordinates)))


def _insert(
    cell: Array,
    block: xr.Dataset,
    name: str,
    dims: tuple[Any, ...],
    labels: Mapping[str, dict[Any, int]],
) -> None:
    part = block.variables[name]
    if "layer" in dims and "layer" not in part.dims:
        raise UserError(
            "`features` must be a dict of layers in all runs of an experiment, or in none"
        )
    positions: list[Any] = [block.variables["seed"].values]
    for axis in dims[1:]:
        if axis in block.variables and axis in part.dims:
            positions.append(
                [labels[axis][label] for label in block.variables[axis].values.tolist()]
            )
        else:  # one number, among vectors, is their first entry
            positions.append(range(part.sizes.get(axis, 1)))
    cell[np.ix_(*positions)] = part.values.reshape(list(map(len, positions)))


def _labels(values: Sequence[Any]) -> Array | pd.Index:
    """A dimension's labels, unchanged.

    NumPy would turn tuples into rows, and xarray a null beside text into NaN.
    """
    kinds = {float if type(value) is int else type(value) for value in values}
    if len(kinds) == 1 and kinds <= {float, str, bool}:
        return np.array(values)
    return pd.Index(np.fromiter(values, dtype=object, count=len(values)), dtype=object)


def _times_and_ratios(
    blocks: Sequence[PlacedBlock],
    places: Sequence[tuple[int, ...]],
    grid: Mapping[str, int],
    sizes: Mapping[str, int],
) -> dict[str, xr.Variable]:
    """Coordinates over those dimensions along which they change."""
    shape = list(grid.values())
    times = np.full([*shape, sizes["step"]], np.nan)
    numbers = {name: np.full(shape, np.nan) for name in blocks[0].following}
    for place, (_, following, block) in zip(places, blocks, strict=True):
        times[place][: block.sizes["step"]] = block.variables["time"].values
        for name, value in following.items():
            numbers[name][place] = value

    found = {"time": xr.Variable((*grid, "step"), times, TIME)}
    if "time_unit" in numbers:
        ratios = times / numbers.pop("time_unit")[..., None]
        # Rounded, so that the times of all cells coincide where they should.
        ratios = np.char.mod("%.9g", ratios).astype(float)
        found["time_ratio"] = xr.Variable((*grid, "step"), ratios)
    for name, values in numbers.items():
        is_whole = type(blocks[0].following[name]) is int and np.isfinite(values).all()
        found[name] = xr.Variable(tuple(grid), values.astype(int) if is_whole else values)
    return {name: _without_constant_axes(each, f"{name}_ratio") for name, each in found.items()}


def _without_constant_axes(values: xr.Variable, kept: str) -> xr.Variable:
    for axis in (str(axis) for axis in values.dims if axis not in ("step", kept)):
        common = values.reduce(np.fmax.reduce, axis, keep_attrs=True)
        if ((values == common) | values.isnull()).all():
            values = common
    return values


def _attributes(blocks: Sequence[PlacedBlock], varying: set[str]) -> dict[str, Any]:
    """The settings that no coordinate holds."""
    stored = [each.block.attrs for each in blocks]
    parameters = json.loads(stored[0]["parameters"])
    trainings = [json.loads(text) for text in dict.fromkeys(each["training"] for each in stored)]
    given = {k: v for each in trainings for k, v in each.items() if dimension(k) not in varying}
    # Swept methods have their own defaults, so a key on which they differ is given for each.
    training = {
        key: value
        if all(each.get(key) == value for each in trainings)
        else {each["method"]: each[key] for each in trainings if key in each}
        for key, value in given.items()
    }
    return {key: stored[0][key] for key in _SHARED_ATTRIBUTES} | {
        "parameters": json.dumps({k: v for k, v in parameters.items() if k not in varying}),
        "coupled": max(each["coupled"] for each in stored),
        "training": json.dumps(training),
    }


def only_seeds(block: xr.Dataset, seeds: Sequence[int]) -> xr.Dataset:
    """These runs as a file of their own would hold them, without the others' names and padding."""
    is_kept = np.isin(block.variables["seed"].values, seeds)
    if is_kept.all():
        return block
    kept = block.isel(seed=is_kept)
    unused = [name for name in block if kept[name].isnull().all() and block[name].notnull().any()]
    kept = kept.drop_vars(name for name in unused if name not in ERRORS)
    for axis in (str(axis) for axis in block.dims if str(axis).endswith("_index")):
        is_used = np.zeros(block.sizes[axis], bool)
        for values in (each for each in kept.values() if axis in each.dims):
            is_used |= values.notnull().any([d for d in values.dims if d != axis]).values
        length = len(np.trim_zeros(is_used, "b"))
        kept = kept.isel({axis: slice(length)}) if length else kept.drop_dims(axis)
    return kept


def joined(earlier: xr.Dataset, later: xr.Dataset) -> xr.Dataset:
    """Two sets of seeds of one cell. A run that raised at once has none of the user's numbers."""
    options: dict[str, Any] = {"data_vars": "all", "coords": "minimal", "compat": "override"}
    options["join"] = "outer"  # of their layers, and of the entries of their vectors
    return xr.concat([later, earlier.drop_encoding()], "seed", **options).sortby("seed")


def as_block(runs: xr.Dataset) -> Block:
    variables, coordinates = (
        {
            str(name): (tuple(map(str, each.dims)), each.values, each.attrs)
            for name, each in part.items()
        }
        for part in (runs.data_vars, runs.coords)
    )
    return Block(variables, coordinates, runs.attrs)


@cache
def load_libraries() -> None:
    """All that the first read would load, for a process that others are forked from."""
    with tempfile.TemporaryDirectory() as folder:
        xr.Dataset({"a": ("b", ["c"])}, {"b": [0]}).to_netcdf(f"{folder}/a.nc", engine="netcdf4")
        xr.load_dataset(f"{folder}/a.nc", engine="netcdf4")
