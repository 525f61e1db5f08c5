"""A run's jobs in SLURM's queue: how many wait and why, and whether one can never start."""

import os
import re
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from adaptive_features.pipeline.slurm import state_files as files
from adaptive_features.pipeline.slurm.commands import NoAnswer, ask

INTERVAL, LONGEST_INTERVAL = 12, 60  # seconds between two looks at the queue, at first and later
RELEASES = 3  # of one job that SLURM holds because a node could not start it
# SLURM's reasons that are about the job's own request, and so do not pass with time. InvalidAccount
# is not among them: without accounting, SLURM 23.11 gives it to jobs that it then starts.
_FOR_EVER = re.compile(
    r"Partition(TimeLimit|NodeLimit|Config)|BadConstraints|MaxMemPerLimit"
    r"|(Account|QOS)NotAllowed|(Assoc|QOS)Max\w*Per(Job|Node)\w*|QOSMin\w+"
)
# What to change, by a word in SLURM's reason. The first that fits is taken.
_KEYS = {
    r"wall|time ?limit|minutes": "`resources.minutes` or `execution.max_minutes`",
    r"gres|gpu": "`resources.gpus` or `resources.gpu_model`",
    r"mem": "`resources.memory_gb` or `block`",
    r"cpu|processors": "`resources.threads` or `execution.threads`",
    r"feature|constraints": "`execution.slurm_constraint`",
    r"node configuration|PartitionConfig": "`resources` or `execution.slurm_constraint`",
    r"invalid partition|PartitionNode": "`execution.slurm_partition` or `resources.partition`",
    r"qos": "`execution.slurm_qos`",
    r"account|assoc": "`execution.slurm_account` or `execution.slurm_partition`",
}


class QueuedJob(NamedTuple):
    number: str
    state: str
    partition: str
    reason: str

    @property
    def can_never_start(self) -> bool:
        """Whether waiting cannot help this job.

        With several partitions, SLURM's reason may hold for only one.
        """
        is_waiting = self.state == "PENDING" and "," not in self.partition
        return is_waiting and bool(_FOR_EVER.fullmatch(self.reason))


def _selections(notes: Path) -> list[list[str]]:
    """Select a run's jobs by their name, which also finds a job whose number was never printed."""
    clusters = {line.partition(";")[2] for line in files.lines(notes / files.SUBMITTED)} or {""}
    return [
        [f"--user={os.getuid()}", "--name", name, *([f"--clusters={cluster}"] if cluster else [])]
        for name in files.lines(notes / files.NAME)
        for cluster in clusters
    ]


def jobs_of(notes: Path) -> list[QueuedJob]:
    """The run's jobs that are queued or running. Raises `NoAnswer`."""
    query = ["--all", "--noheader", "--format=%A|%T|%P|%r"]
    answers = "".join(ask("squeue", *query, *each) for each in _selections(notes))
    return [QueuedJob(*line.split("|", 3)) for line in answers.splitlines() if line[:1].isdigit()]


def described(jobs: list[QueuedJob]) -> str:
    reasons = Counter(job.reason.partition(",")[0] for job in jobs if job.state == "PENDING")
    why = ", ".join(reason for reason, _ in reasons.most_common() if reason != "None")
    counts = f"{len(jobs) - reasons.total()} running, {reasons.total()} queued"
    held = next(
        (job for job in jobs if job.state == "PENDING" and "held" in job.reason.lower()), None
    )
    advice = f". A held job waits for `scontrol release {held.number}`" if held else ""
    return (f"{counts} ({why})" if why else counts) + advice


def release_requeued(jobs: list[QueuedJob], releases: Counter[str]) -> None:
    """After a node has failed to start a job, SLURM holds it until its owner releases it."""
    for job in jobs:
        if re.search("requeued.held$", job.reason) and releases[job.number] < RELEASES:
            releases[job.number] += 1
            with suppress(NoAnswer):
                ask("scontrol", "release", job.number)


def watch(notes: Path, end_run: Callable[[], None]) -> None:
    """Keep the progress line's note current, until some job turns out never to start."""
    suspects, said = set[QueuedJob](), ""
    pause, releases = float(INTERVAL), Counter[str]()
    while not files.wait_until((notes / files.REFUSED).exists, INTERVAL if suspects else pause):
        pause = min(1.25 * pause, LONGEST_INTERVAL)
        try:
            jobs = jobs_of(notes)
            state = f"SLURM: {described(jobs)}" if jobs else ""
        except NoAnswer as silence:
            jobs, state = [], f"waiting for SLURM to answer again ({silence})"
        (notes / f"{files.WAITING}queue").write_text(state)
        if (awaited := "; ".join(files.what_is_awaited(notes))) not in ("", said):
            print(said := awaited, file=sys.stderr, flush=True)
        release_requeued(jobs, releases)
        # Twice in a row, since a reason may be left over from an earlier state.
        for job in suspects.intersection(jobs):
            files.add_line(notes / files.REFUSED, f"{job.reason}, in the partition {job.partition}")
        suspects = {job for job in jobs if job.can_never_start}
    end_run()


def refusal(notes: Path) -> list[str]:
    """Why SLURM will never start some job, and the key that governs it."""
    if not (said := " ".join(files.lines(notes / files.REFUSED))):
        return []
    # SLURM follows a precise reason with this list of all possible ones.
    telling = re.sub(r"\(job submit limit.*?\)|, in the partition \S+", "", said)
    keys = (key for words, key in _KEYS.items() if re.search(words, telling, re.IGNORECASE))
    return [
        f"SLURM will not start a job: {said}",
        f"  Change {next(keys, '`execution`')} in the configuration.",
    ]


def stop_submitting(notes: Path, seconds: float = files.LATENCY) -> None:
    """Refuse new submissions, and wait for those that are on their way."""
    (notes / files.CLOSED).touch()
    files.wait_until(lambda: not any(notes.glob(f"{files.IN_FLIGHT}*")), seconds)


def cancel(notes: Path) -> None:
    if not (notes / files.NAME).exists():
        return
    stop_submitting(notes)
    deadline = time.monotonic() + files.LATENCY
    for selection in _selections(notes):
        if not files.wait_until(partial(_cancels, selection), deadline - time.monotonic()):
            command = " ".join(["scancel", *selection])
            print(f"SLURM has not cancelled the jobs: run `{command}`", file=sys.stderr)


def _cancels(selection: list[str]) -> bool:
    try:
        ask("scancel", *selection)
    except NoAnswer:
        return False
    return True
