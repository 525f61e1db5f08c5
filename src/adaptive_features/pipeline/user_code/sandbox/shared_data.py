"""Call a model's `dataset` in one process, and let the runs map its arrays into memory."""

import gc
import os
import pickle
import shutil
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from adaptive_features.installed import is_own_class, own_modules
from adaptive_features.models.own import data_set
from adaptive_features.models.own.base import OwnModel
from adaptive_features.pipeline.keys.implicit_inputs import Missed
from adaptive_features.pipeline.user_code.guardian import TEMPORARY

_FOLDER = TEMPORARY / "data sets"
_ARRAYS = ("x", "y", "groups", "is_test")
_MOST_KEPT = 4  # of a sweep's data sets. A job keeps its own for as long as it needs it


class Loading(NamedTuple):
    """What one call of `dataset` has done, apart from giving the arrays."""

    parameters: dict[str, Any]  # that it has read
    missed: Missed
    warnings: list[str]


def find(model: OwnModel, link: Path) -> Loading | None:
    """If this model's data set is stored, make `link` a copy of it."""
    for folder in _FOLDER.glob("stored*"):
        with suppress(OSError):  # it has just been removed
            loading = pickle.loads((folder / "loading").read_bytes())
            if all(model.plain_value(k) == v for k, v in loading.parameters.items()):
                shutil.copytree(folder, link, copy_function=os.link)
                use(model, link)
                return loading
        shutil.rmtree(link, ignore_errors=True)
    return None


def store(data: data_set.DataSet, loading: Loading, link: Path) -> None:
    """Without room for it, there is no `link`, and each run calls `dataset`."""
    try:
        link.mkdir()
        for name in _ARRAYS:
            np.save(link / name, getattr(data, name))
        (link / "classes").write_bytes(pickle.dumps(data.classes))
        (link / "loading").write_bytes(pickle.dumps(loading))
    except (OSError, pickle.PicklingError):
        shutil.rmtree(link, ignore_errors=True)
        return
    with suppress(OSError):
        _FOLDER.mkdir(exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=_FOLDER))
        shutil.copytree(link, draft, copy_function=os.link, dirs_exist_ok=True)
        draft.rename(_FOLDER / f"stored{draft.name}")
        for old in sorted(_FOLDER.glob("stored*"), key=os.path.getmtime)[:-_MOST_KEPT]:
            shutil.rmtree(old, ignore_errors=True)


def use(model: OwnModel, link: Path) -> None:
    arrays = {name: np.asarray(np.load(link / f"{name}.npy", mmap_mode="r")) for name in _ARRAYS}
    classes = pickle.loads((link / "classes").read_bytes())
    data_set.keep(model, data_set.DataSet(classes=classes, **arrays))


class Globals:
    """The state of the user's modules and of a model, to tell whether a call has changed it."""

    def __init__(self, model: OwnModel) -> None:
        self.model = model
        self.held: list[Any] = []  # so that no new object gets the id of an old one
        self.before = self._states()

    def changed(self) -> list[str]:
        now = self._states()
        return [name for name in now | self.before if now.get(name) != self.before.get(name)]

    def _states(self) -> dict[str, list[int]]:
        variables = {f"self.{k}": v for k, v in vars(self.model).items()}
        variables |= {f"self.{k}": v for k, v in (self.model.__pydantic_private__ or {}).items()}
        for name, module in own_modules().items():
            variables |= {f"{name}.{k}": v for k, v in _attributes(module).items()}
        seen: set[int] = set()
        return {name: self._state(value, seen) for name, value in variables.items()}

    def _state(self, root: Any, seen: set[int]) -> list[int]:
        found, waiting = [], [root]
        while waiting:
            found.append(id(value := waiting.pop()))
            if id(value) in seen or isinstance(value, ModuleType | CodeType):
                continue
            seen.add(id(value))
            self.held.append(value)
            if isinstance(value, type):
                waiting += _attributes(value).values() if is_own_class(value) else ()
            elif isinstance(value, FunctionType):
                waiting += [
                    vars(value),
                    value.__closure__,
                    value.__defaults__,
                    value.__kwdefaults__,
                ]
            elif (checksum := _checksum(value)) is not None:
                found.append(checksum)
            elif not (type(value) is dict and "__builtins__" in value):
                waiting += gc.get_referents(value)
        return found


def _attributes(holder: Any) -> dict[str, Any]:
    return {k: v for k, v in vars(holder).items() if not k.startswith(("__", "_abc_"))}


def _checksum(value: Any) -> int | None:
    """Of a library's object. Its pickle has the bytes of its arrays, and leaves out its caches."""
    if type(value).__module__ in ("builtins", "functools") or is_own_class(type(value)):
        return None
    with suppress(Exception):
        return zlib.crc32(pickle.dumps(value))
    return None
