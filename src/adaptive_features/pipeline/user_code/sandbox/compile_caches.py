"""Let runs share what JAX and numba compile, through those libraries' caches on disk.

JAX's key is the traced program, which holds every constant. numba's leaves out the globals that a
function reads, and so would give one run the constants of another. Here it gets them.
"""

import hashlib
import os
import pickle
import time
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from adaptive_features.installed import is_installed

_FOLDERS = (
    "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR",
    "NUMBA_CACHE_DIR",
    "JAX_COMPILATION_CACHE_DIR",
)
UNCACHED_SECONDS: dict[str, float] = {}  # that numba has spent on each function with no cache


@cache
def keep_in(folder: Path) -> None:
    """Call before those libraries load."""
    os.environ |= dict.fromkeys(_FOLDERS, str(folder))
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    # Another run is just writing that entry, so this one compiles for itself.
    warnings.filterwarnings("ignore", "Error reading persistent compilation cache entry")


@cache
def mend_numba() -> None:
    """Call once numba is imported."""
    from numba.core import caching, event

    load = caching.Cache.load_overload

    def load_overload(self: Any, signature: Any, context: Any) -> Any:
        """numba calls this before it compiles and saves."""
        if not is_installed(self._py_func.__code__.co_filename):
            try:
                key = hashlib.sha256(pickle.dumps([str(signature), *_constants(self._py_func, [])]))
            except (pickle.PicklingError, TypeError, AttributeError):
                self.disable()
                return None
            # An index for each key, since two processes that write one mix up its entries.
            stamp = self._impl.locator.get_source_stamp()
            self._cache_file = caching.IndexDataCacheFile(self.cache_path, key.hexdigest(), stamp)
        return load(self, signature, context)

    class Stopwatch(event.Listener):
        def on_start(self, compiling: Any) -> None:
            self.add(compiling.data["dispatcher"], -time.perf_counter())

        def on_end(self, compiling: Any) -> None:
            self.add(compiling.data["dispatcher"], time.perf_counter())

        def add(self, dispatcher: Any, seconds: float) -> None:
            function = dispatcher.py_func
            if not (is_installed(function.__code__.co_filename) or dispatcher.stats.cache_path):
                UNCACHED_SECONDS[function.__name__] = (
                    UNCACHED_SECONDS.get(function.__name__, 0) + seconds
                )

    caching.Cache.load_overload = load_overload  # type: ignore[method-assign]
    event.register("numba:compile", Stopwatch())


def _constants(value: Any, seen: list[Any], names: tuple[str, ...] = ()) -> Iterator[Any]:
    """All that numba would compile into a function. Of a module, it may read these `names`."""
    value = getattr(value, "__wrapped__", value) if callable(value) else value
    if isinstance(value, ModuleType | FunctionType):
        if (value, names) in seen:
            return
        seen.append((value, names))
        yield getattr(value, "__qualname__", value.__name__)
    if isinstance(value, ModuleType):
        for name in (name for name in names if name in vars(value)):
            yield from _constants(vars(value)[name], seen, names)
    elif isinstance(value, FunctionType) and not is_installed(value.__code__.co_filename):
        codes = list(_nested(value.__code__))
        yield [(code.co_firstlineno, code.co_code, code.co_names) for code in codes]
        yield [repr(c) for code in codes for c in code.co_consts if not isinstance(c, CodeType)]
        names = tuple(name for code in codes for name in code.co_names)
        read = [value.__globals__.get(name) for name in names]
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        for each in (*read, *cells, *(value.__defaults__ or ())):
            yield from _constants(each, seen, names if isinstance(each, ModuleType) else ())
    elif hasattr(value, "class_type"):
        raise TypeError("the methods of a jitclass may read any global")
    elif not isinstance(value, FunctionType):
        yield value


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        yield from _nested(constant) if isinstance(constant, CodeType) else ()
