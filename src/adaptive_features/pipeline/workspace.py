"""Take sole charge of a results folder, and clear what a killed run left in it."""

import fcntl
import platform
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote, unquote

from adaptive_features.core.errors import UserError
from adaptive_features.store.files import TEMPORARY, Store, digest
from adaptive_features.store.index import read_index

PLANS, STAMPS, KERNELS = ".afp/plans", ".afp/stamps", ".afp/kernels"
INSPECTIONS, HOSTS, LOCKS = ".afp/models", ".afp/hosts", ".afp/locks"
REPORTS = ("report.html", "claims.csv", "claims.md", "index.json")
LAST_RUN = "cache/last-run.json"  # lists the paths that the last run made or was making
FORCED = "forced"  # a file beside a plan, if Snakemake was told to redo jobs
RETRIES = "retries"  # a file beside a plan: how often Snakemake tries a failed job again
_IGNORED = (
    "# Scratch files and logs of adaptive-features.\n/.afp/\n/.snakemake/\n/checkpoints/\n/logs/\n"
)
HEARTBEAT, PRESUMED_DEAD = 10, 60  # seconds


class FolderInUse(UserError):
    pass


def lock(root: Path) -> ExitStack:
    """The lock lasts until the returned stack is closed, or the process dies."""
    if root.exists() and not root.is_dir():
        raise UserError(f"{root} is a file, and results need a folder")
    index = read_index(root)  # refuses a folder that is not ours, or of a newer format
    is_first_run = not (index.key or (root / ".afp").exists())
    (root / HOSTS).mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        file = held.enter_context((root / ".afp/lock").open("a"))
        try:
            _take(file)
        except BlockingIOError:
            raise FolderInUse(
                f"another run is using {root}: wait for it to end, or choose another folder with "
                "--out"
            ) from None
        except OSError as error:
            raise UserError(
                f"the file system of {root} has no `flock` ({error.strerror}), which keeps two "
                "runs apart: choose a folder elsewhere with --out, or have it mounted with locks"
            ) from None
        held.callback(fcntl.flock, file, fcntl.LOCK_UN)  # a fork of this process shares it
        _exclude_other_hosts(root, held)
        for name in ("logs/snakemake.log", "logs/summarise.log") if is_first_run else ():
            if (root / name).exists():
                Store(root).set_aside(name)
        with suppress(FileExistsError), (root / ".gitignore").open("x") as ignored:
            ignored.write(_IGNORED)
        return held.pop_all()


def _take(file: IO[str]) -> None:
    """The forks of a command that was just killed hold its lock for a moment longer."""
    for _ in range(20):
        with suppress(BlockingIOError):
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.05)
    return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _exclude_other_hosts(root: Path, held: ExitStack) -> None:
    """Lustre and NFS may lock only within a machine, so a run also keeps a file fresh."""
    own, stopped = root / HOSTS / quote(platform.node() or "unnamed", safe=""), threading.Event()

    def keep_fresh() -> None:
        while not stopped.wait(HEARTBEAT):
            with suppress(OSError):
                own.touch()

    own.touch()
    held.callback(own.unlink, missing_ok=True)
    for other in set(own.parent.iterdir()) - {own}:
        if own.stat().st_mtime - other.stat().st_mtime < PRESUMED_DEAD:
            raise FolderInUse(
                f"another run is using {root}, on {unquote(other.name)}: wait until a minute after "
                "its end, or choose another folder with --out"
            )
    held.callback(stopped.set)
    threading.Thread(target=keep_fresh, daemon=True).start()


def cached_files(root: Path, pattern: str) -> Iterator[Path]:
    for part in ("trajectories", "cache", "checkpoints"):
        yield from (root / part).rglob(pattern)


def clear_leftovers(root: Path) -> None:
    """Call with the lock held, once no job of an earlier run is left."""
    for folder in (PLANS, LOCKS):
        shutil.rmtree(root / folder, ignore_errors=True)
    partial = f".*{TEMPORARY}"
    published = (
        path for part in (".", "tables", "figures") for path in (root / part).glob(partial)
    )
    for path in [*cached_files(root, partial), *published]:
        path.unlink(missing_ok=True)


def plan_variable(out: str) -> str:
    """Names the manifest of a results folder. SLURM's jobs inherit it."""
    return f"AFP_PLAN_{digest(out)}"
