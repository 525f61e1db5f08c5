"""Compile the built-in models' kernels once on each machine, and keep them on disk.

numba notices an edit of a kernel's own file, but not of the files that it calls into. So each
version of the code has a folder of its own.
"""

import fcntl
import hashlib
import os
import platform
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # it loads NumPy, which must wait until a job has set its threads
    from adaptive_features.core.model import Model

_PACKAGE = Path(__file__).resolve().parents[1]


def code_version() -> str:
    parts = (_PACKAGE / part for part in ("core", "models", "training"))
    files = sorted(file for part in parts for file in part.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def users_cache() -> Path:
    """Raises a `RuntimeError` if there is no home folder."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    return cache.absolute() / "adaptive-features"


def users_folder(version: str) -> Path | None:
    """It serves `simulate` and every results folder. None if it cannot be written or locked.

    Some shared file systems lock only within a machine, so each compiles for itself.
    """
    with suppress(OSError, RuntimeError):
        folder = users_cache() / "kernels" / version / platform.node()
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("a") as lock, suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return folder if os.access(folder, os.W_OK) else None
    return None


def load_kernels(model: type["Model"], folder: Path, mark: Path | None = None) -> None:
    """Only one process compiles at a time, since numba's writes to its cache collide.

    Once the file `mark` exists they are compiled, and any number of processes may load them.
    """
    from adaptive_features.core.compiled import keep_kernels_in

    folder.mkdir(parents=True, exist_ok=True)
    keep_kernels_in(folder)
    with (folder / "lock").open("a") as lock:
        while not (mark and mark.exists()):
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.05)
        model().compile()
        if mark:
            mark.touch()
