"""What Li and Lin's own figures share: their names for the models, and their captions' settings."""

from adaptive_features.core.labels import equation, join
from adaptive_features.core.quantities import SETTINGS
from adaptive_features.statistics.energy import Resampled
from adaptive_features.statistics.estimates import with_deviation
from adaptive_features.store.experiments import Experiment, Runs, Series
from adaptive_features.studies.common.findings import Findings, Panel

PAPER_RUNS = 200
BOOTSTRAP_BAND = "± 1 bootstrap standard deviation"
_NAMES = {"fixed": "Fixed", "diagonal": "Diag", "single_index": "SIM"}
_SHOWN = {
    "fixed": ("p", "q", "gamma", "sigma"),
    "diagonal": ("p", "q", "gamma", "sigma", "depth", "c"),
    "single_index": ("d", "r0", "degree", "gamma", "sigma"),
}


def name_of(experiment: Experiment) -> str:
    """The paper's, unless a figure holds several experiments with that model."""
    by_model = experiment.title == experiment.model_name.replace("_", " ")
    return _NAMES.get(experiment.model_name, experiment.title) if by_model else experiment.title


def title_of(series: Series, *more: str) -> str:
    return join(name_of(series.experiment), series.label(), *more)


def add_distance(
    panel: Panel, origin: tuple[Runs, ...], distance: Resampled, series: str, line: str = ""
) -> None:
    """From the first time after 0, where both losses have the same start and D is 0."""
    band = with_deviation(distance.value[1:], distance.deviation[1:])
    panel.add(origin[0].time[1:], band, series, line, band=BOOTSTRAP_BAND, origin=origin)


def describe(findings: Findings, experiments: list[Experiment]) -> None:
    """Add the settings to the caption, and how the runs differ from the paper's."""
    findings.remarks.append("The paper states no settings, so these are ours.")
    for experiment in experiments:
        given, record = experiment.parameters, experiment.record
        keys = [key for key in _SHOWN.get(experiment.model_name, SETTINGS) if key in given]
        settings = [equation(key, given[key]) for key in keys if given[key] is not None]
        runs = f"{record['runs']} runs for each n and loss"
        findings.remarks.append(f"{name_of(experiment)}: {join(*settings, runs)}.")
    if any(
        each.model_name == "diagonal" and "stop" not in each.record["time"] for each in experiments
    ):
        findings.remarks.append("Diag trains until the t* of Theorems 4 and 5, which grows with n.")
    if any(each.parameters.get("start") == "common" for each in experiments):
        findings.remarks.append(
            "All runs of SIM start from one direction, of the typical overlap d^−½, where the "
            "paper's (21) draws it at random."
        )
    if any(each.record["coupled"] for each in experiments):
        findings.remarks.append(
            "The runs under one loss are independent, but each shares its label noise with a "
            "partner under the other. That changes neither law."
        )
    if min(each.record["runs"] for each in experiments) < PAPER_RUNS:
        findings.remarks.append(f"This is a small version: the paper has {PAPER_RUNS} runs.")
