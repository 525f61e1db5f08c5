"""Behind Figure 4: the energy distance D between the laws of FEM under the sequence loss and under
the empirical one, averaged over training. Look for D to fall with n, and for S, its size beside FEM
itself, to end far lower at the right noise level than at twice that.
"""

from typing import Annotated

from adaptive_features.studies.common import convergence, equivalence
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.study import BOTH, Controls, Experiments, Look, Role

LOOK = Look(is_diagnostic=True, columns=3, axes=convergence.AXES)
BothLosses = Annotated[Experiments, Role(losses=BOTH)]


def analyse(findings: Findings, experiments: BothLosses, controls: Controls) -> None:
    for pair in equivalence.loss_pairs(experiments):
        convergence.judge(findings, pair, controls, "fem")
