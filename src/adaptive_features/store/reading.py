"""Read the trajectories of an experiment back."""

import json
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.model import ALTERED
from adaptive_features.store.datasets import assemble
from adaptive_features.store.files import (
    DamagedFile,
    Store,
    require_known_format,
)
from adaptive_features.store.index import DamagedIndex, Json, read_index
from adaptive_features.training import dimension

_SLICE_BYTES = 100e6


def load(
    results: str | PathLike[str], experiment: str, /, *, coefficients: bool = False, **where: Any
) -> xr.Dataset:
    """The runs of one experiment in the folder `results`, as it was last run.

    The dimensions are `loss`, `n`, each swept parameter, `seed` and `step`. Keywords such as
    `n=1000` pick one value of a dimension. Coefficient paths are large: they load only with
    `coefficients=True`, and only for a single loss, n and parameter point.
    """
    root = Path(results).expanduser()
    experiments = read_index(root).get("experiments")
    if experiments is None:
        raise DamagedIndex(root)
    if experiment not in experiments:
        known = ", ".join(experiments) or "none"
        raise UserError(f"{root / 'index.json'} has no experiment {experiment!r}; it has: {known}")
    record = _upgraded(experiments[experiment])

    grid = dict(record["grid"])
    for at in (file["at"] for file in record["files"]):
        if at.keys() != grid.keys() or any(at[axis] not in grid[axis] for axis in grid):
            raise DamagedIndex(root)
    for axis, value in where.items():
        if axis not in grid or value not in grid[axis]:
            raise UserError(f"{experiment!r} has no {axis}={value!r}; its grid is {record['grid']}")
        grid[axis] = [grid[axis][grid[axis].index(value)]]
    files = [file for file in record["files"] if all(file["at"][k] == v for k, v in where.items())]
    if not files:
        raise UserError(f"{experiment!r} has no runs at {where}")
    if coefficients and "coefficients" not in record["save"]:
        raise UserError(f"{experiment!r} kept no coefficients: add `save: [coefficients]`")
    if coefficients and (unpicked := [axis for axis in grid if len(grid[axis]) > 1]):
        raise UserError(f"coefficients load one cell at a time: pick one {' and '.join(unpicked)}")

    store = Store(root)
    blocks = [(file["at"], read_block(store, record, file, coefficients)) for file in files]
    runs = assemble(blocks, grid, record["runs"])
    return runs.squeeze(list(grid if coefficients else where))


def _upgraded(record: Json) -> Json:
    """Release 1.0.0 called the dimension of swept trainers `method`."""
    if "method" not in record.get("training_axes", ()):
        return record

    def renamed(place: Json) -> Json:
        return {"trainer" if axis == "method" else axis: each for axis, each in place.items()}

    return record | {
        "grid": renamed(record["grid"]),
        "training_axes": list(renamed(dict.fromkeys(record["training_axes"]))),
        "files": [file | {"at": renamed(file["at"])} for file in record["files"]],
    }


def read_block(store: Store, record: Json, file: Json, coefficients: bool = False) -> xr.Dataset:
    """One of the `files` of an experiment's record."""
    name = file["path"]
    try:
        path = store.verified(name)
    except DamagedFile:
        _refuse_if_newer(store.root / name)
        raise
    dropped = [] if coefficients else ["coefficients"]
    block = xr.load_dataset(path, engine="netcdf4", drop_variables=dropped)
    require_known_format(block.attrs["format_version"], path)
    if differing := _disagreement(block, record, file):
        raise DamagedFile(store.root, name, f"has another {differing} than its name and index.json")
    return block


def _disagreement(block: xr.Dataset, record: Json, file: Json) -> str | None:
    """A setting in which a trajectory's own account differs from the cell that it stands for."""
    seeds = block["seed"].values
    found = json.loads(block.attrs["parameters"]) | {key: block.attrs[key] for key in ("loss", "n")}
    expected = json.loads(json.dumps(record["parameters"] | file["at"]))
    if record.get("is_control"):  # its noise is not that of its place in the sweep
        expected = {key: value for key, value in expected.items() if key not in ALTERED}
    trained = {dimension(k): v for k, v in json.loads(block.attrs.get("training", "{}")).items()}
    # A method without a key serves every value of it.
    found |= {axis: trained.get(axis, expected[axis]) for axis in record.get("training_axes", ())}
    pairs = {key: (found.get(key), value) for key, value in expected.items()} | {
        "seed": (block.attrs["root_seed"], record["seed"]),
        "block of seeds": (f"seeds{seeds[0]}-{seeds[-1]}", Path(file["path"]).name.split("_")[0]),
        "number of runs": (seeds[-1] < record["runs"], True),
        **{k: (block.attrs[k], record[k]) for k in ("model", "replicate", "code_fingerprint")},
    }
    return next((key for key, (own, other) in pairs.items() if own != other), None)


def _refuse_if_newer(path: Path) -> None:
    """A later release may seal its files in another way, and they are not damaged."""
    try:
        with xr.open_dataset(path, engine="netcdf4") as block:
            version = block.attrs.get("format_version", 0)
    except (OSError, RuntimeError, ValueError):
        return
    require_known_format(version, path)


def coefficient_steps(paths: Sequence[Path]) -> Iterator[Array]:
    """All runs' coefficients at each time in turn, with only a few times in memory."""
    size = sum(path.stat().st_size for path in paths)
    with xr.open_dataset(paths[0], engine="netcdf4") as first:
        steps = first.sizes["step"]
    for chunk in np.array_split(np.arange(steps), min(steps, int(size // _SLICE_BYTES) + 1)):
        parts = []
        for path in paths:
            with xr.open_dataset(path, engine="netcdf4") as block:
                parts.append(block["coefficients"][:, chunk[0] : chunk[-1] + 1].values)
        for step in range(len(chunk)):
            yield np.concatenate([part[:, step] for part in parts])
