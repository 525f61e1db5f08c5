"""Figure 2: FEM along training, with a curve for each n."""

import numpy as np

from adaptive_features.core.labels import join
from adaptive_features.core.study import Study
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.store.experiments import Experiment
from adaptive_features.studies.common import diagonal_theory
from adaptive_features.studies.common.findings import Findings

STUDY = Study(
    "Figure 2 of Li and Lin: the feature error measure along training.",
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for experiment in experiments:
        points = [series.label() for series in experiment.series()]
        # The empirical loss stands to the left, as in the paper.
        for series in sorted(
            experiment.series(), key=lambda s: (points.index(s.label()), s.loss != "empirical")
        ):
            panel = findings.panel(join(series.title(), f"{series.loss} loss"), "time", "fem")
            for runs in series.runs:
                fem = runs.curves("fem") if runs.finished.any() else runs["fem"].T
                mean, deviation = fem.mean(axis=1), fem.std(axis=1, ddof=fem.shape[1] > 1)
                spread = Estimate(mean, mean - deviation, mean + deviation)
                band = "± standard deviation over runs"
                panel.add(runs.time, spread, runs.label, "mean", band=band, origin=runs)
                panel.add(runs.time, np.median(fem, axis=1), runs.label, "median", origin=runs)
            if experiment.model_name == "diagonal" and series.loss == "sequence":
                diagonal_theory.claim_monotone(findings, series)
