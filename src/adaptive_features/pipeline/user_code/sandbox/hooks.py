"""Tell the guard what is opened, listed, changed or asked about.

Python has audit events for the first three. For the others, the functions themselves are wrapped.
That cannot be undone, and is for a process that ends with the user's code.
"""

import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from types import FrameType
from typing import Any

from adaptive_features.installed import is_installed, is_pythons
from adaptive_features.pipeline.user_code.sandbox.guard import Guard

_QUESTIONS = re.compile(r"l?exists|is_?(file|dir|link|symlink)|access|l?stat|get\w+|[ir]?glob")
# Each event, with the number of paths that it takes.
_CHANGES = {"os.remove": 1, "os.rmdir": 1, "os.rename": 2}
_GUARDS: list[Guard] = []
_THREAD = threading.local()


@contextmanager
def guarded_by(guard: Guard) -> Iterator[None]:
    install()
    _GUARDS.append(guard)
    try:
        yield
    finally:
        _GUARDS.pop()


@contextmanager
def unguarded() -> Iterator[None]:
    """Switch the guard off within this block, for our own work and the guard's."""
    was_ours, _THREAD.is_ours = getattr(_THREAD, "is_ours", False), True
    try:
        yield
    finally:
        _THREAD.is_ours = was_ours


def _tell(event: Callable[..., None], *arguments: Any) -> None:
    if _GUARDS and not getattr(_THREAD, "is_ours", False):
        with unguarded(), suppress(OSError, ValueError, TypeError):  # the call itself will say so
            event(_GUARDS[-1], sys._getframe(2), *arguments)


def _caller(frame: FrameType | None) -> tuple[str, bool]:
    """The outermost function of Python's behind a call, and whether the user's code called it."""
    called = "stat"
    while frame and is_pythons(frame.f_code.co_filename):
        called, frame = frame.f_code.co_name, frame.f_back
    return called, frame is not None and not is_installed(frame.f_code.co_filename)


def called_by_user(frame: FrameType | None) -> str | None:
    called, is_users = _caller(frame)
    return called if is_users else None


def is_importing(frame: FrameType | None) -> bool:
    """Whether a finder is asked for an import, and not merely whether a module exists."""
    while frame and frame.f_code.co_name != "_find_spec":
        frame = frame.f_back
    return bool(frame and frame.f_back and frame.f_back.f_code.co_name.startswith("_find_and_load"))


def _is_import(frame: FrameType | None) -> bool:
    """What a library reads while it is imported is part of its installation."""
    while frame and is_installed(frame.f_code.co_filename):
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False


def _on_audit(guard: Guard, frame: FrameType, event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec":
        if Path(file := getattr(arguments[0], "co_filename", "")).is_file():
            guard.on_read(file)
    elif event in _CHANGES:
        paths, folders = arguments[: _CHANGES[event]], arguments[_CHANGES[event] :]
        for path in paths if max(folders) < 0 else ():  # else they start at an open folder
            guard.on_change(os.fsdecode(path))
    elif not _is_import(frame):
        name, is_users = os.fsdecode(arguments[0] or "."), bool(called_by_user(frame))
        if event in ("os.listdir", "os.scandir"):
            guard.on_list(name, is_users=is_users)
            return
        if event == "sqlite3.connect":
            name = re.sub(r"^file:(//)?|\?.*", "", name)
        flags = arguments[2] if event == "open" else os.O_RDONLY
        if flags & (os.O_WRONLY | os.O_RDWR):
            guard.on_change(name)
        if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL) and not Path(name).is_dir():
            guard.on_read(name, is_users=is_users)


def _on_question(guard: Guard, frame: FrameType, path: Any) -> None:
    called, is_users = _caller(frame)
    if _QUESTIONS.fullmatch(called) and is_users:
        guard.on_read(os.fsdecode(path))
    elif _QUESTIONS.fullmatch(called) and not _is_import(frame):
        guard.on_library_question(os.fsdecode(path))


def _on_variable(guard: Guard, frame: FrameType, name: Any) -> None:
    # A copy of the whole environment, as for a subprocess, reads no variable in particular.
    if called_by_user(frame) in ("stat", "get", "getenv", "getenvb", "__contains__", "expandvars"):
        guard.on_variable(os.fsdecode(name))


@cache
def install() -> None:
    events = {"open", "exec", "sqlite3.connect", "os.listdir", "os.scandir", *_CHANGES}

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in events:
            _tell(_on_audit, event, arguments)

    sys.addaudithook(audit)
    for name in ("stat", "lstat", "access"):
        setattr(os, name, _asking_first(getattr(os, name)))
    listed: set[Any] = set()

    class Environment(type(os.environ)):  # type: ignore[misc]
        def __iter__(self) -> Iterator[Any]:
            if called_by_user(sys._getframe(1)):
                listed.update(super().__iter__())
            return super().__iter__()

        def __getitem__(self, name: Any) -> Any:
            if name not in listed:  # `dict(os.environ)` reads each one once
                _tell(_on_variable, name)
            listed.discard(name)
            return super().__getitem__(name)

    os.environ.__class__ = os.environb.__class__ = Environment


def _asking_first(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def wrapped(path: Any, *arguments: Any, **options: Any) -> Any:
        _tell(_on_question, path)
        return function(path, *arguments, **options)

    wrapped.__module__ = "os"  # where pickle finds it
    for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if function in abilities:
            abilities.add(wrapped)
    return wrapped
