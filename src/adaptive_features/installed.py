"""Tell a user's own code from Python's, a library's and ours."""

import os
import re
import sys
import sysconfig
from functools import cache
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import cast

PYTHON = Path(sysconfig.get_path("stdlib")).resolve()
CONDA = "AFP_COMMANDS_PYTHON"  # set in conda's jobs, to the command's own standard library
_COMMANDS_PYTHON = os.environ.get(CONDA)
_FIRST_PATH = list(sys.path)
_INTERPRETER = (sys.executable, os.path.realpath(sys.executable))
_OURS = Path(__file__).resolve().parent
_last_installed = ""  # the modules up to this one need no look. PyTorch alone has thousands
_SYSTEM = re.compile(
    r"/(proc|sys|etc|dev(?!/shm/)|System|(usr/)?(s?bin|lib(64)?)|usr/share/(zoneinfo|fonts))(/|$)"
    r"|.*\.(ttf|otf|ttc)$|.*/(tex\.cache|texmf[\w-]*)/"  # what Matplotlib sets its text with
)


def is_in_library(file: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


@cache
def is_installed(file: str) -> bool:
    """Whether the file belongs to Python, to a library or to this package."""
    if file.startswith("<frozen ") or is_in_library(file):
        return True
    return any(map(Path(file).resolve().is_relative_to, (PYTHON, _OURS)))


@cache
def is_pythons(file: str) -> bool:
    """Whether the file belongs to Python's standard library."""
    is_ours = Path(file).is_relative_to(_OURS)
    return is_installed(file) and not is_in_library(file) and not is_ours


def is_of_the_system(path: str) -> bool:
    """Whether it is installed, or the machine's. No result's key holds such a file."""
    return bool(_SYSTEM.match(path)) or path in _INTERPRETER or is_installed.__wrapped__(path)


def search_path_here(planned: list[str]) -> list[str]:
    """Planning's `sys.path`. In conda, that environment's libraries replace the installed ones."""
    if not _COMMANDS_PYTHON:
        return planned
    own = [
        entry
        for entry in planned
        if not (is_in_library(entry) or Path(entry).resolve().is_relative_to(_COMMANDS_PYTHON))
    ]
    return own + _FIRST_PATH


def own_modules() -> dict[str, ModuleType]:
    """The imported modules whose files are the user's."""
    global _last_installed
    found, names = {}, list(takewhile(_last_installed.__ne__, reversed(sys.modules)))
    for name in reversed(names):
        module = sys.modules.get(name)
        # Past the module's own __getattr__, which may import or warn.
        variables = getattr(module, "__dict__", {})
        file = variables.get("__file__")
        if file is None and "NamespaceLoader" in type(variables.get("__loader__")).__name__:
            file = next(iter(variables["__path__"]), "")  # a folder without an __init__.py
        is_own = isinstance(file, str) and not is_installed(file) and Path(file).is_absolute()
        if is_own and name not in ("sitecustomize", "usercustomize"):  # Debian's is in /etc
            found[name] = cast(ModuleType, module)
        elif not (found or getattr(variables.get("__spec__"), "_initializing", False)):
            _last_installed = name  # a module that is still being imported moves to the end
    return found


def is_own_class(kind: type) -> bool:
    """Whether it was defined in one of the user's files, or in a notebook."""
    module = getattr(sys.modules.get(getattr(kind, "__module__", "")), "__dict__", {})
    file = module.get("__file__")
    return not is_installed(file) if isinstance(file, str) else module.get("__name__") == "__main__"
