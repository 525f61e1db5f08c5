"""Figure 3: the energy distance between the predictors under the two losses."""

from collections.abc import Iterator

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import join
from adaptive_features.core.study import BOTH, Role, Study
from adaptive_features.statistics.energy import distance_to_zero
from adaptive_features.statistics.verdicts import at_most
from adaptive_features.store.experiments import Experiment, Runs, loss_pairs
from adaptive_features.studies.common import convergence, equivalence
from adaptive_features.studies.common.findings import Findings

STUDY = Study(
    "Figure 3 of Li and Lin: the energy distance D in L2 between the laws of the predictors under "
    "the sequence loss (Seq) and the empirical loss (GD). Look for D to fall with n, and for S to "
    "end under the margin while the control, the sequence loss at 2σ, stays above it. The gap "
    "is that between coupled partners. The last two rows are the paper's panels. The "
    "unbiased estimate of D can be negative, so its axes are linear near zero.",
    roles={"experiments": Role(losses=BOTH, save=("coefficients",))},
    columns=3,
    main={"converges": "The two losses give the same predictors"},
    axes=convergence.AXES,
    compares_runs=True,
    simulates_control=True,
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    rows = {name: Findings() for name in convergence.ROWS}
    beside_zero, paths = Findings(), Findings()
    for sequence, empirical in loss_pairs(experiments):
        comparison = convergence.judge(findings, rows, sequence, empirical, "coefficients")
        _compare_with_zero(findings, beside_zero, comparison)
        convergence.add_paths(
            paths, comparison, f"{sequence.title()}: D(Seq, GD)", "energy_distance"
        )
    for row in (*rows.values(), beside_zero, paths):
        findings.extend(row)


def _compare_with_zero(
    findings: Findings, row: Findings, comparison: convergence.Comparison
) -> None:
    series, largest, distance = (
        comparison.sequence,
        comparison.pairs[-1],
        comparison.paths[-1].distance,
    )
    panel = row.panel(join(series.title(), largest[0].label), "time", "energy_distance")
    equivalence.add_path(panel, largest[0].time, distance, "D(Seq, GD)", largest)
    to_zero = {}
    for name, runs in zip(("D(Seq, 0)", "D(GD, 0)"), largest, strict=True):
        if runs.finished.sum() > 1:
            products = map(series.model.inner_products, runs.coefficient_steps())
            to_zero[name] = distance_to_zero(products, int(runs.finished.sum()))
            panel.add(runs.time, to_zero[name].estimate(), name, name, origin=runs)
    if "D(Seq, 0)" in to_zero:
        slow = equivalence.compare_runs(*largest, "coefficients", steps=_slowed(largest[0]))
        findings.claim(
            "close",
            equivalence.HYPOTHESIS,
            "The two laws are far closer to each other than to zero: D(Seq, GD)/D(Seq, 0), "
            "averaged over time",
            lambda d: at_most(
                equivalence.ratio(d, to_zero["D(Seq, 0)"]).only_if(comparison.complete), 0.05
            ),
            distance,
            {"a sequence loss that trains four times slower": slow.distance},
            join(series.experiment.name, series.label(), largest[0].label),
        )


def _slowed(runs: Runs) -> Iterator[Array]:
    """At each time t, the predictors that were last recorded by t/4."""
    repeats = np.bincount(np.searchsorted(runs.time, runs.time / 4, side="right") - 1)
    for count, step in zip(repeats, runs.coefficient_steps(), strict=False):
        yield from [step] * count
