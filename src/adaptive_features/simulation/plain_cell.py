"""A cell as plain data, which a plan can hash and store without the model's class."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from adaptive_features.simulation.times import Times

if TYPE_CHECKING:  # these load NumPy, which must wait until a job has set its threads
    from adaptive_features.core.model import Model
    from adaptive_features.simulation.cell import Cell


@dataclass(frozen=True)
class PlainCell:
    """A `Cell`, with the settings of its model and its trainer in their place."""

    parameters: dict[str, Any]
    loss: str
    n: int
    time: Times
    tolerance: float
    seed: int
    replicate: int
    save: tuple[str, ...]
    coupled: bool
    training: dict[str, Any]


def plain_cell(cell: "Cell") -> PlainCell:
    from adaptive_features.training import training_of

    settings = {key: value for key, value in vars(cell).items() if key not in ("model", "trainer")}
    parameters = cell.model.model_dump(mode="json")
    return PlainCell(parameters=parameters, training=training_of(cell.trainer), **settings)


def built_cell(plain: PlainCell, model: type["Model"]) -> "Cell":
    from adaptive_features.simulation.cell import Cell
    from adaptive_features.training import load_trainer

    settings, training = dict(vars(plain)), dict(plain.training)
    del settings["parameters"], settings["training"]
    trainer = load_trainer(training.pop("method"))(**training)
    return Cell(model=model(**plain.parameters), trainer=trainer, **settings)
