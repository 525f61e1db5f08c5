"""Find this machine's GPUs, and give each job its own."""

import fcntl
import os
import platform
import re
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from adaptive_features.core.errors import UserError
from adaptive_features.pipeline.slurm.state_files import waiting
from adaptive_features.store.files import digest

VISIBLE = "CUDA_VISIBLE_DEVICES"
LOCKS = Path("/tmp")  # not TMPDIR, since every run and every user on this machine must meet here
_HELD = ExitStack()  # locks, which last as long as the process


def _listed() -> dict[str, str]:
    """The UUID of each device, by its name for CUDA. A GPU that is cut up counts by its slices."""
    found: dict[str, str] = {}
    with suppress(OSError):
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
        for index, gpu in enumerate(re.split(r"^GPU ", listing, flags=re.MULTILINE)[1:]):
            whole, *slices = re.findall(r"UUID: ([^)\s]+)", gpu) or [str(index)]
            found |= {each: each for each in slices} or {str(index): whole}
    return found


def devices() -> list[str]:
    if VISIBLE in os.environ:
        named = (name.strip() for name in os.environ[VISIBLE].split(","))
        return [name for name in dict.fromkeys(named) if name not in ("", "-1", "NoDevFiles")]
    return list(_listed())


def require(count: int, experiment: str) -> None:
    if count and (found := len(devices())) < count:
        raise UserError(
            f"experiments.{experiment}.resources.gpus is {count}, but {platform.node()} has "
            f"{found or 'no'} GPU that `nvidia-smi` or {VISIBLE} lists. Remove that key, or run on "
            "a cluster with --slurm"
        )


def claim(count: int, experiment: str, notes: Path, *, is_optional: bool = False) -> bool:
    """Call before the user's file is imported. Returns whether this process now has a GPU."""
    is_granted = VISIBLE in os.environ or "SLURM_JOB_ID" not in os.environ
    if is_optional and not (is_granted and devices()):
        count = 0
    # With "cuda" named, JAX raises an error if its CUDA plugin is missing.
    os.environ["JAX_PLATFORMS"] = "cuda,cpu" if count else "cpu"
    if not count:  # otherwise the job could take a device that another job holds
        os.environ[VISIBLE] = ""
        return False
    require(count, experiment)
    # SLURM may number each job's devices from 0.
    uuids, job = _listed(), os.environ.get("SLURM_JOB_ID")
    locks = {device: digest([job, uuids.get(device, device)]) for device in devices()}
    with waiting(notes) as tell, ExitStack() as turn:
        # Jobs queue for this lock first, so that one run's next job cannot overtake another run's.
        while not _lock(digest(sorted(locks.values())), turn):
            tell("waiting for a free GPU")
            time.sleep(0.1)
        while not (taken := _take(locks, count)):
            tell("waiting for a free GPU")
            time.sleep(0.1)
    os.environ[VISIBLE] = ",".join(taken)
    return True


def _take(locks: dict[str, str], count: int) -> list[str]:
    """Take all the devices or none. Otherwise two jobs could wait for each other."""
    taken: list[str] = []
    with ExitStack() as held:
        for device, name in locks.items():
            taken += [device] if len(taken) < count and _lock(name, held) else []
        if len(taken) < count:
            return []
        _HELD.push(held.pop_all())
    return taken


def _lock(name: str, held: ExitStack) -> bool:
    path = LOCKS / f"afp-gpu-{name}"
    with suppress(FileExistsError):
        path.touch(exist_ok=False)
        path.chmod(0o644)
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)  # it may be another user's
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return False
    held.callback(os.close, descriptor)
    return True


def require_jax_on_gpu(experiment: str) -> None:
    """JAX passes over "cuda" in silence where it finds no NVIDIA device."""
    if (jax := sys.modules.get("jax")) and jax.default_backend() == "cpu":
        raise UserError(
            f"experiments.{experiment}.resources.gpus asks for a GPU, but JAX finds none on "
            f"{platform.node()}, and would use the CPU"
        )
