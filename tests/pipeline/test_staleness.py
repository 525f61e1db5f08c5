"""Whatever a user's code depends on is recomputed when it changes, or refused by name."""

import shutil
import tempfile

import netCDF4
import pandas as pd
import pytest
from project import Project

ASKS_MUCH = """
import importlib, netCDF4, lab
own["rate"] = float(os.environ["RATE"]) + float(os.getenv("-".join(["NOT", "SET"]), 0))
own["tuned"] = sum(float(v) for k, v in os.environ.items() if k.startswith("TUNED_"))
own["cores"] = int(os.environ.get("SLURM_CPUS_PER_TASK", 1))
own["hdf5"] = float(netCDF4.Dataset(os.path.join("raw", "a.nc"))["v"][...])
own["named"] = float(netCDF4.Dataset(self.text)["v"][...])
own["by_variable"] = float(netCDF4.Dataset(os.environ["FILE"])["v"][...])
own["optional"] = (HERE / f"extra{len(x)}").exists() + os.path.exists("optional.txt")
own["latest"] = float(Path("latest.txt").read_text())
own["located"] = float(Path(os.environ["DATA"], "1").read_text())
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


def test_each_change_of_an_input_recomputes_and_a_move_does_not(project, tmp_path):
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

    def optional(name):
        file = folder / name
        return lambda changed: file.touch() if changed else file.unlink(missing_ok=True)

    in_the_key = {
        "the variable RATE changed": variable("RATE", "1"),
        "the variable TUNED_DEPTH is new": variable("TUNED_DEPTH"),
        "raw/a.nc changed": lambda changed: write_number(folder / "raw/a.nc", 1 + changed),
        "b.nc changed": lambda changed: write_number(folder / "b.nc", 1 + changed),
        "c.nc changed": lambda changed: write_number(folder / "c.nc", 1 + changed),
        "optional.txt is new": optional("optional.txt"),
        "latest.txt changed": lambda changed: link(folder, f"data/{1 + changed}"),
        "lab 1 → 22": lambda changed: install(site, "lab", "22" if changed else "1+gpu"),
    }
    by_a_computed_name = {
        "NOT-SET": variable("NOT-SET"),
        "extra5": optional("extra5"),
        "plugin": lambda changed: install(site, "plugin", "22" if changed else "1"),
    }
    for change in [*in_the_key.values(), *by_a_computed_name.values()]:
        change(False)
    project.environment |= {"PYTHONPATH": str(site), "FILE": "c.nc", "DATA": "data"}
    project.write_loop(ASKS_MUCH, sources="${DATA}", parameters={"text": "b.nc"}).afp("run")
    (first,) = project.stamps()
    for name, change in (in_the_key | by_a_computed_name).items():
        change(True)
        causes, _, counts = project.afp("run", "--dry-run").partition("simulate:")
        assert "1 runs to make" in counts and name in causes
        change(False)

    moved = Project(tmp_path / "elsewhere/laptop")
    shutil.copytree(folder, moved.folder, symlinks=True, dirs_exist_ok=True)
    install(moved.folder / "site-packages", "lab", "1+cpu")
    install(moved.folder / "site-packages", "plugin", "1")
    moved.environment |= {"PYTHONPATH": "site-packages", "RATE": "1", "SLURM_CPUS_PER_TASK": "8"}
    moved.environment |= {"FILE": "c.nc", "DATA": str(shutil.copytree(folder / "data", site / "d"))}
    assert "Nothing to do" in moved.afp("run")

    for change in [*in_the_key.values(), by_a_computed_name["plugin"]]:
        change(True)
    project.afp("run")
    expected = {"rate": 22, "tuned": 22, "hdf5": 2, "named": 2, "optional": 1, "latest": 2}
    assert {name: project.recorded(name)[0] for name in expected} == expected
    assert project.recorded("version") == [44] and not project.is_due() and first.exists()
    project.environment["NOT-SET"] = "1"
    assert "the variable NOT-SET by a computed name" in project.afp("run", succeeds=False)


def test_a_variable_that_planning_reads_changes_the_plan(project):
    project.write_loop(top="LoopModel.tolerance = float(os.environ['TOLERANCE'])")
    for value in ("1e-3", "1e-4"):
        project.environment["TOLERANCE"] = value
        project.afp("run")
    assert len(project.stamps()) == 2


def test_a_file_that_a_parameter_names_is_in_the_key_of_its_cells_alone(project):
    for name in "ab":
        (project.folder / name).write_text("1")
    body = "own['read'] = float(Path(self.text).read_text())"
    project.write_loop(body, parameters={"text": ["a", "b"]}).afp("run")
    (project.folder / "b").write_text("2")
    assert len(project.simulated_by_run()) == 1 and project.recorded("read") == [1, 2]
    with (project.folder / "b").open("ab") as file:
        file.truncate(10**8)
    assert "/b, which is too large" in project.afp("run", succeeds=False)


def test_shared_memory_is_guarded_like_any_folder(project):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        top = f"open({file.name[:-1]!r} + {file.name[-1]!r})"
        said = project.write_loop(top=top).afp("run", succeeds=False)
    assert file.name in said and "`sources`" in said


@pytest.mark.parametrize(
    "reading",
    [
        "try:\n    Path(NAME).read_text()\nexcept BaseException:\n    pass",
        "from multiprocessing import Pool\nPool(1).map(open, [NAME])",
        "try:\n    np.loadtxt(NAME)\nexcept OSError:\n    pass",
        "os.listdir(Path(NAME).parent)",
        "os.makedirs('other')\nlist(Path('other').glob('*'))",
        "os.path.exists(OUTSIDE / NAME)",
        "import runpy\nrunpy.run_path(NAME)",
        "import importlib\nimportlib.import_module('other.' + 'rate5'[:4] + '_five')",
    ],
)
def test_an_unlisted_file_is_refused_before_the_training_that_follows(project, reading):
    (project.folder / "other").mkdir()
    for name in ("rate5", "rate_five.py"):
        (project.folder / "other" / name).write_text("1")
    project.write_loop(f"NAME = f'other/rate{{len(x)}}'\n{reading}\nyield\nnote('trained')")
    said = project.afp("run", succeeds=False)
    assert "/other" in said and "`sources`" in said and not project.notes("trained")
    assert not list(project.results.glob("files/*"))


@pytest.mark.parametrize(
    ("writing", "words"),
    [
        ("open('data/a', 'w')", "data/a, which is an input"),
        ("os.system('echo 2 >data/a')", "data/a changed after"),
        ("os.system('touch \"$AFP_TEST/data/b.csv\"')", "now has b.csv"),
        ("open('../best.npy', 'w')", "so would every other run"),
    ],
)
def test_a_change_to_an_input_or_to_a_shared_file_is_refused(project, writing, words):
    (project.folder / "data").mkdir()
    (project.folder / "data/a").write_text("1")
    assert words in project.write_loop(writing, sources="data").afp("run", succeeds=False)
    assert not project.stamps()


def test_a_run_changes_only_its_copy_of_a_named_file(project):
    (project.folder / "count.txt").write_text("1")
    body = """
    own["count"] = int(Path("count.txt").read_text())
    Path("count.txt").write_text(str(own["count"] + 1))
    if not os.path.exists("plots"):
        os.makedirs("plots")
    """
    (project.folder / "plots").mkdir()
    project.write_loop(body, runs=2).afp("run")
    assert project.recorded("count") == [1, 1] and not project.is_due()
    assert [file.read_text() for file in project.results.glob("files/*/*")] == ["2", "2"]
    assert (project.folder / "count.txt").read_text() == "1"


def test_the_whole_project_may_be_a_source(project):
    (project.folder / "a.csv").touch()
    project.write_loop("own['tables'] = len(list(HERE.glob('*.csv')))", sources=".").afp("run")
    assert project.recorded("tables") == [1] and not project.is_due()


def test_an_outdated_result_is_withdrawn_if_its_successor_fails(project):
    project.write_loop("own['extra'] = os.path.exists(f'extra{len(x)}')").afp("run")
    (project.folder / "extra5").touch()
    assert "`sources`" in project.afp("run", succeeds=False)
    assert "a.csv" not in project.published()
    with pytest.raises(ValueError, match="no run of 'a' has finished"):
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
