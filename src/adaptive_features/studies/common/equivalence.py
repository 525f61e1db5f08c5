"""Energy distances between stored runs, for the figures on the equivalence of the two losses."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.questions.comparison import Pairing, compare_steps
from adaptive_features.statistics.energy import EnergyPath, Resampled, distance_to_zero
from adaptive_features.statistics.estimates import Estimate, from_replicates
from adaptive_features.studies.common.runs import coefficient_steps, counted, each, model_of

HYPOTHESIS = "Path equivalence (section 3.2)"
Pair = tuple[xr.Dataset, xr.Dataset]


def loss_pairs(experiments: Mapping[str, xr.Dataset] | xr.Dataset) -> Iterator[Pair]:
    """Each setting against n, under the sequence loss and under the empirical one."""
    for runs in each(experiments, keep=("loss", "n")):
        if {"sequence", "empirical"} <= set(runs.loss.values):
            yield runs.sel(loss="sequence"), runs.sel(loss="empirical")


def empirical_first(experiments: Mapping[str, xr.Dataset]) -> Iterator[xr.Dataset]:
    """Each setting against n, with the empirical loss to the left, as in the paper."""
    for runs in each(experiments, keep=("loss", "n")):
        yield from sorted(each(runs, keep="n"), key=lambda part: part.loss.item() != "empirical")


def cell_pairs(first: xr.Dataset, second: xr.Dataset) -> list[Pair]:
    """The two losses' cells at each n that both have."""
    return [(first.sel(n=n), second.sel(n=n)) for n in np.intersect1d(first.n, second.n)]


def steps_of(cell: xr.Dataset, on: str) -> Iterable[Array]:
    return coefficient_steps(cell) if on == "coefficients" else cell[on].values[counted(cell)].T


def compare_cells(
    first: xr.Dataset, second: xr.Dataset, on: str, permutations: int = 0
) -> EnergyPath:
    """Each n has its own resamples."""
    return compare_steps(
        zip(steps_of(first, on), steps_of(second, on), strict=True),
        (np.flatnonzero(counted(first)), np.flatnonzero(counted(second))),
        model_of(first).inner_products if on == "coefficients" else None,
        Pairing.of(first, second),
        permutations=permutations,
        stream=first.n.item(),
    )


def compare_with_zero(cell: xr.Dataset) -> Resampled | None:
    """D between the predictors' law and the zero function. It takes two runs."""
    if (count := int(counted(cell).sum())) < 2:
        return None
    return distance_to_zero(map(model_of(cell).inner_products, coefficient_steps(cell)), count)


def ratio(top: Resampled, bottom: Resampled) -> Estimate:
    """A denominator that is not clear of zero leaves the ratio unbounded."""
    above, below = top.replicates, bottom.replicates
    replicates = np.where(below > 0, above / below, np.copysign(np.inf, above))
    value = top.value / bottom.value if bottom.value > 0 else np.nan
    return from_replicates(value, replicates, min(top.runs, bottom.runs))
