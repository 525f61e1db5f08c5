"""Read the trajectories of an experiment back."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.model import ALTERED
from adaptive_features.core.settings import hashable
from adaptive_features.store.datasets import PlacedBlock, assemble, only_seeds
from adaptive_features.store.files import (
    FILES,
    DamagedFile,
    Store,
    require_known_format,
    run_folder,
)
from adaptive_features.store.index import (
    DamagedIndex,
    Record,
    StoredFile,
    finished_experiments,
    read_index,
)
from adaptive_features.store.older import upgraded_attributes
from adaptive_features.training import dimension

_SLICE_BYTES = 100e6


def load(
    results: str | PathLike[str], experiment: str, /, *, coefficients: bool = False, **where: Any
) -> xr.Dataset:
    """The runs of one experiment in the folder `results`, as it was last run.

    While it is running, or if it was stopped, the cells that it has not finished are NaN.

    The dimensions are `loss`, `n`, each swept parameter, `seed` and `step`. Keywords such as
    `n=1000` pick one value of a dimension. Coefficient paths are large: they load only with
    `coefficients=True`, and only for a single loss, n and parameter point.
    """
    root = Path(results).expanduser()
    index = read_index(root)
    if not index.key:
        raise DamagedIndex(root)
    if experiment not in index.experiments:
        known = ", ".join(index.experiments) or "none"
        raise UserError(f"{root / 'index.json'} has no experiment {experiment!r}; it has: {known}")
    if not (record := finished_experiments(root, index).get(experiment)):
        raise UserError(f"no run of {experiment!r} has finished since it was last changed")

    grid = {axis: hashable(values) for axis, values in record.grid.items()}
    for at in (file.at for file in record.files):
        if at.keys() != grid.keys() or any(hashable(at[axis]) not in grid[axis] for axis in grid):
            raise DamagedIndex(root)
    for axis, value in where.items():
        if axis not in grid or hashable(value) not in grid[axis]:
            raise UserError(f"{experiment!r} has no {axis}={value!r}; its grid is {record.grid}")
        grid[axis] = [grid[axis][grid[axis].index(hashable(value))]]
    if not (files := files_at(record, where)):
        raise UserError(f"{experiment!r} has no runs at {where}")
    if coefficients and "coefficients" not in record.save:
        raise UserError(f"{experiment!r} kept no coefficients: add `save: [coefficients]`")
    if coefficients and (unpicked := [axis for axis in grid if len(grid[axis]) > 1]):
        raise UserError(f"coefficients load one cell at a time: pick one {' and '.join(unpicked)}")

    record = replace(record, grid=grid, files=files)
    runs = read_runs(Store(root), record, coefficients)
    return _with_folders(runs, root, record).squeeze(list(grid if coefficients else where))


def _with_folders(runs: xr.Dataset, root: Path, record: Record) -> xr.Dataset:
    """The coordinate `files` says where each run has left its own, if any has."""
    if "files" in runs.variables or not (root / FILES).is_dir():
        return runs
    folders = np.full(runs.status.shape, "", dtype=object)
    axes = {str(axis): runs[axis].values.tolist() for axis in runs.status.dims[:-1]}
    existing = {f"{FILES}/{each.name}" for each in (root / FILES).iterdir()}
    for file, seeds in record.seeds_by_file():
        place = tuple(values.index(hashable(file.at[axis])) for axis, values in axes.items())
        for seed in seeds:
            if (name := run_folder(file.path, f"seed{seed}")) in existing:
                folders[(*place, seed)] = str(root / name)
    return (
        runs.assign_coords(files=(runs.status.dims, folders.astype(str))) if folders.any() else runs
    )


def files_at(record: Record, where: Mapping[str, Any]) -> list[StoredFile]:
    return [
        file
        for file in record.files
        if all(hashable(file.at[axis]) == hashable(value) for axis, value in where.items())
    ]


def read_runs(store: Store, record: Record, coefficients: bool = False) -> xr.Dataset:
    blocks = []
    for file, seeds in record.seeds_by_file():
        block = only_seeds(_read_block(store, record, file, coefficients), seeds)
        blocks.append(PlacedBlock(file.at, file.following, block))
    return assemble(blocks, record.grid, record.runs)


def _read_block(store: Store, record: Record, file: StoredFile, coefficients: bool) -> xr.Dataset:
    try:
        path = store.verified(file.path)
    except DamagedFile:
        _refuse_if_newer(store.root / file.path)
        raise
    dropped = [] if coefficients else ["coefficients"]
    # Our files hold no dates and no packed numbers, and an index would only be thrown away.
    plain: dict[str, Any] = {"decode_times": False, "create_default_indexes": False}
    block = xr.load_dataset(path, engine="netcdf4", drop_variables=dropped, **plain)
    require_known_format(block.attrs["format_version"], path)
    block.attrs = upgraded_attributes(block.attrs)
    if differing := _disagreement(block, record, file):
        fault = f"has another {differing} than its name and index.json"
        raise DamagedFile(store.root, file.path, fault)
    return block


def _disagreement(block: xr.Dataset, record: Record, file: StoredFile) -> str | None:
    """A setting in which a trajectory's own account differs from the cell that it stands for."""
    seeds, stored = block.variables["seed"].values, block.attrs
    found = json.loads(stored["parameters"]) | {key: stored[key] for key in ("loss", "n")}
    found = {dimension(key): value for key, value in json.loads(stored["training"]).items()} | found
    expected = record.parameters | file.at | file.following
    # A control has more noise than its place says. No file holds a ratio, or another method's key.
    ignored = ALTERED if record.is_control else ()
    pairs = {
        key: (hashable(found[key]), hashable(value))
        for key, value in expected.items()
        if key in found and key not in ignored
    } | {
        "seed": (stored["root_seed"], record.seed),
        "block of seeds": (f"seeds{seeds[0]}-{seeds[-1]}", Path(file.path).name.split("_")[0]),
        "model": (stored["model"], record.model),
        "replicate": (stored["replicate"], record.replicate),
        "code_fingerprint": (stored["code_fingerprint"], record.code_fingerprint),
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


def coefficient_steps(store: Store, cell: Record) -> Iterator[Array]:
    """All runs' coefficients at each time in turn, with only a few times in memory."""
    paths = [store.root / path for path in cell.paths]
    size = sum(path.stat().st_size for path in paths)
    with xr.open_dataset(paths[0], engine="netcdf4") as first:
        steps = first.sizes["step"]
    for chunk in np.array_split(np.arange(steps), min(steps, int(size // _SLICE_BYTES) + 1)):
        parts = []
        for path, (file, seeds) in zip(paths, cell.seeds_by_file(), strict=True):
            rows = slice(seeds.start - file.seeds.start, seeds.stop - file.seeds.start)
            with xr.open_dataset(path, engine="netcdf4") as block:
                parts.append(block["coefficients"][rows, chunk[0] : chunk[-1] + 1].values)
        for step in range(len(chunk)):
            yield np.concatenate([part[:, step] for part in parts])
