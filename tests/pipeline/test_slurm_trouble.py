"""Outages, limits, dead nodes and lost logins, on a real SLURM."""

import re
import subprocess
from pathlib import Path

import pytest
import xarray as xr
from project import EAGER, PATIENCE, RESUMABLE, experiment, wait_for
from slurm_cluster import kill_tree

import adaptive_features as af

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("slurm trouble")]
WALK = {"model": "walk.py", "n": 5, "runs": 1, "time": [1, 2, 3]}
SAVES_ON_SIGTERM = """
import signal, sys

def save(*_):
    time.sleep(4)
    note("saved", "whole")
    sys.exit(0)

signal.signal(signal.SIGTERM, save)
"""


def held(project, partition="three", n=50):
    """Jobs that run until the file `hold-N` is deleted."""
    execution = {"slurm_partition": partition, "pack_seconds": 0}
    project.configure({"a": experiment(model="probe.py", n=n)}, execution=execution)
    for each in [n] if isinstance(n, int) else n:
        (project.folder / f"hold-{each}").touch()


def finishes(run):
    output, _ = run.communicate(timeout=PATIENCE)
    assert run.returncode == 0, output
    return output


def says(run, words):
    return any(words in line for line in run.stdout)


def test_a_run_outlasts_an_outage_and_says_that_it_waits(slurm, project):
    """One failed attempt at the states is all that the plugin gets here, so it needs no minutes."""
    held(project)
    run = project.start("run", "--slurm", "--", *EAGER, "--slurm-status-attempts=1", "--retries=0")
    project.probe(50)
    slurm.controller.terminate()
    try:
        assert says(run, "waiting for SLURM to answer")
        assert "SLURM does not answer" in project.afp("status")
        (project.folder / "hold-50").unlink()
    finally:
        slurm.start_controller()
    finishes(run)
    assert len(project.notes("started-50")) == 4  # once for each run


def test_a_job_that_can_never_start_ends_the_run_with_the_reason_and_the_key(slurm, project):
    too_long = experiment(n=50, resources={"minutes": 500, "partition": "three"})
    output = project.configure({"a": too_long}).afp("run", "--slurm", succeeds=False)
    assert "PartitionTimeLimit" in output and "`resources.minutes`" in output
    assert "killed" not in output and not slurm.jobs()


def test_a_retry_asks_for_no_more_than_the_partition_allows(slurm, project):
    held(project, "short")
    run = project.start("run", "--slurm", "--", *EAGER)
    first = project.probe(50)[1]
    slurm.ask("scancel", first)
    wait_for(lambda: project.probe(50)[1] != first)
    asked = slurm.jobs("%l,%m", "all")
    assert asked[first].startswith("6:00,") and asked[project.probe(50)[1]].startswith("7:00,")
    (project.folder / "hold-50").unlink()
    finishes(run)


def test_after_a_lost_login_the_same_command_runs_no_job_twice_and_leaves_none(slurm, project):
    sizes = [30, 40, 50, 60]
    held(project, n=sizes)
    killed = project.start("run", "--slurm")
    assert says(killed, "3 running, 1 queued (Resources)")
    killed.kill()
    submitted = set(slurm.jobs())
    assert "SLURM jobs: 3 running, 1 queued (Resources)" in project.afp("status")

    run = project.start("run", "--slurm")
    assert says(run, "earlier command's jobs: 3 running, 1 queued")
    for n in sizes:
        (project.folder / f"hold-{n}").unlink()
    assert "simulate: 0 runs to make" in finishes(run)
    assert {job for n in sizes for _, job, _ in project.notes(f"started-{n}")} == submitted
    assert len({slurm.jobs("%N", "all")[job] for job in submitted}) == 3 and not slurm.jobs()


def test_scancel_of_a_detached_command_stops_the_run_and_the_next_one_finishes(slurm, project):
    held(project)
    job, log = re.search(
        r"job (\d+)\. Its log: (.*)", project.afp("run", "--slurm", "--detach")
    ).groups()
    assert project.probe(50)[1] != job and "detached command: 1 running" in project.afp("status")
    assert "another run is using" in project.afp("run", "--slurm", "--detach", succeeds=False)
    slurm.ask("scancel", job)
    wait_for(lambda: not slurm.jobs())
    assert "Interrupted" in Path(log).read_text()

    (project.folder / "hold-50").unlink()
    project.afp("run", "--slurm", "--detach", "--", *EAGER)
    wait_for(lambda: not slurm.jobs())
    assert "Nothing to do" in project.afp("run")


@pytest.mark.parametrize("is_packed", [True, False])
def test_a_handler_of_sigterm_has_time_to_save_and_its_run_has_not_failed(
    slurm, project, is_packed
):
    """A job shares a submission, and comes from a server, once a run of its cell has been timed."""
    (project.folder / "walk.py").write_text(RESUMABLE + SAVES_ON_SIGTERM)
    if is_packed:
        project.configure({"a": WALK}).afp("run")
        (project.folder / "steps.notes").unlink()
    (project.folder / "hold-2").touch()
    project.configure({"a": WALK | {"runs": 1 + is_packed}})
    run = project.start("run", "--slurm", "--", *EAGER)
    wait_for(lambda: len(project.notes("steps")) == 3)
    slurm.ask("scancel", project.notes("steps")[0][3])
    wait_for(lambda: len(project.notes("steps")) == 4)
    (project.folder / "hold-2").unlink()
    finishes(run)
    assert project.notes("saved") == [["whole"]]
    assert (af.load(project.results, "a").status == "ok").all()


def test_a_run_whose_node_dies_goes_on_elsewhere_to_the_same_numbers(slurm, project):
    (project.folder / "walk.py").write_text(RESUMABLE)
    (project.folder / "hold-2").touch()
    project.configure({"a": WALK}, execution={"slurm_partition": "three"})
    run = project.start("run", "--slurm", "--", *EAGER)
    wait_for(lambda: len(project.notes("steps")) == 3)
    node = slurm.jobs("%N")[project.notes("steps")[0][3]]
    kill_tree(slurm.nodes[node])
    try:
        (project.folder / "hold-2").unlink()
        subprocess.run(
            [*slurm.inside, "scontrol", "update", f"node={node}", "state=down", "reason=test"],
            check=True,
        )
        finishes(run)
    finally:
        slurm.start_node(node)
    assert [float(step[1]) for step in project.notes("steps")] == [0, 1, 2, 2, 3]
    project.afp("run", "--out", "unbroken")
    resumed, unbroken = (af.load(project.folder / out, "a") for out in ("results", "unbroken"))
    xr.testing.assert_identical(resumed.drop_vars("files"), unbroken.drop_vars("files"))


def test_a_job_that_takes_a_gpu_if_it_can_gets_one_in_a_partition_that_has_any(slurm, project):
    body = "own['gpus'] = len(os.environ['CUDA_VISIBLE_DEVICES'])"
    for partition, count in (("all", 1), ("three", 0)):
        project.write_loop(body, resources={"gpus": "auto", "partition": partition})
        project.afp("run", "--slurm", "--force", "--", *EAGER)
        assert project.recorded("gpus") == [count]


def test_the_seeds_of_one_cell_use_every_node_and_none_is_packed_before_it_is_timed(slurm, project):
    body = "note('begun', os.environ['SLURM_JOB_ID'], os.uname().nodename)\nwait_while(f'hold-{5}')"
    project.write_loop(body).configure(
        {"a": {"model": "loop.py", "n": 5, "runs": 4}}, execution={"slurm_partition": "three"}
    )
    (project.folder / "hold-5").touch()
    run = project.start("run", "--slurm", "--", *EAGER)
    wait_for(lambda: len({node for _, node in project.notes("begun")}) == 3)
    (project.folder / "hold-5").unlink()
    finishes(run)
    assert len({job for job, _ in project.notes("begun")}) == len(project.notes("begun")) == 4
