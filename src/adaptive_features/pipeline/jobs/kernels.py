"""Compile the built-in models' kernels once, ahead of the jobs that use them."""

import fcntl
import os
import platform
import time
from contextlib import suppress
from pathlib import Path


class Kernels:
    def __init__(self, folder: Path, plan_folder: Path) -> None:
        # Some cluster file systems lock only within a node, so there each compiles for itself.
        self.folder = folder / (platform.node() if "SLURM_JOB_ID" in os.environ else "")
        self.plan_folder, self.loaded = plan_folder, set[str]()
        os.environ["AFP_KERNEL_CACHE"] = str(self.folder)

    def _mark(self, model: str) -> Path:
        """numba compiles for each kind of processor, so it holds for one machine."""
        return self.plan_folder / f"compiled-{model}-{platform.node()}"

    def are_compiled(self, model: str) -> bool:
        return self._mark(model).exists()

    def load(self, model: str) -> None:
        """Only one process compiles at a time, since numba's writes to its cache collide."""
        from adaptive_features.core.model import Model
        from adaptive_features.models import ModelSource, built_in_modules

        if model in self.loaded or model not in built_in_modules():
            return
        if (kind := ModelSource(model).load()).compile is not Model.compile:
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / "lock").open("a") as lock:
                while not self.are_compiled(model):
                    with suppress(BlockingIOError):
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        break
                    time.sleep(0.05)
                kind().compile()
                self._mark(model).touch()
        self.loaded.add(model)
