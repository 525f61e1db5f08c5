"""Do a task in a process of its own: a fork where that is safe, and else `python -m THIS FILE`."""

import faulthandler
import gc
import os
import pickle
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from adaptive_features.pipeline.user_code import guardian
from adaptive_features.pipeline.user_code.sandbox import warming

Task = Callable[[], None]


def in_child(task: Task, scratch: Path, meanwhile: Task | None = None) -> int:
    """The exit status, which is negative for a signal. No process of the task's is left."""
    signals, (watched, lifeline) = f"{scratch}/signals", os.pipe()
    sys.stdout.flush()
    gc.freeze()  # or the child's collector would copy all of our memory
    if not warming.can_fork():
        (file := scratch / "task").write_bytes(pickle.dumps(sys.path) + pickle.dumps(task))
        command = [sys.executable, "-P", "-m", __name__, str(file), str(watched)]
        process = subprocess.Popen(command, pass_fds=[watched])
        child = process.pid
    elif not (child := os.fork()):
        os.close(lifeline)
        _do(task, signals, watched)
    os.close(watched)

    def pass_on(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        guardian.note_termination()
        time.sleep(1)  # SLURM usually signals every process, and a handler must not run twice
        with suppress(OSError):
            if signal.SIGTERM not in Path(signals).read_bytes():
                os.kill(child, signal.SIGTERM)

    previous = signal.signal(signal.SIGTERM, pass_on)
    try:
        while not (ended := os.waitpid(child, os.WNOHANG if meanwhile else 0))[0]:
            assert meanwhile
            meanwhile()
            time.sleep(0.002)
    finally:
        signal.signal(signal.SIGTERM, previous)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child, signal.SIGKILL)
        os.close(lifeline)
    return os.waitstatus_to_exitcode(ended[1])


def _do(task: Task, signals: str, watched: int) -> NoReturn:
    status = 1
    try:
        os.setpgid(0, 0)
        guardian.end_with(watched)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NONBLOCK
        signal.set_wakeup_fd(os.open(signals, flags))  # which lists the signals that it handles
        faulthandler.enable(2)
        task()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        os._exit(status)


if __name__ == "__main__":
    guardian.detach_from_terminal()
    with Path(sys.argv[1]).open("rb") as given:
        sys.path[:] = pickle.load(given)
        _do(pickle.load(given), f"{Path(sys.argv[1]).parent}/signals", int(sys.argv[2]))
