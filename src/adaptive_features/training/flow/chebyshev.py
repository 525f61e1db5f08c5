"""A Runge–Kutta–Chebyshev method, for stiff flows too large for any Jacobian matrix.

A gradient flow's Jacobian has real eigenvalues. A step of s explicit stages is then stable up to
h·|λ| = 0.65 s², and needs no linear algebra (Sommeijer, Shampine and Verwer's RKC).
"""

import math
from collections.abc import Callable

import numpy as np

from adaptive_features.core.arrays import Array

MAX_STAGES = 500
SAFETY = 30  # on the tolerance, since the errors of a second-order method add up


class Chebyshev:
    """Steps like `scipy.integrate.ode`."""

    def __init__(
        self, velocity: Callable[[Array], Array], start: Array, rtol: float, atol: Array | float
    ) -> None:
        self.velocity, self.rtol, self.atol = velocity, rtol / SAFETY, atol / SAFETY
        self.time, self.state, self.step = 0.0, start, 1e-4
        self.stiffest = np.cos(np.arange(len(start)))

    def successful(self) -> bool:
        return self.step > 1e-14 * max(self.time, 1e-4)

    def integrate(self, time: float) -> Array:
        slope = self.velocity(self.state)
        while self.time < time and self.successful():
            rate = self._stiffness(slope)
            step = min(self.step, time - self.time, 0.65 * MAX_STAGES**2 / rate)
            state = self._advance(slope, step, 2 + int(math.sqrt(1.54 * step * rate)))
            new_slope = self.velocity(state)
            error = 0.8 * (self.state - state) + 0.4 * step * (slope + new_slope)
            size = np.sqrt(np.mean((error / (self.atol + self.rtol * np.abs(state))) ** 2))
            self.step = step * np.clip(np.nan_to_num(0.8 / np.cbrt(size)), 0.1, 10)
            if size <= 1:
                self.time = time if step == time - self.time else self.time + step
                self.state, slope = state, new_slope
        return self.state

    def _stiffness(self, slope: Array) -> float:
        """A bound on |λ|, by a power iteration that goes on from step to step."""
        nudge, rate = 1e-7 * (np.linalg.norm(self.state) or 1), 0.0
        for _ in range(1 if self.time else 10):
            direction = self.stiffest / np.linalg.norm(self.stiffest)
            image = (self.velocity(self.state + nudge * direction) - slope) / nudge
            if (rate := float(np.linalg.norm(image))) > 0:
                self.stiffest = image
        return 1.3 * rate if 0 < rate < np.inf else 1e-9

    def _advance(self, slope: Array, step: float, stages: int) -> Array:
        shift = 1 + 2 / 13 / stages**2
        # Chebyshev's T_j(shift) = cosh(j·angle), and its first two derivatives.
        order, angle = np.arange(stages + 1), math.acosh(shift)
        value, first = np.cosh(order * angle), order * np.sinh(order * angle) / math.sinh(angle)
        second = (order**2 * value - shift * first) / (shift**2 - 1)
        b = np.pad(second[2:] / first[2:] ** 2, (2, 0), "edge")
        scale = step * first[-1] / second[-1]
        # The stages are changes from the state, which keeps their rounding small.
        before, change = np.zeros(len(slope)), b[1] * scale * slope
        for j in range(2, stages + 1):
            push = self.velocity(self.state + change) - (1 - b[j - 1] * value[j - 1]) * slope
            ahead = 2 * b[j] / b[j - 1] * (shift * change + scale * push)
            before, change = change, ahead - b[j] / b[j - 2] * before
        return self.state + change
