"""An experiment's grid as plain data, so that plans and studies need no user's class."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from adaptive_features.core.errors import describe_failure
from adaptive_features.core.model import Cost
from adaptive_features.models import ancestor_of
from adaptive_features.models.own.signature import signature
from adaptive_features.models.own.stand_in import stand_in
from adaptive_features.simulation.cell import Cell
from adaptive_features.simulation.grid import Grid
from adaptive_features.simulation.plain_cell import PlainCell
from adaptive_features.training import load_trainer


@dataclass(frozen=True)
class Outline:
    """What planning knows of an experiment. A study's `check` gets these in place of the runs."""

    name: str
    model: str  # the name of a built-in model, or of the user's class
    ancestor: str  # the built-in model that it is or varies, or else "loop" or "feature_map"
    own_methods: list[str]  # of a variant
    modules: list[str]  # of its classes and its trainers
    has_kernels: bool
    save: tuple[str, ...]
    runs: int
    replicate: int
    grid: dict[str, list[Any]]
    training_axes: list[str]
    cells: list[PlainCell]
    # For each cell, once it is `checked`: the cost of one run, and a few numbers that identify its
    # data. They end before the first cell that cannot give true numbers, which gives the `refusal`.
    costs: list[Cost] = field(default_factory=list)
    signatures: list[list[float]] = field(default_factory=list)
    refusal: str = ""

    @classmethod
    def of(cls, name: str, model_name: str, grid: Grid, cells: Iterable[Cell]) -> "Outline":
        model, sweep = grid.model_class, grid.sweep
        trainers = map(load_trainer, grid.training.values["method"])
        return cls(
            name=name,
            model=model_name or model.__name__,
            ancestor=ancestor_of(model),
            own_methods=list(model.own_methods()),
            modules=[each.__module__ for each in (*trainers, *model.__mro__)],
            has_kernels=model.has_kernels(),
            save=sweep.save,
            runs=sweep.runs,
            replicate=sweep.replicate,
            grid=grid.axes,
            training_axes=list(grid.training.axes),
            cells=[cell.plain() for cell in cells],
        )

    def checked(self, cells: Iterable[Cell], file: str | None = None) -> "Outline":
        """`file` is that of a user's model."""
        costs, signatures = list[Cost](), list[list[float]]()
        try:
            for cell in cells:
                cell.check()
                signatures.append(signature(cell.model))
                costs.append(cell.trainer.cost(cell.model, cell.loss, cell.n, cell.times))
        except (Exception, SystemExit) as error:  # a user's model may raise anything
            return replace(self, costs=costs, refusal=describe_failure(error, file))
        return replace(self, costs=costs, signatures=signatures)

    @property
    def size(self) -> int:
        return math.prod(map(len, self.grid.values()))

    @property
    def following(self) -> list[str]:
        """The coordinates that ratios give."""
        return [name.replace("time_unit", "time_ratio") for name in self.cells[0].following]

    @cached_property
    def models(self) -> list[Any]:
        """A stand-in for each cell's."""
        return [stand_in(self.ancestor, cell.parameters) for cell in self.cells]

    def sweeps(self, name: str) -> bool:
        return name in self.grid or f"{name}_ratio" in self.grid
