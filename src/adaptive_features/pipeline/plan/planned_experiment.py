"""A planned experiment: its cells, and their keys."""

from dataclasses import dataclass
from functools import cached_property

from adaptive_features.core.model import ALTERED
from adaptive_features.models.own.stand_in import stand_in
from adaptive_features.pipeline.config.expansion import Expanded, Expansion, Request
from adaptive_features.pipeline.keys.fingerprints import Code
from adaptive_features.pipeline.keys.implicit_inputs import Named
from adaptive_features.pipeline.manifest import Program
from adaptive_features.pipeline.plan.cutting import MOST_RUNS
from adaptive_features.pipeline.user_code.inspecting.inspection import OwnPlanning
from adaptive_features.simulation.plain_cell import PlainCell
from adaptive_features.store.files import FORMAT_VERSION, digest
from adaptive_features.store.index import Record, StoredFile
from adaptive_features.studies.study import Outline, OutlinedCell


@dataclass(frozen=True)
class PlannedCell:
    file: StoredFile  # as if one file held all its seeds. Its name ends in the cell's key
    cell: PlainCell
    named: Named | None  # what a user's code and this cell's parameters name


class PlannedExperiment:
    """An experiment's cells. Their number is known before `cells` lists them."""

    def __init__(
        self,
        request: Request,
        expansion: Expansion | Expanded,
        code: Code,
        block: int | None,
        own: OwnPlanning | None,
    ) -> None:
        self.request, self.expansion = request, expansion
        self.settings, self.where, self.shape = request.settings, request.where, expansion.shape
        self.name = f"{request.name} (control)" if request.is_control else request.name
        self.own, project = own, own.project if own else None
        self.program = Program(
            self.shape.model, self.shape.ancestor, request.source.file, code, project
        )
        is_long = self.settings.resources.minutes or self.settings.resources.gpus
        self.stated_block = self.settings.block or block
        self.block = self.stated_block or (1 if is_long else None)
        self.least_jobs = self.shape.size * -(-self.settings.runs // (self.block or MOST_RUNS))

    @cached_property
    def cells(self) -> list[PlannedCell]:
        model, found = self.program.model, []
        for placed in self.expansion.cells:
            cell = placed.cell
            named = self.own.named(cell.parameters.values()) if self.own else None
            inputs = [self.program.code.fingerprint, named and named.fingerprint]
            key = digest([FORMAT_VERSION, model, inputs, cell])
            name = f"seeds0-{self.settings.runs - 1}_{key}.nc"
            path = f"trajectories/{model}/{cell.loss}/n{cell.n}/{name}"
            found.append(PlannedCell(StoredFile(path, placed.at, placed.following), cell, named))
        return found

    @property
    def named(self) -> list[Named]:
        return list({id(each.named): each.named for each in self.cells if each.named}.values())

    @cached_property
    def outline(self) -> Outline:
        settings, shape, placed = self.settings, self.shape, self.expansion.cells
        cells = [
            OutlinedCell(stand_in(shape.ancestor, cell.parameters), cell.loss, cell.n, cell.time)
            for cell in (each.cell for each in placed)
        ]
        following = [name.replace("time_unit", "time_ratio") for name in placed[0].following]
        return Outline(
            self.name,
            shape.model,
            shape.ancestor,
            settings.save,
            settings.runs,
            settings.replicate,
            shape.grid,
            following,
            cells,
        )

    @cached_property
    def record(self) -> Record:
        """With one file for each cell, so it is the same however the seeds are stored."""
        settings, shape, first = self.settings, self.shape, self.cells[0]
        varying = {*shape.grid, *first.file.following}
        if self.request.is_control:
            varying.update(ALTERED)
        return Record(
            model=shape.model,
            built_in=self.program.file is None,
            ancestor=shape.ancestor,
            own_methods=shape.own_methods,
            parameters={
                key: value
                for key, value in first.cell.parameters.items()
                if key not in varying and self._is_shared(key, value)
            },
            grid=shape.grid,
            runs=settings.runs,
            seed=self.request.seed,
            replicate=settings.replicate,
            is_control=self.request.is_control,
            coupled=settings.coupled,
            method=first.cell.training["method"],
            training=settings.training,
            training_axes=shape.training_axes,
            time=_without_blanks(settings.time),
            tolerance=first.cell.tolerance,
            save=sorted(settings.save),
            code_fingerprint=self.program.code.fingerprint,
            files=[each.file for each in self.cells],
        )

    def _is_shared(self, key: str, value: object) -> bool:
        """A model may derive a parameter from those that are swept."""
        return all(each.cell.parameters[key] == value for each in self.expansion.cells)


def _without_blanks(time: object) -> object:
    if isinstance(time, dict):
        return {key: value for key, value in time.items() if value is not None}
    return time
