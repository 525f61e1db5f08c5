import numpy as np
import pandas as pd
import pytest

from adaptive_features.core import groups
from adaptive_features.core.labels import class_codes


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [[-1, 1], [-1, 0], [-2, -1, 0, 1], [-200, -100, 0], ["NA", "b"]])
def test_these_are_all_classes(labels):
    names, codes = class_codes(labels)
    assert (names.tolist(), codes.tolist()) == (labels, list(range(len(labels))))


@pytest.mark.parametrize(
    "labels",
    [
        [-100, 0, 1],
        [-100, -1, 1],
        np.array([np.nan, 0, 1]),
        np.ma.masked_equal([7, 0, 1], 7),
        [np.nan, "a", "b"],
        ["", "a", "b"],
        pd.Series([None, "a", "b"], dtype="string"),
        pd.Series([None, 0, 1], dtype="Int64"),
        pd.Series([None, "a", "b"], dtype="category"),
    ],
)
def test_the_first_row_has_no_class(labels):
    with pytest.warns(UserWarning, match="1 of 3 rows"):
        assert class_codes(labels)[1].tolist() == [-1, 0, 1]


@pytest.mark.parametrize("seed", range(30))
def test_no_group_lies_on_both_sides(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 4) * rng.integers(1, 6, size=20)
    group = groups.renumbered(rng.permutation(np.repeat(np.arange(20), sizes)))
    count = rng.integers(1, len(group) // 2)
    held_out, rest = groups.hold_out(group, count, rng)
    assert len(set(held_out)) == count and set(group[held_out]).isdisjoint(group[rest])
    assert len(group) - count - len(rest) <= groups.most_unused(group, count)
