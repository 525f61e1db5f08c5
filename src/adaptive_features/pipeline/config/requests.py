"""What planning asks of a model or of a user's function. For a user's file, a child answers."""

from dataclasses import dataclass, replace
from types import ModuleType

from adaptive_features.core.errors import UserError
from adaptive_features.models import ModelSource, ancestor_of
from adaptive_features.models.own.stand_in import class_of
from adaptive_features.pipeline.config.schema import ExperimentSettings
from adaptive_features.simulation.grid import Grid
from adaptive_features.simulation.outline import Outline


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

    def grid(self, module: ModuleType | None = None) -> Grid:
        """A user's model needs the `module` that its file has made."""
        try:
            model = self.source.load(module)
            model.check_class()
            if model.inner_products is not class_of(ancestor_of(model)).inner_products:
                raise UserError(
                    "remove the method `inner_products`: figures never import your file, so they "
                    "measure distances in the coordinates that the runs store"
                )
        except UserError as error:
            raise UserError(f"{self.where}.model: {error}") from error
        return Grid(model, self.settings, self.seed, (self.where,))

    def outline(self, limit: int, module: ModuleType | None = None) -> Outline:
        """A grid of more than `limit` cells is not listed.

        A user's model is checked at once, while its class is at hand.
        """
        grid = self.grid(module)
        cells = grid.cells if grid.size <= limit else []
        if self.is_control:
            cells = [replace(cell, model=cell.model.noisier(cell.n)) for cell in cells]
        name = f"{self.name} (control)" if self.is_control else self.name
        outline = Outline.of(name, self.source.name, grid, cells)
        return outline.checked(cells, self.file) if module else outline


@dataclass(frozen=True)
class FunctionRequest:
    """A figure's theory, or its own `draw`."""

    name: str
    where: str
    file: str
    function: str
    seed: int
