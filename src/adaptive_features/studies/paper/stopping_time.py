"""Theorems 4 and 5, against the constant c of their stopping time t*. Upper row: the slope of FEM
at t* against n. Lower row: the share of runs in which FEM has not risen before t*. Slopes at these
n are transients, so printed_rate judges the rate.
"""

from typing import Annotated

import numpy as np
import xarray as xr

from adaptive_features.core.quantities import Quantity
from adaptive_features.statistics.crossings import never_rises
from adaptive_features.statistics.verdicts import (
    HIGH_PROBABILITY,
)
from adaptive_features.studies.common import diagonal_theory, rates
from adaptive_features.studies.common.estimators import exponent, share
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import equation, join
from adaptive_features.studies.common.runs import (
    each,
    final,
    model_of,
    resolves_time,
)
from adaptive_features.studies.study import Experiments, Look, Role

LOOK = Look(
    is_diagnostic=True,
    columns=3,
    axes=(
        Quantity("final_slope", label="slope of FEM at $t^*$", scale="linear"),
        Quantity("monotone_share", label="share of monotone runs", scale="linear"),
    ),
)
Constants = Annotated[Experiments, Role("", ("diagonal",), ("sequence",), sweeps=("c",))]
PRINTED, PROVED = 2, 3  # the power of log n in the bound, over p/(p+1)


def analyse(findings: Findings, constants: Constants) -> None:
    for sweep in each(constants, keep=("c", "n"), loss="sequence"):
        _draw(findings, sweep)


def _is_monotone(runs: xr.Dataset) -> xr.DataArray:
    fem = runs.fem.transpose(..., "seed", "step")
    outcomes = never_rises(fem.values.reshape(-1, fem.sizes["step"]))
    return fem.isel(step=0, drop=True).copy(data=outcomes.reshape(fem.shape[:-1]))


def _draw(findings: Findings, sweep: xr.Dataset) -> None:
    model, n = model_of(sweep), rates.sizes(sweep)
    heading = join(equation("depth", model.depth), diagonal_theory.truth_label(sweep, "depth"))
    slopes = findings.panel(heading, "c", "final_slope")
    for runs in each(sweep, keep="n"):
        slopes.add(runs.c, exponent(final(runs.fem)), mark="points")
    for logarithms, line in ((PRINTED, "bound as printed"), (PROVED, "bound as proved")):
        slopes.level(rates.slope_of(n, diagonal_theory.final_bound(model, n, logarithms)), "", line)
    if resolves_time(sweep):
        shares = findings.panel(heading, "c", "monotone_share", tier=1)
        shares.add(sweep.c, share(_is_monotone(sweep)), hue="n", mark="points")
        shares.add(np.nan, HIGH_PROBABILITY, "", "90%", mark="threshold")
