"""The poster's (2): is it the least risk that a student of rank r can reach? Look for training on
the population loss to end on its line.
"""

from typing import Annotated

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.simulation.outline import Outline
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import (
    INCONCLUSIVE,
    NOT_SUPPORTED,
    Judgement,
    at_most,
)
from adaptive_features.studies.common.estimators import geometric_mean
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.quadratic_risks import (
    has_plateau,
    relative_plateau,
    relative_risk,
    teacher_spectrum,
)
from adaptive_features.studies.common.runs import each, label
from adaptive_features.studies.study import Experiments, Look, Role

Plateaus = Annotated[Experiments, Role("", ("quadratic",), ("population",), sweeps=("r",))]

LOOK = Look(is_diagnostic=True)


def check(experiments: list[Outline]) -> None:
    for experiment in experiments:
        if not any(model.is_below_teacher_rank for model in experiment.models):
            raise UserError(
                f"{experiment.name!r} has no plateau: it needs an r below the teacher's rank, "
                "min(d, m_star)"
            )


def analyse(findings: Findings, experiments: Plateaus) -> None:
    for sweep in each(experiments, keep=("r", "n"), loss="population"):
        _add_plateau(findings, [runs for runs in each(sweep, keep="n") if has_plateau(runs)])


def _add_plateau(findings: Findings, ranks: list[xr.Dataset]) -> None:
    if not ranks:
        return
    sweep = xr.concat([runs.isel(n=-1) for runs in ranks], "r", coords="different", compat="equals")
    reached, colour = relative_risk(sweep), label(sweep)
    predicted = np.array([relative_plateau(runs) for runs in ranks])
    panel = findings.panel("plateau", "r", "relative_risk")
    for runs in ranks:
        panel.add(
            runs.r, geometric_mean(relative_risk(runs.isel(n=-1))), colour, "trained", mark="dots"
        )
    panel.add(sweep.r, np.exp(np.log(predicted).mean(axis=1)), colour, "equation (2)")

    def agrees_with(formula: Array) -> Judgement:
        gaps = np.abs(reached.values / formula - 1).max(axis=0)
        return at_most(estimates.mean(gaps).positive(), 0.01)

    # A run that was cut short may still be on its way, so it cannot refute (2).
    judgement = agrees_with(predicted)
    settled = np.isin(sweep.stop_reason, ("stationary", "converged")).all()
    if judgement.verdict == NOT_SUPPORTED and not settled:
        judgement = judgement._replace(verdict=INCONCLUSIVE, reason="some runs had not settled")

    rests = [teacher_spectrum(runs).values[-1, :, runs.r.item() :] for runs in ranks]
    truncated = np.array([2 * np.vecdot(rest, rest) + rest.sum(axis=1) ** 2 for rest in rests])
    findings.claim(
        "optimal_student",
        "Poster, (2)",
        "Training on the population loss ends at the risk of (2): mean of each run's worst "
        "relative gap",
        judgement,
        sweep,
        rival_theories={
            "the teacher cut to rank r, without the shift": agrees_with(
                truncated / sweep.teacher_variance.values
            )
        },
        pooled=True,
    )
