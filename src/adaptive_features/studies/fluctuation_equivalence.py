"""Our stricter question: do the two losses also fluctuate alike?

D falls with n whenever both laws concentrate on one path, even if their noise differs. The
scale-free H does not.
"""

from collections import defaultdict
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from adaptive_features.core.errors import UserError
from adaptive_features.core.labels import equation, join
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Outline, Role, Study
from adaptive_features.statistics.energy import PERMUTATIONS, EnergyPath
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.statistics.verdicts import at_least, at_most
from adaptive_features.store.experiments import Experiment, Series, all_series
from adaptive_features.studies.common import equivalence
from adaptive_features.studies.common.findings import Findings, stacked

ROWS = ("scale_free", "p_value", "largest_scale_free", "least_p_value")


def _is_first_empirical(experiment: Outline, listed: list[Outline]) -> bool:
    own = [each for each in listed if each.model == experiment.model and "empirical" in each.losses]
    return bool(own) and own[0] is experiment


def _check(reference: list[Outline], compared: list[Outline], margin: float = 0) -> None:
    grids = defaultdict(set)
    for each in reference + compared:
        for model, loss, n, time in each.cells:
            grids[each.model, n].add((time, model.cost(loss, n, 1).coefficients))
    if any(len(found) > 1 for found in grids.values()):
        raise UserError("give those of one model the same `time` and J")
    replicates = {each.model: each.replicate for each in reference}
    if len(replicates) < len(reference) or any(each.model not in replicates for each in compared):
        raise UserError("each model needs one reference, with runs under the empirical loss")
    if any("empirical" in e.losses and e.replicate == replicates[e.model] for e in compared):
        raise UserError(
            "a second experiment under the empirical loss shares the draws of the first. Give it "
            "another `replicate`."
        )


STUDY = Study(
    "Our stricter question: do the losses also fluctuate alike? Each curve compares one set "
    "of runs with the empirical loss: look for those that stay under the margin. p-values "
    "are adjusted for testing at every time. The smallest possible one is 0.001, where curves "
    "lie on each other.",
    main={"alike": "Another loss also fluctuates like the empirical one"},
    roles={
        "reference": Role(
            "each model's runs under the empirical loss, with its other losses",
            models=("fixed", "diagonal"),
            losses=("empirical",),
            save=("coefficients",),
            takes=_is_first_empirical,
        ),
        "compared": Role(
            "another `replicate` is the null, and changed parameters are a control",
            models=("fixed", "diagonal"),
            save=("coefficients",),
            takes=lambda each, listed: not _is_first_empirical(each, listed),
        ),
    },
    check=_check,
    axes=(
        Quantity("scale_free", label="scale-free distance $H$", scale="linear"),
        Quantity("largest_scale_free", label="largest $H$", scale="linear"),
        Quantity("p_value", label="adjusted $p$-value"),
    ),
    options={"margin": Annotated[float, Field(gt=0, lt=1)]},
    compares_runs=True,
)


def analyse(
    findings: Findings,
    reference: list[Experiment],
    compared: list[Experiment],
    margin: float = 0.01,
) -> None:
    """A series meets the reference that has its parameters, or is a control for the first."""
    rows = {name: Findings() for name in ROWS}
    for base in reference:
        references = base.series("empirical")
        others = [each for each in compared if each.model_name == base.model_name]
        compared_rows = []
        for series in all_series([base, *others]):
            if series not in references:
                like = next((r for r in references if r.model == series.model), references[0])
                compared_rows += _compare(rows, like, series, margin)
        _claims(findings, compared_rows, margin)
    for row in rows.values():
        findings.extend(row)


class _Row(NamedTuple):
    key: str  # alike, null or control
    label: str
    where: str
    path: EnergyPath


def _compare(
    rows: dict[str, Findings], reference: Series, other: Series, margin: float
) -> list[_Row]:
    pairs = [(a, b) for a in reference.runs for b in other.runs if a.n == b.n]
    if not pairs:
        return []
    changed = [equation(k, v) for k, v in other.model if v != getattr(reference.model, k)]
    null = other.loss == reference.loss and not changed
    label = "null: empirical again" if null else other.loss
    label = join(f"control: {other.loss}", *changed) if changed else label
    paths = [equivalence.compare_runs(*pair, "coefficients", PERMUTATIONS) for pair in pairs]

    last, n = pairs[-1], [runs.n for runs, _ in pairs]
    title = join(reference.experiment.model_name, reference.label())
    by_time, by_n = join(title, last[0].label), join(title, "over all times")
    panel = rows["scale_free"].panel(by_time, "time", "scale_free")
    time = last[0].time[1:]  # at t = 0 all runs coincide, so H is 0/0
    value, low, high, _ = paths[-1].scale_free.estimate()
    scale_free = Estimate(value[1:], low[1:], high[1:])
    panel.add(time, scale_free, label, origin=last)
    panel.level(margin, "", "margin")
    panel = rows["p_value"].panel(by_time, "time", "p_value")
    panel.add(time, paths[-1].p_value[1:], label, origin=last)
    panel.level(0.05, "", "5% level")
    panel = rows["largest_scale_free"].panel(by_n, "n", "largest_scale_free")
    largest = stacked(path.scale_free.maximum() for path in paths)
    band = "95% interval, simultaneous over time"
    panel.add(n, largest, label, mark="points", band=band, origin=list(pairs))
    panel.level(margin, "", "margin")
    panel = rows["least_p_value"].panel(by_n, "n", "p_value")
    panel.add(
        n,
        np.array([path.p_value.min() for path in paths]),
        label,
        mark="points",
        origin=list(pairs),
    )
    panel.level(0.05, "", "5% level")

    where = join(other.experiment.name, other.label(), f"{other.loss} loss", last[0].label)
    return [_Row("control" if changed else "null" if null else "alike", label, where, paths[-1])]


def _claims(findings: Findings, rows: list[_Row], margin: float) -> None:
    """The null and the wrong setting are each other's controls."""
    texts = {
        "alike": "This loss fluctuates as the empirical loss does",
        "null": "Null: an independent copy fluctuates as the empirical loss does",
        "control": "Control: a wrong setting is told apart from the empirical loss",
    }
    for row in rows:
        judge, opposite = (at_least, "null") if row.key == "control" else (at_most, "control")
        findings.claim(
            row.key,
            "Ours",
            f"{texts[row.key]}: largest H",
            lambda path, judge=judge: judge(path.scale_free.maximum(), margin),  # type: ignore[misc]
            row.path,
            {each.label.partition(": ")[2]: each.path for each in rows if each.key == opposite},
            row.where,
        )
