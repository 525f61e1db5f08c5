"""Compiled kernels: the decorator, and the vector operations that kernels share."""

import math
import os
from collections.abc import Callable
from typing import Any, TypeVar

import numba

from adaptive_features.core.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's disk cache misses an edit to a callee in another file. So it is on only in jobs,
# which are given a folder that is keyed by the code.
_CACHE_FOLDER = os.environ.get("AFP_KERNEL_CACHE")
if _CACHE_FOLDER:
    numba.config.CACHE_DIR = _CACHE_FOLDER  # type: ignore[attr-defined]


def kernel(function: Function) -> Function:
    """Compile `function`. Sums may be reordered, so that they vectorise; NaNs still propagate."""
    options: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    return numba.njit(cache=bool(_CACHE_FOLDER), **options)(function)  # type: ignore[return-value]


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
def normalise(vector: Array) -> None:
    scale = 1 / math.sqrt(dot(vector, vector))
    for i in range(vector.size):
        vector[i] *= scale
