"""The oracle-stopped risk against n, with a slope for each parameter point."""

from adaptive_features.core.labels import equation, join
from adaptive_features.core.study import Study
from adaptive_features.store.experiments import Experiment, all_series
from adaptive_features.studies.common import curves
from adaptive_features.studies.common.findings import Findings

STUDY = Study(
    "The mean risk at its best recorded time, against n, with its slope.",
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    """A panel for each value of the first swept parameter."""
    for series in all_series(experiments):
        first = list(series.point)[:1]
        value = (equation(key, series.point[key]) for key in first)
        title = join(series.experiment.title, *value, f"{series.loss} loss")
        curves.add_oracle_risk(
            findings.panel(title, "n", "oracle_risk"), series, series.label(*first)
        )
