"""A theory and a figure from a user's files, through the pipeline."""

import pandas as pd
import pytest
from PIL import Image
from project import experiment

from adaptive_features.pipeline.plan.plan import Plan

THEORY = """import os
def rate(n, sigma):
    return float(os.environ.get("FACTOR", 2)) * sigma / n
"""
FIGURE = """import seaborn
def draw(experiments):
    final = experiments["a"].risk.isel(step=-1)
    return seaborn.relplot(final.to_dataframe(), x="n", y="risk", hue="loss", kind="line").figure
"""
CURVES = {"kind": "curves", "experiments": "a", "x": "n", "y": "risk"}


def configure(project, theory="theory.py:rate", kind="figure.py", **style):
    figures = {
        "line": CURVES | {"theory": {"mine": theory}},
        "own": {"kind": kind, "experiments": "a"},
    }
    return project.configure({"a": experiment()}, figures=figures, style={"dpi": 40} | style)


@pytest.fixture
def files(project):
    (project.folder / "theory.py").write_text(THEORY)
    (project.folder / "figure.py").write_text(FIGURE)
    return project


def test_edits_and_errors_simulate_nothing_and_leave_nothing_stale(files):
    def factor():
        rows = pd.read_csv(files.results / "tables/line.csv").query("line == 'mine'")
        (found,) = set((rows["x"] * rows["y"]).round(3))
        return found

    (files.folder / "journal.mplstyle").write_text("figure.facecolor: black\n")
    configure(files, matplotlib="journal.mplstyle").afp("run")
    assert factor() == 2 and 'id="figure-own"' in (files.results / "report.html").read_text()
    assert b"/FontFile2" in (files.results / "figures/own.pdf").read_bytes()
    for name in ("own", "line"):
        assert Image.open(files.results / f"figures/{name}.png").getpixel((0, 0))[:3] == (0, 0, 0)
    assert "Nothing to do" in files.afp("run")

    before = files.stamps()
    files.environment["FACTOR"] = "3"
    (files.folder / "figure.py").write_text(FIGURE.replace('"a"', '"b"'))
    assert "figure.py, line 3: KeyError" in files.afp("run", succeeds=False)
    assert factor() == 3 and not (files.results / "figures/own.png").exists()

    (files.folder / "figure.py").write_text(FIGURE)
    (files.folder / "theory.py").write_text(THEORY.replace("sigma / n", "sigma / m"))
    assert "theory.py, line 3: NameError" in files.afp("run", succeeds=False)
    assert (files.results / "figures/own.png").exists() and not (
        files.results / "tables/line.csv"
    ).exists()
    assert files.stamps() == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"theory": "theory.py:rat"}, "Did you mean 'rate'"),
        ({"theory": "theory.py"}, "expected FILE.py:FUNCTION"),
        ({"theory": "figure.py:draw"}, "unknown argument 'experiments'.*n, time, sigma"),
        ({"kind": "figur.py"}, "figures.own.kind: no file"),
        ({"matplotlib": "theory.py"}, "style.matplotlib: expected `KEY: VALUE`"),
    ],
)
def test_a_wrong_name_is_found_while_planning(files, changes, message):
    with pytest.raises(ValueError, match=message):
        Plan(configure(files, **changes).folder / "config.yaml")


def test_a_new_study_is_told_its_line_and_its_misspelt_axis(project):
    studies = project.use_own_checkout() / "studies/ours"
    head = '"""A caption."""\nfrom adaptive_features.studies.study import Experiments\n'
    head += "def analyse(findings, experiments: Experiments):\n"
    (studies / "raises.py").write_text(head + "    experiments['a'].risk.idxmin('time')\n")
    (studies / "misspells.py").write_text(head + "    findings.panel('', 'n', 'rsk').add(1, 1)\n")
    figures = {kind: {"experiments": ["a"]} for kind in ("raises", "misspells")}
    output = project.configure({"a": experiment()}, figures=figures).afp("run", succeeds=False)
    assert "raises.py, line 4: KeyError" in output
    assert "unknown axis 'rsk'. Did you mean 'risk'?" in output
