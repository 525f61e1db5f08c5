"""The oracle-stopped risk against n, with a slope for each parameter point."""

from adaptive_features.analyses import curves
from adaptive_features.analyses.experiment import Experiment, all_series, equation, join
from adaptive_features.analyses.findings import Findings


def analyse(experiments: list[Experiment], findings: Findings) -> None:
    """A panel for each value of the first swept parameter."""
    for series in all_series(experiments):
        first = list(series.point)[:1]
        value = (equation(key, series.point[key]) for key in first)
        title = join(series.experiment.title, *value, f"{series.loss} loss")
        curves.add_oracle_risk(
            findings.panel(title, "n", "oracle_risk"), series, series.label(*first)
        )
