"""Equation (8): the mean final risk under the empirical loss, over that under the sequence loss and
its rivals. Equation (5): FEM beside the best risk that the same features reach when frozen. Look
for the sequence loss alone to tend to 1, and for each pair of curves to stay together.
"""

from typing import Annotated

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.quantities import Quantity
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import Judgement, at_most, below, equals
from adaptive_features.studies.common import convergence, equivalence, rates
from adaptive_features.studies.common.estimators import bootstrap, mean, seeds_last
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import join
from adaptive_features.studies.common.runs import (
    each,
    final,
    like,
    loss_label,
    title,
    trainer_of,
)
from adaptive_features.studies.study import BOTH, Controls, Experiments, Look, Role

RISK_TOLERANCE = 0.05

LOOK = Look(
    is_diagnostic=True,
    columns=3,
    axes=(Quantity("risk_ratio", label="risk: empirical / other"),),
)
Ratios = Annotated[Experiments, Role("equation (8)", losses=BOTH)]
Frozen = Annotated[Experiments, Role("equation (5)", save=("frozen_risk",))]


def analyse(findings: Findings, ratios: Ratios, frozen: Frozen, controls: Controls) -> None:
    for sequence, empirical in equivalence.loss_pairs(ratios):
        name = sequence.experiment.item()
        others = {
            convergence.NOISIER: like(sequence, controls[name]),
            "the population loss": like(sequence, ratios[name], loss="population"),
        }
        rivals = {rival: final(runs) for rival, runs in others.items() if runs is not None}
        _add_ratio(findings, final(sequence), final(empirical), rivals)
    for runs in each(frozen, keep="n"):
        _add_frozen(findings, runs)


def _add_ratio(
    findings: Findings, sequence: xr.Dataset, empirical: xr.Dataset, rivals: dict[str, xr.Dataset]
) -> None:
    is_fixed, paired = sequence.attrs["ancestor"] == "fixed", bool(sequence.attrs["coupled"])
    panel, judged = findings.panel(title(sequence), "n", "risk_ratio"), {}
    for name, runs in ({"the sequence loss": sequence} | rivals).items():
        for top, bottom in equivalence.cell_pairs(empirical, runs):
            ratio = bootstrap(_ratio_of_means, top.risk, bottom.risk, paired=paired)
            panel.add(top.n, ratio, name.removeprefix("the "), mark="points")
        judged[name] = equals(ratio, 1, RISK_TOLERANCE)
    panel.level(1, "", "equal")
    findings.claim(
        "mean_risk",
        "Equation (8)" if is_fixed else equivalence.HYPOTHESIS,
        "The two losses reach the same mean risk: empirical over sequence",
        judged.pop("the sequence loss"),
        top,
        rival_models=judged,
        met=trainer_of(sequence) == "flow",
    )
    if is_fixed:
        n, risks = rates.sizes(sequence), (empirical.risk, sequence.risk)

        def slope(top: Array, bottom: Array) -> Array:
            return estimates.log_slope(n, _deviation(top, bottom))

        trend = bootstrap(slope, *risks, paired=paired)
        findings.claim(
            "concentrates",
            "Equation (8)",
            "Each run's risk is (1 + o(1)) times the sequence model's mean: slope of the mean "
            "|ratio − 1|",
            below(estimates.widen_for_fit(trend, n, _deviation(*map(seeds_last, risks))), 0),
            empirical,
            met=trainer_of(sequence) == "flow",
        )


def _ratio_of_means(top: Array, bottom: Array) -> Array:
    return top.mean(axis=-1) / bottom.mean(axis=-1)


def _deviation(risks: Array, reference: Array) -> Array:
    return np.abs(risks / reference.mean(axis=-1, keepdims=True) - 1).mean(axis=-1)


def _add_frozen(findings: Findings, runs: xr.Dataset) -> None:
    panel = findings.panel(join(title(runs), loss_label(runs)), "time", "error", tier=1)
    panel.add(runs.time, mean(runs.fem), hue="n", line="FEM")
    panel.add(runs.time, mean(runs.frozen_risk), hue="n", line="best risk when frozen")

    def log_ratios(fem: Array, frozen: Array) -> Array:
        return np.log(fem.mean(axis=-1) / frozen.mean(axis=-1))

    def tracks(fem: xr.DataArray) -> Judgement:
        pair = (seeds_last(each.broadcast_like(runs.fem)) for each in (fem, runs.frozen_risk))
        return at_most(estimates.worst_factor(log_ratios, *(np.vstack(list(v)) for v in pair)), 2)

    findings.claim(
        "frozen_risk",
        "Equation (5)",
        "FEM tracks the best risk of the frozen features: largest factor between their means",
        tracks(runs.fem),
        runs,
    )
