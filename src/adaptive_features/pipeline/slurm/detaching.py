"""`afp run --slurm --detach`: the command itself as a SLURM job."""

import argparse
import os
import shlex
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

from adaptive_features.core.errors import UserError
from adaptive_features.pipeline.slurm import orphans, partitions, queue
from adaptive_features.pipeline.slurm import state_files as files
from adaptive_features.pipeline.slurm.commands import NoAnswer, ask

FOLDER = ".afp/detached"  # holds the notes on detached commands
_WATCHED = 40  # seconds for which a job that SLURM has not yet looked at is watched
_OF_THE_SITE = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")


def leave_surrounding_job() -> None:
    """Forget the SLURM variables of the job that runs this command, which its own jobs would
    inherit.
    """
    if "SLURM_JOB_ID" in os.environ:
        for name in [name for name in os.environ if name.startswith("SLURM_")]:
            if name not in _OF_THE_SITE:
                del os.environ[name]


def site_options(configured: dict[str, str], for_snakemake: list[str]) -> dict[str, str]:
    """sbatch's options for the command's own job: the same account and so on as its jobs get."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--default-resources", "--default-res", nargs="*", default=[])
    parser.add_argument("--slurm-qos")
    parser.add_argument("--slurm-reservation")
    given = parser.parse_known_args(for_snakemake)[0]
    defaults = (each.partition("=") for each in given.default_resources)
    resources = {name: value.strip("'\"") for name, _, value in defaults} | configured
    options = {
        "account": resources.get("slurm_account", "").partition(",")[0],  # sbatch takes one
        "partition": resources.get("slurm_partition"),
        "qos": given.slurm_qos or resources.get("qos"),
        "constraint": resources.get("constraint"),
        "reservation": given.slurm_reservation,
    }
    return {name: value for name, value in options.items() if value}


def submit(
    arguments: list[str],
    root: Path,
    *,
    site: dict[str, str],
    minutes: int | None,
    megabytes: int,
) -> list[str]:
    """Returns what to tell the user.

    Call without the folder's lock: the job may start at once, and takes the lock itself.
    """
    try:
        for notes in orphans.with_jobs(root / FOLDER):
            for job in queue.jobs_of(notes):
                raise UserError(f"SLURM job {job.number} is already running this folder's command")
            (notes / files.ENDED).touch()
        limits = partitions.most_generous(partitions.find(), site.get("partition"))
    except NoAnswer as silence:
        raise UserError(f"SLURM does not answer: {silence}") from None
    minutes = min(minutes or partitions.UNLIMITED, limits.minutes)

    name = f"afp-{uuid.uuid4().hex[:8]}"
    notes, log = root / FOLDER / name, root / "logs" / f"{name}.log"
    notes.mkdir(parents=True)
    log.parent.mkdir(exist_ok=True)
    (notes / files.FOLDER).write_bytes(os.fsencode(notes))
    files.add_line(notes / files.NAME, name)
    # With `exec`, the signal of scancel reaches afp, which then cancels its own jobs.
    command = shlex.join([sys.executable, "-P", "-m", "adaptive_features.cli", *arguments])
    options = {
        "job-name": name,
        "output": str(log).replace("%", "%%"),
        **site,
        "time": minutes % partitions.UNLIMITED,  # 0 asks for no limit
        "mem": min(megabytes, limits.megabytes),
        "export": "ALL",
        "wrap": f"exec {command}",
    }
    if "SBATCH_TIMELIMIT" in os.environ:  # as a QOS with a limit of its own may need
        del options["time"]
        minutes = partitions.UNLIMITED
    given = [f"--{key}={value}" for key, value in options.items() if value is not None]
    try:
        answer = ask("sbatch", "--parsable", "--ntasks=1", "--open-mode=append", *given).split()[-1]
        files.add_line(notes / files.SUBMITTED, answer)
    except NoAnswer as refusal:
        files.add_line(notes / files.REFUSED, str(refusal))
    return [
        f"Submitted as SLURM job {_number_once_accepted(notes)}. Its log: {log}",
        "`afp status` shows how far it has come, and `scancel` of that job stops the whole run.",
        *[f"It may last {minutes} minutes. If that is too short, repeat this command."]
        * (minutes < partitions.UNLIMITED),
    ]


def _number_once_accepted(notes: Path) -> str:
    """Wait until SLURM has looked at the job.

    Later, nobody would be there to see that it can never start.
    """
    deadline = time.monotonic() + _WATCHED
    while time.monotonic() < deadline and not queue.refusal(notes):
        with suppress(NoAnswer):
            jobs = queue.jobs_of(notes)
            for job in (job for job in jobs if job.can_never_start):
                files.add_line(notes / files.REFUSED, job.reason)
            if not any(job.state == "PENDING" and job.reason == "None" for job in jobs):
                break
        time.sleep(2)
    if problem := queue.refusal(notes):
        queue.cancel(notes)
        raise UserError("\n".join(problem))
    return files.lines(notes / files.SUBMITTED)[0].partition(";")[0]
