"""Killed runs, failing jobs, full disks and two runs at once."""

import os
import shutil
import signal
import subprocess

import pytest
from project import PATIENCE, Project, experiment, is_running, wait_for

from adaptive_features.pipeline.plan.plan import Plan

EXPERIMENTS = {"a": experiment(model="probe.py")}
UNPACKED = {"execution": {"pack_seconds": 0}}


def has_no_partial_file(project):
    return not list(project.results.rglob("*.afp-partial"))


@pytest.mark.slow
def test_a_run_killed_at_every_stage_still_ends_with_the_same_results(project, tmp_path):
    project.configure(EXPERIMENTS, **UNPACKED)
    hold = project.folder / "hold-100"
    hold.touch()
    for ending in (signal.SIGKILL, signal.SIGINT):
        run = project.start("run", "--cores", "2")
        job, _, _ = project.probe(100)
        wait_for(project.stamps)
        if ending == signal.SIGKILL:
            assert "another run is using" in project.afp("run", succeeds=False)
        run.send_signal(ending)
        assert "Traceback" not in run.communicate(timeout=PATIENCE)[0]
        assert run.returncode != 0
        wait_for(lambda job=job: not is_running(job))
        (project.folder / "started-100.notes").unlink()
    finished = project.stamps()
    hold.unlink()

    for stage in ("analyse", "draw"):
        run = project.start("run")
        wait_for(lambda stage=stage: list(project.results.glob(f"logs/{stage}/*")))
        run.kill()
        run.communicate()
    (next(iter(finished)).parent / ".left-behind.afp-partial").touch()
    assert project.simulated_by_run() == []
    assert finished.items() <= project.stamps().items()
    assert has_no_partial_file(project)

    undisturbed = Project(tmp_path / "undisturbed").configure(EXPERIMENTS)
    undisturbed.afp("run")
    assert project.published() == undisturbed.published()


def test_a_failing_job_stops_nothing_else(project):
    project.environment |= {"OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
    project.configure(EXPERIMENTS | {"independent": experiment()})
    (project.folder / "fail-50").touch()
    message = project.afp("run", succeeds=False).partition("error: ")[2]
    assert (
        "experiment 'a'" in message
        and "probe.py, line" in message
        and "broken on purpose" in message
    )
    assert len(message.splitlines()) <= 4
    log = message.partition("log: ")[2].splitlines()[0]
    assert "Traceback" in (project.folder / log).read_text()
    assert len(project.stamps()) == 3 and has_no_partial_file(project)
    assert "independent.pdf" in project.published() and "a.pdf" not in project.published()
    assert project.probe(100)[2] == "1"  # the threads that it was given

    rows = [line.split() for line in project.afp("status").splitlines()]
    assert rows[1] == ["a", "4", "4", "0", "0"] and rows[2] == ["independent", "8", "0", "0", "0"]
    assert "purpose" in rows[-1]
    (project.folder / "fail-50").unlink()
    assert len(project.simulated_by_run()) == 1


def test_a_result_of_our_own_code_is_not_stored_if_that_changed_meanwhile(project, monkeypatch):
    project.configure({"a": experiment(n=50)})
    code = Plan(project.folder / "config.yaml").experiments["a"].code
    code.require_unchanged()
    file, planned = next(iter(code.files.items()))
    monkeypatch.setitem(code.files, file, planned._replace(content="other", state=[0, 0, 0]))
    with pytest.raises(ValueError, match="changed after this job was planned"):
        code.require_unchanged()


def test_a_full_disk_leaves_no_partial_file(project):
    private_mounts = ["unshare", "--mount", "--map-root-user"]
    if not shutil.which("unshare") or subprocess.run([*private_mounts, "true"]).returncode:
        if os.environ.get("CI"):
            pytest.fail("CI must be able to mount a small file system")
        pytest.skip("needs a mount namespace for a small file system")
    large = experiment(n=50, runs=50, save=["coefficients"], time={"points": 40})
    project.configure({"large": large, "small": experiment(n=100)})
    project.results.mkdir()
    script = 'mount -t tmpfs -o size=2m none results && "$@"; end=$?; cp -r results seen; exit $end'
    project.prefix = [*private_mounts, "sh", "-c", script, "sh"]
    message = project.afp("run", succeeds=False).partition("error: ")[2]
    assert "log: " in message and "disk" in message and len(message.splitlines()) <= 5
    project.results = project.folder / "seen"
    assert [path.parent.name for path in project.stamps()] == ["n100"]
    assert has_no_partial_file(project)
