"""Whatever a user's code depends on is recomputed when it changes, or refused by name."""

import shutil
import tempfile

import netCDF4
import pandas as pd
import pytest
from project import Project

ASKS_MUCH = """
import importlib, netCDF4, lab
own["rate"] = float(os.environ["RATE"]) + float(os.getenv("_".join(["NOT", "SET"]), 0))
own["tuned"] = sum(float(v) for k, v in os.environ.items() if k.startswith("TUNED_"))
own["cores"] = int(os.environ.get("SLURM_CPUS_PER_TASK", 1))
own["hdf5"] = float(netCDF4.Dataset(os.path.join("raw", "a.nc"))["v"][...])
own["named"] = float(netCDF4.Dataset(self.text)["v"][...])
own["by_variable"] = float(netCDF4.Dataset(os.environ["FILE"])["v"][...])
own["optional"] = (HERE / f"extra{len(x)}").exists()
own["latest"] = float(Path("latest.txt").read_text())
own["version"] = lab.VALUE + importlib.import_module("plug" + "in").VALUE
with netCDF4.Dataset("output.nc", "w"):
    pass
"""


def write_number(file, value):
    with netCDF4.Dataset(file, "w") as dataset:
        dataset.createVariable("v", float)[...] = value


def install(site, name, version):
    for old in site.glob(f"{name}-*"):
        shutil.rmtree(old)
    record = site / f"{name}-{version}.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (record / "RECORD").write_text(f"{name}.py,,\n")
    (site / f"{name}.py").write_text(f"VALUE = {version.partition('+')[0]}\n")


def link(folder, target):
    (folder / "latest.txt").unlink(missing_ok=True)
    (folder / "latest.txt").symlink_to(target)


def test_each_change_of_the_surroundings_recomputes_and_a_move_does_not(project, tmp_path):
    folder, site = project.folder, tmp_path / "site-packages"
    for name in ("raw", "data"):
        (folder / name).mkdir()
    for value in "12":
        (folder / "data" / value).write_text(value)

    def variable(name, usual=None):
        def change(changed):
            project.environment.pop(name, None)
            if changed or usual:
                project.environment[name] = "22" if changed else usual

        return change

    def optional(changed):
        (folder / "extra5").touch() if changed else (folder / "extra5").unlink(missing_ok=True)

    changes = {
        "RATE": variable("RATE", "1"),
        "NOT_SET": variable("NOT_SET"),
        "TUNED_": variable("TUNED_DEPTH"),
        "a.nc": lambda changed: write_number(folder / "raw/a.nc", 1 + changed),
        "b.nc": lambda changed: write_number(folder / "b.nc", 1 + changed),
        "c.nc": lambda changed: write_number(folder / "c.nc", 1 + changed),
        "extra5": optional,
        "latest.txt": lambda changed: link(folder, f"data/{1 + changed}"),
        "plugin": lambda changed: install(site, "plugin", "22" if changed else "1"),
        "": lambda changed: install(site, "lab", "22" if changed else "1+gpu"),  # in the key
    }
    for change in changes.values():
        change(False)
    project.environment |= {"PYTHONPATH": str(site), "FILE": "c.nc"}
    project.write_loop(ASKS_MUCH, sources="data", parameters={"text": "b.nc"}).afp("run")
    for name, change in changes.items():
        change(True)
        said = project.afp("run", "--dry-run")
        assert "1 trajectory files to make" in said and name in said.partition("simulate:")[0]
        change(False)

    moved = Project(tmp_path / "elsewhere/laptop")
    shutil.copytree(folder, moved.folder, symlinks=True, dirs_exist_ok=True)
    install(moved.folder / "site-packages", "lab", "1+cpu")
    install(moved.folder / "site-packages", "plugin", "1")
    moved.environment |= {"PYTHONPATH": "site-packages", "RATE": "1", "SLURM_CPUS_PER_TASK": "8"}
    moved.environment["FILE"] = "c.nc"
    assert "Nothing to do" in moved.afp("run")

    for change in changes.values():
        change(True)
    project.afp("run")
    expected = {"rate": 44, "tuned": 22, "hdf5": 2, "named": 2, "optional": 1, "latest": 2}
    assert {name: project.recorded(name)[0] for name in expected} == expected
    assert project.recorded("version") == [44] and not project.is_due()


def test_a_variable_that_planning_reads_changes_the_plan(project):
    project.write_loop(top="LoopModel.tolerance = float(os.environ['TOLERANCE'])")
    for value in ("1e-3", "1e-4"):
        project.environment["TOLERANCE"] = value
        project.afp("run")
    assert len(project.stamps()) == 2


def test_shared_memory_is_watched_like_any_folder(project):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        said = project.write_loop(top=f"open({file.name!r})").afp("run", succeeds=False)
    assert file.name in said and "`sources`" in said


@pytest.mark.parametrize(
    "reading",
    [
        "try:\n    Path(self.text).read_text()\nexcept BaseException:\n    pass",
        "from multiprocessing import Pool\nPool(1).map(np.loadtxt, [self.text])",
        "os.listdir(Path(self.text).parent)",
        "Path(self.text).touch()\nopen(self.text)",
        "import runpy\nrunpy.run_path(self.text)",
    ],
)
def test_an_unlisted_file_is_refused_before_the_training_that_follows(project, reading):
    (project.folder / "other").mkdir()
    (project.folder / "other/rate").write_text("1")
    project.write_loop(f"{reading}\nos.mkdir('trained')", parameters={"text": "other/rate"})
    said = project.afp("run", succeeds=False)
    assert "/other" in said and "`sources`" in said and not (project.folder / "trained").exists()


@pytest.mark.parametrize(
    ("reading", "block"),
    [("np.loadtxt('last.txt')", 2), *(("float(os.popen('cat last.*').read())", k) for k in (1, 2))],
)
def test_one_run_may_not_resume_from_the_checkpoint_of_another(project, reading, block):
    body = f"""
    if not os.path.exists("last.txt"):
        os.system(f"echo {{rng.random()}} >last.txt")
    own["weight"] = {reading}
    """
    said = project.write_loop(body, runs=2, block=block).afp("run", "--cores", "1", succeeds=False)
    assert "the work of another run" in said


def test_what_a_run_writes_hides_no_input(project):
    body = """
    import netCDF4, tempfile
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "same_name.nc").touch()
    (HERE / "made").mkdir(exist_ok=True)
    own["pretrained"] = (HERE / "made" / "weights").exists()
    if not os.path.exists("defaults.json"):
        Path("defaults.json").write_text("1")
    own["default"] = float(Path("defaults.json").read_text())
    own["read"] = sum(float(netCDF4.Dataset(n)["v"][...]) for n in ("same_name.nc", "replaced.nc"))
    os.system("mv newer replaced.*")  # as a user might, while the job runs
    """
    for name, value in (("same_name.nc", 1), ("replaced.nc", 1), ("newer", 2)):
        write_number(project.folder / name, value)
    project.write_loop(body).afp("run")
    assert "replaced.nc has changed" in project.afp("run", "--dry-run")
    (project.folder / "defaults.json").unlink()
    (project.folder / "made").rmdir()
    project.afp("run")
    assert project.recorded("read") == [3] and not project.is_due()
    for name in ("defaults.json", "same_name.nc", "made/weights"):
        file = project.folder / name
        before = file.read_bytes() if file.exists() else None
        file.write_text("2")
        assert f"{name} has changed" in project.afp("run", "--dry-run")
        file.write_bytes(before) if before else file.unlink()


def test_the_whole_project_may_be_a_source(project):
    project.write_loop("own['tables'] = len(list(HERE.glob('*.csv')))", sources=".").afp("run")
    assert not project.is_due()


def test_a_file_that_joins_a_source_folder_mixes_no_data_sets(project):
    (project.folder / "data").mkdir()
    project.write_loop("os.system('touch data/b.csv')", sources="data")
    assert "b.csv" in project.afp("run", succeeds=False) and not project.stamps()


def test_an_outdated_result_is_withdrawn_if_its_successor_fails(project):
    project.write_loop("own['extra'] = os.path.exists('extra') and float(open('extra').read())")
    project.afp("run")
    (project.folder / "extra").write_text("2")
    assert "`sources`" in project.afp("run", succeeds=False)
    assert "a.csv" not in project.published()
    with pytest.raises(ValueError, match="no experiment 'a'"):
        project.recorded("extra")


def test_forcing_one_figure_leaves_no_other_with_the_old_numbers(project):
    figure = {"kind": "curves", "experiments": "a", "y": "process"}
    figures = {"one": figure, "two": figure | {"x": "n"}}
    project.write_loop("own['process'] = os.getpid()", figures=figures).afp("run")
    project.afp("run", "--force", "one")
    assert "two.csv" not in project.published()
    assert project.simulated_by_run() == []
    table = pd.read_csv(project.results / "tables/two.csv")
    assert table["y"].dropna().tolist() == project.recorded("process")
