"""Each number that the runs record, along training or else against the sweep."""

import math

import numpy as np
import xarray as xr

from adaptive_features.core.probes import PROBES
from adaptive_features.core.quantities import RECORDED
from adaptive_features.studies.common import equivalence
from adaptive_features.studies.common.charts import estimate_recorded, mark_stops
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import join
from adaptive_features.studies.common.runs import (
    each,
    final,
    label,
    loss_label,
    model_of,
    n_label,
    title,
)
from adaptive_features.studies.general import curves
from adaptive_features.studies.study import Experiments, Look

DETAILED_POINTS = 4  # a larger sweep is drawn by its final values alone
MOST_PATHS = 12  # the same, for a loop without data

LOOK = Look(is_one_chart=True, compares_runs=True)


def analyse(findings: Findings, experiments: Experiments) -> None:
    for name, experiment in experiments.items():
        experiment = experiment.assign_attrs(title=name)
        if "loss" not in experiment.dims or experiment.sizes["step"] == 1:
            _add_curves(findings, name, experiment)
            continue
        swept = [axis for axis in experiment.attrs["swept"] if axis != "layer"]
        # Colour goes to n or, where there is one n, to the swept parameters.
        by_n = experiment.sizes.get("n", experiment.sizes.get("n_ratio", 1)) > 1
        is_detailed = np.prod([experiment.sizes[axis] for axis in swept]) <= DETAILED_POINTS
        for cell in each(experiment):
            for y_name in _shown(experiment):
                part = (
                    cell if "layer" in experiment[y_name].dims else _without_layer(cell, experiment)
                )
                if part is not None and is_detailed:
                    _add_path(findings, part, y_name, by_n=by_n)
                elif part is not None:
                    _add_final_value(findings, part, y_name)
        for sequence, empirical in equivalence.loss_pairs(experiment) if is_detailed else ():
            for pair in equivalence.cell_pairs(sequence, empirical):
                _add_distances(findings, pair, by_n=by_n)


def _add_curves(findings: Findings, name: str, runs: xr.Dataset) -> None:
    """Of a loop without data or without time."""
    swept = {str(axis): size for axis, size in runs.status.sizes.items() if axis != "seed"}
    has_paths = runs.sizes["step"] > 1 and math.prod(swept.values()) <= MOST_PATHS
    x = "time" if has_paths else max(reversed(swept), key=swept.__getitem__, default="experiment")
    for y in _shown(runs) or ["stop_time"]:
        if (index := f"{y}_index") in runs.dims:
            curves.analyse(findings, {name: runs}, x=index, y=y)
        else:
            curves.analyse(findings, {name: runs}, x=x, y=y)


def _without_layer(cell: xr.Dataset, experiment: xr.Dataset) -> xr.Dataset | None:
    """For a number that all layers share, and that is drawn with the first alone."""
    if "layer" not in experiment.dims:
        return cell
    if cell.layer != experiment.layer[0]:
        return None
    swept = [axis for axis in cell.attrs["swept"] if axis != "layer"]
    return cell.drop_vars("layer").assign_attrs(swept=swept)


def _shown(runs: xr.Dataset) -> list[str]:
    """FEM, the risk, and the numbers that a user's code returned."""
    others = {*RECORDED, *model_of(runs).variables, *(PROBES if "probe_n" in runs.dims else ())} - {
        "fem",
        "risk",
    }
    names = [str(name) for name in runs.data_vars if name not in others]
    return sorted(names, key=lambda name: (name != "fem", name != "risk"))


def _labels(cell: xr.Dataset, *, by_n: bool) -> tuple[str, str]:
    """The panel's title and the colour's label."""
    _, record = cell.attrs["stored"]
    size = n_label(cell) if "n" in record.grid or not label(cell) or by_n else ""
    if by_n or not label(cell):
        return title(cell), size
    return join(cell.attrs["title"], size), label(cell)


def _add_path(findings: Findings, cell: xr.Dataset, name: str, *, by_n: bool) -> None:
    """A vector is drawn against its index, at the last time."""
    (heading, colour), x_name = _labels(cell, by_n=by_n), f"{name}_index"
    if x_name in cell.dims:
        cell, heading = final(cell), join(heading, "at the last time")
    else:
        x_name = "time"
    found, shown = estimate_recorded(findings, cell, name)
    panel = findings.panel(heading, x_name, name)
    panel.add(cell[x_name], found, colour, loss_label(cell), shown=shown)
    mark_stops(panel, cell, x_name, found, colour)


def _add_final_value(findings: Findings, cell: xr.Dataset, name: str) -> None:
    if f"{name}_index" not in cell.dims:
        found, shown = estimate_recorded(findings, final(cell), name)
        panel = findings.panel(join(cell.attrs["title"], loss_label(cell)), "n", f"final_{name}")
        panel.add(cell.n, found, label(cell), mark="points", shown=shown)


def _add_distances(findings: Findings, pair: equivalence.Pair, *, by_n: bool) -> None:
    (heading, colour), (_, record) = _labels(pair[0], by_n=by_n), pair[0].attrs["stored"]
    for on, y_name in (("fem", "fem_distance"), ("coefficients", "energy_distance")):
        if on in pair[0] or on in record.save:
            distance = equivalence.compare_cells(*pair, on).distance.estimate()
            panel = findings.panel(f"{heading}: between the losses", "time", y_name, tier=1)
            panel.add(pair[0].time, distance, colour, runs=pair)
