"""We replace or delete only what we wrote, while it is as we wrote it."""

import signal
import sys

import pytest
from project import AFP, experiment, wait_for

import adaptive_features as af

NAMES = ["figures/a.png", "tables/a.csv", "report.html", "claims.md", "claims.csv", "index.json"]


def set_aside(project):
    folder = project.results / "set-aside"
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


@pytest.mark.parametrize("plain", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_files_that_were_there_or_were_edited_are_set_aside(project, plain):
    def run():
        if plain:
            return project.afp(
                "-c1", "-s", af.SNAKEFILE, program=(sys.executable, "-m", "snakemake")
            )
        return project.afp("run")

    theirs = {name: f'["my {name}"]'.encode() for name in [*NAMES, "logs/summarise.log"]}
    for name, content in theirs.items():
        (project.results / name).parent.mkdir(parents=True, exist_ok=True)
        (project.results / name).write_bytes(content)
    project.configure({"a": experiment(n=50)})
    said = run()
    assert set_aside(project) == theirs and "set-aside/tables/a.csv" in said

    ours, (trajectory,) = project.published(), project.stamps()
    for file in (project.results / "tables/a.csv", trajectory):
        file.write_bytes(file.read_bytes() + b"\n")
    theirs[trajectory.relative_to(project.results).as_posix()] = trajectory.read_bytes()
    theirs["tables/a-2.csv"] = ours["a.csv"] + b"\n"
    run()
    assert set_aside(project) == theirs and project.published() == ours

    project.configure({"a": experiment(n=60)})
    assert "set aside" not in run() and set_aside(project) == theirs


@pytest.mark.slow
def test_clean_keeps_what_an_interrupted_run_has_finished(project):
    project.configure({"a": experiment(model="probe.py")})
    (project.folder / "hold-100").touch()
    run = project.start("run", "--cores", "2")
    wait_for(project.stamps)
    run.send_signal(signal.SIGKILL)
    run.communicate()
    finished = project.stamps()
    project.configure({"a": experiment(n=7)}).afp("run", "--", "--dry-run")
    for options in ([], ["--preset", "quick"]):
        assert "of the last run stay" in project.afp("clean", "--delete", *options, program=[*AFP])
    assert project.stamps() == finished
