"""Rows that are not independent: those of one patient, or copies of one example.

`groups` is always an array with a number 0 … G−1 for each row.
"""

from typing import Any

import numpy as np
import scipy

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.labels import distinct_values

# A row that occurs more often than this may be a value of a discrete law, and no copy.
MOST_COPIES = 10
NOTABLE_SHARE = 0.05  # of all rows


def given_groups(count: int, *columns: Any) -> Array:
    """Number the groups.

    The user names one for each of `count` rows, in one column or in several.
    """
    codes = np.concatenate(distinct_values(columns, "`groups`")[1:])
    if len(codes) != count:
        raise UserError(
            f"`groups` must name a group for each of {count} rows, but has {len(codes)}"
        )
    if np.any(codes < 0):
        raise UserError(f"`groups` has no name for row {np.argmax(codes < 0)}")
    return renumbered(codes)


def identical_rows(x: Array, y: Array) -> Array:
    """Rows share a number if both their inputs and their labels are equal."""
    hashes = (hash(inputs.tobytes() + label.tobytes()) for inputs, label in zip(x, y, strict=True))
    return renumbered(np.fromiter(hashes, np.int64, len(y)))


def copies_among(identical: Array) -> Array:
    """A group for each set of copies, and one of its own for every other row."""
    is_copied = np.bincount(identical)[identical] <= MOST_COPIES
    return renumbered(np.where(is_copied, identical, -1 - np.arange(len(identical))))


def require_few_frequent_rows(identical: Array) -> None:
    """Frequent rows may be draws from a discrete law, or an oversampled class."""
    frequent = np.sum(np.bincount(identical)[identical] > MOST_COPIES)
    if frequent > NOTABLE_SHARE * len(identical):
        raise UserError(
            f"{frequent} of the {len(identical)} rows occur over {MOST_COPIES} times each. Say "
            "what they are with `groups`: `range(len(y))` if they are independent draws, or one "
            "name for all copies of an example. A copy among the test rows would flatter any model"
        )


def renumbered(keys: Array) -> Array:
    """Equal keys get one number, in the order in which they first appear."""
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def are_singletons(groups: Array) -> bool:
    return bool(groups.max() + 1 == len(groups))


def sums_by_group(values: Array, groups: Array) -> Array:
    rows = np.arange(len(groups))
    return scipy.sparse.csr_array((np.ones(len(groups)), (groups, rows))) @ values


def halves(groups: Array) -> tuple[Array, Array]:
    """The rows of the first groups, which hold about half of all rows, and those of the others."""
    filled = np.cumsum(np.bincount(groups))
    is_first = groups <= np.argmin(np.abs(filled[:-1] - len(groups) // 2))
    return np.flatnonzero(is_first), np.flatnonzero(~is_first)


def hold_out(groups: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """`count` rows from random groups, and the rows of all other groups.

    If whole groups do not add up to `count`, one more gives some rows, and its others are unused.
    """
    sizes = np.bincount(groups)
    order = rng.permutation(len(sizes))
    is_held = np.cumsum(sizes[order]) <= count
    missing = count - sizes[order[is_held]].sum()
    while missing and not is_held.all():
        fits = ~is_held & (sizes[order] <= missing)
        place = np.argmax(fits if fits.any() else ~is_held)
        is_held[place] = True
        missing = max(missing - sizes[order[place]], 0)
    places = np.argsort(order)[groups]
    rows = np.argsort(places, kind="stable")
    return rows[is_held[places[rows]]][:count], rows[~is_held[places[rows]]]


def most_unused(groups: Array, count: int) -> int:
    """How many rows `hold_out` may leave on neither side."""
    sizes = np.bincount(groups)
    if np.sum(sizes == 1) >= count:
        return 0
    return int(sizes.max() - 1 - (count - 1) % np.gcd.reduce(sizes))
