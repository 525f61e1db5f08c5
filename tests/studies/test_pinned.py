"""Every table and claim of small.yaml stays as it is.

After a deliberate change, `REPIN=1 make test ARGS="-k pinned"` rewrites the pins: read their diff.
"""

import os
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
from project import REPOSITORY

PINNED = Path(__file__).with_name("pinned")
LABELS = ["panel", "series", "line", "mark", "x_name", "y_name", "band", "experiment", "loss"]
NUMBERS = ["x", "y", "low", "high", "n", "runs", "stuck", "failed"]


def assert_pinned(found, name):
    if os.environ.get("REPIN"):
        found.to_csv(PINNED / name, index=False, float_format="%.6g")
    pinned = pd.read_csv(PINNED / name)
    # Other processors and kernels move these numbers by about 1e-4.
    pd.testing.assert_frame_equal(
        found.replace("", np.nan), pinned, check_dtype=False, rtol=1e-3, atol=1e-5
    )


def digest(table):
    """Sums over each panel, weighted by place, so that a moved or changed point shows."""
    rows = []
    for (panel, y_name), part in table.groupby(["panel", "y_name"], sort=False, dropna=False):
        # Logarithmic beyond 1e-4, so that a curve's small end counts too.
        sizes = np.arcsinh(1e4 * part[NUMBERS].astype(float).clip(-1e12, 1e12)).fillna(0)
        sums = (1 + np.arange(len(part)) % 3) @ sizes.to_numpy()
        labels = {text for column in LABELS[1:4] for text in part[column].dropna()}
        row = {"panel": panel, "y_name": y_name, "labels": " | ".join(sorted(labels))}
        rows.append(row | {"rows": len(part)} | dict(zip(NUMBERS, sums, strict=True)))
    return pd.DataFrame(rows)


def test_pinned_claims(claims):
    assert claims.index.is_unique
    # A factor beyond a million is an exponential far outside its fit, which magnifies rounding.
    numbers = claims.select_dtypes(float)
    capped = numbers.mask(np.isfinite(numbers) & (numbers > 1e6), 1e6)
    assert_pinned(claims.assign(**capped).reset_index(), "claims.csv")


def test_pinned_tables(results):
    tables = {path.stem: digest(pd.read_csv(path)) for path in sorted(results.glob("tables/*"))}
    found = pd.concat(tables, names=["figure", None]).reset_index(0).reset_index(drop=True)
    assert_pinned(found, "tables.csv")


def test_the_docs_tables_come_from_a_results_folder(results, claims):
    refresh = runpy.run_path(str(REPOSITORY / "docs/refresh.py"))["refreshed"]
    page = "<!-- papers: quadratic_fem -->\nstale\n<!-- end -->\n"
    page += "<!-- poster: counts -->\nkept\n<!-- end -->"
    text = refresh(page, {"papers": results})
    value = claims["measured"].filter(like="quadratic_fem").item()
    assert f"| {value:.3g} [" in text and "stale" not in text and "kept" in text
