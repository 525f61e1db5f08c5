"""Orthonormal Hermite and Laguerre polynomials, through their three-term recurrence."""

from functools import cache
from typing import NamedTuple

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.compiled import add_scaled, dot, kernel


class Polynomials(NamedTuple):
    """P_0 = 1 and b_{r+1} P_{r+1} = (u − a_r) P_r − b_r P_{r−1}."""

    a: Array
    b: Array
    derivatives: Array  # row r expands P_r′ in P_0, P_1, …


@cache
def hermite(degree: int) -> Polynomials:
    """H_0 … H_degree, orthonormal under N(0, 1)."""
    r = np.arange(degree + 1.0)
    return _with_derivatives(np.zeros(degree + 1), np.sqrt(r))


@cache
def radial(p: int, degree: int) -> Polynomials:
    """H̄_0 … H̄_degree of Lemma 48, as polynomials in |u|²/2 for u ~ N(0, I_p).

    H̄_r = (−1)^r √(r!/(p/2)_r) · L_r^(p/2−1), a Laguerre polynomial.
    """
    r = np.arange(degree + 1.0)
    return _with_derivatives(2 * r + p / 2, np.sqrt(np.abs(r * (r + p / 2 - 1))))


def _with_derivatives(a: Array, b: Array) -> Polynomials:
    times_u = np.diag(a) + np.diag(b[1:], 1) + np.diag(b[1:], -1)
    derivatives = np.zeros((len(a), len(a)))
    for r in range(len(a) - 1):
        row = times_u @ derivatives[r] - a[r] * derivatives[r] - b[r] * derivatives[r - 1]
        row[r] += 1
        derivatives[r + 1] = row / b[r + 1]
    return Polynomials(a, b, derivatives)


@kernel
def evaluate(u: Array, a: Array, b: Array) -> Array:
    """P_r(u_i), with a row for each degree."""
    values = np.empty((a.size, u.size))
    for i in range(u.size):
        values[0, i] = 1.0
    for r in range(a.size - 1):
        previous, current, following = values[max(r - 1, 0)], values[r], values[r + 1]
        shift, damping, scale = a[r], b[r], 1 / b[r + 1]
        for i in range(u.size):
            following[i] = ((u[i] - shift) * current[i] - damping * previous[i]) * scale
    return values


@kernel
def fit_link(
    u: Array, y: Array, link: Array, a: Array, b: Array, derivatives: Array
) -> tuple[Array, Array]:
    """Minus the gradient of ½ Σ (y_i − g(u_i))² for g = Σ link_r P_r: in the link, and in u."""
    values = evaluate(u, a, b)
    residual, slope, link_slope = y.copy(), np.zeros(u.size), np.zeros(link.size)
    for r in range(link.size):
        add_scaled(link_slope, link[r], derivatives[r])
        add_scaled(residual, -link[r], values[r])
    link_descent = np.empty(link.size)
    for r in range(link.size):
        link_descent[r] = dot(residual, values[r])
        add_scaled(slope, link_slope[r], values[r])
    for i in range(u.size):
        slope[i] *= residual[i]
    return link_descent, slope
