"""No run is computed twice, and long runs stand side by side."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from project import experiment

import adaptive_features as af
from adaptive_features.pipeline.plan.cutting import Capacity, Files, Gap, runs_per_job
from adaptive_features.pipeline.plan.plan import Plan
from adaptive_features.pipeline.plan.work import Work
from adaptive_features.store.files import Store, seeds_of

DRAW = "note('begun')\nown['draw'] = rng.random()"


def test_more_seeds_fewer_seeds_and_another_block_repeat_no_run(project):
    found = []
    for keys in ({"runs": 3, "block": 3}, {"runs": 5}, {"runs": 2}, {"runs": 5, "block": 4}):
        said = project.write_loop(DRAW, **keys).afp("run")
        found.append(project.recorded("draw"))
        assert ("a: 2 more seeds" in said) == (len(found) == 2)
    assert found == [found[1][:runs] for runs in (3, 5, 2, 5)] and len(set(found[1])) == 5
    assert len(project.notes("begun")) == 5
    project.write_loop(DRAW, runs=2).afp("run", "--force")
    assert len(project.notes("begun")) == 7
    assert not project.write_loop(DRAW, runs=5).is_due()
    assert project.afp("status").splitlines()[1].split() == ["a", "5", "0", "0", "0"]
    subprocess.run(["git", "init", "-q"], cwd=project.folder, check=True)
    listed = subprocess.check_output(["git", "status", "-su"], cwd=project.folder, text=True)
    assert "results/report.html" in listed and "/logs/" not in listed and "/.afp" not in listed


def test_a_table_does_not_depend_on_the_cut_or_on_the_seeds_that_are_left_out(project):
    body = """
    own["draw"] = rng.random()
    own["vector"] = np.ones(2 + int(3 * own["draw"]))
    if own["draw"] > 0.8:
        own["rare"] = 1
    """
    project.write_loop(body, runs=30, block=30).afp("run")
    draws = np.array(project.recorded("draw"))
    runs = int(np.argmax(draws > 0.8))
    assert runs > 0
    project.write_loop(body, runs=runs).afp("run")
    project.afp("run", "--out", "whole")
    xr.testing.assert_identical(
        *(af.load(project.folder / out, "a") for out in ("results", "whole"))
    )


def test_a_built_in_model_grows_in_steps_to_the_tables_of_one_command(project):
    figures = {"path_equivalence": {"experiments": "a"}}
    paths = experiment(losses=["sequence", "empirical"], save="coefficients")
    for runs, out in ((7, "results"), (14, "results"), (12, "results"), (12, "whole")):
        project.configure({"a": paths | {"runs": runs}}, figures=figures).afp("run", "--out", out)
    assert sum(len(seeds_of(str(file))) for file in project.stamps()) == 14 * 2 * 3  # with controls
    grown, whole = (
        project.folder / out / "tables/path_equivalence.csv" for out in ("results", "whole")
    )
    assert grown.read_bytes() == whole.read_bytes()


def test_files_and_gaps_cover_each_wanted_seed_once(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(200):
        starts, runs = rng.integers(30, size=rng.integers(5)), int(rng.integers(1, 40))
        stored = [f"a/seeds{first}-{first + rng.integers(9)}_k.nc" for first in starts]
        files = Files(Store(tmp_path), stored)
        held = {seed for path in files.of("a/_k.nc") for seed in seeds_of(path)}
        assert held == {seed for path in stored for seed in seeds_of(path)}
        lacking = [seed for gap in files.gaps("a/_k.nc", runs) for seed in gap]
        assert lacking == sorted(set(range(runs)) - held)


@pytest.mark.parametrize(
    ("runs", "seconds", "capacity", "jobs"),
    [
        (8, None, Capacity(2), 8),
        (8, 600, Capacity(2), 8),
        (8, 1, Capacity(2), 4),
        (8, 0.01, Capacity(2), 1),
        (10_000, None, Capacity(2), 40),
        (10_000, 0.01, Capacity(2), 40),
        (10_000, None, Capacity(100, is_cluster=True), 100),
    ],
)
def test_long_runs_get_a_job_each_and_short_ones_share(runs, seconds, capacity, jobs):
    (size,) = runs_per_job([Gap(range(runs), seconds, None, 10**6)], capacity)
    assert -(-runs // size) == jobs


def test_the_seeds_of_one_cell_run_side_by_side_and_their_time_is_remembered(project):
    body = """
    note("begun")
    os.system('until test $(wc -l <"$AFP_TEST/begun.notes") -ge 2; do sleep 0.05; done')
    """
    project.write_loop(body, runs=2)
    assert "not timed yet" in project.afp("run", "--dry-run")
    project.afp("run", "--cores", "2", "--", "--quiet")
    for seal in project.results.rglob("*.nc.seal"):
        content = json.loads(seal.read_text())
        content["runs"] = {seed: {"seconds": 100} for seed in content["runs"]}
        seal.write_text(json.dumps(content))
    assert "(5 jobs, roughly 500 CPU s)" in project.write_loop(body, runs=7).afp("run", "-n")
    assert "roughly 200 CPU s" in project.write_loop(body + "pass", runs=2).afp("run", "-n")


def test_stated_minutes_are_for_one_run(project):
    project.write_loop(runs=300, resources={"minutes": 5})
    work = Work(Plan(project.folder / "config.yaml"), Store(project.results))
    assert sum(job.stage == "simulate" for job in work.jobs) == 300


def test_runs_are_adopted_only_if_their_numbers_and_their_data_stay(project):
    body = DRAW + " + float(Path('shift.txt').read_text())\nPath('out.txt').write_text('mine')"
    (project.folder / "shift.txt").write_text("0")
    project.write_loop(body, n=[5, 6], runs=4).afp("run")
    before = project.recorded("draw")
    project.write_loop(body + "\nown['draw'] += 1e-4", n=[5, 6], runs=4)
    assert "`draw` was" in project.afp("adopt", succeeds=False) and project.is_due()
    project.write_loop(body + "\nown['further'] = 1", n=[5, 6], runs=4)
    (project.folder / "shift.txt").write_text("0.0")
    assert "has changed" in project.afp("adopt", succeeds=False)
    (project.folder / "shift.txt").write_text("0")
    assert "adopted 8 runs" in project.afp("adopt", "a") and "Nothing to adopt" in project.afp(
        "adopt"
    )
    project.afp("run")
    assert project.recorded("draw") == before and np.isnan(project.recorded("further")).all()
    assert len(project.notes("begun")) == 8 + 1 + 3
    assert "8 runs of a were adopted" in (project.results / "report.html").read_text()
    folders = af.load(project.results, "a").files.values.ravel()
    assert [Path(folder, "out.txt").read_text() for folder in folders] == ["mine"] * 8


def test_the_runs_of_the_last_release_are_adopted(project):
    shutil.copytree(Path(__file__).parents[1] / "stored/format_1_blocks", project.results)
    for name in ("config.yaml", "loop.py"):
        shutil.copy(next(project.results.glob(f"code/*/{name}")), project.folder)
    before = {name: af.load(project.results, name) for name in ("loop", "sparse")}
    assert "earlier release" in project.afp("run", "--dry-run")
    assert "do not tell code from data" in project.afp("adopt")
    assert "simulate: 0 runs" in project.afp("run")
    for name, runs in before.items():
        xr.testing.assert_equal(af.load(project.results, name)[list(runs)], runs)
