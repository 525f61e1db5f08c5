"""Compiled kernels: the decorator, and the vector operations that kernels share."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np

from adaptive_features.core.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])

_KERNELS: list[Any] = []
_folders: list[Path] = []  # in which they are kept: one, or none so far


def kernel(function: Function) -> Function:
    """Compile `function`. Sums may be reordered, so that they vectorise; NaNs still propagate."""
    # Without "arcp", the compiler turns x·(1/b) back into a division for every element.
    options: dict[str, Any] = {"fastmath": {"reassoc", "contract", "arcp"}, "error_model": "numpy"}
    _KERNELS.append(numba.njit(**options)(function))
    for folder in _folders:
        _keep(_KERNELS[-1:], folder)
    return _KERNELS[-1]


def keep_kernels_in(folder: Path) -> None:
    """The first folder that is named serves for as long as the process lasts."""
    if not _folders:
        _folders.append(folder)
        _keep(_KERNELS, folder)


def _keep(kernels: list[Any], folder: Path) -> None:
    """A user's own compiled functions stay where numba would put them."""
    config: Any = numba.config
    usual, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    for each in () if config.DISABLE_JIT else kernels:
        each.enable_caching()
    config.CACHE_DIR = usual


def inlined(function: Function) -> Function:
    """Compile a kernel that takes another as an argument. numba can cache it only inlined."""
    return numba.njit(inline="always")(function)  # type: ignore[return-value]


@kernel
def dot(left: Array, right: Array) -> float:
    total = 0.0
    for i in range(left.size):
        total += left[i] * right[i]
    return total


@kernel
def add_scaled(total: Array, factor: float, vector: Array) -> None:
    for i in range(total.size):
        total[i] += factor * vector[i]


@kernel
def add_rows(total: Array, factors: Array, rows: Array, first: int) -> None:
    """total += factors @ rows[:, first:][:, :len(total)]. Four rows share each visit to the sum."""
    # Unsigned indices need no test for a wrap-around, which would stop vectorisation.
    start, count, grouped = np.uint64(first), np.uint64(total.size), factors.size // 4 * 4
    for j in range(0, grouped, 4):
        a, b, c, d = factors[j], factors[j + 1], factors[j + 2], factors[j + 3]
        for i in range(count):
            k = start + i
            total[i] += (
                a * rows[j, k] + b * rows[j + 1, k] + c * rows[j + 2, k] + d * rows[j + 3, k]
            )
    for j in range(grouped, factors.size):
        factor = factors[j]
        for i in range(count):
            total[i] += factor * rows[j, start + i]


@kernel
def add_dots(totals: Array, rows: Array, first: int, vector: Array) -> None:
    """totals += rows[:, first:][:, :len(vector)] @ vector, also four rows at a time."""
    start, count, grouped = np.uint64(first), np.uint64(vector.size), totals.size // 4 * 4
    for j in range(0, grouped, 4):
        a = b = c = d = 0.0
        for i in range(count):
            a += rows[j, start + i] * vector[i]
            b += rows[j + 1, start + i] * vector[i]
            c += rows[j + 2, start + i] * vector[i]
            d += rows[j + 3, start + i] * vector[i]
        totals[j] += a
        totals[j + 1] += b
        totals[j + 2] += c
        totals[j + 3] += d
    for j in range(grouped, totals.size):
        total = 0.0
        for i in range(count):
            total += rows[j, start + i] * vector[i]
        totals[j] += total


@kernel
def normalise(vector: Array) -> None:
    scale = 1 / math.sqrt(dot(vector, vector))
    for i in range(vector.size):
        vector[i] *= scale
