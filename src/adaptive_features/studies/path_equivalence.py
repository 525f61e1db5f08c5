"""Whether the laws of the predictors under the two losses converge, beside a control."""

from collections.abc import Iterator

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import join
from adaptive_features.core.study import BOTH, Role, Study
from adaptive_features.statistics.verdicts import at_most
from adaptive_features.store.experiments import Experiment, Runs, loss_pairs
from adaptive_features.studies.common import convergence, equivalence
from adaptive_features.studies.common.findings import Findings

STUDY = Study(
    "Behind Figure 3: the energy distance D in L2 between the laws of the predictors under the two "
    "losses, averaged over training. Look for D to fall with n, and for S to end under the margin "
    "while the control, the sequence loss at 2σ, stays above it. The gap is that between coupled "
    "partners. The unbiased estimate of D can be negative, so its axes may be linear near zero.",
    roles={"experiments": Role(losses=BOTH, save=("coefficients",))},
    columns=3,
    main={"converges": "The two losses give the same predictors"},
    axes=convergence.AXES,
    compares_runs=True,
    simulates_control=True,
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    rows = {name: Findings() for name in convergence.ROWS}
    for sequence, empirical in loss_pairs(experiments):
        comparison = convergence.judge(findings, rows, sequence, empirical, "coefficients")
        _claim_close(findings, comparison)
    for row in rows.values():
        findings.extend(row)


def _claim_close(findings: Findings, comparison: convergence.Comparison) -> None:
    series, largest = comparison.sequence, comparison.pairs[-1]
    if to_zero := equivalence.compare_with_zero(largest[0]):
        slow = equivalence.compare_runs(*largest, "coefficients", steps=_slowed(largest[0]))
        findings.claim(
            "close",
            equivalence.HYPOTHESIS,
            "The two laws are far closer to each other than to zero: D(Seq, GD)/D(Seq, 0), "
            "averaged over time",
            lambda d: at_most(equivalence.ratio(d, to_zero).only_if(comparison.complete), 0.05),
            comparison.paths[-1].distance,
            {"a sequence loss that trains four times slower": slow.distance},
            join(series.experiment.name, series.label(), largest[0].label),
        )


def _slowed(runs: Runs) -> Iterator[Array]:
    """At each time t, the predictors that were last recorded by t/4."""
    repeats = np.bincount(np.searchsorted(runs.time, runs.time / 4, side="right") - 1)
    for count, step in zip(repeats, runs.coefficient_steps(), strict=False):
        yield from [step] * count
