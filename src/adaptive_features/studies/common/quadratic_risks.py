"""Final risks of quadratic networks, each over its own teacher's variance."""

from functools import cache
from typing import Annotated

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.models.quadratic.learning_curve import LearningCurves, Prediction
from adaptive_features.statistics import estimates
from adaptive_features.studies.common.findings import Findings, Panel
from adaptive_features.studies.common.labels import equation, join
from adaptive_features.studies.common.runs import each, final, finished, model_of, title
from adaptive_features.studies.study import Experiments, Role

RECOVERED = 1e-4  # relative risk that counts as perfect generalisation
LOW_CORRELATION = 0.3
POSTER_DIMENSION = 200
Quadratic = Annotated[Experiments, Role(models=("quadratic",))]
Trained = Annotated[Experiments, Role(models=("quadratic",), losses=("empirical",))]


def has_plateau(runs: xr.Dataset) -> bool:
    return model_of(runs).is_below_teacher_rank


def relative_risk(runs: xr.Dataset) -> xr.DataArray:
    return final(runs.risk) / runs.teacher_variance


def relative_plateau(runs: xr.Dataset) -> xr.DataArray:
    """Each seed's plateau over Var f*.

    A seed has one teacher at every n, so a run that failed at some n does no harm.
    """
    return (runs.plateau / runs.teacher_variance).reduce(np.fmax.reduce, "n")


def teacher_spectrum(cell: xr.Dataset) -> xr.DataArray:
    """Its d eigenvalues. A sweep over d pads them."""
    return cell.teacher_spectrum[..., : model_of(cell).d]


def add_hard_threshold(panel: Panel, runs: xr.Dataset) -> None:
    panel.add(model_of(runs).hard_threshold, np.nan, "", "n_c of (1)", mark="threshold")


def variant_name(runs: xr.Dataset) -> str:
    """Empty for the built-in model."""
    return title(runs, "d", "m_star", "phi", "r", "r_ratio") if runs.attrs["own_methods"] else ""


def teacher_label(runs: xr.Dataset) -> str:
    """φ, unless a variant's own teacher has made it idle."""
    is_idle = "teacher" in runs.attrs["own_methods"] and "phi" not in runs.attrs["swept"]
    return "" if is_idle else equation("phi", model_of(runs).phi)


def teacher_sweeps(experiments: Experiments) -> dict[str, list[xr.Dataset]]:
    """A cell for each φ, by the teacher's size. A teacher depends on neither student nor loss."""
    sweeps: dict[str, dict[float, xr.Dataset]] = {}
    for runs in each(experiments, keep="n"):
        model = model_of(runs)
        size = join(variant_name(runs), equation("d", model.d), equation("m_star", model.m_star))
        sweeps.setdefault(size, {}).setdefault(model.phi, runs.isel(n=0))
    return {size: [cells[phi] for phi in sorted(cells)] for size, cells in sweeps.items()}


def remark_if_small(findings: Findings, experiments: Experiments) -> None:
    if min(model_of(runs).d for runs in experiments.values()) < POSTER_DIMENSION:
        findings.remarks.append(f"This is a small version: the poster has d = {POSTER_DIMENSION}.")


def predicted_risk(cell: xr.Dataset, n: Array, *, for_a_mean: bool = False) -> Prediction:
    """The predicted risk over Var f*.

    It has a row for each finished run, since plateaus differ by tens of percent.

    Rows that are only wanted `for_a_mean` are each less exact, and far cheaper.
    """
    model, teachers = model_of(cell), cell.isel(seed=finished(cell))
    spectra = teacher_spectrum(teachers).values
    curves = (
        _curves(tuple(row), model.sigma, *((seed, len(spectra)) if for_a_mean else ()))
        for seed, row in enumerate(spectra)
    )
    risk, applies = map(
        np.array, zip(*(curve.predict(model.r, n) for curve in curves), strict=True)
    )
    return Prediction(risk / teachers.teacher_variance.values[:, None], applies)


@cache
def _curves(
    spectrum: tuple[float, ...], sigma: float, seed: int = 0, teachers: int = 1
) -> LearningCurves:
    return LearningCurves(np.array(spectrum), sigma, seed, teachers)


def fit_exponential(x: Array, risk: Array, plateau: Array) -> tuple[Array, Array]:
    """α and log A of A·exp(−αx) + plateau, by least squares on the log risk along its last axis.

    Gauss–Newton steps start from the line through the log excess.
    """
    slope, level = estimates.fit_line(x, np.log(risk - plateau[..., None]))
    for _ in range(20):
        log_excess = slope[..., None] * x + level[..., None]
        fitted = np.exp(log_excess) + plateau[..., None]
        share = np.maximum(np.exp(log_excess) / fitted, 1e-6)
        # Half a step, since a whole one can overshoot where the model fits badly.
        target, weights = log_excess + np.log(risk / fitted) / share / 2, share**2
        weights /= weights.sum(axis=-1, keepdims=True)
        centred = x - (weights @ x)[..., None]
        slope = np.vecdot(weights * centred, target) / np.vecdot(weights, centred**2)
        level = np.vecdot(weights, target) - slope * (weights @ x)
    return -slope, level
