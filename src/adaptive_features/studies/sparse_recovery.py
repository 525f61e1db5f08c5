"""Theorems 3 and 11: FEM of the sparse model falls from min(d/n, ‖w*‖²) to s/n."""

from functools import partial

import numpy as np

from adaptive_features.core.labels import join
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Role, Study
from adaptive_features.models.diagonal.sparse_model import Sparse
from adaptive_features.statistics import estimates
from adaptive_features.statistics.crossings import never_rises
from adaptive_features.statistics.verdicts import always, usually
from adaptive_features.store.experiments import Experiment, Series, all_series
from adaptive_features.studies.common import controls, curves
from adaptive_features.studies.common.findings import Findings, setting


def _ends(model: Sparse, n: int) -> tuple[float, float]:
    eps2 = model.noise_level(n)
    return min(model.dimension(n) * eps2, model.s * model.signal**2), model.s * eps2


STUDY = Study(
    "Theorems 3 and 11: FEM falls from min(d/n, ‖w*‖²) to s/n. On the left, look for the first "
    "and last FEM on those two lines. Along training, nearly all of the fall is one jump "
    "at t = 0⁺, when the tied weights come apart. A weak signal lies outside the theorems, "
    "and ends above s/n.",
    roles={"experiments": Role(models=("sparse",))},
    columns=3,
    main={"final": "A sparse vector's FEM ends at s/n"},
    axes=(Quantity("relative_fem", label="FEM / $(s/n)$"),),
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for series in all_series(experiments):
        ends = findings.panel(series.title(), "n", "fem")
        for step in (0, -1):
            ends.against_n(
                series, series.stack("fem", step), estimates.mean, series.loss, mark="dots"
            )
        initial, final = np.transpose([_ends(series.model, runs.n) for runs in series.runs])
        if series.loss == series.experiment.series()[0].loss:
            ends.add(series.n, final, "", "s/n")
            ends.add(series.n, initial, "", "min(d/n, ‖w*‖²)")

        panel = findings.panel(join(series.label(), series.loss), "time", "relative_fem")
        for runs, floor in zip(series.runs, final, strict=True):
            panel.add(
                runs.time, estimates.mean(runs.curves("fem") / floor), runs.label, origin=runs
            )
        panel.level(1, "", "s/n")
        if series.loss != "population":
            _claims(findings, series)


def _claims(findings: Findings, series: Series) -> None:
    model, runs = series.model, series.runs[-1]
    d, fem, (initial, final) = model.dimension(runs.n), runs["fem"], _ends(model, runs.n)
    # The proof needs each signal, less its noise, to exceed the largest of the d noises.
    separated = model.signal > 2 * model.sigma * np.sqrt(2 * np.log(d) / runs.n)
    as_stated = model.alpha is None and np.isclose(runs.time[-1], model.default_time(runs.n)[1])
    source = "Theorem 3" if series.loss == "sequence" else "Theorem 11"
    met = d >= runs.n and separated and as_stated and series.method == "flow"
    claim = partial(findings.claim, setting=setting(series, runs), met=met)
    claim(
        "initial",
        source,
        "Initial FEM is min(d/n, ‖w*‖²): share of runs",
        lambda start: always(abs(start / initial - 1) < 1e-9, runs.finished),
        fem[:, 0],
        {"weights that rank the coordinates from the start": fem[:, 1]},
    )
    claim(
        "final",
        source,
        "FEM at t* is s/n: share of runs",
        lambda end: usually(abs(end / final - 1) < 1e-9, runs.finished),
        fem[:, -1],
        {controls.UNTRAINED: fem[:, 0]},
    )
    if curves.resolves_time(series):
        claim(
            "monotone",
            source,
            "FEM never rises up to t*: share of runs",
            lambda path: usually(never_rises(path), runs.finished),
            fem,
            controls.with_a_rise(fem),
        )
