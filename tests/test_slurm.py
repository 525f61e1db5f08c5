"""Against a real SLURM, through Snakemake's executor plugin."""

import os
import subprocess
import sys

import pytest
import xarray as xr
from project import REPOSITORY, Project, experiment, wait_for
from slurm_cluster import obstacle, running_cluster

import adaptive_features as af

pytestmark = [pytest.mark.slurm, pytest.mark.xdist_group("slurm")]
EAGER = ("--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2")
EXPERIMENTS = {
    "a": experiment(model="probe.py"),
    "b": experiment(model="sparse", losses="empirical"),
}


@pytest.fixture(scope="module")
def cluster():
    if reason := obstacle():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with running_cluster() as inside:
        yield inside


def submissions(cluster, field):
    lines = subprocess.check_output(
        [*cluster, "squeue", "-h", "-t", "all", "-o", f"%i {field}"], text=True
    )
    return dict(line.split() for line in lines.splitlines())


def test_a_cancelled_job_is_retried_with_more_and_the_numbers_are_local_ones(
    cluster, project, tmp_path
):
    project.prefix = cluster
    project.environment["OPENBLAS_NUM_THREADS"] = "1"
    project.configure(EXPERIMENTS, execution={"slurm_partition": "mine", "threads": 2})
    (project.folder / "hold-100").touch()
    run = project.start("run", "--slurm", "--", *EAGER)
    _, cancelled, threads = project.probe(100)
    assert int(threads) == min(2, len(os.sched_getaffinity(0)))
    subprocess.run([*cluster, "scancel", cancelled], check=True)
    wait_for(lambda: project.probe(100)[1] != cancelled, 120)
    (project.folder / "hold-100").unlink()
    output, _ = run.communicate(timeout=300)
    assert run.returncode == 0, output

    retried, memory = project.probe(100)[1], submissions(cluster, "%m")
    assert int(memory[retried].rstrip("M")) == 2 * int(memory[cancelled].rstrip("M"))
    partitions = submissions(cluster, "%P")
    assert list(partitions.values()).count("mine") == 4  # compile, simulate twice, analyse

    local = Project(tmp_path / "local").configure(EXPERIMENTS)
    local.afp("run")
    assert project.published() == local.published()
    xr.testing.assert_identical(af.load(project.results, "b"), af.load(local.results, "b"))


def test_a_new_run_beside_the_jobs_of_a_killed_one(cluster, project):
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
    wait_for(lambda: project.probe(100)[1] != orphan)
    assert submissions(cluster, "%T")[orphan] == "RUNNING"
    (project.folder / "hold-100").unlink()
    output, _ = run.communicate(timeout=300)
    assert run.returncode == 0, output
    assert "Nothing to do" in project.afp("run")
    assert (af.load(project.results, "a").status == "ok").all()
