"""Run a command, and leave none of its processes behind: `python -P guardian.py COMMAND ...`.

Our own process group may be killed at any moment. So a fork outside it starts the command, without
input or a terminal, and cleans up when the command ends, or this process or its parent does.
"""

import os
import signal
import subprocess
import sys
import threading
import uuid
from contextlib import suppress
from typing import NoReturn

import psutil

EXIT_SECONDS = 60  # for `atexit`, and for the threads and workers that are still busy
TAG = "AFP_GUARDED"  # a variable that also marks the processes that leave the command's group


def command(*arguments: str) -> list[str]:
    return [sys.executable, "-P", __file__, *arguments]


def exit_soon(status: int) -> NoReturn:
    """For the command: exit as any program does, but wait for nothing that would run for ever."""
    last_resort = threading.Timer(EXIT_SECONDS, os._exit, [status])
    last_resort.daemon = True
    last_resort.start()
    sys.exit(status)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _kill_all(group: int, tag: str) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(TAG) == tag:
                process.kill()


def _guard(arguments: list[str], callers: list[psutil.Process]) -> int:
    os.setsid()
    tag = uuid.uuid4().hex
    # A fixed hash seed gives sets of text one order in every job.
    environment = {"PYTHONHASHSEED": "0"} | dict(os.environ) | {TAG: tag}
    job = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, env=environment, process_group=0)
    for each in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(each, signal.SIG_IGN)
    while job.poll() is None and all(map(_is_alive, callers)):
        with suppress(subprocess.TimeoutExpired):
            job.wait(0.2)
    _kill_all(job.pid, tag)
    status = job.wait()
    if status < 0:
        print(f"the process was killed: {signal.strsignal(-status)}", file=sys.stderr)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    callers = [psutil.Process(), psutil.Process(os.getppid())]
    if guardian := os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(guardian, 0)[1]))
    sys.exit(_guard(sys.argv[1:], callers))
