"""The array type of the annotations, and the gate for arrays that users give."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adaptive_features.core.errors import UserError

Array = NDArray[Any]


def real_array(values: ArrayLike, what: str) -> Array:
    """Finite real numbers in their own precision, or an error that names what else they are."""
    try:
        array: Any = np.ma.asarray(values)
        if array.dtype == object and not any(isinstance(v, str | bytes) for v in array.flat):
            array = array.astype(float)  # such as a table whose columns differ in type
    except (TypeError, ValueError) as error:
        raise UserError(f"{what} must be an array of real numbers: {error}") from error
    if np.ma.is_masked(array):
        raise UserError(f"{what} must have no masked entries: fill them, or leave their rows out")
    if array.dtype.kind not in "fiub":
        found = "complex ones" if array.dtype.kind == "c" else "text or other objects"
        raise UserError(f"{what} must be real numbers, not {found}")
    plain = np.asarray(array.data)
    if not (finite := np.isfinite(np.atleast_1d(plain))).all():
        row = np.argwhere(~finite)[0, 0]
        raise UserError(f"{what} must be finite, but row {row} holds NaN or infinite values")
    return plain
