"""Figure 4 of Li and Lin: the energy distance between the laws of FEM under the two losses."""

from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import BOTH, Plate, Role, Study
from adaptive_features.store.experiments import Experiment, loss_pairs
from adaptive_features.studies.common import equivalence, plates
from adaptive_features.studies.common.findings import Findings

STUDY = Study(
    "The energy distance D between the laws of FEM under the empirical loss and the sequence loss "
    "falls as n grows. The estimate of D is unbiased and not smoothed, and a band is one standard "
    "deviation of its bootstrap.",
    roles={"experiments": Role(losses=BOTH)},
    plate=Plate("Li and Lin, Figure 4", height=1.2),
    # Linear, so that an estimate near zero is not magnified.
    axes=(Quantity("distance_of_fem", label="distance $D$ of FEM", scale="linear"),),
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for sequence, empirical in loss_pairs(experiments):
        panel = findings.panel(plates.title_of(sequence), "time", "distance_of_fem")
        for pair in zip(sequence.runs, empirical.runs, strict=True):
            distance = equivalence.compare_runs(*pair, "fem").distance
            plates.add_distance(panel, pair, distance, pair[0].label)
    plates.describe(findings, experiments)
