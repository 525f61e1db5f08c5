"""Figure 4: the energy distance between the laws of FEM under the two losses."""

from adaptive_features.core.study import BOTH, Role, Study
from adaptive_features.store.experiments import Experiment, loss_pairs
from adaptive_features.studies.common import convergence
from adaptive_features.studies.common.findings import Findings

STUDY = Study(
    "Figure 4 of Li and Lin: the energy distance D between the laws of FEM under the two losses. "
    "Look for D to fall with n, and for S to end under the margin while the control, the "
    "sequence loss at 2σ, stays above it. The gap is that between coupled partners. The last "
    "row shows D along training.",
    roles={"experiments": Role(losses=BOTH)},
    columns=3,
    main={"converges": "The two losses give the same FEM"},
    axes=convergence.AXES,
    simulates_control=True,
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    rows, paths = {name: Findings() for name in convergence.ROWS}, Findings()
    for sequence, empirical in loss_pairs(experiments):
        comparison = convergence.judge(findings, rows, sequence, empirical, "fem")
        convergence.add_paths(paths, comparison, sequence.title(), "fem_distance")
    for row in (*rows.values(), paths):
        findings.extend(row)
