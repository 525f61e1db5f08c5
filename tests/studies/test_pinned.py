"""Every table and claim of small.yaml stays as it is.

After a deliberate change, `REPIN=1 make test ARGS="-k pinned"` rewrites the pins: read their diff.
"""

import os
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from project import REPOSITORY

PINNED = Path(__file__).with_name("pinned")
LABELS = ["panel", "series", "line", "mark", "x_name", "y_name", "band", "experiment", "loss"]
NUMBERS = ["x", "y", "low", "high", "n", "runs", "stuck", "failed"]


def assert_pinned(found, name, digits=6, rtol=1e-3):
    if os.environ.get("REPIN"):
        found.to_csv(PINNED / name, index=False, float_format=f"%.{digits}g")
    pinned = pd.read_csv(PINNED / name, dtype=dict.fromkeys(LABELS, object))
    found = found.replace("", np.nan)
    pd.testing.assert_frame_equal(found, pinned, check_dtype=False, rtol=rtol, atol=1e-5, obj=name)


def as_pinned(file):
    """A row for each point. Only a curve's first point has its labels."""
    table = pd.read_csv(file, dtype=dict.fromkeys(LABELS, object))[[*LABELS, *NUMBERS]]
    labels = table[LABELS].fillna("")
    table[LABELS] = labels.mask((labels == labels.shift()).all(axis=1), "")
    table[NUMBERS] = table[NUMBERS].astype(float).clip(-1e12, 1e12)
    return table


def assert_table_is_pinned(table, figure):
    # Three digits, since other processors move the fourth.
    assert_pinned(table, f"tables/{figure}.csv", digits=3, rtol=0.02)


def test_pinned_claims(claims):
    assert claims.index.is_unique
    # A factor beyond a million is an exponential far outside its fit, which magnifies rounding.
    numbers = claims.select_dtypes(float)
    capped = numbers.mask(np.isfinite(numbers) & (numbers > 1e6), 1e6)
    # A reason's own numbers are text, which no tolerance would reach.
    reasons = claims["reason"].str.replace(r"-?\d[\d.e+-]*", "#", regex=True)
    assert_pinned(claims.assign(**capped, reason=reasons).reset_index(), "claims.csv")


def test_pinned_tables(results):
    files = sorted(results.glob("tables/*"))
    for file in files:
        assert_table_is_pinned(as_pinned(file), file.stem)
    assert [file.name for file in files] == sorted(f.name for f in PINNED.glob("tables/*"))


def test_the_pins_see_one_moved_point(results, monkeypatch):
    monkeypatch.delenv("REPIN", raising=False)
    table = as_pinned(results / "tables/index_dynamics.csv")
    table.loc[table["y"][table["y"] > 1e-3].idxmin(), "y"] *= 1.05
    with pytest.raises(AssertionError, match='column name="y"'):
        assert_table_is_pinned(table, "index_dynamics")


def test_the_docs_tables_come_from_a_results_folder(results, claims):
    refresh = runpy.run_path(str(REPOSITORY / "docs/refresh.py"))["refreshed"]
    page = "<!-- papers: quadratic_fem -->\nstale\n<!-- end -->\n"
    page += "<!-- poster: counts -->\nkept\n<!-- end -->"
    text = refresh(page, {"papers": results})
    value = claims["measured"].filter(like="quadratic_fem").item()
    assert f"| {value:.3g} [" in text and "stale" not in text and "kept" in text
