"""Our scripts between Snakemake's plugin and SLURM, with stand-ins for SLURM's commands."""

import os
import shlex
import subprocess
from unittest import mock

import pytest
from project import REPOSITORY, experiment

from adaptive_features.cli import main
from adaptive_features.pipeline.slurm import commands, partitions, queue, state_files, submitting

SCRIPTS = REPOSITORY / "profiles/slurm/bin"
CALL = ["--parsable", "--job-name", "run", "--comment", "rule"]
LIMIT = """echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1"""


@pytest.fixture
def stand_ins(tmp_path):
    """Each counts its calls in $calls, and its arguments are noted in NAME.calls."""

    def install(**scripts):
        for name, script in ({"sbatch": "", "squeue": ""} | scripts).items():
            noted = f'echo "$@" >>"$0.calls"; calls=$(wc -l <"$0.calls"); cd {tmp_path}'
            (tmp_path / name).write_text(f"#!/bin/sh\n{noted}\n{script}\n")
            (tmp_path / name).chmod(0o755)
        commands.put_scripts_in_front(tmp_path)

    with mock.patch.dict(os.environ, PATH=f"{tmp_path}:{os.environ['PATH']}"):
        yield install


def sbatch(*arguments):
    return subprocess.run([SCRIPTS / "sbatch", *CALL, *arguments], capture_output=True, text=True)


def states():
    return subprocess.check_output([SCRIPTS / "squeue", "--format=%i|%T"], text=True)


def test_the_jobs_of_another_cluster_are_asked_for_and_cancelled_there(stand_ins, tmp_path):
    far = 'case "$*" in *--clusters=far*) printf "CLUSTER: far\\n7|RUNNING\\n" ;; esac'
    stand_ins(sbatch="echo '7;far'", squeue=far, scancel="")
    assert sbatch().stdout == "7;far\n" and states() == "7|RUNNING\n"
    queue.cancel(tmp_path)
    assert state_files.lines(tmp_path / "scancel.calls") == [
        f"--user={os.getuid()} --name run --clusters=far"
    ]
    assert sbatch().returncode


def test_in_an_outage_no_job_is_forgotten(stand_ins):
    stand_ins(sbatch="echo 7", squeue="exit 1")
    assert sbatch().returncode == 0 and states() == "7|RUNNING\n"


def test_a_limit_on_submitted_jobs_is_waited_out_aloud(stand_ins, tmp_path):
    stand_ins(sbatch=f"[ $calls = 1 ] && {{ {LIMIT}; }}; cat waiting.* >said; echo 7")
    assert sbatch().stdout == "7\n" and not queue.refusal(tmp_path)
    assert "limit on submitted jobs" in (tmp_path / "said").read_text()


def test_a_limit_that_no_job_of_ours_fills_is_a_refusal(stand_ins, tmp_path, monkeypatch):
    stand_ins(sbatch=LIMIT)
    monkeypatch.setattr(submitting, "_HOPELESS", 0.5)
    assert submitting.submit(list(CALL), "", tmp_path)[0] == 1
    assert "slurm_qos" in queue.refusal(tmp_path)[1]


def test_a_job_whose_submission_got_no_answer_is_not_submitted_twice(stand_ins, tmp_path):
    lost = "echo $5 >comment; echo 'Socket timed out on send/recv operation' >&2; exit 1"
    stand_ins(sbatch=lost, squeue='echo "6 rule_other"; echo "7 $(cat comment)"')
    assert sbatch().stdout == "7\n"
    assert (tmp_path / "sbatch.calls").read_text().count("\n") == 1


def test_only_estimates_are_cut_to_the_partition(stand_ins, tmp_path):
    rows = "main*|1-02:30:00|4000|(null)\nmain*|1-02:30:00|1000|gpu:2\nopen|infinite|100|(null)"
    stand_ins(sinfo=f"echo '{rows}'", scontrol="exit 1")
    partitions.write_note(tmp_path)
    assert partitions.read_note(tmp_path)["main"] == (1590, 3800, True)
    state_files.add_line(tmp_path / state_files.STATED, "-t 7000")
    for given, expected in (
        ("-t 9000 --mem 5000", "-t 1590 --mem 3800"),
        ("-t 7000 --mem 50", "-t 7000 --mem 50"),
        ("-p main,open -t 9000", "-p main,open -t 9000"),
    ):
        assert submitting.within_limits(given.split(), tmp_path) == expected.split()


def test_a_packed_job_gets_time_to_start_within_the_limits(tmp_path):
    packed = ["--comment", "rule_pack0x4", "-t", "2"]
    assert submitting.within_limits(packed, tmp_path)[-1] == "7"
    state_files.add_line(tmp_path / state_files.MAX_MINUTES, "4")
    assert submitting.within_limits(packed, tmp_path)[-1] == "4"


def test_a_job_that_a_node_could_not_start_is_released_and_then_explained(
    stand_ins, tmp_path, monkeypatch, capsys
):
    held = "echo '7|PENDING|a|launch failed requeued held'; [ $calls -lt 5 ] || touch refused"
    stand_ins(sbatch="echo 7", squeue=held, scontrol="")
    sbatch()
    monkeypatch.setattr(queue, "INTERVAL", 0)
    queue.watch(tmp_path, lambda: None)
    assert (tmp_path / "scontrol.calls").read_text() == "release 7\n" * 3
    assert "`scontrol release 7`" in capsys.readouterr().err
    states()
    calls = state_files.lines(tmp_path / "squeue.calls")
    assert len(calls) == 2 and all(f"--user={os.getuid()}" in call for call in calls)


def test_the_queue_is_asked_less_often_as_a_run_goes_on(stand_ins, tmp_path, monkeypatch):
    stand_ins()
    pauses = []
    monkeypatch.setattr(
        state_files, "wait_until", lambda _, pause: pauses.append(pause) or pauses[20:]
    )
    queue.watch(tmp_path, lambda: None)
    assert pauses == sorted(pauses) and (pauses[0], pauses[-1]) == (12, 60)


def test_a_job_step_gets_the_sites_configuration_back(stand_ins):
    os.environ["SLURM_CONF"] = "/site/slurm.conf"
    stand_ins(srun="echo $SLURM_CONF")
    del os.environ["SLURM_CONF"]
    assert subprocess.check_output(["srun"], text=True) == "/site/slurm.conf\n"


@pytest.mark.parametrize(
    ("execution", "arguments"),
    [
        ({"slurm_account": "def-a", "slurm_partition": "p", "slurm_qos": "q"}, ""),
        ({}, "-- --default-resources slurm_account=def-a slurm_partition=p --slurm-qos q"),
    ],
)
def test_a_detached_command_goes_where_its_jobs_go(
    stand_ins, project, tmp_path, monkeypatch, execution, arguments
):
    """The database lists another name of the account than sbatch takes."""
    stand_ins(sbatch="echo 7", sinfo="", srun="", scontrol="", sacctmgr="echo def-a_cpu")
    project.configure({"a": experiment()}, execution=execution | {"slurm_constraint": "x|y"})
    monkeypatch.chdir(project.folder)
    assert main(["run", "--config", "config.yaml", "--slurm", "--detach", *arguments.split()]) == 0
    options = (tmp_path / "sbatch.calls").read_text().split()
    assert {"--account=def-a", "--partition=p", "--qos=q", "--constraint=x|y"} <= set(options)


@pytest.mark.parametrize(
    ("said", "key"),
    [
        ("PartitionTimeLimit, in the partition gpu", "resources.minutes"),
        ("Invalid qos specification", "slurm_qos"),
        ("Invalid feature specification", "slurm_constraint"),
        ("QOSMaxGRESPerJob", "resources.gpus"),
        ("Invalid account or account/partition combination specified", "slurm_account"),
        ("QOSMaxMemoryPerJob (job submit limit, user's size and/or time limits)", "memory_gb"),
    ],
)
def test_a_refusal_names_the_key_to_change(tmp_path, said, key):
    state_files.add_line(tmp_path / state_files.REFUSED, said)
    assert key in queue.refusal(tmp_path)[1]


def test_only_a_reason_that_cannot_pass_ends_a_run():
    def ends(reason, partition="a"):
        return queue.QueuedJob("1", "PENDING", partition, reason).can_never_start

    assert ends("PartitionTimeLimit") and ends("AssocMaxWallDurationPerJobLimit")
    assert not any(
        map(ends, ["Priority", "QOSMaxJobsPerUserLimit", "PartitionDown", "InvalidAccount"])
    )
    assert not ends("PartitionTimeLimit", "a,b")


def test_a_detached_command_that_starts_at_once_finds_its_folder_unlocked(
    stand_ins, project, monkeypatch
):
    lock = f"flock --nonblock {shlex.quote(str(project.results / '.afp/lock'))}"
    stand_ins(sbatch=f"{lock} echo 7", sinfo="", srun="", scontrol="", scancel="")
    monkeypatch.chdir(project.configure({"a": experiment()}).folder)
    assert main(["run", "--config", "config.yaml", "--slurm", "--detach"]) == 0
