"""What the figures on the equivalence of the two losses share."""

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.questions.comparison import compare_steps
from adaptive_features.statistics.energy import EnergyPath, Resampled
from adaptive_features.statistics.estimates import Estimate, from_replicates
from adaptive_features.statistics.verdicts import at_most
from adaptive_features.store.experiments import Runs, Series
from adaptive_features.studies.common.findings import Findings, Origin, Panel, setting

BAND = "± bootstrap standard deviation"
HYPOTHESIS = "Path equivalence (section 3.2)"
WIDE_RANGE = 8  # of n, over which a distance that falls like n^−½ shrinks by more than half


def compare_runs(first: Runs, second: Runs, on: str, permutations: int = 0) -> EnergyPath:
    model, predictors = first.series.model, on == "coefficients"
    steps = (
        runs.coefficient_steps() if predictors else runs.curves(on) for runs in (first, second)
    )
    return compare_steps(
        zip(*steps, strict=True),
        (first.finished, second.finished),
        model.inner_products if predictors else None,
        shared_truths=model.random_truth,
        permutations=permutations,
    )


def with_deviation(statistic: Resampled) -> Estimate:
    value, deviation = statistic.value, statistic.deviation
    return Estimate(value, value - deviation, value + deviation)


def add_path(panel: Panel, time: Array, statistic: Resampled, label: str, origin: Origin) -> None:
    panel.add(time, with_deviation(statistic), label, band=BAND, origin=origin)


def add_distances(panel: Panel, sequence: Series, empirical: Series, on: str) -> list[Resampled]:
    """D(Seq, GD) along training, for each n."""
    distances = []
    for pair in zip(sequence.runs, empirical.runs, strict=True):
        distances.append(compare_runs(*pair, on).distance)
        add_path(panel, pair[0].time, distances[-1], pair[0].label, pair)
    return distances


def time_average(statistic: Resampled) -> Resampled:
    return Resampled(statistic.value.mean(), statistic.replicates.mean(axis=1), statistic.runs)


def ratio(top: Resampled, bottom: Resampled) -> Estimate:
    """Of time averages. A denominator that is not clear of zero leaves the ratio unbounded."""
    top, bottom = time_average(top), time_average(bottom)
    count = min(len(top.replicates), len(bottom.replicates))
    above, below = top.replicates[:count], bottom.replicates[:count]
    replicates = np.where(below > 0, above / below, np.copysign(np.inf, above))
    value = top.value / bottom.value if bottom.value > 0 else np.nan
    return from_replicates(value, replicates, min(top.runs, bottom.runs))


def claim_convergence(
    findings: Findings, series: Series, distances: list[Resampled], what: str
) -> None:
    # Each n has the same resampling weights. Reversing one set of them makes the two independent.
    smallest = distances[0]._replace(replicates=distances[0].replicates[::-1])
    shrinkage = ratio(distances[-1], smallest)
    findings.claim(
        "converges",
        HYPOTHESIS,
        f"The laws of {what} under the two losses converge: time-averaged D at the largest n over "
        "that at the smallest",
        at_most(shrinkage.only_if(series.n[-1] >= WIDE_RANGE * series.n[0]), 0.5),
        setting(series).replace("sequence loss, ", ""),
    )
