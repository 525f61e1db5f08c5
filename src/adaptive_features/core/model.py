"""What a model provides. Its fields are its parameters, validated when it is built."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.problem import Run
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.settings import Settings, hashable, takes_mapping
from adaptive_features.core.streams import Streams

NO_LOSS = "none"  # of a loop without data, whose n is 0
ALTERED = ("sigma", "eps2", "J", "tail")  # the parameters that `Model.noisier` may set


class Cost(NamedTuple):
    """Rough needs of one run, from which jobs are packed and their resources requested."""

    seconds: float = 0.1
    memory: float = 1e8  # bytes
    coefficients: int = 1000  # for each recorded time


class Model(Settings):
    """A family of runs. Subclass `FeatureMapModel` instead unless you derive the flow by hand."""

    losses: ClassVar[tuple[str, ...]] = ("population", "sequence", "empirical")
    tolerance: ClassVar[float] = 1e-6
    variables: ClassVar[dict[str, Quantity]] = {}  # what `Problem.measure` adds to the risk
    has_own_loop: ClassVar[bool] = False  # if so, it trains itself and uses none of our trainers
    records_own_numbers: ClassVar[bool] = False  # whose names are known only after a run
    has_factor: ClassVar[bool] = False  # whether its problems offer `Problem.factor`
    can_couple: ClassVar[bool] = False  # whether `new_run` heeds `Streams.coupled`

    sigma: float = Field(1, ge=0, le=1e6, description="standard deviation of the label noise")
    eps2: float | None = Field(
        None, gt=0, description="noise level ε² of FEM; unset: σ²/n, or 1/n when σ = 0"
    )

    @classmethod
    def tidied(cls, given: Any) -> Any:
        tidied = super().tidied(given)
        if not isinstance(tidied, dict):
            return tidied
        return {k: hashable(v) if isinstance(v, Mapping) else v for k, v in tidied.items()}

    @model_validator(mode="after")
    def _freeze_mappings(self) -> Self:
        for name, field in type(self).model_fields.items():
            if takes_mapping(field.annotation):
                vars(self)[name] = hashable(getattr(self, name))
        return self

    def noise_level(self, n: int) -> float:
        return self.eps2 or (self.sigma**2 or 1) / n

    @property
    def derives_noise(self) -> bool:
        """Whether FEM takes its noise level from what the features leave unexplained."""
        return False

    def default_time(self, n: int) -> tuple[float, float, int]:
        """The first and last recorded time after t = 0, and the number of times."""
        return 0.1, 100, 40

    @abstractmethod
    def new_run(self, loss: str, n: int, streams: Streams) -> Run:
        """Draw one run's truth, start and observation."""

    def inner_products(self, coefficients: Array) -> Array:
        """L2 inner products between predictors, given one in each row."""
        return coefficients @ coefficients.T

    def check(self, loss: str, n: int, save: Collection[str]) -> None:
        """Raise a `UserError`, before any work, if such a run cannot give true numbers."""

    @classmethod
    def own_methods(cls) -> tuple[str, ...]:
        """Those that a user's subclass of a built-in model replaces."""
        return ()

    @classmethod
    def check_class(cls) -> None:
        """Raise a `UserError` if a user's subclass replaces what it may not."""

    def check_mathematics(self, n: int) -> None:
        """Raise a `UserError` if one of its `own_methods` fails a trial draw."""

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
        """The cost of one gradient of the literal loss. Its `coefficients` count the parameters."""
        return Cost(1e-4, 0)

    def most_gradients(self) -> float:
        """The most gradient evaluations that one run can take. Used to estimate a job's time."""
        return np.inf

    def noisier(self, n: int) -> Self:
        """A control: twice the noise under the sequence loss, and all else as it is at this n."""
        return self.model_copy(update={"sigma": 2 * self.sigma, "eps2": self.noise_level(n)})

    @classmethod
    def has_data(cls) -> bool:
        """Whether we supply the data. If not, the model has none of our losses, and no n."""
        return True

    @classmethod
    def has_teacher(cls) -> bool:
        """Whether each seed draws its own truth."""
        return False

    def has_time(self) -> bool:
        """Whether a run is recorded at several times, even if the experiment names none."""
        return True

    @classmethod
    def offered_losses(cls) -> tuple[str, ...]:
        return cls.losses

    @classmethod
    def default_losses(cls) -> tuple[str, ...]:
        """The losses of an experiment that names none."""
        return tuple(loss for loss in ("sequence", "empirical") if loss in cls.offered_losses())

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith("adaptive_features.")

    def load_data(self) -> None:
        """Read what all runs share, ahead of the first."""

    @classmethod
    def has_kernels(cls) -> bool:
        return cls.compile is not Model.compile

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
