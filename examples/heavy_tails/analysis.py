import xarray as xr


def risk_ratio(experiments):
    """The final risk on samples over that of the sequence model, at the largest n."""
    runs = xr.concat([each.risk for each in experiments.values()], "noise")
    risk = runs.assign_coords(noise=list(experiments)).isel(n=-1, step=-1).mean("seed")
    return risk.sel(loss="empirical") / risk.sel(loss="sequence")
