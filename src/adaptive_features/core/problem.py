"""One run of the program (1): its start, its loss, its velocity and what it measures."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.fem import FeatureError, Spectrum


@dataclass(frozen=True)
class Path:
    """The states at the requested times. They mean nothing unless the status is "ok"."""

    states: Array
    status: str = "ok"
    stop_reason: str = "horizon"  # of a failure: "diverged", or "stalled" at a finite state
    stop_time: float | None = None  # of an early stop; later states repeat the last one


class Problem(ABC):
    """The state is a flat vector. Arguments named `states` have one row for each time."""

    start: Array

    @abstractmethod
    def velocity(self, state: Array) -> Array:
        """The state's time derivative."""

    @abstractmethod
    def solve(self, times: Array, tolerance: float) -> Path:
        """Where the velocity leads: by a closed form, or by the solver that suits it."""

    @abstractmethod
    def spectrum(self, states: Array) -> Spectrum:
        """The feature map at each time, from which FEM follows."""

    def feature_error(self, states: Array, eps2: float) -> FeatureError:
        return self.spectrum(states).error(eps2)

    @abstractmethod
    def measure(self, states: Array, error: FeatureError, eps2: float) -> dict[str, Array]:
        """The `risk` at each time, and the model's own variables."""

    @abstractmethod
    def coefficients(self, states: Array) -> Array:
        """The predictor at each time, in the coordinates of `Model.inner_products`."""

    def is_stuck(self, path: Path) -> bool:
        """Whether the run ended short of where the model should arrive."""
        return False

    # The rest states the literal equations, against which `check_model` holds the fast ones.

    @abstractmethod
    def loss(self, parameters: Array) -> float:
        """The training loss as the paper writes it, up to a constant."""

    def to_parameters(self, state: Array) -> Array:
        """All trained parameters, where conservation laws make the state smaller."""
        return state

    def to_state(self, parameters: Array) -> Array:
        return parameters

    def invariants(self, parameters: Array) -> Array:
        """Quantities that the flow conserves."""
        return np.zeros(0)
