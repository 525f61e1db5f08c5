"""Our question: does FEM still fall under real optimisers? Against the step size, the upper panels
show its final value over the first, at the largest n, and the lower ones its final slope against n.
Look for the step at which a method leaves the gradient flow's line. From its failure on, a run has
an infinite FEM.
"""

import json
from collections import defaultdict
from typing import Annotated, Any

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.quantities import Quantity
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import Judgement, at_most, usually
from adaptive_features.studies.common import rates
from adaptive_features.studies.common.claims import UNTRAINED
from adaptive_features.studies.common.estimators import bootstrap, exponent, median
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import equation, join
from adaptive_features.studies.common.runs import each, final, initial, label, trainer_of
from adaptive_features.studies.study import Experiments, Look, Role
from adaptive_features.training import dimension, load_trainer

SLOPE_TOLERANCE = 0.1
TRAINING_KEYS = ("trainer", "step_size", "batch")

LOOK = Look(
    axes=(
        Quantity("fem_ratio", label="FEM: final / initial"),
        Quantity("final_slope", label="slope of final FEM", scale="linear"),
    ),
)


def analyse(
    findings: Findings, experiments: Annotated[Experiments, Role(losses=("empirical",))]
) -> None:
    problems: dict[str, list[xr.Dataset]] = defaultdict(list)
    for runs in each(experiments, keep="n", loss="empirical"):
        problems[join(runs.attrs["model"].replace("_", " "), label(runs, *TRAINING_KEYS))].append(
            runs
        )
    for name, group in problems.items():
        flow = next((runs for runs in group if trainer_of(runs) == "flow"), None)
        methods: dict[str, list[xr.Dataset]] = defaultdict(list)
        for runs in (runs for runs in group if runs is not flow):
            batch = _setting(runs, "batch")
            methods[join(trainer_of(runs), equation("batch", batch) if batch else "")].append(runs)
            _claims(findings, runs, flow)
        _add_summary(findings, name, methods, flow)


def _setting(runs: xr.Dataset, key: str) -> Any:
    """A key of `training`, if this method has it."""
    method = trainer_of(runs)
    if method == "own loop" or key not in load_trainer(method).model_fields:
        return None
    if dimension(key) in runs.coords:
        return runs[dimension(key)].values.ravel().tolist()[-1]
    given = json.loads(runs.attrs["training"])[key]
    return given[method] if isinstance(given, dict) else given


def _gain(runs: xr.Dataset) -> xr.DataArray:
    """Final over initial FEM, at the largest n."""
    first, last = initial(runs.fem[-1]), final(runs.fem[-1])
    return (last / first).where(~np.isposinf(last.variable), np.inf)


def _add_summary(
    findings: Findings, name: str, methods: dict[str, list[xr.Dataset]], flow: xr.Dataset | None
) -> None:
    measures = {
        "fem_ratio": lambda runs: median(_gain(runs)),
        "final_slope": lambda runs: exponent(final(runs.fem), "n", np.median),
    }
    for tier, (y_name, measure) in enumerate(measures.items()):
        panel = findings.panel(name, "step_size", y_name, tier)
        for method, sweep in methods.items():
            for runs in sweep:
                if step := _setting(runs, "step"):
                    panel.add(step, measure(runs), method, mark="points")
        if flow is not None:
            panel.add(np.nan, measure(flow), "", "gradient flow", mark="horizontal")


def _keeps_rate(fem: xr.DataArray, flow: xr.DataArray) -> Judgement:
    n = rates.sizes(fem)

    def medians(ours: Array, theirs: Array) -> Array:
        return np.median(ours, axis=-1) / np.median(theirs, axis=-1)

    slope = bootstrap(lambda *v: estimates.log_slope(n, medians(*v)), fem, flow)
    return at_most(
        estimates.widen_for_fit(slope, n, medians(fem.values, flow.values)), 0, SLOPE_TOLERANCE
    )


def _claims(findings: Findings, runs: xr.Dataset, flow: xr.Dataset | None) -> None:
    def falls(gains: Array) -> Judgement:
        return usually(gains < 0.9, ~np.isnan(gains))

    gains = _gain(runs).values
    findings.claim(
        "falls",
        "Ours",
        "Training by steps lowers FEM, by a tenth at least: share of runs",
        falls(gains),
        runs.isel(n=-1),
    )
    if flow is not None and np.array_equal(flow.n, runs.n) and flow.seed.size == runs.seed.size:
        # Untrained features of an index model have no rate at all, so they are no rival.
        untrained = {UNTRAINED: _keeps_rate(initial(flow.fem), final(flow.fem))}
        findings.claim(
            "keeps_rate",
            "Ours",
            "The median final FEM falls with n as fast as the flow's: the slopes' difference",
            _keeps_rate(final(runs.fem), final(flow.fem)),
            runs,
            rival_models=untrained if runs.attrs["ancestor"] == "diagonal" else {},
        )
