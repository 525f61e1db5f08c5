"""Store a block of runs as NetCDF."""

import json
from collections import Counter

import xarray as xr

from adaptive_features.results.files import Store


def write_trajectory(store: Store, name: str, block: xr.Dataset) -> None:
    """The seal repeats how the runs ended, so that counting them opens no NetCDF file."""
    outcomes = Counter(block["status"].values.tolist())
    outcomes["stuck"] = int(block["stuck"].sum())
    versions = json.loads(block.attrs["library_versions"])
    with store.writing(name, outcomes=outcomes, versions=versions) as temporary:
        block.to_netcdf(temporary, engine="netcdf4")
