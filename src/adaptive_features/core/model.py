"""What a model provides. Its fields are its parameters, validated when it is built."""

import re
from abc import abstractmethod
from collections.abc import Collection
from typing import Annotated, Any, ClassVar, NamedTuple, Self, get_args, get_origin

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.problem import Run
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.streams import Streams

_NUMBER = re.compile(r" *[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)? *")


ALTERED = ("sigma", "eps2", "J", "tail")  # the parameters that `Model.noisier` may set


class Cost(NamedTuple):
    """Rough needs of one run, from which jobs are packed and their resources requested."""

    seconds: float = 0.1
    memory: float = 1e8  # bytes
    coefficients: int = 1000  # for each recorded time


class Settings(BaseModel):
    """Closed and strictly typed: a misspelt key, or `true` for a number, is an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        validate_default=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _plain_values(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        numeric = {
            key for key, field in cls.model_fields.items() if _only_numbers_fit(field.annotation)
        }
        return {key: _plain(value, key in numeric) for key, value in given.items()}


def _only_numbers_fit(annotation: Any) -> bool:
    if get_origin(annotation) is Annotated:
        return _only_numbers_fit(get_args(annotation)[0])
    kinds = [kind for kind in get_args(annotation) if kind not in (type(None), ...)]
    return all(map(_only_numbers_fit, kinds)) if kinds else annotation in (int, float)


def _plain(value: Any, numeric: bool, *, nested: bool = False) -> Any:
    """Python's own types, hashable, with 1e4 and 1.0 accepted where an integer is due."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple) and not nested:
        return tuple(_plain(item, numeric, nested=True) for item in value)
    if numeric and isinstance(value, str) and _NUMBER.fullmatch(value):  # in quotes
        value = int(value) if value.strip().isdecimal() else float(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


class Model(Settings):
    """A family of runs. Subclass `FeatureMapModel` instead unless you derive the flow by hand."""

    losses: ClassVar[tuple[str, ...]] = ("population", "sequence", "empirical")
    tolerance: ClassVar[float] = 1e-6
    variables: ClassVar[dict[str, Quantity]] = {}  # what `Problem.measure` adds to the risk
    has_own_loop: ClassVar[bool] = False  # then no trainer of ours moves it
    has_factor: ClassVar[bool] = False  # whether its problems offer `Problem.factor`
    can_couple: ClassVar[bool] = False  # whether `flow` heeds `Streams.coupled`
    random_truth: ClassVar[bool] = False  # whether each seed draws its own

    sigma: float = Field(1, ge=0, le=1e6, description="standard deviation of the label noise")
    eps2: float | None = Field(
        None, gt=0, description="noise level ε² of FEM; unset: σ²/n, or 1/n when σ = 0"
    )

    def noise_level(self, n: int) -> float:
        return self.eps2 or (self.sigma**2 or 1) / n

    def default_time(self, n: int) -> tuple[float, float, int]:
        """The first and last recorded time after t = 0, and the number of times."""
        return 0.1, 100, 40

    @abstractmethod
    def flow(self, loss: str, n: int, streams: Streams) -> Run:
        """Draw one run's truth, start and observation."""

    def inner_products(self, coefficients: Array) -> Array:
        """L2 inner products between predictors, given one in each row."""
        return coefficients @ coefficients.T

    def check(self, loss: str, n: int, save: Collection[str]) -> None:
        """Raise a `UserError`, before any work, if such a run cannot give true numbers."""

    def until(self, flow_time: float) -> Self:
        """This model, with any default truncation derived for a run that trains this long."""
        return self

    def check_time(self, loss: str, n: int, flow_time: float) -> None:
        """Raise a `UserError` if a truncation would set the numbers of so long a run."""

    def cost(self, loss: str, n: int, steps: int) -> Cost:
        return Cost()

    def check_steps(self, loss: str, n: int) -> None:
        """Raise a `UserError` if only the flow gives true numbers here."""

    def gradient_cost(self, loss: str, n: int, batch: int | None) -> Cost:
        """Of one gradient of the literal loss. Its `coefficients` count the parameters."""
        return Cost(1e-4, 0)

    def most_gradients(self) -> float:
        """After this many, the model's own rule has ended a run."""
        return np.inf

    def noisier(self, n: int) -> Self:
        """A control: twice the noise under the sequence loss, and all else as it is at this n."""
        return self.model_copy(update={"sigma": 2 * self.sigma, "eps2": self.noise_level(n)})

    @classmethod
    def offered_losses(cls) -> tuple[str, ...]:
        return cls.losses

    def load_data(self) -> None:
        """Read what all runs share, ahead of the first."""

    def compile(self) -> None:
        """Build compiled kernels once, ahead of the jobs that use them."""

    @classmethod
    def clear_caches(cls) -> None:
        """Forget what was computed from the model's methods."""


def start_afresh(model: object) -> None:
    """Begin a library call. In a notebook, a global that the model reads may have changed."""
    if not isinstance(model, Model):
        raise UserError(f"expected a model instance, such as Diagonal(p=2), but got {model!r}")
    model.clear_caches()
