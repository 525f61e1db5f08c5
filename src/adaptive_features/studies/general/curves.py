"""The mean or median of `y` against `x`, with a colour for each `hue` and a panel for each `panel`.
Unless time is one of them, it is the last recorded one.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import xarray as xr

from adaptive_features.simulation.outline import Outline
from adaptive_features.studies.common.charts import (
    ALONG_TRAINING,
    Chart,
    check_names,
    estimate_recorded,
    mark_stops,
)
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import check_mathematics, is_evenly_spaced, join
from adaptive_features.studies.common.runs import dimensions
from adaptive_features.studies.common.theory_lines import check_axis, theory_line
from adaptive_features.studies.study import Experiments, Look, Theory

Scale = Literal["auto", "linear", "log", "symlog"]
Limits = tuple[float | None, float | None]
BANDS = {"interval": "95% interval", "sd": "± 1 standard deviation"}
LOOK = Look(columns=3, is_one_chart=True)


class Curve(NamedTuple):
    panel: str
    colour: str
    dashes: str


def check(
    experiments: list[Outline],
    x: str,
    y: str,
    hue: str,
    panel: str,
    along: str,
    where: Mapping[str, Any],
    theory: Mapping[str, Any],
    xlabel: str | None,
    ylabel: str | None,
) -> None:
    check_names(experiments, {"hue": hue, "panel": panel, "along": along}, {"x": x, "y": y}, where)
    check_mathematics(xlabel, ylabel)
    if theory:
        check_axis(experiments, "x", x)


def analyse(
    findings: Findings,
    experiments: Experiments,
    x: str = "time",
    y: str = "fem",
    hue: str = "",
    panel: str = "",
    along: str = "",
    where: Mapping[str, Any] = {},
    statistic: Literal["mean", "median"] = "mean",
    band: Literal["interval", "sd", "none"] = "interval",
    theory: Mapping[str, Theory] = {},
    xlabel: str | None = None,
    ylabel: str | None = None,
    title: str | None = None,
    xscale: Scale = "auto",
    yscale: Scale = "auto",
    xlim: Limits = (None, None),
    ylim: Limits = (None, None),
) -> None:
    is_measured = any(x in runs.data_vars for runs in experiments.values())
    if is_measured:
        chart, joined = _against_a_variable(experiments, (x, y, hue, panel), where, along)
        if joined:
            chart.remarks.append(f"Lines join the values of {joined}.")
    else:
        is_within_a_run = x in ALONG_TRAINING or any(
            x in runs.dims and x not in (*dimensions(runs), "seed") for runs in experiments.values()
        )
        joined = x if is_within_a_run else ""
        chart = Chart(experiments, (x, y, hue, panel), where, joined)

    # A single point takes its place from the chart, since x may be text.
    places = {} if is_measured or joined else chart.places(x)
    drawn_theories = set()
    for curve, pieces in _curves(chart, hue, panel, joined, has_theory=bool(theory)).items():
        drawn = findings.panel(curve.panel or join(*experiments), x, y)
        for piece in pieces:
            heights, shown = estimate_recorded(findings, piece, y, statistic, band)
            positions: Any = piece[x]
            further = {}
            if is_measured:
                across, is_recorded = estimate_recorded(findings, piece, x, statistic, band)
                positions, shown = across.value, shown & is_recorded
                further = {"x_low": across.low, "x_high": across.high} if band != "none" else {}
            elif places:
                positions, tick = places[piece[x].values.tolist()]
                further = {"x_tick": tick} if tick else {}
            elif x != "step" and x in ALONG_TRAINING:
                # Several recorded times can round to one iteration, which counts once.
                shown = shown & np.append(np.diff(positions) > 0, True)
            is_a_curve = joined and not is_measured
            drawn.add(
                positions,
                heights,
                curve.colour,
                curve.dashes,
                mark="curve" if is_a_curve else "points",
                band=BANDS.get(band, ""),
                shown=shown,
                **further,
            )
            if is_a_curve:
                mark_stops(drawn, piece, x, heights, curve.colour)
        for name, formula in theory.items():
            if (curve.panel, curve.colour, name) not in drawn_theories:  # once for all losses
                drawn_theories.add((curve.panel, curve.colour, name))
                drawn.add(*theory_line(formula, pieces, x), curve.colour, name, mark="theory")
    measured = [row["x"] for row in findings.rows if row["mark"] in ("curve", "points")]
    if xscale == "auto" and is_evenly_spaced(measured):
        xscale = "linear"
    findings.set_axes(title, (xlabel, xscale, *xlim), (ylabel, yscale, *ylim))
    if statistic == "median":
        findings.remarks.append("Medians over the runs.")
        if band == "interval" and any(runs.sizes["seed"] < 6 for runs in experiments.values()):
            findings.remarks.append("The range of 5 runs covers 94%, and fewer have no interval.")
    findings.remarks += chart.remarks


def _against_a_variable(
    experiments: Experiments, names: Sequence[str], where: Mapping[str, Any], along: str
) -> tuple[Chart, str]:
    """The chart, and the dimension whose values a line joins: one that is left, or else time."""
    chart = Chart(experiments, names, where, along if along in ALONG_TRAINING else "")
    left = [name for name in chart.unassigned if name not in ("experiment", "loss")]
    if along or left or chart.follows_time or where.keys() & ALONG_TRAINING:
        return chart, along or next(iter(left), "")
    if not all("step" in runs[names[0]].dims for runs in experiments.values()):
        return chart, ""
    return Chart(experiments, names, where, "time"), "time"


def _curves(
    chart: Chart, hue: str, panel: str, joined: str, *, has_theory: bool
) -> dict[Curve, list[xr.Dataset]]:
    """A dimension that the user has left out gets the colours, the dashes, or panels."""
    rest = [
        name
        for name in chart.unassigned
        if name.removesuffix("_ratio") != joined.removesuffix("_ratio")
    ]
    hue = hue or next((name for name in reversed(rest) if name != "loss"), "")
    rest = [name for name in rest if name != hue]
    dashes = "loss" if "loss" in rest or has_theory else next(iter(rest), "")
    panels = [panel, *(name for name in rest if name != dashes)]
    curves = defaultdict(list)
    for piece in chart.pieces:
        line = chart.label(piece, dashes) if dashes in rest else ""
        curves[Curve(chart.label(piece, *panels), chart.label(piece, hue), line)].append(piece)
    return curves
