"""The feature error measure (FEM) falls during training, alike under the empirical loss (left) and
the sequence loss (right). Diag is the diagonal adaptive feature, and SIM the directional one for a
single index. A line is the mean of the runs, and its band one standard deviation.
"""

from typing import Annotated

from adaptive_features.studies.common import equivalence, paper_captions
from adaptive_features.studies.common.estimators import mean_and_deviation
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.runs import loss_label
from adaptive_features.studies.study import BOTH, Experiments, Look, Plate, Role

LOOK = Look(plate=Plate("Li and Lin, Figure 2", shares_y=True))


def analyse(
    findings: Findings,
    experiments: Annotated[Experiments, Role(losses=BOTH)],
    title: str | None = None,
) -> None:
    for runs in equivalence.empirical_first(experiments):
        if runs.loss.item() in BOTH:
            panel = findings.panel(paper_captions.title_of(runs, loss_label(runs)), "time", "fem")
            panel.add(
                runs.time, mean_and_deviation(runs.fem), hue="n", band="± 1 standard deviation"
            )
    if any(row["low"] <= 0 for row in findings.rows):
        findings.remarks.append("A band runs off the axis where the deviation exceeds the mean.")
    paper_captions.describe(findings, experiments, title)
