"""Theorem 4: initial and final FEM against n, and the oracle-stopped risk of fixed and adaptive
features. Look for a steeper slope after training. Theory curves have unknown constants, so each is
drawn through the first point.
"""

from typing import Annotated

import xarray as xr

from adaptive_features.studies.common import diagonal_theory
from adaptive_features.studies.common.estimators import mean
from adaptive_features.studies.common.findings import Findings, Panel
from adaptive_features.studies.common.rates import (
    add_best_in_time,
    add_bound,
    add_rate,
    sizes,
)
from adaptive_features.studies.common.runs import each, final, initial, model_of
from adaptive_features.studies.study import Experiments, Look, Role

LOOK = Look(
    is_diagnostic=True,
    columns=3,
)
Rates = Annotated[Experiments, Role("initial and final FEM", ("diagonal",), ("sequence",))]
Oracle = Annotated[
    Experiments, Role("the oracle-stopped risk", ("diagonal", "fixed"), ("sequence",))
]


def analyse(findings: Findings, rates: Rates, oracle: Oracle) -> None:
    for runs in each(rates, keep="n", loss="sequence"):
        _add_fem(findings.panel(diagonal_theory.truth_label(runs), "n", "fem"), runs)
        _claim_initial_rate(findings, runs)
        diagonal_theory.claim_final_rate(findings, runs)
    for runs in each(oracle, keep="n", loss="sequence"):
        name = "fixed" if runs.attrs["ancestor"] == "fixed" else "adaptive"
        panel = findings.panel(diagonal_theory.truth_label(runs), "n", "oracle_risk", tier=1)
        add_best_in_time(panel, runs.risk, name)


def _claim_initial_rate(findings: Findings, runs: xr.Dataset) -> None:
    findings.claim(
        "initial_rate",
        diagonal_theory.theorem(runs),
        "Initial FEM ≍ n^(−p/(p+q)): slope",
        diagonal_theory.has_initial_rate(runs),
        runs,
        met=diagonal_theory.meets_hypotheses(runs, of_rates=True),
    )


def _add_fem(panel: Panel, runs: xr.Dataset) -> None:
    model, n = model_of(runs), sizes(runs)
    for name, fem, bound, line in (
        ("t = 0", initial(runs.fem), diagonal_theory.initial_rate(model, n), "printed rate"),
        ("t = t*", final(runs.fem), diagonal_theory.final_bound(model, n), "bound with log³n"),
    ):
        colour = add_rate(panel, fem, name)
        add_bound(panel, n, bound, mean(fem).value, colour, line)
