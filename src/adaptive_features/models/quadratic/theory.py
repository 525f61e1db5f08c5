"""Closed forms for quadratic networks f(x) = xᵀAx on x ~ N(0, I_d).

Equation numbers are those of the poster by Wang, Rioul, Mokraoui, Duhamel and Benesty.
Eigenvalues s_i are those of A, in descending order.
"""

from functools import cache
from typing import Any

import numpy as np

from adaptive_features.core.arrays import Array


def correlate(gaussian: Array, phi: float) -> Array:
    """The stationary 2D AR(1) field, with covariance φ^|i−i′| φ^|j−j′|, from white noise."""

    def recursion(size: int) -> Array:
        # w_0 = z_0 and w_i = φ w_(i−1) + √(1−φ²) z_i, unrolled.
        lags = np.subtract.outer(np.arange(size), np.arange(size))
        return np.tril(phi ** np.abs(lags)) * np.append(1, np.full(size - 1, np.sqrt(1 - phi**2)))

    rows, columns = gaussian.shape
    return recursion(rows) @ gaussian @ recursion(columns).T


def network_matrix(weights: Array) -> Array:
    """A = WᵀW/m for a network with m neurons, one in each row."""
    return weights.T @ weights / len(weights)


def squared_norm(matrices: Array) -> Array:
    """E (xᵀAx)² = 2‖A‖² + (tr A)². At A − A* it is the risk."""
    return 2 * np.sum(matrices**2, axis=(-2, -1)) + np.linalg.trace(matrices) ** 2


def degrees_of_freedom(d: int, rank: Any) -> Any:
    """The dimension of the functions that a student of this rank can represent."""
    return d * rank - rank * (rank - 1) // 2


def hard_threshold(d: int, m_star: int) -> int:
    """n_c of (1)."""
    if m_star >= d:
        return d * (d + 1) // 2
    return d * (m_star + 1) - m_star * (m_star + 1) // 2


def optimal_student(matrix: Array, rank: int) -> Array:
    """(2): keep the top eigenvalues, and add S/(r+2) to each, where S is the sum of the rest."""
    values, vectors = np.linalg.eigh(matrix)
    kept = vectors[:, -rank:]
    return kept * (values[-rank:] + values[:-rank].sum() / (rank + 2)) @ kept.T


def plateau(eigenvalues: Array, rank: int) -> float:
    """The risk of the optimal student."""
    rest = eigenvalues[rank:]
    return float(2 * rest @ rest + 2 * rest.sum() ** 2 / (rank + 2))


def tail_constant(eigenvalues: Array, rank: int, sigma: float) -> float:
    """tr(H⁻¹Σ): for large n, the risk of the least-squares student is plateau + this/n.

    H is the Hessian of the population loss on the rank-r matrices at the optimal student, and Σ
    the covariance of one sample's gradient. In the teacher's eigenbasis the residual is
    Σ R_k x_k², and weighting by x_k² turns x_k² from χ²(1) into χ²(3). NaN if the teacher's
    rank is below r, where H is singular.
    """
    if eigenvalues[rank - 1] <= 0:
        return np.nan
    shift = eigenvalues[rank:].sum() / (rank + 2)
    residual = np.append(np.full(rank, shift), -eigenvalues[rank:])
    own, other = residual[:rank, None], residual
    # E[(residual² + σ²) x_i² x_j²] for i ≤ r and any j.
    spread = 2 * residual @ residual + 4 * own**2 + 4 * other**2
    moments = (residual.sum() + 2 * own + 2 * other) ** 2 + spread + sigma**2
    inside = moments[:, :rank] * (1 + 2 * np.eye(rank))

    diagonal = np.trace(np.linalg.solve(2 * np.eye(rank) + 1, inside))
    gaps = np.subtract.outer(eigenvalues[:rank], eigenvalues[rank:])
    rotations = np.sum(moments[:, rank:] * (eigenvalues[:rank, None] + shift) / gaps)
    return float(diagonal + np.triu(inside, 1).sum() + rotations)


@cache
def triangle(size: int) -> tuple[Array, Array, Array]:
    """Rows, columns and scales that flatten a symmetric matrix and keep its Frobenius norm."""
    rows, columns = np.triu_indices(size)
    return rows, columns, np.where(rows == columns, 1, np.sqrt(2))


def flatten(matrices: Array) -> Array:
    rows, columns, scales = triangle(matrices.shape[-1])
    return matrices[..., rows, columns] * scales


def symmetric_outer(left: Array, right: Array) -> Array:
    """The flattened uvᵀ + vuᵀ, in a column for each column u of `left` and v of `right`."""
    rows, columns, scales = triangle(len(left))
    pairs = np.stack([left[rows], left[columns]], axis=-1) * scales[:, None, None]
    return (pairs @ np.stack([right[columns], right[rows]], axis=1)).reshape(len(rows), -1)


def l2_coordinates(matrices: Array) -> Array:
    """(tr A, √2 A_ii, 2 A_ij), in which L2 is Euclidean."""
    trace = np.linalg.trace(matrices)[..., None]
    return np.concatenate([trace, np.sqrt(2) * flatten(matrices)], axis=-1)


def trace_minimisation_threshold(d: int, m_star: int) -> float:
    """A rival to (1): the Gaussian measurements from which least trace recovers a teacher.

    It is the statistical dimension of Amelunxen, Lotz, McCoy and Tropp, *Living on the Edge*:
    the least, over τ, of dm − m(m−1)/2 + mτ² + (d−m)·E(s−τ)₊², for a semicircular s.
    """
    m = min(m_star, d)
    edge = np.sqrt(2 * (d - m))
    angles = np.pi * np.arange(1, 200) / 200
    s, weights, tau = edge * np.cos(angles), np.sin(angles) ** 2 / 100, np.linspace(0, edge, 400)
    excess = np.maximum(s - tau[:, None], 0) ** 2 @ weights
    return float(d * m - m * (m - 1) / 2 + np.min(m * tau**2 + (d - m) * excess))
