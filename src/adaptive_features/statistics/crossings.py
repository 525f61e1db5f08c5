"""Where a measured curve passes a level. Curves lie along the last axis."""

import numpy as np

from adaptive_features.core.arrays import Array

Generator = np.random.Generator | None


def first_drop(x: Array, y: Array, level: float) -> Array:
    """The first x at which y ≤ level, interpolated: x[0] if at once, infinite if never."""
    reached = y <= level
    return _interpolate(x, y, level, np.where(reached.any(-1), reached.argmax(-1), len(x)))


def last_drop(x: Array, y: Array, level: float, rng: Generator = None) -> Array:
    """The x from which y stays ≤ level: −∞ if it is never above, +∞ if it ends above.

    With `rng` it is drawn between its two grid points, and not interpolated.
    """
    above = y > level
    crossing = _interpolate(x, y, level, len(x) - above[..., ::-1].argmax(-1), rng)
    return np.where(above.any(-1) | np.isnan(crossing), crossing, -np.inf)


def _interpolate(x: Array, y: Array, level: float, after: Array, rng: Generator = None) -> Array:
    left, right = np.maximum(after - 1, 0), np.minimum(after, len(x) - 1)
    before, later = (np.take_along_axis(y, i[..., None], -1)[..., 0] for i in (left, right))
    with np.errstate(all="ignore"):
        fraction = np.where(left == right, 0, (before - level) / (before - later))
    fraction = rng.random(fraction.shape) if rng else fraction
    crossing = np.where(after == len(x), np.inf, x[left] + fraction * (x[right] - x[left]))
    return np.where(np.isnan(y).any(-1), np.nan, crossing)


def never_rises(y: Array, slack: float = 1e-9) -> Array:
    """Whether each curve is non-increasing, up to rounding and integration error."""
    return np.all(np.diff(y, axis=-1) <= slack * np.abs(y[..., :1]), axis=-1)


def critical_n(n: Array, successes: Array, rate: float, rng: Generator = None) -> Array:
    """Where the success rate, interpolated in log n, passes `rate` for the last time.

    `successes` has the shape (…, n, runs). The result is 0 or infinite outside the grid.
    """
    return np.exp(last_drop(np.log(n), -successes.mean(axis=-1), -rate, rng))
