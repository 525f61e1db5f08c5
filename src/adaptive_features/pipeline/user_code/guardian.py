"""Run a command, and leave none of its processes behind: `python -P guardian.py COMMAND ...`.

Our own process group may be killed at any moment. So a fork outside it starts the command, with a
temporary folder of its own, and cleans up when the command, this process or its parent ends.
"""

import fcntl
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import psutil

EXIT_SECONDS = 60  # for `atexit`, and for the threads and workers that are still busy
TAG = "AFP_GUARDED"  # this variable identifies the command's processes, even outside its group
GRACE_SECONDS = 25  # for the command's own handler of SIGTERM. SLURM grants 30 by default
FOREGROUND = "--foreground"  # before the command, if it is to keep the terminal
# The command's temporary folder. It is read before a run sets its own TMPDIR.
TEMPORARY = Path(tempfile.gettempdir()).resolve()
_LONGEST_TMPDIR = 32  # a socket's path holds about 100 bytes, of which PyTorch's workers need 45
_TERMINATED = TEMPORARY / ".terminated"


def command(*arguments: str) -> list[str]:
    return [sys.executable, "-P", __file__, *arguments]


def detach_from_terminal() -> None:
    """Called by the command, since nobody is there to answer a prompt."""

    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise RuntimeError("breakpoint() needs a terminal: use `afp debug`")

    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.breakpointhook = refuse


def exit_soon(status: int) -> NoReturn:
    """Called by the command: exit as any program does, but wait for nothing that would run for
    ever.
    """
    last_resort = threading.Timer(EXIT_SECONDS, os._exit, [status])
    last_resort.daemon = True
    last_resort.start()
    sys.exit(status)


def end_with(descriptor: int) -> None:
    """End this process group when the other end of a pipe or socket closes. It takes no thread."""
    fcntl.fcntl(descriptor, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_ASYNC)  # by SIGIO
    if select.select([descriptor], [], [], 0)[0]:
        os.killpg(0, signal.SIGKILL)


def outlast(descriptor: int) -> None:
    """Undo `end_with`."""
    fcntl.fcntl(descriptor, fcntl.F_SETFL, 0)


def note_termination() -> None:
    """Called by the command, when it gets SIGTERM."""
    _TERMINATED.touch()


def exit_if_terminated(*, may_lag: bool = True) -> None:
    """Called by the command: exit if SLURM has told all of the job's processes to end."""
    if may_lag and "SLURM_JOB_ID" in os.environ:
        time.sleep(0.3)  # the guardian may get its signal after we have
    if _TERMINATED.exists():
        sys.stdout.flush()
        os._exit(128 + signal.SIGTERM)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _kill_all(job: "subprocess.Popen[bytes]", tag: str) -> None:
    job.kill()
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(job.pid, signal.SIGKILL)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(TAG) == tag:
                process.kill()


def _run(arguments: list[str], callers: list[psutil.Process], group: int | None) -> int:
    tag = uuid.uuid4().hex
    parent = "/tmp" if len(os.fsencode(TEMPORARY)) > _LONGEST_TMPDIR else None
    with tempfile.TemporaryDirectory(
        prefix="afp-", dir=parent, ignore_cleanup_errors=True
    ) as folder:
        # A fixed hash seed gives sets of text one order in every job.
        environment = {"PYTHONHASHSEED": "0"} | dict(os.environ) | {TAG: tag, "TMPDIR": folder}
        terminated = Path(folder, _TERMINATED.name)
        job = subprocess.Popen(arguments, env=environment, process_group=group)

        def pass_on(*_: object) -> None:
            terminated.touch()
            job.terminate()

        signal.signal(signal.SIGTERM, pass_on)
        waiting = threading.Thread(target=job.wait)
        waiting.start()
        while waiting.is_alive() and all(map(_is_alive, callers)):
            waiting.join(0.1)
        waiting.join(0.1)  # a caller may have ended by SIGTERM just before this process gets it
        waiting.join(GRACE_SECONDS if terminated.exists() else 0)
        signal.signal(signal.SIGTERM, lambda *_: None)
        _kill_all(job, tag)
        return job.wait()


def _guard(arguments: list[str], callers: list[psutil.Process], group: int | None) -> int:
    for each in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(each, lambda *_: None)  # children would inherit SIG_IGN, but not a handler
    if (status := _run(arguments, callers, group)) < 0:
        print(f"the process was killed: {signal.strsignal(-status)}", file=sys.stderr)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    callers = [psutil.Process(), psutil.Process(os.getppid())]
    if sys.argv[1] == FOREGROUND:
        sys.exit(_guard(sys.argv[2:], callers, group=None))
    if guardian := os.fork():
        if "SLURM_JOB_ID" in os.environ:  # the job lasts for as long as this process does
            signal.signal(signal.SIGTERM, lambda *_: os.kill(guardian, signal.SIGTERM))
        os._exit(os.waitstatus_to_exitcode(os.waitpid(guardian, 0)[1]))
    os.setsid()
    os._exit(_guard(sys.argv[1:], callers, group=0))
