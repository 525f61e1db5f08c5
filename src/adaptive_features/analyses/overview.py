"""The figure of an experiment that no other figure names."""

from adaptive_features.analyses import curves, equivalence
from adaptive_features.analyses.experiment import Experiment, Series, join, loss_pairs
from adaptive_features.analyses.findings import Findings
from adaptive_features.statistics import estimates

DETAILED_POINTS = 4  # a larger sweep is drawn by its final values alone


def analyse(experiments: list[Experiment], findings: Findings) -> None:
    for experiment in experiments:
        experiment.title = experiment.name
        if len({series.label() for series in experiment.series()}) > DETAILED_POINTS:
            for series in experiment.series():
                _add_final_values(findings, series)
            continue
        for series in experiment.series():
            for name in ("fem", "risk"):
                for runs in series.runs:
                    panel = findings.panel(series.title(), "time", name)
                    curves.add_mean(panel, runs, name, runs.label, f"{series.loss} loss")
        for pair in loss_pairs([experiment]):
            title = f"{pair[0].title()}: D(Seq, GD)"
            equivalence.add_distances(findings.panel(title, "time", "fem_distance"), *pair, "fem")
            if "coefficients" in experiment.save:
                panel = findings.panel(title, "time", "energy_distance")
                equivalence.add_distances(panel, *pair, "coefficients")


def _add_final_values(findings: Findings, series: Series) -> None:
    title = join(series.experiment.title, f"{series.loss} loss")
    for name in ("fem", "risk"):
        panel = findings.panel(title, "n", f"final_{name}")
        panel.against_n(series, series.stack(name, -1), estimates.mean, series.label())
