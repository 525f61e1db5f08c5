"""A configured experiment's grid as plain data. For a user's file, a child process finds it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any

from adaptive_features.core.errors import UserError, describe_failure
from adaptive_features.core.model import Cost, Model
from adaptive_features.models import ModelSource, ancestor_of
from adaptive_features.models.own.signature import signature
from adaptive_features.models.own.stand_in import class_of
from adaptive_features.pipeline.config.schema import ExperimentSettings
from adaptive_features.simulation.cell import Cell
from adaptive_features.simulation.grid import Grid
from adaptive_features.simulation.plain_cell import PlainCell, plain_cell


@dataclass(frozen=True)
class Request:
    name: str
    settings: ExperimentSettings
    source: ModelSource
    seed: int
    is_control: bool = False  # then the sequence loss has twice the noise

    @property
    def where(self) -> str:
        return f"experiments.{self.name}"

    @property
    def file(self) -> str:
        return str(self.source.file)


@dataclass(frozen=True)
class FunctionRequest:
    """A figure's theory, or its own `draw`."""

    name: str
    where: str
    file: str
    function: str
    seed: int


@dataclass(frozen=True)
class Shape:
    """What is known of an experiment before its cells are listed."""

    model: str  # the name of a built-in model, or of the user's class
    ancestor: str  # the built-in model that it derives from, or "loop" or "feature_map"
    own_methods: list[str]  # of a variant
    bases: list[str]  # the modules of its classes
    has_kernels: bool
    methods: list[str]  # of its trainers
    grid: dict[str, list[Any]]
    training_axes: list[str]

    @property
    def size(self) -> int:
        return math.prod(map(len, self.grid.values()))


@dataclass(frozen=True)
class PlacedCell:
    at: dict[str, Any]
    following: dict[str, Any]
    cell: PlainCell


@dataclass(frozen=True)
class Expanded:
    """All that an `Expansion` finds."""

    shape: Shape
    cells: list[PlacedCell]
    costs: list[Cost | str]
    signatures: list[list[float]]


class Expansion:
    def __init__(self, request: Request, module: ModuleType | None = None) -> None:
        """A user's model needs the `module` that its file has made."""
        self.request, model = request, _load_class(request, module)
        # They identify each cell's data, and `costs` fills them in.
        self.signatures: list[list[float]] = []
        self.grid = Grid(model, request.settings, request.seed, (request.where,))
        self.shape = Shape(
            model=request.source.name or model.__name__,
            ancestor=ancestor_of(model),
            own_methods=list(model.own_methods()),
            bases=[base.__module__ for base in model.__mro__],
            has_kernels=model.compile is not Model.compile,
            methods=self.grid.training.values["method"],
            grid=self.grid.axes,
            training_axes=list(self.grid.training.axes),
        )

    @cached_property
    def cells(self) -> list[PlacedCell]:
        return [
            PlacedCell(at, following, plain_cell(self._as_requested(cell)))
            for at, following, cell in self.grid.cells
        ]

    @cached_property
    def costs(self) -> list[Cost | str]:
        """The cost of one run in each cell.

        The first cell that cannot give true numbers gives its reason instead.
        """
        costs: list[Cost | str] = []
        for cell in (self._as_requested(each.cell) for each in self.grid.cells):
            try:
                cell.check()
                self.signatures.append(signature(cell.model))
                costs.append(cell.trainer.cost(cell.model, cell.loss, cell.n, cell.times))
            except (Exception, SystemExit) as error:  # a user's model may raise anything
                return [*costs, describe_failure(error, self.request.source.file)]
        return costs

    def _as_requested(self, cell: Cell) -> Cell:
        return replace(cell, model=cell.model.noisier(cell.n)) if self.request.is_control else cell


def _load_class(request: Request, module: ModuleType | None) -> type[Model]:
    try:
        found = request.source.load(module)
        found.check_class()
        if found.inner_products is not class_of(ancestor_of(found)).inner_products:
            raise UserError(
                "remove the method `inner_products`: figures never import your file, so they "
                "measure distances in the coordinates that the runs store"
            )
    except UserError as error:
        raise UserError(f"{request.where}.model: {error}") from error
    return found
