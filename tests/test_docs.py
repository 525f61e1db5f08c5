"""The examples in the docs run. `make docs` checks their links."""

import doctest
import re
import runpy
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from project import AFP, REPOSITORY, wait_for

import adaptive_features as af
from adaptive_features.pipeline.plan.plan import Plan
from adaptive_features.studies import kinds
from adaptive_features.studies.analysis import tagged
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.study import Study

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.slow
def test_the_notebook_examples_run(project, monkeypatch):
    project.afp("init", program=(sys.executable, "-m", "adaptive_features.cli"))
    project.afp("run")
    monkeypatch.chdir(project.folder)
    names = follow("notebook.md", project)
    assert names["needed"].status == "reached"
    assert names["distance"].p_value.sizes == {"step": 41}
    assert names["ax"].lines


def test_the_guide_to_scoring_features_runs(project):
    fem = follow("scoring-features.md", project)["scores"].fem
    assert (fem.sel(layer="hidden") < fem.sel(layer="input")).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "figure"),
    [
        ("../README.md", "ridge"),
        ("own-model.md", "network"),
        ("feature-maps.md", "fourier"),
        ("own-figures.md", "mine"),
        ("variants.md", "paper_figure_4"),
    ],
)
def test_a_guides_example_draws_its_figure(page, figure, project, monkeypatch):
    monkeypatch.syspath_prepend(project.folder)
    follow(page, project)
    assert (project.results / f"figures/{figure}.pdf").exists()


@pytest.mark.slow
def test_the_guide_to_clusters_runs(slurm, project):
    follow("cluster.md", project)
    wait_for(lambda: not slurm.jobs())
    assert "Nothing to do" in next(project.results.glob("logs/afp-*.log")).read_text()


def test_the_configurations_in_the_reference_are_valid(tmp_path):
    for page in ("configuration.md", "training.md"):
        for text in blocks(REPOSITORY / "docs" / page, "yaml"):
            (tmp_path / "config.yaml").write_text(text)
            assert Plan(tmp_path / "config.yaml").figures


def test_the_reference_is_that_of_the_code():
    """If not, run `python docs/reference.py`."""
    refreshed = runpy.run_path(str(REPOSITORY / "docs/reference.py"))["refreshed"]
    assert [page.name for page in PAGES if refreshed(page.read_text()) != page.read_text()] == []
    assert "`slurm_partition`" in refreshed("<!-- reference: keys -->\n<!-- end -->")
    explained = re.sub("(?s)<!--.*-->", "", (REPOSITORY / "docs/figure-kinds.md").read_text())
    options = {key for kind in kinds() for key in Study(kind).options.model_fields}
    assert {key for key in options if f"`{key}`" not in explained} == set()


def follow(page, project):
    """Save each block that starts with a file's name, and run the other code and the commands."""
    names, text = {}, (REPOSITORY / "docs" / page).read_text()
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if file := re.match(r"# (\S+\.\w+)\n", block):
            (project.folder / file[1]).write_text(block)
        elif language == "python":
            exec(block, names)
        elif language == "sh":
            for line in block.splitlines():
                project.afp(*line.split()[1:], program=list(AFP))
    return names


@pytest.mark.slow
def test_the_tutorial_runs(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    follow("tutorial.md", project)
    assert af.load("results_mine", "mine").norm.notnull().all()
    table = pd.read_csv("results_stopping/tables/early_stopping.csv").query("x > 0")
    assert table["series"].nunique() == 3 and {"theory", "curve"} <= set(table["mark"])
    for _, rows in table.groupby("series"):
        theory, runs = rows.query("mark == 'theory'"), rows.query("mark == 'curve'")
        assert_allclose(runs["y"], np.interp(runs["x"], theory["x"], theory["y"]), rtol=0.15)


@pytest.mark.slow
def test_the_guide_to_numbers_runs(project):
    follow("numbers.md", project)
    exponent = pd.read_csv(project.results / "numbers.csv").iloc[0]
    assert (
        0.8 < exponent["low"] < exponent["high"] < 1.3 and (project.folder / "paper.zip").exists()
    )


def test_the_contributors_study_runs():
    (source,) = blocks(REPOSITORY / "docs/contributing.md", "python")
    exec(source, study := {})
    runs = af.simulate(af.Fixed(), loss=["sequence"], n=[100, 400, 1600, 6400], runs=10)
    study["analyse"](findings := Findings(), {"a": tagged(runs, "a").assign_attrs(title="a")})
    assert len(findings.rows) == 4 and findings.claims[0]["verdict"] == "supported"


def test_the_api_page_and_the_paths_in_the_docs_are_whole():
    page = (REPOSITORY / "docs/api.md").read_text()
    assert {name for name in af.__all__ if f":: {name}\n" not in page} == {"__version__"}
    paths = {
        path for each in PAGES for path in re.findall(r"`([a-z_/]+/\w+\.py)`", each.read_text())
    }
    roots = (
        REPOSITORY,
        *(REPOSITORY / "src/adaptive_features" / each for each in ("", "pipeline")),
    )
    missing = {path for path in paths if not any((root / path).exists() for root in roots)}
    assert {path for path in missing if "NAME" not in path} == set()


@pytest.mark.parametrize(
    "function",
    [
        af.simulate,
        af.feature_error,
        af.score_features,
        af.slope,
        af.best,
        af.estimate,
        af.predict_quadratic_risk,
    ],
)
def test_docstring_examples(function):
    results = doctest.testmod(sys.modules[function.__module__])
    assert results.attempted and not results.failed
