"""The workflow as a Snakemake user meets it."""

import shutil
import sys
import zipfile

import pytest
from project import REPOSITORY, experiment

import adaptive_features as af

SNAKEMAKE = (sys.executable, "-m", "snakemake", "--cores", "1")
OURS = (*SNAKEMAKE, "--snakefile", af.SNAKEFILE)


@pytest.mark.slow
def test_files_are_targets_and_the_usual_flags_work(project):
    project.configure({"a": experiment(runs=2, block=1), "b": experiment(n=30)})

    def snakemake(*arguments):
        return project.afp(*arguments, program=OURS)

    planned = snakemake("-n")
    assert planned.count("rule simulate:") == 5
    assert "wildcards: model=fixed, loss=sequence, n=100, seeds=1-1" in planned
    assert not project.stamps() and not (project.results / "index.json").exists()
    graph = snakemake("--rulegraph")
    assert all(f'"{rule}"' in graph for rule in ("simulate", "analyse", "draw", "publish"))
    assert "seeds: 0-0" in snakemake("--dag")

    limited = "Submitting maximum"  # only a user's own rate limit is kept
    assert limited in snakemake(
        "results/figures/b.pdf", "--verbose", "--max-jobs-per-timespan=50/1s"
    )
    assert len(project.stamps()) == 1 and af.load(project.results, "b").n == 30
    states = {line.split("\t")[0]: line for line in snakemake("--summary").splitlines()}
    assert "no update" in states["results/figures/b.pdf"]
    assert "missing" in states["results/figures/a.pdf"]

    assert limited not in snakemake("--verbose")
    before, published = project.stamps(), project.published()
    tables = project.stamps("cache/tables/*.csv")
    snakemake("--forcerun", "simulate")
    assert not before.items() & project.stamps().items() and project.published() == published
    assert not tables.items() & project.stamps("cache/tables/*.csv").items()

    snakemake("--report", "report.zip")
    with zipfile.ZipFile(project.folder / "report.zip") as report:
        assert any(name.endswith("a.pdf") for name in report.namelist())
        assert b"Each number that the runs record" in report.read("report/report.html")


@pytest.mark.slow
def test_force_and_the_arguments_after_two_dashes(project):
    project.configure({"a": experiment(), "b": experiment(n=30)}).afp("run")
    assert len(project.simulated_by_run("--force", "b")) == 1
    assert len(project.simulated_by_run("--", "--forcerun", "simulate")) == 3
    for arguments in (["--config", "seed=1"], ["--configfile", project.folder / "config.yaml"]):
        assert "would have no effect" in project.afp("run", "--", *arguments, succeeds=False)


@pytest.mark.slow
def test_a_rule_of_another_workflow_reruns_exactly_when_our_table_changes(project):
    shutil.copy(REPOSITORY / "examples/module/Snakefile", project.folder)
    (project.folder / "probe.py").unlink()
    best = project.folder / "least_fem.txt"

    def result(n):
        project.configure({"my_sweep": experiment(n=n)}).afp(program=SNAKEMAKE)
        return float(best.read_text())

    first, second = result(50), result(500)
    assert second < first
    shutil.rmtree(project.folder / ".snakemake")
    simulated = project.stamps()
    assert result(50) == first and project.stamps() == simulated
    assert "Nothing to be done" in project.afp(program=SNAKEMAKE)
