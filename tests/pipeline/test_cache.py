"""What is recomputed and what is reused."""

import json
import os
import re
import shutil
import sys
import time

import numpy as np
import pytest
import xarray as xr
from project import REPOSITORY, Project, experiment

import adaptive_features as af
from adaptive_features.core.errors import UserError
from adaptive_features.pipeline.engine.driver import Driver
from adaptive_features.pipeline.plan.cutting import Capacity
from adaptive_features.pipeline.plan.plan import Plan


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    first = Project(tmp_path_factory.mktemp("first")).configure({"a": experiment()})
    first.afp("run")
    return first


@pytest.fixture
def finished(project, first_run):
    """A project after its first run."""
    shutil.copytree(first_run.folder, project.folder, dirs_exist_ok=True)
    return project


def test_only_what_is_new_is_computed(project):
    base = experiment(block=2, parameters={"gamma": [2], "sigma": 1})
    assert len(project.configure({"a": base}).simulated_by_run()) == 4
    first, everything = project.published(), project.stamps("[!.]*/**/*") | project.stamps("*.*ml")

    assert "Nothing to do" in project.afp("run")
    assert project.stamps("[!.]*/**/*") | project.stamps("*.*ml") == everything

    grown = base | {"n": [50, 100, 200], "runs": 6, "losses": ["sequence", "empirical"]}
    project.configure({"a": grown | {"parameters": {"gamma": [2, 3]}}})
    assert "64 runs to make, 8 cached (32 jobs" in project.afp("run", "--dry-run")
    assert len(project.simulated_by_run()) == 3 * 3 * 2 * 2 - 4
    assert project.published() != first

    runs = af.load(project.results, "a")
    assert dict(runs.fem.sizes) == {"loss": 2, "n": 3, "gamma": 2, "seed": 6, "step": 5}
    direct = af.simulate(af.Fixed(gamma=3), loss="empirical", n=200, runs=6, time=base["time"])
    np.testing.assert_allclose(runs.risk.sel(loss="empirical", n=200, gamma=3), direct.risk)

    # Back to the first configuration, written differently.
    respelt = dict(reversed(base.items())) | {
        "n": [100, 50.0, 100],
        "parameters": {"sigma": 1.0, "gamma": [2.0]},
    }
    assert project.configure({"a": respelt}).simulated_by_run() == []
    assert project.published() == first

    assert (
        project.configure({"b": base}, style={"formats": "svg", "font_size": 11}).simulated_by_run()
        == []
    )
    assert set(project.published()) == {"b.csv", "b.svg", "claims.csv"}


@pytest.mark.slow
def test_a_code_change_reruns_what_imports_it(project):
    package = project.use_own_checkout()
    experiments = {name: experiment(model=name, n=50) for name in ("fixed", "sparse")}
    project.configure(experiments).afp("run")

    def due_after_editing(*files):
        """The trajectories, tables and figures to make."""
        for file in files:
            with (package / file).open("a") as source:
                source.write("EDITED = 1\n")
        return list(map(int, re.findall(r"(\d+) [a-z]+ to make", project.afp("run", "-n"))))

    source = package / "models/diagonal/cosine.py"
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    reworded = package / "models/diagonal/regression.py"
    text = reworded.read_text().replace("is too small for", "will not do for")
    text = text.replace("seconds + 3e-3", "seconds + 4e-3")  # an estimate of the cost
    reworded.write_text(text.replace("Non-parametric", "Nonparametric") + "# A comment\n")
    assert due_after_editing("figures/style.py", "models/directional/noise_field.py") == [0, 0, 2]
    assert due_after_editing("models/diagonal/fixed_model.py") == [4, 1, 2]
    assert [path.split("/")[1] for path in project.simulated_by_run()] == ["fixed"]
    assert due_after_editing("models/diagonal/objectives.py") == [8, 2, 2]


def test_editing_a_users_model_reruns_exactly_its_jobs(project):
    (project.folder / "helper.py").write_text("SIZE = 1\n")
    (project.folder / "data.txt").write_text("1")
    with (project.folder / "probe.py").open("a") as source:
        source.write("import helper\n")
    own = experiment(model="probe.py:Probe", n=50, sources="data.txt")
    project.configure({"own": own, "built_in": experiment(n=50)}).afp("run")
    for file in ("helper.py", "data.txt", "probe.py"):
        with (project.folder / file).open("a") as source:
            source.write("EDITED = 1\n")
        assert "4 runs to make, 4 cached" in (said := project.afp("run", "--dry-run"))
        assert f"own: {file} changed\n" in said
        if file != "probe.py":
            (project.folder / file).write_text(
                (project.folder / file).read_text().removesuffix("EDITED = 1\n")
            )
    assert [path.split("/")[1] for path in project.simulated_by_run()] == ["Probe"]


def test_models_in_several_folders_keep_their_own_helpers(project):
    source = (
        "from adaptive_features import Fixed\nclass Copy(Fixed):\n"
        "    J: int = 2\n"
        "    def truth(self, j):\n        import helper\n        return helper.SIZE / j\n"
    )
    levels = {"top_1": 0.01, "top_2": 0.02, "method_1": 0.03, "method_2": 0.04}
    for name, size in levels.items():
        (project.folder / name).mkdir()
        (project.folder / name / "copy_of.py").write_text(
            "import helper\n" * ("top" in name) + source
        )
        (project.folder / name / "helper.py").write_text(f"SIZE = {size}\n")
    experiments = {name: experiment(model=f"{name}/copy_of.py", n=50) for name in levels}
    project.configure(experiments, figures={"curves": {"experiments": list(levels)}}).afp("run")
    for name, size in levels.items():
        assert af.load(project.results, name).risk.sel(step=0).values == pytest.approx(
            1.25 * size**2
        )


def test_plain_snakemake_gives_the_same_bytes_and_shares_the_cache(project, tmp_path):
    experiments = {"a": experiment(losses=["sequence", "empirical"], save=["coefficients"])}
    project.configure(experiments).afp("run")
    other = Project(tmp_path / "plain").configure(experiments, execution={"pack_seconds": 0})
    snakemake = (
        sys.executable,
        "-m",
        "snakemake",
        "-s",
        REPOSITORY / "Snakefile",
        "--cores",
        "all",
    )
    output = other.afp("--configfile", "config.yaml", program=snakemake)
    assert output.count("localrule simulate:") == 4  # one for each loss and n
    assert other.published() == project.published()
    assert "Nothing to do" in other.afp("run")
    assert "Nothing to be done" in project.afp("--configfile", "config.yaml", program=snakemake)


def test_a_copy_is_reused_and_damage_is_mended(finished, tmp_path):
    copy = Project(tmp_path / "laptop").configure({"a": experiment()})
    hidden = shutil.ignore_patterns(".snakemake", ".afp")
    shutil.copytree(finished.results, copy.results, ignore=hidden, copy_function=shutil.copy)
    assert "Nothing to do" in copy.afp("run")

    flipped, cut = sorted(copy.stamps())
    content = bytearray(flipped.read_bytes())
    content[-100] ^= 1
    flipped.write_bytes(content)
    os.truncate(cut, 1000)
    (copy.results / "figures/a.png").unlink()
    with pytest.raises(UserError, match=r"\.nc is damaged"):
        af.load(copy.results, "a")
    output = copy.afp("run")
    assert flipped.name in output and cut.name in output
    assert copy.published() == finished.published()
    xr.testing.assert_identical(af.load(copy.results, "a"), af.load(finished.results, "a"))

    # Silent decay keeps the size and the time. Whoever reads the file notices.
    written = flipped.stat().st_mtime_ns
    flipped.write_bytes(content)
    os.utime(flipped, ns=(written, written))
    copy.configure({"b": experiment()})
    assert f"{flipped.name} is damaged" in copy.afp("run", succeeds=False)
    assert len(copy.simulated_by_run()) == 1


@pytest.mark.parametrize("ahead", [-5, 3600])
def test_newer_trajectories_in_a_copied_folder_rerun_nothing(finished, ahead):
    for path in finished.results.rglob("*.*"):
        os.utime(path, (time.time() + (ahead if path.suffix == ".nc" else -100),) * 2)
    snakemake = (sys.executable, "-m", "snakemake", "-s", REPOSITORY / "Snakefile", "-c1")
    assert "Nothing to be done" in finished.afp(program=snakemake)


def test_a_file_held_open_is_not_harmed(finished):
    path = min(finished.stamps())
    expected = xr.load_dataset(path)
    with xr.open_dataset(path) as held:
        path.with_name(path.name + ".seal").unlink()
        assert len(finished.simulated_by_run()) == 1
        xr.testing.assert_identical(held.load(), expected)
    assert json.loads(expected.attrs["parameters"])["gamma"] == 2
    assert all("long_name" in variable.attrs for variable in expected.variables.values())


def test_clean_removes_only_our_unneeded_files_and_only_when_told(finished):
    stale = next(finished.results.glob("trajectories/*/*/n100/*.nc"))
    backup = shutil.copytree(stale.parent, stale.parent.with_name("backup"))
    notes = stale.with_name("notes.nc")
    notes.write_text("mine")
    finished.configure({"a": experiment(n=50)})
    assert "of the last run stay" in finished.afp("clean", "--delete") and stale.exists()
    finished.afp("run")
    listing = finished.afp("clean")
    assert stale.name in listing and "Experiment a, with other" in listing and stale.exists()
    assert "unknown experiment 'b'" in finished.afp("clean", "b", succeeds=False)
    assert "\n1 files" in finished.afp("clean", "a")
    assert "Deleted 5 files" in finished.afp("clean", "--delete")
    assert not stale.exists() and notes.exists() and (backup / stale.name).exists()
    assert "0 runs to make, 4 cached" in finished.afp("run", "--dry-run")


def test_what_another_command_finishes_while_this_one_plans_is_not_made_again(project):
    project.configure({"a": experiment()})
    driver = Driver(Plan(project.folder / "config.yaml"), project.results, [], Capacity())
    assert driver.work.due
    project.afp("run")
    with driver.take_folder(waits=True):
        assert driver.is_up_to_date()
