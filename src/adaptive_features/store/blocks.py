"""Some runs of one cell as self-describing arrays, and as a NetCDF file.

xarray is not needed here. It would triple the cost of each fork of a job.
"""

import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import netCDF4
import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Model
from adaptive_features.core.probes import PROBES, SIZES
from adaptive_features.core.quantities import RECORDED, Quantity
from adaptive_features.core.records import IS_BOOLEAN, Numbers
from adaptive_features.models import ancestor_of
from adaptive_features.simulation.cell import Cell
from adaptive_features.simulation.recording import NUMERICAL_FAILURES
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


Variable = tuple[tuple[str, ...], Array, dict[str, Any]]  # dimensions, values and attributes


class Block(NamedTuple):
    """The arguments of an `xarray.Dataset`."""

    variables: dict[str, Variable]
    coordinates: dict[str, Variable]
    attributes: dict[str, Any]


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
        "ancestor": ancestor_of(type(cell.model)),
        "parameters": cell.model.model_dump_json(),
        "loss": cell.loss,
        "n": cell.n,
        "eps2": cell.model.noise_level(cell.n),
        "root_seed": cell.seed,
        "replicate": cell.replicate,
        "tolerance": cell.tolerance,
        "coupled": int(cell.coupled),
        "training": json.dumps(training),
        "random_truth": int(cell.model.has_teacher()),
        "random_reference": int(cell.model.records_own_numbers and cell.model.has_data()),
        "euclidean": int(type(cell.model).inner_products is Model.inner_products),
        "code_fingerprint": fingerprint,
        "library_versions": json.dumps(library_versions()),
    }


def block_of(cell: Description, runs: Sequence[int], recorded: Numbers) -> Block:
    numbers, layers = _by_layer(recorded)
    variables: dict[str, Variable] = {}
    for key, values in numbers.items():
        if key.endswith(IS_BOOLEAN):
            continue
        own = Quantity(key, key, dims=("step", f"{key}_index")[: values.ndim - 1])
        quantity = cell.variables.get(key, own)
        dims = ("seed", *quantity.dims, "layer")[: values.ndim]
        kind = {"is_boolean": 1} if key + IS_BOOLEAN in numbers or key == "fem_is_bound" else {}
        variables[key] = (dims, values, {"long_name": quantity.long_name, **kind})
    coordinates: dict[str, Variable] = {
        "seed": (("seed",), np.array(runs), SEED),
        "time": (("step",), cell.times, TIME),
    }
    labels = {"layer": np.array(layers), "probe_n": np.array(SIZES)}
    for axis, size in _sizes(variables).items():
        if axis in labels or axis.endswith("_index"):
            coordinates[axis] = ((axis,), labels.get(axis, np.arange(size)), {})
    return Block(variables, coordinates, cell.attributes)


def _sizes(variables: Mapping[str, Variable]) -> dict[str, int]:
    return {
        k: v
        for dims, values, _ in variables.values()
        for k, v in zip(dims, values.shape, strict=True)
    }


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


def write_trajectory(
    store: Store, name: str, block: Block, outcomes: Mapping[int, Outcome], **notes: Any
) -> None:
    """The seal has each run's outcome, to which this adds how the run ended."""
    every = block.variables | block.coordinates
    columns = (every[name][1] for name in ("seed", "status", "stop_reason", "stuck"))
    ended = {
        seed: replace(
            outcomes[seed],
            failure=reason if status != "ok" else "",
            has_raised=status != "ok" and reason not in NUMERICAL_FAILURES,
            is_stuck=is_stuck,
        )
        for seed, status, reason, is_stuck in zip(*(each.tolist() for each in columns), strict=True)
    }
    notes |= {"versions": json.loads(block.attributes["library_versions"]), "runs": for_seal(ended)}
    with store.writing(name, **notes) as file, netCDF4.Dataset(file, "w") as written:
        written.setncatts(block.attributes)
        if not any("step" in dims for dims, _, _ in block.variables.values()):
            written.coordinates = "time"  # all runs failed at once, so no variable names it
        for axis, size in _sizes(every).items():
            written.createDimension(axis, size)
        for key, (dims, values, attributes) in every.items():
            # xarray's conventions for a boolean, and for a coordinate that is no dimension.
            kind = values.dtype.kind
            conventions = {"dtype": "bool"} if kind == "b" else {}
            conventions |= {"coordinates": "time"} if "step" in dims and key != "time" else {}
            stored_as: Any = {"b": "i1", "U": str, "O": str}.get(kind, values.dtype)
            filler = np.nan if kind == "f" else None
            variable = written.createVariable(key, stored_as, dims, fill_value=filler)
            variable.setncatts(attributes | conventions)
        for key, (_, values, _) in every.items():  # last, since each switch to data writes metadata
            written[key][...] = values
