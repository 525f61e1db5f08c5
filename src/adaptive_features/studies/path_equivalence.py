"""Figure 3: the energy distance between the predictors under the two losses."""

from adaptive_features.core.labels import join
from adaptive_features.core.study import BOTH, Role, Study
from adaptive_features.statistics.energy import distance_to_zero
from adaptive_features.statistics.verdicts import at_most
from adaptive_features.store.experiments import Experiment, loss_pairs
from adaptive_features.studies.common import equivalence
from adaptive_features.studies.common.findings import Findings

STUDY = Study(
    "Figure 3 of Li and Lin: energy distance in L2 between the laws of the predictors under "
    "the sequence loss (Seq) and the empirical loss (GD). The unbiased estimate can be "
    "negative, so the axis is linear near zero.",
    roles={"experiments": Role(losses=BOTH, save=("coefficients",))},
    columns=3,
    compares_runs=True,
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    pairs, lower_row = loss_pairs(experiments), Findings()
    for sequence, empirical in pairs:
        by_n = lower_row.panel(f"{sequence.title()}: D(Seq, GD)", "time", "energy_distance")
        distances = equivalence.add_distances(by_n, sequence, empirical, "coefficients")

        largest = sequence.runs[-1], empirical.runs[-1]
        panel = findings.panel(join(sequence.title(), largest[0].label), "time", "energy_distance")
        equivalence.add_path(panel, largest[0].time, distances[-1], "D(Seq, GD)", largest)
        to_zero = {}
        for name, runs in zip(("D(Seq, 0)", "D(GD, 0)"), largest, strict=True):
            if runs.finished.sum() > 1:
                products = map(sequence.model.inner_products, runs.coefficient_steps())
                to_zero[name] = distance_to_zero(products, int(runs.finished.sum()))
                band = equivalence.with_deviation(to_zero[name])
                panel.add(runs.time, band, name, name, band=equivalence.BAND, origin=runs)

        equivalence.claim_convergence(findings, sequence, distances, "the predictors")
        if "D(Seq, 0)" in to_zero:
            findings.claim(
                "close",
                equivalence.HYPOTHESIS,
                "The two laws are far closer to each other than to zero: D(Seq, GD)/D(Seq, 0), "
                "averaged over time",
                at_most(equivalence.ratio(distances[-1], to_zero["D(Seq, 0)"]), 0.05),
                join(sequence.experiment.name, sequence.label(), largest[0].label),
            )
    findings.extend(lower_row)
