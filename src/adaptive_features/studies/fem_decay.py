"""The median and the mean of FEM along training, with a curve for each n."""

from adaptive_features.core.labels import join
from adaptive_features.core.study import Study
from adaptive_features.statistics import estimates
from adaptive_features.store.experiments import Experiment
from adaptive_features.studies.common import curves, diagonal_theory
from adaptive_features.studies.common.findings import Findings

STUDY = Study(
    "Behind Figure 2: the median and the mean of the feature error measure along training. Look "
    "for the same fall under both losses. Where the mean leaves the median, a few runs are late or "
    "stuck.",
    main={"monotone": "FEM falls along training"},
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for series in curves.empirical_first(experiments):
        panel = findings.panel(join(series.title(), f"{series.loss} loss"), "time", "fem")
        for runs in series.runs:
            median, mean = (f(runs.curves("fem")) for f in (estimates.median, estimates.mean))
            panel.add(runs.time, median, runs.label, "median", origin=runs)
            panel.add(runs.time, mean, runs.label, "mean", mark="whiskers", origin=runs)
        if series.experiment.model_name == "diagonal" and series.loss == "sequence":
            diagonal_theory.claim_monotone(findings, series.runs[-1])
