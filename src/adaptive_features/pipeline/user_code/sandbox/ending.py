"""End a user's code as its program would end, in a process that skips Python's own slow exit."""

import atexit
import ctypes
import gc
import io
import os
import resource
import signal
import sys
import threading
from contextlib import suppress

import psutil

from adaptive_features.installed import own_modules
from adaptive_features.pipeline.user_code.guardian import EXIT_SECONDS

_FLUSH_C_FILES = ctypes.CDLL(None).fflush


def wait_for_threads() -> None:
    """The process is ended if they, and the exit handlers after them, would run for ever."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(EXIT_SECONDS)
    threading._shutdown()  # type: ignore[attr-defined]


def end_program(*, keeps_globals: bool) -> None:
    """Call the exit handlers, close what the user's modules hold, and end their processes."""
    atexit._run_exitfuncs()
    # First, since the collector might close a file before it has flushed the buffer above it.
    for each in gc.get_objects():
        if type(each) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with suppress(OSError, ValueError):
                each.flush()
    for module in () if keeps_globals else own_modules().values():
        for name in [name for name in vars(module) if not name.startswith("__")]:
            delattr(module, name)
    # A full collection is slower even with nothing to search, since it empties Python's free lists.
    gc.collect(2 if gc.get_objects(generation=2) else 1)
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    _FLUSH_C_FILES(None)
    for child in _children():
        with suppress(psutil.Error):
            child.kill()


def has_started_a_process() -> bool:
    """Even one that has ended, and may have left a daemon."""
    return bool(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss or _children())


def _children() -> list[psutil.Process]:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:  # which is far quicker to learn than a list of all processes
        return []
    except AttributeError:  # macOS
        pass
    return psutil.Process().children(recursive=True)
