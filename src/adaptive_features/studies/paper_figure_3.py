"""Figure 3 of Li and Lin: the energy distance between the predictors under the two losses."""

from adaptive_features.core.study import BOTH, Plate, Role, Study
from adaptive_features.store.experiments import Experiment, loss_pairs
from adaptive_features.studies.common import equivalence, plates
from adaptive_features.studies.common.findings import Findings

STUDY = Study(
    "The energy distance D in L2 between the laws of the predictors under the sequence loss (Seq) "
    "and the empirical loss (GD), for fixed features, diagonal adaptive ones (Diag) and "
    "directional ones (SIM). Upper row: they are far closer to each other than to zero. Lower row: "
    "their distance falls as n grows. The estimate of D is unbiased, and a band is one standard "
    "deviation of its bootstrap.",
    roles={"experiments": Role(losses=BOTH, save=("coefficients",))},
    columns=3,
    plate=Plate("Li and Lin, Figure 3"),
    compares_runs=True,
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    lower_row = Findings()
    for sequence, empirical in loss_pairs(experiments):
        pairs = list(zip(sequence.runs, empirical.runs, strict=True))
        distances = [equivalence.compare_runs(*pair, "coefficients").distance for pair in pairs]

        lower = lower_row.panel(plates.title_of(sequence, "D(Seq, GD)"), "time", "energy_distance")
        for pair, distance in zip(pairs, distances, strict=True):
            plates.add_distance(lower, pair, distance, pair[0].label)

        title = plates.title_of(sequence, sequence.runs[-1].label)
        upper = findings.panel(title, "time", "energy_distance")
        plates.add_distance(upper, pairs[-1], distances[-1], "D(Seq, GD)")
        # These two coincide, so the second is dashed.
        for runs, name, line in zip(
            pairs[-1], ("D(Seq, 0)", "D(GD, 0)"), ("", "D(GD, 0)"), strict=True
        ):
            if to_zero := equivalence.compare_with_zero(runs):
                plates.add_distance(upper, (runs,), to_zero, name, line)
    findings.extend(lower_row)
    plates.describe(findings, experiments)
