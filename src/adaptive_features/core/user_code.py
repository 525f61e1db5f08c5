"""Run a user's Python file, and say in one line what went wrong in it."""

import sys
import traceback
from functools import cache
from pathlib import Path
from types import ModuleType

from pydantic import PydanticUserError, ValidationError

from adaptive_features.core.errors import JAX_MISSING, UserError


class _Folder:
    """A folder of users' code. One is importable at a time, since two may share a helper's name."""

    current: "_Folder | None" = None

    def __init__(self, path: Path) -> None:
        self.path = path
        self.helpers: dict[str, ModuleType] = {}
        self.foreign: set[str] = set()

    def enter(self) -> None:
        if _Folder.current is self:
            return
        if _Folder.current:
            _Folder.current.leave()
        _Folder.current, self.foreign = self, set(sys.modules)
        sys.modules.update(self.helpers)
        sys.path.append(str(self.path))

    def leave(self) -> None:
        # By top-level name: a virtual environment may lie within the folder too.
        imported = sys.modules.keys() - self.foreign
        own = {name for name in imported if self._holds(name)}
        self.helpers = {n: sys.modules.pop(n) for n in imported if n.partition(".")[0] in own}
        if str(self.path) in sys.path:
            sys.path.remove(str(self.path))

    def _holds(self, name: str) -> bool:
        spec = getattr(sys.modules[name], "__spec__", None)
        places = (spec.submodule_search_locations or [spec.origin]) if spec else []
        return any(place and Path(place).parent == self.path for place in places)


_folder = cache(_Folder)


def run_file(file: str) -> ModuleType:
    """The file's module. Until the next call, imports find the modules beside it."""
    _folder(Path(file).parent).enter()
    return _execute(file)


@cache
def _execute(file: str) -> ModuleType:
    """Run the source itself: cached bytecode misses an edit made within the same second."""
    module = ModuleType(f"user_model_{_execute.cache_info().misses}")
    module.__file__ = file
    sys.modules[module.__name__] = module
    writes_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        exec(compile(Path(file).read_bytes(), file, "exec"), vars(module))
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "jax":
            raise UserError(JAX_MISSING) from error
        raise UserError(describe_failure(error, file)) from error
    finally:
        sys.dont_write_bytecode = writes_no_bytecode
    return module


def describe_failure(error: BaseException, file: str | None) -> str:
    """One line, with the place in the user's file if the error passed through it."""
    if isinstance(error, UserError):
        return str(error)
    lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == file]
    place = f"{file}, line {lines[-1]}: " if lines else ""
    if isinstance(error, PydanticUserError) and "annotat" in error.message:
        return f"{place}give each of the model's parameters a type, as in `k: int = 6`"
    if isinstance(error, ValidationError) and error.errors()[0]["type"] == "frozen_instance":
        return f"{place}a model cannot set its own attributes: compute the value where it is used"
    return f"{place}{type(error).__name__}: {next(iter(str(error).splitlines()), '')}"
