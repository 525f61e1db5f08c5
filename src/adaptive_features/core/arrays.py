"""The array type of the annotations, and the conversion and checks of users' arrays."""

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adaptive_features.core.errors import UserError, brief

Array = NDArray[Any]
# The precision of the number types that NumPy lacks, which are converted to float32.
_SHORT_FLOATS = {"bfloat16": 2.0**-7, "float8_e4m3": 2.0**-3, "float8_e5m2": 2.0**-2}


def stated_precision(values: Any) -> float:
    """The precision of a short type such as bfloat16, which `as_array` widens. 0 for any other."""
    dtype = getattr(values, "dtype", "")
    if isinstance(dtype, np.dtype) and dtype.isbuiltin == 1:  # naming it would be slow
        return 0
    name = str(dtype)
    return next((precision for kind, precision in _SHORT_FLOATS.items() if kind in name), 0)


def as_array(values: Any) -> Array:
    """Convert a list, a table, a sparse matrix, or a PyTorch or JAX tensor on any device."""
    if hasattr(values, "detach"):  # PyTorch, which is never imported here
        values = values.detach().cpu()
        values = values.to_dense() if hasattr(values, "to_dense") else values
        values = values.float() if stated_precision(values) else values
    array = np.asanyarray(values.toarray() if hasattr(values, "toarray") else values)
    array = np.asarray(array) if isinstance(array, np.matrix) else array
    return array.astype(np.float32) if stated_precision(array) else array


def without_unit_axes(features: Array) -> Array:
    """Pooled maps of the shape (N, k, 1, 1), or (N, 1, 1, k), as N×k."""
    if features.ndim > 2 and np.prod(features.shape[1:]) == max(features.shape[1:]):
        return features.reshape(len(features), -1)
    return features


def real_array(values: ArrayLike, what: str, *, finite: bool = True) -> Array:
    """Finite real numbers in their own precision, or an error that names what else they are."""
    try:
        array: Any = as_array(values)
        if array.dtype == object and not any(isinstance(v, str | bytes) for v in array.flat):
            array = array.astype(float)  # such as a table whose columns differ in type
    except (TypeError, ValueError) as error:
        raise UserError(f"{what} must be an array of real numbers: {error}") from error
    if np.ma.is_masked(array):
        raise UserError(f"{what} must have no masked entries: fill them, or leave their rows out")
    if array.dtype.kind not in "fiub":
        found = "complex ones" if array.dtype.kind == "c" else _first_text(array)
        raise UserError(f"{what} must be real numbers, not {found}")
    plain = np.asarray(array)
    if finite and not (is_finite := np.isfinite(np.atleast_1d(plain))).all():
        row = np.argwhere(~is_finite)[0, 0]
        raise UserError(f"{what} must be finite, but row {row} holds NaN or infinite values")
    return plain


def _first_text(array: Array) -> str:
    """One bad cell turns a table's whole column into text, so name one that is no number."""
    for place, value in np.ndenumerate(np.atleast_1d(array)):
        if isinstance(value, str) and not re.fullmatch(r"[-+\d.eE ]*\d\.?", value, re.ASCII):
            return f"text: row {place[0]} holds {brief(str(value))}"
    return "text or other objects"
