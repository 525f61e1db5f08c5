"""Theorems 7 and 10: how the final excess FEM grows with d and with the number of indices p."""

import numpy as np

from adaptive_features.core.labels import join, with_slope
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Role, Study
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import DIMENSION_TOLERANCE
from adaptive_features.store.experiments import Experiment, Series, all_series, sweeps_over
from adaptive_features.studies.common import controls, curves, index_theory
from adaptive_features.studies.common.findings import Findings, setting, stacked

STUDY = Study(
    "Theorems 7 and 10: the final excess FEM against d and p, at the largest n. Look for growth "
    "no steeper than the bound, which is drawn through the first point. The noise floor "
    "σ²p(d−p)/n has no free constant.",
    roles={
        "dimension": Role(
            "the factor of d",
            models=("single_index", "multi_index"),
            losses=("sequence",),
            sweeps=("d",),
            takes=lambda each, _: "d" in each.swept,
        ),
        "indices": Role(
            "the factor of p",
            models=("multi_index",),
            losses=("sequence",),
            sweeps=("p",),
            takes=lambda each, _: "p" in each.swept,
        ),
    },
    columns=3,
    axes=(Quantity("final_excess_fem", label="final excess FEM"),),
)


def analyse(findings: Findings, dimension: list[Experiment], indices: list[Experiment]) -> None:
    for key, experiments in (("d", dimension), ("p", indices)):
        for sweep in sweeps_over(all_series(experiments, "sequence"), key):
            _add_factor(findings, sweep, key)


def _add_factor(findings: Findings, sweep: list[Series], key: str) -> None:
    first, cells = sweep[0], [series.runs[-1] for series in sweep]
    x = np.array([getattr(series.model, key) for series in sweep], dtype=float)
    power = min(index_theory.smoothness(first.model), 1) + (key == "p")
    excess = np.array([runs["excess_fem"][:, -1] for runs in cells])
    panel = findings.panel(join(first.title(key), cells[0].label), key, "final_excess_fem")
    label = with_slope("median", estimates.exponent(x, excess, np.median))
    panel.add(x, stacked(map(estimates.median, excess)), label, mark="dots", origin=cells)
    floors = [index_theory.noise_floor(runs.series.model, runs.n) for runs in cells]
    panel.add(x, np.array(floors), "", "σ²p(d−p)/n")
    curves.add_bound(panel, x, x**power, excess[0], "", "bound")
    findings.claim(
        f"factor_of_{key}",
        index_theory.theorem(first),
        f"Final excess FEM ≲ p(dp/n)^min(α,1): slope of the median against {key}",
        curves.rate_at_most(x, x**power, DIMENSION_TOLERANCE, np.median),
        excess,
        {f"one more power of {key} than the bound": controls.with_slope(x, excess, power + 1)},
        join(setting(first, cells[0], key), f"{key} = {x[0]:g}…{x[-1]:g}"),
        met=all(index_theory.in_regime(series)[-1] for series in sweep),
    )
