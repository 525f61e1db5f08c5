"""What Snakemake's SLURM plugin leaves undone. profiles/slurm/bin holds the other half."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from adaptive_features import _BUNDLE
from adaptive_features.core.errors import UserError

NOTES = "AFP_SLURM_NOTES"  # the folder in which the wrapper of sbatch notes what it submits
LATENCY = 60  # seconds for which a shared file system may lag


def require_slurm() -> None:
    if missing := [name for name in ("sbatch", "squeue", "srun") if not shutil.which(name)]:
        raise UserError(f"--slurm needs a SLURM cluster, but {missing[0]} is not on the PATH")
    try:
        answer = subprocess.run(["sinfo", "--noheader"], capture_output=True, text=True, timeout=8)
    except subprocess.TimeoutExpired:
        raise UserError("--slurm needs a SLURM cluster, but `sinfo` gets no answer") from None
    if answer.returncode:
        reason = answer.stderr.strip().rpartition("\n")[2]
        raise UserError(f"--slurm needs a SLURM cluster, but `sinfo` says: {reason}")


def watch_submissions(notes: Path) -> None:
    """Put the wrappers in front of SLURM's commands, for this process and its children."""
    real = {f"AFP_{name.upper()}": shutil.which(name) for name in ("sbatch", "squeue")}
    if all(real.values()) and NOTES not in os.environ:
        os.environ |= {key: str(path) for key, path in real.items()} | {NOTES: str(notes)}
        os.environ["PATH"] = f"{_BUNDLE / 'profiles/slurm/bin'}{os.pathsep}{os.environ['PATH']}"


def cancel(notes: Path) -> None:
    """By name, which also finds the jobs that were on their way when Snakemake ended."""
    with suppress(FileNotFoundError, subprocess.TimeoutExpired):
        subprocess.run(["scancel", "--name", (notes / "name").read_text().strip()], timeout=3)


def refusal(notes: Path) -> list[str]:
    """What sbatch said if it refused a job, and the key that governs it."""
    if not (notes / "refused").exists():
        return []
    said = " ".join(dict.fromkeys((notes / "refused").read_text(errors="replace").splitlines()))
    keys = {
        "partition": "`execution.slurm_partition`",
        "account": "`execution.slurm_account`",
        "time": "`execution.max_minutes`",
        "memory": "`block`",
        "cpu": "`execution.threads`",
    }
    named = [key for word, key in keys.items() if word in said.lower()] or ["`execution`"]
    return [f"SLURM refused a job: {said}", f"  Change {' or '.join(named)} in the configuration."]


def await_files(have_arrived: Callable[[], bool]) -> None:
    """On a cluster, a file that another machine wrote may show late or in part."""
    submitted = NOTES in os.environ and Path(os.environ[NOTES], "name").exists()
    if submitted or "SLURM_JOB_ID" in os.environ:
        deadline = time.monotonic() + LATENCY
        while not have_arrived() and time.monotonic() < deadline:
            time.sleep(0.5)
