"""What Theorems 6 to 10 say of the index models."""

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.models.directional.index import IndexModel
from adaptive_features.models.directional.index_flow import RECOVERED
from adaptive_features.statistics.crossings import first_drop
from adaptive_features.statistics.verdicts import RATE_TOLERANCE, Judgement
from adaptive_features.studies.common import rates
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.runs import final, model_of, trainer_of

MODELS = ("single_index", "multi_index")


def is_single(runs: xr.Dataset) -> bool:
    return runs.attrs["ancestor"] == "single_index"


def theorem(runs: xr.Dataset) -> str:
    if runs.loss.item() == "population":
        return "Theorem 6" if is_single(runs) else "Theorem 9"
    return "Theorem 7" if is_single(runs) else "Theorem 10"


def in_regime(runs: xr.Dataset) -> Array:
    """Whether each n meets the theorem: a uniform start and, with noise, n > d^(2r₀), or d^(2m₀+1)
    for several indices.
    """
    model = model_of(runs)
    power = 2 * model.information_exponent + (0 if is_single(runs) else 1)
    enough = (rates.sizes(runs) > float(model.d) ** power) | (runs.loss.item() == "population")
    return enough & (model.start == "independent" and trainer_of(runs) == "flow")


def judged_sizes(runs: xr.Dataset) -> Array:
    """The n inside the theorem's regime, or all of them if there is none."""
    inside = in_regime(runs)
    return inside if inside.any() else ~inside


def escape_times(cell: xr.Dataset) -> xr.DataArray:
    """When each run's alignment first reaches ½; infinite if it never does."""
    log_time, alignment = np.log(cell.time.values[1:]), cell.alignment.values[:, 1:]
    return cell.stop_time.copy(data=np.exp(first_drop(log_time, -alignment, -RECOVERED)))


def noise_floor(model: IndexModel, n: float) -> float:
    """σ²/n for each of the p(d−p) directions in which the subspace can tilt."""
    return model.sigma**2 * model.directions * (model.d - model.directions) / n


def smoothness(model: IndexModel) -> float:
    """α of Assumptions 3 and 6. A link of finite degree meets them for every α."""
    return model.alpha if getattr(model, "infinite_link", False) else np.inf


def rate_in_regime(runs: xr.Dataset, values: xr.DataArray, bound: Array) -> Judgement:
    """The median of `values` grows with n no faster than `bound`, inside the theorem's regime."""
    judged = judged_sizes(runs)
    return rates.rate_at_most(values.isel(n=judged), "n", bound[judged], RATE_TOLERANCE, np.median)


def excess_bound(runs: xr.Dataset, alpha: float) -> Array:
    """The bound (25) on the excess FEM, with one logarithm."""
    n = rates.sizes(runs)
    return (model_of(runs).d / n) ** min(alpha, 1) * np.log(n)


def claim_final_excess(
    findings: Findings, runs: xr.Dataset, rough: xr.Dataset | None = None
) -> None:
    """The runs of a `rough` link are a rival to those of a smooth one."""
    alpha = smoothness(model_of(runs))

    def meets_bound(judged: xr.Dataset, excess: xr.DataArray) -> Judgement:
        return rate_in_regime(judged, excess, excess_bound(judged, alpha))

    rivals = {}
    if rough is not None and alpha >= 1:
        name = f"the link with α = {model_of(rough).alpha:g}"
        rivals[name] = meets_bound(rough, final(rough.excess_fem))
    findings.claim(
        "final_excess" if alpha >= 1 else "final_excess_rough",
        theorem(runs),
        f"Final excess FEM ≲ {'d/n' if alpha >= 1 else '(d/n)^α'} up to one logarithm, for a "
        f"{'smooth' if alpha >= 1 else 'rough'} link: slope of the median",
        meets_bound(runs, final(runs.excess_fem)),
        runs,
        rival_models=rivals,
        met=in_regime(runs).any(),
        pooled=True,
    )
