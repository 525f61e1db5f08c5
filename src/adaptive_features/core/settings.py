"""The base of all that a user configures: closed, strictly typed, and read as people type it."""

import math
import re
from collections.abc import Mapping
from enum import EnumType
from pathlib import Path
from typing import Annotated, Any, NoReturn, get_args, get_origin

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

_NUMBER = re.compile(r" *[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)? *")


class FrozenDict(dict[Any, Any]):
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("a parameter cannot be changed: change a copy, `dict(self.NAME)`")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse


def hashable(value: Any) -> Any:
    """With tuples for the lists that JSON gives back, and frozen mappings for its dicts."""
    if isinstance(value, Mapping):
        return FrozenDict({key: hashable(each) for key, each in value.items()})
    return tuple(map(hashable, value)) if isinstance(value, list | tuple) else value


class Settings(BaseModel):
    """Closed and strictly typed: a misspelt key, or `true` for a number, is an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        validate_default=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, given: Any) -> Any:
        return cls.tidied(given)

    @classmethod
    def tidied(cls, given: Any) -> Any:
        """The values as people type them, in the types that the fields declare."""
        if not isinstance(given, dict):
            return given
        fields = cls.model_fields
        return {
            key: _tidied(value, _types_in(fields[key].annotation) if key in fields else [])
            for key, value in given.items()
        }

    def plain_value(self, key: str) -> Any:
        """The value as results store it: a path as text, and a member of an enum by its value."""
        return hashable(self.model_dump(mode="json", include={key})[key])


def _types_in(annotation: Any) -> list[Any]:
    """The types of the single values that an annotation allows, apart from None."""
    if get_origin(annotation) is Annotated:
        return _types_in(get_args(annotation)[0])
    kinds = [kind for kind in get_args(annotation) if kind not in (type(None), ...)]
    return [each for kind in kinds for each in _types_in(kind)] if kinds else [annotation]


def is_whole_number(annotation: Any) -> bool:
    return int in _types_in(annotation) and float not in _types_in(annotation)


def takes_mapping(annotation: Any) -> bool:
    kind = get_origin(annotation) or annotation
    is_mapping = isinstance(kind, type) and issubclass(kind, Mapping)
    return is_mapping or any(map(takes_mapping, get_args(annotation)))


def _tidied(value: Any, types: list[Any]) -> Any:
    """Convert to Python's own hashable types. 1e4 and 1.0 are accepted where an integer is due."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return tuple(_tidied(item, types) for item in value)
    for kind in types:
        if isinstance(kind, EnumType):
            for member in kind.__members__.values():  # type: ignore[var-annotated]
                if value in (member.value, member.name):
                    return member
        if kind is Path and isinstance(value, str) and str not in types:
            return Path(value).expanduser()
    only_numbers_fit = types and all(kind in (int, float) for kind in types)
    if only_numbers_fit and isinstance(value, str) and _NUMBER.fullmatch(value):  # in quotes
        value = int(value) if value.strip().isdecimal() else float(value)
    if not (isinstance(value, float) and math.isfinite(value)):
        return value
    # np.geomspace(4, 32, 4) holds 7.999999999999999.
    leeway = 1e-12 if int in types and float not in types else 0
    return round(value) if math.isclose(value, round(value), rel_tol=leeway) else value
