"""Final risks of quadratic networks, each over its own teacher's variance."""

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import equation, join
from adaptive_features.store.experiments import Experiment, Series, all_series
from adaptive_features.studies.common.findings import Findings

RECOVERED = 1e-4  # relative risk that counts as perfect generalisation
THRESHOLD_TOLERANCE = 0.15  # relative, on n_c
LOW_CORRELATION = 0.3
POSTER_DIMENSION = 200
SLOWER = "a student that needs 1.5 times the samples"


def has_plateau(series: Series) -> bool:
    return series.model.r < min(series.model.d, series.model.m_star)


def relative_risk(series: Series) -> Array:
    """Of the shape (n, runs)."""
    return series.stack("risk", -1) / series.stack("teacher_variance")


def relative_plateau(series: Series) -> Array:
    """One for each seed, whose teacher is the same at every n."""
    return np.fmax.reduce(series.stack("plateau") / series.stack("teacher_variance"))


def relative_excess(series: Series) -> Array:
    return relative_risk(series) - relative_plateau(series)


def across_correlations(sweep: list[Series]) -> str:
    """Where a claim about a sweep over φ was measured."""
    correlations = f"φ = {sweep[0].model.phi:g}…{sweep[-1].model.phi:g}"
    return join(
        sweep[0].experiment.name, sweep[0].label("phi"), f"{sweep[0].loss} loss", correlations
    )


def teacher_sweeps(experiments: list[Experiment]) -> dict[str, list[Series]]:
    """One sweep over φ for each size of teacher, which depends on neither student nor loss."""
    sweeps: dict[str, dict[float, Series]] = {}
    for series in all_series(experiments):
        size = join(equation("d", series.model.d), equation("m_star", series.model.m_star))
        sweeps.setdefault(size, {}).setdefault(series.model.phi, series)
    return {size: [each[phi] for phi in sorted(each)] for size, each in sweeps.items()}


def remark_if_small(findings: Findings, experiments: list[Experiment]) -> None:
    if min(series.model.d for series in all_series(experiments)) < POSTER_DIMENSION:
        findings.remarks.append(f"This is a small version: the poster has d = {POSTER_DIMENSION}.")
