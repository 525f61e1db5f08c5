"""Does correlation save samples? Each panel shows the samples that a student needs to reach a
target risk. Look for them to fall with φ where the target is common to all φ, but hardly where it
is twice each teacher's own plateau. The claims judge these same targets.
"""

from functools import partial
from typing import Annotated

import numpy as np
import xarray as xr
from pydantic import Field

from adaptive_features.core.arrays import Array
from adaptive_features.core.quantities import Quantity
from adaptive_features.questions.scaling import estimate_samples, samples_needed
from adaptive_features.statistics.crossings import Generator
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.statistics.verdicts import (
    below,
    equals,
)
from adaptive_features.studies.common import rates
from adaptive_features.studies.common.estimators import bootstrap
from adaptive_features.studies.common.findings import Findings, Panel
from adaptive_features.studies.common.quadratic_risks import (
    has_plateau,
    relative_plateau,
    relative_risk,
)
from adaptive_features.studies.common.runs import each, label, model_of
from adaptive_features.studies.study import Experiments, Look, Role

NEAR_PLATEAU = 0.1  # relative risk above the plateau that counts as having arrived

LOOK = Look(
    is_diagnostic=True,
    axes=(Quantity("samples_needed", label="samples needed / $n_c$", scale="linear"),),
)
Students = Annotated[Experiments, Role(models=("quadratic",), losses=("empirical",))]


def analyse(
    findings: Findings, trained: Students, target: Annotated[float, Field(gt=0)] | None = None
) -> None:
    for sweep in each(trained, keep=("phi", "n"), loss="empirical"):
        correlations = list(each(sweep, keep="n"))
        common = target or relative_plateau(correlations[0]).values.mean() + NEAR_PLATEAU
        panel = findings.panel(f"target: {_described(target)}", "phi", "samples_needed")
        for runs in correlations:
            _add_samples(panel, runs, common, label(sweep))
        panel = findings.panel("target: twice each φ's own plateau", "phi", "samples_needed")
        for runs in filter(has_plateau, correlations):
            _add_samples(panel, runs, 2 * relative_plateau(runs).values.mean(), label(sweep))
        if len(correlations) > 1 and has_plateau(sweep):
            _claim_correlation_helps(findings, sweep, correlations[0], correlations[-1], target)


def _described(target: float | None) -> str:
    return (
        f"{target:g} Var f*" if target else f"{NEAR_PLATEAU:g} Var f* above the lowest φ's plateau"
    )


def _add_samples(panel: Panel, runs: xr.Dataset, target: float, colour: str) -> None:
    model, risk, plateau = model_of(runs), relative_risk(runs), relative_plateau(runs)
    found = estimate_samples(rates.sizes(runs), risk.values, plateau.values, target)
    needed = Estimate(*found[:3]).over(model.hard_threshold)
    if found.n in (0, np.inf):
        panel.add(model.phi, np.nan, colour, found.status, mark="beyond" if found.n else "below")
        needed = Estimate(np.nan, np.nan, np.nan)
    panel.add(model.phi, needed, colour, mark="points", runs=[runs])
    panel.add(np.nan, 1, "", "n_c of (1)", mark="threshold")


def _claim_correlation_helps(
    findings: Findings, sweep: xr.Dataset, low: xr.Dataset, high: xr.Dataset, common: float | None
) -> None:
    samples = relative_risk(low), relative_plateau(low), relative_risk(high), relative_plateau(high)
    low_n, high_n = rates.sizes(low), rates.sizes(high)

    def needed(*resampled: Array, own_plateau: bool, rng: Generator = None) -> Array:
        """The ratio of the samples needed, and its least and greatest value off the grids."""
        low_risk, low_plateau, high_risk, high_plateau = resampled
        target = high_target = low_plateau.mean(axis=-1) + NEAR_PLATEAU
        if common:
            target = high_target = np.full_like(target, common)
        if own_plateau:
            target, high_target = 2 * low_plateau.mean(axis=-1), 2 * high_plateau.mean(axis=-1)
        top = samples_needed(high_n, high_risk, high_target, rng)
        bottom = samples_needed(low_n, low_risk, target, rng)
        nearest = np.clip(top, *high_n[[0, -1]]) / np.clip(bottom, *low_n[[0, -1]])
        least = np.minimum(top, high_n[-1]) / np.maximum(bottom, low_n[0])
        most = np.maximum(top, high_n[0]) / np.minimum(bottom, low_n[-1])
        return np.stack([nearest, least, most], axis=-1)

    goals = (
        (
            "same_target",
            "Poster, finding 3",
            f"a common target, {_described(common)}",
        ),
        ("own_plateau", "Ours", "twice each φ's own plateau"),
    )
    for key, source, goal in goals:
        statistic = partial(needed, own_plateau=key == "own_plateau")
        found = bootstrap(statistic, *samples, crossing=True).positive()
        ratio = Estimate(found.value[0], found.low[1], found.high[2], found.decisive)
        findings.claim(
            f"correlation_helps_{key}",
            source,
            f"Correlation reduces the samples needed for {goal}: "
            "n at the highest φ over n at the lowest",
            below(ratio, 1),
            sweep,
            rival_theories={"a threshold that is free of φ, as (1) is": equals(ratio, 1, 0.05)},
            met=model_of(low).is_low_rank,
            pooled=key == "own_plateau",
        )
