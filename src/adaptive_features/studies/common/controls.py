"""Wrong models that several studies make from the stored runs."""

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.statistics import estimates

UNTRAINED = "features that never train"


def with_a_rise(fem: Array) -> dict[str, Array]:
    """For a rule on monotonicity. `fem` has a row for each run."""
    rows, before = np.arange(len(fem)), np.nan_to_num(np.diff(fem)).argmin(axis=1)
    changed = fem.copy()
    changed[rows, before + 1] = 1.01 * fem[rows, before]
    return {"FEM that rises by 1% where it should fall most": changed}


def with_slope(x: Array, values: Array, slope: float) -> Array:
    """The same scatter about another power of x. `values` has the shape (x, runs)."""
    if len(x) < 2:
        return values
    own = estimates.fit_line(np.log(x), np.log(np.median(values, axis=-1)))[0]
    return values * (x[:, None] / x[0]) ** (slope - own)
