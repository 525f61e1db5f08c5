"""Corollary 8: how does the smoothness α of a link set a single index's final FEM? Left: FEM
against n, with each bound at the least constant that puts no point above it. Right: the slope of
its excess over FEM at the true direction. Look for rough links to do better than their bound.
"""

from typing import Annotated, Any

import numpy as np
import xarray as xr

from adaptive_features.core.quantities import Quantity
from adaptive_features.statistics.verdicts import RATE_TOLERANCE, equals
from adaptive_features.studies.common import index_theory, rates
from adaptive_features.studies.common.estimators import exponent, median
from adaptive_features.studies.common.findings import Findings, Panel
from adaptive_features.studies.common.labels import equation
from adaptive_features.studies.common.runs import each, final, label, model_of
from adaptive_features.studies.study import Experiments, Look, Role

LOOK = Look(
    is_diagnostic=True,
    axes=(
        Quantity("alpha", label=r"smoothness $\alpha$"),
        Quantity("excess_slope", label="slope of the excess FEM", scale="linear"),
    ),
)
Links = Annotated[Experiments, Role(models=("single_index",), losses=("sequence",))]


def analyse(findings: Findings, experiments: Links) -> None:
    links = list(each(experiments, keep="n", loss="sequence"))
    alphas = [index_theory.smoothness(model_of(runs)) for runs in links]
    rough = {alpha: runs for alpha, runs in zip(alphas, links, strict=True) if alpha <= 0.5}
    for runs in links:
        _add_final_fem(findings, runs)
        index_theory.claim_final_excess(findings, runs, rough[max(rough)] if rough else None)
        _add_excess_slope(findings, runs)
    if finite := [alpha for alpha in alphas if np.isfinite(alpha)]:
        alpha, panel = np.geomspace(min(finite), max(finite), 100), _slope_panel(findings)
        panel.add(alpha, -np.minimum(alpha, 1), "", "bound: −min(α, 1)")
        panel.add(alpha, sharp_exponent(alpha), "", "ours: −min(2α/(1+α), 1)")


def sharp_exponent(alpha: Any) -> Any:
    """Of n, in the final excess FEM.

    A tilt of 1 − ρ² ≈ d/n loses the share r·d/n of the term r. FEM keeps the terms up to
    K = n^(1/(α+1)), so the loss is (d/n)·Σ r^−α ≈ (d/n)·K^(1−α) for α < 1.
    """
    return -np.minimum(2 * alpha / (1 + alpha), 1)


def _slope_panel(findings: Findings) -> Panel:
    return findings.panel("excess FEM against n", "alpha", "excess_slope", tier=1)


def _add_final_fem(findings: Findings, runs: xr.Dataset) -> None:
    model, n = model_of(runs), rates.sizes(runs)
    alpha, fem = index_theory.smoothness(model), final(runs.fem)
    bound = rates.slowest(n, index_theory.excess_bound(runs, alpha), n ** (1 / (alpha + 1) - 1))
    panel = findings.panel(equation("d", model.d), "n", "final_fem", tier=1)
    colour = rates.add_rate(panel, fem, label(runs), robust=True)
    rates.add_bound(panel, n, bound, median(fem).value, colour, "Corollary 8")
    findings.claim(
        "final_fem",
        "Corollary 8",
        "Final FEM ≲ (d/n)^min(α,1) log n + n^(−α/(α+1)): slope of the median",
        index_theory.rate_in_regime(runs, fem, bound),
        runs,
        met=index_theory.in_regime(runs).any(),
        pooled=True,
    )


def _add_excess_slope(findings: Findings, runs: xr.Dataset) -> None:
    alpha = index_theory.smoothness(model_of(runs))
    slope = exponent(final(runs.excess_fem), "n", np.median)
    if np.isfinite(alpha):
        _slope_panel(findings).add(alpha, slope, "measured", mark="dots")
    if alpha < 1:
        findings.claim(
            "rough_rate",
            "Ours",
            "For a rough link, the final excess FEM falls like n^(−2α/(1+α)): slope of the median",
            equals(slope, sharp_exponent(alpha), RATE_TOLERANCE),
            runs,
            rival_theories={"n^−α, of Theorem 7's bound": equals(slope, -alpha, RATE_TOLERANCE)},
            met=index_theory.in_regime(runs).any(),
        )
