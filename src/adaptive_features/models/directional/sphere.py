"""Exact means of even polynomials over the unit sphere."""

from functools import cache

import numpy as np
from scipy.special import roots_jacobi

from adaptive_features.core.arrays import Array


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
