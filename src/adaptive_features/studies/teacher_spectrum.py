"""Whether correlation gathers the teacher's spectrum in its first components."""

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import equation
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Role, Study
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import above
from adaptive_features.store.experiments import Experiment
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.quadratic_risks import across_correlations, teacher_sweeps

STUDY = Study(
    "Behind the poster's spectrum: the share of the trace of A* that its first i eigenvalues hold. "
    "Look for it to rise sooner as the correlation φ grows.",
    main={"concentrates": "Correlation gathers the spectrum"},
    roles={"experiments": Role(models=("quadratic",))},
    axes=(
        Quantity("index", label="index $i$", scale="linear"),
        Quantity("trace_share", label=r"share of $\mathrm{tr}\,A^*$", scale="linear"),
    ),
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for title, sweep in teacher_sweeps(experiments).items():
        model = sweep[0].model
        rank, leading = min(model.d, model.m_star), []
        index = np.arange(1, rank + 1)
        for series in sweep:
            runs, label = series.runs[0], equation("phi", series.model.phi)
            spectrum = runs.of_teachers("teacher_spectrum")[:rank]
            shares = np.cumsum(spectrum, axis=0) / spectrum.sum(axis=0)
            panel = findings.panel(title, "index", "trace_share")
            panel.add(index, estimates.mean(shares), label, origin=runs)
            leading.append(runs["teacher_spectrum"][:, : -(-rank // 12)].sum(axis=1) / model.d)

        def least_step(shares: Array) -> Array:
            return np.diff(shares.mean(axis=-1), axis=-1).min(axis=-1)

        if len(sweep) > 1:
            findings.claim(
                "concentrates",
                "Poster, section 5",
                f"A higher φ gathers the spectrum: least gain, from one φ to the next, in the "
                f"share of the trace held by the top {-(-rank // 12)} eigenvalues",
                lambda shares: above(estimates.bootstrap(least_step, shares), 0),
                np.array(leading),
                {"correlation with no effect": np.array(leading)[[0, 0]]},
                across_correlations(sweep),
            )
