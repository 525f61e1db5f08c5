"""The energy distance D in L2 between the laws of the predictors under the sequence loss (Seq) and
the empirical loss (GD), for fixed features, diagonal adaptive ones (Diag) and directional ones
(SIM). Upper row: they are far closer to each other than to zero. Lower row: their distance falls as
n grows, partly because both laws narrow: path_equivalence allows for that. The estimate of D is
unbiased, and a band is one standard deviation of its bootstrap.
"""

from typing import Annotated

from adaptive_features.studies.common import equivalence, paper_captions
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.runs import n_label
from adaptive_features.studies.study import BOTH, Experiments, Look, Plate, Role

LOOK = Look(columns=3, plate=Plate("Li and Lin, Figure 3"), compares_runs=True)
Predictors = Annotated[Experiments, Role(losses=BOTH, save=("coefficients",))]


def analyse(findings: Findings, experiments: Predictors, title: str | None = None) -> None:
    for sequence, empirical in equivalence.loss_pairs(experiments):
        lower = findings.panel(
            paper_captions.title_of(sequence, "D(Seq, GD)"), "time", "energy_distance", 1
        )
        for pair in equivalence.cell_pairs(sequence, empirical):
            distance = equivalence.compare_cells(*pair, "coefficients").distance
            paper_captions.add_distance(lower, pair, distance, n_label(pair[0]))

        # At the largest n.
        upper = findings.panel(
            paper_captions.title_of(sequence, n_label(pair[0])), "time", "energy_distance"
        )
        paper_captions.add_distance(upper, pair, distance, "D(Seq, GD)")
        # These two coincide, so the second is dashed.
        for cell, name, line in zip(pair, ("D(Seq, 0)", "D(GD, 0)"), ("", "D(GD, 0)"), strict=True):
            if to_zero := equivalence.compare_with_zero(cell):
                paper_captions.add_distance(upper, [cell], to_zero, name, line)
    paper_captions.describe(findings, experiments, title)
