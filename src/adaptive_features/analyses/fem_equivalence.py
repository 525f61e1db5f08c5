"""Figure 4: the energy distance between the laws of FEM under the two losses."""

from adaptive_features.analyses import equivalence
from adaptive_features.analyses.experiment import Experiment, join, loss_pairs
from adaptive_features.analyses.findings import Findings, stacked


def analyse(experiments: list[Experiment], findings: Findings) -> None:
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
