"""The SLURM jobs that a killed command has left behind."""

import json
import os
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from adaptive_features.pipeline.slurm import queue
from adaptive_features.pipeline.slurm import state_files as files
from adaptive_features.pipeline.slurm.commands import NoAnswer

_LATE_SUBMISSION = 10  # seconds, which is how long SLURM waits for a message by default


def with_jobs(plans: Path) -> list[Path]:
    """The folders of the plans whose jobs may still be queued or running."""
    found = []
    for notes in (file.parent for file in plans.glob(f"*/{files.NAME}")):
        with suppress(FileNotFoundError):
            is_original = (notes / files.FOLDER).read_bytes() == os.fsencode(notes)
            if is_original and not (notes / files.ENDED).exists() and shutil.which("squeue"):
                found.append(notes)
    return found


def _simulations(notes: Path) -> set[str]:
    """The trajectories that an earlier command has set out to make."""
    plan = json.loads((notes / "plan.json").read_bytes())
    jobs = (job for name, job in plan["jobs"].items() if plan["schedule"][name].get("is_due", True))
    return {job["outputs"][0] for job in jobs if job["stage"] == "simulate"}


def under_way(plans: Path) -> set[str]:
    return {path for notes in with_jobs(plans) for path in _simulations(notes)}


def settle(plans: Path, is_needed: Callable[[str], bool], but: Path | None = None) -> bool:
    """Wait for those jobs, so that none runs twice at once. Returns whether there were any.

    They are cancelled first if they simulate files that are no longer needed. `but` is the
    folder of the present command.
    """
    for notes in (earlier := [each for each in with_jobs(plans) if each != but]):
        queue.stop_submitting(notes, _LATE_SUBMISSION)
        for marker in notes.glob(f"{files.IN_FLIGHT}*"):
            marker.unlink(missing_ok=True)
        try:
            if not all(map(is_needed, _simulations(notes))):
                queue.cancel(notes)
            _await_jobs(notes)
        except KeyboardInterrupt:
            queue.cancel(notes)
            raise
        (notes / files.ENDED).touch()
    return bool(earlier)


def _await_jobs(notes: Path) -> None:
    said, pause, releases = "", 1.0, Counter[str]()
    while True:
        try:
            if not (jobs := queue.jobs_of(notes)):
                return
            state = queue.described(jobs)
            queue.release_requeued(jobs, releases)
            if any(job.can_never_start for job in jobs):
                queue.cancel(notes)
        except NoAnswer as silence:
            state = f"SLURM does not answer ({silence})"
        if state != said:
            print(f"Waiting for an earlier command's jobs: {state}", file=sys.stderr, flush=True)
        time.sleep(pause)
        said, pause = state, min(1.5 * pause, queue.LONGEST_INTERVAL)


def status(plans: Path, heading: str) -> list[str]:
    """A line on the jobs of the runs that have their notes in that folder, if there are any."""
    try:
        jobs = [job for notes in with_jobs(plans) for job in queue.jobs_of(notes)]
    except NoAnswer as silence:
        return [f"{heading}: SLURM does not answer ({silence})"]
    held_back = {line for notes in with_jobs(plans) for line in files.what_is_awaited(notes)}
    parts = [queue.described(jobs), *(line for line in held_back if "to submit" in line)]
    return [f"{heading}: {'; '.join(parts)}"] if jobs else []
