"""Find the random generators that a user's objects hold, however deep."""

import builtins
import gc
import random
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from types import CodeType, FrameType, ModuleType
from typing import Any

import numpy as np

from adaptive_features.installed import is_own_class, own_modules

_PLAIN = {int, float, bool, str, bytes, type(None), np.ndarray, CodeType, FrameType}


_of_last_model: tuple[object, dict[str, Any]] = (None, {})


def top_level_generators(model: object) -> dict[str, Any]:
    """The generators in the user's modules, the model's classes and its private attributes, named
    by the variable that holds each.
    """
    global _of_last_model
    if _of_last_model[0] is not model:  # pydantic gives each model its own copy of `_rng = …`
        private = getattr(model, "__pydantic_private__", None) or {}
        _of_last_model = model, generators_in({f"self/{k}": v for k, v in private.items()})
    return _top_level(type(model), len(sys.modules)) | _of_last_model[1]  # type: ignore[arg-type]


@lru_cache(maxsize=1)
def _top_level(kind: type, _modules_so_far: int) -> dict[str, Any]:
    holders = {each.__qualname__: vars(each) for each in kind.__mro__ if is_own_class(each)}
    if module := sys.modules.get(kind.__module__):
        holders["the model's module"] = vars(module)  # type: ignore[assignment]
    holders |= {name: vars(each) for name, each in sorted(own_modules().items())}  # type: ignore[misc]
    variables = {
        f"{place}/{name}": value for place in holders for name, value in holders[place].items()
    }
    # The declarations of the parameters, which are plain values, would be most of the search.
    declared = (getattr(kind, name, None) for name in ("model_fields", "__pydantic_decorators__"))
    return generators_in(variables, passing_over=declared)


def forget() -> None:
    global _of_last_model
    _of_last_model = None, {}
    _top_level.cache_clear()


def generators_in(variables: Mapping[str, Any], passing_over: Iterable[Any] = ()) -> dict[str, Any]:
    """Follow the references that Python's garbage collector sees, breadth first.

    A generator is named by the first variable that leads to it. Further ones there are numbered.
    """
    kinds: tuple[type, ...] = (np.random.BitGenerator, np.random.RandomState, random.Random)
    if torch := sys.modules.get("torch"):
        kinds += (torch.Generator,)
    found, earlier = dict[str, Any](), Counter[str]()
    seen = {id(each) for each in (vars(builtins), *passing_over)}
    level = {name: [value] for name, value in variables.items()}
    while level:
        for name, values in level.items():
            holders = []
            for value in values:
                value = value.bit_generator if type(value) is np.random.Generator else value
                if type(value) in _PLAIN or id(value) in seen:
                    continue
                seen.add(id(value))
                if issubclass(type(value), kinds) and type(value) is not random.SystemRandom:
                    found[f"{name} {earlier[name]}" if earlier[name] else name] = value
                    earlier[name] += 1
                elif not _leads_into_a_library(value):
                    holders.append(value)
            level[name] = gc.get_referents(*holders) if holders else []
        level = {name: values for name, values in level.items() if values}
    return found


def _leads_into_a_library(value: Any) -> bool:
    kind = type(value)
    if issubclass(kind, type):
        return not is_own_class(value)
    if str(kind.__module__).startswith("numba."):  # a compiled function leads to the whole compiler
        return True
    return issubclass(kind, ModuleType) or (kind is dict and "__builtins__" in value)
