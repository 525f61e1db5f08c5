"""The examples in the docs run, and their links lead somewhere."""

import doctest
import re
import sys

import pytest
from project import REPOSITORY

import adaptive_features as af
from adaptive_features.workflow.plan import Plan

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_notebook_examples_run(project, monkeypatch):
    project.afp("init", program=(sys.executable, "-m", "adaptive_features.cli"))
    project.afp("run")
    monkeypatch.chdir(project.folder)
    names = {}
    for block in blocks(REPOSITORY / "docs/notebook.md", "python"):
        exec(block, names)
    assert names["needed"].status == "reached"
    assert names["error"].total > names["error"].projection > 0
    assert names["distance"].p_value.sizes == {"step": 41}
    assert names["ax"].lines


def test_the_readmes_model_and_configurations_work(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    model, check = blocks(PAGES[0], "python")
    (tmp_path / "my_model.py").write_text(model)
    exec(check, {})
    configurations = [
        text for page in PAGES for text in blocks(page, "yaml") if "experiments:\n" in text
    ]
    assert len(configurations) >= 3
    for text in configurations:
        (tmp_path / "config.yaml").write_text(text)
        assert Plan(tmp_path / "config.yaml").figures


@pytest.mark.parametrize("function", [af.simulate, af.feature_error])
def test_docstring_examples(function):
    results = doctest.testmod(sys.modules[function.__module__])
    assert results.attempted and not results.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
