"""Figure 4: the energy distance between the laws of FEM under the two losses."""

from adaptive_features.core.labels import join
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import BOTH, Role, Study
from adaptive_features.store.experiments import Experiment, loss_pairs
from adaptive_features.studies.common import equivalence
from adaptive_features.studies.common.findings import Findings, stacked

STUDY = Study(
    "Figure 4 of Li and Lin: energy distance between the laws of FEM under the two losses, "
    "along training and averaged over the recorded times.",
    roles={"experiments": Role(losses=BOTH)},
    columns=3,
    axes=(Quantity("mean_fem_distance", label="time average of $D$", scale="signed"),),
    compares_runs=True,
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    lower_row = Findings()
    for sequence, empirical in loss_pairs(experiments):
        start = getattr(sequence.model, "start", None)
        title = join(sequence.title(), "independent starts" * (start == "independent"))
        panel = findings.panel(title, "time", "fem_distance")
        distances = equivalence.add_distances(panel, sequence, empirical, "fem")

        averages = stacked(
            equivalence.with_deviation(equivalence.time_average(d)) for d in distances
        )
        origins = list(zip(sequence.runs, empirical.runs, strict=True))
        summary = lower_row.panel(title, "n", "mean_fem_distance")
        summary.add(sequence.n, averages, mark="points", band=equivalence.BAND, origin=origins)
        equivalence.claim_convergence(findings, sequence, distances, "FEM")
    findings.extend(lower_row)
