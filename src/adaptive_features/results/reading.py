"""Read the trajectories of an experiment back."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.results.datasets import assemble
from adaptive_features.results.files import (
    DamagedFile,
    Store,
    read_index,
    require_known_format,
)

_SLICE_BYTES = 100e6


def load(
    results: str | PathLike[str], experiment: str, /, *, coefficients: bool = False, **where: Any
) -> xr.Dataset:
    """The runs of one experiment of the last pipeline run in the folder `results`.

    The dimensions are `loss`, `n`, each swept parameter, `seed` and `step`. Keywords such as
    `n=1000` pick one value of a dimension. Coefficient paths are large: they load only with
    `coefficients=True`, and only for a single loss, n and parameter point.
    """
    root = Path(results)
    experiments = read_index(root).get("experiments")
    if experiments is None:
        raise UserError(f"{root / 'index.json'} is missing or damaged: run `afp run` first")
    if experiment not in experiments:
        known = ", ".join(experiments) or "none"
        raise UserError(
            f"the last run in {root} has no experiment {experiment!r}; it has: {known}. Running an "
            "earlier configuration again brings its experiments back from the cache."
        )
    record = experiments[experiment]

    grid = dict(record["grid"])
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
    blocks = [(file["at"], read_block(store, file["path"], coefficients)) for file in files]
    return assemble(blocks, grid, record["runs"]).squeeze(list(grid if coefficients else where))


def read_block(store: Store, name: str, coefficients: bool = False) -> xr.Dataset:
    try:
        path = store.verified(name)
    except DamagedFile:
        _refuse_if_newer(store.root / name)
        raise
    dropped = [] if coefficients else ["coefficients"]
    block = xr.load_dataset(path, engine="netcdf4", drop_variables=dropped)
    require_known_format(block.attrs["format_version"], path)
    return block


def _refuse_if_newer(path: Path) -> None:
    """A later release may seal its files in another way, and they are not damaged."""
    try:
        with xr.open_dataset(path, engine="netcdf4") as block:
            version = block.attrs.get("format_version", 0)
    except (OSError, RuntimeError, ValueError):
        return
    require_known_format(version, path)


def coefficient_steps(root: Path, names: Sequence[str]) -> Iterator[Array]:
    """All runs' coefficients at each time in turn, with only a few times in memory."""
    size = sum((root / name).stat().st_size for name in names)
    with xr.open_dataset(root / names[0], engine="netcdf4") as first:
        steps = first.sizes["step"]
    for chunk in np.array_split(np.arange(steps), min(steps, int(size // _SLICE_BYTES) + 1)):
        parts = []
        for name in names:
            with xr.open_dataset(root / name, engine="netcdf4") as block:
                parts.append(block["coefficients"][:, chunk[0] : chunk[-1] + 1].values)
        for step in range(len(chunk)):
            yield np.concatenate([part[:, step] for part in parts])
