"""Snakemake in a process of its own, tied to the life of `afp run`: `python -m THIS`.

It starts before planning does, since importing it takes as long. Then it reads one line from its
input, which says what to run. Only `afp run` holds the other end of that pipe. If it is killed, the
pipe closes and this process group ends too, so no job goes on unseen.
"""

import gc
import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from adaptive_features import _BUNDLE
from adaptive_features.core.errors import UserError


def require_snakemake() -> None:
    """We use private details of Snakemake and its SLURM plugin, so only some versions work."""
    from importlib.metadata import requires, version

    from packaging.requirements import Requirement

    stated = (each for each in requires("adaptive-features") or () if each.startswith("snakemake"))
    for needed in map(Requirement, stated):
        if not needed.specifier.contains(found := version(needed.name), prereleases=True):
            raise UserError(
                f"{needed.name} {found} is installed, and adaptive-features needs another version: "
                f"pip install '{needed}'"
            )


class Engine:
    def __init__(self) -> None:
        command = [sys.executable, "-P", "-m", __name__]
        # Last, so that it serves only a machine without its own `which`.
        self.path = {"PATH": os.pathsep.join([*os.get_exec_path(), str(_BUNDLE / "workflow/bin")])}
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, env=os.environ | self.path, start_new_session=True
        )

    def begin(
        self, arguments: Sequence[str], folder: Path, variables: Mapping[str, str], log: Path | None
    ) -> None:
        """Tell Snakemake what to run. Without a `log`, it prints to our own output."""
        assert self.process.stdin
        order = json.dumps(
            [list(arguments), str(folder), {**variables, **self.path}, log and str(log)]
        )
        self.process.stdin.write(f"{order}\n".encode())
        self.process.stdin.flush()

    def close(self) -> None:
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


def _follow_orders(pipe: int, orders: "queue.Queue[bytes]") -> None:
    with open(pipe, "rb") as lines:
        for line in lines:
            orders.put(line)
    os.killpg(0, signal.SIGKILL)


def _postpone_efficiency_report() -> None:
    """Snakemake always imports the SLURM plugin, which imports pandas for this one option."""
    name = "snakemake_executor_plugin_slurm.efficiency_report"

    def create_efficiency_report(*arguments: Any, **options: Any) -> Any:
        del sys.modules[name]
        return import_module(name).create_efficiency_report(*arguments, **options)

    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name])["create_efficiency_report"] = create_efficiency_report


def main() -> None:
    orders: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=_follow_orders, args=(os.dup(0), orders), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    gc.disable()  # importing makes little garbage, and collecting it is slow
    _postpone_efficiency_report()
    from snakemake.cli import get_argument_parser
    from snakemake.cli import main as snakemake

    import adaptive_features.pipeline.engine.rules  # noqa: F401

    get_argument_parser()  # which loads the plugins
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    sys.argv[1:], folder, variables, log = json.loads(orders.get())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    with Path(log or os.devnull).open("w") as output:
        for stream in (1, 2) if log else ():
            os.dup2(output.fileno(), stream)
    try:
        snakemake()
    finally:
        gc.freeze()  # or Python's exit would search all of Snakemake for garbage


if __name__ == "__main__":
    main()
