"""What a user asks to be simulated, in a configuration or through `simulate`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from adaptive_features.core.errors import UserError, brief, unknown
from adaptive_features.core.model import Model
from adaptive_features.core.settings import Settings
from adaptive_features.core.validation import validate
from adaptive_features.simulation.plain_cell import Times

MAX_TIMES = 100_000
Item = TypeVar("Item")
AS_TUPLE = BeforeValidator(lambda value: value if isinstance(value, tuple) else (value,))
OneOrMore = Annotated[
    tuple[Item, ...],
    AS_TUPLE,
    AfterValidator(lambda values: tuple(dict.fromkeys(values))),
]


class Section(Settings):
    @model_validator(mode="before")
    @classmethod
    def _blank_is_unset(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {k: v for k, v in given.items() if v is not None or k not in cls.model_fields}


class Sweep(Section):
    """A `Grid` checks `n`, `time`, `parameters` and `training`, which may hold ratios."""

    n: Any = Field(None, description="sample sizes; required, except for a loop without data")
    losses: OneOrMore[str] = Field(
        ("sequence", "empirical"),
        min_length=1,
        description="also `population` and `corrected`; a loop has `empirical` by default",
    )
    runs: int = Field(100, ge=1, description="seeds at each loss, n and combination of parameters")
    time: Any = Field(
        {}, description="a list of times, or `start`, `stop` and `points`; unset: the model's"
    )
    parameters: dict[str, Any] = Field({}, description="the model's parameters; a list is swept")
    training: dict[str, Any] = Field(
        {}, description="the method, with its keys; unset: gradient flow"
    )
    save: OneOrMore[Literal["coefficients", "frozen_risk", "probes"]] = Field(
        (), description="further results: `coefficients`, `frozen_risk`, `probes`"
    )
    replicate: int = Field(
        0, ge=0, lt=2**32, description="another number gives an independent copy"
    )
    tolerance: float | None = Field(None, gt=0, lt=1)
    coupled: bool = Field(False, description="run i of each loss shares its start and label noise")


class Sizes(Section):
    n: OneOrMore[Annotated[int, Field(ge=1, le=10**12)]] = Field(min_length=1)


class _TimeRange(Section):
    start: float | None = Field(None, gt=0)
    stop: float | None = Field(None, gt=0, le=1e15)
    points: int | None = Field(None, ge=1, le=MAX_TIMES)


class _TimeList(Section):
    time: OneOrMore[Annotated[float, Field(ge=0, le=1e15)]] = Field(max_length=MAX_TIMES)


def rounded(number: float) -> float:
    """Round to twelve digits, so that 0.1 × 3 is 0.3, and all processors agree on a key."""
    return float(f"{number:.12g}")


def complete_times(given: Any, default: tuple[float, float, int], where: list[str]) -> Times:
    """The recorded times, from a list or from any of `start`, `stop` and `points`."""
    place = ".".join([*where, "time"])
    if not isinstance(given, dict):
        listed = sorted(set(map(rounded, validate(_TimeList, {"time": given}, where).time)) - {0})
        if not listed:
            raise UserError(f"{place}: list at least one time after 0")
        return Times(listed[0], listed[-1], len(listed), tuple(listed))
    asked = validate(_TimeRange, given, [place])
    start, stop, points = default
    stop, points = asked.stop or stop, asked.points or points
    start = asked.start or (start if start < stop else stop / 100)
    if not (start <= stop < math.inf and (start < stop or points == 1)):
        raise UserError(
            f"{place}: the times need 0 < start < stop, but run from {start:g} to {stop:g}"
        )
    return Times(rounded(start), rounded(stop), int(points))


class _Form(Section):
    ratio: OneOrMore[float] = Field(min_length=1)
    per: str
    power: float = Field(1, ge=-10, le=10)


@dataclass(frozen=True)
class Ratio:
    """The number `name` is ratio · per^power."""

    name: str
    ratios: list[float]
    per: str
    power: float
    is_swept: bool
    is_whole: bool
    where: str

    @classmethod
    def parse(cls, name: str, given: Any, where: str, *, is_whole: bool) -> "Ratio":
        form = validate(_Form, given, [where])
        is_swept = np.ndim(given["ratio"]) > 0
        return cls(name, sorted(form.ratio), form.per, form.power, is_swept, is_whole, where)

    @property
    def dimension(self) -> str:
        return f"{self.name}_ratio"

    def unit(self, model: Model, n: int | None) -> float:
        """per^power."""
        if self.per != "n" and not hasattr(model, self.per):
            choices = [*_numbers_of(model), "n"]
            raise UserError(f"{self.where}.per: {unknown('number', self.per, choices)}")
        base = n if self.per == "n" else getattr(model, self.per)
        if not (_is_number(base) and 0 < base < math.inf):  # type: ignore[operator]
            raise UserError(
                f"{self.where}.per: {self.per} must be a positive number, but is {brief(base)}"
            )
        return float(base) ** self.power  # type: ignore[arg-type]

    def value(self, at: Mapping[str, Any], model: Model, n: int | None) -> float:
        """At this place of the grid."""
        number = rounded(at.get(self.dimension, self.ratios[0]) * self.unit(model, n))
        return math.floor(number + 0.5) if self.is_whole else number


def is_ratio(given: Any) -> bool:
    return isinstance(given, dict) and not given.keys().isdisjoint(_Form.model_fields)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _numbers_of(model: Model) -> list[str]:
    kind = type(model)
    derived = [name for name in dir(kind) if isinstance(getattr(kind, name, None), property)]
    public = (name for name in (*kind.model_fields, *derived) if not name.startswith("_"))
    return [name for name in public if _is_number(getattr(model, name, None))]
