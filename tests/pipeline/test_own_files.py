"""A user's files through the pipeline: no edit leaves a stale number, and the examples work."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from project import REPOSITORY
from scipy.stats import kendalltau

import adaptive_features as af

# It predicts 0 for a constant label, so its risk is that label squared.
MODEL = """
from pathlib import Path
import numpy as np
import beside, elsewhere
from adaptive_features import LoopModel

class Constant(LoopModel):
    N: int = 8
    tag: str = ""

    def dataset(self):
        label = beside.A + elsewhere.B + np.load("c.npy") + float(open("data/d" + ".txt").read())
        return np.ones((20, 1)), np.full(20, label)

    def groups(self):
        return range(20)

    def train(self, x, y, reference, rng, times):
        for t in times:
            yield {"features": reference, "predictions": np.zeros(8), "twice": 2 * t}
"""
OWN = {"model": "models/constant.py", "n": 4, "runs": 2, "time": {"stop": 3, "points": 1}}


def write(folder, a, b, c, d):
    for name in ("models", "common", "data"):
        (folder / name).mkdir(exist_ok=True)
    (folder / "models/constant.py").write_text(MODEL)
    (folder / "models/beside.py").write_text(f"A = {a}")
    (folder / "common/elsewhere.py").write_text(f"B = {b}")
    np.save(folder / "c.npy", c)
    (folder / "data/d.txt").write_text(str(d))


def test_no_edit_to_a_file_that_a_model_uses_leaves_a_stale_number(project):
    project.environment["PYTHONPATH"] = "common"
    values, rng = np.ones(4, dtype=int), np.random.default_rng(0)
    write(project.folder, *values)
    output = project.configure({"a": OWN}).afp("run", succeeds=False)
    assert "d.txt" in output and "`sources`" in output

    listed = OWN | {"sources": ["c.npy", "data"], "parameters": {"tag": ["x", "y\rz"]}}
    project.configure({"a": listed}).afp("run")
    for place in rng.permutation(4):
        values[place] = rng.integers(2, 10)
        write(project.folder, *values)
        assert "4 runs to make" in project.afp("run", "--dry-run")
        values[place], changed = 1, values.sum()
    write(project.folder, changed - 3, 1, 1, 1)
    project.afp("run")
    runs = af.load(project.results, "a")
    np.testing.assert_allclose(runs.risk, changed**2)
    assert runs.twice.isel(step=-1).values.ravel().tolist() == [6] * 4
    assert "twice" in set(pd.read_csv(project.results / "tables/a.csv")["y_name"])


def test_a_failing_loop_is_counted_and_points_at_its_line(project):
    write(project.folder, 1, 1, 1, 1)
    broken = MODEL.replace("2 * t}", "[0][int(t)]}").replace("beside, elsewhere", "beside")
    (project.folder / "models/constant.py").write_text(broken.replace("elsewhere.B", "0"))
    output = project.configure({"a": OWN | {"sources": ["c.npy", "data"]}}).afp(
        "run", succeeds=False
    )
    assert "2 of the 2 runs of 'a' failed" in output and "line 20: IndexError" in output
    assert "error: every run of 'a' at loss=empirical, n=4 raised" in output
    assert "Traceback" in Path(output.rpartition("log: ")[2].splitlines()[0]).read_text()


@pytest.mark.parametrize(
    "name", [pytest.param("csv_features", marks=pytest.mark.slow), "numpy_loop"]
)
def test_the_examples_on_data(project, name):
    shutil.copytree(REPOSITORY / "examples/own_data", project.folder, dirs_exist_ok=True)
    text = (project.folder / f"{name}.yaml").read_text()
    (project.folder / "config.yaml").write_text(
        re.sub(r"n: \[.*\]", "n: [400]", text.replace("runs: 10", "runs: 3"))
    )
    project.afp("run")
    runs = af.load(project.results, name).sel(n=400).mean("seed", keep_attrs=True)
    assert (runs.risk.isel(step=-1) < runs.risk.isel(step=0) / 2).all()
    assert (runs.fem.isel(step=-1) < runs.fem.isel(step=0)).any()


def test_the_example_drops_no_row_that_a_spreadsheet_marked(project):
    shutil.copytree(REPOSITORY / "examples/own_data", project.folder, dirs_exist_ok=True)
    shutil.copy(project.folder / "numpy_loop.yaml", project.folder / "config.yaml")
    with (project.folder / "table.csv").open("a") as table:
        table.write("#N/A,0.1,0.2,0.3\n")
    assert "row 900 holds NaN" in project.afp("run", "--dry-run", succeeds=False)


@pytest.mark.slow
def test_the_digits_preset_on_a_small_grid(project):
    shutil.copy(REPOSITORY / "workflow/presets/digits.py", project.folder)
    digits = {"model": "digits.py", "n": 300, "runs": 10, "time": [10, 100], "save": "probes"}
    digits["parameters"] = {"N": 400, "width": 16}
    project.configure({"digits": digits}, figures={"feature_learning": {"experiments": "digits"}})
    project.afp("run")
    runs = af.load(project.results, "digits", loss="empirical", n=300)
    claims = pd.read_csv(project.results / "claims.csv", index_col="id")

    def measured(key):
        return pytest.approx(claims["measured"].filter(like=f"/{key}/").item(), rel=1e-4, abs=1e-9)

    assert float((runs.fem[:, -1] / runs.fem[:, 0]).mean()) == measured("fem_falls")
    probed = runs.sel(probe_n=[30, 100])
    ratios = probed.probe_fem.mean("seed") / probed.probe_risk.mean("seed")
    assert max(ratios.max().item(), 1 / ratios.min().item()) == measured("tracks")
    gains = [
        kendalltau(one.probe_fem, one.probe_risk)[0] - kendalltau(-one.logme, one.probe_risk)[0]
        for one in (probed.sel(seed=seed, probe_n=n) for seed in range(10) for n in (30, 100))
    ]
    assert sum(gains) / 20 == measured("ranks_beside_LogME")
