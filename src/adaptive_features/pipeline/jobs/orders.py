"""The program of an `Interpreter`: `python -m THIS`, with the line to its owner as its input."""

import gc
import json
import os
import signal
import socket
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from adaptive_features.installed import own_modules
from adaptive_features.pipeline.jobs.threads import use_threads
from adaptive_features.pipeline.user_code import guardian
from adaptive_features.pipeline.user_code.interpreter import SERVE


def _inspect(folder: Path, line: socket.socket) -> None:
    """Only a process that ends with a user's file executes it."""
    if not (child := os.fork() if guardian.CAN_FORK_LIBRARIES else 0):
        from adaptive_features.pipeline.user_code.inspecting import inspect_child

        line.close()
        os.setpgid(0, 0)
        inspect_child.main(folder)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child, signal.SIGKILL)
    if status < 0:
        with (folder / "output").open("a") as output:
            print(guardian.how_killed(status), file=output)
    line.send(b".")


def _serve(listener: socket.socket, manifest: str, count: str, *expected: str) -> NoReturn:
    from adaptive_features.pipeline.jobs.server import Server

    Server(Path(manifest), listener, list(expected)).serve_model(int(count))
    os._exit(0)


def main() -> None:
    line = socket.socket(fileno=os.dup(0))
    guardian.detach_from_terminal()
    use_threads(1)
    gc.set_threshold(50_000)  # importing makes little garbage, and collecting it is slow
    import_module("adaptive_features.pipeline.user_code.sandbox.session")
    import_module("adaptive_features.simulation.own_runs")
    own_modules()  # whose first call looks at every module
    gc.freeze()
    while (received := socket.recv_fds(line, 2**16, 1))[0]:
        order, *arguments = json.loads(received[0])
        if order == SERVE:
            line.close()
            _serve(socket.socket(fileno=received[1][0]), *arguments)
        _inspect(Path(*arguments), line)
    os._exit(0)


if __name__ == "__main__":
    main()
