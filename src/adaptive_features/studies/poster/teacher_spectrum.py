"""Behind the poster's spectrum: the share of the trace of A* that its first i eigenvalues hold.
Look for it to rise sooner as the correlation φ grows.
"""

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.quantities import Quantity
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import above
from adaptive_features.studies.common.estimators import mean_of_teachers
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import equation, join
from adaptive_features.studies.common.quadratic_risks import (
    Quadratic,
    teacher_spectrum,
    teacher_sweeps,
)
from adaptive_features.studies.common.runs import model_of
from adaptive_features.studies.study import Look

LOOK = Look(
    is_diagnostic=True,
    axes=(
        Quantity("index", label="index $i$", scale="linear"),
        Quantity("trace_share", label=r"share of $\mathrm{tr}\,A^*$", scale="linear"),
    ),
)


def analyse(findings: Findings, experiments: Quadratic) -> None:
    findings.shows_training = False
    for size, cells in teacher_sweeps(experiments).items():
        panel, leading = findings.panel(size, "index", "trace_share"), []
        for cell in cells:
            model = model_of(cell)
            spectrum = teacher_spectrum(cell)[:, : model.m_star]
            totals, rank = np.cumsum(spectrum.values, axis=1), spectrum.shape[1]
            shares, top = spectrum.copy(data=totals / totals[:, -1:]), -(-rank // 12)
            panel.add(1 + np.arange(rank), mean_of_teachers(shares), equation("phi", model.phi))
            leading.append(shares.values[:, top - 1])
        if len(cells) > 1:
            span = f"φ = {model_of(cells[0]).phi:g}…{model.phi:g}"
            findings.claim(
                "concentrates",
                "Poster, section 5",
                f"A higher φ gathers the spectrum: least gain, from one φ to the next, in the "
                f"share of the trace held by the top {top} eigenvalues",
                above(estimates.bootstrap(_least_step, np.array(leading)), 0),
                join(cell.experiment.item(), size, span),
            )


def _least_step(shares: Array) -> Array:
    return np.diff(shares.mean(axis=-1), axis=-1).min(axis=-1)
