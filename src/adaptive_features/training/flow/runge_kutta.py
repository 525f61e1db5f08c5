"""Dormand and Prince's method of order 5, compiled together with a model's velocity.

SciPy's solvers call Python for every velocity, which is most of the time of a small flow. This
loop goes first, and hands over to them once the flow is stiff.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.compiled import inlined, kernel

# fmt: off
_STAGES = np.array([
    [0, 0, 0, 0, 0, 0],
    [1 / 5, 0, 0, 0, 0, 0],
    [3 / 40, 9 / 40, 0, 0, 0, 0],
    [44 / 45, -56 / 15, 32 / 9, 0, 0, 0],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
])
_ERROR = np.array([71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40])
_BULGE = np.array([
    -12715105075 / 11282082432, 0, 87487479700 / 32700410799, -10690763975 / 1880347072,
    701980252875 / 199316789632, -1453857185 / 822651844, 69997945 / 29380423,
])
# fmt: on
STIFF = 2.8  # step × rate, near the edge of stability at 3.3
MAX_STEPS = 3000


@inlined
def runge_kutta(
    velocity: Callable[[Array, Any, Array], None],
    arguments: Any,
    states: Array,
    times: Array,
    rtol: float,
    atol: float,
    patience: float,
) -> tuple[int, float]:
    """Fill `states` from its first row. `velocity(state, arguments, out)` writes to `out`.

    It gives up where stability alone would demand more than `patience` further steps. Returns
    the number of rows filled, and the time of the state that it then leaves in the next row.
    """
    size = states.shape[1]
    slopes, points = np.zeros((7, size)), np.zeros((7, size))
    for i in range(size):
        points[0, i] = states[0, i]
    time, step, filled, stiff_steps, begun = 0.0, times[1] / 4, 1, 0, 0
    for _ in range(MAX_STEPS):
        step = min(step, times[-1] - time)
        for stage in range(begun, 7):
            _place(points, slopes, stage, step)
            velocity(points[stage], arguments, slopes[stage])
        begun, (error, rate) = 1, _assess(points, slopes, step, rtol, atol)
        if error <= 1:
            end = times[-1] if step == times[-1] - time else time + step
            while filled < times.size and times[filled] <= end:
                _interpolate(states[filled], points, slopes, step, (times[filled] - time) / step)
                filled += 1
            for i in range(size):
                points[0, i], slopes[0, i] = points[6, i], slopes[6, i]
            time, stiff_steps = end, stiff_steps + (step * rate > STIFF)
            if filled == times.size or (stiff_steps > 1 and times[-1] - time > patience * step):
                break
        step *= min(max(0.9 * (error + 1e-10) ** -0.2, 0.2), 8.0) if error < np.inf else 0.1
    if filled < times.size:
        for i in range(size):
            states[filled, i] = points[0, i]
    return filled, time


@inlined
def _place(points: Array, slopes: Array, stage: int, step: float) -> None:
    for i in range(points.shape[1]):
        points[stage, i] = points[0, i]
    for earlier in range(stage):
        weight = step * _STAGES[stage, earlier]
        for i in range(points.shape[1]):
            points[stage, i] += weight * slopes[earlier, i]


@kernel
def _assess(
    points: Array, slopes: Array, step: float, rtol: float, atol: float
) -> tuple[float, float]:
    """The largest error in tolerances, and the rate between two stages of one time."""
    worst = apart = change = 0.0
    for i in range(points.shape[1]):
        error = 0.0
        for stage in range(7):
            error += _ERROR[stage] * slopes[stage, i]
        worst = max(worst, abs(step * error) / (atol + rtol * abs(points[6, i])))
        apart += (points[6, i] - points[5, i]) ** 2
        change += (slopes[6, i] - slopes[5, i]) ** 2
    return worst if apart + change < np.inf else np.inf, (change / (apart + 1e-300)) ** 0.5


@kernel
def _interpolate(state: Array, points: Array, slopes: Array, step: float, part: float) -> None:
    """Hermite's cubic, with the term that raises it to order 4."""
    for i in range(state.size):
        change, bulge = points[6, i] - points[0, i], 0.0
        for stage in range(7):
            bulge += step * _BULGE[stage] * slopes[stage, i]
        early = step * slopes[0, i] - change
        late = change - step * slopes[6, i] - early
        rest = early + part * (late + (1 - part) * bulge)
        state[i] = points[0, i] + part * (change + (1 - part) * rest)
