"""The poster does not name its optimiser. Where does the choice matter?"""

from functools import partial

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import join
from adaptive_features.core.study import Role, Study
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import Judgement, equals
from adaptive_features.store.experiments import Experiment, all_series, sweeps_over
from adaptive_features.studies.common.findings import Findings, setting
from adaptive_features.studies.common.quadratic_risks import relative_risk

STUDY = Study(
    "The same teachers, data and starts under each trainer. Look for the curves to meet from n_c "
    "on. Below it many students fit the data, and the trainer picks among them.",
    roles={"experiments": Role(models=("quadratic",), losses=("empirical",))},
    main={"same_risk": "From n_c on, the trainer does not matter"},
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for sweep in sweeps_over(all_series(experiments, "empirical"), "trainer"):
        first = sweep[0]
        panel = findings.panel(
            join(first.label("trainer")) or first.title("trainer"), "n", "relative_risk"
        )
        for series in sweep:
            panel.against_n(series, relative_risk(series), estimates.mean, series.method)
        panel.add(first.model.hard_threshold, np.nan, "", "n_c of (1)", mark="threshold")
        beyond = first.n >= first.model.hard_threshold
        for series in sweep[1:] if beyond.any() else ():
            risk = relative_risk(series)[beyond]
            findings.claim(
                "same_risk",
                "Ours",
                f"From n_c on, {series.method} ends at the risk of {first.method}: geometric mean "
                "of their ratio",
                partial(_same_risk, relative_risk(first)[beyond]),
                risk,
                {"a trainer that ends 20% higher": 1.2 * risk},
                setting(series),
            )


def _same_risk(reference: Array, risk: Array) -> Judgement:
    value, low, high, decisive = estimates.mean(np.log(risk / reference).mean(axis=0))
    return equals(estimates.Estimate(np.exp(value), np.exp(low), np.exp(high), decisive), 1, 0.1)
