"""Theorem 12, under the empirical loss. Along training, look for FEM to stay under the staircase of
(49) and (50), which has no fitted constant. Against n, look at whether the final FEM falls as fast
as the printed bound, which is drawn through the first point.
"""

from typing import Annotated

import numpy as np
import xarray as xr
from scipy.special import zeta

from adaptive_features.core.arrays import Array
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import (
    at_most,
    at_one_constant,
)
from adaptive_features.studies.common import diagonal_theory
from adaptive_features.studies.common.estimators import mean
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import equation, join
from adaptive_features.studies.common.rates import add_bound, add_rate, sizes
from adaptive_features.studies.common.runs import (
    each,
    final,
    initial,
    model_of,
    n_label,
)
from adaptive_features.studies.study import Experiments, Look, Role

LOOK = Look(is_diagnostic=True, columns=3)
Paths = Annotated[Experiments, Role(models=("diagonal",), losses=("empirical",))]
SMALL = 0.05  # our value of the theorem's arbitrarily small s


def analyse(findings: Findings, experiments: Paths) -> None:
    for runs in each(experiments, keep="n", loss="empirical"):
        model, fem = model_of(runs), final(runs.fem)
        name, truth = equation("depth", model.depth), diagonal_theory.truth_label(runs, "depth")
        _add_path(findings, runs.isel(n=-1), name)
        panel = findings.panel(truth, "n", "final_fem", tier=1)
        colour = add_rate(panel, fem, name)
        add_bound(panel, runs.n, _printed_bound(runs), mean(fem).value, colour, "printed bound")
        _claims(findings, runs)


def _printed_bound(runs: xr.Dataset) -> Array:
    model, n = model_of(runs), sizes(runs)
    misalignment = (1 + SMALL) / ((model.depth + 2) * model.gamma) - 1
    return n ** max(SMALL - model.p / (model.p + 1), misalignment)


def staircase(cell: xr.Dataset, time: Array) -> Array:
    """(49) and (50), of which (32) follows: R(δ) + (N(n^−½) + n^(1/((D+2)γ)))/n.

    R(δ) is the energy of the signals below δ, and N counts those above. A signal of size δ is
    learned by the time log n/(δ·b0^D), whose open constant we take as 1.
    """
    model, n = model_of(cell), cell.n.item()
    delta = np.log(n) / (time * model.initial_b(n) ** model.depth)
    # The signal of rank ℓ has the size ℓ^−(p+1)/2.
    learned = np.floor(delta ** (-2 / (model.p + 1)))
    above_noise = np.floor(n ** (1 / (model.p + 1)) + 1e-9)  # the cube root of 1000 is not 9
    floor = (above_noise + n ** (1 / ((model.depth + 2) * model.gamma))) / n
    return zeta(model.p + 1, learned + 1) + floor


def _add_path(findings: Findings, cell: xr.Dataset, name: str) -> None:
    start = initial(cell.fem).values.mean()
    heading = join(name, diagonal_theory.truth_label(cell, "depth"), n_label(cell))
    panel = findings.panel(heading, "time", "fem")
    panel.add(cell.time, mean(cell.fem))
    time = np.geomspace(cell.time.values[1], cell.time.values[-1], 400)
    bound = staircase(cell, time)
    panel.add(time, bound, "", "staircase", shown=bound < 20 * start)


def _claims(findings: Findings, runs: xr.Dataset) -> None:
    bounds = [staircase(cell, cell.time.values) for cell in each(runs)]
    ratios = (runs.fem / xr.DataArray(bounds, dims=("n", "step"))).transpose("seed", "n", "step")
    stays_under = at_most(estimates.mean(ratios.values.max(axis=(1, 2))), 1)
    met = diagonal_theory.meets_hypotheses(runs)
    findings.claim(
        "staircase",
        "Theorem 12",
        "Leaving the rate aside, FEM stays under the staircase: its largest ratio to it",
        at_one_constant(stays_under) if met else stays_under,
        runs,
        met=met,
        weaker=True,
    )
    diagonal_theory.claim_final_rate(findings, runs)
