"""The poster's figure: correlation gathers the teacher's spectrum in its first components."""

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import equation, join
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Role, Study
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import above
from adaptive_features.store.experiments import Experiment, all_series, sweeps_over
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.quadratic_risks import across_correlations

STUDY = Study(
    "The poster's figure: the spectrum of A* for each correlation φ. Look for the first "
    "eigenvalues to grow with φ.",
    main={"concentrates": "Correlation gathers the spectrum"},
    roles={"experiments": Role(models=("quadratic",))},
    axes=(
        Quantity("index", label="index $i$", scale="linear"),
        Quantity("eigenvalue", label="eigenvalue $s_i^*$"),
        Quantity("trace_share", label=r"share of $\mathrm{tr}\,A^*$", scale="linear"),
    ),
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    drawn = set()
    for sweep in sweeps_over(all_series(experiments), "phi"):
        model = sweep[0].model
        title = join(equation("d", model.d), equation("m_star", model.m_star))
        # The teachers do not depend on the student or the loss.
        if (key := (title, *(series.model.phi for series in sweep))) in drawn:
            continue
        drawn.add(key)
        rank, leading = min(model.d, model.m_star), []
        index = np.arange(1, rank + 1)
        for series in sweep:
            runs, label = series.runs[0], equation("phi", series.model.phi)
            spectrum = runs.curves("teacher_spectrum")[:rank]
            shares = np.cumsum(spectrum, axis=0) / spectrum.sum(axis=0)
            for name, values in (("eigenvalue", spectrum), ("trace_share", shares)):
                findings.panel(title, "index", name).add(
                    index, estimates.mean(values), label, origin=runs
                )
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
