"""One run of the program (1): its start, its loss, its velocity and what it measures."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.fem import FeatureError, Spectrum

DENSE_JACOBIAN_LIMIT = 400  # parameters
BLOWN_UP = 1e6  # a run whose gradient or predictions have grown this much has diverged


class Factor(ABC):
    """The loss is ½‖residuals‖², and the residuals are affine in A. It keeps the current V."""

    v: Array  # d × r
    residuals: Array

    @abstractmethod
    def renew(self) -> Array:
        """Compute the residuals from V alone, which clears their rounding. Return ∂L/∂V."""

    @abstractmethod
    def aim(self, direction: Array) -> tuple[Array, Array]:
        """The a and b for which V + t·direction has the residuals `residuals` + t·a + t²·b."""

    @abstractmethod
    def move(self, step: float) -> Array:
        """Go this far along the direction last aimed at. Return ∂L/∂V there."""


@dataclass(frozen=True)
class Solution:
    """The states at the requested times. After a failure they are NaN, or missing."""

    states: Array
    status: str = "ok"
    # After a failure, "diverged", or "stalled" if the state stayed finite.
    stop_reason: str = "horizon"
    stop_time: float | None = None  # of an early stop; later states repeat the last one

    @property
    def reached(self) -> int:
        """How many states came before any failure. One that has blown up cannot be measured."""
        if self.status == "ok":
            return len(self.states)
        sizes = np.abs(self.states).max(axis=1, initial=0)
        return int(np.logical_and.accumulate(sizes < BLOWN_UP**2 * (1 + sizes[:1])).sum())


class Traceable(NamedTuple):
    loss: Callable[..., Any]  # of ((β, θ), fixed, x, y)
    beta_size: int  # the flat parameters are β, and then θ
    fixed: Any  # what the loss needs and training leaves alone
    x: Array
    y: Array


class Run(ABC):
    """All that recording needs. Arguments named `states` have one row for each time."""

    start: Array

    @abstractmethod
    def solve(self, times: Array, tolerance: float) -> Solution:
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

    def is_stuck(self, path: Solution) -> bool:
        """Whether the run ended short of where the model should arrive."""
        return False


class Problem(Run):
    """The state is a flat vector, which conservation laws may make smaller than the parameters."""

    samples = 0  # from which a batch can be drawn
    fitted = 1e-14  # a share of the initial loss, below which nothing is left to fit
    penalised: Array | float = 1.0  # the parameters that weight decay acts on
    weight_decay = 0.0  # of the trainer at work

    @abstractmethod
    def velocity(self, state: Array) -> Array:
        """The state's time derivative under gradient flow."""

    @abstractmethod
    def loss(self, parameters: Array) -> float:
        """The training loss as the paper writes it, up to a constant."""

    @abstractmethod
    def gradient(self, parameters: Array, batch: Array | None = None) -> Array:
        """Of `loss`, or of its mean over the samples with the indices `batch`."""

    def loss_and_gradient(self, parameters: Array) -> tuple[float, Array]:
        """For a line search, so the loss may be off by another constant."""
        return self.loss(parameters), self.gradient(parameters)

    def solver_settings(self, times: Array, tolerance: float) -> dict[str, Any]:
        """The arguments of `integrate` for a flow of the literal parameters."""
        start = np.abs(self.to_parameters(self.start))
        return {
            "rtol": tolerance,
            "atol": tolerance / 100 * resolution(start.max() or 1),
            "matrix_free": len(start) > DENSE_JACOBIAN_LIMIT,
        }

    def traceable(self) -> Traceable | None:
        """The loss in a form that JAX can compile, if the model is written in JAX."""
        return None

    def factor(self) -> Factor:
        """The start and the loss in terms of V, where A = VVᵀ. Only if the model `has_factor`."""
        raise NotImplementedError

    def state_of_factor(self, v: Array) -> Array:
        """An unreduced state whose matrix is VVᵀ."""
        raise NotImplementedError

    def unreduced(self) -> "Problem":
        """The same problem with a state that holds any parameters: steps conserve nothing."""
        return self

    def to_parameters(self, state: Array) -> Array:
        return state

    def to_state(self, parameters: Array) -> Array:
        return parameters

    def retract(self, parameters: Array) -> Array:
        """Move the parameters back onto their manifold, if they lie on one."""
        return parameters

    def invariants(self, parameters: Array) -> Array:
        """Quantities that the flow conserves."""
        return np.zeros(0)

    def reason_to_stop(self, state: Array) -> str | None:
        """Why the flow may end early, if it may. The integrator asks at t = 1, 2, 4, …"""
        return None


def resolution(size: Array | float) -> Array:
    """The factor on an absolute tolerance, which must not hide a value that starts this small."""
    return np.clip(30 * np.asarray(size), 1e-100, 1)
