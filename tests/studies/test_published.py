"""What a whole run publishes. `.ci/check-wheel` runs the quick preset too."""

import html
import re
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import adaptive_features as af
from adaptive_features.pipeline.config.presets import preset_file
from adaptive_features.pipeline.plan.plan import Plan
from adaptive_features.pipeline.report.statements import by_source
from adaptive_features.studies.common.sources import SAYS

FIVE = ["paper_figure_2", "paper_figure_3", "paper_figure_4", "poster_spectrum", "poster_risk"]


def drawn(results, name):
    return pd.read_csv(results / f"tables/{name}.csv").query("mark != 'note'")


def test_every_figure_of_the_papers_is_drawn_with_embedded_fonts(results):
    names = Plan(preset_file("papers")).figures.keys()
    assert names == Plan(preset_file("quick")).figures.keys()
    for name in names:
        png, pdf = ((results / f"figures/{name}.{each}").read_bytes() for each in ("png", "pdf"))
        assert png.startswith(b"\x89PNG") and b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_the_claims_keep_the_released_columns_and_cover_the_sources(claims):
    released = "source,statement,setting,hypotheses_met,predicted,measured,low,high,verdict"
    assert ",".join(claims).startswith(f"{released},control,")
    theorems = {f"Theorem {k}" for k in (3, 4, 5, 6, 7, 9, 10, 11, 12)}
    assert theorems | {"Corollary 8", "Equation (8)", "Poster, (1)", "Ours"} <= {*claims["source"]}


def test_a_table_holds_the_means_of_the_runs(results):
    rows = drawn(results, "fem_decay").query(
        "experiment == 'diagonal' and loss == 'empirical' and n == 250 and line == 'mean'"
    )
    fem = af.load(results, "diagonal").fem.sel(loss="empirical", n=250)
    assert abs(rows["y"] / fem.mean("seed") - 1).max() < 1e-6
    student = 2.0227 * fem.std("seed", ddof=1) / 40**0.5
    assert (rows["high"] - rows["y"] > student - 1e-6).all()


def test_the_report_opens_with_pictures_and_stands_alone(results, claims):
    report = (results / "report.html").read_text()
    assert report.index("<img") < report.index("<table") < report.index('id="runs"')
    few = claims["reason"].str.contains("too few finished runs", na=False)
    assert report.count("too few finished runs") == few.sum() > 0
    assert not re.search(r'src="(?!data:)', report)
    for link in set(re.findall(r'href="([^"]*)"', report)):
        target = unquote(link)
        assert f'id="{target[1:]}"' in report if link[0] == "#" else (results / target).is_file()


def test_the_index_shows_each_source_once_with_its_failing_rows(results, claims):
    index = (results / "report.html").read_text().partition('class="index"')[2]
    entries = dict(re.findall(r'<tbody id="source-([^"]*)">(.*?)</tbody>', index, re.DOTALL))
    assert entries.keys() == {source.replace(" ", "-") for source in claims["source"]}
    assert set(claims["source"]) <= SAYS.keys()
    for _, row in claims.query("verdict == 'not supported' and hypotheses_met").iterrows():
        assert html.escape(row["setting"]) in entries[row["source"].replace(" ", "-")]


def test_weaker_forms_do_not_support_a_theorem():
    row = {"source": "Theorem 4", "figure": "f", "statement": "", "hypotheses_met": True}
    weaker = row | {"id": "f/part/", "verdict": "supported", "is_weaker_form": True}
    whole = row | {"id": "f/whole/", "verdict": "not supported", "is_weaker_form": False}
    assert by_source([weaker])[0].verdict == "only weaker forms judged"
    assert by_source([weaker, whole])[0].verdict == "not supported"


def test_the_sources_figures_come_first_and_fit_a_page(results):
    assert list(Plan(preset_file("papers")).figures)[:5] == FIVE
    report = (results / "report.html").read_text()
    assert re.findall(r'id="figure-(\w+)"', report)[:5] == FIVE
    assert report.index("figure-poster_risk") < report.index('id="claims"')
    for name, panels in zip(FIVE, (4, 6, 2, 1, 2), strict=True):
        width, height = np.array(Image.open(results / f"figures/{name}.png").size) / 40
        assert width <= 7 and height <= 5
        assert drawn(results, name)["panel"].nunique() == panels


def test_a_caption_gives_the_settings_and_says_that_it_is_small(results):
    captions = re.findall(r"<figcaption>(.*?)</fig", (results / "report.html").read_text())
    assert "Diag: p = 2, q = 3, γ = 2, σ = 1, D = 0, c = 4, 40 runs for each n" in captions[0]
    assert "d = 12, m = 12, m* = 7, σ = 0, n_c = 68, with 2 teachers" in captions[4]
    assert all("small version" in each for each in captions[:5])
    assert ["0 failed" in each for each in captions[:5]] == [True, True, True, False, True]


def test_figure_2_holds_the_mean_and_the_standard_deviation(results):
    rows = drawn(results, "paper_figure_2").query("panel == 'SIM, empirical loss' and n == 500")
    fem = af.load(results, "single_index").fem.sel(loss="empirical", n=500)
    assert_allclose(rows["y"], fem.mean("seed"), rtol=1e-6)
    assert_allclose((rows["high"] - rows["low"]) / 2, fem.std("seed", ddof=1), rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "on"), [("paper_figure_3", "coefficients"), ("paper_figure_4", "fem")]
)
def test_figures_3_and_4_hold_the_unbiased_distance(results, name, on):
    rows = drawn(results, name).query("experiment == 'diagonal' and series == 'n = 250'")
    runs = [
        af.load(results, "diagonal", loss=loss, n=250, coefficients=True)
        for loss in ("sequence", "empirical")
    ]
    x, y = (np.atleast_3d(each[on]) for each in runs)

    def apart(a, b):
        """Over the pairs of different seeds, since partners are coupled."""
        return np.linalg.norm(a[:, None] - b, axis=-1).sum(axis=(0, 1), where=others) / (40 * 39)

    others = ~np.eye(40, dtype=bool)[..., None]
    literal = 2 * apart(x, y) - apart(x, x) - apart(y, y)
    assert_allclose(rows["y"], literal[1:], rtol=1e-3, atol=1e-7)
    deviation = af.compare(*runs, on=on).distance_sd
    assert_allclose(rows["high"] - rows["y"], deviation[1:], rtol=0.35, atol=1e-7)


def test_the_posters_risk_holds_the_runs_and_their_own_prediction(results):
    rows = drawn(results, "poster_risk").query("panel == 'φ = 0.6'")
    runs = af.load(results, "poster", loss="empirical", phi=0.6, r=3, n=400)
    variance, low_rank = runs.teacher_variance.values, rows.query("series == 'r = 3'")
    risk = runs.risk.values[:, -1] / variance
    point = low_rank.query("line == 'trained' and x == 400")[["y", "low", "high"]]
    assert_allclose(point.squeeze(), [risk.mean(), risk.min(), risk.max()], rtol=1e-6)
    predicted = [af.predict_quadratic_risk(each, r=3, n=400) for each in runs.teacher_spectrum]
    curve = low_rank.query("line == 'prediction'")["y"]
    assert curve.iloc[-1] == pytest.approx(np.mean(predicted / variance), rel=1e-5)
    assert rows.query("series == 'r = 7' and mark == 'below'")["x"].tolist() == [150, 400]
    assert rows.query("mark == 'threshold'")["x"].item() == 12 * 8 - 7 * 8 / 2
