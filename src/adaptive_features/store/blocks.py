"""A block of runs as a self-describing dataset, and as a NetCDF file."""

import json
import platform
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Model
from adaptive_features.core.probes import PROBES, SIZES
from adaptive_features.core.quantities import RECORDED, Quantity
from adaptive_features.core.records import IS_BOOLEAN, Numbers
from adaptive_features.simulation.cell import Cell
from adaptive_features.simulation.recording import ERRORS, NUMERICAL_FAILURES
from adaptive_features.store.files import FORMAT_VERSION, Store
from adaptive_features.store.outcomes import Outcome, for_seal
from adaptive_features.training import training_of
from adaptive_features.version import __version__

SEED = {"long_name": "index of the run"}
TIME = {"long_name": "training time"}


@cache
def library_versions() -> dict[str, str]:
    libraries = ("numpy", "scipy", "numba", "finufft", "xarray", "netCDF4")
    own = {"adaptive-features": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in libraries}


@cache
def load_libraries() -> None:
    """All that the first write would load, for a process that others are forked from."""
    library_versions()
    with tempfile.TemporaryDirectory() as folder:
        xr.Dataset({"a": ("b", ["c"])}, {"b": [0]}).to_netcdf(f"{folder}/a.nc", engine="netcdf4")
        xr.load_dataset(f"{folder}/a.nc", engine="netcdf4")


class Description(NamedTuple):
    """What a file says of its cell. It is plain data, so writing needs none of a user's code."""

    times: Array
    variables: dict[str, Quantity]
    attributes: dict[str, Any]


def describe(cell: Cell, name: str, fingerprint: str = "") -> Description:
    """`name` is the model's."""
    variables = RECORDED | cell.model.variables | (PROBES if "probes" in cell.save else {})
    return Description(cell.times, variables, _attributes_of(cell, name, fingerprint))


def _attributes_of(cell: Cell, name: str, fingerprint: str) -> dict[str, Any]:
    """All that determines the cell's runs."""
    training = {"method": "own loop"} if cell.model.has_own_loop else training_of(cell.trainer)
    return {
        "format_version": FORMAT_VERSION,
        "model": name,
        "parameters": cell.model.model_dump_json(),
        "loss": cell.loss,
        "n": cell.n,
        "eps2": cell.model.noise_level(cell.n),
        "root_seed": cell.seed,
        "replicate": cell.replicate,
        "tolerance": cell.tolerance,
        "coupled": int(cell.coupled),
        "training": json.dumps(training),
        "random_truth": int(cell.model.random_truth),
        "euclidean": int(type(cell.model).inner_products is Model.inner_products),
        "code_fingerprint": fingerprint,
        "library_versions": json.dumps(library_versions()),
    }


def block_dataset(cell: Description, runs: Sequence[int], recorded: Numbers) -> xr.Dataset:
    numbers, layers = _by_layer(recorded)
    variables = {}
    for key, values in numbers.items():
        if key.endswith(IS_BOOLEAN):
            continue
        own = Quantity(key, key, dims=("step", f"{key}_index")[: values.ndim - 1])
        quantity = cell.variables.get(key, own)
        dims = ("seed", *quantity.dims, "layer")[: values.ndim]
        kind = {"is_boolean": 1} if key + IS_BOOLEAN in numbers or key == "fem_is_bound" else {}
        variables[key] = (dims, values, {"long_name": quantity.long_name, **kind})
    coordinates = {"seed": ("seed", np.array(runs), SEED), "time": ("step", cell.times, TIME)}
    block = xr.Dataset(variables, coordinates, cell.attributes)
    labels = {str(axis): np.arange(size) for axis, size in block.sizes.items()}
    labels = {axis: each for axis, each in labels.items() if axis.endswith("_index")}
    labels |= {"layer": np.array(layers), "probe_n": np.array(SIZES)}
    return block.assign_coords({axis: each for axis, each in labels.items() if axis in block.dims})


def _by_layer(numbers: Numbers) -> tuple[dict[str, Array], list[str]]:
    """Variables that have a value for each layer get a last axis for it."""
    layered = [key for key in numbers if isinstance(key, tuple)]
    layers = list(dict.fromkeys(layer for _, layer in layered))
    joined: dict[str, Array] = {key: numbers[key] for key in numbers if isinstance(key, str)}
    for name in dict.fromkeys(name for name, _ in layered):
        if name in numbers:
            raise UserError("`features` must be a dict of layers at all times, or at none")
        joined[name] = np.stack([numbers[name, layer] for layer in layers], axis=-1)
    return joined, layers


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


def write_trajectory(
    store: Store, name: str, block: xr.Dataset, outcomes: Mapping[int, Outcome], **notes: Any
) -> None:
    """The seal has each run's outcome, to which this adds how the run ended."""
    columns = (block.variables[name].values for name in ("seed", "status", "stop_reason", "stuck"))
    ended = {
        seed: replace(
            outcomes[seed],
            failure=reason if status != "ok" else "",
            has_raised=status != "ok" and reason not in NUMERICAL_FAILURES,
            is_stuck=is_stuck,
        )
        for seed, status, reason, is_stuck in zip(*(each.tolist() for each in columns), strict=True)
    }
    notes |= {"versions": json.loads(block.attrs["library_versions"]), "runs": for_seal(ended)}
    with store.writing(name, **notes) as file:
        block.to_netcdf(file, engine="netcdf4")
