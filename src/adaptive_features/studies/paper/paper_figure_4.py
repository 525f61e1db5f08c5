"""The energy distance D between the laws of FEM under the empirical loss and the sequence loss
falls as n grows, partly because both laws narrow: fem_equivalence allows for that. The estimate of
D is unbiased and not smoothed, and a band is one standard deviation of its bootstrap.
"""

from typing import Annotated

from adaptive_features.core.quantities import Quantity
from adaptive_features.studies.common import equivalence, paper_captions
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.runs import n_label
from adaptive_features.studies.study import BOTH, Experiments, Look, Plate, Role

LOOK = Look(
    plate=Plate("Li and Lin, Figure 4", height=1.2),
    # Linear, so that an estimate near zero is not magnified.
    axes=(Quantity("distance_of_fem", label="distance $D$ of FEM", scale="linear"),),
)


def analyse(
    findings: Findings,
    experiments: Annotated[Experiments, Role(losses=BOTH)],
    title: str | None = None,
) -> None:
    for sequence, empirical in equivalence.loss_pairs(experiments):
        panel = findings.panel(paper_captions.title_of(sequence), "time", "distance_of_fem")
        for pair in equivalence.cell_pairs(sequence, empirical):
            distance = equivalence.compare_cells(*pair, "fem").distance
            paper_captions.add_distance(panel, pair, distance, n_label(pair[0]))
    paper_captions.describe(findings, experiments, title)
