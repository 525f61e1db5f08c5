"""Theorems 4 and 5: from which n does FEM never rise?"""

from adaptive_features.core.labels import equation, join
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Role, Study
from adaptive_features.statistics import estimates
from adaptive_features.statistics.crossings import never_rises
from adaptive_features.statistics.verdicts import HIGH_PROBABILITY
from adaptive_features.store.experiments import Experiment, all_series
from adaptive_features.studies.common import diagonal_theory
from adaptive_features.studies.common.findings import Findings

STUDY = Study(
    "Theorems 4 and 5: the share of runs in which FEM never rises up to t*. They promise "
    "1 − C/n² with an unknown C, so look for the n from which a curve stays above 90%. A failure "
    "at one n shows how large C is, and refutes nothing.",
    roles={"experiments": Role(models=("diagonal",), losses=("sequence",))},
    main={"monotone_at": "FEM never rises, n by n"},
    axes=(Quantity("monotone_share", label="share of monotone runs", scale="linear"),),
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for series in all_series(experiments, "sequence"):
        truth = (equation(key, getattr(series.model, key)) for key in ("p", "q", "gamma"))
        title = join(*truth, series.label("depth", "p", "q", "gamma"))
        panel = findings.panel(title, "n", "monotone_share")
        shares = estimates.share(never_rises(series.stack("fem")))
        label = equation("depth", series.model.depth)
        panel.add(series.n, shares, label, mark="points", origin=series.runs)
        panel.level(HIGH_PROBABILITY, "", "90%")
        for runs in series.runs:
            diagonal_theory.claim_monotone(findings, runs, "monotone_at", ", at this n alone")
