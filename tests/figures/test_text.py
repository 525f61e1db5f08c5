"""A user's text stays text: in a table that a spreadsheet opens, and under LaTeX."""

import csv
import io
import shutil

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

import adaptive_features as af
from adaptive_features.figures.layout import Layout
from adaptive_features.figures.page import render
from adaptive_features.studies.analysis import tagged
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import SHARED
from adaptive_features.studies.general import curves


class Named(af.LoopModel):
    N: int = 8
    name: str = ""

    def dataset(self):
        return np.arange(20.0), np.arange(20.0)

    def train(self, reference, times):
        for t in times:
            yield {"predictions": reference, "score": 1e-6 + t * len(self.name)}


def write_table(folder, names, **options):
    runs = af.simulate(Named(), n=5, runs=2, time=[1], parameters={"name": names})
    curves.analyse(findings := Findings(), {"a": tagged(runs, "a")}, y="score", **options)
    (folder / "table.csv").write_text(findings.table())
    return folder / "table.csv"


def test_no_cell_is_a_formula_and_the_figure_shows_the_text_as_typed(tmp_path):
    names = ["'=quoted", "+dropout", "-bias", "=1+1", "@home"]
    table = write_table(tmp_path, names, x="name", xlabel="=name")
    cells = {cell for row in csv.reader(io.StringIO(table.read_text())) for cell in row}
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    ax = af.draw(table, Figure().add_subplot())
    assert [tick.get_text() for tick in ax.get_xticklabels()] == names
    assert ax.get_xlabel() == "=name"


def test_draw_escapes_what_latex_would_read_as_commands(tmp_path):
    table = write_table(tmp_path, ["5% & #1", "γ"], ylabel=r"$\theta_1$ in 10\%")
    with matplotlib.rc_context({"text.usetex": True}):
        ax = af.draw(table, Figure().add_subplot())
    shown = [(text.get_text(), text.get_usetex()) for text in ax.get_legend().get_texts()]
    assert shown == [(r"name = 5\% \& \#1", True), ("name = γ", False)]
    assert ax.get_ylabel() == r"$\theta_1$ in 10\%"


@pytest.mark.skipif(not (shutil.which("latex") and shutil.which("dvipng")), reason="needs LaTeX")
def test_latex_sets_every_label_and_the_whole_footer(tmp_path):
    table = write_table(tmp_path, ["5%", r"a\b{^~", "γ", "$"], x="name")

    def footer_width(sheet):
        (picture,), _ = render(table, SHARED, ["png"], Layout(1, 5, 2, 8, 100, False, True, sheet))
        ink = (imread(io.BytesIO(picture))[..., :3] < 0.6).any(axis=2)
        return np.ptp(np.flatnonzero(ink[-25:].any(axis=0)))

    assert footer_width("text.usetex: True") > 0.7 * footer_width("")
