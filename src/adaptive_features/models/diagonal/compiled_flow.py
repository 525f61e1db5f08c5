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
def predictors(states: Array, lam: Array, depth: int, b0: float) -> Array:
    f = np.empty(states.shape)
    for i in range(states.shape[0]):
        if depth == 0:  # apart, so that it vectorises
            for j in range(lam.size):
                f[i, j] = lam[j] * states[i, j] * math.sqrt(1 + states[i, j] * states[i, j])
        else:
            for j in range(lam.size):
                f[i, j] = lam[j] * states[i, j] * _gain(states[i, j], lam[j], depth, b0)
    return f


def shallow_states(times: Array, z: Array, lam: Array) -> Array:
    """At depth 0 under the sequence loss, m = (θ + |β|)²/λ − 1 solves a Riccati equation.

    This form of its solution never cancels.
    """
    a = 2 * np.abs(z)
    rate = np.hypot(a, lam)
    steady, fading = lam * (1 + lam / (rate + a)), a * (1 + a / (rate + lam))
    # x = e^(rate·t) − 1, which is capped where m has long settled.
    x = np.outer(times, rate)
    np.expm1(np.minimum(x, 600, out=x) if x[-1].max(initial=0) > 600 else x, out=x)
    _turn_into_states(x, z, steady, fading)
    return x


def compile_closed_form() -> None:
    ones = np.ones(2)
    predictors(shallow_states(ones, ones, ones), ones, 0, 1.0)


@kernel
def _turn_into_states(x: Array, z: Array, steady: Array, fading: Array) -> None:
    for i in range(x.shape[0]):
        for j in range(z.size):
            half = 2 * z[j] * x[i, j] / (steady[j] * x[i, j] + (steady[j] + fading[j]))
            x[i, j] = half / math.sqrt(1 + 2 * abs(half))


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
