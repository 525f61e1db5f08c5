"""Any recorded number over two dimensions."""

from adaptive_features.core.errors import UserError
from adaptive_features.core.labels import join
from adaptive_features.core.study import Outline, Study
from adaptive_features.store.experiments import Experiment
from adaptive_features.studies.common import questions
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.questions import Question, groups, mean_of, origin_of


def _check(
    experiments: list[Outline], x: str = "", y: str = "", value: str = "fem", panel: str = ""
) -> None:
    if not (x and y):
        raise UserError("a heatmap needs `x` and `y`, such as n and a swept parameter")
    questions.check_names(experiments, {"x": x, "y": y, "panel": panel}, {"value": value})


STUDY = Study(
    "The mean of `value` over the dimensions `x` and `y`, with its 95% interval. "
    "Unless time is one of them, it is the last recorded one.",
    options={"x": str, "y": str, "value": str, "panel": str},
    check=_check,
)


def analyse(
    findings: Findings,
    experiments: list[Experiment],
    x: str,
    y: str,
    value: str = "fem",
    panel: str = "",
) -> None:
    question = Question(experiments, (x, y, value, panel))
    findings.remarks += question.remarks()
    across, up = (questions.places(question.rows[name]) for name in (x, y))
    for title, rows in groups(question.rows, [panel, *question.unassigned]):
        drawn = findings.panel(title or join(*(each.name for each in experiments)), x, y)
        for (column, row), cell in rows.groupby([x, y]):
            mean = mean_of(cell, value)
            ticks = {"x_tick": across[column][1], "y_tick": up[row][1]}
            drawn.add(
                across[column][0],
                mean._replace(value=up[row][0]),
                mark="cell",
                origin=origin_of(cell),
                value_name=value,
                value=float(f"{mean.value:.7g}"),
                **ticks,
            )
