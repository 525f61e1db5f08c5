"""FEM of the quadratic network's tangent features along training, and its risk. Each is over its
own teacher's variance, and a curve is the geometric mean over teachers. Look for both to fall at
the same time. The risk ends above the plateau, by an excess that falls like 1/n.
"""

from adaptive_features.statistics.verdicts import below
from adaptive_features.studies.common.estimators import geometric_mean
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import join
from adaptive_features.studies.common.quadratic_risks import (
    Quadratic,
    has_plateau,
    relative_plateau,
)
from adaptive_features.studies.common.runs import each, final, initial, loss_label, n_label, title
from adaptive_features.studies.study import Look

LOOK = Look(is_diagnostic=True)


def analyse(findings: Findings, experiments: Quadratic) -> None:
    for runs in each(experiments, keep="n"):
        cell = runs.isel(n=-1)
        heading = join(title(runs), loss_label(runs), n_label(cell))
        panel = findings.panel(heading, "time", "relative_error")
        for name, colour in (("fem", "FEM"), ("risk", "risk")):
            panel.add(cell.time, geometric_mean(cell[name] / cell.teacher_variance), colour)
        if has_plateau(runs):
            panel.level(geometric_mean(relative_plateau(runs)).value, "", "plateau of (2)")
        findings.claim(
            "fem_falls",
            "Ours",
            "Training lowers the FEM of the tangent features: geometric mean of final over initial",
            below(geometric_mean(final(cell.fem) / initial(cell.fem)), 1),
            cell,
            pooled=True,
        )
