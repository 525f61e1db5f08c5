"""Theorems 6 and 9: the time to find the direction, against the dimension."""

import numpy as np

from adaptive_features.core.labels import equation, join, with_slope
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Role, Study
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import DIMENSION_TOLERANCE
from adaptive_features.store.experiments import Experiment, all_series, sweeps_over
from adaptive_features.studies.common import controls, curves, index_theory
from adaptive_features.studies.common.findings import Findings, stacked

STUDY = Study(
    "Theorems 6 and 9: the time at which the alignment reaches ½, against d. Look for points "
    "that run parallel to their bound, which is drawn through the first of them.",
    main={"escape_time": "The direction is found in the predicted time"},
    roles={
        "experiments": Role(
            models=("single_index", "multi_index"), losses=("population",), sweeps=("d",)
        )
    },
    axes=(Quantity("escape_time", label="escape time"),),
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for sweep in sweeps_over(all_series(experiments, "population"), "d"):
        first, cells = sweep[0], [series.runs[-1] for series in sweep]
        d = np.array([series.model.d for series in sweep], dtype=float)
        # A run that never escapes counts as infinitely late, which a median can bear.
        times = np.array([index_theory.escape_times(runs) for runs in cells])
        slope, medians = (
            estimates.exponent(d, times, np.median),
            stacked(map(estimates.median, times)),
        )

        symbol = "r0" if first.experiment.model_name == "single_index" else "m0"
        name = join(equation(symbol, first.model.information_exponent), first.label("d", symbol))
        label, bound = with_slope(name, slope), index_theory.escape_bound(first.model, d)
        panel = findings.panel(first.experiment.title, "d", "escape_time")
        panel.add(d, medians, label, "median", mark="points", origin=cells)
        for late in d[np.isposinf(medians.value)]:
            panel.add(late, np.nan, label, "median beyond the last time", mark="beyond")
        curves.add_bound(panel, d, bound, medians.value[0], label, "bound")
        findings.claim(
            "escape_time",
            index_theory.theorem(first),
            "The escape time is ≲ log d + d^(exponent−1): slope of the median against d",
            curves.rate_at_most(d, bound, DIMENSION_TOLERANCE, np.median),
            times,
            {
                "an information exponent that is one higher": controls.with_slope(
                    d, times, first.model.information_exponent
                )
            },
            join(first.experiment.name, name, f"d = {d[0]:g}…{d[-1]:g}"),
            met=index_theory.in_regime(first).all(),
        )
