"""FEM of a quadratic network's tangent features along training, which joins the two papers."""

from adaptive_features.core.labels import join
from adaptive_features.core.study import Role, Study
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import below
from adaptive_features.store.experiments import Experiment, all_series
from adaptive_features.studies.common import controls, curves
from adaptive_features.studies.common.findings import Findings, setting

STUDY = Study(
    "FEM of the quadratic network's tangent features along training. Look for FEM to fall before "
    "the risk does, and for both to end near the plateau.",
    main={"fem_falls": "A quadratic network lowers its FEM"},
    roles={"experiments": Role(models=("quadratic",))},
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for series in all_series(experiments):
        panel = findings.panel(join(series.title(), f"{series.loss} loss"), "time", "error")
        for runs in series.runs:
            curves.add_mean(panel, runs, "fem", runs.label, "FEM")
            curves.add_mean(panel, runs, "risk", runs.label, "risk")
        runs = series.runs[-1]
        panel.level(runs.of_teachers("plateau").mean(), "", "plateau of (2)")
        findings.claim(
            "fem_falls",
            "Ours",
            "Training lowers the FEM of the tangent features: mean of final over initial",
            lambda fem: below(estimates.mean(fem[:, -1] / fem[:, 0]), 1),
            runs["fem"],
            {controls.UNTRAINED: runs["fem"][:, :1]},
            setting(series, runs),
        )
