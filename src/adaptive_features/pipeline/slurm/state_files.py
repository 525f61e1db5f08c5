"""The small files, in the folder of a run's plan, that say what it has submitted and waits for."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

VARIABLE = "AFP_SLURM_NOTES"  # names that folder for the scripts around SLURM's commands
FOLDER = "folder"  # holds the folder's own path, so that a copy of it claims no jobs
NAME = "name"  # the names of the run's SLURM jobs
SUBMITTED = "submitted"  # their numbers, as NUMBER or NUMBER;CLUSTER
# Followed by a process id. It exists while SLURM has not answered a submission.
IN_FLIGHT = "submitting."
CLOSED = "closed"  # exists once nothing more may be submitted
ENDED = "ended"  # exists once none of the jobs is left
REFUSED = "refused"  # SLURM's reason why a job can never start
PARTITIONS = "partitions.json"  # what each partition allows
STATED = "stated"  # the options of sbatch that the user's `resources` set, such as "-t 600"
MAX_MINUTES = "max_minutes"  # the configuration's, if it has one
START_MINUTES = 5  # for a job to import the libraries from a shared disk, and compile the kernels
PROGRESS = "progress"  # the names of the finished jobs. It exists once a job has started
WAITING = "waiting."  # followed by a name. It holds a few words for the progress line
LATENCY = 60  # seconds for which a shared file system, or SLURM itself, may lag


def lines(file: Path) -> list[str]:
    """The file's distinct lines, and none if the file is missing."""
    with suppress(FileNotFoundError):
        return list(dict.fromkeys(filter(None, file.read_text(errors="replace").splitlines())))
    return []


def add_line(file: Path, line: str) -> None:
    with file.open("a") as opened:
        opened.write(f"{line}\n")


@contextmanager
def waiting(notes: Path) -> Iterator[Callable[[str], object]]:
    """Yields a function that tells the progress line what this process waits for."""
    file = notes / f"{WAITING}{os.getpid()}"
    try:
        yield file.write_text
    finally:
        file.unlink(missing_ok=True)


def what_is_awaited(notes: Path) -> list[str]:
    return sorted({line for file in notes.glob(f"{WAITING}*") for line in lines(file)})


def wait_until(condition: Callable[[], bool], seconds: float = LATENCY) -> bool:
    deadline = time.monotonic() + seconds
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.5)
    return holds


def await_files(have_arrived: Callable[[], bool]) -> None:
    """Wait for these files.

    On a cluster, a file that another machine wrote may show late or in part.
    """
    has_submitted = VARIABLE in os.environ and Path(os.environ[VARIABLE], NAME).exists()
    if has_submitted or "SLURM_JOB_ID" in os.environ:
        wait_until(have_arrived)
