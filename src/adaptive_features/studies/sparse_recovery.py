"""Theorems 3 and 11: FEM of the sparse model falls from min(d/n, ‖w*‖²) to s/n."""

import numpy as np

from adaptive_features.core.labels import join
from adaptive_features.core.study import Role, Study
from adaptive_features.models.diagonal.sparse_model import Sparse
from adaptive_features.statistics import estimates
from adaptive_features.statistics.crossings import never_rises
from adaptive_features.statistics.verdicts import always, usually
from adaptive_features.store.experiments import Experiment, Series, all_series
from adaptive_features.studies.common import curves
from adaptive_features.studies.common.findings import Findings, setting


def _ends(model: Sparse, n: int) -> tuple[float, float]:
    eps2 = model.noise_level(n)
    return min(model.dimension(n) * eps2, model.s * model.signal**2), model.s * eps2


STUDY = Study(
    "Theorems 3 and 11: FEM falls from min(d/n, ‖w*‖²) to s/n. It jumps at t = 0⁺, when the "
    "tied weights come apart.",
    roles={"experiments": Role(models=("sparse",))},
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for series in all_series(experiments):
        panel = findings.panel(join(series.title(), f"{series.loss} loss"), "time", "fem")
        for runs in series.runs:
            initial, final = _ends(series.model, runs.n)
            # FEM jumps at t = 0⁺, and a line from the start would hide that.
            fem = runs.curves("fem")
            panel.add(runs.time[1:], estimates.mean(fem[1:]), runs.label, "mean", origin=runs)
            panel.add(0, estimates.mean(fem[0]), runs.label, "start", mark="dots", origin=runs)
            panel.level(final, runs.label, "s/n")
            panel.level(initial, "", "min(d/n, ‖w*‖²)")
        if series.loss != "population":
            _claims(findings, series)


def _claims(findings: Findings, series: Series) -> None:
    model, runs = series.model, series.runs[-1]
    d, fem, (initial, final) = model.dimension(runs.n), runs["fem"], _ends(model, runs.n)
    # The proof needs each signal, less its noise, to exceed the largest of the d noises.
    separated = model.signal > 2 * model.sigma * np.sqrt(2 * np.log(d) / runs.n)
    as_stated = model.alpha is None and np.isclose(runs.time[-1], model.default_time(runs.n)[1])
    rows = {
        "initial": (
            "Initial FEM is min(d/n, ‖w*‖²)",
            always(np.isclose(fem[:, 0], initial, rtol=1e-9, atol=0), runs.finished),
        ),
        "final": (
            "FEM at t* is s/n",
            usually(np.isclose(fem[:, -1], final, rtol=1e-9, atol=0), runs.finished),
        ),
    }
    if curves.resolves_time(series):
        rows["monotone"] = ("FEM never rises up to t*", usually(never_rises(fem), runs.finished))
    source = "Theorem 3" if series.loss == "sequence" else "Theorem 11"
    met = d >= runs.n and separated and as_stated
    for key, (text, judgement) in rows.items():
        findings.claim(
            key, source, f"{text}: share of runs", judgement, setting(series, runs), met=met
        )
