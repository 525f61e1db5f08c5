"""How parameters move, and when they stop. The method NAME is `TRAINER` in NAME.py."""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.core.trainer import Trainer
from adaptive_features.core.validation import validate

SHARED_CODE = "stepping"


def methods() -> list[str]:
    return [each.name for each in pkgutil.iter_modules(__path__) if each.name != SHARED_CODE]


def load_trainer(method: str) -> type[Trainer]:
    return import_module(f"{__name__}.{method}").TRAINER


def training_of(trainer: Trainer) -> dict[str, Any]:
    return {"method": trainer.method} | trainer.settings()


def dimension(key: str) -> str:
    """The name of a swept key's dimension.

    `step` already counts the recorded times, and `.sel(method=…)` is an option of xarray's.
    """
    return {"step": "step_size", "method": "trainer"}.get(key, key)


class TrainerSweep:
    """The lists in `training` as axes. Where methods are swept, each takes the keys that it has."""

    def __init__(self, given: Mapping[str, Any], where: str) -> None:
        self.where, self.values = where, _checked_values(given, where)
        swept = [key for key in self.values if _is_list(given.get(key))]
        self.axes = {dimension(key): self.values[key] for key in swept}

    def trainer(self, at: Mapping[str, Any], numbers: Mapping[str, Any]) -> Trainer:
        """At this place on the axes. `numbers` replace those of the keys that are not swept."""
        chosen = {
            key: at[dimension(key)] if dimension(key) in self.axes else numbers.get(key, values[0])
            for key, values in self.values.items()
        }
        kind = load_trainer(chosen["method"])
        settings = {key: value for key, value in chosen.items() if key in kind.model_fields}
        return validate(kind, settings, [self.where])


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def _checked_values(given: Mapping[str, Any], where: str) -> dict[str, list[Any]]:
    given = {"method": "flow"} | {key: value for key, value in given.items() if value is not None}
    swept = [key for key, value in given.items() if _is_list(value)]
    lists = {key: list(value) if key in swept else [value] for key, value in given.items()}
    for key in (key for key in swept if not lists[key]):
        raise UserError(f"{where}.{key}: expected at least one entry")
    for method in (method for method in lists["method"] if method not in methods()):
        raise UserError(f"{where}.method: {unknown('method', method, methods())}")
    classes = {method: load_trainer(method) for method in lists.pop("method")}

    keys = {"method": None} | {key: None for each in classes.values() for key in each.model_fields}
    for key in (key for key in lists if key not in keys):
        if key not in ("momentum", "weight_decay") or given[key] != 0:
            raise UserError(
                f"{where}.{key}: for {' and '.join(classes)}, {unknown('key', key, keys)}"
            )

    values: dict[str, list[Any]] = {"method": list(classes)}
    for key, listed in lists.items():
        takers = [each for each in classes.values() if key in each.model_fields]
        for taker in takers[:1]:  # validated by a trainer, so that 1 and 1.0 are one value
            first = {k: v[0] for k, v in lists.items() if k in taker.model_fields}
            checked = (validate(taker, first | {key: value}, [where]) for value in listed)
            distinct = {getattr(each, key) for each in checked}
            values[key] = sorted(distinct, key=lambda value: (value is not None, value))
    return values
