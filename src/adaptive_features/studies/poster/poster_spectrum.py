"""The eigenvalues of A* = W*ᵀW*/m* that are not zero, for teachers from a 2D AR(1) process. A
higher correlation φ gathers the spectrum in its first components. A line is the mean over teachers,
and its band the 95% interval. The poster does not say how its teachers are scaled: ours have the
trace d.
"""

import numpy as np

from adaptive_features.core.quantities import Quantity
from adaptive_features.studies.common.estimators import mean_of_teachers
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.quadratic_risks import (
    Quadratic,
    remark_if_small,
    teacher_label,
    teacher_spectrum,
    teacher_sweeps,
)
from adaptive_features.studies.common.runs import model_of
from adaptive_features.studies.study import Look, Plate

LOOK = Look(
    plate=Plate("The poster, the teachers' spectrum", width=0.6, height=1.25),
    axes=(
        Quantity("index", label="index $i$", scale="linear"),
        Quantity("eigenvalue", label="eigenvalue $s_i^*$ of $A^*$"),
    ),
)


def analyse(findings: Findings, experiments: Quadratic, title: str | None = None) -> None:
    findings.set_axes(title)
    findings.shows_training = False
    for size, cells in teacher_sweeps(experiments).items():
        panel = findings.panel(size, "index", "eigenvalue")
        for cell in cells:
            model = model_of(cell)
            spectrum = teacher_spectrum(cell)[:, : model.m_star]
            index = 1 + np.arange(spectrum.shape[1])
            panel.add(index, mean_of_teachers(spectrum), teacher_label(cell))
        findings.remarks.append(f"{size}, with {cell.sizes['seed']} teachers for each φ.")
    remark_if_small(findings, experiments)
