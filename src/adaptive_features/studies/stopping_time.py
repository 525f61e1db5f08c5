"""Theorem 4 fixes t* only up to a constant c. What depends on it?"""

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import join
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Role, Study
from adaptive_features.statistics import estimates
from adaptive_features.store.experiments import Experiment, Series, all_series, sweeps_over
from adaptive_features.studies.common import curves, diagonal_theory
from adaptive_features.studies.common.findings import Findings, stacked

STUDY = Study(
    "Theorem 4 stops at t* = c·√(n/log n), and leaves c open. Look at how far the slope of FEM "
    "moves with c, beside the bound as proved and as printed. The other panels stop at the best "
    "recorded time instead, and show the c that this amounts to.",
    roles={
        "constants": Role(
            "the slope against c",
            models=("diagonal",),
            losses=("sequence",),
            sweeps=("c",),
            takes=lambda each, _: "c" in each.swept,
        ),
        "paths": Role(
            "the best stopping time",
            models=("diagonal",),
            losses=("sequence",),
            takes=lambda each, _: "c" not in each.swept,
        ),
    },
    columns=3,
    axes=(
        Quantity("final_slope", label="slope of FEM at $t^*$", scale="linear"),
        Quantity("best_constant", label="$c$ of the best time", scale="linear"),
    ),
)


def analyse(findings: Findings, constants: list[Experiment], paths: list[Experiment]) -> None:
    for sweep in sweeps_over(all_series(constants, "sequence"), "c"):
        model, n = sweep[0].model, sweep[0].n
        panel = findings.panel(join("stopped at t*", sweep[0].label("c")), "c", "final_slope")
        slopes = stacked(estimates.exponent(each.n, each.stack("fem", -1)) for each in sweep)
        origins = [tuple(each.runs) for each in sweep]
        panel.add([each.model.c for each in sweep], slopes, "FEM", mark="points", origin=origins)
        for logarithms, line in ((3, "as proved"), (2, "as printed"), (0, "no logarithm")):
            panel.level(
                curves.slope_of(n, diagonal_theory.final_bound(model, n, logarithms)), "", line
            )
        for series in sweep:
            diagonal_theory.claim_final_rate(findings, series)
    for series in all_series(paths, "sequence"):
        title = join("stopped at the best time", series.label())
        for name, label in (("fem", "FEM"), ("risk", "risk")):
            curves.add_oracle_risk(findings.panel(title, "n", "error"), series, label, name=name)
            _add_best_time(findings, series, title, name, label)


def _add_best_time(findings: Findings, series: Series, title: str, name: str, label: str) -> None:
    each, panel = [], findings.panel(title, "n", "best_constant")
    for runs in series.runs:
        c = runs.time * series.model.c / series.model.default_time(runs.n)[1]

        def best(values: Array, rng: np.random.Generator | None = None, c: Array = c) -> Array:
            step = values.mean(axis=-1).argmin(axis=-1)
            # The minimum lies anywhere between the neighbouring times.
            return np.interp(
                step + (rng.uniform(-1, 1, step.shape) if rng else 0), range(len(c)), c
            )

        each.append(estimates.bootstrap(best, runs[name].T, crossing=True))
        if each[-1].value == c[-1]:
            panel.add(runs.n, np.nan, label, "still falling at the end", mark="beyond")
    panel.add(series.n, stacked(each), label, mark="points", origin=series.runs)
