"""The cosine basis e_1 = 1, e_j = √2 cos(π(j−1)x), orthonormal on [0, 1]."""

from collections.abc import Callable

import numpy as np
from scipy import fft, linalg

from adaptive_features.core.arrays import Array

DENSE_LIMIT = 320  # up to this size a dense product beats two DCTs


def design(x: Array, indices: Array) -> Array:
    """e_j(x_i), with a row for each input. Indices count from one."""
    return np.where(indices > 1, np.sqrt(2), 1) * np.cos(np.outer(np.pi * x, indices - 1))


def moments(x: Array, values: Array, count: int) -> Array:
    """mean_i values_i·cos(πk x_i) for k < count and each row of `values`, by a non-uniform FFT."""
    import finufft

    accuracy = max(1e-12, 2e-15 * count)  # rounding x alone costs count·1e-16
    sums = finufft.nufft1d1(
        np.pi * x, values.astype(complex), 2 * count, eps=accuracy, modeord=1, nthreads=1
    )
    return sums[..., :count].real / len(x)


def series(x: Array, coefficients: Array) -> Array:
    """Σ_j f_j e_j(x_i), by a non-uniform FFT."""
    import finufft

    size = len(coefficients)
    modes = np.append(coefficients * normalisers(size), np.zeros(size)).astype(complex)
    accuracy = max(1e-12, 2e-15 * size)
    return finufft.nufft1d2(np.pi * x, modes, eps=accuracy, modeord=1, nthreads=1).real


def normalisers(size: int) -> Array:
    return np.append(1, np.full(size - 1, np.sqrt(2)))


def gram_matrix(input_moments: Array) -> Array:
    """mean_i e_j(x_i) e_k(x_i) from 2J−1 moments, as 2 cos a cos b = cos(a−b) + cos(a+b)."""
    size = (len(input_moments) + 1) // 2
    head, tail = input_moments[:size], input_moments[size - 1 :]
    scale = normalisers(size)
    return (linalg.toeplitz(head) + linalg.hankel(head, tail)) * np.outer(scale, scale / 2)


def gram_product(input_moments: Array) -> Callable[[Array], Array]:
    """The map f ↦ Gf, without forming a large G."""
    size = (len(input_moments) + 1) // 2
    if size <= DENSE_LIMIT:
        return gram_matrix(input_moments).dot
    # Gf integrates f·e_j against the density with these moments. The integrand has degree
    # 4J−4, so the midpoint rule on 2J−1 or more points is exact, and that rule is a DCT.
    points = fft.next_fast_len(len(input_moments), real=True)
    density = fft.dct(input_moments, type=3, n=points)

    def product(coefficients: Array) -> Array:
        values = fft.dct(coefficients, type=3, n=points, norm="ortho")
        values *= density
        return fft.dct(values, type=2, norm="ortho", overwrite_x=True)[:size]

    return product
