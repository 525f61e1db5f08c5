"""A configuration's `numbers`, a figure's further files, and the archive of them all."""

import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from project import Project

import adaptive_features as af
from adaptive_features.pipeline.report import archive
from adaptive_features.pipeline.report.numbers import Number, numbers_tex

MODEL = """import os
import numpy as np
import adaptive_features as af

class Online(af.LoopModel):
    scheme: str = "μP"

    def train(self, rng, times):
        scale = float(os.environ.get("SCALE", 1)) * np.loadtxt("data/scale.txt")
        for t in times:
            yield {"risk": scale * (1 + rng.random()) / (1 + t)}
"""
FIGURE = """import matplotlib.pyplot as plt
def draw(runs):
    print({0}, file=open("{0}.txt", "w"))
    return plt.figure()
"""
ANALYSIS = "def final(runs):\n    return {} * runs.risk.isel(step=-1).mean('seed')\n"


@pytest.fixture
def paper(project):
    (project.folder / "model.py").write_text(MODEL)
    (project.folder / "analysis.py").write_text(ANALYSIS.format(1))
    (project.folder / "data").mkdir()
    (project.folder / "data/scale.txt").write_text("2")
    online = {"model": "model.py", "runs": 6, "time": [1], "sources": "data"}
    numbers = {"final_risk": {"function": "analysis.py:final", "experiment": "a"}}
    return project.configure({"a": online}, numbers=numbers)


def value_in(project):
    return pd.read_csv(project.results / "numbers.csv").set_index("name").loc["final_risk"]


def test_numbers_are_published_and_follow_their_function_without_a_new_simulation(paper):
    paper.afp("run")
    runs = af.load(paper.results, "a")
    expected = af.estimate(runs, lambda runs: runs.risk.isel(step=-1).mean("seed"))
    assert dict(value_in(paper)) == pytest.approx({k: v.item() for k, v in expected.items()})
    text = re.sub(
        r"<style>.*</style>|<img[^>]*>",
        "",
        (paper.results / "report.html").read_text(),
        flags=re.DOTALL,
    )
    assert "final_risk" in text and not re.search("stuck|tolerance|claim|empirical", text, re.I)
    assert "Nothing to do" in paper.afp("run")

    (paper.folder / "analysis.py").write_text(ANALYSIS.format(10))
    assert not paper.simulated_by_run()
    assert value_in(paper)["value"] == pytest.approx(10 * expected.value.item())

    (paper.folder / "analysis.py").write_text(ANALYSIS.format("1 / 0"))
    assert "number 'final_risk'" in paper.afp("run", succeeds=False)
    assert "final_risk" not in (paper.results / "numbers.tex").read_text()


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ((0.51234, 0.4012, 0.6), ["0.51", "0.40", "0.60"]),
        ((391.2, 250.1, 612), ["390", "250", "610"]),
        ((1.234e-7, 1.1e-7, 1.4e-7), ["1.23e-7", "1.10e-7", "1.40e-7"]),
        ((float("nan"),) * 3, ["unknown"] * 3),
    ],
)
def test_a_number_is_rounded_to_its_interval(numbers, expected):
    assert Number("a", *numbers).rounded() == expected


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_sets_known_numbers_and_stops_at_an_unknown_one(tmp_path):
    numbers = [Number("a_b/scheme=μP", 0.5, 0.4, float("inf")), Number("c", 2e-7, 1e-7, 3e-7)]
    (tmp_path / "numbers.tex").write_text(numbers_tex(numbers))

    def log_of(body):
        document = (
            rf"\documentclass{{article}}\input{{numbers}}\begin{{document}}{body}\end{{document}}"
        )
        (tmp_path / "paper.tex").write_text(document)
        command = ["pdflatex", "-halt-on-error", "paper.tex"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)

    assert log_of(r"\afp{a_b/scheme=μP} $x=\afp{c}$ \afpinterval{a_b/scheme=μP}").returncode == 0
    assert b"[2.0e-7]" in log_of(r"\edef\plain{\afpraw{c}}\typeout{[\plain]}").stdout
    assert log_of(r"\afpraw{d}").returncode
    refused = log_of(r"\afp{d}")
    assert refused.returncode and b"There is no number `d'" in refused.stdout


def test_a_further_file_of_a_figure_is_as_current_as_the_figure(paper):
    figures = {"mine": {"kind": "figure.py", "experiments": "a"}}
    paper.configure({"a": {"model": "model.py", "runs": 1, "time": [1]}}, figures=figures)
    for number in (1, 2, 1):
        (paper.folder / "figure.py").write_text(FIGURE.format(number))
        paper.afp("run")
        written = {f.name: f.read_text() for f in paper.results.glob("figures/mine/*")}
        assert written == {f"{number}.txt": f"{number}\n"}


def test_an_archive_is_up_to_date_elsewhere_and_gives_the_same_numbers_again(paper, tmp_path):
    paper.environment["SCALE"] = "3.14159265"
    assert "afp run" in paper.afp("archive", "paper.zip", succeeds=False)
    paper.afp("run")
    listed = paper.afp("archive", "paper.zip")
    assert all(name in listed for name in ("model.py", "data/scale.txt", "requirements.txt"))
    before = (paper.folder / "paper.zip").read_bytes()
    assert "exists already" in paper.afp("archive", "paper.zip", succeeds=False)
    assert (paper.folder / "paper.zip").read_bytes() == before

    referee = Project(tmp_path / "referee")
    with zipfile.ZipFile(paper.folder / "paper.zip") as packed:
        packed.extractall(referee.folder)
        assert not [name for name in packed.namelist() if re.search("logs|checkpoints|probe", name)]
        everything = b"".join(map(packed.read, packed.namelist()))
    for private in (tmp_path, Path.home(), "3.14159265"):
        assert str(private).encode() not in everything
    assert "`SCALE`" in (referee.folder / "README.md").read_text()
    assert "numpy==" in (referee.folder / "requirements.txt").read_text()

    referee.environment["SCALE"] = "3.14159265"
    assert "Nothing to do" in referee.afp("run")
    assert referee.simulated_by_run("--force")
    xr.testing.assert_equal(*(af.load(each.results, "a").risk for each in (paper, referee)))
    assert dict(value_in(referee)) == dict(value_in(paper))


def test_a_large_source_is_named_with_its_checksum(paper, monkeypatch):
    import hashlib

    from adaptive_features import cli

    paper.afp("run")
    monkeypatch.chdir(paper.folder)
    monkeypatch.setattr(archive, "MOST_SOURCE_BYTES", 0)
    (paper.folder / "data/scale.txt").touch()
    assert cli.main(["archive", "paper.zip"]) == 0
    with zipfile.ZipFile("paper.zip") as packed:
        assert "data/scale.txt" not in packed.namelist()
        assert hashlib.sha256(b"2").hexdigest() in packed.read("README.md").decode()


def test_names_differ_and_zero_has_no_sign(paper):
    (paper.folder / "zero.py").write_text(
        "def f(runs):\n    return -0.0 * runs.risk.mean(['seed', 'step'])"
    )
    paper.write_loop().configure(
        {
            "a": {
                "model": "loop.py",
                "n": 5,
                "runs": 2,
                "parameters": {"text": ["n<d", "n>d", "a&b"]},
            }
        },
        numbers={"f": {"function": "zero.py:f", "experiment": "a"}},
    )
    paper.afp("run", "f")
    rows = [
        line.rsplit("text=")[-1]
        for line in (paper.results / "numbers.csv").read_text().splitlines()
    ]
    assert rows[1:] == ["a-b,0,0,0", "n-less-than-d,0,0,0", "n-greater-than-d,0,0,0"]


def test_an_archive_leaks_nothing_and_keeps_what_its_runs_need(project, tmp_path):
    folder = project.folder
    (tmp_path / "restricted").mkdir()
    (tmp_path / "restricted/patients.txt").write_text("made-up-record")
    (folder / "data").symlink_to(tmp_path / "restricted")
    (folder / ".env").write_text("KEY=made-up-key")
    (folder / "solver").write_text("#!/bin/sh\necho 3")
    (folder / "solver").chmod(0o755)
    body = """
    own["v"] = float(subprocess.check_output(["./solver"])) + len(open("config.yaml").read())
    if rng.random() < 0.5:
        raise OSError(f"503 for {os.environ['TOKEN']} and {os.environ['KEY']}")
    """
    top = "import subprocess\nos.environ.update([Path('.env').read_text().split('=')])"
    project.write_loop(body, top, runs=6, sources="data")
    (folder / "config.yaml").rename(folder / "sweep.yaml")
    (folder / "config.yaml").write_text("rate: 0.5")
    (folder / "loop.py").rename(tmp_path / "common.py")
    (folder / "loop.py").symlink_to("../common.py")
    project.environment["TOKEN"] = "made-up-token"
    assert "503 for $TOKEN and $KEY" in project.afp("run", "--config", "sweep.yaml")
    assert "Left out" in project.afp("archive", "a.zip", "--config", "sweep.yaml")

    with zipfile.ZipFile(folder / "a.zip") as packed:
        assert not [name for name in packed.namelist() if b"made-up" in packed.read(name)]
        assert all(name in packed.read("README.md").decode() for name in (".env", "patients.txt"))
        modes = {each.filename: each.external_attr >> 16 for each in packed.infolist()}
        assert packed.read(f"{folder.name}/config.yaml") == b"rate: 0.5"
    assert modes[f"{folder.name}/solver"] == 0o100755 and f"{folder.name}/sweep.yaml" in modes
    assert modes[f"{folder.name}/loop.py"] == 0o120777 and "common.py" in modes
