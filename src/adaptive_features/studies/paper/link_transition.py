"""Corollary 8: from which n does the link's error exceed the direction's? Look for that n to grow
like d^(1+max(α,1/α)), which is d³ at the smoothness α = ½ and 2, and d² up to logarithms at α = 1.
"""

from typing import Annotated

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.quantities import Quantity
from adaptive_features.statistics.crossings import last_drop
from adaptive_features.statistics.verdicts import EXPONENT_TOLERANCE, equals
from adaptive_features.studies.common import index_theory, rates
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import equation, join, with_slope
from adaptive_features.studies.common.runs import each, final, label, model_of, trainer_of
from adaptive_features.studies.study import Experiments, Look, Role

LOOK = Look(is_diagnostic=True, axes=(Quantity("transition_n", label="$n$ of the transition"),))
AgainstD = Annotated[Experiments, Role("", ("single_index",), ("sequence",), sweeps=("d",))]


def analyse(findings: Findings, experiments: AgainstD) -> None:
    for sweep in each(experiments, keep=("d", "n"), loss="sequence"):
        _add_transition(findings, sweep)


def _transition_n(n: Array, ratios: Array) -> Array:
    """Where the median, which is close to a power of n between two grid points, falls to 1."""
    return np.exp(last_drop(np.log(n), np.log(np.median(ratios, axis=-1)), 0))


def _add_transition(findings: Findings, sweep: xr.Dataset) -> None:
    """From this n on, the direction's error is less than the link's, which is FEM at w*."""
    d, alpha = sweep.d.values.astype(float), index_theory.smoothness(model_of(sweep))
    ends = [final(runs) for runs in each(sweep, keep="n")]
    ratios = [end.excess_fem / (end.fem - end.excess_fem) for end in ends]
    crossings, slope = rates.growth_of_crossing(d, _transition_n, ratios)
    is_borderline = alpha == 1
    if is_borderline:
        # The corollary omits logarithms. Here Σ 1/r gives the excess one, and so that n two.
        _, slope = rates.growth_of_crossing(d, _transition_n, ratios, lambda n: n / np.log(n) ** 2)
    name = join(equation("alpha", alpha), label(sweep, "alpha"), "n/log²n" * is_borderline)
    colour = with_slope(name, slope)
    panel = findings.panel("the link's error takes over", "d", "transition_n", tier=1)
    for x, point in zip(d, crossings, strict=True):
        panel.add(x, point, colour, mark="points")
    if not np.isfinite(alpha):
        return

    predicted, measure = 1 + max(alpha, 1 / alpha), "its exponent"
    rival, rival_exponent = "d^(1+min(α,1/α))", 1 + min(alpha, 1 / alpha)
    measured = np.array([point.value for point in crossings])
    law = d**predicted * (np.log(measured) ** 2 if is_borderline else 1)
    rates.add_bound(panel, d, law, measured, colour, "Corollary 8")
    if is_borderline:
        rival, rival_exponent, measure = "d³, as at α = ½ and 2", 3, "the exponent of n/log²n"
    findings.claim(
        "transition",
        "Corollary 8",
        f"The link's error exceeds the direction's from n = d^(1+max(α,1/α)) on: {measure}",
        equals(slope, predicted, EXPONENT_TOLERANCE),
        sweep,
        rival_theories={rival: equals(slope, rival_exponent, EXPONENT_TOLERANCE)},
        met=model_of(sweep).start == "independent" and trainer_of(sweep) == "flow",
    )
