"""Orthonormal Hermite and Laguerre polynomials, and exact means of polynomials over a sphere."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import roots_jacobi

from adaptive_features.core.arrays import Array
from adaptive_features.core.compiled import add_dots, add_rows, add_scaled, kernel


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
def _fill(values: Array, u: Array, a: Array, b: Array) -> None:
    """P_1, P_2, … in the rows of `values`."""
    shift, scale = a[0], 1 / b[1]
    for i in range(u.size):
        values[0, i] = (u[i] - shift) * scale
    for r in range(1, a.size - 1):
        shift, damping, scale = a[r], b[r], 1 / b[r + 1]
        for i in range(u.size):
            previous = values[r - 2, i] if r > 1 else 1.0
            values[r, i] = ((u[i] - shift) * values[r - 1, i] - damping * previous) * scale


def evaluate(u: Array, a: Array, b: Array) -> Array:
    """P_r(u_i), with a row for each degree."""
    values = np.ones((a.size, u.size))
    _fill(values[1:], u, a, b)
    return values


@kernel
def fit_link(
    u: Array, y: Array, series: Array, polynomials: Any, work: Array, descent: Array
) -> None:
    """Minus the gradient of ½ Σ (y_i − g(u_i))², for the `series` of −g and g′.

    That in the link is added to `descent`, and that in u replaces u. `work` has a row for each
    term, of at least len(u).
    """
    _fill(work, u, polynomials[0], polynomials[1])
    residual, level, slope = work[-1, : u.size], series[0, 0], series[1, 0]
    for i in range(u.size):
        residual[i], u[i] = y[i] + level, slope
    add_rows(residual, series[0, 1:], work, 0)
    add_rows(u, series[1, 1:], work, 0)
    total = 0.0
    for i in range(u.size):
        u[i] *= residual[i]
        total += residual[i]
    descent[0] += total
    add_dots(descent[1:], work, 0, residual)


@kernel
def link_series(link: Array, polynomials: Any) -> Array:
    """The coefficients of −g and of g′, for g = Σ link_r P_r."""
    series = np.zeros((2, link.size))
    add_scaled(series[0], -1.0, link)
    add_rows(series[1], link, polynomials[2], 0)
    return series


@cache
def even_rule(p: int, half_degree: int) -> tuple[Array, Array]:
    """Points in R^p and weights, exact for even polynomials of degree up to 2·half_degree."""
    if p == 1:
        return np.ones((1, 1)), np.ones(1)
    count = half_degree + 1
    if p == 2:
        angles = np.pi * np.arange(count) / count
        return np.column_stack([np.cos(angles), np.sin(angles)]), np.full(count, 1 / count)
    # A height h has the density (1−h²)^((p−3)/2). Gauss nodes are symmetric about zero, so the
    # half sphere that the smaller rule covers is enough.
    heights, height_weights = roots_jacobi(count, (p - 3) / 2, (p - 3) / 2)
    ring, ring_weights = even_rule(p - 1, half_degree)
    layers = [np.column_stack([np.sqrt(1 - h**2) * ring, np.full(len(ring), h)]) for h in heights]
    return np.concatenate(layers), np.kron(height_weights / height_weights.sum(), ring_weights)
