"""Theorem 5: does depth steepen the rate of the final FEM? Look for it to do so only where γ is
small. Each bound is that of the proof, drawn through the first point.
"""

from typing import Annotated

import numpy as np
import xarray as xr

from adaptive_features.statistics.verdicts import (
    RATE_TOLERANCE,
    Judgement,
    at_most,
)
from adaptive_features.studies.common import diagonal_theory
from adaptive_features.studies.common.estimators import exponent, mean
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import equation, join, with_slope
from adaptive_features.studies.common.rates import add_bound, add_rate, sizes
from adaptive_features.studies.common.runs import (
    each,
    final,
    initial,
    like,
    loss_label,
    model_of,
)
from adaptive_features.studies.study import BOTH, Experiments, Look, Role

Rates = Annotated[Experiments, Role(models=("diagonal",))]

LOOK = Look(is_diagnostic=True)


def analyse(findings: Findings, rates: Rates) -> None:
    drawn = set()
    for runs in each(rates, keep="n", loss=BOTH):
        model, fem = model_of(runs), final(runs.fem)
        panel = findings.panel(_title(runs), "n", "fem")
        colour = add_rate(panel, fem, equation("depth", model.depth))
        bound = diagonal_theory.final_bound(model, sizes(runs))
        add_bound(panel, runs.n, bound, mean(fem).value, colour, "bound")
        if _title(runs) not in drawn:  # the initial features are the same at every depth
            untrained = initial(runs.fem)
            line = with_slope("untrained", exponent(untrained))
            panel.add(runs.n, mean(untrained), "", line)
            drawn.add(_title(runs))
        diagonal_theory.claim_final_rate(findings, runs, pooled=runs.loss.item() == "sequence")
        _claim_depth_helps(findings, runs, rates[runs.experiment.item()])


def _title(runs: xr.Dataset) -> str:
    return join(loss_label(runs), diagonal_theory.truth_label(runs, "depth"))


def _decays_slowly(runs: xr.Dataset) -> bool:
    """Whether the term of the bound that depth improves is the slower one at depth 0."""
    model = model_of(runs)
    return model.gamma < (model.p + 1) / 2


def _claim_depth_helps(findings: Findings, runs: xr.Dataset, experiment: xr.Dataset) -> None:
    def steepens(deep: xr.Dataset) -> Judgement | None:
        shallow = like(deep, experiment, depth=0)
        if shallow is None:
            return None
        return at_most(exponent(final(deep.fem) / final(shallow.fem)), -RATE_TOLERANCE)

    if not model_of(runs).depth or not _decays_slowly(runs) or not (judgement := steepens(runs)):
        return
    rivals = {}
    for gamma in np.atleast_1d(experiment.get("gamma", [])).tolist():
        other = like(runs, experiment, gamma=gamma)
        if other is not None and not _decays_slowly(other) and (rival := steepens(other)):
            rivals[f"weights that decay fast, γ = {gamma:g}"] = rival
    findings.claim(
        "depth_helps",
        diagonal_theory.theorem(runs),
        "Where the weights decay slowly, depth steepens the rate: slope of FEM(t*) over that at "
        "depth 0",
        judgement,
        runs,
        rival_models=rivals,
        met=diagonal_theory.meets_hypotheses(runs, of_rates=True),
        weaker=True,
    )
