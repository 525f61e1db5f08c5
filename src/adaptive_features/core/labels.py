"""Classes as people store them: names or numbers, some of which mean that a row has none."""

import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from adaptive_features.core.arrays import Array, as_array
from adaptive_features.core.errors import UserError

IGNORE_INDEX = -100  # PyTorch's
UNLABELLED = -1  # scikit-learn's


def class_codes(*columns: Any) -> tuple[Array, ...]:
    """The distinct classes in order, and for each column its rows' places among them.

    A row that has no class gets -1.
    """
    names, *parts = distinct_values(columns, "the classes")
    if names.dtype.kind == "f" and np.any(names % 1):
        raise UserError("give one class, as a name or a whole number, for each row")
    causes = ["missing"] if any(np.any(codes < 0) for codes in parts) else []
    numbers = names.tolist() if names.dtype.kind in "fi" else []
    # Real classes may be ±1, or −1 and 0, or −2 … 2.
    if numbers[:1] == [IGNORE_INDEX] and min(numbers[1:], default=0) >= UNLABELLED:
        causes.append(f"{numbers.pop(0):g}")
        names, parts = names[1:], [np.maximum(codes - 1, -1) for codes in parts]
    if numbers[:2] == [UNLABELLED, 0] and len(numbers) > 2:
        raise UserError(
            "beside 0 and other classes, -1 may be a class, or mean that a row has no label. If it "
            "is a class, number the classes from 0. If not, mark those rows with -100 or NaN"
        )
    if not len(names):
        raise UserError("no row has a class: all are missing")
    if causes:
        codes = np.concatenate(parts)
        warnings.warn(
            f"{np.sum(codes < 0)} of {len(codes)} rows are left out, since their class is "
            f"{' or '.join(causes)}. If that is a class, give the classes other names or numbers.",
            stacklevel=2,
        )
    return names, *parts


def distinct_values(columns: Sequence[Any], what: str) -> tuple[Array, ...]:
    """The sorted names or numbers in all columns, and each row's place: -1 if it is missing."""
    parts = [_present_values(column, what) for column in columns]
    filled = [values for values, _ in parts if values.size] or [np.zeros(0)]
    if len({values.dtype.kind in "US" for values in filled}) > 1:
        raise UserError(f"{what} must be all names or all real numbers, but are some of each")
    is_present = np.concatenate([is_present for _, is_present in parts])
    codes = np.full(len(is_present), -1)
    names, codes[is_present] = np.unique(np.concatenate(filled), return_inverse=True)
    return names, *np.split(codes, np.cumsum([len(rows) for _, rows in parts])[:-1])


def _present_values(given: Any, what: str) -> tuple[Array, Array]:
    """The values that are not missing, and which rows have one."""
    # NumPy would turn a NaN in a list of names into the name "nan".
    values = np.array(given, dtype=object) if isinstance(given, list | tuple) else as_array(given)
    if not values.ndim or values.shape[1:] not in ((), (1,)):
        raise UserError(f"{what} must be one name or whole number for each row")
    is_missing, values = np.ma.getmaskarray(values).ravel(), np.asarray(values).ravel()
    if values.dtype.kind in "OUT":
        is_missing = is_missing | np.array([_is_missing(each) for each in values], dtype=bool)
        present = _of_one_kind(values[~is_missing], what)
    else:
        is_missing = is_missing | (values != values)  # NaN
        present = values[~is_missing]
    if present.dtype.kind == "c" or (present.dtype.kind == "f" and np.isinf(present).any()):
        raise UserError(f"{what} must be names or finite real numbers")
    return present, ~is_missing


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip() in ("", "nan")
    if isinstance(value, Real):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")  # of pandas


def _of_one_kind(values: Array, what: str) -> Array:
    if len({isinstance(each, str) for each in values}) > 1:
        raise UserError(f"{what} must be all names or all real numbers, but are some of each")
    found = np.array([each if isinstance(each, str) else as_array(each) for each in values])
    if found.dtype.kind == "O" or found.ndim != 1:
        raise UserError(f"{what} must be names or real numbers")
    return found
