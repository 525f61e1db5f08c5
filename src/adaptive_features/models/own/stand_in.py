"""A model as plans and studies see it. They never import a user's file."""

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

from pydantic import create_model

from adaptive_features.core.model import Model
from adaptive_features.core.settings import hashable
from adaptive_features.models import ModelSource
from adaptive_features.models.own.base import OwnModel


class _Loop(OwnModel):
    has_own_loop: ClassVar[bool] = True


@cache
def class_of(ancestor: str) -> type[Model]:
    own: dict[str, type[Model]] = {"loop": _Loop, "feature_map": OwnModel}
    return own.get(ancestor) or ModelSource(ancestor).load()


@cache
def _with_fields(ancestor: str, names: tuple[str, ...]) -> type[Model]:
    base = class_of(ancestor)
    own: dict[str, Any] = {name: (Any, None) for name in names if name not in base.model_fields}
    return create_model(base.__name__, __base__=base, **own) if own else base


def stand_in(ancestor: str, parameters: Mapping[str, Any]) -> Model:
    """A built-in model itself. For a user's, its parameters with its ancestor's L2 geometry."""
    return _with_fields(ancestor, tuple(parameters)).model_construct(
        **{key: hashable(value) for key, value in parameters.items()}
    )
