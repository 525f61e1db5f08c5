"""The mean or median of `value` over the dimensions `x` and `y`, with its 95% interval. Unless time
is one of them, it is the last recorded one.
"""

from collections.abc import Mapping
from typing import Any, Literal

from adaptive_features.core.errors import UserError
from adaptive_features.simulation.outline import Outline
from adaptive_features.studies.common.charts import (
    Chart,
    check_names,
    estimate_recorded,
)
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import check_mathematics, join
from adaptive_features.studies.common.theory_lines import check_axis, theory_line
from adaptive_features.studies.study import Experiments, Look, Theory

LOOK = Look(is_one_chart=True)


def check(
    experiments: list[Outline],
    x: str,
    y: str,
    value: str,
    panel: str,
    where: Mapping[str, Any],
    theory: Mapping[str, Any],
    xlabel: str | None,
    ylabel: str | None,
) -> None:
    check_mathematics(xlabel, ylabel)
    if not (x and y):
        raise UserError("a heatmap needs `x` and `y`, such as n and a swept parameter")
    check_names(experiments, {"x": x, "y": y, "panel": panel}, {"value": value}, where)
    if theory:
        check_axis(experiments, "x", x)
        check_axis(experiments, "y", y)


def analyse(
    findings: Findings,
    experiments: Experiments,
    x: str = "",
    y: str = "",
    value: str = "fem",
    panel: str = "",
    where: Mapping[str, Any] = {},
    statistic: Literal["mean", "median"] = "mean",
    theory: Mapping[str, Theory] = {},
    xlabel: str | None = None,
    ylabel: str | None = None,
    title: str | None = None,
) -> None:
    findings.set_axes(title, (xlabel, None, None, None), (ylabel, None, None, None))
    chart = Chart(experiments, (x, y, value, panel), where)
    across, up = chart.places(x), chart.places(y)
    # Several recorded times can round to one iteration, which counts once.
    cells = {
        (
            chart.label(piece, panel, *chart.unassigned),
            across[piece[x].values.tolist()],
            up[piece[y].values.tolist()],
        ): piece
        for piece in chart.pieces
    }
    for (heading, (column, x_tick), (row, y_tick)), piece in cells.items():
        found, _ = estimate_recorded(findings, piece, value, statistic)
        findings.panel(heading or join(*experiments), x, y).add(
            column,
            found._replace(value=row),
            line=statistic,
            mark="cell",
            value_name=value,
            value=float(f"{float(found.value):.7g}"),
            x_tick=x_tick,
            y_tick=y_tick,
        )
    for heading in dict.fromkeys(place[0] for place in cells):
        pieces = [piece for place, piece in cells.items() if place[0] == heading]
        for name, formula in theory.items():
            drawn = findings.panel(heading or join(*experiments), x, y)
            drawn.add(*theory_line(formula, pieces, x), line=name, mark="theory")
    findings.remarks += chart.remarks
