"""Whether the laws of FEM under the two losses converge, beside a control."""

from adaptive_features.core.study import BOTH, Role, Study
from adaptive_features.store.experiments import Experiment, loss_pairs
from adaptive_features.studies.common import convergence
from adaptive_features.studies.common.findings import Findings

STUDY = Study(
    "Behind Figure 4: the energy distance D between the laws of FEM under the two losses, averaged "
    "over training. Look for D to fall with n, and for S to end under the margin while the "
    "control, the sequence loss at 2σ, stays above it. The gap is that between coupled partners.",
    roles={"experiments": Role(losses=BOTH)},
    columns=3,
    main={"converges": "The two losses give the same FEM"},
    axes=convergence.AXES,
    simulates_control=True,
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    rows = {name: Findings() for name in convergence.ROWS}
    for sequence, empirical in loss_pairs(experiments):
        convergence.judge(findings, rows, sequence, empirical, "fem")
    for row in rows.values():
        findings.extend(row)
