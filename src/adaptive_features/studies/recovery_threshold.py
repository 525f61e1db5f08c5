"""The poster's (1): the n from which a full-rank student recovers the teacher."""

from functools import partial

import numpy as np

from adaptive_features.core.labels import equation, join
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Role, Study
from adaptive_features.models.quadratic.theory import hard_threshold
from adaptive_features.statistics import estimates
from adaptive_features.statistics.crossings import critical_n
from adaptive_features.statistics.verdicts import equals
from adaptive_features.store.experiments import Experiment, all_series, sweeps_over
from adaptive_features.studies.common.findings import Findings, setting, stacked
from adaptive_features.studies.common.quadratic_risks import (
    RECOVERED,
    THRESHOLD_TOLERANCE,
    relative_risk,
)

STUDY = Study(
    "The poster's (1): how often a student recovers the teacher (risk below 1e-4 Var f*), and"
    " the n from which half of the runs do.",
    roles={"experiments": Role(models=("quadratic",), losses=("empirical",), sweeps=("m_star",))},
    axes=(
        Quantity("n_linear", label="samples $n$", scale="linear"),
        Quantity("recovery_threshold", label="recovery threshold $n$", scale="linear"),
    ),
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for sweep in sweeps_over(all_series(experiments, "empirical"), "m_star"):
        d = sweep[0].model.d
        title = join(equation("d", d), sweep[0].label("d", "m_star"))
        by_n, thresholds = findings.panel(title, "n_linear", "recovery"), []
        for series in sweep:
            model, recovered = series.model, relative_risk(series) < RECOVERED
            label = equation("m_star", model.m_star)
            by_n.add(series.n, estimates.share(recovered), label, mark="points", origin=series.runs)
            by_n.add(model.hard_threshold, np.nan, label, "n_c of (1)", mark="vertical")

            found = estimates.bootstrap(partial(critical_n, series.n, rate=0.5), recovered)
            thresholds.append(found)
            ratio = found.over(model.hard_threshold).only_if(series.all_finished)
            findings.claim(
                "hard_threshold",
                "Poster, (1)",
                "Perfect recovery sets in at n_c: the n from which half recover, over n_c",
                equals(ratio, 1, THRESHOLD_TOLERANCE),
                setting(series),
                met=model.r == d and model.sigma == 0,
            )

        widths = [series.model.m_star for series in sweep]
        panel = findings.panel(title, "m_star", "recovery_threshold")
        origins = [tuple(series.runs) for series in sweep]
        panel.add(widths, stacked(thresholds), "", "measured", mark="dots", origin=origins)
        every = np.arange(widths[0], widths[-1] + 1)
        panel.add(every, np.array([hard_threshold(d, m) for m in every]), "", "n_c of (1)")
