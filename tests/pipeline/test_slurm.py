"""Against a real SLURM, through Snakemake's executor plugin."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
import xarray as xr
from project import (
    EAGER,
    PATIENCE,
    REPOSITORY,
    RESUMABLE,
    Project,
    experiment,
    is_running,
    wait_for,
)

import adaptive_features as af

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("slurm")]
EXPERIMENTS = {
    "a": experiment(model="probe.py"),
    "b": experiment(model="sparse", losses="empirical"),
}


@pytest.fixture
def cluster(slurm):
    return slurm.inside


def submissions(cluster, field):
    lines = subprocess.check_output(
        [*cluster, "squeue", "-h", "-t", "all", "-o", f"%i {field}"], text=True
    )
    return dict(line.split() for line in lines.splitlines())


def test_a_preempted_job_is_retried_with_more_and_the_numbers_are_local_ones(
    cluster, project, tmp_path
):
    project.prefix = cluster
    project.environment["OPENBLAS_NUM_THREADS"] = "1"
    execution = {
        "slurm_partition": "all",
        "slurm_account": "lab:one",
        "slurm_constraint": "fast",
        "threads": 2,
        "max_minutes": 8,
    }
    project.configure({"a": experiment(model="probe.py")}, execution=execution)
    (project.folder / "hold-100").touch()
    run = project.start("run", "--slurm", "--", *EAGER)
    _, preempted, threads = project.probe(100)
    assert int(threads) == min(2, len(os.sched_getaffinity(0)))
    urgent = [
        "sbatch",
        "-p",
        "urgent",
        "-c",
        "4",
        "--mem",
        "99",
        "-o",
        "/dev/null",
        "--wrap",
        "true",
    ]
    subprocess.run([*cluster, *urgent], check=True)
    wait_for(lambda: project.probe(100)[1] != preempted)
    (project.folder / "hold-100").unlink()
    output, _ = run.communicate(timeout=PATIENCE)
    assert run.returncode == 0, output

    retried, memory = project.probe(100)[1], submissions(cluster, "%m")
    assert submissions(cluster, "%T")[preempted] == "PREEMPTED"
    assert int(memory[retried].rstrip("M")) == 2 * int(memory[preempted].rstrip("M"))
    assert (
        submissions(cluster, "%P,%a,%f,%C,%l")[retried] == "all,lab:one,fast,2,8:00"
    )  # `max_minutes`

    local = Project(tmp_path / "local").configure({"a": experiment(model="probe.py")})
    local.afp("run")
    assert project.published() == local.published()
    xr.testing.assert_identical(af.load(project.results, "a"), af.load(local.results, "a"))


def test_a_failing_member_costs_its_group_nothing(cluster, project):
    project.prefix = cluster
    sizes = [30, 40, 50, 60]
    project.configure(EXPERIMENTS | {"a": experiment(model="probe.py", n=sizes)})
    for n in (30, 50, 60):
        (project.folder / f"fail-{n}").touch()
    output = project.afp(
        "run", "--slurm", "--", *EAGER, "--retries", "0", succeeds=False, traces=True
    )
    assert "experiment 'a'" in output.rpartition("error: ")[2] and "on purpose" in output
    assert len({project.probe(n)[1] for n in sizes}) == 1  # all ran, in one SLURM job
    assert len(project.stamps()) == 3 and "b.pdf" in project.published()


def test_a_refusal_is_shown_with_its_key(cluster, project):
    project.prefix = cluster
    project.configure({"a": experiment()}, execution={"slurm_partition": "nowhere"})
    output = project.afp("run", "--slurm", succeeds=False)
    assert "invalid partition" in output and "execution.slurm_partition" in output


def stand_in(project, folder, program, script):
    """Put a script in front of one of SLURM's programs, which it calls as $real."""
    (folder / program).write_text(f"#!/bin/sh\nreal={shutil.which(program)}\n{script}\n")
    (folder / program).chmod(0o755)
    project.environment["PATH"] = f"{folder}:{os.environ['PATH']}"


def queue(cluster):
    return subprocess.check_output([*cluster, "squeue", "-h", "--all", "-t", "PD,R"])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_during_submission_leaves_nothing_in_the_queue(
    cluster, project, tmp_path, ending
):
    """As on a busy machine: a request outlives its sender and arrives late, and scancel is slow."""
    late = f'touch {tmp_path}/sent.$$; setsid -w sh -c \'sleep 2; exec "$@"\' sh $real "$@"'
    stand_in(project, tmp_path, "sbatch", late)
    stand_in(
        project, tmp_path, "scancel", f'sleep {4 if ending == signal.SIGTERM else 0}; $real "$@"'
    )
    project.prefix, project.environment["SCANCEL_PARTITION"] = cluster, "urgent"
    project.configure({"a": experiment(runs=30, block=1)}, execution={"pack_seconds": 0})
    run = project.start("run", "--slurm")
    wait_for(lambda: queue(cluster))
    run.send_signal(ending)
    assert "Interrupted" in run.communicate(timeout=PATIENCE)[0]
    senders = [int(path.suffix[1:]) for path in tmp_path.glob("sent.*")]
    assert not any(map(is_running, senders))
    time.sleep(2.5)
    assert not queue(cluster)


def test_a_run_that_ends_in_an_error_leaves_nothing_in_the_queue(cluster, project):
    project.prefix = cluster
    project.configure({"a": experiment(model="probe.py", n=50)})
    (project.folder / "hold-50").touch()
    run = project.start("run", "--slurm")
    job, _, _ = project.probe(50)
    children = psutil.Process(run.pid).children()
    (snakemake,) = (each for each in children if each.cmdline()[-1].endswith("engine.process"))
    snakemake.kill()
    assert "error: " in run.communicate(timeout=PATIENCE)[0] and not queue(cluster)
    wait_for(lambda: not is_running(job))


def test_jobs_that_squeue_would_hide_are_awaited_and_packs_keep_their_turns(
    cluster, project, tmp_path
):
    """Also without `scontrol`, where the plugin would turn to an sacct that has no accounting."""
    stand_in(project, tmp_path, "scontrol", "exit 1")
    stand_in(project, tmp_path, "squeue", 'case "$*" in *--all*) exec $real "$@" ;; esac')
    project.prefix, project.environment["SQUEUE_PARTITION"] = cluster, "urgent"
    before = submissions(cluster, "%C")
    project.configure({"a": experiment(n=[30, 40, 50, 60])})
    project.afp("run", "--slurm", "--", *EAGER, "--resources", "licences=1")
    new = [cpus for job, cpus in submissions(cluster, "%C").items() if job not in before]
    assert new == ["1", "1"]  # the pack of four, and the analysis


def test_a_job_that_slurm_has_forgotten_does_not_hang_the_run(cluster, project, tmp_path):
    """As when MinJobAge is shorter than the wait between two questions."""
    stand_in(project, tmp_path, "squeue", '$real "$@" | sed /COMPLETED/d')
    project.prefix = cluster
    project.configure({"a": experiment(n=50)}).afp("run", "--slurm", "--", *EAGER)
    assert "a.pdf" in project.published()


def test_plain_snakemake_waits_for_the_jobs_of_a_killed_run(cluster, project):
    project.prefix = cluster
    project.configure({"a": EXPERIMENTS["a"]})
    (project.folder / "hold-100").touch()
    killed = project.start("run", "--slurm")
    _, orphan, _ = project.probe(100)
    killed.kill()
    killed.communicate()

    snakemake = (sys.executable, "-m", "snakemake", "-s", REPOSITORY / "Snakefile")
    arguments = ("--profile", REPOSITORY / "profiles/slurm", "--configfile", "config.yaml", *EAGER)
    run = project.start(*arguments, program=snakemake)
    assert any("earlier command's jobs: 1 running" in line for line in run.stdout)
    assert submissions(cluster, "%T")[orphan] == "RUNNING"
    (project.folder / "hold-100").unlink()
    output, _ = run.communicate(timeout=PATIENCE)
    assert run.returncode == 0, output
    assert "Nothing to do" in project.afp("run")
    assert (af.load(project.results, "a").status == "ok").all()
    assert {job for _, job, _ in project.notes("started-100")} == {orphan}


def test_a_loop_gets_its_resources_and_outlives_a_requeue_and_a_time_limit(cluster, project):
    where = "print(os.environ['JAX_PLATFORMS'], os.environ.get('CUDA_VISIBLE_DEVICES'), flush=True)"
    (project.folder / "walk.py").write_text(f"{RESUMABLE}\n{where}")
    walk = {"model": "walk.py", "n": 5, "runs": 1, "time": [1, 2, 3]}
    asked = {"gpus": 1, "gpu_model": "a100", "threads": 2, "memory_gb": 1.5, "minutes": 1}
    project.configure({"a": walk | {"resources": asked | {"partition": "all"}}})
    for t in (2, 3):
        (project.folder / f"hold-{t}").touch()
    project.prefix = cluster
    run = project.start("run", "--slurm", "--", *EAGER, "--retries", "0")

    def times():
        return [float(step[1]) for step in project.notes("steps")]

    wait_for(lambda: times() == [0, 1, 2])
    job = project.notes("steps")[0][3]
    assert submissions(cluster, "%P,%C,%l,%m")[job] == "all,2,1:00,1500M"
    assert b"gpu:a100" in subprocess.check_output([*cluster, "scontrol", "show", "job", job])
    subprocess.run([*cluster, "scontrol", "update", f"job={job}", "requeue=1"], check=True)
    subprocess.run([*cluster, "scontrol", "requeue", job], check=True)
    wait_for(lambda: times() == [0, 1, 2, 2])
    assert project.notes("steps")[-1][3] == job and not is_running(project.notes("steps")[0][2])
    (project.folder / "hold-2").unlink()
    # It has no retry left, but it has advanced.
    wait_for(lambda: times() == [0, 1, 2, 2, 3, 3])
    assert submissions(cluster, "%T")[job] == "TIMEOUT"
    (project.folder / "hold-3").unlink()
    output, _ = run.communicate(timeout=PATIENCE)
    assert run.returncode == 0, output
    assert re.match(r"cuda,cpu \d\n", next(project.results.glob("logs/simulate/*")).read_text())

    resumed = af.load(project.results, "a")
    project.prefix = []
    project.configure({"a": walk}).afp("run", "--out", "unbroken")
    unbroken = af.load(project.folder / "unbroken", "a")
    xr.testing.assert_identical(resumed.drop_vars("files"), unbroken.drop_vars("files"))
