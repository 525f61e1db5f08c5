"""The example and awkward input, from the command line to the report."""

import shutil

import pandas as pd
import pytest
from project import REPOSITORY, experiment

import adaptive_features as af


@pytest.mark.slow
def test_the_two_layer_example(project):
    shutil.copy(REPOSITORY / "examples/two_layer.py", project.folder)
    configuration = (REPOSITORY / "examples/two_layer.yaml").read_text()
    (project.folder / "config.yaml").write_text(configuration.replace("runs: 24", "runs: 2"))
    project.afp("run")
    trained, frozen = (af.load(project.results, name).fem for name in ("trained", "frozen"))
    assert (trained.isel(step=-1) < trained.isel(step=0) / 2).all()
    assert (frozen.isel(step=-1) == frozen.isel(step=0)).all()
    table = pd.read_csv(project.results / "tables/two_losses.csv")
    assert "energy_distance" in set(table["y_name"])


def test_users_text_stays_text(project):
    text = r"<script>$\nonsense{$ | x"
    source = "from adaptive_features import Fixed\nclass Tagged(Fixed):\n    tag: str = ''\n"
    (project.folder / "tagged.py").write_text(source)
    tagged = experiment(model="tagged.py", n=50, parameters={"tag": [text]})
    project.configure({"été 2": tagged}, style={"formats": ["svg"]}).afp("run")
    assert "&lt;script&gt;$\\nonsense{$" in project.published()["été 2.svg"].decode()
    report = (project.results / "report.html").read_text()
    assert "<script>" not in report and "&lt;script&gt;" in report


def test_failed_runs_are_announced_and_counted(project):
    cut = {"J": 128, "cut_truth": True}
    project.configure({"few": experiment(losses="corrected", n=[30, 4000], parameters=cut)})
    for _ in ("computed", "cached"):
        output = project.afp("run")
        assert "4 of the 8 runs of 'few' failed" in output and "4 had an indefinite" in output
    assert "4 had an indefinite loss (left out)" in project.published()["few.csv"].decode()
