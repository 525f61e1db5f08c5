"""The least FEM and the least risk along training, against n, and the constant c of Theorem 4's
t* = c·√(n/log n) that would stop there. Look at whether one c serves for all n.
"""

from typing import Annotated

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.quantities import Quantity
from adaptive_features.statistics.crossings import Generator
from adaptive_features.studies.common import rates
from adaptive_features.studies.common.estimators import bootstrap
from adaptive_features.studies.common.findings import Findings, Panel
from adaptive_features.studies.common.labels import join
from adaptive_features.studies.common.runs import each, label, model_of
from adaptive_features.studies.study import Experiments, Look, Role

LOOK = Look(
    is_diagnostic=True,
    axes=(Quantity("best_constant", label="$c$ of the best time", scale="linear"),),
)
Paths = Annotated[Experiments, Role(models=("diagonal",), losses=("sequence",))]


def analyse(findings: Findings, experiments: Paths) -> None:
    for runs in each(experiments, keep="n", loss="sequence"):
        heading = join("stopped at the best time", label(runs))
        for name, colour in (("fem", "FEM"), ("risk", "risk")):
            rates.add_best_in_time(findings.panel(heading, "n", "error"), runs[name], colour)
            for cell in each(runs):
                _add_best_constant(
                    findings.panel(heading, "n", "best_constant"), cell, name, colour
                )


def _add_best_constant(panel: Panel, cell: xr.Dataset, name: str, colour: str) -> None:
    model, n = model_of(cell), cell.n.item()
    c = cell.time.values * model.c / model.default_time(n)[1]

    def best(values: Array, rng: Generator = None) -> Array:
        step = values.mean(axis=-1).argmin(axis=-1)
        # The minimum lies anywhere between the neighbouring times.
        return np.interp(step + (rng.uniform(-1, 1, step.shape) if rng else 0), range(len(c)), c)

    found = bootstrap(best, cell[name], crossing=True)
    panel.add(n, found, colour, mark="points")
    if found.value == c[-1]:
        panel.add(n, np.nan, colour, "still falling at the end", mark="beyond")
