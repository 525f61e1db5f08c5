"""Our stricter question: do the losses also fluctuate alike? D falls with n whenever both laws
concentrate on one path, and the scale-free H does not. Each curve compares one set of runs with the
empirical loss: look for those that stay under the margin.
"""

from collections import defaultdict
from typing import Annotated, NamedTuple

import numpy as np
import xarray as xr
from pydantic import Field

from adaptive_features.core.errors import UserError
from adaptive_features.core.quantities import Quantity
from adaptive_features.simulation.outline import Outline
from adaptive_features.statistics.energy import EnergyPath
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.statistics.verdicts import at_most
from adaptive_features.studies.common import equivalence
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import equation, join
from adaptive_features.studies.common.runs import each, label, model_of, n_label
from adaptive_features.studies.study import Experiments, Look, Role

LOOK = Look(
    is_diagnostic=True,
    axes=(
        Quantity("scale_free", label="scale-free distance $H$", scale="linear"),
        Quantity("largest_scale_free", label="largest $H$", scale="linear"),
    ),
    compares_runs=True,
)
COSINES, PREDICTORS = ("fixed", "diagonal"), ("coefficients",)
Reference = Annotated[
    Experiments,
    Role(
        "each model's runs under the empirical loss, with its other losses",
        COSINES,
        ("empirical",),
        PREDICTORS,
    ),
]
Compared = Annotated[
    Experiments,
    Role(
        "another `replicate` is the null, and changed parameters are a control",
        COSINES,
        (),
        PREDICTORS,
    ),
]


def check(reference: list[Outline], compared: list[Outline]) -> None:
    grids = defaultdict(set)
    for experiment in reference + compared:
        for cell, model in zip(experiment.cells, experiment.models, strict=True):
            length = model.cost(cell.loss, cell.n, 1).coefficients
            grids[experiment.model, cell.n].add((cell.time, length))
    if any(len(found) > 1 for found in grids.values()):
        raise UserError("give those of one model the same `time` and J")
    replicates = {experiment.model: experiment.replicate for experiment in reference}
    if len(replicates) < len(reference) or any(e.model not in replicates for e in compared):
        raise UserError("each model needs one reference, with runs under the empirical loss")
    if any("empirical" in e.grid["loss"] and e.replicate == replicates[e.model] for e in compared):
        raise UserError(
            "a second experiment under the empirical loss shares the draws of the first. Give it "
            "another `replicate`."
        )


class Comparison(NamedTuple):
    key: str  # alike, null or control
    name: str
    cell: xr.Dataset  # at the largest n
    path: EnergyPath


def analyse(
    findings: Findings,
    reference: Reference,
    compared: Compared,
    margin: Annotated[float, Field(gt=0, lt=1)] = 0.01,
) -> None:
    """Runs meet the reference that has their parameters, or are a control for the first."""
    for base in reference.values():
        references = list(each(base, keep="n", loss="empirical"))
        others = [runs for runs in each(base, keep="n") if runs.loss.item() != "empirical"]
        others += [
            runs for runs in each(compared, keep="n") if runs.attrs["model"] == base.attrs["model"]
        ]
        found = []
        for runs in others:
            twin = next((r for r in references if model_of(r) == model_of(runs)), references[0])
            if np.isin(runs.n, twin.n).any():
                found.append(_compare(findings, twin, runs, margin))
        _claims(findings, found, margin)


def _compare(
    findings: Findings, reference: xr.Dataset, other: xr.Dataset, margin: float
) -> Comparison:
    loss, base = other.loss.item(), model_of(reference)
    changed = [
        equation(key, value) for key, value in model_of(other) if value != getattr(base, key)
    ]
    key, colour = ("null", "null: empirical again") if loss == "empirical" else ("alike", loss)
    if changed:
        key, colour = "control", join(f"control: {loss}", *changed)

    heading = join(reference.attrs["model"], label(reference))
    largest = findings.panel(join(heading, "over all times"), "n", "largest_scale_free", 2)
    for pair in equivalence.cell_pairs(reference, other):
        path, n = equivalence.compare_cells(*pair, "coefficients"), pair[0].n
        band = "95% interval, simultaneous over time"
        largest.add(n, path.scale_free.maximum(), colour, mark="points", band=band, runs=pair)

    # At the largest n. At t = 0 all runs coincide, so H is 0/0.
    heading, time = join(heading, n_label(pair[0])), pair[0].time[1:]
    along = findings.panel(heading, "time", "scale_free")
    along.add(
        time, Estimate(*(end[1:] for end in path.scale_free.estimate()[:3])), colour, runs=pair
    )
    for panel in (along, largest):
        panel.level(margin, "", "margin")
    return Comparison(key, colour.partition(": ")[2], pair[1], path)


def _claims(findings: Findings, found: list[Comparison], margin: float) -> None:
    """The null is only drawn: it shows how large H is between two sets of equal law."""
    judged = [(one, at_most(one.path.scale_free.maximum(), margin)) for one in found]
    rivals = {one.name: judgement for one, judgement in judged if one.key == "control"}
    for one, judgement in judged:
        if one.key == "alike":
            statement = "This loss fluctuates as the empirical loss does: largest H"
            findings.claim("alike", "Ours", statement, judgement, one.cell, rival_models=rivals)
