"""The built-in model NAME is the file TOPIC/NAME_model.py."""

import inspect
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Model


@cache
def built_in_modules() -> dict[str, str]:
    files = sorted(Path(__file__).parent.glob("*/*_model.py"), key=lambda file: file.name)
    return {f.stem.removesuffix("_model"): f"{__name__}.{f.parent.name}.{f.stem}" for f in files}


def ancestor_of(model: type[Model]) -> str:
    """The nearest built-in model that it derives from, or else "loop" or "feature_map"."""
    names = {module: name for name, module in built_in_modules().items()}
    built_in = (names[base.__module__] for base in model.__mro__ if base.__module__ in names)
    return next(built_in, "loop" if model.has_own_loop else "feature_map")


@dataclass(frozen=True)
class ModelSource:
    """A built-in model by its name, or a class in a user's file. One class needs no name."""

    name: str
    file: str | None = None

    def load(self, module: ModuleType | None = None) -> type[Model]:
        """A user's model needs the `module` that its file has made."""
        module = module or import_module(built_in_modules()[self.name])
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
            raise UserError(
                f"{self.file} defines no subclass of adaptive_features.LoopModel or FeatureMapModel"
            )
        if missing := sorted(model.__abstractmethods__):
            raise UserError(f"{model.__name__} must also define {', '.join(missing)}")
        if model.__init__ is not Model.__init__:
            raise UserError(
                f"{model.__name__} needs no __init__: declare each parameter in the class, as in "
                "`k: int = 6`"
            )
        return model
