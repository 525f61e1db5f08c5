"""The linear flow β′ = b − Aβ from β = 0, in closed form on a Krylov space.

β(t) = A⁻¹(1 − e^(−tA)) b. Lanczos' method needs about as many products with A as there are
eigenvalues above 1/t, however stiff the flow is.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.special import exprel

from adaptive_features.core.arrays import Array

MAX_DIMENSION = 600


def solve_linear_flow(
    product: Callable[[Array], Array], b: Array, times: Array, tolerance: float
) -> Array | None:
    """β at each time, for a symmetric A ⪰ 0. None if the space would grow too large."""
    length = np.linalg.norm(b)
    if length == 0:
        return np.zeros((len(times), len(b)))
    basis = np.empty((min(len(b), MAX_DIMENSION) + 1, len(b)))
    basis[0] = b / length
    diagonal: list[float] = []
    off_diagonal: list[float] = []
    next_check = 12
    for size in range(1, len(basis)):
        vector, known = product(basis[size - 1]), basis[:size]
        diagonal.append(vector @ known[-1])
        for _ in range(2):  # once leaves too much rounding behind
            vector -= known @ vector @ known
        remainder = np.sqrt(vector @ vector)
        exhausted = size == len(b) or remainder <= 1e-14 * abs(diagonal[-1])
        if exhausted or size == next_check:
            values, vectors = eigh_tridiagonal(diagonal, off_diagonal)
            path = times[:, None] * exprel(-np.outer(times, values)) * vectors[0] @ vectors.T
            # The error obeys the same flow, driven by remainder × the last coordinate.
            error = remainder * times[-1] * np.abs(path[:, -1]).max()
            if exhausted or error <= tolerance * np.linalg.norm(path[-1]):
                return length * path @ known
            next_check += max(6, size // 4)
        off_diagonal.append(remainder)
        basis[size] = vector / remainder
    return None
