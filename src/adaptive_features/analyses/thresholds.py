"""The n from which training succeeds often enough."""

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.statistics.crossings import last_drop


def critical_n(n: Array, successes: Array, rate: float) -> Array:
    """Where the success rate, interpolated in log n, passes `rate` for the last time.

    `successes` has the shape (…, n, runs). The result is 0 or infinite outside the grid.
    """
    return np.exp(last_drop(np.log(n), -successes.mean(axis=-1), -rate))
