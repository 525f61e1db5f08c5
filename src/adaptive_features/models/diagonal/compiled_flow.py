"""The diagonal flow s′ = g·(h − Gf) in compiled code, where G is small or the identity."""

import math
from typing import Any

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.compiled import add_dots, inlined, kernel
from adaptive_features.training.flow.runge_kutta import runge_kutta


@inlined
def _gain(s: float, lam: float, depth: int, b0: float) -> float:
    squared, b_squared = 1 + s * s, b0 * b0 + depth * lam * s * s
    for _ in range(depth):
        squared *= b_squared
    return math.sqrt(squared)


@kernel
def _coupled_velocity(state: Array, arguments: Any, out: Array) -> None:
    lam, depth, b0, gram, correlations, minus_f, gains = arguments
    for j in range(state.size):
        gains[j] = _gain(state[j], lam[j], depth, b0)
        minus_f[j], out[j] = -lam[j] * state[j] * gains[j], correlations[j]
    add_dots(out, gram, 0, minus_f)
    for j in range(state.size):
        out[j] *= gains[j]


@kernel
def follow_coupled(
    states: Array, times: Array, rtol: float, atol: float, lam: Array, depth: int, b0: float,
    gram: Array, correlations: Array,
) -> tuple[int, float]:  # fmt: skip
    arguments = lam, depth, b0, gram, correlations, np.empty(lam.size), np.empty(lam.size)
    return runge_kutta(_coupled_velocity, arguments, states, times, rtol, atol, 150.0)


@kernel
def _scalar_velocity(state: Array, arguments: Any, out: Array) -> None:
    lam, depth, b0, z = arguments
    gain = _gain(state[0], lam, depth, b0)
    out[0] = gain * (z - lam * state[0] * gain)


@kernel
def follow_each(
    states: Array, times: Array, rtol: float, atol: float, lam: Array, depth: int, b0: float,
    z: Array,
) -> bool:  # fmt: skip
    """Under the sequence loss each coordinate takes its own steps. False if one was lost.

    A scalar flow turns stiff only where it has come to rest, at f = z.
    """
    path = np.zeros((times.size, 1))
    for j in range(z.size):
        if z[j] != 0:
            arguments = lam[j], depth, b0, z[j]
            filled, _ = runge_kutta(_scalar_velocity, arguments, path, times, rtol, atol, 0.0)
            for row in range(times.size):
                states[row, j] = path[min(row, filled), 0]
            last = states[-1, j]
            misfit = lam[j] * last * _gain(last, lam[j], depth, b0) / z[j] - 1
            if filled < times.size and not abs(misfit) < 100 * (rtol + atol / abs(last)):
                return False
    return True
