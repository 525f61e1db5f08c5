"""The mean risk at its best recorded time, against n, with its slope. Where slopes are published,
look for the points to follow them: they are drawn through the first point.
"""

import numpy as np

from adaptive_features.core.errors import UserError
from adaptive_features.simulation.outline import Outline
from adaptive_features.studies.common import rates
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import join
from adaptive_features.studies.common.runs import each, label, loss_label, title
from adaptive_features.studies.study import Experiments, Look

LOOK = Look(is_diagnostic=True)


def check(experiments: list[Outline], published: tuple[float, ...]) -> None:
    grids = (experiment.grid.items() for experiment in experiments)
    count = sum(np.prod([len(v) for k, v in grid if k not in ("n", "n_ratio")]) for grid in grids)
    if published and len(published) != count:
        raise UserError(f"`published` needs a slope for each of the {count} curves")


def analyse(
    findings: Findings, experiments: Experiments, published: tuple[float, ...] = ()
) -> None:
    """A panel for each value of the first swept parameter."""
    for index, runs in enumerate(each(experiments, keep="n")):
        first, rest = runs.attrs["swept"][:1], runs.attrs["swept"][1:]
        panel = findings.panel(join(title(runs, *rest), loss_label(runs)), "n", "oracle_risk")
        if not published:
            rates.add_best_in_time(panel, runs.risk, label(runs, *first))
            continue
        name = join(label(runs, *first), f"published {published[index]:.2f}".replace("-", "−"))
        colour, points = rates.add_best_in_time(panel, runs.risk, name, mark="dots")
        n = rates.sizes(runs)
        panel.add(n, points[0].value * (n / n[0]) ** published[index], colour, "published slope")
