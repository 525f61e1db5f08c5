"""The poster's first figure: the teachers' eigenvalues."""

import numpy as np

from adaptive_features.core.labels import equation
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Plate, Role, Study
from adaptive_features.statistics import estimates
from adaptive_features.store.experiments import Experiment
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.quadratic_risks import remark_if_small, teacher_sweeps

STUDY = Study(
    "The eigenvalues of A* = W*ᵀW*/m* that are not zero, for teachers from a 2D AR(1) process. A "
    "higher correlation φ gathers the spectrum in its first components. A line is the mean over "
    "teachers, and its band the 95% interval. The poster does not say how its teachers are "
    "scaled: ours have the trace d.",
    roles={"experiments": Role(models=("quadratic",))},
    plate=Plate("The poster, the teachers' spectrum", width=0.6, height=1.25),
    axes=(
        Quantity("index", label="index $i$", scale="linear"),
        Quantity("eigenvalue", label="eigenvalue $s_i^*$ of $A^*$"),
    ),
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for title, sweep in teacher_sweeps(experiments).items():
        panel = findings.panel(title, "index", "eigenvalue")
        for series in sweep:
            runs, rank = series.runs[0], min(series.model.d, series.model.m_star)
            spectrum = estimates.mean(runs.of_teachers("teacher_spectrum")[:rank])
            label = equation("phi", series.model.phi)
            panel.add(np.arange(1, rank + 1), spectrum, label, origin=runs)
        findings.remarks.append(f"{title}, with {len(runs.finished)} teachers for each φ.")
    remark_if_small(findings, experiments)
