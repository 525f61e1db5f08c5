"""The poster's second figure: risk against n, beside its prediction from the teacher's spectrum."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.labels import equation, join
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Outline, Plate, Role, Study
from adaptive_features.models.quadratic.learning_curve import (
    MAX_DIMENSION,
    LearningCurves,
    Prediction,
)
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.store.experiments import Experiment, Runs, all_series
from adaptive_features.studies.common.findings import Findings, Panel
from adaptive_features.studies.common.quadratic_risks import has_plateau, remark_if_small

FLOOR = 1e-5  # of the axis
CURVE_POINTS = 240
Predictor = Callable[[Runs, Array], Prediction]


def _check(experiments: list[Outline]) -> None:
    keys = ("d", "neurons", "m_star", "sigma")
    models = [cell[0] for each in experiments for cell in each.cells]
    sizes = {tuple(getattr(model, key) for key in keys) for model in models}
    if len(sizes) > 1 or min(sizes)[0] > MAX_DIMENSION:
        raise UserError(f"poster_risk takes one d, m, m_star and sigma, with d ≤ {MAX_DIMENSION}")
    others = {key for each in experiments for key in each.grid} - {"loss", "n", "r", "phi"}
    if others:
        raise UserError(f"poster_risk takes sweeps over n, r and phi, but not over {min(others)}")


STUDY = Study(
    "The risk of rank-r students against the number of samples, with the poster's four findings. "
    "The risk first falls at a rate that the teacher sets. It levels off at the plateau of (2). "
    "Correlation lowers it at every n. And a student that can represent the teacher recovers it "
    "near the n_c of (1). A point is the mean over teachers, and its bar their range. The poster "
    "fits A·exp(−αn) + plateau to each curve. Our curves have no fitted constant: they follow from "
    "the teachers' spectra, by the state evolution of Donoho, Maleki and Montanari. They are "
    "dotted where many students fit the data, so that the trainer decides and the prediction does "
    "not apply. The poster's text states no φ, ranks or trainer.",
    roles={"experiments": Role(models=("quadratic",), losses=("empirical",))},
    columns=3,
    plate=Plate("The poster, risk against samples", height=1.4, shares_y=True),
    axes=(Quantity("n_linear", label="samples $n$", scale="linear"),),
    check=_check,
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    cells = _cells(experiments)
    every = [runs for ranks in cells.values() for curve in ranks.values() for runs in curve]
    model, sizes = every[0].series.model, [runs.n for runs in every]
    dense = np.linspace(min(sizes), max(sizes), CURVE_POINTS)
    predict = _predictor(model.sigma)
    for phi, ranks in cells.items():
        panel = findings.panel(equation("phi", phi), "n_linear", "relative_risk")
        for rank, curve in ranks.items():
            label = equation("r", rank)
            _add_prediction(panel, curve, predict, dense, label)
            _add_measurements(panel, curve, label)
        panel.add(model.hard_threshold, np.nan, "", "n_c", mark="threshold")

    size = join(*(equation(k, v) for k, v in (("d", model.d), ("m", model.neurons))))
    size = join(size, equation("m_star", model.m_star), equation("sigma", model.sigma))
    teachers = " or ".join(map(str, sorted({len(runs.finished) for runs in every})))
    findings.remarks.append(
        f"{size}, n_c = {model.hard_threshold:,}, with {teachers} teachers for each point."
    )
    _remark_on_accuracy(findings, every, predict)
    remark_if_small(findings, experiments)


def _cells(experiments: list[Experiment]) -> dict[float, dict[int, list[Runs]]]:
    """By φ and rank, along n. Where experiments share a point, the one with more runs counts."""
    found = {}
    every = (runs for series in all_series(experiments, "empirical") for runs in series.runs)
    for runs in sorted(every, key=lambda runs: len(runs.finished)):
        found[runs.series.model.phi, runs.series.model.r, runs.n] = runs
    cells: dict[float, dict[int, list[Runs]]] = defaultdict(lambda: defaultdict(list))
    for (phi, rank, _), runs in sorted(found.items()):
        cells[phi][rank].append(runs)
    return cells


def _predictor(sigma: float) -> Predictor:
    @cache
    def of_teacher(spectrum: tuple[float, ...]) -> LearningCurves:
        return LearningCurves(np.array(spectrum), sigma)

    def predict(runs: Runs, n: Array) -> Prediction:
        """Over Var f*, with a row for each teacher: their plateaus differ by tens of percent."""
        spectra = runs["teacher_spectrum"][runs.finished]
        each = [of_teacher(tuple(row)).predict(runs.series.model.r, n) for row in spectra]
        risk, applies = map(np.array, zip(*each, strict=True))
        return Prediction(risk / runs.of_teachers("teacher_variance")[:, None], applies)

    return predict


def _final_risks(runs: Runs) -> Array:
    return runs.curves("risk")[-1] / runs.curves("teacher_variance")


def _add_prediction(
    panel: Panel, curve: list[Runs], predict: Predictor, n: Array, label: str
) -> None:
    runs = max(curve, key=lambda runs: runs.finished.sum())
    if not runs.finished.any():
        return
    each = predict(runs, n)
    risk, applies = each.risk.mean(axis=0), np.asarray(each.applies.all(axis=0))
    # The curve ends on the floor, where it falls to zero. At the smallest n it is infinite.
    shown = np.isfinite(risk) & np.append(True, risk[:-1] > FLOOR)
    risk, boundary = np.maximum(risk, FLOOR), np.append(False, ~applies[:-1])
    parts = {
        "prediction": shown & applies,
        "where it does not apply": shown & (~applies | boundary),
    }
    for line, part in parts.items():
        if part.sum() > 1:  # a lone point would be drawn as a dot, like a measurement
            panel.add(n[part], risk[part], label, line)
    plateau = float(np.mean(runs.of_teachers("plateau") / runs.of_teachers("teacher_variance")))
    if has_plateau(runs.series) and plateau > FLOOR:
        panel.level(plateau, label, "plateau")


def _add_measurements(panel: Panel, curve: list[Runs], label: str) -> None:
    for runs in curve:
        risks = _final_risks(runs)
        if risks.mean() < FLOOR:
            line, value = "below 10⁻⁵", {"value_name": "relative_risk", "value": risks.mean()}
            panel.add(runs.n, np.nan, label, line, mark="below", origin=runs, **value)
        else:
            spread = Estimate(risks.mean(), risks.min(), risks.max())
            band = "range over teachers"
            panel.add(runs.n, spread, label, "trained", mark="dots", band=band, origin=runs)


def _remark_on_accuracy(findings: Findings, every: list[Runs], predict: Predictor) -> None:
    ratios: list[float] = []
    for runs in (each for each in every if has_plateau(each.series) and each.finished.any()):
        risk, applies = (each[:, 0] for each in predict(runs, np.array([float(runs.n)])))
        ratios.extend((_final_risks(runs)[runs.finished] / risk)[applies])
    if ratios:
        findings.remarks.append(
            f"In the {len(ratios)} runs with r < m* where it applies, trained over predicted risk "
            f"lies between {min(ratios):.2f} and {max(ratios):.2f}, and the median gap is "
            f"{np.median(np.abs(np.array(ratios) - 1)):.1%}."
        )
