"""What a study's file declares.

Its docstring is the figure's caption. The parameters of its `analyse`, after `findings`, are its
roles and its options. It may also have a `LOOK`, and a `check` that planning calls.
"""

import inspect
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import create_model

from adaptive_features.core.quantities import Quantity
from adaptive_features.core.settings import Settings
from adaptive_features.simulation.outline import Outline
from adaptive_features.studies import kinds

if TYPE_CHECKING:  # planning loads it while a user's file is inspected
    import xarray as xr

BOTH = ("sequence", "empirical")


@dataclass(frozen=True)
class Role:
    """What each experiment in this role must offer."""

    purpose: str = ""
    models: tuple[str, ...] = ()  # one of these; empty for any
    losses: tuple[str, ...] = ()
    save: tuple[str, ...] = ()
    sweeps: tuple[str, ...] = ()

    def lacks(self, experiment: Outline) -> list[str]:
        if self.models and experiment.ancestor not in self.models:
            return [f"the model {' or '.join(self.models)}"]
        return [
            *(f"the {loss} loss" for loss in self.losses if loss not in experiment.grid["loss"]),
            *(f"`save: [{each}]`" for each in self.save if each not in experiment.save),
            *(f"a sweep over {each}" for each in self.sweeps if not experiment.sweeps(each)),
        ]


# The runs by their experiment's name. Annotate it again with a `Role` that asks for more.
Experiments = Annotated[dict[str, "xr.Dataset"], Role()]
# A parameter named `controls` gets those that have both losses again, under the sequence loss at
# twice the noise.
Controls = dict[str, "xr.Dataset"]

# The configuration names a user's function as FILE.py:FUNCTION, and `analyse` gets the function.
Theory = Annotated[Any, "theory"]


class Plate(NamedTuple):
    """One of the sources' own figures. It has no footer, and opens the report."""

    title: str
    width: float = 1  # times `style.width`
    height: float = 1  # times `style.panel_height`
    shares_y: bool = False  # within each row


@dataclass(frozen=True)
class Look:
    columns: int = 2  # of panels
    plate: Plate | None = None
    axes: tuple[Quantity, ...] = ()  # beyond the shared ones
    is_one_chart: bool = False  # then panels of one quantity share their axes, and all a legend
    is_diagnostic: bool = False  # then the report folds it away
    compares_runs: bool = False  # if they are predictors, memory grows with the runs squared


class Study:
    def __init__(self, kind: str) -> None:
        self.kind, self.module = kind, import_module(kinds()[kind])
        self.caption = " ".join(str(self.module.__doc__).split())
        self.look: Look = getattr(self.module, "LOOK", Look())
        self._parameters = dict(inspect.signature(self.module.analyse).parameters)
        del self._parameters["findings"]
        self.needs_controls = self._parameters.pop("controls", None) is not None
        self.roles: dict[str, Role] = {}
        for name, parameter in list(self._parameters.items()):
            last = getattr(parameter.annotation, "__metadata__", [None])[-1]
            if isinstance(last, Role):
                self.roles[name] = last
                del self._parameters[name]

    @cached_property
    def options(self) -> type[Settings]:
        fields: dict[str, Any] = {
            name: (each.annotation, ... if each.default is each.empty else each.default)
            for name, each in self._parameters.items()
        }
        return create_model("Options", __base__=Settings, **fields)

    def check(self, **arguments: Any) -> None:
        """Call the file's `check`, with those roles and options that it names."""
        if check := getattr(self.module, "check", None):
            check(**{name: arguments[name] for name in inspect.signature(check).parameters})
