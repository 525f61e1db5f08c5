"""One file for each built-in model, and the loader for these and for users' own files."""

import inspect
import pkgutil
from dataclasses import dataclass
from importlib import import_module

from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Model
from adaptive_features.core.user_code import run_file


def built_in_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


@dataclass(frozen=True)
class ModelSource:
    """A built-in model by its name, or a class in a user's file. One class needs no name."""

    name: str
    file: str | None = None

    def load(self) -> type[Model]:
        module = run_file(self.file) if self.file else import_module(f"{__name__}.{self.name}")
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
        if model.__init__ is not Model.__init__:
            raise UserError(
                f"{model.__name__} needs no __init__: declare each parameter in the class, as in "
                "`k: int = 6`"
            )
        return model
