"""What a whole run publishes. `.ci/check-wheel` runs the quick preset too."""

import re

import pandas as pd

import adaptive_features as af
from adaptive_features.workflow.plan import Plan, preset_file


def test_every_figure_of_the_papers_is_drawn_with_embedded_fonts(results):
    names = Plan(preset_file("papers")).figures.keys()
    assert names == Plan(preset_file("quick")).figures.keys()
    for name in names:
        png, pdf = ((results / f"figures/{name}.{each}").read_bytes() for each in ("png", "pdf"))
        assert png.startswith(b"\x89PNG") and b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_the_claims_keep_the_released_columns_and_cover_the_sources(claims):
    released = "source,claim,hypotheses_met,predicted,measured,low,high,verdict"
    assert ",".join(claims).startswith(f"{released},control,")
    theorems = {f"Theorem {k}" for k in (3, 4, 5, 6, 7, 9, 10, 11, 12)}
    assert theorems | {"Corollary 8", "Equation (8)", "Poster, (1)", "Ours"} <= {*claims["source"]}


def test_a_table_holds_the_means_of_the_runs(results):
    drawn = pd.read_csv(results / "tables/fem_decay.csv").query(
        "experiment == 'diagonal' and loss == 'empirical' and n == 250 and line == 'mean'"
    )
    fem = af.load(results, "diagonal").fem.sel(loss="empirical", n=250)
    assert abs(drawn["y"] / fem.mean("seed") - 1).max() < 1e-6
    student = 2.0227 * fem.std("seed", ddof=1) / 40**0.5
    assert (drawn["high"] - drawn["y"] > student - 1e-6).all()


def test_the_report_opens_with_pictures_and_stands_alone(results, claims):
    report = (results / "report.html").read_text()
    assert report.index("<img") < report.index("<table") < report.index('id="runs"')
    few = claims["reason"].str.contains("too few finished runs", na=False)
    assert report.count("too few finished runs") == few.sum() > 0
    assert not re.search(r'(src|href)="(?!data:|#)', report)
