"""Energy distances between stored runs, for the figures on the equivalence of the two losses."""

from collections.abc import Iterable

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.questions.comparison import compare_steps
from adaptive_features.statistics.energy import EnergyPath, Resampled, distance_to_zero
from adaptive_features.statistics.estimates import Estimate, from_replicates
from adaptive_features.store.experiments import Runs
from adaptive_features.studies.common.findings import Origin, Panel

HYPOTHESIS = "Path equivalence (section 3.2)"


def steps_of(runs: Runs, on: str) -> Iterable[Array]:
    return runs.coefficient_steps() if on == "coefficients" else runs.curves(on)


def are_paired(first: Runs, second: Runs) -> bool:
    replicates = {runs.series.experiment.record["replicate"] for runs in (first, second)}
    return (first.series.coupled or second.series.coupled) and len(replicates) == 1


def compare_runs(
    first: Runs, second: Runs, on: str, permutations: int = 0, steps: Iterable[Array] | None = None
) -> EnergyPath:
    """`steps` stands in for those of `first`. Each n has its own resamples."""
    model = first.series.model
    return compare_steps(
        zip(steps_of(first, on) if steps is None else steps, steps_of(second, on), strict=True),
        (np.flatnonzero(first.counted), np.flatnonzero(second.counted)),
        model.inner_products if on == "coefficients" else None,
        paired=are_paired(first, second),
        shared_truths=model.random_truth,
        permutations=permutations,
        stream=first.n,
    )


def compare_with_zero(runs: Runs) -> Resampled | None:
    """D between the predictors' law and the zero function. It takes two runs."""
    if (count := int(runs.counted.sum())) < 2:
        return None
    products = map(runs.series.model.inner_products, runs.coefficient_steps())
    return distance_to_zero(products, count)


def add_path(panel: Panel, time: Array, statistic: Resampled, label: str, origin: Origin) -> None:
    panel.add(time, statistic.estimate(), label, origin=origin)


def ratio(top: Resampled, bottom: Resampled) -> Estimate:
    """Of time averages. A denominator that is not clear of zero leaves the ratio unbounded."""
    top, bottom = top.time_average(), bottom.time_average()
    above, below = top.replicates, bottom.replicates
    replicates = np.where(below > 0, above / below, np.copysign(np.inf, above))
    value = top.value / bottom.value if bottom.value > 0 else np.nan
    return from_replicates(value, replicates, min(top.runs, bottom.runs))
