"""Is it better to train at a low rank, or to train at full rank and then compress by the poster's
(2)? Each curve is the risk of the first over that of the second. Above 1, compressing is better.
"""

from typing import Annotated

import numpy as np
import xarray as xr

from adaptive_features.core.errors import UserError
from adaptive_features.core.quantities import Quantity
from adaptive_features.simulation.outline import Outline
from adaptive_features.statistics.verdicts import above
from adaptive_features.studies.common.estimators import geometric_mean
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import equation
from adaptive_features.studies.common.quadratic_risks import (
    add_hard_threshold,
    has_plateau,
    relative_risk,
)
from adaptive_features.studies.common.runs import each, label, model_of
from adaptive_features.studies.study import Experiments, Look, Role

NEAR_THRESHOLD = 0.15  # the distance from n_c, in n_c, within which compression is judged

LOOK = Look(
    is_diagnostic=True, axes=(Quantity("compression_ratio", label="risk: low rank / compressed"),)
)
Students = Annotated[Experiments, Role("", ("quadratic",), ("empirical",), sweeps=("r",))]


def check(experiments: list[Outline]) -> None:
    for experiment in experiments:
        students = list(zip(experiment.cells, experiment.models, strict=True))
        full = {cell.n for cell, model in students if model.is_full_rank}
        low = {cell.n for cell, model in students if model.is_below_teacher_rank}
        if not full & low:
            raise UserError(
                f"{experiment.name!r} needs the full rank r = min(d, m), and an r below the "
                "teacher's rank, at the same n"
            )


def analyse(findings: Findings, experiments: Students) -> None:
    for sweep in each(experiments, keep=("r", "n"), loss="empirical"):
        _add_compression(findings, list(each(sweep, keep="n")))


def _add_compression(findings: Findings, ranks: list[xr.Dataset]) -> None:
    """Each low rank, trained as such, beside the full-rank student cut to that rank."""
    *lower, full = ranks
    model = model_of(full)
    if not model.is_full_rank:
        return
    for runs in (runs for runs in lower if has_plateau(runs) and np.array_equal(runs.n, full.n)):
        compressed = full.shifted_risk[..., runs.r.item() - 1] / full.teacher_variance
        shifted = relative_risk(runs) / compressed.variable
        panel = findings.panel(label(runs, "phi"), "n", "compression_ratio", tier=1)
        panel.add(runs.n, geometric_mean(shifted), equation("phi", model.phi), mark="points")
        panel.level(1, "", "equal")
        add_hard_threshold(panel, runs)

        near = {"n": np.abs(runs.n.values - model.hard_threshold).argmin()}
        if abs(runs.n[near] / model.hard_threshold - 1) < NEAR_THRESHOLD:
            findings.claim(
                "compress_after",
                "Ours",
                "Near n_c, training at full rank and then compressing by (2) beats training at "
                "low rank: risk of the second over the first",
                above(geometric_mean(shifted[near]), 1),
                runs.isel(near),
                pooled=True,
            )
