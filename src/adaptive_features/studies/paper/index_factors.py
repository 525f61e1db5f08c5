"""Theorems 7 and 10: the final excess FEM against d and p, at the largest n. Look for growth no
steeper than the bound, which is drawn through the first point. The
noise floor σ²p(d−p)/n has no free constant.
"""

from typing import Annotated

import numpy as np
import xarray as xr

from adaptive_features.core.errors import UserError
from adaptive_features.core.quantities import Quantity
from adaptive_features.simulation.outline import Outline
from adaptive_features.statistics.verdicts import DIMENSION_TOLERANCE
from adaptive_features.studies.common import index_theory, rates
from adaptive_features.studies.common.estimators import exponent, median
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import join, with_slope
from adaptive_features.studies.common.runs import each, final, label, model_of, n_label
from adaptive_features.studies.study import Experiments, Look, Role

LOOK = Look(
    is_diagnostic=True, columns=3, axes=(Quantity("final_excess_fem", label="final excess FEM"),)
)
AgainstD = Annotated[
    Experiments, Role("the factor of d", index_theory.MODELS, ("sequence",), sweeps=("d",))
]
AgainstP = Annotated[
    Experiments, Role("the factor of p", ("multi_index",), ("sequence",), sweeps=("p",))
]


def check(dimension: list[Outline], indices: list[Outline]) -> None:
    if any("n" in experiment.following for experiment in (*dimension, *indices)):
        raise UserError("the factors are measured at one n, so n cannot follow a parameter")


def analyse(findings: Findings, dimension: AgainstD, indices: AgainstP) -> None:
    for key, experiments in (("d", dimension), ("p", indices)):
        for sweep in each(experiments, keep=(key, "n"), loss="sequence"):
            _add_factor(findings, sweep.isel(n=-1), key)


def _add_factor(findings: Findings, sweep: xr.Dataset, key: str) -> None:
    x, excess, cells = sweep[key].values.astype(float), final(sweep.excess_fem), list(each(sweep))
    power = min(index_theory.smoothness(model_of(sweep)), 1) + (1 if key == "p" else 0)
    panel = findings.panel(
        join(sweep.attrs["ancestor"].replace("_", " "), label(sweep), n_label(sweep)),
        key,
        "final_excess_fem",
    )
    colour = with_slope("median", exponent(excess, key, np.median))
    panel.add(sweep[key], median(excess), colour, mark="dots")
    floors = [index_theory.noise_floor(model_of(cell), cell.n.item()) for cell in cells]
    panel.add(x, floors, "", "σ²p(d−p)/n")
    rates.add_bound(panel, x, x**power, median(excess).value, "", "bound")
    findings.claim(
        f"factor_of_{key}",
        index_theory.theorem(sweep),
        f"Final excess FEM ≲ p(dp/n)^min(α,1): slope of the median against {key}",
        rates.rate_at_most(excess, key, x**power, DIMENSION_TOLERANCE, np.median),
        sweep,
        met=all(map(index_theory.in_regime, cells)),
    )
