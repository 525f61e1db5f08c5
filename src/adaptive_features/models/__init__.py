"""One file for each built-in model, and the loader for these and for users' own files."""

import inspect
import pkgutil
import sys
import traceback
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from adaptive_features.core.errors import JAX_MISSING, UserError
from adaptive_features.core.model import Model


def built_in_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


@dataclass(frozen=True)
class ModelSource:
    """A built-in model by its name, or a class in a user's file. One class needs no name."""

    name: str
    file: str | None = None

    def load(self) -> type[Model]:
        module = _run_file(self.file) if self.file else import_module(f"{__name__}.{self.name}")
        found = {
            name: value
            for name, value in vars(module).items()
            if inspect.isclass(value)
            and issubclass(value, Model)
            and value.__module__ == module.__name__
        }
        if self.file and self.name in found:
            model = found[self.name]
        elif len(found) == 1 and not (self.file and self.name):
            (model,) = found.values()
        elif found:
            raise UserError(
                f"name one of the models in the file, as FILE:CLASS: {', '.join(found)}"
            )
        else:
            raise UserError(f"{self.file} defines no subclass of adaptive_features.FeatureMapModel")
        if missing := sorted(model.__abstractmethods__):
            raise UserError(f"{model.__name__} must also define {', '.join(missing)}")
        return model


@cache
def _run_file(file: str) -> ModuleType:
    """Run the source itself: cached bytecode misses an edit made within the same second."""
    module = ModuleType(f"user_model_{len(sys.modules)}")
    module.__file__ = file
    sys.modules[module.__name__] = module
    sys.path.append(str(Path(file).parent))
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
    return f"{place}{type(error).__name__}: {next(iter(str(error).splitlines()), '')}"
