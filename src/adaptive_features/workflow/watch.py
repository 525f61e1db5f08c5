"""Refuse a user's model that imports or reads something which is not in its key."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from adaptive_features.core.errors import UserError
from adaptive_features.models.own.user_code import is_installed, own_modules

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/zoneinfo/")
_touched: list[dict[str, bool]] = []  # while watching: path → whether it was read before written


def _caller(frame: FrameType | None) -> str:
    """Who is behind a call: the import system, the user, or a library."""
    caller = "user"
    while frame:
        file = frame.f_code.co_filename
        if "importlib" in file or "/numba/" in file:
            return "import"
        if not file.startswith("<") and not is_installed(file):
            break
        caller = "library" if "site-packages" in file else caller
        frame = frame.f_back
    return caller


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if not _touched or event not in ("open", "os.listdir", "os.scandir", "sqlite3.connect"):
        return
    if not isinstance(arguments[0], int):
        caller, path = _caller(sys._getframe(1)), os.fsdecode(arguments[0] or ".")
        # Libraries list folders for their own ends, such as to find fonts.
        if caller == "user" or (caller == "library" and not event.startswith("os.")):
            flags = arguments[2] if event == "open" else 0
            writes = flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
            _touched[-1].setdefault(os.path.realpath(path), not writes)


@cache
def _listen() -> None:
    sys.addaudithook(_note)


@contextmanager
def only_using(listed: Collection[str]) -> Iterator[None]:
    """`listed` holds files, and folders that may be read whole."""
    _listen()
    known = set(sys.modules)
    _touched.append({})
    try:
        yield
    finally:
        touched = _touched.pop()
    imported = own_modules(sys.modules.keys() - known).values()
    read = (path for path, was_read in touched.items() if was_read and Path(path).exists())
    allowed = {Path(path).resolve() for path in listed}
    for used in (*(file for file in imported if Path(file).is_file()), *read):
        path = Path(used).resolve()
        exempt = is_installed(used) or used.startswith(_SYSTEM)
        if not exempt and allowed.isdisjoint([path, *path.parents]):
            raise UserError(
                f"the model uses {path}, and a change to it would go unseen: list it under "
                "the experiment's `sources`"
            )
