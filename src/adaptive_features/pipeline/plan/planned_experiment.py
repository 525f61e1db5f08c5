"""A planned experiment: its cells, and their keys."""

from dataclasses import dataclass
from functools import cached_property

from adaptive_features.core.errors import UserError
from adaptive_features.core.model import ALTERED, Cost
from adaptive_features.pipeline.config.requests import Request
from adaptive_features.pipeline.keys.fingerprints import Code
from adaptive_features.pipeline.keys.implicit_inputs import Named
from adaptive_features.pipeline.plan.cutting import MOST_RUNS
from adaptive_features.pipeline.user_code.inspecting.inspection import Inspection
from adaptive_features.simulation.cell import Cell
from adaptive_features.simulation.outline import Outline
from adaptive_features.simulation.plain_cell import PlainCell
from adaptive_features.store.files import FORMAT_VERSION, digest
from adaptive_features.store.index import Record, StoredFile


@dataclass(frozen=True)
class PlannedCell:
    experiment: "PlannedExperiment"
    index: int  # among that experiment's cells
    plain: PlainCell
    named: Named | None  # what a user's code and this cell's parameters name
    path: str  # as if one file held all its seeds. Its name ends in the cell's key

    @property
    def where(self) -> str:
        loss, n = self.plain.loss, self.plain.n
        return self.experiment.where + (f", {loss} loss, n={n}" if n else "")

    @property
    def cost(self) -> Cost:
        """Of one run. Raises a `UserError` if the cell cannot give true numbers."""
        if self.index >= len((checked := self.experiment.checked).costs):
            raise UserError(f"{self.where}: {checked.refusal}")
        return checked.costs[self.index]


class PlannedExperiment:
    def __init__(
        self,
        request: Request,
        outline: Outline,
        code: Code,
        block: int | None,
        own: Inspection | None,
    ) -> None:
        self.request, self.outline, self.code, self.own = request, outline, code, own
        self.name, self.settings, self.where = outline.name, request.settings, request.where
        self.file = request.source.file  # of a user's model
        is_long = self.settings.resources.minutes or self.settings.resources.gpus
        self.stated_block = self.settings.block or block
        self.block = self.stated_block or (1 if is_long else None)
        self.least_jobs = outline.size * -(-self.settings.runs // (self.block or MOST_RUNS))

    @cached_property
    def cells(self) -> list[PlannedCell]:
        model, found = self.outline.model, []
        for index, cell in enumerate(self.outline.cells):
            named = self.own.named(cell.parameters.values()) if self.own else None
            inputs = [self.code.fingerprint, named and named.fingerprint]
            key = digest([FORMAT_VERSION, model, inputs, cell.settings])
            name = f"seeds0-{self.settings.runs - 1}_{key}.nc"
            path = f"trajectories/{model}/{cell.loss}/n{cell.n}/{name}"
            found.append(PlannedCell(self, index, cell, named, path))
        return found

    @cached_property
    def checked(self) -> Outline:
        """A built-in model is checked only if a command needs its runs."""
        if self.file:
            return self.outline
        model = self.request.source.load()
        return self.outline.checked(Cell.of(cell, model) for cell in self.outline.cells)

    @property
    def named(self) -> list[Named]:
        return list({id(each.named): each.named for each in self.cells if each.named}.values())

    @cached_property
    def record(self) -> Record:
        """With one file for each cell, so it is the same however the seeds are stored."""
        settings, outline, first = self.settings, self.outline, self.outline.cells[0]
        varying = {*outline.grid, *first.following}
        if self.request.is_control:
            varying.update(ALTERED)
        return Record(
            model=outline.model,
            built_in=self.file is None,
            ancestor=outline.ancestor,
            own_methods=outline.own_methods,
            parameters={
                key: value
                for key, value in first.parameters.items()
                if key not in varying and self._is_shared(key, value)
            },
            grid=outline.grid,
            runs=settings.runs,
            seed=self.request.seed,
            replicate=settings.replicate,
            is_control=self.request.is_control,
            coupled=settings.coupled,
            method=first.training["method"],
            training=settings.training,
            training_axes=outline.training_axes,
            time=_without_blanks(settings.time),
            tolerance=first.tolerance,
            save=sorted(settings.save),
            code_fingerprint=self.code.fingerprint,
            files=[
                StoredFile(each.path, each.plain.at, each.plain.following) for each in self.cells
            ],
        )

    def _is_shared(self, key: str, value: object) -> bool:
        """A model may derive a parameter from those that are swept."""
        return all(cell.parameters[key] == value for cell in self.outline.cells)


def _without_blanks(time: object) -> object:
    if isinstance(time, dict):
        return {key: value for key, value in time.items() if value is not None}
    return time
