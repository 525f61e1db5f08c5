"""What a study declares. Its file also has `analyse(findings, **roles, **options)`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from adaptive_features.core.model import Model
from adaptive_features.core.quantities import Quantity

BOTH = ("sequence", "empirical")
RESOLVED_TIMES = 8  # fewer recorded times say nothing about the path between them


class Outline(NamedTuple):
    """What planning knows of an experiment."""

    name: str
    model: str
    losses: tuple[str, ...]
    save: tuple[str, ...]
    swept: tuple[str, ...]
    replicate: int
    cells: list[tuple[Model, str, int, tuple[float, float, int]]]  # model, loss, n and times
    grid: Mapping[str, list[Any]]

    @property
    def sweeps_n(self) -> bool:
        return len({n for _, _, n, _ in self.cells}) > 1

    @property
    def resolves_time(self) -> bool:
        return self.cells[0][3][2] >= RESOLVED_TIMES


@dataclass(frozen=True)
class Role:
    """What each experiment in this role must offer."""

    purpose: str = ""
    models: tuple[str, ...] = ()  # one of these; empty for any
    losses: tuple[str, ...] = ()
    save: tuple[str, ...] = ()
    sweeps: tuple[str, ...] = ()
    # Whether an experiment of a plain list, which names no roles, takes this one.
    takes: Callable[[Outline, list[Outline]], bool] = lambda experiment, listed: True

    def lacks(self, experiment: Outline) -> list[str]:
        if self.models and experiment.model not in self.models:
            return [f"the model {' or '.join(self.models)}"]
        return [
            *(f"the {loss} loss" for loss in self.losses if loss not in experiment.losses),
            *(f"`save: [{each}]`" for each in self.save if each not in experiment.save),
            *(f"a sweep over {each}" for each in self.sweeps if each not in experiment.swept),
        ]


class Plate(NamedTuple):
    """One of the sources' own figures. It has no footer, and opens the report."""

    title: str
    width: float = 1  # times `style.width`
    height: float = 1  # times `style.panel_height`
    shares_y: bool = False  # within each row


@dataclass(frozen=True)
class Study:
    caption: str
    roles: Mapping[str, Role] = field(default_factory=lambda: {"experiments": Role()})
    columns: int = 2  # of panels
    plate: Plate | None = None
    # The statements that open the report: a claim's key, and the statement in a few words.
    main: Mapping[str, str] = field(default_factory=dict)
    untested: tuple[str, ...] = ()  # what its sources also say
    axes: tuple[Quantity, ...] = ()  # beyond the shared ones
    options: Mapping[str, object] = field(default_factory=dict)  # each one's type, for pydantic
    compares_runs: bool = False  # if they are predictors, memory grows with the runs squared
    simulates_control: bool = False  # its experiments also run with twice the sequence noise
    check: Callable[..., None] | None = None  # gets the roles and options; raises a `UserError`
