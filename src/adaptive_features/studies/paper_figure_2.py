"""Figure 2 of Li and Lin: FEM along training."""

import numpy as np

from adaptive_features.core.study import BOTH, Plate, Role, Study
from adaptive_features.statistics import estimates
from adaptive_features.store.experiments import Experiment
from adaptive_features.studies.common import curves, plates
from adaptive_features.studies.common.findings import Findings

STUDY = Study(
    "The feature error measure (FEM) falls during training, alike under the empirical loss (left) "
    "and the sequence loss (right). Diag is the diagonal adaptive feature, and SIM the directional "
    "one for a single index. A line is the mean of the runs, and its band one standard deviation.",
    roles={"experiments": Role(losses=BOTH)},
    plate=Plate("Li and Lin, Figure 2", shares_y=True),
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for series in curves.empirical_first(experiments):
        if series.loss not in BOTH:
            continue
        panel = findings.panel(plates.title_of(series, f"{series.loss} loss"), "time", "fem")
        for runs in series.runs:
            fem = runs.curves("fem")
            deviation = fem.std(axis=1, ddof=1) if fem.shape[1] > 1 else np.nan
            band = estimates.with_deviation(estimates.mean(fem).value, deviation)
            panel.add(runs.time, band, runs.label, band="± 1 standard deviation", origin=runs)
    if any(row["low"] <= 0 for row in findings.rows):
        findings.remarks.append("A band runs off the axis where the deviation exceeds the mean.")
    plates.describe(findings, experiments)
