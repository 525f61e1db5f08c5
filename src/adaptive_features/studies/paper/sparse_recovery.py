"""Theorems 3 and 11: FEM starts at min(d/n, ‖w*‖²), never rises, and ends at s/n. The theorems ask
for no size of the signal, and leave open from which n they hold. Look for the share of runs that do
all this to reach 90% as n grows, later for a weak signal.
"""

from typing import Annotated

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.quantities import Quantity
from adaptive_features.statistics.crossings import never_rises
from adaptive_features.statistics.verdicts import (
    HIGH_PROBABILITY,
    at_one_constant,
    usually,
)
from adaptive_features.studies.common.estimators import share
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import join
from adaptive_features.studies.common.runs import (
    each,
    finished,
    label,
    loss_label,
    model_of,
    trainer_of,
)
from adaptive_features.studies.study import Experiments, Look, Role

LOOK = Look(
    axes=(Quantity("theorem_share", label="share of runs as in the theorem", scale="linear"),),
)


def analyse(
    findings: Findings, experiments: Annotated[Experiments, Role(models=("sparse",))]
) -> None:
    for runs in each(experiments, keep="n"):
        panel = findings.panel(join(runs.attrs["title"], loss_label(runs)), "n", "theorem_share")
        for cell in each(runs):
            outcomes = cell.stop_time.copy(data=_falls_as_stated(cell))
            panel.add(cell.n, share(outcomes), label(runs), mark="points")
        panel.level(HIGH_PROBABILITY, "", "90%")
        if runs.loss.item() != "population":
            for end in sorted({0, runs.sizes["n"] - 1}):
                _claim(findings, runs.isel(n=end), is_largest=end == runs.sizes["n"] - 1)


def _predicted(cell: xr.Dataset) -> tuple[float, float]:
    """FEM at the start and at t*."""
    model, n = model_of(cell), cell.n.item()
    eps2 = model.noise_level(n)
    return min(model.dimension(n) * eps2, model.s * model.signal**2), model.s * eps2


def _falls_as_stated(cell: xr.Dataset) -> Array:
    fem = cell.fem.values
    has_both_ends = np.isclose(fem[:, [0, -1]], _predicted(cell), rtol=1e-9, atol=0).all(axis=1)
    return has_both_ends & never_rises(fem)


def _claim(findings: Findings, cell: xr.Dataset, *, is_largest: bool) -> None:
    """The theorems' probability 1 − Cd⁻² has an open constant, so a small n cannot refute them."""
    model, n = model_of(cell), cell.n.item()
    judgement = usually(_falls_as_stated(cell), finished(cell))
    as_stated = model.alpha is None and np.isclose(cell.time[-1], model.default_time(n)[1])
    findings.claim(
        "final",
        "Theorem 3" if cell.loss.item() == "sequence" else "Theorem 11",
        "FEM falls from min(d/n, ‖w*‖²) to s/n, and never rises: share of runs",
        judgement if is_largest else at_one_constant(judgement),
        cell,
        met=model.dimension(n) >= n and as_stated and trainer_of(cell) == "flow",
    )
