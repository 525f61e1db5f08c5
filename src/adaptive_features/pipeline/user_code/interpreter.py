"""A Python under a guardian, which has loaded our libraries and waits for orders.

Its forks inspect a user's files for planning. It then becomes a model's warm process, so that a
command starts only one. `jobs/orders.py` is its program.
"""

import json
import os
import socket
import subprocess
import sys
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from adaptive_features.pipeline.keys.fingerprints import OURS
from adaptive_features.pipeline.user_code import guardian

# glibc otherwise hands each large temporary array back to the system, and faults it in again.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
INSPECT, SERVE = "inspect", "serve"
_PROGRAM = [sys.executable, "-P", "-m", f"{OURS}.pipeline.jobs.orders"]


class Interpreter:
    """It starts with its first order, and again if it has ended."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self.close: Callable[[], object] = lambda: None

    def _order(
        self, words: list[str], descriptors: Sequence[int] = ()
    ) -> "subprocess.Popen[bytes]":
        if not self.process or self.process.poll() is not None:
            self.close()
            self.line, theirs = socket.socketpair()
            with theirs:
                self.process = subprocess.Popen(
                    guardian.command(*_PROGRAM),
                    stdin=theirs.fileno(),
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    env=ALLOCATOR | dict(os.environ),
                )
            self.close = weakref.finalize(self, _end, self.line, self.process)
        with suppress(OSError):  # it has ended, as the caller will see
            socket.send_fds(self.line, [json.dumps(words).encode()], descriptors)
        return self.process

    def inspect(self, folder: Path) -> None:
        """The `folder` holds the question, and gets the answer and the output."""
        process, is_alive = self._order([INSPECT, str(folder)]), False
        try:
            import_module("xarray")  # meanwhile, since planning the figures needs it next
            with suppress(ConnectionError):
                is_alive = bool(self.line.recv(1))
        except BaseException:
            process.kill()
            raise
        if not is_alive:
            with (folder / "output").open("ab") as output:
                output.write(process.communicate()[0])

    def serve(self, listener: socket.socket, arguments: list[str]) -> "subprocess.Popen[bytes]":
        """It takes no further order, and the caller waits for its end."""
        process, self.process = self._order([SERVE, *arguments], [listener.fileno()]), None
        assert isinstance(self.close, weakref.finalize)
        self.close.detach()
        self.line.close()
        return process


def _end(line: socket.socket, process: "subprocess.Popen[bytes]") -> None:
    with line, suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)  # since a fork of this process may hold it open
    if process.returncode is None:
        process.communicate()
