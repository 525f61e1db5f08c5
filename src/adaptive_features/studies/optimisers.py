"""The theorems are about gradient flow. Does FEM still fall under steps, batches and Adam?"""

from functools import partial

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import equation, join
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Role, Study
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import Judgement, at_most, usually
from adaptive_features.store.experiments import Experiment, Series, all_series
from adaptive_features.studies.common import controls
from adaptive_features.studies.common.findings import Findings, Panel, setting, stacked
from adaptive_features.training import load_trainer

SLOPE_TOLERANCE = 0.1
TRAINING_KEYS = ("trainer", "step_size", "batch")

STUDY = Study(
    "Our question: does FEM still fall under real optimisers? The upper panels show its median "
    "along training at the largest n, beside the gradient flow. The lower ones show, against the "
    "step size, its final value over the first, and its final slope against n. Look for the step "
    "at which a method leaves the flow's line. From its failure on, a run has an infinite FEM.",
    roles={"experiments": Role(losses=("empirical",))},
    columns=4,
    main={"falls": "FEM falls under steps too", "keeps_rate": "Steps keep the flow's rate"},
    axes=(
        Quantity("fem_ratio", label="FEM: final / initial"),
        Quantity("final_slope", label="slope of final FEM", scale="linear"),
    ),
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    name: str
    label: str
    problems: dict[str, list[Series]] = {}
    for series in all_series(experiments, "empirical"):
        name = join(series.experiment.model_name.replace("_", " "), series.label(*TRAINING_KEYS))
        problems.setdefault(name, []).append(series)
    summary = Findings()
    for name, group in problems.items():
        flow = next((series for series in group if series.method == "flow"), None)
        methods: dict[str, list[Series]] = {}
        for series in (each for each in group if each is not flow):
            batch = _setting(series, "batch")
            label = join(series.method, equation("batch", batch) if batch else "")
            methods.setdefault(label, []).append(series)
            _claims(findings, series, flow)
        for label, sweep in methods.items():
            panel = findings.panel(join(name, label), "time", "fem")
            for series in sweep:
                step = _setting(series, "step_size")
                _add_path(panel, series, equation("step_size", step) if step else label)
            if flow:
                _add_path(panel, flow, "", "gradient flow")
        _add_summary(summary, name, methods, flow)
    findings.extend(summary)


def _setting(series: Series, key: str) -> float | None:
    training = series.experiment.record["training"]
    has_it = key.removesuffix("_size") in load_trainer(series.method).model_fields
    return series.point.get(key, training.get(key.removesuffix("_size"))) if has_it else None


def _gain(fem: Array) -> Array:
    return np.where(np.isposinf(fem[..., -1]), np.inf, fem[..., -1] / fem[..., 0])


def _add_path(panel: Panel, series: Series, label: str, line: str = "steps") -> None:
    runs = series.runs[-1]
    median = estimates.median(series.stack("fem")[-1].T)
    panel.add(runs.time, median, label, line, origin=runs)


def _add_summary(
    findings: Findings, name: str, methods: dict[str, list[Series]], flow: Series | None
) -> None:
    measures = {
        "fem_ratio": lambda series: estimates.median(_gain(series.stack("fem")[-1])),
        "final_slope": lambda series: estimates.exponent(
            series.n, series.stack("fem")[..., -1], np.median
        ),
    }
    for y_name, measure in measures.items():
        panel = findings.panel(name, "step_size", y_name)
        for label, sweep in methods.items():
            if sweep := [series for series in sweep if _setting(series, "step_size")]:
                steps = np.array([_setting(series, "step_size") for series in sweep])
                found, origins = stacked(map(measure, sweep)), [tuple(each.runs) for each in sweep]
                panel.add(steps, found, label, mark="points", origin=origins)
        if flow:
            panel.add(
                np.nan,
                measure(flow),
                "",
                "gradient flow",
                mark="horizontal",
                origin=tuple(flow.runs),
            )


def _keeps_rate(n: Array, flow: Array, final: Array) -> Judgement:
    def medians(ours: Array, theirs: Array) -> Array:
        return np.median(ours, axis=-1) / np.median(theirs, axis=-1)

    slope = estimates.bootstrap(
        lambda *v: estimates.fit_line(np.log(n), np.log(medians(*v)))[0], final, flow
    )
    return at_most(estimates.widen_for_fit(slope, n, medians(final, flow)), 0, SLOPE_TOLERANCE)


def _claims(findings: Findings, series: Series, flow: Series | None) -> None:
    fem = series.stack("fem")
    findings.claim(
        "falls",
        "Ours",
        "Training by steps lowers FEM, by a tenth at least: share of runs",
        lambda path: usually(_gain(path) < 0.9, ~np.isnan(path[:, -1])),
        fem[-1],
        {controls.UNTRAINED: fem[-1][:, :1]},
        setting(series, series.runs[-1]),
    )
    if flow and np.array_equal(flow.n, series.n) and flow.stack("fem").shape[1] == fem.shape[1]:
        findings.claim(
            "keeps_rate",
            "Ours",
            "The median final FEM falls with n as fast as the flow's: the slopes' difference",
            partial(_keeps_rate, series.n, flow.stack("fem", -1)),
            fem[..., -1],
            {controls.UNTRAINED: flow.stack("fem", 0)},
            setting(series),
        )
