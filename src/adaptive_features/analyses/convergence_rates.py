"""Theorem 4: initial and final FEM against n, and what adaptivity gains in risk."""

from collections import defaultdict

from adaptive_features.analyses import curves, diagonal_theory
from adaptive_features.analyses.experiment import Experiment, Series, all_series, equation, join
from adaptive_features.analyses.findings import Findings, with_slope


def analyse(experiments: list[Experiment], findings: Findings) -> None:
    """For each truth: FEM from the first diagonal experiment, risk from all that resolve time."""
    by_truth = defaultdict(list)
    for series in all_series(experiments, "sequence"):
        keys = ("p", "q", "gamma", *(["sigma"] if "sigma" in series.point else []))
        by_truth[join(*(equation(key, getattr(series.model, key)) for key in keys))].append(series)

    for title, found in by_truth.items():
        adaptive = [series for series in found if series.experiment.model_name == "diagonal"]
        for series in adaptive:
            if series.experiment is adaptive[0].experiment:
                _add_fem(findings, join(title, _rest(series)), series)
        panel = findings.panel(title, "n", "oracle_risk")
        for series in filter(curves.resolves_time, found):
            name = "adaptive" if series in adaptive else "fixed"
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
