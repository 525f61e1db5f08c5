"""Run a user's Python file, with the modules beside it and without those of another folder."""

import sys
import sysconfig
from functools import cache
from pathlib import Path
from types import ModuleType

from adaptive_features.core.errors import JAX_MISSING, UserError, describe_failure

_INSTALLED = (Path(__file__).resolve().parents[2], Path(sysconfig.get_path("stdlib")).resolve())


@cache
def is_installed(file: str) -> bool:
    """Whether the file belongs to Python, to a library or to this package."""
    path = Path(file)
    in_library = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_library or any(map(path.resolve().is_relative_to, _INSTALLED))


def own_modules(names: set[str]) -> dict[str, str]:
    """The file or folder of each of these imported modules that is the user's."""
    found = {}
    for name in names:
        # Past the module's own __getattr__, which may import or warn.
        spec = getattr(sys.modules[name], "__dict__", {}).get("__spec__")
        places = [spec.origin] if spec and spec.has_location else []
        places += spec.submodule_search_locations or [] if spec else []
        if places and not is_installed(places[0]):
            found[name] = places[0]
    return found


class _Folder:
    """What one user's file can import. Two files may mean different modules by one name."""

    current: "_Folder | None" = None

    def __init__(self, file: Path) -> None:
        self.search_path = [*plain_search_path(), str(file.parent)]
        self.helpers: dict[str, ModuleType] = {}
        self.outside: tuple[list[str], set[str]] = [], set()

    def enter(self) -> None:
        if _Folder.current is not self:
            leave_folder()
            _Folder.current, self.outside = self, (list(sys.path), set(sys.modules))
            sys.modules.update(self.helpers)
            sys.path[:] = self.search_path


_folder = cache(_Folder)


def plain_search_path() -> list[str]:
    """`sys.path` without what any user's file has added."""
    return _Folder.current.outside[0] if _Folder.current else list(sys.path)


def leave_folder() -> None:
    if folder := _Folder.current:
        search_path, known = folder.outside
        folder.helpers = {n: sys.modules.pop(n) for n in own_modules(sys.modules.keys() - known)}
        folder.search_path, sys.path[:], _Folder.current = list(sys.path), search_path, None


def run_file(file: str) -> ModuleType:
    """The file's module. Until the next call, imports find the modules beside it."""
    _folder(Path(file)).enter()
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
