"""Our stricter question: do the two losses also fluctuate alike?

D falls with n whenever both laws concentrate on one path, even if their noise differs. The
scale-free H does not.
"""

import numpy as np

from adaptive_features.analyses import equivalence
from adaptive_features.analyses.experiment import Experiment, Series, all_series, equation, join
from adaptive_features.analyses.findings import Findings, stacked
from adaptive_features.statistics.energy import PERMUTATIONS, EnergyPath
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.statistics.verdicts import at_least, at_most

ROWS = ("scale_free", "p_value", "largest_scale_free", "least_p_value")


def analyse(experiments: list[Experiment], findings: Findings, margin: float = 0.01) -> None:
    """Each model's first experiment under the empirical loss holds the references.

    Any other series is compared with the reference that has its parameters. If none has, it is
    a control for the first.
    """
    rows = {name: Findings() for name in ROWS}
    for model in dict.fromkeys(experiment.model_name for experiment in experiments):
        own = [experiment for experiment in experiments if experiment.model_name == model]
        references = next(filter(None, (experiment.series("empirical") for experiment in own)))
        for series in all_series(own):
            if series not in references:
                reference = next((r for r in references if r.model == series.model), references[0])
                _compare(findings, rows, reference, series, margin)
    for row in rows.values():
        findings.extend(row)


def _compare(
    findings: Findings, rows: dict[str, Findings], reference: Series, other: Series, margin: float
) -> None:
    pairs = [(a, b) for a in reference.runs for b in other.runs if a.n == b.n]
    if not pairs:
        return
    changed = [equation(k, v) for k, v in other.model if v != getattr(reference.model, k)]
    null = other.loss == reference.loss and not changed
    label = "null: empirical again" if null else other.loss
    label = f"control: {join(other.loss, *changed)}" if changed else label
    paths = [equivalence.compare_runs(*pair, "coefficients", PERMUTATIONS) for pair in pairs]

    last, n = pairs[-1], [runs.n for runs, _ in pairs]
    title = join(reference.experiment.model_name, reference.label())
    by_time, by_n = join(title, last[0].label), join(title, "over all times")
    panel = rows["scale_free"].panel(by_time, "time", "scale_free")
    time = last[0].time[1:]  # at t = 0 all runs coincide, so H is 0/0
    value, low, high, _ = equivalence.with_deviation(paths[-1].scale_free)
    scale_free = Estimate(value[1:], low[1:], high[1:])
    panel.add(time, scale_free, label, band=equivalence.BAND, origin=last)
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
    _claim(findings, paths[-1], margin, where, control=bool(changed), null=null)


def _claim(
    findings: Findings, path: EnergyPath, margin: float, where: str, *, control: bool, null: bool
) -> None:
    largest, evidence = (
        path.scale_free.maximum(),
        f"largest H (adjusted p = {path.p_value.min():.3f})",
    )
    if control:
        text = f"Control: a wrong setting is told apart from the empirical loss: {evidence}"
        findings.claim("control", "Ours", text, at_least(largest, margin), where)
    else:
        subject = "Null: an independent copy" if null else "This loss"
        text = f"{subject} fluctuates as the empirical loss does: {evidence}"
        findings.claim("null" if null else "alike", "Ours", text, at_most(largest, margin), where)
