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


POINTS = 50  # in each sum
# Doubling a point moves a sum by 0.7 or more. Other processors move each point by about 1e-4.
SUMS = {"rtol": 0, "atol": 0.1}


def assert_pinned(found, name, rtol=1e-3, atol=1e-5):
    if os.environ.get("REPIN"):
        found.to_csv(PINNED / name, index=False, float_format="%.6g")
    assert_close(found.replace("", np.nan), pd.read_csv(PINNED / name), rtol=rtol, atol=atol)


def assert_close(found, pinned, **tolerance):
    pd.testing.assert_frame_equal(found, pinned, check_dtype=False, **tolerance)


def digest(table):
    """Sums over a few points at a time, weighted by place, so that a moved or changed one shows."""
    rows = []
    for (panel, y_name), whole in table.groupby(["panel", "y_name"], sort=False, dropna=False):
        labels = {text for column in LABELS[1:4] for text in whole[column].dropna()}
        names = {"panel": panel, "y_name": y_name, "labels": " | ".join(sorted(labels))}
        for start in range(0, len(whole), POINTS):
            part = whole.iloc[start : start + POINTS]
            # Logarithmic beyond 1e-4, so that a curve's small end counts too.
            sizes = np.arcsinh(1e4 * part[NUMBERS].astype(float).clip(-1e12, 1e12)).fillna(0)
            sums = ((1 + np.arange(len(part)) % 3) @ sizes.to_numpy()).round(2)
            row = dict.fromkeys(names, "") if start else names
            rows.append(row | {"rows": len(part)} | dict(zip(NUMBERS, sums, strict=True)))
    return pd.DataFrame(rows)


def test_pinned_claims(claims):
    assert claims.index.is_unique
    # A factor beyond a million is an exponential far outside its fit, which magnifies rounding.
    numbers = claims.select_dtypes(float)
    capped = numbers.mask(np.isfinite(numbers) & (numbers > 1e6), 1e6)
    # A reason's own numbers are text, which no tolerance would reach.
    reasons = claims["reason"].str.replace(r"-?\d[\d.e+-]*", "#", regex=True)
    assert_pinned(claims.assign(**capped, reason=reasons).reset_index(), "claims.csv")


def test_pinned_tables(results):
    tables = {path.stem: digest(pd.read_csv(path)) for path in sorted(results.glob("tables/*"))}
    found = pd.concat(tables, names=["figure", None]).reset_index(0).reset_index(drop=True)
    assert_pinned(found, "tables.csv", **SUMS)


def test_the_pins_see_one_doubled_point_in_the_largest_table(results):
    table = max(map(pd.read_csv, results.glob("tables/*")), key=len)
    changed = table.copy()
    changed.loc[table["y"][table["y"] > 1e-3].idxmin(), "y"] *= 2
    with pytest.raises(AssertionError):
        assert_close(digest(changed), digest(table), **SUMS)


def test_the_docs_tables_come_from_a_results_folder(results, claims):
    refresh = runpy.run_path(str(REPOSITORY / "docs/refresh.py"))["refreshed"]
    page = "<!-- papers: quadratic_fem -->\nstale\n<!-- end -->\n"
    page += "<!-- poster: counts -->\nkept\n<!-- end -->"
    text = refresh(page, {"papers": results})
    value = claims["measured"].filter(like="quadratic_fem").item()
    assert f"| {value:.3g} [" in text and "stale" not in text and "kept" in text
