"""Expand a configured experiment into cells, with the model's class at hand.

For a user's file this runs in a child process, and all that it finds is plain data.
"""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args, get_origin

from adaptive_features.core.errors import UserError, describe_failure, unknown
from adaptive_features.core.model import Cost, Model
from adaptive_features.core.quantities import RECORDED
from adaptive_features.core.simulation import Cell, resolve_time
from adaptive_features.core.trainer import Trainer
from adaptive_features.core.validation import validate
from adaptive_features.models import ModelSource
from adaptive_features.models.own.stand_in import ancestor_of, class_of
from adaptive_features.training import TrainerSweep, load_trainer, training_of
from adaptive_features.workflow.schema import Experiment

_RESERVED = {"loss", "n", "seed", "step", "time", *RECORDED}
_OPTIONS_OF_SEL = {"method", "tolerance", "drop", "indexers"}


@dataclass(frozen=True)
class Request:
    name: str
    settings: Experiment
    source: ModelSource
    seed: int
    is_control: bool = False  # then the sequence loss has twice the noise

    @property
    def where(self) -> str:
        return f"experiments.{self.name}"


@dataclass(frozen=True)
class PlainCell:
    """A `Cell` with the settings of its model and trainer in their place."""

    model: dict[str, Any]
    loss: str
    n: int
    time: tuple[float, float, int]
    tolerance: float
    seed: int
    replicate: int
    save: tuple[str, ...]
    coupled: bool
    trainer: dict[str, Any]

    @classmethod
    def of(cls, cell: Cell) -> "PlainCell":
        plain: dict[str, Any] = {
            "model": cell.model.model_dump(),
            "trainer": training_of(cell.trainer),
        }
        return cls(**vars(cell) | plain)

    def build(self, source: ModelSource) -> Cell:
        training = dict(self.trainer)
        trainer = load_trainer(training.pop("method"))(**training)
        built: dict[str, Any] = {"model": source.load(self.seed)(**self.model), "trainer": trainer}
        return Cell(**vars(self) | built)


@dataclass(frozen=True)
class Shape:
    """What is known of an experiment before its cells are spelt out."""

    model: str  # the name of a built-in model, or of the user's class
    ancestor: str  # of its stand-in
    bases: list[str]  # the modules of its classes
    has_kernels: bool
    swept: list[str]  # parameters
    grid: dict[str, list[Any]]

    @property
    def size(self) -> int:
        return math.prod(map(len, self.grid.values()))


class Expansion:
    def __init__(self, request: Request) -> None:
        self.request, self.settings, self.where = request, request.settings, request.where
        self.model_class = self._load_class()
        self.training = TrainerSweep(self.settings.training, f"{self.where}.training")
        for clash in self.training.axes.keys() & self.model_class.model_fields:
            raise UserError(
                f"{self.where}.training.{clash}: the model has a parameter of that name"
            )
        grid: dict[str, list[Any]] = {"loss": self._losses(), "n": sorted(self.settings.n)}
        self.fixed, self.swept = self._split_parameters()
        for name in _OPTIONS_OF_SEL & self.swept.keys():
            raise UserError(
                f"{self.where}.parameters.{name}: rename this parameter to sweep it, since "
                f"`.sel({name}=…)` is an option of xarray's and would select nothing"
            )
        self.shape = Shape(
            request.source.name or self.model_class.__name__,
            ancestor_of(self.model_class),
            [base.__module__ for base in self.model_class.__mro__],
            self.model_class.compile is not Model.compile,
            list(self.swept),
            grid | self.swept | self.training.axes,
        )

    @cached_property
    def cells(self) -> list[tuple[dict[str, Any], PlainCell]]:
        """Each with its place in the grid."""
        return [(at, PlainCell.of(cell)) for at, cell in self._cells]

    @cached_property
    def costs(self) -> list[Cost | str]:
        """Of one run in each cell, or why the first such cell cannot give true numbers."""
        costs: list[Cost | str] = []
        for _, cell in self._cells:
            try:
                cell.check()
                costs.append(cell.trainer.cost(cell.model, cell.loss, cell.n, cell.times))
            except (Exception, SystemExit) as error:  # a user's model may raise anything
                return [*costs, describe_failure(error, self.request.source.file)]
        return costs

    def _load_class(self) -> type[Model]:
        try:
            found = self.request.source.load(self.request.seed)
            if clashes := _RESERVED & set(found.model_fields):
                raise UserError(f"rename the parameter {min(clashes)!r}: results use that name")
            if found.inner_products is not class_of(ancestor_of(found)).inner_products:
                raise UserError("`inner_products` cannot be replaced: studies use that of the base")
        except UserError as error:
            raise UserError(f"{self.where}.model: {error}") from error
        return found

    def _losses(self) -> list[str]:
        offered, losses = self.model_class.offered_losses(), list(self.settings.losses)
        if "losses" not in self.settings.model_fields_set:  # a data set has no sequence loss
            losses = [each for each in losses if each in offered] or losses
        for loss in (each for each in losses if each not in offered):
            raise UserError(f"{self.where}.losses: {unknown('loss', loss, offered)}")
        return losses

    def _split_parameters(self) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        """A list is swept, unless the parameter itself is a list."""
        given, fields = self.settings.parameters, self.model_class.model_fields
        swept: dict[str, list[Any]] = {}
        for key, field in fields.items():
            kinds = {get_origin(kind) for kind in (field.annotation, *get_args(field.annotation))}
            if isinstance(given.get(key), list) and tuple not in kinds:
                swept[key] = given[key]
                if not given[key] or not all(isinstance(v, int | float | str) for v in given[key]):
                    raise UserError(f"{self.where}.parameters.{key}: sweep a flat list of values")
        fixed = {key: value for key, value in given.items() if key not in swept}
        # Through the model, so that 1 and 1.0 are one value and a wrong one is named.
        first = {key: values[0] for key, values in swept.items()}
        for key, values in swept.items():
            distinct = {(type(value), value): value for value in values}.values()
            models = (self._model(fixed | first | {key: value}) for value in distinct)
            swept[key] = sorted({getattr(model, key) for model in models})
        return fixed, swept

    def _model(self, parameters: dict[str, Any]) -> Model:
        return validate(self.model_class, parameters, [self.where, "parameters"])

    def _in_window(self, model: Model, n: int) -> bool:
        window = self.settings.n_window
        if window is None:
            return True
        value = model.model_dump().get(window.parameter)
        if not isinstance(value, int | float) or value <= 0:
            problem = f"{window.parameter!r} is not a positive parameter of the model"
            raise UserError(f"{self.where}.n_window.parameter: {problem}")
        return window.low <= n / value**window.power <= window.high

    @cached_property
    def _cells(self) -> list[tuple[dict[str, Any], Cell]]:
        settings, grid, trainers, found = self.settings, self.shape.grid, self.training.trainers, []
        for values in itertools.product(*self.swept.values()):
            point = dict(zip(self.swept, values, strict=True))
            model = self._model(self.fixed | point)
            shared = settings.tolerance or model.tolerance, self.request.seed, settings.replicate
            for n, loss, (at, trainer) in itertools.product(grid["n"], grid["loss"], trainers):
                if self._in_window(model, n):
                    # The empirical run is the same with a partner or without, so it has one file.
                    coupled = settings.coupled and not (loss == "empirical" and model.can_couple)
                    time, save = self._time(model, n, trainer), tuple(sorted(settings.save))
                    cell = Cell(model, loss, n, time, *shared, save, coupled, trainer)
                    if self.request.is_control:
                        cell = replace(cell, model=cell.model.noisier(n))
                    found.append(({"loss": loss, "n": n} | point | at, cell))
        if not found:
            raise UserError(f"{self.where}.n_window: no n lies in the window")
        return found

    def _time(self, model: Model, n: int, trainer: Trainer) -> tuple[float, float, int]:
        try:
            return resolve_time(model, n, self.settings.time.model_dump(exclude_none=True), trainer)
        except UserError as error:
            raise UserError(f"{self.where}.time: {error}") from error
