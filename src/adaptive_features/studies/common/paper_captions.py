"""What Li and Lin's own figures share: their names for the models, and their captions' settings."""

import json
from collections.abc import Sequence

import xarray as xr

from adaptive_features.statistics.energy import Resampled
from adaptive_features.statistics.estimates import with_deviation
from adaptive_features.studies.common.findings import Findings, Panel
from adaptive_features.studies.common.labels import SETTINGS, equation, join
from adaptive_features.studies.common.runs import label
from adaptive_features.studies.study import Experiments

PAPER_RUNS = 200
BOOTSTRAP_BAND = "± 1 bootstrap standard deviation"
_NAMES = {"fixed": "Fixed", "diagonal": "Diag", "single_index": "SIM"}
_SHOWN = {
    "fixed": ("p", "q", "gamma", "sigma"),
    "diagonal": ("p", "q", "gamma", "sigma", "depth", "c"),
    "single_index": ("d", "r0", "degree", "gamma", "sigma"),
}
_REPLACED = {"truth": ("p", "q"), "weights": ("gamma",)}


def name_of(runs: xr.Dataset) -> str:
    """The paper's, unless a figure holds several experiments with that model."""
    title, model = runs.attrs["title"], runs.attrs["model"]
    return _NAMES.get(model, title) if title == model.replace("_", " ") else title


def title_of(runs: xr.Dataset, *more: str) -> str:
    return join(name_of(runs), label(runs), *more)


def add_distance(
    panel: Panel, cells: Sequence[xr.Dataset], distance: Resampled, label: str, line: str = ""
) -> None:
    """From the first time after 0, where both losses have the same start and D is 0."""
    band = with_deviation(distance.value[1:], distance.deviation[1:])
    panel.add(cells[0].time[1:], band, label, line, band=BOOTSTRAP_BAND, runs=cells)


def describe(findings: Findings, experiments: Experiments, title: str | None) -> None:
    """Add the settings to the caption, and how the runs differ from the paper's."""
    findings.set_axes(title)
    remarks, every = findings.remarks, experiments.values()
    remarks.append("The paper states no settings, so these are ours.")
    parameters = [json.loads(runs.attrs["parameters"]) for runs in every]
    for runs, given in zip(every, parameters, strict=True):
        keys = [key for key in _SHOWN.get(runs.attrs["ancestor"], SETTINGS) if key in given]
        unused = [key for method in runs.attrs["own_methods"] for key in _REPLACED.get(method, ())]
        keys = [key for key in keys if key not in unused]
        settings = [equation(key, given[key]) for key in keys if given[key] is not None]
        count = f"{runs.sizes['seed']} runs for each n and loss"
        remarks.append(f"{name_of(runs)}: {join(*settings, count)}.")
    if any(runs.attrs["ancestor"] == "diagonal" and "n" in runs.time.dims for runs in every):
        remarks.append(
            "The diagonal model trains until the t* of Theorems 4 and 5, which grows with n."
        )
    if any(runs.attrs["coupled"] for runs in every):
        remarks.append(
            "The runs under one loss are independent, but each shares its label noise with a "
            "partner under the other. This pairing changes neither law."
        )
    if any(given.get("start") == "common" for given in parameters):
        remarks.append(
            "All runs of SIM start from one direction, of the typical overlap d^−½. That changes "
            "both laws from those of the paper's (21), which draws the start at random. We chose "
            "this start and a small σ to enlarge the distance between the two losses: with random "
            "starts it is far smaller."
        )
    if min(runs.sizes["seed"] for runs in every) < PAPER_RUNS:
        remarks.append(f"This is a small version: the paper has {PAPER_RUNS} runs.")
