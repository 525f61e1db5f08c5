"""Theorem 4: initial and final FEM against n, and what adaptivity gains in risk."""

from collections import defaultdict

from adaptive_features.core.labels import equation, join, with_slope
from adaptive_features.core.study import Role, Study
from adaptive_features.store.experiments import Experiment, Series, all_series
from adaptive_features.studies.common import curves, diagonal_theory
from adaptive_features.studies.common.findings import Findings

STUDY = Study(
    "Theorem 4: initial and final FEM against n, and the oracle-stopped risk of fixed and "
    "adaptive features. Look for a steeper slope after training. Theory curves have unknown "
    "constants, so they are drawn through the first measured point.",
    main={"final_rate": "FEM at t* meets the bound", "improves": "Training steepens the rate"},
    roles={
        "rates": Role(
            "initial and final FEM",
            models=("diagonal",),
            losses=("sequence",),
            takes=lambda each, _: each.model == "diagonal",
        ),
        "oracle": Role(
            "the oracle-stopped risk",
            models=("diagonal", "fixed"),
            losses=("sequence",),
            takes=lambda each, _: each.resolves_time,
        ),
    },
)


def analyse(findings: Findings, rates: list[Experiment], oracle: list[Experiment]) -> None:
    """Two panels for each truth. Of several `rates` with one truth, the first is drawn."""
    by_truth = defaultdict(list)
    for series in all_series(dict.fromkeys([*rates, *oracle]), "sequence"):
        keys = ("p", "q", "gamma", *(["sigma"] if "sigma" in series.point else []))
        by_truth[join(*(equation(key, getattr(series.model, key)) for key in keys))].append(series)

    for title, found in by_truth.items():
        for series in found:
            if series.experiment is found[0].experiment and series.experiment in rates:
                _add_fem(findings, join(title, _rest(series)), series)
        panel = findings.panel(title, "n", "oracle_risk")
        for experiment in oracle:
            name = "fixed" if experiment.model_name == "fixed" else "adaptive"
            for series in (each for each in found if each.experiment is experiment):
                curves.add_oracle_risk(panel, series, join(name, _rest(series)))


def _rest(series: Series) -> str:
    return series.label("p", "q", "gamma", "sigma")


def _add_fem(findings: Findings, title: str, series: Series) -> None:
    panel, model, n = findings.panel(title, "n", "fem"), series.model, series.n
    theory = {
        "t = 0": (0, diagonal_theory.initial_rate(model, n)),
        "t = t*": (-1, diagonal_theory.final_bound(model, n)),
    }
    for name, (step, bound) in theory.items():
        fem = series.stack("fem", step)
        label = with_slope(name, curves.add_rate(panel, series, fem, name))
        curves.add_bound(panel, n, bound, fem[0], label, diagonal_theory.theorem(model))
    minimax = n ** (-model.p / (model.p + 1))
    curves.add_bound(panel, n, minimax, series.stack("fem", -1)[0], "", "n^(−p/(p+1))")
    diagonal_theory.claim_rates(findings, series)
