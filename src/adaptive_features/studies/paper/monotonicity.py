"""Theorems 4 and 5 say that FEM never rises up to t*, which they give only up to a constant c. Each
curve is the share of runs in which FEM has not yet risen by the time that this c would stop them.
Look for a c at which the share is near 1 for every n, and for its fall as training goes on.
"""

from typing import Annotated

import numpy as np
import xarray as xr
from pydantic import Field

from adaptive_features.core.arrays import Array
from adaptive_features.core.quantities import Quantity
from adaptive_features.statistics.crossings import never_rises
from adaptive_features.statistics.verdicts import (
    HIGH_PROBABILITY,
    Judgement,
    at_one_constant,
    usually,
)
from adaptive_features.studies.common import diagonal_theory
from adaptive_features.studies.common.estimators import share
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import equation, join
from adaptive_features.studies.common.runs import each, finished, model_of, n_label, resolves_time
from adaptive_features.studies.study import Experiments, Look, Role

LOOK = Look(
    is_diagnostic=True,
    axes=(Quantity("monotone_share", label="share of monotone runs", scale="linear"),),
)
Diagonal = Annotated[Experiments, Role(models=("diagonal",), losses=("sequence",))]
FAR_PAST = 4  # runs that train this many times longer than the judged t* are its rival


def analyse(
    findings: Findings, experiments: Diagonal, constant: Annotated[float, Field(gt=0)] = 2
) -> None:
    for runs in each(experiments, keep="n", loss="sequence"):
        model, cells = model_of(runs), list(each(runs))
        judged = min(constant, model.c)
        heading = join(diagonal_theory.truth_label(runs, "depth"), equation("depth", model.depth))
        panel = findings.panel(heading, "c", "monotone_share")
        for cell in cells:
            steps = range(1, cell.sizes["step"])
            so_far = np.column_stack([never_rises(cell.fem.values[:, : k + 1]) for k in steps])
            shares = share(cell.fem.isel(step=steps).copy(data=so_far))
            c = _constants(cell)[1:]
            panel.add(c, shares, n_label(cell), shown=c >= judged / 4)
        panel.level(HIGH_PROBABILITY, "", "90%")
        panel.add(judged, np.nan, "", "the judged c", mark="vertical")
        if resolves_time(runs):
            _claim(findings, runs, judged)


def _constants(cell: xr.Dataset) -> Array:
    """For each recorded time, the constant c at which it is the stopping time t*."""
    model = model_of(cell)
    return model.c * cell.time.values / model.default_time(cell.n.item())[1]


def _is_monotone(runs: xr.Dataset, c: float) -> Judgement:
    """Over all n together, up to the first recorded time that reaches the t* of this c."""
    outcomes = [
        never_rises(cell.fem.values[:, : np.searchsorted(_constants(cell), c) + 1])
        for cell in each(runs)
    ]
    return usually(np.concatenate(outcomes), finished(runs).ravel())


def _claim(findings: Findings, runs: xr.Dataset, c: float) -> None:
    last, rivals = model_of(runs).c, {}
    if last >= FAR_PAST * c:
        rivals[f"training on to c = {last:g}"] = _is_monotone(runs, last)
    judgement, met = _is_monotone(runs, c), diagonal_theory.meets_hypotheses(runs)
    findings.claim(
        "monotone",
        diagonal_theory.theorem(runs),
        f"Leaving the rate aside, FEM never rises up to the t* of c = {c:g}: share of runs",
        at_one_constant(judgement) if met else judgement,
        runs,
        rival_models=rivals,
        met=met,
        weaker=True,
    )
