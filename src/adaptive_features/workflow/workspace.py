"""Take sole charge of a results folder, and clear what a killed run left in it."""

import fcntl
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from adaptive_features.core.errors import UserError
from adaptive_features.store.files import TEMPORARY, digest
from adaptive_features.store.index import read_index

PLANS, STAMPS, KERNELS = ".afp/plans", ".afp/stamps", ".afp/kernels"


def lock(root: Path) -> IO[str]:
    """The lock lasts while the returned file is open. The system drops it if the process dies."""
    if root.exists() and not root.is_dir():
        raise UserError(f"{root} is a file, and results need a folder")
    read_index(root)  # refuses a folder that is not ours, or of a newer format
    (root / ".afp").mkdir(parents=True, exist_ok=True)
    file = (root / ".afp/lock").open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise UserError(
            f"another run is using {root}: wait for it to end, or choose another folder with --out"
        ) from None
    except OSError as error:
        file.close()
        raise UserError(
            f"the file system of {root} has no `flock` ({error.strerror}), which keeps two runs "
            "apart: choose a folder elsewhere with --out, or have it mounted with locks"
        ) from None
    return file


def cached_files(root: Path, pattern: str) -> Iterator[Path]:
    for part in ("trajectories", "cache"):
        yield from (root / part).rglob(pattern)


def clear_leftovers(root: Path) -> None:
    """Call with the lock held. A surviving job of an earlier run can only add a result."""
    shutil.rmtree(root / PLANS, ignore_errors=True)
    partial = f".*{TEMPORARY}"
    published = (
        path for part in (".", "tables", "figures") for path in (root / part).glob(partial)
    )
    for path in [*cached_files(root, partial), *published]:
        path.unlink(missing_ok=True)


def plan_variable(out: str) -> str:
    """Names the frozen plan of a results folder. SLURM's jobs inherit it."""
    return f"AFP_PLAN_{digest(out)}"
