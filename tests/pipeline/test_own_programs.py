"""A user's file runs as an ordinary program does, and an error in it is not a result."""

import os
import signal
import sys
from pathlib import Path

import pytest
from project import AFP, is_running, wait_for

import adaptive_features as af

HABITS = """
import atexit, pickle, subprocess, sys, tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

LOG = open(HERE / "my.log", "a")
atexit.register(print, "at exit", file=LOG)
note("imported", repr(os.environ["CUDA_VISIBLE_DEVICES"]))

def square(value):
    return value * value
"""


def test_pools_pickles_logs_and_checkpoints_work_and_no_process_stays(project):
    body = """
    with get_context("spawn").Pool(1) as pool, ProcessPoolExecutor(1) as forked:
        own["sum"] = pool.map(square, [3])[0] + forked.submit(square, 4).result()
    print(__name__, sys.argv == [__file__], file=LOG)
    with open("model.tmp", "wb") as file:
        pickle.dump(self, file)
    os.replace("model.tmp", "model.pkl")
    assert pickle.loads(Path("model.pkl").read_bytes()) == self
    subprocess.run("echo 7 >unseen.tmp", shell=True, env={**os.environ})
    os.replace("unseen.tmp", "by_another.txt")
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/a.npy", np.loadtxt("by_another.txt"))
        own["seven"] = np.load(Path(folder, os.listdir(folder)[0]))
    own["left"] = subprocess.Popen(["sleep", "3600"], start_new_session=rng.random() < 0.5).pid
    """
    project.environment["CUDA_VISIBLE_DEVICES"] = "3"
    project.write_loop(body, HABITS, runs=2).afp("run")
    assert project.recorded("sum") == [25] * 2 and project.recorded("seven") == [7] * 2
    for folder in af.load(project.results, "a").files.values.ravel():
        assert "loop True" in (log := Path(folder, "my.log").read_text()) and log.endswith("exit\n")
    assert not any(is_running(int(pid)) for pid in project.recorded("left"))
    imports = project.notes("imported")
    assert {device for (device,) in imports} == {"''"}  # it has asked for no GPU

    project.environment |= {"CUDA_VISIBLE_DEVICES": "1", "TERMINAL_SESSION": "another"}
    assert "Nothing to do" in project.afp("run")
    assert project.notes("imported") == imports


@pytest.mark.parametrize(
    ("top", "words"),
    [
        ("input('Log in? ')", r"loop.py, line 9: EOFError"),
        ("raise SystemExit", r"loop.py, line 9: the code called sys.exit"),
        (
            "import argparse; p = argparse.ArgumentParser(); p.add_argument('rate'); "
            "p.parse_args()",
            "loop.py: error: the following arguments are required: rate",
        ),
        ("os.abort()", "loop.py ended its interpreter"),
    ],
)
def test_a_file_that_cannot_be_imported_is_named_before_any_work(project, top, words):
    assert words in project.write_loop(top=top).afp("run", succeeds=False)
    assert not project.results.exists()


@pytest.mark.parametrize("name", ["copy.py", "my model.v2.py"])
def test_a_file_may_have_any_name(project, name):
    (project.folder / "models").mkdir()
    assert project.write_loop(file=f"models/{name}").is_due()


def test_blocks_and_workers_share_the_teacher_and_no_other_draw(project):
    (project.folder / "late.py").write_text(
        "import numpy as np\nnp.random.seed(42)\nOWN = np.random.default_rng(0)"
    )
    top = """
    import joblib
    TEACHER = np.random.rand() + np.random.default_rng().random()
    randn = np.random.RandomState(0).randn
    np.random.seed(0)
    class Settings:
        def __init__(self):
            self.generators = {"noise": np.random.default_rng(0)}
    SETTINGS = Settings()
    def noise(own=np.random.default_rng(1)):
        return own.random()
    def teacher():
        return TEACHER
    """
    body = """
    import late
    own = dict(draw=np.random.rand(), late=late.OWN.random(), default=noise(), bound=randn())
    own["nested"], own["teacher"] = SETTINGS.generators["noise"].random(), TEACHER
    assert joblib.Parallel(2)([joblib.delayed(teacher)()]) == [TEACHER]
    """
    found, names = [], ("teacher", "draw", "late", "default", "nested", "bound")
    for block in (1, 2):
        project.write_loop(body, top, runs=2, block=block).afp("run", "--force")
        found.append([project.recorded(name) for name in names])
    assert found[0] == found[1] and [len(set(each)) for each in found[0]] == [1, 2, 2, 2, 2, 2]


def test_only_the_runs_that_raised_are_tried_again(project):
    body = """
    own["draw"], own["process"] = rng.random(), os.getpid()
    if own["draw"] < 0.5 and is_there("gpu" + "_is_full"):
        raise RuntimeError("CUDA out of memory")
    if own["draw"] > 0.8:
        reference = np.nan * reference
    """
    (project.folder / "gpu_is_full").touch()
    assert "CUDA out of memory" in project.write_loop(body, runs=12).afp("run")
    before = af.load(project.results, "a").squeeze(["loss", "n"])
    raised, diverged = before.stop_reason.str.contains("CUDA"), before.stop_reason == "diverged"
    assert raised.any() and diverged.any() and (before.status[raised] == "failed").all()

    (project.folder / "gpu_is_full").unlink()
    assert f"will be tried again: {raised.sum().item()}" in project.afp("run")
    after = af.load(project.results, "a").squeeze(["loss", "n"])
    assert (
        after.sel(seed=~raised)
        .drop_vars("stop_reason")
        .identical(before.sel(seed=~raised).drop_vars("stop_reason"))
    )
    assert (after.draw[raised] < 0.5).all() and (after.stop_reason[diverged] == "diverged").all()
    assert f",12,,{diverged.sum().item()}" in (project.results / "tables/a.csv").read_text()
    assert "Nothing to do" in project.afp("run")


def test_a_loop_that_raises_before_its_first_yield_is_named_and_drawn(project):
    output = project.write_loop("input()").afp("run", succeeds=False)
    assert "every run of 'a'" in output and "EOFError" in output
    assert (project.results / "figures/a.png").exists()


def test_a_loop_that_raises_is_named_before_the_figure_that_lacks_its_numbers(project):
    figures = {"f": {"kind": "curves", "experiments": ["a"], "x": "time", "y": "fem"}}
    output = project.write_loop("1 / 0", figures=figures).afp("run", succeeds=False)
    assert output.index("ZeroDivisionError") < output.index("unknown name 'fem'")


def test_plain_snakemake_names_failed_runs_and_fails_when_every_run_raised(project):
    snakemake = (sys.executable, "-m", "snakemake", "-c1", "-s", af.SNAKEFILE)
    body = "reference = reference * np.nan if len(x) == 6 else input()"
    output = project.write_loop(body, n=[5, 6]).afp(program=snakemake, succeeds=False)
    assert "a: new" in output and "1 diverged" in output
    assert "every run of 'a'" in output and "EOFError" in output


def test_a_killed_job_ends_the_run_and_its_workers(project):
    body = """
    pool = ProcessPoolExecutor(1)
    note("worker", pool.submit(os.getpid).result())
    os.kill(os.getpid(), 9)
    """
    assert "killed" in project.write_loop(body, HABITS).afp("run", succeeds=False)
    assert not is_running(project.notes("worker")[0][0])


def test_the_workers_end_with_a_killed_run(project):
    body = """
    worker = subprocess.Popen(["sleep", "3600"], start_new_session=True)
    note("worker", worker.pid)
    worker.wait()
    """
    run = project.write_loop(body, HABITS).start("run", program=AFP)
    wait_for(lambda: project.notes("worker"))
    os.kill(run.pid, signal.SIGKILL)
    wait_for(lambda: not is_running(project.notes("worker")[0][0]))


@pytest.mark.slow
def test_a_killed_run_fails_its_job_until_the_last_retry(project):
    body = """
    note("begun")
    if os.system('rm "$AFP_TEST/die"') == 0 or is_there("always"):
        os.kill(os.getpid(), 9)
    """
    (project.folder / "die").touch()
    project.write_loop(body).afp("run", "--", "--retries", "1", traces=True)
    assert af.load(project.results, "a").status == "ok" and len(project.notes("begun")) == 2
    (project.folder / "always").touch()
    said = project.afp("run", "--force", "--", "--retries", "2", succeeds=False, traces=True)
    assert "lack of memory" in said and len(project.notes("begun")) == 5


@pytest.mark.slow
def test_a_forced_job_that_dies_never_passes_for_done(project):
    body = """
    own["process"] = os.getpid()
    if os.system('rm "$AFP_TEST/die"') == 0:
        os.kill(os.getppid(), 9)
        time.sleep(60)
    """
    project.write_loop(body).afp("run")
    first, (file,) = project.recorded("process"), project.stamps()
    (project.folder / "die").touch()
    changed = file.stat().st_ctime_ns
    project.afp("run", "--force", "--", "--quiet", succeeds=False)
    assert file.stat().st_ctime_ns == changed  # no backup was copied over it
    (project.folder / "die").touch()
    project.afp("run", "--force", "--", "--retries", "1")
    assert project.recorded("process") != first
