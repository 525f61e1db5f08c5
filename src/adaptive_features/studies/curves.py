"""Any recorded number against any dimension, or against another number."""

import pandas as pd

from adaptive_features.core.labels import join
from adaptive_features.core.study import Outline, Study
from adaptive_features.store.experiments import Experiment
from adaptive_features.studies.common import questions
from adaptive_features.studies.common.findings import Findings, Panel
from adaptive_features.studies.common.questions import Question, groups, mean_of, origin_of


def _check(
    experiments: list[Outline], x: str = "time", y: str = "fem", hue: str = "", panel: str = ""
) -> None:
    questions.check_names(experiments, {"hue": hue, "panel": panel}, {"x": x, "y": y})


STUDY = Study(
    "The mean of `y` against `x`, with a colour for each `hue` and a panel for each `panel`. "
    "Unless time is one of them, it is the last recorded one.",
    options={"x": str, "y": str, "hue": str, "panel": str},
    check=_check,
)


def analyse(
    findings: Findings,
    experiments: list[Experiment],
    x: str = "time",
    y: str = "fem",
    hue: str = "",
    panel: str = "",
) -> None:
    question = Question(experiments, (x, y, hue, panel))
    rest, scatters = list(question.unassigned), x in question.variables
    # Against a variable, the points of one curve are those of the dimensions that are left.
    along = [key for key in rest if scatters and key not in ("experiment", "loss")][:1]
    findings.remarks += question.remarks() + [f"Lines join the values of {key}." for key in along]
    rest = [key for key in rest if key not in along]
    hue = hue or next((key for key in reversed(rest) if key != "loss"), "")
    rest = [key for key in rest if key != hue]
    line = "loss" if "loss" in rest else next(iter(rest), "")
    places = questions.places(question.rows[x])
    for title, in_panel in groups(question.rows, [panel, *(key for key in rest if key != line)]):
        drawn = findings.panel(title or join(*(each.name for each in experiments)), x, y)
        for colour, in_colour in groups(in_panel, [hue]):
            for dashes, rows in groups(in_colour, [line]):
                if scatters:
                    for _, point in groups(rows, [*along, *[y] * (y not in question.variables)]):
                        _add_dot(drawn, point, x, y, colour, dashes)
                    continue
                mark = "curve" if x in ("time", "step") else "points"
                for value, point in sorted(rows.groupby(x), key=lambda pair: places[pair[0]]):
                    place, tick = places[value]
                    ticks = {"x_tick": tick} if tick else {}
                    drawn.add(
                        place,
                        mean_of(point, y),
                        colour,
                        dashes,
                        mark=mark,
                        origin=origin_of(point),
                        **ticks,
                    )


def _add_dot(panel: Panel, rows: pd.DataFrame, x: str, y: str, colour: str, dashes: str) -> None:
    across = mean_of(rows, x)
    bounds = {"x_low": across.low, "x_high": across.high}
    panel.add(
        across.value,
        mean_of(rows, y),
        colour,
        dashes,
        mark="points",
        origin=origin_of(rows),
        **bounds,
    )
