"""The tangent features ∂f/∂(W₁, W₂) of a low-rank quadratic network, in the form (2).

Write W = W₂ and M = W₁ᵀW₁/m. The features' kernel, as an operator on symmetric matrices, is

    K(S) = 2(SB + BS) + (2/m)(PSA + ASP),   with A = WMWᵀ, B = WM²Wᵀ and P = WWᵀ.

A, B and P share one range of dimension r. So K splits into a block within that range, of size
r(r+1)/2, and a diagonal block that couples the range to its complement. That replaces the SVD of
a matrix with d(d+1)/2 rows and (m+d)r columns.
"""

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.fem import Spectrum, merge_ties
from adaptive_features.models.quadratic.theory import flatten, triangle


def tangent_spectrum(w2: Array, mixing: Array, m: int, teacher: Array) -> Spectrum:
    """The spectrum at W₂ = `w2` and M = `mixing`, for the truth A* = `teacher`."""
    d, rank = w2.shape
    basis, w = np.linalg.qr(w2)
    a, b, p = w @ mixing @ w.T, w @ mixing @ mixing @ w.T, w @ w.T
    inside = basis.T @ teacher @ basis
    across = teacher @ basis - basis @ inside
    outside = teacher - teacher @ basis @ basis.T - basis @ across.T

    # Within the range, L2 has the Gram matrix G = 2I + ττᵀ, where τ is the flattened identity.
    kernel = 4 * _symmetric_product(b, np.eye(rank)) + 4 / m * _symmetric_product(p, a)
    trace = flatten(np.eye(rank))
    root = np.sqrt(2) * np.eye(len(trace))
    root += (np.sqrt(2 + rank) - np.sqrt(2)) / rank * np.outer(trace, trace)
    inside_weights, directions = np.linalg.eigh(root @ kernel @ root)
    # The best match within the range also makes up for the trace outside it, as in (2).
    match = flatten(inside) + outside.trace() / (rank + 2) * trace
    inside_energy = (root @ match @ directions) ** 2

    # Each eigenvector of B pairs with the d − r directions outside the range, all tied.
    b_values, b_vectors = np.linalg.eigh(b)
    across_energy = 4 * np.sum((across @ b_vectors) ** 2, axis=0)

    weights = np.append(inside_weights, 4 * b_values * (d > rank))
    weights[weights < len(weights) * np.finfo(float).eps * weights.max()] = 0  # only rounding
    return Spectrum(
        merge_ties(weights),
        np.append(inside_energy, across_energy),
        2 * np.sum(outside**2) + 2 * outside.trace() ** 2 / (rank + 2),
        np.append(np.ones(len(trace)), np.full(rank, d - rank)),
    )


def _symmetric_product(left: Array, right: Array) -> Array:
    """The matrix of S ↦ (LSR + RSL)/2 on flattened symmetric matrices."""
    i, j, scales = triangle(len(left))
    crossed = left[i][:, j] * right[j][:, i] + right[i][:, j] * left[j][:, i]
    straight = left[i][:, i] * right[j][:, j] + right[i][:, i] * left[j][:, j]
    return (straight + crossed) * np.outer(scales, scales / 4)
