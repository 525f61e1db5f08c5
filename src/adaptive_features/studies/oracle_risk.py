"""The oracle-stopped risk against n, with a slope for each parameter point."""

from typing import Annotated

from pydantic import Field

from adaptive_features.core.errors import UserError
from adaptive_features.core.labels import equation, join
from adaptive_features.core.study import Outline, Study
from adaptive_features.store.experiments import Experiment, all_series
from adaptive_features.studies.common import curves
from adaptive_features.studies.common.findings import Findings


def _check(experiments: list[Outline], published: tuple[float, ...] = ()) -> None:
    count = sum(len({(model, loss) for model, loss, *_ in each.cells}) for each in experiments)
    if published and len(published) != count:
        raise UserError(f"`published` needs a slope for each of the {count} curves")


STUDY = Study(
    "The mean risk at its best recorded time, against n, with its slope. Where slopes are "
    "published, look for the points to follow them: they are drawn through the first point.",
    options={"published": Annotated[tuple[float, ...], Field(min_length=1)]},
    check=_check,
)


def analyse(
    findings: Findings, experiments: list[Experiment], published: tuple[float, ...] = ()
) -> None:
    """A panel for each value of the first swept parameter."""
    for index, series in enumerate(all_series(experiments)):
        first = list(series.point)[:1]
        value = (equation(key, series.point[key]) for key in first)
        title = join(series.experiment.title, *value, f"{series.loss} loss")
        panel, n = findings.panel(title, "n", "oracle_risk"), series.n
        name = series.label(*first)
        if not published:
            curves.add_oracle_risk(panel, series, name)
            continue
        name = join(name, f"published {published[index]:.2f}".replace("-", "−"))
        label, curve, _ = curves.add_oracle_risk(panel, series, name, mark="dots")
        curves.add_bound(panel, n, n ** published[index], curve.value[0], label, "published slope")
