"""Import a model's libraries in a process that never executes it, so that its forks need not.

The children that do execute it list the libraries in a file, which the warm process follows.
"""

import atexit
import ctypes
import importlib.util
import json
import os
import sys
import weakref
from contextlib import suppress
from pathlib import Path

import psutil

from adaptive_features.installed import own_modules
from adaptive_features.models.own.generators import compile_numba_seeder
from adaptive_features.pipeline.user_code.guardian import TEMPORARY
from adaptive_features.pipeline.user_code.sandbox.compile_caches import mend_numba

_IMPORTS = TEMPORARY / "imports"
_UNSAFE = TEMPORARY / "unsafe to fork"
_bytes_followed = 0
_passed_over: set[str] = set()  # libraries that the user's file finds in another place than we do


class ImportLog:
    """Used in a child."""

    def __init__(self, *, is_trial: bool) -> None:
        """A trial executes only the top of the file, which is the same in all cells."""
        self.is_trial, self.new_libraries = is_trial, set[str]()
        self.variables = dict(os.environ) if is_trial else {}

    def __call__(self, name: str, origin: str) -> None:
        library = name.partition(".")[0]
        if name == library and name not in sys.stdlib_module_names:
            self.new_libraries.add(name)
        changed: dict[str, str | None] = {}
        if self.is_trial:
            now = dict(os.environ)
            changed = {k: now.get(k) for k, _ in now.items() ^ self.variables.items()}
        elif library in self.new_libraries:  # another cell may import it under other variables
            return
        with _IMPORTS.open("a") as log:
            log.write(json.dumps([name, origin, changed]) + "\n")


def has_begun() -> bool:
    return _IMPORTS.exists()


def begin() -> None:
    _IMPORTS.touch()


def catch_up() -> None:
    """Import what the children have listed since the last call."""
    global _bytes_followed
    if _IMPORTS.stat().st_size == _bytes_followed or _UNSAFE.exists():
        return
    with _IMPORTS.open("rb") as log:
        log.seek(_bytes_followed)
        lines = [line for line in log if line.endswith(b"\n")]
    _bytes_followed += sum(map(len, lines))
    for name, origin, variables in map(json.loads, lines):
        if name not in sys.modules and name.partition(".")[0] not in _passed_over:
            _import(name, origin, variables)
    if "numba" in sys.modules:
        mend_numba()
        compile_numba_seeder()
    _keep_finalizers_from_runs()
    torch = sys.modules.get("torch")
    if own_modules() or (torch and torch.cuda.is_initialized()) or _has_threads():
        forbid_forks()


def _keep_finalizers_from_runs() -> None:
    """What the libraries have built here is not a run's to take down. For PyTorch, that and a
    summary that nobody reads would be half of a short run.
    """
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        finalizer.atexit = False
    if summary := getattr(sys.modules.get("torch._dynamo.utils"), "dump_compile_times", None):
        atexit.unregister(summary)


def _import(name: str, origin: str, variables: dict[str, str | None]) -> None:
    before = {key: os.environ.get(key) for key in variables}
    _set(variables)
    with suppress(Exception, SystemExit):  # a run meets the same error, and reports it
        if getattr(importlib.util.find_spec(name), "origin", None) == origin:
            importlib.import_module(name)
        else:
            _passed_over.add(name)
    _set(before)


def _set(variables: dict[str, str | None]) -> None:
    for key, value in variables.items():
        os.environ.pop(key, None) if value is None else os.environ.update({key: value})


def _has_threads() -> bool:
    if psutil.Process().num_threads() == 1:
        return False
    if not (child := os.fork()):  # OpenBLAS ends its threads before a fork
        os._exit(0)
    os.waitpid(child, 0)
    names = (file.read_text() for file in Path("/proc/self/task").glob("*/comm"))
    # pyarrow's allocator has a thread, and is made for forks.
    return psutil.Process().num_threads() > 1 + sum("jemalloc" in name for name in names)


def forbid_forks() -> None:
    _UNSAFE.touch()


def can_fork() -> bool:
    """A fork lacks its parent's other threads, and cannot use its parent's GPU."""
    return not _UNSAFE.exists()


def give_back_free_memory() -> None:
    """Each fork pays for every page. Only glibc has this function."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
