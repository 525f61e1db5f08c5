"""The figure of an experiment that no other figure names."""

from itertools import product

from adaptive_features.core.labels import join
from adaptive_features.core.quantities import RECORDED
from adaptive_features.core.study import Study
from adaptive_features.statistics import estimates
from adaptive_features.store.experiments import Experiment, Runs, Series, loss_pairs
from adaptive_features.studies.common import curves, equivalence
from adaptive_features.studies.common.findings import Findings

DETAILED_POINTS = 4  # a larger sweep is drawn by its final values alone


STUDY = Study(
    "FEM, risk and your own numbers for any experiment, and the energy distance between the "
    "sequence and empirical losses where it has both.",
    compares_runs=True,
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for experiment in experiments:
        experiment.title = experiment.name
        if len({series.label() for series in experiment.series()}) > DETAILED_POINTS:
            for series in experiment.series():
                _add_final_values(findings, series)
            continue
        # Colour goes to n or, where there is one n, to the swept parameters.
        by_n = len({runs.n for series in experiment.series() for runs in series.runs}) > 1
        for series in experiment.series():
            for name, runs in product(_shown(experiment), series.runs):
                title, label = _labels(runs, by_n=by_n)
                panel = findings.panel(title, "time", name)
                curves.add_mean(panel, runs, name, label, f"{series.loss} loss")
        for sequence, empirical in loss_pairs([experiment]):
            for pair in zip(sequence.runs, empirical.runs, strict=True):
                _add_distances(findings, pair, by_n=by_n)


def _shown(experiment: Experiment) -> list[str]:
    """FEM, the risk, and the numbers that a user's code returned."""
    known = {"time", *RECORDED, *experiment.series()[0].model.variables}
    return ["fem", "risk", *(name for name in experiment.variables if name not in known)]


def _labels(runs: Runs, *, by_n: bool) -> tuple[str, str]:
    """The panel's title and the colour's label."""
    if by_n or not runs.series.point:
        return runs.series.title(), runs.label
    return join(runs.series.experiment.title, runs.label), runs.series.label()


def _add_distances(findings: Findings, pair: tuple[Runs, Runs], *, by_n: bool) -> None:
    title, label = _labels(pair[0], by_n=by_n)
    for on, quantity in (("fem", "fem_distance"), ("coefficients", "energy_distance")):
        if on == "fem" or on in pair[0].series.experiment.save:
            panel = findings.panel(f"{title}: between the losses", "time", quantity)
            distance = equivalence.compare_runs(*pair, on).distance
            equivalence.add_path(panel, pair[0].time, distance, label, pair)


def _add_final_values(findings: Findings, series: Series) -> None:
    title = join(series.experiment.title, f"{series.loss} loss")
    for name in _shown(series.experiment):
        panel = findings.panel(title, "n", f"final_{name}")
        panel.against_n(series, series.stack(name, -1), estimates.mean, series.label())
