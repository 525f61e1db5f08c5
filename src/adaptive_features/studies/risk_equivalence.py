"""Equation (8): the two losses give the same risk. Equation (5): FEM tracks the frozen risk."""

from collections.abc import Callable
from functools import partial

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import join
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import BOTH, Role, Study
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import Judgement, at_most, below, equals
from adaptive_features.store.experiments import Experiment, Series, all_series, loss_pairs
from adaptive_features.studies.common import curves, equivalence
from adaptive_features.studies.common.findings import Findings, setting, stacked

STUDY = Study(
    "Equation (8): final risk under the empirical loss over that under the sequence loss. "
    "Equation (5): FEM beside the best risk that the same features reach when frozen. Look "
    "for ratios that tend to 1, and for each pair of curves to stay together.",
    main={
        "mean_risk": "The two losses reach the same risk",
        "frozen_risk": "FEM tracks the best risk",
    },
    roles={
        "ratios": Role(
            "equation (8)", losses=BOTH, takes=lambda each, _: "frozen_risk" not in each.save
        ),
        "frozen": Role(
            "equation (5)", save=("frozen_risk",), takes=lambda each, _: "frozen_risk" in each.save
        ),
    },
    axes=(Quantity("risk_ratio", label="risk: empirical / sequence"),),
)


def analyse(findings: Findings, ratios: list[Experiment], frozen: list[Experiment]) -> None:
    for pair in loss_pairs(ratios):
        _add_ratio(findings, *pair)
    for series in all_series(frozen):
        _add_frozen(findings, series)


def _add_ratio(findings: Findings, sequence: Series, empirical: Series) -> None:
    fixed = sequence.experiment.model_name == "fixed"
    source = "Equation (8)" if fixed else equivalence.HYPOTHESIS
    name = sequence.title()
    empirical_risks, sequence_risks = empirical.stack("risk", -1), sequence.stack("risk", -1)
    origins = list(zip(sequence.runs, empirical.runs, strict=True))
    where = join(sequence.experiment.name, sequence.label(), sequence.runs[-1].label)

    paired, met = sequence.coupled, sequence.method == "flow"

    # One stuck run can outweigh all the others in a mean, so medians stand beside it.
    for word, summary in (("mean", np.mean), ("median", np.median)):
        ratio = partial(estimates.bootstrap, partial(_ratio, summary), paired=paired)
        each = [
            ratio(*np.array(pair)) for pair in zip(empirical_risks, sequence_risks, strict=True)
        ]
        panel = findings.panel(f"ratio of {word}s", "n", "risk_ratio")
        panel.add(sequence.n, stacked(each), name, mark="points", origin=origins)
        panel.level(1, "", "equal")
        if word == "mean" or sequence.stack("stuck").any() or empirical.stack("stuck").any():
            findings.claim(
                f"{word}_risk",
                source,
                f"The two losses reach the same {word} risk: empirical over sequence",
                lambda risks, ratio=ratio: equals(ratio(empirical_risks[-1], risks), 1, 0.15),  # type: ignore[misc]
                sequence_risks[-1],
                {"a sequence loss with 1.5 times the risk": 1.5 * sequence_risks[-1]},
                where,
                met=met,
            )
    if fixed:

        def slope(top: Array, bottom: Array) -> Array:
            return estimates.fit_line(np.log(sequence.n), np.log(_deviation(top, bottom)))[0]

        def shrinks(risks: tuple[Array, Array]) -> Judgement:
            trend = estimates.bootstrap(slope, *risks, paired=paired)
            return below(estimates.widen_for_fit(trend, sequence.n, _deviation(*risks)), 0)

        first = np.zeros(len(sequence.n), dtype=int)
        findings.claim(
            "concentrates",
            source,
            "Each run's risk is (1 + o(1)) times the sequence model's mean: slope of the mean "
            "|ratio − 1|",
            shrinks,
            (empirical_risks, sequence_risks),
            {
                "a spread that does not shrink with n": (
                    empirical_risks[first],
                    sequence_risks[first],
                )
            },
            setting(empirical),
            met=met,
        )


def _ratio(summary: Callable[..., Array], top: Array, bottom: Array) -> Array:
    return summary(top, axis=-1) / summary(bottom, axis=-1)


def _deviation(risks: Array, reference: Array) -> Array:
    return np.abs(risks / reference.mean(axis=-1, keepdims=True) - 1).mean(axis=-1)


def _add_frozen(findings: Findings, series: Series) -> None:
    panel = findings.panel(join(series.title(), f"{series.loss} loss"), "time", "error")
    for runs in series.runs:
        curves.add_mean(panel, runs, "fem", runs.label, "FEM")
        curves.add_mean(panel, runs, "frozen_risk", runs.label, "best risk when frozen")

    def log_ratios(fem: Array, frozen: Array) -> Array:
        return np.log(fem.mean(axis=-1) / frozen.mean(axis=-1))

    fem, frozen = (
        np.vstack([runs[key].T for runs in series.runs]) for key in ("fem", "frozen_risk")
    )
    initial = np.repeat(series.stack("fem", 0), len(series.runs[0].time), axis=0)
    findings.claim(
        "frozen_risk",
        "Equation (5)",
        "FEM tracks the best risk of the frozen features: largest factor between their means",
        lambda values: at_most(estimates.worst_factor(log_ratios, values, frozen), 2),
        fem,
        {"FEM of the initial features, at every time": initial},
        setting(series),
    )
