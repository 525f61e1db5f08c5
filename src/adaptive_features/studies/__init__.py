"""One file for each kind of figure: what it needs, its table and its claims."""

import pkgutil
from importlib import import_module
from types import ModuleType


def kinds() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.ispkg)


def load_study(kind: str) -> ModuleType:
    """The module, with its `STUDY` and its `analyse`."""
    return import_module(f"{__name__}.{kind}")
