"""Refuse a variant's basis that is plainly not orthonormal, judging by a sample of its values."""

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError

COMPARED = 256  # functions, whose inner products with each other are checked
# A wavelet or a polynomial of high degree has its norm on few rows, and a sample may miss those.
MOST_KURTOSIS = 10


def trial_rows(size: int) -> int:
    return int(np.clip(4_000_000 // size, 1000, 8000))


def check_orthonormal(values: Array) -> None:
    """`values` has a row for each input, and a column for each function."""
    rows, size = values.shape
    squares = values**2
    norms, fourth = squares.mean(axis=0), np.vecdot(squares.T, squares.T) / rows
    is_telling = fourth < MOST_KURTOSIS * norms**2
    is_off = np.abs(norms - 1) > 0.1 + 6 * np.sqrt(np.maximum(fourth - norms**2, 0) / rows)
    for j in np.flatnonzero(is_off & (is_telling | (norms > 1)))[:1]:
        raise UserError(
            f"`basis` must be orthonormal, but function {j + 1} has the mean square {norms[j]:.3g}"
        )

    chosen = np.unique(np.geomspace(1, size, 4 * COMPARED).round().astype(int) - 1)
    chosen = np.append(chosen[: COMPARED // 2], chosen[COMPARED // 2 :: 4])
    chosen = chosen[is_telling[chosen]]
    products = values[:, chosen].T @ values[:, chosen] / rows
    errors = np.sqrt(squares[:, chosen].T @ squares[:, chosen]) / rows
    for j, k in np.argwhere(np.triu(np.abs(products) > 0.05 + 6 * errors, 1))[:1]:
        raise UserError(
            f"`basis` must be orthonormal, but functions {chosen[j] + 1} and {chosen[k] + 1} have "
            f"the inner product {products[j, k]:.2g}"
        )
