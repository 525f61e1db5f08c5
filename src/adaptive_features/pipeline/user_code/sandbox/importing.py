"""Import a user's file as Python would: under its own name, with its folder on the path."""

import linecache
import os
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source, module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from adaptive_features.core.errors import JAX_MISSING, UserError, describe_failure
from adaptive_features.core.streams import Streams
from adaptive_features.models.own.generators import alike_in_every_job, importing, seeded
from adaptive_features.pipeline.user_code.guardian import TEMPORARY
from adaptive_features.pipeline.user_code.sandbox.hooks import unguarded
from adaptive_features.store.files import digest, replacing

_RUN_FOLDER = "AFP_RUN_FOLDER"  # a variable, so that all runs can share their stand-ins
_IN_A_CHILD = """import importlib, os, sys
from adaptive_features.pipeline.user_code.sandbox.importing import OwnLoader, import_file
sys.path.remove(os.path.dirname(__file__))
del sys.modules[__name__]
import_file({name!r}, OwnLoader(os.environ[{variable!r}] + {copy!r}, {original!r}), {seed})
importlib.import_module(__name__)
"""


@cache
def compiled(source: bytes, original: str) -> tuple[CodeType, list[str]]:
    """With its lines. Compiling executes nothing, so a job may do it once for all its runs."""
    code = compile(source, original, "exec", dont_inherit=True)
    return code, decode_source(source).splitlines(keepends=True)


class OwnLoader(SourceFileLoader):
    """Runs the copy of a file. Tracebacks name the original, and show the copy's lines."""

    def __init__(self, copy: str, original: str) -> None:
        super().__init__("", copy)
        self.original = original

    def exec_module(self, module: ModuleType) -> None:
        with unguarded():
            self.name, source = module.__name__, self.get_data(self.path)
        code, lines = compiled(source, self.original)
        linecache.cache[self.original] = (len(source), None, lines, self.original)
        with importing(module):
            exec(code, vars(module))

    def get_filename(self, name: str | None = None) -> str:
        return self.path


def module_name(file: str) -> str:
    name = Path(file).stem.replace(".", "_")
    while name in sys.modules or name in sys.stdlib_module_names:
        name += "_"
    return name


def import_file(name: str, loader: OwnLoader, seed: int) -> ModuleType:
    """What the file draws at its top follows from the root `seed`."""
    try:
        with alike_in_every_job(Streams(seed, "", 0, 0).shared("import")):
            return import_module(name) if "." in name else _execute(name, loader)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "jax":
            raise UserError(JAX_MISSING) from error
        raise UserError(describe_failure(error, loader.original)) from error


def _execute(name: str, loader: OwnLoader) -> ModuleType:
    spec = spec_from_file_location(
        name, loader.path, loader=loader, submodule_search_locations=None
    )
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    loader.exec_module(module)
    return module


def seeded_for_functions(seed: int) -> AbstractContextManager[None]:
    """What a user's theory, figure or number draws also follows from the root seed."""
    return seeded(Streams(seed, "", 0, 0).shared("figure"))


def import_alike_in_children(
    module: ModuleType, others: Iterable[str], seed: int, run_folder: Path
) -> None:
    """A spawned process imports the user's modules afresh, and would draw another teacher.

    It inherits our path. So it finds stand-ins there first, which import the file as we did.
    """
    loader: Any = module.__loader__
    os.environ[_RUN_FOLDER] = str(run_folder)
    places = {"copy": loader.path.removeprefix(str(run_folder)), "original": loader.original}
    source = _IN_A_CHILD.format(name=module.__name__, seed=seed, variable=_RUN_FOLDER, **places)
    folder = TEMPORARY / f"stand-ins {digest(source)}"
    for name in {name.partition(".")[0] for name in others}:
        if not (stand_in := folder / f"{name}.py").exists():
            with replacing(stand_in) as temporary:
                temporary.write_text(source, encoding="utf-8")
    sys.path.insert(0, str(folder))
