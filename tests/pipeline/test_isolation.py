"""Each run of a loop is a process of its own, and what runs share is paid for once."""

import importlib.util
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from project import REPOSITORY

import adaptive_features as af

needs_torch = pytest.mark.skipif(
    not (importlib.util.find_spec("torch") or os.environ.get("CI")), reason="needs `make pytorch`"
)


def test_each_run_starts_from_the_files_as_written_and_in_a_clean_folder(project):
    top = """
    import logging, multiprocessing, tempfile
    multiprocessing.set_start_method("spawn")
    logging.basicConfig(filename="train.log", level="INFO", format="%(message)s")
    PRETRAINED = np.zeros(1)
    """
    body = """
    PRETRAINED[0] += 1
    own["weight"], own["process"] = PRETRAINED[0], os.getpid()
    own["found"] = os.path.exists("best.npy") + os.path.exists(tempfile.gettempdir() + "/left")
    own["found"] += "LEFT" in os.environ
    open(tempfile.gettempdir() + "/left", "w").close()
    os.environ["LEFT"] = "1"
    np.save(HERE / "best.npy", rng.random())
    own["draw"] = np.load("best.npy")
    logging.info(len(x))
    """
    project.write_loop(body, top, n=[5, 6], runs=2).afp("run")
    assert project.recorded("weight") == [1] * 4 and project.recorded("found") == [0] * 4
    assert len(set(project.recorded("process"))) == 4
    runs = af.load(project.results, "a")
    folders = list(map(Path, runs.files.values.ravel()))
    assert [np.load(each / "best.npy") for each in folders] == project.recorded("draw")
    assert [(each / "train.log").read_text() for each in folders] == ["5\n", "5\n", "6\n", "6\n"]
    assert {file.name for file in folders[0].iterdir()} == {"best.npy", "train.log"}

    assert "started anew are in" in project.afp("run", "--force")
    assert len(list(project.results.glob("set-aside/files/*/best.npy"))) == 4


def edit(project, old, new):
    source = project.folder / "loop.py"
    source.write_text(source.read_text().replace(old, new))


def test_a_sweep_loads_its_data_once_and_leaves_no_files(project):
    project.write_loop(runs=2, parameters={"text": ["a", "b", "c"], "N": [8, 9]})
    edit(project, "x = np.lin", "note('loaded', self.N); x = np.lin")
    project.afp("run")
    assert [each[0] for each in project.notes("loaded")] == ["8", "9"] * 2  # planning, and the jobs
    assert not (project.results / "files").exists()


@pytest.mark.parametrize(
    ("filling", "reading"),
    [
        ("WORDS.setdefault('a', 7)", "WORDS['a']"),
        ("MEAN[:] = 7", "MEAN[0]"),
        ("Settings.size = 7", "Settings.size"),
    ],
)
def test_what_dataset_does_to_a_global_reaches_the_runs(project, filling, reading):
    top = "WORDS, MEAN = {}, np.zeros(1)\nclass Settings: size = 0"
    project.write_loop(f"own['v'] = {reading}", top, runs=2)
    edit(project, "x = np.lin", f"{filling}; x = np.lin")
    assert "`dataset` changes loop." in project.afp("run") and project.recorded("v") == [7, 7]


def test_no_patch_plot_or_setting_reaches_another_run_or_our_measuring(project):
    top = """
    import warnings
    import matplotlib.pyplot as plt
    plain = np.linalg.solve
    np.linalg.solve = lambda a, b: plain(a + 1, b)
    """
    body = """
    plt.plot([1, 2])
    own["lines"], own["solved"] = len(plt.gca().lines), np.linalg.solve(np.eye(1), [1.0])
    warnings.warn("the step is too large")
    reference = 1e-200 * reference  # whose square underflows
    np.seterr(all="raise")
    warnings.simplefilter("error")
    """
    said = project.write_loop(body, top, runs=3, block=3).afp("run")
    assert project.recorded("lines") == [1] * 3 and project.recorded("solved") == [0.5] * 3
    assert said.count("the step is too large") == 1 and "failed" not in said


def test_compiled_functions_have_each_runs_own_constants_and_are_compiled_once(project):
    top = """
    os.environ["JAX_ENABLE_X64"] = "1"
    import jax, numba
    os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"  # too late, as in a script
    SETTINGS, RATE = {"rate": 0, "activation": jax.nn.relu}, 0
    step = jax.jit(lambda weight: SETTINGS["activation"](weight) + SETTINGS["rate"])
    shifted = jax.jit(lambda x: x + np.random.random())

    @numba.njit(cache=True)
    def inner():
        return RATE

    @numba.njit(cache=True)
    def rate():
        return inner()
    """
    body = """
    SETTINGS["rate"] = globals()["RATE"] = len(x)
    own = dict(stepped=step(0.0), size=step(0.0).itemsize, draw=shifted(0.0), rate=rate())
    own["compiled"] = len(rate.stats.cache_misses)
    own["is_late"] = jax.config.jax_default_matmul_precision is None
    """
    assert "warning" not in project.write_loop(body, top, n=[5, 6], runs=2).afp("run")
    assert project.recorded("stepped") == project.recorded("rate") == [5, 5, 6, 6]
    assert project.recorded("size") == [8] * 4 and project.recorded("is_late") == [1] * 4
    assert len(set(project.recorded("draw"))) == 4 and project.recorded("compiled") == [1, 0, 1, 0]


def test_a_run_that_mostly_compiles_says_how_to_share_that(project):
    top = "import numba\ntotal = numba.njit(lambda x: np.sort(x[:, 0]).sum())"
    assert "njit(cache=True)" in project.write_loop("total(x)", top).afp("run")


@needs_torch
def test_pytorchs_settings_end_with_their_run(project):
    body = """
    own["is_exact"] = torch.get_float32_matmul_precision() == "highest"
    torch.set_float32_matmul_precision("medium")
    """
    top = "import torch\ntorch.set_num_interop_threads(1)"
    assert "warning" not in project.write_loop(body, top, runs=3, block=3).afp("run")
    assert project.recorded("is_exact") == [1] * 3


def test_a_library_that_starts_a_thread_gets_a_new_interpreter_for_each_run(project, tmp_path):
    (site := tmp_path / "site-packages").mkdir()
    (site / "busy.py").write_text(
        "import threading, time\n"
        "THREAD = threading.Thread(target=time.sleep, args=[99], daemon=True)\nTHREAD.start()"
    )
    project.environment["PYTHONPATH"] = str(site)
    project.write_loop("own['v'] = busy.THREAD.is_alive()", "import busy", runs=2, block=2)
    assert "import its libraries anew" in project.afp("run") and project.recorded("v") == [1, 1]


def test_a_crash_fails_one_run_and_keeps_what_it_had_measured(project):
    project.write_loop(top="import ctypes", n=[5, 6], runs=2, time=[1, 2], block=2)
    crash = """len(x) + t == 8 and not os.system('rm "$AFP_TEST/broken"') and ctypes.string_at(0)"""
    edit(project, "for t in times:", f"for t in times:\n            {crash}")
    (project.folder / "broken").touch()
    said = project.afp("run")
    assert "1 the run crashed: Segmentation fault (at loss=empirical, n=6, seed 0)" in said
    risks = af.load(project.results, "a").risk.values.reshape(4, 3)
    assert np.isinf(risks).sum() == 1 and np.isinf(risks[2, 2]) and np.isfinite(risks[2, :2]).all()
    assert "1 runs to make" in project.afp("run") and np.isfinite(project.recorded("risk")).all()


def test_a_teacher_that_differs_between_processes_is_refused(project):
    project.write_loop(top="TEACHER = np.random.default_rng(os.getpid()).random()")
    source = project.folder / "loop.py"
    source.write_text(source.read_text().replace("x, x[:, 0]", "x, TEACHER * x[:, 0]"))
    assert "another teacher or data set" in project.afp("run", succeeds=False)


def test_code_that_is_edited_during_a_run_disturbs_no_job_and_is_stored(project):
    (project.folder / "models").mkdir()
    (project.folder / "lib").mkdir()
    (project.folder / "lib/helper.py").write_text("def number(n):\n    return 1 / (n - 6)\n")
    top = "import sys; sys.path.insert(0, str(HERE.parent / 'lib')); import helper"
    body = """
    os.system('echo broken >"$AFP_TEST/lib/helper.py"')
    own["number"] = helper.number(len(x))
    """
    project.write_loop(body, top, n=[5, 6], file="models/loop.py")
    said = project.afp("run", succeeds=False)
    assert project.recorded("number")[0] == -1
    assert " models/loop.py, line" in said and "ZeroDivision" in said
    log = Path(said.rpartition("log: ")[2].splitlines()[0]).read_text()
    assert f'{project.folder}/lib/helper.py", line 2' in log and "return 1 / (n - 6)" in log
    (copy,) = project.results.glob("code/*")
    stored = {str(file.relative_to(copy)) for file in copy.rglob("*.*")}
    assert stored == {"config.yaml", "libraries.txt", "lib/helper.py", "models/loop.py"}
    assert f"numpy {np.__version__}" in (copy / "libraries.txt").read_text()


@pytest.mark.slow
@needs_torch
def test_a_real_pytorch_loop_resumes_to_the_numbers_of_an_unbroken_run(project):
    """With torch.compile, a DataLoader with a worker, and the best weights in a file."""
    shutil.copy(REPOSITORY / "tests/pipeline/real_loop.py", project.folder)
    project.configure({"a": {"model": "real_loop.py", "n": 100, "runs": 2, "time": [1, 2, 3]}})
    (project.folder / "die").touch()
    assert "1 the run was killed" in project.afp("run")
    project.afp("run")
    assert any("goes on after 2" in f.read_text() for f in project.results.glob("logs/simulate/*"))
    resumed = af.load(project.results, "a")
    assert (resumed.accuracy[..., -1] > 0.85).all() and resumed.sizes["layer"] == 2
    assert all(Path(folder, "best.pt").exists() for folder in resumed.files.values.ravel())
    project.afp("run", "--force")
    xr.testing.assert_identical(resumed, af.load(project.results, "a"))
