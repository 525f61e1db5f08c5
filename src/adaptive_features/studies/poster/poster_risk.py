"""The risk of rank-r students against the number of samples, with the poster's four findings. The
risk first falls at a rate that the teacher sets. It levels off at the plateau of (2). Correlation
lowers it at every n. And a student that can represent the teacher recovers it near the n_c of (1).
A point is the mean over teachers, and its bar their range. The poster's law (3), A·exp(−αn) +
plateau, is fitted to the points. Our predictions have no fitted constant: they follow from the
teachers' spectra, by the state evolution of Donoho, Maleki and Montanari. They are broken where
many students fit the data, so that the trainer decides and the prediction does not apply. The
poster's text states no φ, ranks or trainer.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.quantities import Quantity
from adaptive_features.models.quadratic.learning_curve import MAX_DIMENSION
from adaptive_features.simulation.outline import Outline
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.studies.common.estimators import mean_of_teachers
from adaptive_features.studies.common.findings import Findings, Panel
from adaptive_features.studies.common.labels import equation, join
from adaptive_features.studies.common.quadratic_risks import (
    Trained,
    fit_exponential,
    has_plateau,
    predicted_risk,
    relative_risk,
    remark_if_small,
    teacher_label,
    variant_name,
)
from adaptive_features.studies.common.runs import each, finished, model_of
from adaptive_features.studies.study import Look, Plate

FLOOR = 1e-5  # of the axis
CURVE_POINTS = 240

LOOK = Look(
    columns=3,
    plate=Plate("The poster, risk against samples", height=1.4, shares_y=True),
    axes=(Quantity("n_linear", label="samples $n$", scale="linear"),),
)


def check(experiments: list[Outline]) -> None:
    models = [model for experiment in experiments for model in experiment.models]
    sizes = {(model.d, model.neurons, model.m_star, model.sigma) for model in models}
    if len(sizes) > 1 or models[0].d > MAX_DIMENSION:
        raise UserError(f"poster_risk takes one d, m, m_star and sigma, with d ≤ {MAX_DIMENSION}")
    built_in = (axis for each in experiments if each.model == each.ancestor for axis in each.grid)
    swept = {axis.removesuffix("_ratio") for axis in built_in}
    if others := swept - {"loss", "n", "r", "phi"}:
        raise UserError(f"poster_risk takes sweeps over n, r and phi, but not over {min(others)}")


def analyse(findings: Findings, experiments: Trained, title: str | None = None) -> None:
    findings.set_axes(title)
    # Where experiments share a point, the one with more runs counts.
    every = sorted(each(experiments, loss="empirical"), key=lambda cell: cell.sizes["seed"])
    points = {(variant_name(c), model_of(c).phi, model_of(c).r, c.n.item()): c for c in every}
    curves: dict[str, dict[int, list[xr.Dataset]]] = defaultdict(lambda: defaultdict(list))
    for (variant, _, rank, _), cell in sorted(points.items(), key=lambda point: point[0]):
        curves[join(variant, teacher_label(cell))][rank].append(cell)

    model, sizes = model_of(every[0]), [n for *_, n in points]
    dense = np.linspace(min(sizes), max(sizes), CURVE_POINTS)
    for heading, ranks in curves.items():
        panel = findings.panel(heading, "n_linear", "relative_risk")
        for rank, cells in ranks.items():
            fullest = max(cells, key=lambda cell: finished(cell).sum())
            _add_prediction(panel, fullest, dense, equation("r", rank))
            _add_posters_law(panel, cells, dense, equation("r", rank))
            for cell in cells:
                _add_measurement(panel, cell, equation("r", rank))
        panel.add(model.hard_threshold, np.nan, "", "n_c", mark="threshold")

    shown = {"d": model.d, "m": model.neurons, "m_star": model.m_star, "sigma": model.sigma}
    size = join(*(equation(key, value) for key, value in shown.items()))
    teachers = " or ".join(map(str, sorted({cell.sizes["seed"] for cell in points.values()})))
    findings.remarks.append(
        f"{size}, n_c = {model.hard_threshold:,}, with {teachers} teachers for each point."
    )
    _remark_on_accuracy(findings, points.values())
    remark_if_small(findings, experiments)


def _add_prediction(panel: Panel, cell: xr.Dataset, n: Array, colour: str) -> None:
    if not finished(cell).any():
        return
    predicted = predicted_risk(cell, n)
    risk, applies = predicted.risk.mean(axis=0), np.asarray(predicted.applies.all(axis=0))
    # The curve ends on the floor, where it falls to zero. At the smallest n it is infinite.
    shown = np.isfinite(risk) & np.append(True, risk[:-1] > FLOOR)
    risk, boundary = np.maximum(risk, FLOOR), np.append(False, ~applies[:-1])
    lines = {
        "prediction": shown & applies,
        "where it does not apply": shown & (~applies | boundary),
    }
    for line, part in lines.items():
        if part.sum() > 1:  # a lone point would be drawn as a dot, like a measurement
            panel.add(n[part], risk[part], colour, line)
    plateau = float(mean_of_teachers(cell.plateau / cell.teacher_variance).value)
    if has_plateau(cell) and plateau > FLOOR:
        panel.level(plateau, colour, "plateau")


def _add_posters_law(panel: Panel, cells: list[xr.Dataset], n: Array, colour: str) -> None:
    """(3), for a student with a plateau. Its A and α are fitted to the mean risks."""
    sizes = np.array([float(cell.n) for cell in cells])
    risks = np.array([relative_risk(cell).values.mean() for cell in cells])
    plateau = np.asarray(mean_of_teachers(cells[-1].plateau / cells[-1].teacher_variance).value)
    is_used = np.isfinite(risks) & (risks > plateau)
    if has_plateau(cells[0]) and is_used.sum() > 2:
        rate, level = fit_exponential(sizes[is_used], risks[is_used], plateau)
        panel.add(n, np.exp(level - rate * n) + plateau, colour, "fit of (3)")


def _add_measurement(panel: Panel, cell: xr.Dataset, colour: str) -> None:
    risks = relative_risk(cell).values
    if risks.mean() < FLOOR:
        value = {"value_name": "relative_risk", "value": risks.mean()}
        panel.add(cell.n, np.nan, colour, "below 10⁻⁵", mark="below", runs=[cell], **value)
    else:
        spread, band = Estimate(risks.mean(), risks.min(), risks.max()), "range over teachers"
        panel.add(cell.n, spread, colour, "trained", mark="dots", band=band, runs=[cell])


def _remark_on_accuracy(findings: Findings, cells: Iterable[xr.Dataset]) -> None:
    ratios: list[float] = []
    for cell in (cell for cell in cells if has_plateau(cell) and finished(cell).any()):
        risk, applies = (part[:, 0] for part in predicted_risk(cell, np.array([float(cell.n)])))
        ratios.extend((relative_risk(cell).values[finished(cell)] / risk)[applies])
    if ratios:
        findings.remarks.append(
            f"In the {len(ratios)} runs with r < m* where it applies, trained over predicted risk "
            f"lies between {min(ratios):.2f} and {max(ratios):.2f}, and the median gap is "
            f"{np.median(np.abs(np.array(ratios) - 1)):.1%}."
        )
