"""On real data: does FEM fall, and does it say more of the risk than the initial kernel does?"""

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import join
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Role, Study
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import Judgement, below
from adaptive_features.store.experiments import Experiment, Series
from adaptive_features.studies.common import controls, curves
from adaptive_features.studies.common.findings import Findings, setting, stacked

STUDY = Study(
    "Features that train, beside the same features frozen. The upper panels show FEM and the "
    "held-out risk along training, at the largest n. Below, each dot is one n and setting: look "
    "for the FEM that puts them all on one line.",
    roles={"experiments": Role(losses=("empirical",), sweeps=("frozen",))},
    main={"fem_falls": "FEM falls on real data", "predicts": "It predicts the risk better"},
    axes=(Quantity("initial_fem", label="FEM of the initial kernel"),),
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for experiment in experiments:
        every = experiment.series("empirical")
        for name in ("fem", "risk"):
            panel = findings.panel(join(experiment.title, every[0].runs[-1].label), "time", name)
            for series in every:
                curves.add_mean(panel, series.runs[-1], name, series.label("frozen"), _kind(series))
        for x_name, step in (("initial_fem", 0), ("final_fem", -1)):
            panel = findings.panel(experiment.title, x_name, "final_risk")
            for series in every:
                fem = stacked(estimates.mean(runs.curves("fem")[step]) for runs in series.runs)
                risk = stacked(estimates.mean(runs.curves("risk")[-1]) for runs in series.runs)
                for i, runs in enumerate(series.runs):
                    point = estimates.Estimate(risk.value[i], risk.low[i], risk.high[i])
                    bounds = {"x_low": fem.low[i], "x_high": fem.high[i]}
                    panel.add(
                        fem.value[i], point, _kind(series), mark="dots", origin=runs, **bounds
                    )
        for series in (each for each in every if not each.model.frozen):
            _claim_fall(findings, series)
        _claim_prediction(findings, experiment.name, every)


def _kind(series: Series) -> str:
    return "frozen" if series.model.frozen else "trained"


def _claim_fall(findings: Findings, series: Series) -> None:
    for runs in series.runs:
        findings.claim(
            "fem_falls",
            "Ours",
            "Training lowers the FEM of the features: mean of final over initial",
            lambda fem: below(estimates.mean(fem[:, -1] / fem[:, 0]), 1),
            runs["fem"],
            {controls.UNTRAINED: runs["fem"][:, :1]},
            setting(series, runs),
        )


def _scatter(fem: Array, risk: Array) -> Array:
    """Of log mean risk about its best line in log mean FEM, for the shape (…, cells, runs)."""
    x, y = (np.log(each.mean(axis=-1)) for each in (fem, risk))
    x, y = (each - each.mean(axis=-1, keepdims=True) for each in (x, y))
    return np.sqrt(np.vecdot(y, y) - np.vecdot(x, y) ** 2 / np.vecdot(x, x))


def _claim_prediction(findings: Findings, name: str, every: list[Series]) -> None:
    trained = [series for series in every if not series.model.frozen]
    for where, group in (("trained and frozen", every), ("trained alone", trained)):
        initial, final, risk = (
            np.vstack([series.stack(*each) for series in group or every])
            for each in (("fem", 0), ("fem", -1), ("risk", -1))
        )

        def rule(fem: Array, initial: Array = initial, risk: Array = risk) -> Judgement:
            ratio = estimates.bootstrap(
                lambda a, b, r: _scatter(a, r) / _scatter(b, r), fem, initial, risk
            )
            return below(ratio.positive().only_if(len(risk) >= estimates.MIN_POINTS), 1)

        findings.claim(
            "predicts",
            "Ours",
            "Final FEM predicts the held-out risk better than initial FEM: ratio of the scatters "
            "about the best power law",
            rule,
            final,
            {controls.UNTRAINED: initial},
            join(name, where),
        )
