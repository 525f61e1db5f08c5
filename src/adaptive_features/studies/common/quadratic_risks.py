"""Final risks of quadratic networks, each over its own teacher's variance."""

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import join
from adaptive_features.store.experiments import Series

RECOVERED = 1e-4  # relative risk that counts as perfect generalisation
THRESHOLD_TOLERANCE = 0.15  # relative, on n_c
LOW_CORRELATION = 0.3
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
